"""Numbers, dtypes and operators give the right value or raise."""

import operator
import weakref
from pathlib import Path

import numpy as np
import pytest

import emcompute as emc

TESTS = Path(__file__).parents[2] / "tests"


def as_parameter(type, wrap, read):
    def store(value, dtype):
        name = f"{dtype.kind}{8 * dtype.itemsize}"
        kernel = emc.Kernel(f"""enable f16; alias T = {name}; struct Two {{ a: u32, b: T }}
            @group(0) @binding(0) var<storage> p: {type};
            @group(0) @binding(1) var<storage, read_write> out: array<T>;
            @compute @workgroup_size(1) fn main() {{ out[0] = {read}; }}""")
        out = np.zeros(2, dtype)
        kernel(1, p=wrap(value), out=out)
        return out[0]

    return store


def as_fill(value, dtype):
    buffer = emc.Buffer.zeros(2, dtype)
    buffer.fill(value)
    return buffer[1]


def as_array_fill(value, dtype):
    array = emc.Array(np.zeros((2, 2), dtype))
    array.fill(value)
    return array.numpy()[1, 1]


ENTRANCES = {
    "chain scalar": lambda value, dtype: emc.chain(np.zeros(1, dtype), v=value).map("v").numpy()[0],
    "chain vector": lambda value, dtype: emc.chain(np.zeros(1, dtype), v=(1, value)).map("v.y").numpy()[0],
    "initial": lambda value, dtype: emc.chain(np.zeros(1, dtype)).scan("max", value, exclusive=True).numpy()[0],
    "parameter": as_parameter("T", lambda value: value, "p"),
    "vector": as_parameter("vec2<T>", lambda value: (1, value), "p.y"),
    "dict": as_parameter("Two", lambda value: {"a": 1, "b": value}, "p.b"),
    "tuple": as_parameter("Two", lambda value: (1, value), "p.b"),
    "fill": as_fill,
    "array fill": as_array_fill,
    "list": lambda value, dtype: emc.Buffer([1, value], dtype)[1],
    "record": lambda value, dtype: emc.Buffer([(value,)], [("a", dtype)])[0]["a"],
}
HELD = {"f4": [0.1, 0, -(2**24), 2**70, 123456789.0, 3e38, float("inf")], "f2": [0.1, 2048, 65504], "u4": [2**32 - 1]}
NOT_HELD = {"f4": [123456789, 2**24 + 1, 1e39, -1e-50, 10**400], "f2": [1e-8, 1e-7, 2049, 7e4], "u4": [-1, 2**32]}


@pytest.mark.parametrize("entrance", ENTRANCES)
def test_a_number_is_held_or_refused_wherever_it_enters(entrance):
    store = ENTRANCES[entrance]
    for name in HELD if "f16" in emc.get_device().info.features else ("f4", "u4"):
        dtype = np.dtype(name)
        for value in HELD[name]:
            assert store(value, dtype) == dtype.type(value)
        for value in NOT_HELD[name]:
            with pytest.raises(emc.LayoutError):
                store(value, dtype)


def test_a_refused_number_names_the_way_out():
    with pytest.raises(emc.ArgumentError, match=r"`seed` is 123456789.*float32.*pass a float.*np\.uint32"):
        emc.chain(np.ones(1, "f4"), seed=123456789)
    with pytest.raises(emc.ArgumentError, match=r"`p\.b` is f32, which cannot hold 1e-50.*pass 0\.0"):
        ENTRANCES["dict"](1e-50, np.dtype("f4"))


def test_arrays_are_rounded_as_numpy_rounds_them():
    tiny = np.array([1e-50, 1])
    assert list(emc.Buffer(tiny, "f4")) == list(emc.Buffer([tiny], "f4")[0]) == [0, 1]
    assert emc.Buffer([1e-5], "f2")[0] == np.float16(1e-5)


def test_a_single_integer_of_the_other_sign_is_converted():
    store = as_parameter("T", lambda value: np.array(value, "i4"), "p")
    assert store(5, np.dtype("u4")) == 5
    with pytest.raises(emc.LayoutError, match="-1"):
        store(-1, np.dtype("u4"))


def test_typed_data_is_taken_as_the_table_says(device):
    source = (TESTS / "element_types.wgsl").read_text()
    rows = [row.split() for row in (TESTS / "element_types.txt").read_text().splitlines() if row[:1] in ("y", "n")]
    for taken, number, count, feature, type in rows:
        if feature not in ("-", *device.info.features):
            continue
        kernel = emc.Kernel(f"enable f16; alias Data = {type}; {source}", device=device)
        if number == "bytes":
            kernel(0, data=bytearray(96))
            continue
        flat = np.zeros(96, "u1").view(f"{number[0]}{int(number[1:]) // 8}")
        array = flat if count == "1" else flat.reshape(-1, int(count))
        for data in (array, emc.Buffer(array, device=device)):
            if taken == "yes":
                kernel(0, data=data)
            else:
                with pytest.raises(emc.LayoutError, match="`data`"):
                    kernel(0, data=data)


ON_DEVICE = {
    "buffer": lambda: emc.Buffer.zeros(2),
    "array": lambda: emc.Array(np.zeros((2, 2), "f4")),
    "chain": lambda: emc.chain(range(2)),
    "results": lambda: emc.chain(range(2)).reduction(),
}


@pytest.mark.parametrize("kind", ON_DEVICE)
def test_operators_do_not_answer_from_identity(kind):
    value, twin = ON_DEVICE[kind](), ON_DEVICE[kind]()
    with pytest.raises(TypeError, match="numpy"):
        bool(value)
    for operation in (operator.eq, operator.ne, operator.iadd, operator.imul, operator.ior):
        for other in (0, np.float32(0), [0, 0], np.zeros(2, "f4"), twin):
            with pytest.raises(TypeError, match="numpy"):
                operation(value, other)
    assert {value: 1, twin: 2}[value] == weakref.WeakKeyDictionary({value: 1, twin: 2})[value] == 1
    assert value not in (None, "auto")


def test_a_single_element_is_true_or_false():
    flags = emc.Buffer([0, 7], "u4")
    assert (bool(flags[:1]), bool(flags[1:])) == (False, True)


@pytest.mark.parametrize(("element", "part"), [("bool", ""), ("vec2<bool>", ".y"), ("Pair", ".second")])
def test_bools_in_workgroup_memory_keep_their_values(element, part):
    kernel = emc.Kernel(f"""
        struct Pair {{ first: bool, second: bool }}
        var<storage, read_write> x: array<u32>;
        var<workgroup> flags: array<{element}, 64>;
        @compute @workgroup_size(64) fn main(@builtin(local_invocation_index) i: u32) {{
            flags[i]{part} = x[i] != 0;
            workgroupBarrier();
            x[i] = u32(flags[(i + 1) % 64]{part});
        }}""")
    x = np.random.default_rng(1).integers(0, 2, 64, np.uint32)
    expected = np.roll(x, -1)
    kernel(64, x=x)
    assert (x == expected).all()
