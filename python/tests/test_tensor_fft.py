"""Fourier transforms, convolutions and windows, against NumPy."""

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

# A workgroup holds rows of 448 complex64 and columns of 112, so short transforms take several passes.
SMALL = {"workgroup_bytes": 2048, "workgroup_invocations": 64, "storage_bindings": 4}


@pytest.fixture(scope="module")
def small():
    with emc.Device(limits=SMALL) as device:
        yield device


def sample(rng, shape, dtype):
    parts = rng.standard_normal((2, *np.atleast_1d(shape)))
    return (parts[0] + 1j * parts[1] if np.dtype(dtype).kind == "c" else parts[0]).astype(dtype)


def widened(x):
    return x.astype(np.promote_types(x.dtype, np.float64))


def assert_close(found, expected):
    found = np.asarray(found)
    assert found.shape == expected.shape
    bound = 3e-6 if np.finfo(found.dtype).bits == 32 else 1e-13
    assert np.abs(found - expected).max() <= bound * np.abs(expected).max()


def check(name, x, device=None, **options):
    """Compares a transform with NumPy's, and gives the number of kernels that it takes once its tables are made."""
    t = xp.asarray(x, device=device)
    result = getattr(xp.fft, name)(t, **options)
    assert result.dtype == getattr(np.fft, name)(x, **options).dtype
    assert_close(result, getattr(np.fft, name)(widened(x), **options))
    before = t.device.kernel_counts().launched
    xp.evaluate(getattr(xp.fft, name)(t, **options))
    return t.device.kernel_counts().launched - before


@pytest.mark.parametrize("length", [1, 12, 7 * 11, 37])
def test_rows_take_one_kernel(rng, length):
    assert check("fft", sample(rng, (35, length), np.complex64)) == 1
    assert check("ifft", sample(rng, (2, length), np.complex64), norm="ortho") == 1


def test_every_device(device, rng):
    x = sample(rng, (6, 20), np.float32)
    check("rfft2", x, device)
    assert_close(emc.fft(x, axis=None, real=True, device=device), np.fft.rfft2(widened(x)))


@pytest.mark.parametrize(
    ("name", "shape", "dtype", "options", "kernels"),
    [
        ("fft", (2, 512), np.complex64, {}, 1),
        ("ifft", (625,), np.complex128, {}, 2),
        ("fft", (27**3,), np.complex64, {}, 3),
        ("fft", (2, 144, 3), np.complex64, {"axis": 1}, 2),
        ("ifft", (67, 2), np.complex128, {"axis": 0, "norm": "forward"}, 3),
        ("rfft", (3, 1250), np.float32, {}, 3),
        ("irfft", (3, 626), np.complex64, {}, 2),
        ("rfft", (9, 36), np.float64, {}, 1),
        ("ihfft", (9, 15), np.float32, {}, 1),
        ("irfft", (9, 8), np.complex64, {"n": 15}, 1),
        ("rfft", (9, 5), np.float32, {"n": 12, "axis": 0}, 1),
        ("hfft", (5, 3), np.complex64, {"n": 12, "axis": 0}, 1),
        ("irfft", (2, 38), np.complex64, {}, 1),
    ],
)
def test_paths_under_small_limits(small, rng, name, shape, dtype, options, kernels):
    assert check(name, sample(rng, shape, dtype), small, **options) == kernels


@pytest.mark.parametrize("seed", range(2, 4))
def test_random_requests(small, seed):
    rng = np.random.default_rng(seed)
    shape = tuple(rng.integers(1, 12, rng.integers(1, 4)))
    axes = tuple(rng.integers(-len(shape), len(shape), rng.integers(1, 3)))
    name = ["fftn", "ifftn", "rfftn", "irfftn"][seed % 4]
    x = sample(rng, shape, np.float32 if name == "rfftn" else np.complex64)
    options = {"s": tuple(rng.integers(1, 14, len(axes))), "axes": axes, "norm": rng.choice(["ortho", "forward"])}
    check(name, x, small, **options)
    host = emc.fft(x, *options.values(), inverse=name[0] == "i", real="r" in name, device=small)
    assert_close(host, getattr(np.fft, name)(widened(x), **options))


