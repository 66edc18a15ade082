"""The maths functions, alone on the device: as they are by default, with fast math, and in CUDA without it."""

from collections.abc import Callable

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
}


def summed(call: str, x: npt.NDArray[np.float32], calls: int, directive: str, tolerance: float) -> Case:
    result, sample = np.empty_like(x), slice(None, None, len(x) // 1000)
    terms = FUNCTIONS[call](x[sample, None] + 0.25 * np.arange(calls))
    source = f"{directive}{native.wgsl('maths')}fn f(x: f32) -> f32 {{ return {call}; }}"
    job = Job(call.split("(")[0], (len(x) // 256, 1), [x, np.array([calls], np.uint32), result], [*"rrw"], source)
    return job, lambda _: (abs(result[sample] - terms.sum(1)) <= tolerance * abs(terms).sum(1)).all()


def run(settings: Settings) -> None:
    # Multiples of 2⁻¹⁰ keep each step exact.
    x = (RANDOM.integers(1, 50 << 10, 1 << (12 if settings.quick else 26)) / 1024).astype(np.float32)
    rows: list[list[str | float | None]] = []
    for call in FUNCTIONS:
        for calls in (1, 64):
            exact, loose = summed(call, x, calls, "", 1e-5), summed(call, x, calls, "enable emc_fast_math;", 0.1)
            ours, fast = (time(native.ours(), case, Mode.RESIDENT, settings) for case in (exact, loose))
            cuda = time(native.cuda(settings), exact, Mode.RESIDENT, settings)
            rows.append([f"{call}, {calls}", ours, fast, cuda, ratio(cuda, ours)])
    table("Maths functions, by the calls for each element (µs)", ["", "kernel", "fast math", "CUDA", "ratio"], rows)
