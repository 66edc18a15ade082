"""The maths functions, alone on the device: as they are by default, with fast math, and in CUDA without it."""

from collections.abc import Callable
from typing import Any

import native
import numpy as np
import numpy.typing as npt
from harness import Settings, ratio, table
from native import Job, Mode

from suites.kernels import RANDOM, Case, time

Floats = npt.NDArray[np.float64]
FUNCTIONS: dict[str, Callable[[Floats], Floats]] = {
    "sin(x)": np.sin,
    "cos(x)": np.cos,
    "tan(x)": np.tan,
    "pow(x, 0.01 * x)": lambda x: x ** (0.01 * x),
    "exp(-x)": lambda x: np.exp(-x),
    "log(x)": np.log,
    "tanh(x)": np.tanh,
    "asin(0.01 * x)": lambda x: np.arcsin(0.01 * x),
    "atan(x)": np.arctan,
    "atan2(x, 20 - x)": lambda x: np.arctan2(x, 20 - x),
    "sinh(x)": np.sinh,
    "asinh(x)": np.arcsinh,
}


def summed(call: str, x: npt.NDArray[Any], calls: int, directive: str, tolerance: float) -> Case:
    result, sample, scalar = np.empty_like(x), slice(None, None, len(x) // 1000), f"f{8 * x.itemsize}"
    terms = FUNCTIONS[call](x[sample, None] + 0.25 * np.arange(calls))
    source = f"{directive}{native.wgsl('maths')}alias T = {scalar}; fn f(x: T) -> T {{ return {call}; }}"
    arrays = [x, np.array([calls], np.uint32), result]
    job = Job(f"{call.split('(')[0]}_{scalar}", (len(x) // 256, 1), arrays, [*"rrw"], source)
    return job, lambda _: (abs(result[sample] - terms.sum(1)) <= tolerance * abs(terms).sum(1)).all()


def arguments(count: int) -> Floats:
    """Multiples of 2⁻¹⁰ keep each step exact."""
    return RANDOM.integers(1, 50 << 10, count) / 1024


def singles(settings: Settings) -> None:
    x = arguments(1 << (12 if settings.quick else 26)).astype(np.float32)
    rows: list[list[str | float | None]] = []
    for call in FUNCTIONS:
        for calls in (1, 64):
            exact, loose = summed(call, x, calls, "", 1e-5), summed(call, x, calls, "enable emc_fast_math;", 0.1)
            ours, fast = (time(native.ours(), case, Mode.RESIDENT, settings) for case in (exact, loose))
            cuda = time(native.cuda(settings), exact, Mode.RESIDENT, settings)
            rows.append([f"{call}, {calls}", ours, fast, cuda, ratio(cuda, ours)])
    table("f32 functions, by the calls for each element (µs)", ["", "kernel", "fast math", "CUDA", "ratio"], rows)


def doubles(settings: Settings) -> None:
    x = arguments(1 << (12 if settings.quick else 26))
    rows: list[list[str | float | None]] = []
    for call in FUNCTIONS:
        for calls, part in ((1, x), (64, x[: len(x) // 4])):
            case = summed(call, part, calls, "", 1e-13)
            ours, cuda = (time(each, case, Mode.RESIDENT, settings) for each in (native.ours(), native.cuda(settings)))
            rows.append([f"{call}, {calls}", ours, cuda, ratio(cuda, ours)])
    table("f64 functions: 1 call an element, and 64 on a quarter (µs)", ["", "kernel", "CUDA", "ratio"], rows)


def run(settings: Settings) -> None:
    singles(settings)
    if native.has_f64():
        doubles(settings)
