import copy
import gc
import itertools
import pickle

import numpy as np
import pytest
from kernels import STEP

import emcompute as emc


def test_python_habits(device):
    x = np.arange(12, dtype="u4").reshape(3, 4)
    with emc.Buffer(x, device=device) as b:
        assert (len(b), b.shape, b.dtype, b.ndim, b.size, b.nbytes) == (3, (3, 4), x.dtype, 2, 12, 48)
        assert repr(b) == "<emcompute.Buffer of uint32, shape (3, 4)>"
        assert np.array_equal(np.asarray(b), x) and np.asarray(b, "f8").dtype == "f8"
        assert [list(row) for row in b] == x.tolist()
        assert b[1, 2] == 6 and isinstance(b[1, 2], np.uint32)
        assert b.reshape(-1, 2).shape == (6, 2) and np.array_equal(b.view("u1").numpy(), x.view("u1"))
        row = b[1]
    assert b.closed and row.closed
    with pytest.raises(emc.HandleError):
        row.numpy()


def random_key(rng, shape):
    def part(size):
        ends = [None, *range(-size - 1, size + 2)]
        if rng.random() < 0.4:
            return int(rng.integers(-size, size))
        return slice(rng.choice(ends), rng.choice(ends), rng.choice([None, None, 1, 2, -1, -3]))

    return tuple(part(size) for size in shape[: rng.integers(len(shape) + 1)])


@pytest.mark.parametrize("dtype", ["u1", "f4"])
def test_indexing_agrees_with_numpy(device, rng, dtype):
    x = rng.integers(200, size=(7, 3, 5)).astype(dtype)
    b = emc.Buffer(x, device=device)
    fixed = [..., (..., 1), (1, ...), None, ([0, 2],), x > 100, (slice(None), None), True]
    for key in fixed + [random_key(rng, x.shape) for _ in range(100)]:
        assert np.array_equal(b[key], x[key]), key
        value = rng.integers(200, size=x[key].shape[rng.integers(3) :])
        b[key] = x[key] = value
        assert np.array_equal(b.numpy(), x), key


def test_slices_share_memory_and_bind(device):
    b = emc.Buffer.zeros(10, "u4", device)
    emc.Kernel(STEP, device=device)(4, x=b[3:][:4])
    b[:3] = b[2:5]
    assert b.numpy().tolist() == [0, 1, 1, 1, 1, 1, 1, 0, 0, 0]
    with pytest.raises(emc.ArgumentError, match="read-only"):
        emc.Kernel(STEP, device=device)(5, x=b[::2])


@pytest.mark.parametrize(
    "duplicate", [emc.Buffer.copy, copy.copy, copy.deepcopy, lambda b: pickle.loads(pickle.dumps(b))]
)
def test_copies_are_independent(device, duplicate):
    b = emc.Buffer([1, 2, 3], "i4", device)
    whole, part = duplicate(b), duplicate(b[1:])
    b.fill(0)
    assert (list(whole), list(part), list(b)) == ([1, 2, 3], [2, 3], [0, 0, 0])


def test_records():
    b = emc.Buffer.zeros(3, [("at", "f4", 2), ("id", "u4")])
    b.fill(((1, 2), 3))
    b[1] = ((4, 5), 6)
    assert b["id"].tolist() == [3, 6, 3] and b[1]["at"].tolist() == [4, 5]
    for value in (np.zeros((), [("id", "u4"), ("at", "f4", 2)]), ((1, 2), 0.5), ((1, 2), -1), np.zeros(3, "f4")):
        with pytest.raises(emc.LayoutError):
            b[:] = value
    b.fill(0)
    assert not b.view("u1").numpy().any()


def test_reading_into_an_array():
    b, out = emc.Buffer(np.arange(6).reshape(2, 3).T), np.zeros((2, 3), int)
    b.numpy(out.T)
    assert out.ravel().tolist() == list(range(6))
    with pytest.raises(emc.LayoutError, match="shape"):
        b.numpy(out)


def test_empty_buffers(device):
    b = emc.Buffer(np.zeros((0, 3), "f4"), device=device)
    b.fill(1)
    assert b.copy().numpy().shape == (0, 3) and len(b) == 0


