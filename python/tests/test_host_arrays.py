"""What a kernel takes from the host, and what it refuses."""

import array
import ctypes
import mmap
import tracemalloc

import numpy as np
import pytest
from kernels import AXPY, STEP, over

import emcompute as emc

PLAIN = {"scale": 1, "offset": 0}
NUMBER = over("array<u32>", "x[i] = x[i] * 1000u + i;")


class Tensor:
    def __init__(self, data, device_type=1):
        self.data, self.device_type = data, device_type

    def __dlpack__(self, **options):
        return self.data.__dlpack__(**options)

    def __dlpack_device__(self):
        return self.device_type, 0


class Wrapper:
    def __init__(self, give):
        self.give = give

    def __array__(self, dtype=None, copy=None):
        return self.give()


def test_buffer_protocol_objects(tmp_path):
    data = np.arange(4, dtype="u4").tobytes()
    mapped = mmap.mmap(-1, 16)
    mapped[:] = data
    (tmp_path / "x").write_bytes(data)
    misaligned = memoryview(bytearray(b"." + data))[1:]
    typed = [array.array("I", data), (ctypes.c_uint32 * 4)(0, 1, 2, 3), np.memmap(tmp_path / "x", "u4")]
    for x in [bytearray(data), misaligned, mapped, *typed]:
        emc.Kernel(STEP)(4, x=x)
        assert np.frombuffer(x, "u4").tolist() == [1, 4, 7, 10], type(x)


def test_tensors():
    a, out = np.arange(4, dtype="f4"), np.zeros(4, "f4")
    kernel = emc.Kernel(AXPY)
    kernel(4, a=Tensor(a), out=Wrapper(lambda: out), params=PLAIN)
    assert out.tolist() == [0, 1, 2, 3]
    with pytest.raises(emc.ArgumentError, match="only copies"):
        kernel(4, a=a, out=Wrapper(out.copy), params=PLAIN)
    with pytest.raises(emc.ArgumentError, match="CPU"):
        # DLPack's type 10 is ROCm, whose memory no device shares.
        kernel(4, a=Tensor(a, device_type=10), out=out, params=PLAIN)


def test_contiguous_data_is_not_copied():
    kernel, x = emc.Kernel(STEP), np.zeros(1 << 20, "u4")
    tracemalloc.start()
    kernel(len(x), x=x)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < x.nbytes / 100 and (x == 1).all()


def test_random_views_go_in_logical_order(device, rng):
    kernel = emc.Kernel(NUMBER, device=device)
    for _ in range(40):
        base = rng.integers(1000, size=rng.integers(2, 7, size=3), dtype="u4")
        key = tuple(slice(rng.integers(2), None, rng.choice([1, 2, -1])) for _ in range(3))
        axes, expected = rng.permutation(3), base.copy()
        view = expected[key].transpose(axes)
        view[...] = view * 1000 + np.arange(view.size).reshape(view.shape)
        kernel(view.size, x=base[key].transpose(axes))
        assert np.array_equal(base, expected)


def test_strided_and_broadcast_inputs():
    out = np.zeros(6, "f4")
    for a in (np.arange(6, dtype="f4").reshape(2, 3).T, np.broadcast_to(np.float32(2), 6)):
        emc.Kernel(AXPY)(6, a=a, out=emc.OutputOnly(out), params=PLAIN)
        assert np.array_equal(out, a.ravel())


def test_overlapping_outputs():
    source = over(
        "array<u32>", "x[i] = 1u; y[i] = 2u;", "@group(0) @binding(1) var<storage, read_write> y: array<u32>;"
    )
    kernel, data = emc.Kernel(source), np.zeros(8, "u4")
    for x, y in [(data[::2], data[:4]), (data[:4], data[2:6])]:
        with pytest.raises(emc.ArgumentError, match="overlaps"):
            kernel(4, x=x, y=y)
    assert not data.any()
    kernel(4, x=data[::2], y=data[1::2])
    assert data.tolist() == [1, 2] * 4


@pytest.mark.parametrize(
    ("x", "cause"),
    [
        (np.frombuffer(bytes(16), "u4"), "read-only"),
        (bytes(16), "read-only"),
        ([1, 2, 3, 4], "cannot go to a list"),
        (np.uint32(1), "cannot go to"),
        (np.lib.stride_tricks.as_strided(np.zeros(1, "u4"), (4,), (0,)), "share memory"),
        (np.ma.zeros(4, "u4"), "mask"),
        (None, "NoneType"),
        ("text", "str"),
        (emc.Raw(np.array([None] * 4)), "Python objects"),
    ],
)
def test_results_are_never_dropped(x, cause):
    with pytest.raises(emc.Error, match=cause):
        emc.Kernel(STEP)(4, x=x)


