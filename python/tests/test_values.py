"""Python values and dtypes have the layout that the WGSL gives them."""

import dataclasses
from collections import namedtuple

import numpy as np
import pytest
from kernels import over

import emcompute as emc


def reader(type, parts, prelude="", space="uniform", device=None):
    """A function that passes a value as `v`, and returns the `parts` of it that the kernel saw."""
    body = "".join(f"x[{at}] = f32({part});" for at, part in enumerate(parts))
    source = over("array<f32>", body, f"{prelude} @group(0) @binding(1) var<{space}> v: {type};")
    kernel = emc.Kernel(source, device=device)

    def read(value):
        x = np.zeros(len(parts), "f4")
        kernel(1, x=x, v=value)
        return x.tolist()

    read.kernel = kernel
    return read


def random_type(rng, structs, depth):
    """A WGSL type, a value of it, and each of its numbers with the path to it."""
    kind = rng.choice(["scalar", "vector", "matrix", "array", "struct"][: 5 if depth else 3])
    scalar = "f32" if kind == "matrix" else rng.choice(["f32", "i32", "u32"])
    columns, rows = rng.integers(2, 5, size=2)
    if kind == "array":
        name, value, numbers = random_type(rng, structs, depth - 1)
        return (f"array<{name}, 2>", [value, value], [((at, *path), n) for at in (0, 1) for path, n in numbers])
    if kind == "struct":
        members = {f"m{at}": random_type(rng, structs, depth - 1) for at in range(rows - 1)}
        fields = ", ".join(f"{rng.choice(['', '', '@align(32)'])} {key}: {m[0]}" for key, m in members.items())
        structs.append(f"struct S{len(structs)} {{ {fields} }}")
        numbers = [((key, *path), n) for key, m in members.items() for path, n in m[2]]
        return (f"S{len(structs) - 1}", {key: m[1] for key, m in members.items()}, numbers)
    name, shape = {
        "scalar": (scalar, ()),
        "vector": (f"vec{rows}<{scalar}>", (rows,)),
        "matrix": (f"mat{columns}x{rows}f", (columns, rows)),
    }[kind]
    value = np.asarray(rng.integers(1, 10000, size=shape))
    return name, value.tolist(), list(np.ndenumerate(value))


@pytest.mark.parametrize("seed", range(25))
def test_random_types_as_values_and_as_dtypes(device, seed):
    structs = []
    name, value, numbers = random_type(np.random.default_rng(seed), structs, 3)
    parts = ["v[1]" + "".join(f".{s}" if isinstance(s, str) else f"[{s}]" for s in path) for path, _ in numbers]
    prelude = "\n".join(structs)
    try:
        read = reader(f"array<{name}>", parts, prelude, "storage", device)
    except emc.UnsupportedError:
        # OpenGL ignores @align, so it refuses a type whose layout depends on that.
        assert device.info.backend == "opengl" and "@align" in prelude
        read = reader(f"array<{name}>", parts, prelude.replace("@align(32)", ""), "storage", device)
    expected = [number for _, number in numbers]
    assert read([value, value]) == expected

    records = np.zeros(2, read.kernel.dtype("v"))
    for path, number in numbers:
        place, (*steps, last) = records, (1, *path)
        for step in steps:
            place = place[step]
        place[last] = number
    assert read(records) == expected


PARAMS = "struct Params { n: u32, at: vec3f, k: i32 }"
Named = namedtuple("Named", "k n at")
Record = dataclasses.make_dataclass("Record", ["k", "at", "n"])


def test_the_forms_of_a_struct(device):
    read = reader("Params", ["v.n", "v.at.x", "v.at.z", "v.k"], PARAMS, device=device)
    record = np.array((1, (2, 0, 3), -4), read.kernel.dtype("v"))
    for value in [
        {"k": np.int8(-4), "n": True, "at": np.array([2.0, 0, 3])},
        (1, (2, 0, 3), -4),
        Named(-4, 1, [2, 0, 3]),
        Record(-4, (2, 0, 3), 1),
        record,
        record[()],
        record.tobytes(),
    ]:
        assert read(value) == [1, 2, 3, -4], value