def test_steps_and_views_fuse_into_the_first_pass(rng):
    x = sample(rng, 200, np.float32)
    t, window = xp.asarray(x), xp.asarray(np.hanning(60).astype(np.float32))
    frames = xp.lib.stride_tricks.sliding_window_view(t, 60)[::5]
    before = t.device.kernel_counts().launched
    result = np.asarray(xp.fft.rfft(frames * window, n=128))
    assert t.device.kernel_counts().launched - before == 1
    assert_close(result, np.fft.rfft(np.lib.stride_tricks.sliding_window_view(x, 60)[::5] * np.hanning(60), n=128))


def test_kernels_do_not_depend_on_the_batch_the_direction_or_a_transposition(rng):
    x = sample(rng, (7, 5, 12), np.complex64)
    t = xp.asarray(x)
    xp.evaluate(xp.fft.fft(xp.asarray(x[0])))
    before = t.device.kernel_counts().compiled
    result = xp.fft.ifft(t.transpose(2, 0, 1), axis=0)
    xp.evaluate(result)
    assert t.device.kernel_counts().compiled == before
    assert_close(result, np.fft.ifft(widened(x).transpose(2, 0, 1), axis=0))


def test_result_types_and_edges():
    for name, dtype in [("fft", np.int8), ("irfft", np.float16)]:
        x = np.array([1, 3], dtype)
        found, expected = getattr(xp.fft, name)(x), getattr(np.fft, name)(x)
        assert found.dtype == expected.dtype
        np.testing.assert_allclose(np.asarray(found), expected, rtol=1e-3)
    assert xp.fft.fft(xp.zeros((0, 3))).shape == (0, 3)
    assert np.asarray(xp.fft.rfft(xp.zeros(0), n=2)).tolist() == emc.fft(np.zeros(0), 2, real=True).tolist() == [0, 0]


def test_a_nan_stays_in_its_row(small):
    rows = np.ones((2, 15), np.float32)
    rows[0, 3] = np.nan
    assert np.isnan(np.asarray(xp.fft.rfft(xp.asarray(rows, device=small)))).any(axis=1).tolist() == [True, False]


def test_frequencies_shifts_and_windows():
    for n in (1, 5, 6):
        for name in ("fftfreq", "rfftfreq"):
            np.testing.assert_array_equal(np.asarray(getattr(xp.fft, name)(n, d=0.1)), getattr(np.fft, name)(n, 0.1))
    x = np.arange(30).reshape(5, 6)
    np.testing.assert_array_equal(np.asarray(xp.fft.fftshift(x)), np.fft.fftshift(x))
    np.testing.assert_array_equal(np.asarray(xp.fft.ifftshift(x, axes=0)), np.fft.ifftshift(x, axes=0))
    for name, count in [("hanning", 0), ("hanning", 1), ("hanning", 4), ("hamming", 9), ("blackman", 8)]:
        np.testing.assert_allclose(np.asarray(getattr(xp, name)(count)), getattr(np, name)(count), atol=1e-15)


def test_tables_are_freed_by_trim(rng):
    with emc.Device() as device:
        xp.evaluate(xp.fft.fft(xp.asarray(sample(rng, 18, np.complex64), device=device)))
        device.wait()
        emc.trim()
        assert device.memory_use().device_bytes == 0


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda x: xp.fft.fft(x, axis=2), IndexError, "axis 2"),
        (lambda x: xp.fft.fft(x, n=0), ValueError, "at least 1, not 0"),
        (lambda x: xp.fft.irfft(x[:, :1]), ValueError, r"shape \(3, 1\) has a length of 0"),
        (lambda x: xp.fft.fft(x, n=2**40), emc.UnsupportedError, str(2**40)),
        (lambda x: xp.fft.fft(x, norm="unit"), ValueError, "'unit'"),
        (lambda x: xp.fft.fftn(x, s=(2,), axes=(0, 1)), ValueError, r"\(2,\) do not match the axes \(0, 1\)"),
        (lambda x: xp.fft.rfft(x * 1j), TypeError, "complex128"),
        (lambda x: emc.fft(x, out=np.zeros((3, 4))), ValueError, r"float64 of shape \(3, 4\).*complex128"),
        (lambda x: xp.convolve(x, x[0]), ValueError, r"\(3, 4\) and \(4,\)"),
        (lambda x: xp.convolve(x[0], x[0, :0]), ValueError, r"empty.*\(0,\)"),
        (lambda x: xp.convolve2d(x, x.T, "valid"), ValueError, r"\(3, 4\) and \(4, 3\)"),
        (lambda x: xp.correlate(x[0], x[0], "all"), ValueError, "'all'"),
    ],
)
def test_refusals(call, error, words):
    with pytest.raises(error, match=words):
        call(np.ones((3, 4)))


