"""Tensors as sets of values, against NumPy."""

import numpy as np
import pytest

import emcompute.numpy as xp


def assert_same(got, expected):
    np.testing.assert_array_equal(got.get(), expected, strict=True)


@pytest.mark.parametrize("types", [("int32", "int32"), ("uint8", "int16"), ("float32", "int8"), ("float32", "float32")])
def test_operations_on_sets_agree_with_numpy(rng, types):
    values = np.array([*range(40), np.nan])
    for shapes in [((5, 7), (30,)), ((0,), (4,)), ((4,), (0,)), ((), (60,)), ((900,), (3, 3))]:
        a, b = (
            np.asarray(rng.choice(values if name == "float32" else values[:-1], shape)).astype(name)
            for name, shape in zip(types, shapes, strict=True)
        )
        x, y = xp.asarray(a), xp.asarray(b)
        for name in ("union1d", "intersect1d", "setdiff1d", "setxor1d"):
            assert_same(getattr(xp, name)(x, y), getattr(np, name)(a, b))
        found, expected = xp.intersect1d(x, b, return_indices=True), np.intersect1d(a, b, return_indices=True)
        for pair in zip(found, expected, strict=True):
            assert_same(*pair)


def test_a_difference_of_unique_values_keeps_their_order():
    assert xp.setdiff1d(xp.asarray([5, 1, 4, 2]), [4], assume_unique=True).tolist() == [5, 1, 2]


def test_signed_and_unsigned_64_bit_integers_are_compared_exactly():
    unsigned = xp.asarray(np.array([2**53 + 1, 2**63 - 4, 2**64 - 1], np.uint64))
    signed = xp.asarray(np.array([-1, 2**53, 2**53 + 1, 2**63 - 5, 2**63 - 4], np.int64))
    assert xp.isin(unsigned, signed).tolist() == [True, True, False]
    assert xp.isin(signed, unsigned, invert=True).tolist() == [True, True, False, True, False]
    assert xp.setdiff1d(unsigned, signed).tolist() == [2**64 - 1]
    assert [at.tolist() for at in xp.intersect1d(unsigned, signed, return_indices=True)[1:]] == [[0, 1], [2, 4]]