def test_numbers_vectors_and_matrices(device):
    for value in (2.5, np.float64(2.5), np.float32(2.5), np.array(2.5), np.array([2.5], "f4")):
        assert reader("f32", ["v"], device=device)(value) == [2.5]
    assert reader("f32", ["v"], device=device)(float("-inf")) == [-np.inf]
    assert reader("vec3i", ["v.z"], device=device)(np.arange(3)) == [2]
    for dtype in ("f4", "f8"):
        assert reader("mat3x3f", ["v[1].z"], device=device)(np.arange(9, dtype=dtype).reshape(3, 3)) == [5]


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"n": -1}, r"`v.n` is u32.*-1"),
        ({"n": 2**32}, "`v.n`"),
        ({"n": 1.5}, "`v.n`"),
        ({"k": 2**31}, "`v.k`"),
        ({"k": "1"}, "`v.k`"),
        ({"at": (0, 1e39, 0)}, r"`v.at\[1\]` is f32"),
        ({"at": (0, 1j, 0)}, r"`v.at\[1\]`"),
        ({"at": (1, 2)}, "3 values"),
        ({"at": b"abc"}, "3 values"),
        ({"at": {1, 2, 3}}, "3 values"),
        ({"typo": 1}, "no member `typo`"),
    ],
)
def test_values_that_do_not_fit(change, cause):
    with pytest.raises(emc.LayoutError, match=cause):
        reader("Params", ["v.n"], PARAMS)({"n": 1, "at": (1, 2, 3), "k": 1, **change})


def test_incomplete_structs():
    read = reader("Params", ["v.n"], PARAMS)
    for value, cause in [({"n": 1}, "`at` is missing"), ((1, 2), "n, at, k"), (1, "n, at, k")]:
        with pytest.raises(ValueError, match=cause):
            read(value)


def test_a_header_before_a_runtime_array(device):
    prelude = "struct List { count: u32, items: array<vec2f> }"
    read = reader("List", ["v.count", "v.items[2].y", "arrayLength(&v.items)"], prelude, "storage", device)
    items = np.arange(6, dtype="f4").reshape(3, 2)
    assert read.kernel.dtype("v") == np.dtype(("f4", (2,)))
    for value in ({"count": 9, "items": items}, np.array((9, items), read.kernel.dtype("v", 3))):
        assert read(value) == [9, 5, 3]
    with pytest.raises(emc.LayoutError, match="length"):
        read(items)


def test_the_dtype_of_padded_elements(device):
    prelude = "struct Particle { at: vec3f, speed: vec3f, mass: f32 }"
    kernel = emc.Kernel(over("array<Particle>", "x[i].at += x[i].speed * x[i].mass;", prelude), device=device)
    dtype = kernel.dtype("x")
    assert (dtype.itemsize, [dtype.fields[name][1] for name in dtype.names]) == (32, [0, 16, 28])
    particles = np.zeros(6, dtype)
    particles["speed"], particles["mass"] = (1, 2, 3), range(6)
    kernel(3, x=particles[::2])
    assert particles["at"][:, 1].tolist() == [0, 0, 4, 0, 8, 0]


def test_optional_types(device):
    for name, dtype, prelude in [("f16", "f2", "enable f16;"), ("f64", "f8", ""), ("i64", "i8", "")]:
        source = over(f"array<{name}>", "x[i] += v;", f"{prelude} @group(0) @binding(1) var<uniform> v: {name};")
        if name not in device.info.features:
            with pytest.raises(emc.Error):
                emc.Kernel(source, device=device)
            continue
        x = np.arange(5, dtype=dtype)
        emc.Kernel(source, device=device)(5, x=x, v=3)
        assert x.tolist() == [3, 4, 5, 6, 7]


FLAT = "struct Flat { on: u32, @align(16) scale: f32, shift: i32 }"


def test_a_struct_of_plain_numbers():
    read = reader("Flat", ["v.on", "v.scale", "v.shift"], FLAT)
    for value in [{"shift": -3, "on": 1, "scale": 2.5}, (1, 2.5, -3), (np.True_, np.float32(2.5), np.int8(-3))]:
        assert read(value) == [1, 2.5, -3], value
    for value, cause in [
        ({"on": 1, "scale": 2.5, "typo": -3}, "`shift` is missing, it has no member `typo`"),
        ({"on": 1, "scale": 2.5, "shift": -3, "typo": 0}, "no member `typo`"),
        ({"on": -1, "scale": 2.5, "shift": -3}, "`v.on` is u32"),
        ((1, 1e39, 0), "`v.scale` is f32"),
        ((1, 2.5), "on, scale, shift"),
    ]:
        with pytest.raises(emc.LayoutError, match=cause):
            read(value)


def test_numpy_values_for_a_single_number():
    read = reader("u32", ["v"])
    assert read(np.True_) == read(np.array([1])) == [1]
    with pytest.raises(emc.LayoutError, match="1j"):
        reader("f32", ["v"])(np.complex64(1j))
    # It is refused without being read.
    with pytest.raises(emc.LayoutError, match="shape"):
        read(np.broadcast_to(1, 2**40))
