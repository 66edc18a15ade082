"""What the Python layer adds to chains: types of arguments, shapes and outputs."""

import gc
import pickle
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import emcompute as emc

X = np.array([1, -2, 3], np.float32)


def test_named_arrays_and_numbers(device):
    y = np.array([10, 1, 30], np.float32)
    chain = emc.chain(X, y=y, a=2, device=device).map("a * x + y").filter("x > 0.0")
    assert chain.numpy().tolist() == chain.buffer().numpy().tolist() == chain.sort().numpy().tolist() == [12, 36]
    assert (chain.sum(), chain.min(), chain.max(), chain.count()) == (48, 12, 36, 2)
    assert type(chain.sum()) is np.float32
    assert chain.scan().numpy().tolist() == [12, 48]
    assert emc.chain(np.array([1, 4], np.uint32), a=9, device=device).reduce("a | b", 0) == 5
    y[0] = -10
    assert chain.reduction().buffer().numpy() == 36


def test_python_numbers_adapt_and_numpy_numbers_do_not():
    def type_of(source, value):
        return emc.chain(np.zeros(2, source), v=value).map("v").dtype

    assert [type_of("f8", 1), type_of("u4", 1), type_of("i4", 0.5), type_of("f2", 0.5)] == ["f8", "u4", "f4", "f2"]
    assert [type_of("f4", np.uint32(1)), type_of("f4", np.float64(1)), type_of("f4", np.array(1, "i4"))] == [
        "u4",
        "f8",
        "i4",
    ]
    assert emc.chain(X, v=(1, 2.5)).map("dot(v, vec2(x))").dtype == "f4"
    with pytest.raises(emc.LayoutError, match="-1"):
        type_of("u4", -1)


def test_maps_keep_the_shape_and_indices_count_in_c_order(device):
    x = np.arange(6, dtype=np.int32).reshape(2, 3).T
    chain = emc.chain(x, device=device).map("10 * x + i32(i)")
    assert chain.numpy().tolist() == chain.buffer().numpy().tolist() == [[0, 31], [12, 43], [24, 55]]
    assert chain.filter("true").numpy().shape == chain.filter("true").buffer().shape == (6,)
    assert emc.chain(np.float32(2), device=device).map("x * x").numpy() == 4
    assert emc.chain(range(5), device=device).map("x * x").sum() == 30


def test_integer_sums_have_64_bits(device):
    chain = emc.chain(np.full(3, -(2**31), "i4"), device=device)
    assert chain.sum() == chain.reduce("sum") == chain.reduction().buffer().numpy() == -3 * 2**31
    assert chain.reduce("sum", 2**40) == 2**40 - 3 * 2**31
    assert chain.reduce("a + b") == chain.scan().numpy()[-1] == -(2**31)
    assert type(chain.filter("false").map("u32(x)").sum()) is np.uint64


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        (range(5, 9), "u4"),
        (range(2**32 - 5000, 2**32), "u4"),
        (range(2**32 - 1, 0, -(2**20)), "u4"),
        (range(9, 5), "u4"),
        (range(7, 8, 2**70), "u4"),
        (range(-3, 9000, 2), "i4"),
        (range(-(2**31), 2**31, 2**31 + 5), "i4"),
        (range(2**32 - 2, 2**32 + 2), "i8"),
        (range(2**40, -(2**40), -(2**33)), "i8"),
    ],
)
def test_a_range_has_the_narrowest_type(device, values, dtype):
    wanted, chain = np.array(list(values), dtype), emc.chain(values, device=device)
    assert chain.dtype == dtype
    if dtype == "i8" and "i64" not in device.info.features:
        with pytest.raises(emc.UnsupportedError, match="i64"):
            chain.sum()
        return
    np.testing.assert_array_equal(chain.numpy(), wanted)
    np.testing.assert_array_equal(chain.sort().numpy(), np.sort(wanted))
    assert chain.sum() == sum(values)
    named = emc.chain(range(len(values)), r=values, k=np.uint32(2), device=device).filter("x % k == 0u")
    np.testing.assert_array_equal(named.map("r").numpy(), wanted[::2])
    np.testing.assert_array_equal(named.map("~x").sort("r").numpy()[1], wanted[::2][::-1])


def test_a_range_takes_no_memory():
    tracemalloc.start()
    try:
        assert emc.chain(range(7, 6_000_007, 3)).sum() == 2_000_000 * 3_000_005 + 1_000_000
        assert tracemalloc.get_traced_memory()[1] < 1 << 20
    finally:
        tracemalloc.stop()


def test_helpers_may_start_with_directives(device):
    helpers = "enable emc_fast_math; fn twice(v: f32) -> f32 { return 2.0 * v; }"
    chain = emc.chain(X, helpers=helpers, device=device).map("twice(x)")
    assert (chain.numpy().tolist(), chain.sum(), chain.reduce("a * b")) == ([2, -4, 6], 4, -48)