PAIR = "struct Pair { a: f32, b: f32 } struct Body { at: vec3f, id: u32 } struct Box { all: array<f32> }"


@pytest.mark.parametrize(
    ("type", "shape", "dtype", "advice"),
    [
        ("array<f32>", 4, "f8", r"(astype\(|Buffer\(x.numpy\(\), )np.float32\)"),
        ("array<f32>", 4, ">f4", "native byte order"),
        ("array<f32>", 4, "i4", "float32"),
        ("array<u32>", 4, "i8", "uint32"),
        ("array<u32>", 4, "u1", "Raw"),
        ("array<u32>", 4, "?", "uint32"),
        ("array<f32>", 4, "c8", "float32"),
        ("array<vec3f>", (4, 3), "f4", r"shape \(n, 4\)"),
        ("array<vec3f>", 12, "f4", r"shape \(n, 4\)"),
        ("array<vec4f>", (4, 3), "f4", r"shape \(n, 4\)"),
        ("array<vec4f>", (4, 4, 3), "f4", r"shape \(n, 4\)"),
        ("array<mat3x3f>", (4, 3, 3), "f4", r"shape \(n, 3, 4\)"),
        ("array<mat3x3f>", (4, 4, 3), "f4", r"shape \(n, 3, 4\)"),
        ("array<mat4x2f>", (4, 2, 4), "f4", r"shape \(n, 4, 2\)"),
        ("array<f32, 4>", 5, "f4", r"shape \(4,\)"),
        ("array<Body>", (4, 4), "f4", r"kernel.dtype\(.x.\)"),
        ("array<Pair>", 4, [("b", "f4"), ("a", "f4")], "kernel.dtype"),
        ("array<Pair>", 4, [("a", ">f4"), ("b", "f4")], "kernel.dtype"),
        ("array<Pair>", 4, [("a", "f4"), ("b", "f4"), ("c", "f4")], "kernel.dtype"),
        ("Box", 4, "f8", "float32"),
    ],
)
def test_data_that_would_give_garbage(type, shape, dtype, advice):
    kernel = emc.Kernel(over(type, prelude=PAIR))
    for x in (np.zeros(shape, dtype), emc.Buffer.zeros(shape, dtype)):
        with pytest.raises(emc.LayoutError, match=f"`x`.*{advice}"):
            kernel(1, x=x)


@pytest.mark.parametrize(
    ("type", "part", "shape", "dtype"),
    [
        ("array<vec3f>", "x[1].x", (2, 4), "f4"),
        ("array<vec4f>", "x[1].x", 8, "f4"),
        ("array<vec4f>", "x[1].x", (2, 2, 2), "f4"),
        ("array<vec2f>", "x[2].x", 4, "c8"),
        ("array<mat2x3f>", "x[0][1].x", (1, 2, 4), "f4"),
        ("array<Pair>", "x[2].a", (4, 2), "f4"),
        ("array<Body>", "x[1].at.x", 2, [("at", "f4", 3), ("id", "u4")]),
        ("array<f32, 8>", "x[4]", (2, 4), "f4"),
        ("Box", "x.all[4]", (2, 4), "f4"),
    ],
)
def test_data_that_fits(type, part, shape, dtype):
    x = np.zeros(shape, dtype)
    emc.Kernel(over(type, f"{part} = 1.0;", PAIR))(1, x=x)
    assert x.view("f4").ravel().tolist() == [0, 0, 0, 0, 1, 0, 0, 0]


def test_raw_bytes(device):
    pixels = np.arange(7, dtype="u1")
    emc.Kernel(over("array<u32>", "x[i] = ~x[i];"), device=device)(2, x=emc.Raw(pixels))
    assert pixels.tolist() == list(range(255, 248, -1))


def test_empty_data_needs_an_empty_grid():
    kernel = emc.Kernel(STEP)
    full = emc.Buffer.zeros(4, "u4")
    for empty in (np.zeros(0, "u4"), full[1:1]):
        kernel(0, x=empty)
        with pytest.raises(emc.LayoutError, match="empty"):
            kernel(1, x=empty)
    assert not full.numpy().any()
