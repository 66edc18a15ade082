"""Single steps on a large resident tensor, and on a small one, beside CuPy."""

from collections.abc import Callable
from functools import partial
from typing import Any

import array_libraries
import numpy as np
from array_libraries import Library
from harness import Settings, check, median_us, ratio, table

# Calls are queued so many at a time, so that the time is that of the work and not of one wait.
QUEUED = 20


def softmax(xp: Any, x: Any) -> Any:
    e = xp.exp(x - x.max(axis=1, keepdims=True))
    return e / e.sum(axis=1, keepdims=True)


WORK: dict[str, Callable[[Any, Any], Any]] = {
    "softmax of rows": softmax,
    "layer norm": lambda xp, x: (x - x.mean(axis=1, keepdims=True)) / xp.sqrt(x.var(axis=1, keepdims=True) + 1e-5),
    "five-point stencil": lambda _, x: 0.2 * (x[1:-1, 1:-1] + x[:-2, 1:-1] + x[2:, 1:-1] + x[1:-1, :-2] + x[1:-1, 2:]),
    "sum, axis 0": lambda _, x: x.sum(axis=0),
    "sum, axis 1": lambda _, x: x.sum(axis=1),
    "var, axis 0": lambda _, x: x.var(axis=0),
    "var, axis 1": lambda _, x: x.var(axis=1),
    "argmax, axis 0": lambda _, x: x.argmax(axis=0),
    "argmax, axis 1": lambda _, x: x.argmax(axis=1),
    "transposed copy": lambda _, x: x.T.copy(),
}


def queued_us(library: Library, work: Callable[[], Any], calls: int) -> float:
    def run_all() -> None:
        for _ in range(calls):
            library.start(work())
        library.wait()

    return median_us(run_all, 7) / calls


def times(library: Library, host: Any, expected: dict[str, Any], calls: int) -> list[float]:
    xp, found = library.xp, []
    x, random = xp.asarray(host), xp.random.default_rng(1)
    for name, work in WORK.items():
        result = xp.asnumpy(work(xp, x)[:64])
        check(np.allclose(result, expected[name][:64], rtol=1e-3, atol=1e-5), f"{xp.__name__}'s {name}")
        found.append(queued_us(library, partial(work, xp, x), QUEUED))

    for source in (xp.random, random):
        normal = partial(source.standard_normal, host.size, dtype=xp.float32)
        check(abs(float(normal().var()) - 1) < 0.05, f"{xp.__name__}'s normal numbers")
        found.append(queued_us(library, normal, QUEUED))
    a, b = xp.asarray(host[0, :1000].copy()), xp.asarray(host[1, :1000].copy())

    def add_up() -> Any:
        total = a
        for _ in range(calls):
            total = total + b
        return total

    check(np.allclose(xp.asnumpy(add_up()), host[0, :1000] + calls * host[1, :1000], rtol=1e-3), "the small sums")
    small = [queued_us(library, add_up, 1) / calls, queued_us(library, lambda: a + b, calls)]
    return found + small


def run(settings: Settings) -> None:
    if (ours := array_libraries.ours()) is None:
        return
    shape, calls = ((128, 1024), 100) if settings.quick else ((16384, 4096), 2000)
    host = np.random.default_rng(1).random(shape, np.float32)
    # Only the first results are compared, and they need only these elements.
    parts = {name: host[:, :64] if "axis 0" in name or "transposed" in name else host[:66] for name in WORK}
    expected = {name: work(np, parts[name]) for name, work in WORK.items()}
    names = [*WORK, "normal numbers", "normal numbers from a `Generator`"]
    names += ["`total = total + b`, on 1,000", "`evaluate(a + b)`, on 1,000"]
    own, cupy = times(ours, host, expected, calls), array_libraries.cupy(settings)
    theirs = times(cupy, host, expected, calls) if cupy else [None] * len(names)
    rows = [[name, us, peer, ratio(peer, us)] for name, us, peer in zip(names, own, theirs, strict=True)]
    table(f"Tensors of {shape[0]:,} × {shape[1]:,} f32 (µs)", ["", "emcompute", "CuPy", "ratio"], rows)
