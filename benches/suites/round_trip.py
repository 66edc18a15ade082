"""A trivial kernel on ordinary memory, there and back."""

import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import affine
import native
from harness import GIB, KIB, MIB, Settings, ratio, size_name, table


def through_wgpu_alone(sizes: list[int]) -> list[float | None]:
    """Runs in a process of its own, as the setting is read when the device opens."""
    os.environ["EMCOMPUTE_PORTABLE"] = "1"
    return [affine.in_c(native.ours(), size) for size in sizes]


def run(settings: Settings) -> None:
    sizes = [4 * KIB, 256 * KIB, 4 * MIB, 64 * MIB] + ([] if settings.quick else [GIB])
    ours = [affine.in_c(native.ours(), size) for size in sizes]
    cuda = [affine.in_c(native.cuda(settings), size) for size in sizes]
    floor = [affine.in_c(native.cuda(settings), size, native.Mode.PINNED) for size in sizes]
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        portable = process.submit(through_wgpu_alone, sizes).result()
    resident = [affine.in_c(native.ours(), size, native.Mode.RESIDENT) for size in sizes]
    python = [affine.in_our_python(size) for size in sizes]
    cupy = [affine.in_cupy(settings, size) for size in sizes]
    wgpu = [affine.in_wgpu_py(settings, size) for size in sizes]
    table(
        "Round trip from ordinary memory (µs)",
        ["", *map(size_name, sizes)],
        [
            ["compute()", *ours],
            ["compute() through wgpu alone, as on Metal and DirectX 12", *portable],
            ["a launch on a buffer, with no copies", *resident],
            ["CUDA C", *cuda],
            ["the floor: CUDA on pinned memory, with no copies", *floor],
            ["emcompute in Python", *python],
            ["CuPy", *cupy],
            ["wgpu-py", *wgpu],
            ["compute() against CUDA C", *map(ratio, cuda, ours)],
            ["through wgpu alone against CUDA C", *map(ratio, cuda, portable)],
            ["compute() over the floor", *map(ratio, ours, floor)],
            ["compute() against wgpu-py", *map(ratio, wgpu, ours)],
            ["Python against CuPy", *map(ratio, cupy, python)],
            ["Python against wgpu-py", *map(ratio, wgpu, python)],
        ],
    )
