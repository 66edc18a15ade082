"""The examples check their own results, and the documents' code runs."""

import re
from pathlib import Path

import pytest

import emcompute.numpy as xp

ROOT = Path(__file__).parents[2]


def python_blocks(document):
    return re.findall(r"^```python\n(.*?)^```", (ROOT / document).read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)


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


def test_the_manual(run_python):
    done = run_python("\n".join(python_blocks("docs/python.md")))
    assert (done.returncode, done.stderr) == (0, "")


def test_the_page_on_matrix_products(run_python):
    done = run_python("\n".join(python_blocks("docs/matmul.md")))
    assert (done.returncode, done.stderr) == (0, "")


def test_the_page_on_tensors(run_python):
    done = run_python("\n".join(python_blocks("docs/tensors.md")))
    assert (done.returncode, done.stderr) == (0, "")
    page = (ROOT / "docs/tensors.md").read_text(encoding="utf-8")
    own = [name for name in dir(xp) if getattr(getattr(xp, name), "__module__", "").startswith("emcompute.numpy")]
    assert [name for name in own if name[0] != "_" and f"`{name}`" not in page] == []


def test_the_page_on_transforms(run_python):
    done = run_python("\n".join(python_blocks("docs/fft.md")))
    assert (done.returncode, done.stderr) == (0, "")


def test_the_debugging_page(run_python):
    done = run_python("\n".join(python_blocks("docs/debugging.md")))
    page = (ROOT / "docs/debugging.md").read_text(encoding="utf-8")
    assert done.returncode == 0, done.stderr
    assert done.stdout and done.stdout in page
    assert done.stderr and done.stderr in page


def test_the_readme(run_python):
    done = run_python("\n".join(python_blocks("README.md")))
    assert (done.returncode, done.stderr, done.stdout) == (0, "", "[0.  2.5 5.  7.5]\n[0.  1.  2.5 4. ]\n")


def test_the_readme_shows_the_first_c_example():
    shown = re.search(r"^```c\n(.*?)^```", (ROOT / "README.md").read_text(encoding="utf-8"), re.DOTALL | re.MULTILINE)
    assert shown[1] == (ROOT / "c_examples/vector_add.c").read_text(encoding="utf-8")
