"""Indexing, scatters, counting and joining, against NumPy."""

import math
import os
from typing import Any

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

TYPES = ["?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"]
FIRST, END = map(int, os.environ.get("EMCOMPUTE_TEST_SEEDS", "0..24").split(".."))


def sample(rng: np.random.Generator, shape: Any, dtype: Any = "f4") -> Any:
    """Small whole numbers, whose sums are exact in any order."""
    dtype = np.dtype(dtype)
    values = rng.integers(-9 if dtype.kind in "ifc" else 0, 2 if dtype.kind == "b" else 10, shape)
    return np.asarray(values + 1j * rng.integers(-9, 10, shape) if dtype.kind == "c" else values).astype(dtype)


def on_device(value: Any) -> Any:
    if isinstance(value, (tuple, list)):
        return type(value)(map(on_device, value))
    return xp.asarray(value) if isinstance(value, np.ndarray) else value


def assert_same(found: Any, expected: Any, what: Any = "") -> None:
    if isinstance(expected, (tuple, list)):
        for own, other in zip(found, expected, strict=True):
            assert_same(own, other, what)
    else:
        assert isinstance(found, emc.Tensor)
        np.testing.assert_array_equal(np.asarray(found), expected, strict=True, err_msg=str(what))


def compare(name: str, *arguments: Any, **options: Any) -> None:
    given = {key: on_device(value) for key, value in options.items()}
    found = getattr(xp, name)(*on_device(arguments), **given)
    assert_same(found, getattr(np, name)(*arguments, **options), (name, arguments, options))


def random_key(rng: np.random.Generator, shape: tuple[int, ...]) -> tuple[Any, ...]:
    """It may be one that NumPy refuses, as the shapes of its arrays need not broadcast."""
    key: list[Any] = []
    axis, picked, has_ellipsis = 0, tuple(rng.integers(1, 5, rng.integers(3))), False
    while axis < len(shape):
        size, kind, taken = shape[axis], rng.integers(10), 1
        if kind == 0:
            key.append(int(rng.integers(-size, size)))
        elif kind < 3:
            start, stop = (None if rng.integers(2) else int(rng.integers(-6, 7)) for _ in range(2))
            key.append(slice(start, stop, int(rng.choice([1, 1, -1, 2, -3]))))
        elif kind == 3:
            key.append([None, None, np.array(True), np.array(rng.random() < 0.7)][rng.integers(4)])
            taken = 0
        elif kind == 4 and not has_ellipsis:
            key.append(...)
            taken, has_ellipsis = int(rng.integers(len(shape) - axis + 1)), True
        elif kind == 5:
            taken = int(rng.integers(1, len(shape) - axis + 1))
            key.append(rng.random(shape[axis : axis + taken]) < 0.6)
        else:
            dtype = np.dtype(rng.choice(["i8", "i8", "i4", "i1", "u2", "u8"]))
            own = [length if rng.integers(4) else 1 for length in picked]
            key.append(np.asarray(rng.integers(-size if dtype.kind == "i" else 0, size, own), dtype))
        axis += taken
    return tuple(key)


