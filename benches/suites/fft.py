"""Fourier transforms beside CuPy, which calls cuFFT: on resident data, and from and to ordinary memory."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from harness import MIB, Settings, check, median_us, optional, ratio, size_name, table
from numpy.typing import NDArray

BOUNDS = {32: 3e-6, 64: 1e-13}
# So many calls go before each wait that the GPU sets the time.
CALLS = 10


@dataclass(frozen=True)
class Case:
    name: str
    shape: tuple[int, ...]
    dtype: str = "complex64"

    @property
    def is_batch(self) -> bool:
        return len(self.shape) > (1 if self.name.endswith("fft") else 2 if self.name.endswith("2") else 3)

    def __str__(self) -> str:
        return f"{self.name}, {' x '.join(map(str, self.shape))} {self.dtype}"


def rows(length: int, name: str = "fft", dtype: str = "complex64") -> Case:
    return Case(name, (2**25 // length, length), dtype)


GROUPS = {
    "16,384 rows of 2,048": [rows(2048)],
    "Other powers of two": [
        *map(rows, (64, 8192)),
        Case("fft", (2**24,)),
        Case("fft", (2**24,), "complex128"),
        Case("fft2", (4096, 4096)),
        Case("fftn", (256, 256, 256)),
        rows(4096, "rfft", "float32"),
        rows(2049, "irfft"),
        Case("rfft2", (4096, 4096), "float32"),
    ],
    "Lengths of small primes": [*map(rows, (1000, 3**7)), Case("fft2", (8, 1080, 1920))],
    "Large primes": [*map(rows, (1009, 1_000_003))],
}
QUICK = {"Small sizes": [Case("fft", (64, 256)), Case("rfft2", (60, 60), "float32"), Case("ifft", (8, 101))]}


class Noise:
    """Random numbers that are drawn once, as drawing them would take longer than all the timings."""

    def __init__(self) -> None:
        self.numbers = np.random.default_rng(1).standard_normal(2**20 + 7, np.float32)

    def __call__(self, shape: tuple[int, ...], dtype: str) -> NDArray[Any]:
        real = np.finfo(dtype).dtype
        count = math.prod(shape) * np.dtype(dtype).itemsize // real.itemsize
        if len(self.numbers) < count:
            self.numbers = np.resize(self.numbers, count)
        return self.numbers[:count].astype(real, copy=False).view(dtype).reshape(shape)


def error_of(found: NDArray[Any], name: str, x: NDArray[Any]) -> float:
    """The largest error, as a share of the largest element of NumPy's result in double precision."""
    expected = getattr(np.fft, name)(x.astype(np.promote_types(x.dtype, np.float64)))
    return float(np.abs(found - expected).max() / np.abs(expected).max())


def time_calls(call: Callable[[], object], wait: Callable[[], object]) -> float:
    def calls() -> None:
        for _ in range(CALLS):
            call()
        wait()

    return median_us(calls, 3) / CALLS


def resident(emc: Any, cupy: Any, case: Case, x: NDArray[Any]) -> list[Any]:
    ours, transform = emc.numpy.asarray(x), getattr(emc.numpy.fft, case.name)
    sample = slice(None, None, max(len(x) - 1, 1) if case.is_batch else 1)
    error = error_of(np.asarray(transform(ours)[sample]), case.name, x[sample])
    check(error <= BOUNDS[np.finfo(case.dtype).bits], f"{case} has an error of {error:.1e}")
    time, their_time = time_calls(lambda: transform(ours), emc.get_device().wait), None
    if cupy:
        theirs, their_transform = cupy.asarray(x), getattr(cupy.fft, case.name)
        their_time = time_calls(lambda: their_transform(theirs), cupy.cuda.Device().synchronize)
        cupy.fft.config.get_plan_cache().clear()
    return [str(case), time, their_time, ratio(their_time, time), f"{error:.1e}"]


def on_host(emc: Any, cupy: Any, name: str, x: NDArray[Any]) -> list[Any]:
    real = name == "rfft"
    out, repeats = emc.fft(x, real=real), 5 if x.nbytes <= 64 * MIB else 3
    out[...] = 0
    time, their_time = median_us(lambda: emc.fft(x, real=real, out=out), repeats), None
    sample = slice(None, None, len(x) - 1)
    check(error_of(out[sample], name, x[sample]) <= BOUNDS[32], f"{name} of a host array")
    if cupy:
        their_time = median_us(lambda: getattr(cupy.fft, name)(cupy.asarray(x)).get(out=out), repeats)
    return [f"{Case(name, x.shape, x.dtype.name)}, {size_name(x.nbytes)}", time, their_time, ratio(their_time, time)]


def run(settings: Settings) -> None:
    if (emc := optional("emcompute")) is None:
        return
    cupy, noise, has_f64 = settings.peer("cupy"), Noise(), "f64" in emc.get_device().info.features
    header = ["", "emcompute", "CuPy", "ratio"]
    for title, cases in (QUICK if settings.quick else GROUPS).items():
        usable = [case for case in cases if has_f64 or np.finfo(case.dtype).bits == 32]
        results = [resident(emc, cupy, case, noise(case.shape, case.dtype)) for case in usable]
        table(f"FFT, resident: {title.lower()} (µs)", [*header, "our error"], results)

    unit = MIB // 64 if settings.quick else MIB
    hosts = [
        Case("fft", (64 * unit // 2**14, 2048)),
        Case("fft", (256 * unit // 2**14, 2048)),
        Case("rfft", (64 * unit // 2**14, 4096), "float32"),
    ]
    results = [on_host(emc, cupy, case.name, noise(case.shape, case.dtype)) for case in hosts]
    table("FFT from and to ordinary memory (µs)", header, results)
