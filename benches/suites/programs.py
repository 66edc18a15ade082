"""Whole programs on tensors beside CuPy, with the same text on both sides."""

import os
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import array_libraries
import numpy as np
from array_libraries import Library
from harness import ROOT, Settings, check, median_us, ratio, table
from programs import PROGRAMS, Program

# First runs mostly compile, so this many can run side by side.
PROCESSES = 6


def timed(library: Library, program: Program, inputs: list[Any], quick: bool) -> tuple[float, Any]:
    """The time in ms from resident inputs to a resident result, and that result on the host."""
    arrays = [library.xp.asarray(one) for one in inputs]
    us = median_us(lambda: library.finish(program.run(library.xp, *arrays)), 1 if quick else 5)
    return us / 1000, library.xp.asnumpy(program.run(library.xp, *arrays))


def first_run_ms(name: str, position: int) -> float:
    """Runs `time_first_run` in a new process whose kernel caches are empty."""
    with tempfile.TemporaryDirectory() as empty:
        caches = dict.fromkeys(["CUPY_CACHE_DIR", "CUDA_CACHE_PATH", "__GL_SHADER_DISK_CACHE_PATH"], empty)
        code = f"from suites.programs import time_first_run; time_first_run({name!r}, {position})"
        command = [sys.executable, "-c", code]
        return float(subprocess.check_output(command, cwd=ROOT / "benches", env=os.environ | caches))


def time_first_run(name: str, position: int) -> None:
    library = array_libraries.ours() if name == "emcompute" else array_libraries.cupy(Settings(False, True, ROOT))
    assert library
    program = PROGRAMS[position]
    arrays = [library.xp.asarray(one) for one in program.inputs(quick=False)]
    library.wait()
    start = time.perf_counter()
    library.finish(program.run(library.xp, *arrays))
    print(1000 * (time.perf_counter() - start))


def run(settings: Settings) -> None:
    if (ours := array_libraries.ours()) is None:
        return
    cupy, rows, ratios = array_libraries.cupy(settings), list[list[Any]](), []
    for program in PROGRAMS:
        inputs = program.inputs(settings.quick)
        own, result = timed(ours, program, inputs, settings.quick)
        theirs, expected = timed(cupy, program, inputs, settings.quick) if cupy else (None, program.run(np, *inputs))
        is_close = np.allclose(result, expected, rtol=program.tolerance, atol=program.tolerance / 10)
        check(is_close and result.dtype == expected.dtype, program.name)
        rows.append([program.name, own, theirs, ratio(theirs, own)])
        ratios += [theirs / own] if theirs else []
    header = ["", "emcompute", "CuPy", "ratio"]
    if cupy:
        with ThreadPoolExecutor(PROCESSES) as pool:
            for name in ("emcompute", "CuPy"):
                header.append(f"first run, {name}")
                for row, ms in zip(rows, pool.map(first_run_ms, [name] * len(rows), range(len(rows))), strict=True):
                    row.append(ms)
        rows.append(["geometric mean", None, None, f"{statistics.geometric_mean(ratios):.2f}x", None, None])
    table("Whole programs (ms)", header, rows)
