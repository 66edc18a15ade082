"""The round trip at many sizes that are no powers of two, to show any cliff between transfer paths."""

from pathlib import Path

import affine
import native
from harness import MIB, Settings, optional, ratio, size_name, table


def plot(path: Path, sizes: list[int], series: dict[str, list[float | None]]) -> None:
    if (figures := optional("matplotlib.figure")) is None:
        return
    figure = figures.Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for name, times in series.items():
        if points := [(size, time * 1000 / size) for size, time in zip(sizes, times, strict=True) if time]:
            axes.loglog(*zip(*points, strict=True), marker=".", label=name)
    axes.set(xlabel="bytes", ylabel="nanoseconds per byte", title="Round trip from ordinary memory")
    axes.grid(alpha=0.3)
    axes.legend()
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(path, dpi=110)


def run(settings: Settings) -> None:
    largest = 4 * MIB if settings.quick else 1024 * MIB
    sizes = [4, 100] + [size for step in range(24) if (size := 4 * round(250 * 1.9**step)) < largest]
    ours = [affine.in_c(native.ours(), size) for size in sizes]
    cuda = [affine.in_c(native.cuda(settings), size) for size in sizes]
    cupy = [affine.in_cupy(settings, size) for size in sizes]
    rows = [
        [size_name(size), own, c, py, ratio(c, own)] for size, own, c, py in zip(sizes, ours, cuda, cupy, strict=True)
    ]
    table("Round trip by size (µs)", ["", "compute()", "CUDA C", "CuPy", "against CUDA C"], rows)
    plot(settings.out / "round_trip.png", sizes, {"compute()": ours, "CUDA C": cuda, "CuPy": cupy})
