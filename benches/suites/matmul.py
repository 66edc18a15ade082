"""Matrix products beside cuBLAS, which CuPy calls: on tensors, and from ordinary memory and back."""

import statistics
import time
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from harness import Settings, check, median_us, optional, ratio, table

RANDOM = np.random.default_rng(1)
# Each operand is a run of these, as making so many numbers for each case would take longer than the products.
POOL_SIZE = 1 << 26


class Case(NamedTuple):
    name: str
    a: tuple[int, ...]
    b: tuple[int, ...]
    # The operands that are stored as their transposes.
    transposed: str = ""
    dtype: type[np.generic] = np.float32


def square(name: str, n: int, transposed: str = "", dtype: type[np.generic] = np.float32) -> Case:
    return Case(name, (n, n), (n, n), transposed, dtype)


LARGE = [
    square("f32", 4096),
    square("f16 with f32 sums", 4096, dtype=np.float16),
    square("f16, odd", 4095, dtype=np.float16),
    square("f64", 2048, dtype=np.float64),
    square("complex64", 2048, dtype=np.complex64),
]
OTHERS = [
    square("odd", 4095),
    Case("odd", (1000, 1003), (1003, 997)),
    square("middling", 1024),
    square("middling", 512),
    square("a transposed", 4096, "a"),
    square("b transposed", 4096, "b"),
    Case("a layer", (1024, 768), (768, 3072)),
    Case("small ones", (1 << 20, 4, 4), (1 << 20, 4, 4)),
    Case("small ones", (1 << 16, 16, 16), (1 << 16, 16, 16)),
    Case("small ones", (1 << 14, 32, 32), (1 << 14, 32, 32)),
    Case("small ones", (1 << 12, 64, 64), (1 << 12, 64, 64)),
    Case("attention, b transposed", (96, 512, 64), (96, 64, 512), "b"),
    Case("tall and thin", (1 << 20, 32), (32, 32)),
    Case("long inner axis, a transposed", (64, 1 << 20), (1 << 20, 64), "a"),
    Case("long inner axis", (256, 1 << 17), (1 << 17, 256)),
    Case("matrix times vector", (8192, 8192), (8192,)),
    Case("vector times matrix", (8192,), (8192, 8192)),
    Case("few rows", (8, 8192), (8192, 8192)),
    Case("few rows", (32, 4096), (4096, 4096)),
]


def shrunk(case: Case) -> Case:
    """For a software device."""
    a, b = (tuple(min(size, 96 + size % 32) for size in shape) for shape in (case.a, case.b))
    return case._replace(a=(8, *a[1:]), b=(8, *b[1:])) if len(a) == 3 else case._replace(a=a, b=b)


def operands(xp: Any, pool: Any, case: Case) -> list[Any]:
    """The same values, whichever library has the pool."""
    found = []
    for name, shape in (("a", case.a), ("b", case.b)):
        size, is_transposed = int(np.prod(shape)), name in case.transposed
        run = pool[:size] if name == "a" else pool[-size:]
        if case.dtype == np.complex64:
            run = run + 1j * pool[1 : size + 1]
        stored = run.reshape(*shape[:-2], shape[-1], shape[-2]) if is_transposed else run.reshape(shape)
        stored = stored.astype(case.dtype, copy=xp is not np)
        found.append(stored.swapaxes(-1, -2) if is_transposed else stored)
    return found


def resident_us(launch: Callable[[], object], wait: Callable[[], object], seconds: float) -> float:
    """The time of one of many launches in a row."""

    def run(count: int) -> float:
        start = time.perf_counter()
        for _ in range(count):
            launch()
        wait()
        return (time.perf_counter() - start) / count

    run(2)
    count = max(1, round(seconds / run(2)))
    return 1e6 * statistics.median(run(count) for _ in range(3))


def check_product(product: Any, host: Any, case: Case) -> None:
    """Compares the last matrix's last rows with NumPy's."""
    whole = case._replace(dtype=np.complex64 if case.dtype == np.complex64 else np.float32)
    a, b = (x[-1] if x.ndim == 3 else x for x in operands(np, host, whole))
    found = product[-1] if product.ndim == 3 else product
    expected, found = (a[-3:] @ b, found[-3:]) if a.ndim == 2 else (a @ b, found)
    error = np.abs(np.asarray(found) - expected).max() / np.abs(expected).max()
    check(error < (2e-3 if case.dtype == np.float16 else 1e-4), f"{case}: an error of {error}")


def from_ordinary_memory(emc: Any, cupy: Any, host: Any, n: int) -> None:
    a, b = operands(np, host, square("", n))
    c = np.zeros_like(a)
    ours = median_us(lambda: emc.matmul(a, b, out=c), 7) / 1000
    check_product(c, host, square("from ordinary memory", n))
    theirs = cupy and median_us(lambda: (cupy.asarray(a) @ cupy.asarray(b)).get(out=c), 7) / 1000
    rows = [[f"f32, {n}³", ours, theirs, ratio(theirs, ours)]]
    table("A product from ordinary memory and back (ms)", ["", "emcompute", "CuPy", "ratio"], rows)


def run(settings: Settings) -> None:
    emc, cupy = optional("emcompute"), settings.peer("cupy")
    if emc is None:
        return
    xp, device = emc.numpy, emc.get_device()
    host = RANDOM.random(POOL_SIZE >> 9 if settings.quick else POOL_SIZE, np.float32) - np.float32(0.5)
    pool, peer_pool = xp.asarray(host), cupy and cupy.asarray(host)

    def times(case: Case) -> tuple[float, float | None]:
        # Longer runs make less of the time to wake from a wait.
        seconds = 0 if settings.quick else 0.1 if case in LARGE[:2] else 0.015
        a, b = operands(xp, pool, case)
        check_product(a @ b, host, case)
        ours = resident_us(lambda: xp.evaluate(a @ b), device.wait, seconds)
        if cupy is None:
            return ours, None
        a, b = operands(cupy, peer_pool, case)
        return ours, resident_us(lambda: a @ b, cupy.cuda.Device().synchronize, seconds)

    for title, cases in (("Large products", LARGE), ("Other products, of f32", OTHERS)):
        rows: list[list[str | float | None]] = []
        ratios = []
        for case in map(shrunk, cases[::3]) if settings.quick else cases:
            if case.dtype == np.float64 and "f64" not in device.info.features:
                continue
            ours, theirs = times(case)
            sums = int(np.prod(case.a)) * (case.b[-1] if len(case.b) > 1 else 1)
            flops = sums * (8 if case.dtype == np.complex64 else 2)
            rows.append([f"{case.name}: {case.a} @ {case.b}", ours, flops / ours / 1e6, theirs, ratio(theirs, ours)])
            ratios += [theirs / ours] if theirs else []
        if ratios and cases is OTHERS:
            rows.append(["geometric mean", None, None, None, ratio(statistics.geometric_mean(ratios), 1)])
        table(f"{title} (µs)", ["", "emcompute", "TFLOP/s", "cuBLAS", "ratio"], rows)
    from_ordinary_memory(emc, cupy, host, 128 if settings.quick else 4096)
