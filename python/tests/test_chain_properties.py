"""Seeded random chains, types and sizes, against NumPy. EMCOMPUTE_TEST_SEEDS=100..200 runs other seeds."""

import os

import numpy as np
import pytest

import emcompute as emc

SEEDS = range(*map(int, os.environ.get("EMCOMPUTE_TEST_SEEDS", "0..20").split("..")))
TYPES = {"f32": "f4", "i32": "i4", "u32": "u4", "f16": "f2", "f64": "f8", "i64": "i8", "u64": "u8"}
FEATURES = {"f16": "f16", "f64": "f64", "i64": "i64", "u64": "i64"}
SIZES = [0, 1, 2, 3, 5, 255, 2047, 4096, 4097, 8191, 20_011, 66_049]

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def types_of(device):
    return [name for name in TYPES if name not in FEATURES or FEATURES[name] in device.info.features]


def pick(rng, choices):
    return choices[rng.integers(len(choices))]


def small_numbers(rng, name, size):
    return rng.integers(0 if name[0] == "u" else -9, 10, size).astype(TYPES[name])


def any_bits(rng, name, size):
    """Every kind of value, with repeats."""
    dtype = np.dtype(TYPES[name])
    values = np.frombuffer(rng.bytes((size // 2 + 1) * dtype.itemsize), dtype)
    if dtype.kind == "f":
        special = np.array([0.0, -0.0, np.inf, -np.inf, np.nan, -np.nan], dtype)
        values = np.concatenate([values, np.tile(special, size // 50 + 1)])
        values = values[~np.isnan(values)] if rng.random() < 0.5 else values
    return rng.choice(values, size)


def anywhere(rng, device, array):
    """The array as it is, in a buffer, at an odd place in one, or spread out."""
    places = [
        lambda: array,
        lambda: emc.Buffer(array, device=device),
        lambda: emc.Buffer(np.concatenate([np.zeros(3, array.dtype), array]), device=device)[3:],
        lambda: np.repeat(array, 2)[::2],
    ]
    return pick(rng, places)()


def fetch(rng, results):
    return results.numpy() if rng.random() < 0.5 else results.buffer().numpy()


def assert_same(found, expected):
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found, expected)


def random_chain(rng, device):
    """A chain, its elements and their indices. Floats stay small whole numbers, so that every result is exact."""
    size, name = pick(rng, SIZES), pick(rng, types_of(device))
    x, y, k = small_numbers(rng, name, size), small_numbers(rng, "i32", size), np.uint32(rng.integers(2, 7))
    chain = emc.chain(anywhere(rng, device, x), y=anywhere(rng, device, y), k=k, device=device)
    i = np.arange(size, dtype=np.uint32)
    for _ in range(rng.integers(5)):
        cast, other = x.dtype.type, pick(rng, types_of(device))
        maps = {
            f"x + {name}(abs(y))": x + abs(y[i]).astype(cast),
            f"max(x, {name}(k)) * {name}(2)": np.maximum(x, cast(k)) * cast(2),
            f"select(x, {name}(i % k), y < 0)": np.where(y[i] < 0, (i % k).astype(cast), x),
            f"{other}(abs(x))": abs(x).astype(TYPES[other]),
        }
        filters = {f"x != {name}(k)": x != cast(k), "i % k != 1u && y > -5": (i % k != 1) & (y[i] > -5)}
        text = pick(rng, [*maps, *filters])
        if text in maps:
            chain, x = chain.map(text), maps[text]
            name = next(name for name in TYPES if x.dtype == TYPES[name])
        else:
            chain, x, i = chain.filter(text), x[filters[text]], i[filters[text]]
    return chain, x, i


def totals(x):
    return np.cumsum(x, dtype=np.float64 if x.dtype.kind == "f" else x.dtype).astype(x.dtype)


@pytest.mark.parametrize("seed", SEEDS)
def test_a_random_chain_and_ending(device, seed):
    rng = np.random.default_rng(seed)
    chain, x, i = random_chain(rng, device)
    print(chain)
    assert chain.dtype == x.dtype
    assert_same(fetch(rng, chain), x)
    ending = seed % 5
    if ending == 0:
        assert_same(chain.sum(), np.append(x.dtype.type(0), totals(x))[-1] if x.dtype.kind == "f" else x.sum())
    elif ending == 1:
        assert_same(fetch(rng, chain.scan()), totals(x))
    elif ending == 2:
        start = x.dtype.type(3)
        assert_same(
            fetch(rng, chain.scan("max(a, b)", 3, exclusive=True)), np.maximum.accumulate(np.append(start, x))[:-1]
        )
    elif ending == 3:
        assert_same(fetch(rng, chain.argsort()), i[np.argsort(x, kind="stable")])
    else:
        assert chain.count() == len(x)


@pytest.mark.parametrize("name", TYPES)
def test_any_bits_order_as_in_numpy(device, name):
    if name not in types_of(device):
        with pytest.raises(emc.UnsupportedError, match=name):
            emc.chain(np.zeros(1, TYPES[name]), device=device).max()
        return
    for seed in SEEDS[:: max(1, len(SEEDS) // 5)]:
        rng = np.random.default_rng(seed)
        x = any_bits(rng, name, pick(rng, SIZES[1:]))
        chain, order = emc.chain(anywhere(rng, device, x), device=device), np.argsort(x, kind="stable")
        keys, indices = chain.sort("i").numpy()
        np.testing.assert_array_equal(indices, order)
        assert keys.tobytes() == x[order].tobytes()
        assert_same(chain.min(), x.min())
        assert_same(chain.max(), x.max())
        if x.dtype.kind != "f":
            assert_same(chain.sum(), x.sum())


def test_float_sums_are_as_accurate_as_numpys_and_repeat(device, rng):
    x = (rng.standard_normal(500_009) * 10.0 ** rng.integers(-3, 4, 500_009)).astype(np.float32)
    chain, scale = emc.chain(x, device=device), np.finfo(np.float32).eps * np.cumsum(abs(x), dtype=np.float64)
    exact = np.cumsum(x, dtype=np.float64)
    assert abs(chain.sum() - exact[-1]) <= scale[-1]
    assert (abs(chain.scan().numpy() - exact) <= 8 * scale).all()
    assert len({chain.sum().tobytes() for _ in range(3)}) == 1
    for special in ([np.inf, 1], [np.inf, -np.inf], [np.nan, 1], [-0.0, -0.0]):
        x = np.array(special, np.float32)
        assert_same(emc.chain(x, device=device).sum(), x.sum())
    assert np.signbit(emc.chain(x, device=device).scan().numpy()).all()
