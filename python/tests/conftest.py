import os
import subprocess
import sys
import textwrap

import numpy as np
import pytest

import emcompute as emc


def pytest_generate_tests(metafunc):
    """A test that takes `device` runs on each listed device, and fails if there is none."""
    if "device" in metafunc.fixturenames:
        found = emc.devices()
        ids = [f"{info.index}-{info.backend}" for info in found] or ["none"]
        metafunc.parametrize("device", found or [None], ids=ids, indirect=True)


@pytest.fixture
def device(request):
    return emc.get_device(request.param)


@pytest.fixture
def rng():
    return np.random.default_rng(5)


@pytest.fixture
def run_python(tmp_path):
    """Runs a script in a new interpreter, away from the checkout."""

    def run(script, **environment):
        path = tmp_path / "script.py"
        path.write_text(textwrap.dedent(script))
        env = {**os.environ, **environment}
        return subprocess.run(
            [sys.executable, path], cwd=tmp_path, env=env, capture_output=True, text=True, timeout=120
        )

    return run