def test_refusals_change_nothing():
    b = emc.Buffer([1, 2, 3], "u4")
    for key in (3, -4, (0, 0), 1.0):
        with pytest.raises(emc.OutOfRangeError):
            b[key]
    for value in (-1, 2**32, 2**70, 0.5, np.nan, 1j, [1, 2], "1", None, emc.Buffer([1.0, 2, 3], "f4")):
        with pytest.raises(emc.Error):
            b[:] = value
    assert list(b) == [1, 2, 3]
    with pytest.raises(emc.LayoutError):
        emc.Buffer([1e39], "f4")
    with pytest.raises(TypeError, match="zeros"):
        emc.Buffer(5)
    for shape in (-1, 1.5, (2**40, 2**40), 2**50):
        with pytest.raises(emc.Error):
            emc.Buffer.zeros(shape)


def test_objects_may_go_in_any_order():
    for order in itertools.permutations(range(3)):
        device = emc.Device()
        objects = [device, emc.Kernel(STEP, device=device), emc.Buffer.zeros(4, "u4", device)]
        sequence, view = emc.Sequence(device), objects[2][1:]
        sequence.add(objects[1], 4, x=objects[2])
        device.close()
        del device
        for at in order:
            objects[at] = None
        sequence.run(2)
        del sequence
        assert list(view) == [4, 4, 4]


def test_collection_frees_device_memory():
    with emc.Device(memory_budget=16 << 20) as device:
        for _ in range(10):
            b = emc.Buffer.zeros(1 << 20, device=device)
        assert device.memory_use().device_bytes >= b.nbytes
        with pytest.raises(MemoryError):
            emc.Buffer.zeros(8 << 20, device=device)


def test_pinned_views_keep_their_memory(device):
    p = emc.pinned((3, 1 << 16), "u4")
    assert type(p) is np.ndarray and not p.any()
    view = p[1]
    del p
    gc.collect()
    other = emc.pinned((3, 1 << 16), "u4")
    emc.Kernel(STEP, device=device)(len(view), x=view)
    assert (view == 1).all() and not other.any()
    assert emc.pinned(0).shape == (0,) and emc.pinned(2, ("f4", 4)).shape == (2, 4)
    with pytest.raises(emc.LayoutError):
        emc.pinned(2, object)
    with pytest.raises(MemoryError):
        emc.pinned(2**58)


def test_registered_memory(device):
    x = np.zeros(1 << 16, "u4")
    kernel = emc.Kernel(STEP, device=device)
    with emc.register(x):
        with pytest.raises(emc.ArgumentError, match="overlap"):
            emc.register(x)
        gc.collect()
        kernel(len(x), x=x)
        with pytest.raises(emc.ArgumentError, match="overlap"):
            emc.register(x[5:])
    with emc.register(x):
        kernel(len(x), x=x)
    assert (x == 4).all()
    with pytest.raises(emc.ArgumentError, match="contiguous"):
        emc.register(x[::2])


def test_large_python_integers_stay_exact():
    for values, dtype in [([2**63 + 1, 1], "u8"), ([2**64 - 1, 0], "u8"), ([2**53 + 1, 1.0], "i8")]:
        assert emc.Buffer(values, dtype).numpy().tolist() == values
    for values in ([2**63 + 1, -1], [1, 0.5], [1, float("nan")]):
        with pytest.raises(emc.LayoutError):
            emc.Buffer(values, "u8")


def test_in_looks_at_every_element():
    x = np.arange(6, dtype="f4").reshape(2, 3)
    for resident in (emc.Buffer(x), emc.Array(x)):
        assert 4 in resident and 7 not in resident


def test_advice_on_a_wrong_type_suits_a_buffer():
    code = "@group(0) @binding(0) var<storage, read_write> x: array<f32>;"
    kernel = emc.Kernel(code + "@compute @workgroup_size(1) fn main() { x[0] += 1; }")
    x = emc.Buffer(np.ones(2, np.int32))
    with pytest.raises(emc.LayoutError, match=r"emcompute\.Buffer\(x\.numpy\(\), np\.float32\)"):
        kernel(1, x=x)
    x = emc.Buffer(x.numpy(), np.float32)
    kernel(1, x=x)
    assert x.numpy().tolist() == [2, 1]