def test_results_land_in_out(device):
    x = np.arange(10_001, dtype=np.uint32)
    assert emc.chain(x, device=device).map("x + 1u").numpy(out=x) is x
    np.testing.assert_array_equal(x, np.arange(1, 10_002))
    spread = np.zeros(8, np.uint32)
    assert emc.chain(x, device=device).filter("x % 4000u == 0u").numpy(out=spread[::2]).tolist() == [4000, 8000]
    assert spread.tolist() == [4000, 0, 8000, 0, 0, 0, 0, 0]
    keys, values = X.copy(), np.arange(3, dtype=np.int32)
    emc.chain(keys, v=values, device=device).sort("v").numpy(out=(keys, values))
    assert (keys.tolist(), values.tolist()) == ([-2, 1, 3], [1, 0, 2])


def test_memory_is_reused_only_when_no_view_of_it_is_left():
    chain = emc.chain(range(1 << 20))
    first = chain.numpy()
    address, view = first.ctypes.data, first[5:][:2]
    del first
    second = chain.map("0u").numpy()
    assert view.tolist() == [5, 6]
    assert second.flags.writeable
    del view
    assert chain.numpy().ctypes.data == address


def test_chains_are_clean_in_checked_mode(run_python):
    script = """
        import numpy as np, emcompute as emc
        for n in (1, 849, 9001):
            x = np.random.default_rng(n).integers(0, 99, n, "u4")
            for source in (x, emc.Buffer(x)):
                mapped, wanted = emc.chain(source).map("x + 1"), x + 1
                for chain in (mapped, mapped.filter("x > 0")):
                    assert (chain.numpy() == wanted).all() and chain.sum() == wanted.sum()
                    assert (chain.scan().numpy() == wanted.cumsum()).all()
                    assert (chain.argsort().numpy() == np.argsort(wanted, kind="stable")).all()
        """
    done = run_python(script, EMCOMPUTE_CHECK="1")
    assert done.returncode == 0, done.stderr


def test_a_chain_runs_where_its_buffers_are_and_keeps_them(device):
    chain = emc.chain(X, y=emc.Buffer(X, device=device)).map("x * y")
    gc.collect()
    squares = chain.buffer()
    assert squares.device is device
    assert emc.chain(squares[1:]).sum() == 13
    squares.close()
    with pytest.raises(emc.HandleError):
        emc.chain(squares).sum()


def test_chains_with_the_same_text_keep_their_own_data_and_types(device):
    def run(seed):
        x = np.arange(seed + 1, dtype=["f4", "i4", "u4"][seed % 3])
        y = emc.Buffer(x, device=device) if seed % 2 else x
        chain = emc.chain(x, y=y, a=seed, device=device).map("a * x + y")
        return chain.dtype == x.dtype and all(chain.sum() == (seed + 1) * x.sum() for _ in range(5))

    with ThreadPoolExecutor(4) as pool:
        assert all(pool.map(run, range(24)))


def test_a_sort_gives_both_buffers_after_a_filter(device):
    keys, order = emc.chain(-X, device=device).filter("x < 0.0").sort("i").buffer()
    assert (list(keys), list(order)) == ([-3, -1], [2, 0])


def test_a_python_integer_of_any_size_goes_with_floats():
    assert emc.chain(X, a=2**70).map("a * x").max() == 3 * 2.0**70


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: emc.chain(np.zeros(3, "c8")), emc.LayoutError, "complex64.*asarray"),
        (lambda: emc.chain(X.astype(">f4")), emc.LayoutError, ">f4"),
        (lambda: emc.chain(X, y=X[:2]), emc.LayoutError, r"`y` has the shape \(2,\)"),
        (lambda: emc.chain(X, v=()), emc.LayoutError, "empty"),
        (lambda: emc.chain(X, v=(1,) * 5).sum(), emc.ArgumentError, "5 components"),
        (lambda: emc.chain(X, x=1.0).sum(), emc.ArgumentError, "taken"),
        (lambda: emc.chain(range(2**32)).sum(), emc.UnsupportedError, "4294967295"),
        (lambda: emc.chain(range(2**40)).numpy(), emc.UnsupportedError, "4294967295"),
        (lambda: emc.chain(X, a=1e39), emc.LayoutError, "`a`.*float32"),
        (lambda: emc.chain(X, a=None), emc.ArgumentError, "`a`.*no NumPy array"),
        (lambda: pickle.dumps(emc.chain(X)), emc.ArgumentError, "Chain.*pickled"),
        (lambda: emc.chain(X).sort("x").numpy((np.zeros(6, "f4")[::2],) * 2), emc.ArgumentError, "overlap"),
        (lambda: emc.chain(X).map(abs).sum(), emc.ArgumentError, "must be a str of WGSL"),
        (lambda: emc.chain(X).map("x").map("x * z").sum(), emc.ShaderError, r"step 2 \(map\):1:5"),
        (lambda: emc.chain(X).map("i32(x)").reduce("a * b", 0.5), emc.LayoutError, "0.5"),
        (lambda: emc.chain(X[:0]).max(), emc.OutOfRangeError, "no elements"),
        (lambda: emc.chain(X).sort("v").numpy(), emc.ArgumentError, "no array `v`"),
        (lambda: emc.chain(X).numpy(out=np.zeros(3)), emc.LayoutError, "float64"),
        (lambda: emc.chain(X).numpy(out=np.zeros(4, "f4")), emc.LayoutError, "shape"),
        (lambda: emc.chain(X).filter("true").numpy(out=np.zeros(2, "f4")), emc.OutOfRangeError, "room for 2"),
    ],
)
def test_mistakes_name_their_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()
