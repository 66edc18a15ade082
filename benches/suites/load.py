"""The round trip in less favourable conditions: many bindings, many callers, few cores."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import affine
import native
import numpy as np
from harness import KIB, MIB, ROOT, Settings, check, ratio, repeats_for, size_name, table
from native import Job, Mode, Runner

CALLERS = 8


def eight_bindings(runner: Runner, size: int) -> float:
    """`size` is that of all the arrays together."""
    inputs = np.random.default_rng(1).integers(0, 2**32, (7, size // 32), np.uint32)
    total = np.zeros_like(inputs[0])
    job = Job("sum_seven", (affine.groups_for(total.nbytes), 1), [*inputs, total], [*"rrrrrrr", "w"])
    time = runner.median_us(job, Mode.ROUND_TRIP, repeats_for(size))
    check(np.array_equal(total, inputs.sum(0, np.uint32)), "the sum of seven arrays")
    return time


def eight_callers(runner: Runner, size: int) -> float:
    with ThreadPoolExecutor(CALLERS) as pool:
        return float(np.mean(list(pool.map(lambda _: affine.in_c(runner, size) or 0.0, range(CALLERS)))))


def two_cores(runner: Runner, size: int) -> float:
    """In a new process, as the copying threads are counted once."""
    cores = sorted(os.sched_getaffinity(0))[:2]
    script = f"""import os; os.sched_setaffinity(0, {cores})
import affine, native, pathlib; print(affine.in_c(native.Runner(pathlib.Path({str(runner.path)!r})), {size}))"""
    return float(subprocess.check_output([sys.executable, "-c", script], cwd=ROOT / "benches"))


def run(settings: Settings) -> None:
    sizes = [12 * KIB, 3 * MIB] + ([] if settings.quick else [100 * MIB])
    cuda = native.cuda(settings)
    rows: list[list[str | float | None]] = []
    for measure in (eight_bindings, eight_callers, two_cores):
        for size in sizes:
            ours, theirs = measure(native.ours(), size), measure(cuda, size) if cuda else None
            rows.append([f"{measure.__name__.replace('_', ' ')}, {size_name(size)}", ours, theirs, ratio(theirs, ours)])
    table("Round trip under load (µs per call)", ["", "compute()", "CUDA C", "ratio"], rows)
