"""Sorts, and what is found by sorting, against NumPy."""

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp
from emcompute._ffi import ffi, lib
from emcompute._tensor import receive

TYPES = "bool int8 uint8 int16 uint16 int32 uint32 int64 uint64 float16 float32 float64 complex64 complex128".split()


def sample(rng, dtype, shape):
    """Any bits, with many repeats and with the special values among them."""
    dtype, count = np.dtype(dtype), int(np.prod(shape))
    if dtype.kind == "b":
        return rng.random(shape) < 0.5
    if dtype.kind == "c":
        part = np.finfo(dtype).dtype
        real = rng.choice(sample(rng, part, 12), shape)
        return np.stack([real, sample(rng, part, shape)], -1).view(dtype)[..., 0]
    if dtype.kind == "f":
        special = np.array([0.0, -0.0, np.nan, -np.nan, np.inf, -np.inf, np.finfo(dtype).smallest_subnormal], dtype)
    else:
        special = np.array([0, np.iinfo(dtype).min, np.iinfo(dtype).max], dtype)
    drawn = np.frombuffer(rng.bytes((count // 3 + 1) * dtype.itemsize), dtype)
    return rng.choice(np.concatenate([drawn, np.tile(special, count // 100 + 1)]), shape)


def reference(x, axis=-1, descending=False):
    """The indices of a stable sort with NaN last."""
    if descending:
        x = -x if x.dtype.kind in "fc" else ~x
    return np.argsort(x, axis, kind="stable")


def assert_same(found, expected):
    np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def assert_indices(found, expected):
    assert found.dtype == xp.arange(1, device=found.device).dtype
    assert_same(found, np.asarray(expected, found.dtype))


def launches(device, work):
    before = device.kernel_counts().launched
    work()
    return device.kernel_counts().launched - before


def check_sorts(device, x, axis=-1, descending=False):
    expected = reference(x, axis, descending)
    values, indices = xp.top_k(
        xp.asarray(x, device=device), x.shape[axis], axis=axis, mode="largest" if descending else "smallest"
    )
    assert_indices(indices, expected)
    assert_same(values, np.take_along_axis(x, expected, axis))


@pytest.fixture
def default():
    return emc.get_device()


@pytest.mark.parametrize("dtype", TYPES)
def test_every_type_sorts_stably_in_both_directions(default, rng, dtype):
    x = sample(rng, dtype, (300, 3))
    check_sorts(default, x, 0)
    check_sorts(default, x, 0, descending=True)


@pytest.mark.parametrize("dtype", ["int8", "complex64"])
def test_long_rows_sort_stably(default, rng, dtype):
    check_sorts(default, sample(rng, dtype, (3, 9001)), descending=True)
    check_sorts(default, sample(rng, dtype, (3, 90_001)), descending=True)


def test_rows_of_any_length_sort_along_any_axis(device, rng):
    for length in [0, 1, 2, 3, 5, 8, 9, 33, 1000, 2048, 4096, 4097, 20_000]:
        check_sorts(device, sample(rng, "float32", (6000 // (length + 1) + 2, length)))
    x = sample(rng, "float32", (5, 70, 9))
    for axis in (0, -2):
        check_sorts(device, x, axis)
    check_sorts(device, x[:0])


def test_a_sort_changes_no_bits_and_takes_numpys_arguments(default, rng):
    x = sample(rng, "float32", (40, 50))
    t = xp.asarray(x)
    assert_same(np.asarray(np.sort(t, None, "stable")).view("u4"), x.ravel()[reference(x.ravel())].view("u4"))
    assert_indices(t.argsort(axis=0), reference(x, 0))
    assert_indices(xp.argsort(t, descending=True, stable=False), reference(x, descending=True))
    assert_same(xp.partition(t, [3, -1])[:, 3], np.sort(x)[:, 3])
    assert_same(np.take_along_axis(x, np.asarray(t.argpartition(7, axis=0)), 0)[7], np.sort(x, 0)[7])
    assert t[::2, 5:].sort(axis=0) is None
    x[::2, 5:].sort(axis=0, kind="stable")
    assert_same(t, x)
    keys = rng.integers(0, 4, (3, 500), dtype=np.int32)
    assert_indices(xp.lexsort(xp.asarray(keys)), np.lexsort(keys))


def test_views_and_steps_fuse_into_the_first_pass(default, rng):
    x = rng.integers(-1000, 1000, (300, 1000), dtype=np.int32)
    t = xp.asarray(x)
    steps = [
        (lambda a: a[::-1, ::2] * 3, 1),  # Each row fits a workgroup.
        (lambda a: a.reshape(-1)[:10_000] * 3, 2),  # One merge follows.
        (lambda a: a.reshape(-1) * 3, 8),  # Each byte is counted and moved.
        (lambda a: a.reshape(-1).astype("int8"), 3),  # The one byte is packed afterwards.
    ]
    for step, count in steps:
        assert launches(default, lambda step=step: xp.evaluate(xp.sort(step(t)))) == count
        assert_same(xp.sort(step(t)), np.sort(step(x)))
    assert_same(xp.sort(t.reshape(3, -1, 25).max(axis=2)), np.sort(x.reshape(3, -1, 25).max(axis=2)))


@pytest.mark.parametrize("dtype, shape, k", [("float32", (70, 1001), 3), ("uint8", (300_007,), 1)])
def test_the_top_few_are_those_of_a_stable_sort(default, rng, dtype, shape, k):
    x = sample(rng, dtype, shape)
    x[..., -1] = np.inf if dtype == "float32" else 0
    x[:1] = np.nan if dtype == "float32" else 7
    for mode in ("largest", "smallest"):
        expected = reference(x, descending=mode == "largest")[..., :k]
        values, indices = xp.top_k(xp.asarray(x).T, k, axis=0, mode=mode)
        assert_indices(indices.T, expected)
        assert_same(values.T, np.take_along_axis(x, expected, -1))
    assert xp.top_k(xp.asarray(x), 0).indices.shape == (*shape[:-1], 0)


def test_the_top_few_need_no_full_sort(default, rng):
    t = xp.asarray(rng.random(300_000))
    assert launches(default, lambda: xp.top_k(t, 5)) <= 6


@pytest.mark.parametrize("dtype", ["int16", "complex128"])
def test_unique_merges_nans_or_keeps_them(default, rng, dtype):
    for shape in [(30, 41), (0, 3), ()] if dtype == "int16" else [(30, 41)]:
        x = np.asarray(sample(rng, dtype, shape))
        t = xp.asarray(x)
        for equal_nan, found in [(True, xp.unique(t, True, True, True)), (False, xp.unique_all(t))]:
            expected = np.unique(x, True, True, True, equal_nan=equal_nan)
            assert_same(found[0], expected[0])
            for ours, theirs in zip(found[1:], expected[1:], strict=True):
                assert_indices(ours, theirs)


def test_unique_takes_slices_and_gives_what_is_asked_for(default, rng):
    x = rng.integers(0, 3, (4, 200), dtype=np.int32)
    t = xp.asarray(x)
    for ours, theirs in zip(np.unique(t, True, True, True, 1), np.unique(x, True, True, True, 1), strict=True):
        assert_same(ours, theirs)
    assert_same(xp.unique(t), np.unique(x))
    assert_indices(xp.unique_counts(t).counts, np.unique_counts(x).counts)
    assert_indices(xp.unique_inverse(t).inverse_indices, np.unique_inverse(x).inverse_indices)


@pytest.mark.parametrize("types", [("float32", "float32"), ("int8", "uint8"), ("int32", "float64"), ("c8", "c8")])
def test_searchsorted(default, rng, types):
    x = sample(rng, types[0], 777)
    table, sorter = np.sort(x), reference(x)
    values = np.concatenate([x[:50].astype(types[1]), sample(rng, types[1], 250)]).reshape(20, 15)
    for side in ("left", "right"):
        with np.errstate(invalid="ignore"):
            expected = np.searchsorted(table, values, side)
        assert_indices(xp.asarray(table).searchsorted(values, side), expected)
    assert_indices(xp.searchsorted(xp.asarray(x), values, side="right", sorter=sorter), expected)
    assert_indices(xp.searchsorted(xp.asarray(table[:0]), values), np.zeros(values.shape))


def test_digitize_and_isin(default, rng):
    x, edges = rng.integers(-5, 25, (9, 11), dtype=np.int32), np.array([0, 3, 3, 10, 20], np.int32)
    t = xp.asarray(x)
    for bins, right in [(edges, False), (edges, True), (edges[::-1], False), (edges[::-1], True)]:
        assert_indices(xp.digitize(t, bins, right), np.digitize(x, bins, right))
    for others in (edges[::-1], edges[:0]):
        assert_same(xp.isin(t, others), np.isin(x, others))
        assert_same(xp.isin(t, others, invert=True), np.isin(x, others, invert=True))
    assert_same(xp.isin(xp.asarray([np.nan, -0.0, 1.0]), [0.0, np.nan]), np.array([False, True, False]))


def test_bad_arguments_are_refused(default):
    t = xp.asarray(np.arange(6, dtype=np.int32).reshape(2, 3))
    with pytest.raises(np.exceptions.AxisError):
        xp.sort(t, axis=2)
    refusals = [
        (lambda: xp.sort(t, kind="bubble"), "bubble"),
        (lambda: xp.top_k(t, 4), r"4 elements .* \(2, 3\)"),
        (lambda: xp.partition(t, 3), "3 elements"),
        (lambda: xp.searchsorted(t, 1), r"\(2, 3\)"),
        (lambda: xp.searchsorted(t[0], 1, sorter=[0, 1]), r"\(3,\)"),
        (lambda: xp.digitize(t, [0, 2, 1]), "rise"),
        (lambda: xp.lexsort([t, t[0]]), "one shape"),
    ]
    for call, words in refusals:
        with pytest.raises(ValueError, match=words):
            call()
    with pytest.raises(IndexError):
        np.asarray(xp.searchsorted(t[0], 1, sorter=[0, 1, 3]))


def test_the_c_function_makes_the_outputs_that_are_not_null(default):
    t = xp.asarray([3, 1, 2])
    (values, first), (indices, second) = receive(t), receive(t)
    assert lib.emc_tensor_sort(t._handle, 0, False, ffi.NULL, ffi.NULL) == lib.EMC_STATUS_INVALID_ARGUMENT
    assert lib.emc_tensor_sort(t._handle, 0, True, first, second) == 0
    assert (values.tolist(), indices.tolist()) == ([3, 2, 1], [0, 2, 1])