@pytest.mark.parametrize("seed", range(FIRST, END))
def test_random_keys_read_and_write_through_views(seed: int) -> None:
    rng = np.random.default_rng(seed)
    whole = sample(rng, rng.integers(1, 7, rng.integers(1, 5)), rng.choice(TYPES))
    base, order = xp.asarray(whole), rng.permutation(whole.ndim).tolist()
    steps = tuple(slice(None, None, int(step)) for step in rng.choice([1, 1, -1, 2], whole.ndim))
    host, tensor = whole[steps].transpose(order), base[steps].transpose(order)
    key = random_key(rng, host.shape)
    own = tuple(on_device(item) if rng.integers(4) else item for item in key)
    try:
        expected = host[key].copy()
    except IndexError:
        with pytest.raises(IndexError):
            tensor[own]
        return
    before = tensor[own].copy()
    shape = [length if rng.integers(4) else 1 for length in expected.shape[rng.integers(3) // 2 * rng.integers(4) :]]
    value = sample(rng, shape, whole.dtype)
    # NumPy's order of writes follows the layout of its operands, unless they are flattened.
    places = np.arange(whole.size).reshape(whole.shape)[steps].transpose(order)[key].ravel()
    values = np.broadcast_to(value, expected.shape).ravel()
    name = rng.choice(["set", "set", "add", "set" if whole.dtype.kind == "c" else rng.choice(["maximum", "minimum"])])
    if name == "set":
        whole.reshape(-1)[places], tensor[own] = values, xp.asarray(value)
    else:
        getattr(np, name).at(whole.reshape(-1), places, values)
        getattr(xp, name).at(tensor, own, xp.asarray(value))
    assert_same(base, whole, (name, host.shape, key))
    assert_same(before, expected, (host.shape, key))


def test_writes_read_the_old_values_of_their_target() -> None:
    host = np.array([3, 0, 4, 1, 2, 5])
    tensor = xp.asarray(host)
    for x in (host, tensor):
        x[x] = x[::-1].copy() if x is host else x[::-1]
        x[[0, 0, 2]] += 10
        x[x > 9] = x[x > 9] - 9
        x[x < 2] = x[0]
    assert_same(tensor, host)


def test_indices_and_edges_on_the_host_may_be_many() -> None:
    values, order = np.arange(70_000, dtype="f4"), np.random.default_rng(0).permutation(70_000)
    x = xp.asarray(values)
    assert_same(x[order], values[order])
    edges = np.arange(70_001, dtype="f4")
    assert_same(xp.histogram(x, edges)[0], np.histogram(values, edges)[0])


def test_a_scalar_index_gives_a_view_as_an_integer_does() -> None:
    def program(on: Any) -> Any:
        a, k = on.arange(12).reshape(3, 4), on.argmax(on.asarray([1, 5, 2]))
        row, column, element, gathered = a[k], a[:, k + 1], a[k, k], a[on.asarray(k)]
        a[k][0] = 100
        row *= 2
        column += 1
        a[k.astype("i4"), 3, ...][...] = -1
        gathered += 1
        return a, row, element, gathered, a[k, [0, 2]]

    assert_same(program(xp), program(np))


def test_a_scalar_index_does_not_wait_for_one_element_or_for_a_write() -> None:
    # A recording refuses all that waits.
    a, steps = xp.asarray(np.arange(4).reshape(2, 2)), emc.Sequence()
    with steps.record():
        k = a[0].argmax()
        a[k] = xp.take(a, k, axis=0) + a[k, k]
        with pytest.raises(TypeError, match="a recording cannot read"):
            a[k]
    steps.run(2)
    assert a.tolist() == [[0, 1], [11, 12]]


def test_an_integer_reaches_the_end_of_a_very_long_axis() -> None:
    assert xp.broadcast_to(xp.asarray([7]), 2**33)[-1].item() == 7


def test_bad_keys_raise_at_once() -> None:
    x = xp.zeros((5, 2))
    for key in ([0, 7], np.array([7], "u1"), ([[7]], 0), range(6, 8)[::-1]):
        with pytest.raises(IndexError, match=r"^index 7 is out of bounds for axis 0 with size 5$"):
            x[key]
    for key in (xp.zeros(2), [0.5], xp.ones(4, bool), ([0, 1], [0, 1, 0]), ([0], 0, 0), np.array([1 << 63], "u8")):
        with pytest.raises(IndexError):
            x[key] = 1
    with pytest.raises(IndexError, match="size 0"):
        x[:0][xp.zeros(1, int)]
    with pytest.raises(IndexError, match="index 2 is out of bounds for axis 1"):
        xp.take_along_axis(x, np.full((5, 1), 2), 1)
    with pytest.raises(ValueError, match=r"value array of shape \(3,\) .* result of shape \(2, 2\)"):
        x[[0, 1]] = xp.ones(3)
    with pytest.raises(ValueError, match="read-only"):
        xp.broadcast_to(x, (3, 5, 2))[[0]] = 1
    assert_same(x[[]], np.zeros((0, 2)))


@pytest.mark.parametrize("shape", [(5, 3), (100, 3000), (100_000, 2)])
def test_a_stray_index_on_the_device_raises_when_it_is_read(shape: tuple[int, int]) -> None:
    x, expected = xp.zeros(shape, "f4"), np.zeros(shape, "f4")
    given = np.array([1, 2, -(1 << 40)] * 100)
    indices = xp.asarray(given) // 1 % (1 << 50) - xp.asarray(given < 0) * (1 << 50)
    message = f"^index {-(1 << 40)} is out of bounds for axis 0 with size {shape[0]}$"
    gathered = x[indices]
    x[indices] += 1
    for tensor in (x, gathered, gathered.sum()):
        with pytest.raises(IndexError, match=message):
            np.asarray(tensor)
        x.device.wait()
    xp.maximum.at(x, indices, 0.5)
    with pytest.raises(IndexError, match=message):
        np.asarray(x)
    expected[1:3] = 1
    assert_same(x, expected)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize(("count", "decades"), [(8, 8), (5000, 8), (5000, 1)])
def test_float_sums_are_accurate_in_each_bin(dtype: str, count: int, decades: int) -> None:
    """Few bins are private. Many share an exponent, unless their values lie too far apart."""
    rng = np.random.default_rng(1)
    bins = rng.integers(0, 8, 20_000)
    values = ((rng.standard_normal(bins.size) + 1) * (-10.0) ** (decades * (bins - 4) + bins % 2)).astype(dtype)
    totals = xp.histogram(xp.asarray(bins), count, (0, count), weights=xp.asarray(values))[0]
    exact = [math.fsum(values[bins == number]) for number in range(8)] + [0] * (count - 8)
    np.testing.assert_allclose(np.asarray(totals), exact, rtol=2 * np.finfo(dtype).eps)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_scatters_of_infinities_and_nans(dtype: str) -> None:
    limits = np.finfo(dtype)
    pairs = [(np.inf, 1), (-np.inf, -np.inf), (np.inf, -np.inf), (np.nan, 1), (limits.max, limits.max), (-1, -0.5)]
    bins, values = np.arange(12) // 2, np.array(pairs, dtype).ravel()
    for name in ("add", "maximum", "minimum"):
        host = np.array([0, 0, 0, 0, 0, -0.75, np.nan], dtype)
        tensor = xp.asarray(host)
        with np.errstate(all="ignore"):
            getattr(np, name).at(host, bins, values)
        getattr(xp, name).at(tensor, xp.asarray(bins), xp.asarray(values))
        assert_same(tensor, host, name)


@pytest.mark.parametrize("name", ["add", "subtract", "maximum", "minimum"])
def test_scatters_keep_all_64_bits(name: str) -> None:
    rng = np.random.default_rng(2)
    bins, host = rng.integers(0, 9, 5000), rng.integers(-(1 << 62), 1 << 62, 10)
    values, tensor = rng.integers(-2, 2, 5000) * (1 << 62) + rng.integers(0, 1 << 33, 5000), xp.asarray(host)
    getattr(np, name).at(host, bins, values)
    getattr(np, name).at(tensor, xp.asarray(bins), xp.asarray(values))
    assert_same(tensor, host)


def test_functions_of_indices() -> None:
    rng = np.random.default_rng(3)
    x, indices = sample(rng, (4, 5), "i2"), np.array([[-13, 2], [7, -1]])
    compare("take", x, indices)
    for mode in ("wrap", "clip"):
        compare("take", x, indices, 1, mode=mode)
        compare("ravel_multi_index", indices, (3, 4), mode=mode, order="F")
    compare("take_along_axis", x, rng.integers(-4, 4, (3, 5)), 0)
    compare("compress", np.array([0, 2, 0, 1]), x, 1)
    for name in ("nonzero", "argwhere", "flatnonzero", "where"):
        compare(name, x.T > 0)
    compare("argwhere", np.array(1))
    compare("unravel_index", np.array([[0, 59], [17, 3]]), (3, 4, 5), order="F")
    compare("ix_", np.array([1, 0]), np.array([True, False, True]))
    compare("tril_indices", 4, -1, 3)
    tensor = xp.asarray(x)
    for module, target in ((np, x), (xp, tensor)):
        module.put(target.T, [1, 22, -3], [50, 60], mode="wrap")
        module.put_along_axis(target, np.array([[0], [4], [2], [-1]]), 70, 1)
    assert_same(tensor, x)
    for refused in (lambda: xp.unravel_index([60], (3, 4, 5)), lambda: xp.ravel_multi_index(([3], [0]), (3, 4))):
        with pytest.raises(ValueError, match=r"out of bounds|invalid entry"):
            refused()


@pytest.mark.parametrize(("count", "size"), [(1, 999), (300, 1_100_001), (3000, 30_000), (20_000, 1_100_001)])
def test_bincount(count: int, size: int) -> None:
    rng = np.random.default_rng(count)
    numbers = rng.integers(0, count, size)
    compare("bincount", numbers, minlength=10)
    compare("bincount", numbers, sample(rng, numbers.shape, "f8"))


def test_bincount_of_nothing_and_of_bad_numbers() -> None:
    compare("bincount", np.array([], int), minlength=2)
    with pytest.raises(ValueError, match="negative"):
        xp.bincount(xp.asarray([1, -1]))
    with pytest.raises(TypeError, match="integers"):
        xp.bincount(xp.ones(2))


@pytest.mark.parametrize("dtype", ["u1", "i8", "f4", "f8"])
def test_histograms_put_values_on_edges_where_numpy_does(dtype: str) -> None:
    rng = np.random.default_rng(4)
    edges = np.linspace(0.1, 99.7, 84)
    near = edges.astype(dtype if dtype[0] == "f" else "f8")
    x = np.concatenate(
        [near, np.nextafter(near, near + 1), np.nextafter(near, near - 1), rng.random(999) * 120]
    ).astype(dtype)
    compare("histogram", x, 83, (0.1, 99.7))
    compare("histogram", x, 7)
    compare("histogram", x, edges)
    compare("histogram", x, np.array([-np.inf, 0.1, 3, 3, 50.5, 99.7]), weights=sample(rng, x.shape))


def test_histograms_of_points_and_densities() -> None:
    x, y = np.random.default_rng(5).standard_normal((2, 500))
    compare("histogram2d", x, y, (3, 4))
    compare("histogram", np.array([np.nan, 0.5, np.inf, -np.inf]), 2, (0, 1))
    compare("histogram", x[:0], 2)
    np.testing.assert_allclose(np.asarray(xp.histogram(x, density=True)[0]), np.histogram(x, density=True)[0])
    with pytest.raises(ValueError, match="not finite"):
        xp.histogram(xp.asarray([np.nan]))


@pytest.mark.parametrize(
    ("shape", "count", "axis"),
    [((3, 4), 3, 1), ((40_000, 1), 3, -1), ((9000, 2), 9, 1), ((200, 200), 2, 0), ((2, 3), 2000, 0), ((0, 2), 2, 1)],
)
def test_joins_of_few_and_many_parts(shape: tuple[int, int], count: int, axis: int) -> None:
    rng = np.random.default_rng(6)
    compare("concatenate", [sample(rng, shape, "u1") for _ in range(count)], axis)


def test_joins_promote_and_check() -> None:
    rng = np.random.default_rng(7)
    row, table = sample(rng, 3, "i1"), sample(rng, (2, 3), "u1")
    compare("concatenate", (row, row[:0].astype("f2"), table), None)
    compare("stack", (table, table + 1), 1)
    compare("vstack", (row, table))
    compare("hstack", (row, row))
    compare("dstack", (row, row))
    compare("column_stack", (row, table.T))
    compare("delete", table, [0, -1], 1)
    compare("insert", table, 1, [7, 8], 1)
    compare("insert", row, [3, 0, 0], [7, 8, 9])
    with pytest.raises(ValueError, match=r"\(2, 3\) and .* \(3, 2\)"):
        xp.concat((table, table.T))
    # A join is a copy, even of one part.
    part = xp.asarray(row)
    xp.concat([part])[0] = 100
    assert_same(part, row)


def test_rolls_pads_tiles_and_repeats() -> None:
    x = sample(np.random.default_rng(8), (3, 1, 4), "i2")
    compare("roll", x, 5)
    compare("roll", x, (1, -6, 4), (0, -1, 0))
    for mode in ("constant", "edge", "wrap", "reflect", "symmetric"):
        compare("pad", x, ((7, 1), (2, 2), (0, 11)), mode)
    compare("pad", x[:, 0], 1, constant_values=((1, 2), (3, 4)))
    compare("pad", x[:0], 1, constant_values=5)
    compare("tile", x, (2, 1, 3, 2))
    compare("tile", x, 0)
    compare("repeat", x, 2)
    compare("repeat", x, np.array([0, 3, 1, 0]), 2)
    compare("repeat", x, [2, 0, 1], 0)
    with pytest.raises(ValueError, match="negative"):
        xp.repeat(x, [2, -1, 1], 0)