def test_host_arrays_larger_than_the_device(rng):
    x = sample(rng, (256, 256), np.complex64)
    with emc.Device(memory_budget=x.nbytes // 2) as device:
        for axes in [(1,), (0,), (0, 1)]:
            assert_close(emc.fft(x, axis=axes, device=device), np.fft.fftn(widened(x), axes=axes))
        copy = x.copy()
        assert emc.fft(copy, axis=None, out=copy, inverse=True, device=device) is copy
        assert_close(copy, np.fft.ifft2(widened(x)))
        assert_close(emc.fft(x[:, :5], (256, 256), None, device=device), np.fft.fft2(widened(x[:, :5]), (256, 256)))
        copy = x.copy()
        emc.fft(copy[:-100], out=copy[100:], device=device)
        assert_close(copy[100:], np.fft.fft(widened(x[:-100])))
        with pytest.raises(emc.OutOfMemoryError):
            emc.fft(x.ravel(), device=device)


def full_convolution(a, v):
    result = np.zeros(np.add(a.shape, v.shape) - 1, np.result_type(a, v))
    for (row, column), tap in np.ndenumerate(v):
        result[row : row + a.shape[0], column : column + a.shape[1]] += tap * a
    return result


@pytest.mark.parametrize("dtype", [np.int64, np.bool_, np.complex64])
def test_vectors_by_the_definition(rng, dtype):
    top = {np.int64: 2**40, np.bool_: 2, np.complex64: 9}[dtype]
    for n, m in [(1, 1), (11, 4), (4, 11), (2, 7), (6, 6), (300, 141)]:
        a, v = (rng.integers(0, top, size).astype(dtype) for size in (n, m))
        v = v * (1 + 2j) if dtype is np.complex64 else v
        for name in ("convolve", "correlate"):
            for mode in ("full", "same", "valid"):
                found = np.asarray(getattr(xp, name)(a, v, mode))
                np.testing.assert_array_equal(found, getattr(np, name)(a, v, mode), strict=True)


def test_matrices_by_the_definition(rng):
    a, v = rng.integers(-9, 9, (7, 10), np.int32), rng.integers(-9, 9, (4, 3), np.int32)
    full, reverse = full_convolution(a, v), full_convolution(a, v[::-1, ::-1])
    for found, expected in [
        (xp.convolve2d(a, v), full),
        (xp.convolve2d(a, v, "same"), full[1:8, 1:11]),
        (xp.convolve2d(v, a, "same"), full[3:7, 4:7]),
        (xp.convolve2d(v, a, "valid"), full[3:7, 2:10]),
        (xp.correlate2d(a, v, "same"), reverse[2:9, 1:11]),
        (xp.convolve2d(a[:2], v), full_convolution(a[:2], v)),
    ]:
        np.testing.assert_array_equal(np.asarray(found), expected, strict=True)


def test_long_integer_sums_take_several_launches(rng):
    a, v = rng.integers(-99, 99, 70_005, np.int32), rng.integers(-99, 99, 70_000, np.int32)
    np.testing.assert_array_equal(np.asarray(xp.convolve(a, v, "valid")), np.convolve(a, v, "valid"))


def test_transforms_spread_no_nan_and_lose_no_small_output(rng):
    v = sample(rng, 6000, np.float32)
    plain = sample(rng, 6400, np.float32)
    spiked, broken = plain.copy(), plain.copy()
    spiked[3], broken[3] = 1e12, np.nan
    device = emc.get_device()
    for a in (plain, spiked, broken):
        before = device.kernel_counts().launched
        found = np.asarray(xp.convolve(a, v, "valid"))
        assert device.kernel_counts().launched - before > 6
        expected, sizes = np.convolve(widened(a), v, "valid"), np.convolve(abs(widened(a)), abs(v), "valid")
        np.testing.assert_array_equal(np.isnan(found), np.isnan(expected))
        assert np.nanmax(abs(found - expected) / sizes) < 1e-6


def test_an_infinite_tap_meets_no_padding():
    a, v = np.ones(5, np.float32), np.array([np.inf, 1, 1], np.float32)
    np.testing.assert_array_equal(np.asarray(xp.convolve(a, v)), np.convolve(a, v))
