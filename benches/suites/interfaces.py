"""The same work through each interface."""

from collections.abc import Mapping

import affine
import in_python
import native
import numpy as np
from harness import GB, KB, MB, Settings, check, decimal_name, repeats_for, table
from native import Job, Mode, Timer

Timers = Mapping[str, Timer | None]
Column = list[float | None]


def on_buffer(timer: Timer | None, mode: Mode, size: int) -> float | None:
    if timer is None:
        return None
    x = np.random.default_rng(1).integers(0, 2**32, size // 4, np.uint32)
    result = np.zeros_like(x)
    time = timer.median_us(Job("affine", (1, 1), [x, result], ["r", "w"]), mode, repeats_for(size))
    if mode == Mode.SUM:
        check(result[0] == x.sum(dtype=np.uint32), f"the sum of {size} bytes")
    else:
        check(np.array_equal(result, x * 3 + 1 if mode == Mode.MAP else x), f"{mode.name.lower()} of {size} bytes")
    return time


def buffer_columns(timers: Timers, modes: list[Mode], sizes: list[int]) -> dict[str, Column]:
    return {
        f"{mode.name.lower()}, {decimal_name(size)}": [on_buffer(timer, mode, size) for timer in timers.values()]
        for mode in modes
        for size in sizes
    }


def show(title: str, names: list[str], columns: dict[str, Column]) -> None:
    table(title, ["", *columns], list(zip(names, *columns.values(), strict=True)))


def run(settings: Settings) -> None:
    ours: Timers = {"C": native.ours(), "C++": native.cpp(), "Rust": native.rust(), "Python": in_python.ours()}
    cuda = native.cuda(settings)

    ways = [(native.ours(), Mode.ROUND_TRIP), *((timer, Mode.HANDLE) for timer in ours.values())]
    round_trips = {}
    for size in [4, KB, 100 * KB] + ([] if settings.quick else [10 * MB, 3 * GB]):
        data = affine.Data(size)
        round_trips[decimal_name(size)] = [data.time(*way) for way in [*ways, (cuda, Mode.ROUND_TRIP)]]
    show("Round trip from ordinary memory, by interface (µs)", ["compute()", *ours, "CUDA C"], round_trips)

    timers = {**ours, "CUDA C": cuda}
    launches, data = 100 if settings.quick else 2000, affine.Data(4 * KB)
    columns = {"dependent launch, 4 kB": [data.time(timer, Mode.RESIDENT, launches) for timer in timers.values()]}
    columns |= buffer_columns(timers, [Mode.WRITE, Mode.READ], [KB, MB if settings.quick else 50 * MB])
    show("Buffers, by interface (µs)", list(timers), columns)

    timers = {**ours, "CuPy": in_python.cupy(settings)}
    columns = buffer_columns(timers, [Mode.SUM, Mode.MAP], [4 * KB, 100 * KB if settings.quick else 10 * MB])
    show("Chains on resident u32, by interface (µs)", list(timers), columns)
