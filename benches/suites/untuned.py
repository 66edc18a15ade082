"""Everyday kernels, written plainly, from ordinary memory and back. The library was not tuned to them."""

import math
from collections.abc import Callable

import native
import numpy as np
from harness import KB, MB, WARM_UP, Settings, check, decimal_name, ratio, repeats_for, table
from native import Job, Mode, Runner

from suites.kernels import RANDOM, Case

# Each function below takes the number of words in all its arrays together.


def saxpy(words: int) -> Case:
    x, y = RANDOM.random((2, words // 3), np.float32)
    result = np.zeros_like(x)
    job = Job("saxpy", (math.ceil(len(x) / 64), 1), [x, y, np.array([2], np.float32), result], [*"rrrw"])
    return job, lambda _: np.array_equal(result, 2 * x + y)


def particles(words: int) -> Case:
    # Whole numbers and steps of a half keep every sum exact.
    before = RANDOM.integers(-100, 100, (words // 8, 8), np.int8).astype(np.float32)
    state = before.copy()

    def is_right(runs: int) -> bool:
        before[:, :3] += before[:, 4:7] * (runs / 2)
        before[:, 7] += runs / 2
        return np.array_equal(state, before)

    return Job(
        "particles", (math.ceil(len(state) / 64), 1), [state, np.array([0.5], np.float32)], ["rw", "r"]
    ), is_right


def transpose(words: int) -> Case:
    height = math.isqrt(words // 3)
    width = words // 2 // height
    matrix, result = RANDOM.random((height, width), np.float32), np.zeros((width, height), np.float32)
    groups = math.ceil(width / 16), math.ceil(height / 16)
    job = Job("transpose", groups, [matrix, np.array([width, height], np.uint32), result], [*"rrw"])
    return job, lambda _: np.array_equal(result, matrix.T)


def grid_stride(words: int) -> Case:
    x = RANDOM.random(words // 2, np.float32)
    result = np.zeros_like(x)
    job = Job("grid_stride", (min(1024, math.ceil(len(x) / 256)), 1), [x, result], [*"rw"])
    return job, lambda _: np.array_equal(result, np.maximum(x, 0.5))


def gather(words: int) -> Case:
    values = RANDOM.random(words // 3, np.float32)
    indices, result = RANDOM.integers(0, len(values), len(values), np.uint32), np.zeros_like(values)
    job = Job("gather", (math.ceil(len(indices) / 64), 1), [indices, values, result], [*"rrw"])
    return job, lambda _: np.array_equal(result, values[indices])


def time(runner: Runner | None, make: Callable[[int], Case], size: int) -> float | None:
    if runner is None:
        return None
    (job, is_right), repeats = make(size // 4), repeats_for(size)
    result = runner.median_us(job, Mode.ROUND_TRIP, repeats)
    check(is_right(WARM_UP + repeats), f"{job.kernel} on {size} bytes in {runner.path.name}")
    return result


def run(settings: Settings) -> None:
    rows: list[list[str | float | None]] = []
    for make in (saxpy, particles, transpose, grid_stride, gather):
        for size in [50 * KB, 5 * MB] + ([] if settings.quick else [200 * MB]):
            ours, cuda = (time(runner, make, size) for runner in (native.ours(), native.cuda(settings)))
            rows.append([f"{make.__name__.replace('_', ' ')}, {decimal_name(size)}", ours, cuda, ratio(cuda, ours)])
    table(
        "Everyday kernels, by the size of all their arrays (µs)", ["", "compute()", "CUDA with copies", "ratio"], rows
    )
