"""These need an NVIDIA GPU, PyTorch, CuPy and JAX. `scripts/test cuda` runs them."""

import os
import subprocess
import sys
import textwrap

import pytest

# JAX would otherwise take most of the GPU's memory.
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture
def run_python():
    def run(script, **environment):
        command, env = [sys.executable, "-c", textwrap.dedent(script)], {**os.environ, **environment}
        return subprocess.run(command, env=env, capture_output=True, text=True, timeout=60)

    return run
