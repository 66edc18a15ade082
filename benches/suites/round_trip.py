"""A trivial kernel on ordinary memory, there and back."""

import affine
import native
from harness import GIB, KIB, MIB, Settings, ratio, size_name, table


def run(settings: Settings) -> None:
    sizes = [4 * KIB, 256 * KIB, 4 * MIB, 64 * MIB] + ([] if settings.quick else [GIB])
    ours = [affine.in_c(native.ours(), size) for size in sizes]
    cuda = [affine.in_c(native.cuda(settings), size) for size in sizes]
    resident = [affine.in_c(native.ours(), size, native.Mode.RESIDENT) for size in sizes]
    python = [affine.in_our_python(size) for size in sizes]
    cupy = [affine.in_cupy(settings, size) for size in sizes]
    wgpu = [affine.in_wgpu_py(settings, size) for size in sizes]
    table(
        "Round trip from ordinary memory (µs)",
        ["", *map(size_name, sizes)],
        [
            ["compute()", *ours],
            ["a launch on a buffer, with no copies", *resident],
            ["CUDA C", *cuda],
            ["emcompute in Python", *python],
            ["CuPy", *cupy],
            ["wgpu-py", *wgpu],
            ["compute() against CUDA C", *map(ratio, cuda, ours)],
            ["compute() against wgpu-py", *map(ratio, wgpu, ours)],
            ["Python against CuPy", *map(ratio, cupy, python)],
            ["Python against wgpu-py", *map(ratio, wgpu, python)],
        ],
    )
