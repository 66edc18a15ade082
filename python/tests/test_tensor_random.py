"""Random tensors: their bits against a reference, their distributions, and the generator's interface."""

import collections
import itertools
import math
import pickle

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp
from emcompute.numpy.random import default_rng

COUNT = 100_000


def philox(count, seed, stream):
    """The four words of Philox4x32-10 for each index."""
    mask = 0xFFFFFFFF
    words = [np.arange(count, dtype="u8"), *(np.full(count, word, "u8") for word in (0, stream & mask, stream >> 32))]
    for turn in range(10):
        first, second = words[2] * 0xCD9E8D57, words[0] * 0xD2511F53
        keys = (seed + turn * 0x9E3779B9) & mask, ((seed >> 32) + turn * 0xBB67AE85) & mask
        words = [(first >> 32) ^ words[1] ^ keys[0], first & mask, (second >> 32) ^ words[3] ^ keys[1], second & mask]
    return words


def first_words(count, seed):
    key, stream = map(int, np.random.SeedSequence(seed).generate_state(2, np.uint64))
    return philox(count, key, stream + 1)


def assert_follows(sample, cdf):
    """Kolmogorov and Smirnov's test, which a right sample fails once in a thousand seeds."""
    levels = cdf(np.sort(sample.astype(np.float64)))
    assert np.max(abs(levels - np.linspace(0, 1, len(sample)))) < 1.95 / math.sqrt(len(sample))


def assert_counts(counts, expected):
    """Pearson's test, to four standard deviations."""
    counts, freedom = np.asarray(counts), len(counts) - 1
    assert np.sum((counts - expected) ** 2 / expected) < freedom + 4 * math.sqrt(2 * freedom) + 4


def normal_cdf(x):
    return np.array([math.erfc(-value / math.sqrt(2)) / 2 for value in x])


def test_the_reference_gives_the_published_block():
    assert [int(word[0]) for word in philox(1, 0, 0)] == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]


def test_uniform_numbers_are_philoxs_on_every_device(device):
    actual = default_rng(7, device=device).random((10, 100), np.float32).numpy()
    assert np.array_equal(actual.ravel(), (first_words(1000, 7)[0] >> 8) * 2.0**-24)


def test_a_device_without_64_bit_types_gives_the_same_numbers():
    with emc.Device(baseline=True) as device:
        narrow = default_rng(7, device=device).integers(-5, 1000, 1000)
        assert narrow.dtype == np.int32
        assert default_rng(7, device=device).random(3).dtype == np.float32
        assert np.array_equal(narrow.numpy(), default_rng(7).integers(-5, 1000, 1000).numpy())


@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("i1", -128, 128), ("u4", 0, 2**32), ("u4", 5, 3 * 2**30), ("i8", -(2**62), 2**63), ("u8", 0, 2**64), ("?", 0, 2)],
)
def test_integers_scale_a_long_fraction(dtype, low, high):
    words = [word.astype(object) for word in first_words(1000, 3)][: 4 if np.dtype(dtype).itemsize == 8 else 2]
    fractions = sum(word << 32 * place for place, word in enumerate(reversed(words)))
    actual = default_rng(3).integers(low, high, 1000, dtype).numpy()
    assert actual.dtype == dtype
    assert actual.tolist() == (low + (fractions * (high - low) >> 32 * len(words))).tolist()


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_distributions(dtype):
    rng = default_rng(1)
    assert_follows(rng.uniform(-1, 3, COUNT, dtype=dtype).numpy(), lambda x: (x + 1) / 4)
    assert_follows(rng.exponential(2, COUNT, dtype=dtype).numpy(), lambda x: -np.expm1(-x / 2))
    normal = rng.normal(1, 2, COUNT, dtype=dtype).numpy()
    assert normal.dtype == dtype
    assert_follows(normal, lambda x: normal_cdf((x - 1) / 2))
    assert abs(np.corrcoef(normal[1:], normal[:-1])[0, 1]) < 4 / math.sqrt(COUNT)


def test_normal_numbers_are_box_and_mullers():
    x, y, z, w = first_words(1000, 7)
    fractions, quarters = (((x >> 12) << 32) | y | 1) * 2.0**-52, (((z >> 12) << 32) | w | 1) * 2.0**-51 - 1
    expected = np.sqrt(-2 * np.log(fractions)) * np.sin(quarters * np.pi / 2)
    np.testing.assert_allclose(default_rng(7).standard_normal(1000).numpy(), expected, rtol=2e-15)


def test_half_floats_stay_under_one():
    assert default_rng(1).random(COUNT, np.float16).numpy().max() == 1 - 2**-11


