"""What the Python package adds to a call."""

from collections.abc import Callable
from typing import Any

import affine
import native
import numpy as np
from harness import KIB, Settings, check, median_us, optional, table
from native import Mode

AXPY = """
struct Params { scale: f32, shift: f32 }
@group(0) @binding(0) var<storage, read> x: array<f32>;
@group(0) @binding(1) var<storage, read_write> y: array<f32>;
@group(0) @binding(2) var<uniform> params: Params;
@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] = x[id.x] * params.scale + params.shift; }
"""
SIZE = 4 * KIB


def _without_work(call: Callable[[int], None], is_right: Callable[[], object], name: str) -> list[str | float]:
    """An empty grid is converted and checked like any other, so its time bounds Python's part, free of GPU noise."""
    time = median_us(lambda: call(0), 5000)
    call(SIZE // 4)
    check(is_right(), name)
    return [name, time]


def _argument_rows(emc: Any, make: Callable[[Any], Any], kind: str) -> list[list[str | float]]:
    step, axpy = emc.Kernel(native.wgsl("affine")), emc.Kernel(AXPY)
    words, x, y = (make(np.ones(SIZE // 4, dtype)) for dtype in ("u4", "f4", "f4"))
    total = emc.Kernel(native.wgsl("sum_seven"))
    eight = {name: make(np.ones(SIZE // 4, "u4")) for name in [*"abcdefg", "total"]}
    return [
        _without_work(lambda n: step(n, x=words), lambda: (np.asarray(words) == 4).all(), f"one {kind}"),
        _without_work(
            lambda n: axpy(n, x=x, y=y, params={"scale": 2.0, "shift": 1.0}),
            lambda: (np.asarray(y) == 3).all(),
            f"two {kind}s and a dict",
        ),
        _without_work(lambda n: total(n, **eight), lambda: (np.asarray(eight["total"]) == 7).all(), f"eight {kind}s"),
    ]


def run(settings: Settings) -> None:
    if (emc := optional("emcompute")) is None:
        print("\nThe Python suite needs the package: pip install .")
        return
    rows = _argument_rows(emc, np.asarray, "array") + _argument_rows(emc, emc.Buffer, "buffer")
    table("A Python call with an empty grid, the library's own checks included (µs)", ["arguments", "time"], rows)

    launches = 100 if settings.quick else 5000
    in_c = [affine.in_c(native.ours(), SIZE), affine.in_c(native.ours(), SIZE, Mode.RESIDENT, launches)]
    in_python = [affine.in_our_python(SIZE), affine.in_our_python(SIZE, Mode.RESIDENT, launches)]
    extra = [None if c is None or python is None else python - c for c, python in zip(in_c, in_python, strict=True)]
    table(
        "Python beside C, on 4 KiB (µs a call)",
        ["", "round trip", "dependent launches"],
        [["C", *in_c], ["Python", *in_python], ["on top of C", *extra]],
    )
