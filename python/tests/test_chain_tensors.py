"""Chains with tensors, narrow types, tables, existing outputs, and results that stay on the device."""

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

X = np.float32([1, -2, 3, 5, -1])


def assert_same(found, expected):
    found = np.asarray(found)
    assert (found.dtype, found.shape) == (expected.dtype, expected.shape)
    np.testing.assert_array_equal(found, expected)


def test_views_are_read_and_written():
    host = np.arange(35, dtype="i4").reshape(5, 7)
    x = xp.asarray(host)
    chain, before = emc.chain(x.T, y=(x * 2)[::-1].T).map("x + y"), x + 0
    expected = host.T + (host * 2)[::-1].T
    assert_same(chain.tensor(), expected)
    assert chain.tensor(out=x.T).shape == (7, 5)
    assert_same(x, expected.T)
    assert_same(before, host)
    kept = emc.chain(before).filter("x % 9 == 0").tensor(out=x[:, 1])
    expected[1, :4] = [0, 9, 18, 27]
    assert_same(kept, expected[1, :4])
    assert_same(x, expected.T)
    keys, order = emc.chain(xp.asarray(X)).sort("i").tensor()
    assert_same(keys, np.sort(X))
    assert_same(order, np.argsort(X).astype("u4"))


@pytest.mark.parametrize(("dtype", "place"), [("?", xp.asarray), ("u1", np.asarray), ("i2", emc.Buffer)])
def test_narrow_elements_keep_their_type_and_sums_do_not(dtype, place):
    host = np.random.default_rng(0).integers(-3, 3, 2051).astype(dtype)
    chain, wide = emc.chain(place(host)), "i4" if dtype == "i2" else "u4"
    assert_same(chain.numpy(), host)
    assert_same(chain.filter("i % 3u == 1u").buffer(), host[1::3])
    assert_same(chain.sort().tensor(), np.sort(host))
    assert_same(chain.reduction("max").tensor(), np.asarray(host.max()))
    assert_same(chain.scan().numpy(), host.cumsum(dtype=wide))
    assert chain.sum() == host.sum()
    lowest = False if dtype == "?" else np.iinfo(dtype).min
    assert chain.scan("max", exclusive=True).numpy()[:2].tolist() == [lowest, host[0]]


def test_results_are_narrowed_only_when_asked():
    pixels = np.uint8([3, 250, 7])
    chain = emc.chain(pixels, k=np.uint8(10), on=np.True_).map("select(x, x + k, on)")
    assert_same(chain.numpy(), np.uint32([13, 260, 17]))
    assert_same(chain.numpy(pixels.copy(), dtype="u1"), np.uint8([13, 4, 17]))
    assert emc.chain(X).map("x > 0.0").reduce("a && b") is np.False_
    assert_same(
        emc.chain(X, p=np.arange(5, dtype="i1")).filter("x > 0.0").map("-x").sort("p").numpy()[1], np.int8([3, 2, 0])
    )


def test_a_reduction_is_a_scalar_with_no_wait():
    x = emc.Buffer(X)
    ends = emc.chain(x).map("vec2(x, -x)").reduction("max")
    chain = emc.chain(x, ends=ends, total=xp.asarray(x).sum()).map("(x + ends.y) * ends.x + total")
    sequence, expected = emc.Sequence(), X
    # A recording refuses every wait.
    with sequence.record():
        assert chain.buffer(out=x) is x
    sequence.run(2)
    for _ in range(2):
        expected = (expected - expected.min()) * expected.max() + X.sum()
    assert_same(x, expected)


def test_vectors_and_structs_are_reduced():
    x = np.random.default_rng(1).integers(-99, 99, 20_001).astype("f4")
    vectors = emc.chain(x).map("vec3(x, -x, 1.0)")
    assert_same(vectors.sum(), np.float32([x.sum(), -x.sum(), len(x)]))
    assert_same(vectors.reduction("min", (-500, 0, 0)).tensor(), np.float32([-500, -x.max(), 0]))
    helpers = """struct Best { value: f32, at: vec2u }
        fn higher(a: Best, b: Best) -> Best { if b.value > a.value { return b; } return a; }"""
    structs = emc.chain(x, helpers=helpers).filter("i > 0u").map("Best(x, vec2(i, 2u))")
    for best in structs.reduce("higher(a, b)"), structs.reduction("higher(a, b)").buffer().numpy():
        assert (best["value"], best["at"].tolist()) == (x[1:].max(), [x[1:].argmax() + 1, 2])
    assert structs.reduce("higher(a, b)", (100, (7, 8)))["at"].tolist() == [7, 8]
    assert structs.count() == len(x) - 1
    assert np.isnan(emc.chain(np.float32([1, np.nan])).map("vec2(x, 2.0)").max()).tolist() == [True, False]
    with pytest.raises(emc.OutOfRangeError, match="no elements"):
        emc.chain(x).filter("false").map("vec2(x)").min()


def test_tables_are_looked_up_and_stray_indices_stay_inside():
    table = emc.Buffer(np.float32([99, 1, 2, 3, 99]))[1:4]
    chain = emc.chain(np.int32([2, 0, 3, -1, 1 << 30]), helpers="fn size() -> u32 { return arrayLength(&t); }")
    found = chain.table("t", table).map("t[x] * f32(size())").numpy()
    assert found[:2].tolist() == [9, 3]
    assert set(found[2:]) <= {0, 3, 6, 9}
    pixels, curve = np.arange(20_001).astype("u1"), np.arange(255, -1, -1).astype("u1")
    assert_same(emc.chain(pixels).table("curve", curve).map("curve[x]").numpy(dtype="u1"), curve[pixels])


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: emc.chain(X).table("min", X).sum(), emc.ArgumentError, "built into WGSL"),
        (lambda: emc.chain(X, t=1.0).table("t", X).sum(), emc.ArgumentError, "twice"),
        (lambda: emc.chain(X).table("t", X[:0]).map("t[i]").sum(), emc.LayoutError, "`t`.*empty"),
        (lambda: emc.chain(X, y=emc.chain(X).scan()), emc.ArgumentError, "many results"),
        (lambda: emc.chain(X).map("vec2(x)").scan(), emc.ShaderError, "only a reduction"),
        (lambda: emc.chain(X).map("array(x, x)").sum(), emc.ShaderError, "structs of numbers and vectors"),
        (lambda: emc.chain(X).map("vec2(x)").reduce("sum", 1), emc.LayoutError, "vector of 2"),
        (lambda: emc.chain(X).numpy(dtype="u1"), emc.LayoutError, "u8.*f32"),
        (lambda: emc.chain(range(3)).numpy(dtype=bool), emc.LayoutError, "bool.*u32"),
        (lambda: emc.chain(X).buffer(out=X.copy()), emc.ArgumentError, "a Buffer for"),
        (lambda: emc.chain(X).tensor(out=xp.broadcast_to(xp.zeros(1, "f4"), 5)), emc.ArgumentError, "read-only"),
    ],
)
def test_mistakes_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