def test_an_element_is_the_same_fused_as_stored():
    stored = default_rng(2).standard_normal((50, 40), np.float32).numpy()
    fused = (default_rng(2).standard_normal((50, 40), np.float32).T[::3] + 1).numpy()
    assert np.array_equal(fused, stored.T[::3] + 1)


def test_parameters_broadcast():
    rng = default_rng(4)
    sample = rng.lognormal([0, 10], xp.asarray([[0.0], [0.01]])).numpy()
    np.testing.assert_allclose(np.log(sample), [[0, 10], [0, 10]], atol=0.06)
    drawn = rng.integers([0, 10], xp.asarray([2, 11]), (100, 2), endpoint=True).numpy()
    assert [set(column) for column in drawn.T] == [{0, 1, 2}, {10, 11}]


def test_generators_repeat_pickle_and_spawn():
    rng = default_rng(9)
    first, copy = rng.random(5).tolist(), pickle.loads(pickle.dumps(rng))
    assert default_rng(9).random(5).tolist() == first != rng.random(5).tolist() == copy.random(5).tolist()
    others = [*rng.spawn(2), default_rng(), default_rng()]
    assert len({tuple(other.random(5).tolist()) for other in others}) == 4
    xp.random.seed(9)
    assert xp.random.rand(5).tolist() == first
    assert (xp.random.randn(2, 3).shape, xp.random.randint(5).shape) == ((2, 3), ())


def test_every_order_is_as_likely():
    rng = default_rng(5)
    drawn = [rng.permutation(4) for _ in range(600)]
    counts = collections.Counter(tuple(order.tolist()) for order in drawn)
    assert set(counts) == set(itertools.permutations(range(4)))
    assert_counts(list(counts.values()), 25)


def test_a_long_permutation_keeps_no_trace_of_the_order():
    order = default_rng(6).permutation(COUNT).numpy()
    assert np.array_equal(np.sort(order), np.arange(COUNT))
    for other in (np.arange(COUNT), np.roll(order, 1)):
        assert_counts(np.histogram2d(order, other, 20)[0].ravel(), COUNT / 400)


def test_shuffle_works_in_place_and_agrees_with_permutation():
    host = np.arange(30).reshape(3, 10)
    expected, tensor, items = host[:, default_rng(8).permutation(10).numpy()], xp.asarray(host), list(range(10))
    for x, axis in [(tensor, 1), (host, -1), (items, 0)]:
        default_rng(8).shuffle(x, axis)
    assert tensor.tolist() == host.tolist() == expected.tolist()
    assert items == expected[0].tolist()


def test_choice():
    rng, p = default_rng(10), np.array([0, 0.1, 0.6, 0, 0.3, 0])
    counts = np.bincount(rng.choice(6, COUNT, p=p).numpy(), minlength=6)
    assert not counts[p == 0].any()
    assert_counts(counts[p > 0], COUNT * p[p > 0])
    assert sorted(rng.choice(6, 3, replace=False, p=p).tolist()) == [1, 2, 4]
    assert len(set(rng.choice(4_000_000_000, 1000, replace=False).tolist())) == 1000
    rows = rng.choice(np.arange(6).reshape(3, 2), (4, 5)).numpy()
    assert rows.shape == (4, 5, 2)
    assert {tuple(row) for row in rows.reshape(-1, 2).tolist()} == {(0, 1), (2, 3), (4, 5)}


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda rng: rng.integers(3, 3), r"no integer from `low` \(3\) up to `high` \(3\)"),
        (lambda rng: rng.integers([0, 5], 3), "no integer from"),
        (lambda rng: rng.integers(0, 257, dtype="u1"), r"`high` \(257\) is out of bounds for uint8"),
        (lambda rng: rng.random(3, "i4"), "need a real float type, not int32"),
        (lambda rng: rng.random((2**16, 2**16)), r"under 2\^32 elements"),
        (lambda rng: rng.normal(0, -1), "cannot be negative"),
        (lambda rng: rng.normal([[0], [1]], 1, 3), "do not broadcast to the size"),
        (lambda rng: rng.uniform(0, math.inf), "is not finite"),
        (lambda rng: rng.choice(3, 4, replace=False), "4 distinct numbers cannot be drawn from 3"),
        (lambda rng: rng.choice(2, p=[0.5, 0.6]), "add up to 1.1"),
        (lambda _: default_rng(-1), "a seed is"),
    ],
)
def test_bad_arguments(call, message):
    with pytest.raises(emc.Error, match=message):
        call(default_rng(0))
