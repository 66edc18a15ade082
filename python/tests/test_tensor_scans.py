"""Scans along an axis, against NumPy."""

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

# One workgroup, whole rows to a workgroup, totals that each workgroup combines, and totals that are scanned.
SHAPES = [(1,), (2049,), (70_001,), (5000, 3), (3, 5000), (2, 40_003), (9001, 33), (7, 11, 130), (3, 700, 2)]


def numbers(shape, dtype="i4", seed=0):
    return np.random.default_rng(seed).integers(-9, 10, shape).astype(dtype)


def assert_same(found, expected):
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(np.asarray(found), expected)


@pytest.mark.parametrize("shape", SHAPES)
def test_every_layout_is_summed(shape):
    host = numbers(shape, "f4")
    x = xp.asarray(host)
    for axis in range(len(shape)):
        assert_same(x.cumsum(axis), host.cumsum(axis))
        assert_same(x.T.cumsum(axis), host.T.cumsum(axis))
        padding = [(at == axis, 0) for at in range(len(shape))]
        with_initial = xp.cumulative_sum(x, axis=axis, include_initial=True)
        assert_same(with_initial, np.pad(host.cumsum(axis), np.array(padding, int)))
    assert_same(np.cumsum(x), host.cumsum())


@pytest.mark.parametrize("dtype", ["?", "i1", "u2", "i8", "f2", "f8", "c8", "c16"])
def test_types_are_numpys(dtype):
    host = numbers((3, 300), dtype)
    x = xp.asarray(host)
    assert_same(x.cumsum(1), host.cumsum(1))
    assert_same(x[:, :3].cumprod(1, dtype), host[:, :3].cumprod(1, dtype))


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("maximum", "f4"), ("fmin", "f4"), ("minimum", "i1"), ("logical_xor", "f4"), ("bitwise_and", "u1"), ("add", "?")],
)
def test_accumulate(name, dtype):
    host = numbers((2, 3000), dtype)
    if host.dtype.kind == "f":
        host[0, 2500] = host[1, 0] = np.nan
    function = getattr(np, name)
    assert_same(function.accumulate(xp.asarray(host), axis=1), function.accumulate(host, axis=1))


def test_steps_and_views_fuse_into_few_launches():
    device, host = emc.get_device(), numbers(10**6, "f4")
    x = xp.asarray(host)
    for count, launches in (10**4, 1), (10**6, 2):
        before = device.kernel_counts().launched
        found = np.asarray((x[:count][::-1] * 2).cumsum())
        assert device.kernel_counts().launched - before == launches
        assert_same(found, (host[:count][::-1] * 2).cumsum())


def test_a_long_sum_of_floats_is_accurate():
    found = np.asarray(xp.full(3_000_000, 0.1, xp.float32).cumsum())
    np.testing.assert_allclose(found, np.arange(1, 3_000_001) * np.float64(np.float32(0.1)), rtol=2e-6)


def test_edges():
    assert_same(xp.cumulative_prod(xp.zeros((2, 0)), axis=1, include_initial=True), np.ones((2, 1)))
    assert_same(xp.zeros((0, 3), "i1").cumsum(1), np.zeros((0, 3), "i8"))
    assert_same(xp.cumsum(xp.asarray(np.float32(3))), np.float32([3]))
    host = np.float32([1, np.nan, 3])
    assert_same(np.nancumsum(xp.asarray(host)), np.nancumsum(host))
    assert_same(np.nancumprod(xp.asarray(host)), np.nancumprod(host))
    with pytest.raises(ValueError, match="several axes"):
        xp.cumulative_sum(xp.zeros((2, 2)))
    with pytest.raises(IndexError, match="axis 2"):
        xp.zeros((2, 2)).cumsum(2)
    with pytest.raises(TypeError, match=r"subtract\.accumulate"):
        xp.subtract.accumulate(xp.zeros(2))
