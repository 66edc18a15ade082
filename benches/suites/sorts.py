"""Sorts and scans of resident `u32` tensors, with a wait after each, beside CuPy."""

from collections.abc import Callable
from typing import Any

import array_libraries
import numpy as np
from array_libraries import Library
from harness import Settings, check, median_us, ratio, table

WORK: dict[str, Callable[[Any, Any], Any]] = {
    "sort": lambda xp, x: xp.sort(x),
    "argsort": lambda xp, x: xp.argsort(x, kind="stable"),
    "scan": lambda xp, x: xp.cumsum(x, dtype=xp.uint32),
}


def time(library: Library | None, name: str, host: Any, expected: Any) -> float | None:
    if library is None:
        return None
    xp, work = library.xp, WORK[name]
    x = xp.asarray(host)
    check(np.array_equal(xp.asnumpy(work(xp, x)), expected), f"{xp.__name__}'s {name} of {len(host)}")
    return median_us(lambda: (library.start(work(xp, x)), library.wait()), 100)


def run(settings: Settings) -> None:
    if (ours := array_libraries.ours()) is None:
        return
    rows: list[list[str | float | None]] = []
    for name, work in WORK.items():
        for count in [10**4] + ([] if settings.quick else [10**5, 10**6] + [3 * 10**7] * (name != "argsort")):
            host = np.random.default_rng(count).integers(0, 2**32, count, np.uint32)
            expected = work(np, host)
            own, cupy = (time(library, name, host, expected) for library in (ours, array_libraries.cupy(settings)))
            rows.append([f"{name} of {count:,}", own, cupy, ratio(cupy, own)])
    table("Sorts and scans of u32, with a wait (µs)", ["", "emcompute", "CuPy", "ratio"], rows)
