"""The examples check their own results, and the manual lists every function of `emcompute.numpy`."""

from pathlib import Path

import pytest

import emcompute.numpy as xp

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    ("name", "needs"),
    [
        ("particles.py", "numpy"),
        ("dask_map.py", "distributed"),
        ("resample_volume.py", "PIL"),
        ("gpt2.py", "numpy"),
        ("heat.py", "numpy"),
    ],
)
@pytest.mark.parametrize("check", ["0", "1"])
def test_example(run_python, name, needs, check):
    pytest.importorskip(needs)
    done = run_python((ROOT / "python/examples" / name).read_text(encoding="utf-8"), EMCOMPUTE_CHECK=check)
    assert done.returncode == 0 and done.stdout, done.stderr


def test_the_job_example_is_clean_in_checked_mode(run_python):
    arguments = [str(ROOT / "python/examples/sha256_lines.py"), str(ROOT / "include/emcompute.h")]
    script = f"import runpy, sys; sys.argv = {arguments}; runpy.run_path(sys.argv[0], run_name='__main__')"
    done = run_python(script, EMCOMPUTE_CHECK="1")
    # A batch that faulted would have gone to the CPU.
    assert done.returncode == 0 and "CPU" not in done.stderr, done.stderr


def test_the_page_on_tensors_lists_every_function():
    page = (ROOT / "docs/tensors.md").read_text(encoding="utf-8")
    own = [name for name in dir(xp) if getattr(getattr(xp, name), "__module__", "").startswith("emcompute.numpy")]
    assert [name for name in own if name[0] != "_" and f"`{name}`" not in page] == []
