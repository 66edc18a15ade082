"""The time from a kernel's source to its first result. The kernels are random, so no cache has seen them."""

import multiprocessing
import secrets
import statistics
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor

import native
import numpy as np
from affine import Words
from harness import check, optional
from native import Job, Mode

# Runs statements on each word `v`, and gives the microseconds that it took.
Compiler = Callable[[str, Words], float]

LINES = {"small": 1, "large": 500}
REPEATS = 3
WORDS = 256


def with_compute(statements: str, x: Words) -> float:
    source = f"""@group(0) @binding(0) var<storage, read_write> x: array<u32>;
        @compute @workgroup_size({WORDS}) fn main(@builtin(global_invocation_id) id: vec3u) {{
            var v = x[id.x]; {statements} x[id.x] = v;
        }}"""
    return native.ours().times_us(Job("mix", (1, 1), [x], ["rw"], source), Mode.ROUND_TRIP, 1)[0]


def with_cupy(statements: str, x: Words) -> float:
    cupy = optional("cupy")
    source = f"""extern "C" __global__ void mix(unsigned *x) {{
        unsigned v = x[threadIdx.x]; {statements} x[threadIdx.x] = v;
    }}"""
    start = time.perf_counter()
    resident = cupy.asarray(x)
    cupy.RawKernel(source, "mix")((1,), (WORDS,), (resident,))
    resident.get(out=x)
    return (time.perf_counter() - start) * 1e6


def _once(compiler: Compiler, lines: int, seed: int) -> float:
    x = np.arange(WORDS, dtype=np.uint32)
    v, statements = x.copy(), ""
    for factor in np.random.default_rng(seed).integers(0, 2**32, lines, np.uint32) | 1:
        # WGSL and CUDA C both read this.
        statements += f"if ((v & 4u) == 0u) {{ v = (v ^ (v >> 15u)) * {factor}u; }} else {{ v += {factor}u; }}\n"
        v = np.where(v & 4 == 0, (v ^ (v >> 15)) * factor, v + factor)
    microseconds = compiler(statements, x)
    check(np.array_equal(x, v), f"a kernel of {lines} lines, {compiler.__name__}")
    return microseconds / 1000


def _medians(compiler: Compiler, seed: int) -> list[float]:
    # Opens the device and loads the compiler.
    _once(compiler, 2, seed)
    return [statistics.median(_once(compiler, lines, seed + n) for n in range(REPEATS)) for lines in LINES.values()]


def milliseconds(compiler: Compiler) -> dict[str, float]:
    """Two new processes get the same kernels, so the second finds them only in caches on disk."""
    seed, times = secrets.randbits(64), {}
    for cache in ("never seen", "cached on disk"):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
            medians = process.submit(_medians, compiler, seed).result()
        for (size, lines), median in zip(LINES.items(), medians, strict=True):
            times[f"{size} kernel ({lines} {'line' if lines == 1 else 'lines'}), {cache}"] = median
    return times
