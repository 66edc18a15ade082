"""Kernels that reuse their data: alone on the device, and from ordinary memory and back."""

import dataclasses
from collections.abc import Callable

import native
import numpy as np
from harness import MIB, WARM_UP, Settings, check, ratio, size_name, table
from native import Job, Mode, Runner

# A job, and whether its arrays are right after so many runs.
Case = tuple[Job, Callable[[int], object]]
RANDOM = np.random.default_rng(1)


def matmul(n: int) -> Case:
    a, b = RANDOM.random((2, n, n), np.float32)
    c = np.empty_like(a)
    expected = a.astype(np.float64) @ b
    job = Job("matmul", (n // 64, n // 64), [a, b, c], ["r", "r", "w"])
    return job, lambda _: np.allclose(c, expected, rtol=1e-4)


def stencil(side: int) -> Case:
    field = RANDOM.random((side, side), np.float32)
    result, wide = np.empty_like(field), np.pad(field, 1, "edge")
    expected = 0.2 * (field + wide[1:-1, :-2] + wide[1:-1, 2:] + wide[:-2, 1:-1] + wide[2:, 1:-1])
    job = Job("stencil", (side // 32, side // 8), [field, result], ["r", "w"])
    return job, lambda _: np.allclose(result, expected, rtol=1e-5)


def histogram(side: int) -> Case:
    data = RANDOM.integers(0, 256, 4 * side * side, np.uint8)
    bins, expected = np.zeros(MIB, np.uint32)[:256], np.bincount(data)
    job = Job("histogram", (len(data) // 4096, 1), [data, bins], ["r", "rw"])
    return job, lambda runs: np.array_equal(bins, expected * runs)


def nbody(side: int) -> Case:
    bodies = RANDOM.random((side * side // 4, 4), np.float32)
    sources, pulls = RANDOM.random((1024, 4), np.float32), np.empty_like(bodies)
    sample = slice(None, None, len(bodies) // 1000)
    apart = sources[None, :, :3].astype(np.float64) - bodies[sample, None, :3]
    expected = (apart * (sources[:, 3] / ((apart**2).sum(2) + 0.01) ** 1.5)[..., None]).sum(1)
    job = Job("nbody", (len(bodies) // 256, 1), [bodies, sources, pulls], ["r", "r", "w"])
    return job, lambda _: np.allclose(pulls[sample, :3], expected, rtol=1e-3, atol=0.1)


def time(runner: Runner | None, case: Case, mode: Mode, settings: Settings) -> float | None:
    if runner is None:
        return None
    job, is_right = case
    job.arrays[-1].fill(0)
    if mode == Mode.RESIDENT and (whole := job.arrays[-1].base) is not None:
        # Atomics run twice as fast on bins that straddle a 1 KiB boundary. A large allocation starts at one.
        job = dataclasses.replace(job, arrays=[*job.arrays[:-1], whole])
    repeats, launches = 7, 20 if mode == Mode.RESIDENT and not settings.quick else 1
    result = runner.median_us(job, mode, repeats, launches)
    check(is_right((WARM_UP + repeats) * launches), f"{job.kernel} in {runner.path.name}")
    return result


def run(settings: Settings) -> None:
    # 4096² words are 64 MiB.
    side = 256 if settings.quick else 4096
    rows = []
    for make, width in ((matmul, side // 2), (matmul, side), (stencil, side), (histogram, side), (nbody, side)):
        case = make(width)
        row: list[str | float | None] = [f"{make.__name__}, {size_name(4 * width * width)}"]
        for mode in (Mode.RESIDENT, Mode.ROUND_TRIP):
            ours, cuda = (time(runner, case, mode, settings) for runner in (native.ours(), native.cuda(settings)))
            row += [ours, cuda, ratio(cuda, ours)]
        rows.append(row)
    table(
        "Kernels with reuse, by the size of the largest array (µs)",
        ["", "kernel", "CUDA", "ratio", "compute()", "CUDA with copies", "ratio"],
        rows,
    )
