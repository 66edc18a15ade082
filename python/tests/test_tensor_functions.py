"""The same text gives the same result with NumPy and with emcompute.numpy."""

import inspect
import re
import warnings

import array_api_strict
import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

_rng = np.random.default_rng(17)
INPUTS = {
    "a": _rng.standard_normal((3, 4, 5)).astype("f4"),
    "m": _rng.standard_normal((4, 5)).astype("f4"),
    "v": np.array([0.5, 1.25, 2, 4, 4.5], "f4"),
    "n": np.array([[1, np.nan, -3, 8], [np.nan] * 4, [2, 7, 5, np.nan]], "f4"),
    "s": np.array([np.nan, np.inf, -np.inf, -0.0, -2.5], "f4"),
    "i": np.array([[7, -3, 120, 0, 12], [6, 18, -45, 9, 30]], "i4"),
    "z": np.array([1 + 2j, -3j, -1], "c8"),
}

CREATION = """
np.zeros((2, 0)), np.ones(3, bool), np.full((2, 2), 7), np.full((2, 5), v), np.ones_like(i), np.full_like(m, 2, int)
np.arange(5), np.arange(9, 2, -3, "u1"), np.arange(1, 2, 0.3), np.arange(3, 1), np.arange(0.5, 4, 1.5, int)
np.linspace(1, 2, 7), np.linspace(0, 1, 4, False, True), np.linspace(v, 9, 3, axis=1), np.linspace(2, 3, 1)
np.linspace(-5, 5, 4, dtype=int), np.logspace(0, 2, 3), np.geomspace(-1, -1000, 4)
np.eye(2, 4, 1), np.identity(2, "f4"), np.tri(3, k=-1), np.tril(a, 1), np.triu(v), np.triu(i > 0, 9)
np.diag(v), np.diag(v, -2), np.diag(m, 1), np.diagonal(a, -1, 2, 0)
np.meshgrid(v, v[:2]), np.meshgrid(v, v[:2], v[:3], indexing="ij", sparse=True), np.ix_([0, 1], [2])
np.indices((2, 3)), np.mgrid[1:3, 0:1:3j], np.ogrid[:2, 5:1:-2], np.fromfunction(lambda r, c: r - c, (2, 3))
np.asarray([[1, 2.5]]), np.asarray(2**63), np.array([True], ndmin=2), np.asarray(range(3), "i2"), np.asarray([])
np.array([v, 2 * v]), np.asarray([v[0], v[3]]), np.asarray([np.float32(1)])
np.frombuffer(b"ab", "u1"), np.fromiter(range(2), int)
"""
VIEWS = """
a[1], a[-1, ::-2, 1:], a[..., None, 2], a[9:], a[1, 2, 3], a[:, -99:99:3], a[:, 3:0:-1], a[np.int8(1), : 2**70]
a.T, a.mT, a.transpose(1, 0, 2), np.swapaxes(a, 0, -1), np.moveaxis(a, (0, 1), (-1, 0)), np.rollaxis(a, 2, 1)
a.reshape(-1, 6), a.T.reshape((60,)), a.reshape(5, 12, order="F"), m.T.ravel(), m.flatten("F"), a.T.ravel("K")
np.expand_dims(m, (0, -1)), a[:1, :, :1].squeeze(), np.atleast_1d(v[0]), np.atleast_2d(v), np.atleast_3d(v, m)
np.flip(a), np.fliplr(m), np.flipud(m), [np.rot90(a, k, (2, 1)) for k in range(4)]
np.split(a, 2, 1), np.array_split(v, 3), np.hsplit(m, [1, 3]), np.vsplit(m, 4), np.dsplit(a, [9]), list(m)
np.broadcast_to(v, (2, 5)), np.broadcast_arrays(v, m[:, :1]), np.lib.stride_tricks.sliding_window_view(m, (2, 3))
z.real, z.imag, v.imag, z.view("f4"), i.view("u1"), m.strides, m.T.flags.f_contiguous, np.size(a, 1), a.nbytes
"""
ELEMENTWISE = """
2 - m, m / v, i // 4, -7 % (i | 1), 2.0**v, (i << 1) ^ ~i, abs(-m), divmod(i, 7), 1 < m, m == m[0]
m + [1, 2, 3, 4, 5], np.float64(2) * v, np.int8(3) * i, v * 10**30, i < 10**30, i + True, v * 1j
np.arctan2(m, v), np.power(v, 2), np.mod(i, 5), np.deg2rad(v), np.add(i, i, dtype="f4"), np.sqrt(2)
np.clip(m, -0.5, v), m.clip(max=0), np.clip(i, 0, None), np.round(m, 2), np.round(i, -1), np.where(m > 0, 1.0, v)
np.angle(z, deg=True), np.sinc(s[3:]), np.fabs(i), np.modf(s), np.heaviside(s, 0.5), np.float_power(i, 2)
np.nan_to_num(s), np.nan_to_num(s, nan=1, posinf=2), np.polyval([2, 0, 1], v), np.polyval(v[:2], m)
np.select([m > 1, m > 0], [m, 2], -1), np.isposinf(s), np.isreal(z), np.subtract.outer(v, m)
np.isclose(s, s), np.isclose(s, s, equal_nan=True), np.isclose(v, 2.00001), np.isclose(i, i + 1, atol=0, rtol=0.1)
np.allclose(m, m + 1e-9), np.array_equal(s, s), np.array_equal(s, s, True), np.array_equal(m, v), 2 in v
"""
REDUCTIONS = """
a.sum(), np.sum(a, (0, 2), "f8", keepdims=True), a.sum(()), i.prod(1), m.sum(1, where=v > 1, initial=10)
a.max(1), np.amin(m), m.max(1, where=v > 1, initial=0), m[:0].min(0, initial=3), np.ptp(m, 0)
m.argmax(), np.argmin(m, 1, keepdims=True), (m > 1).any(0), np.all(i), np.count_nonzero(i, 1)
(a < 9).all(), (a == a[2, 3, 3]).any(), (a > 1.5).argmax(), (a > -1.5).argmin(), np.all(np.ones(300) == 1)
i.mean(0), m.var(1, ddof=1), np.std(a), m.mean(1, where=v > 1), m.std(1, where=v > 1, ddof=1)
np.average(m, 1, v, returned=True), np.average(i), np.average(a, (2, 1), m.T ** 2)
np.nansum(n, 1), np.nanprod(n), np.nanmean(n, 1), np.nanstd(n, 1), np.nanmax(n, 1), np.nanmin(n), np.nanargmax(n, 0)
np.add.reduce(m), np.maximum.reduce(m, 1), np.bitwise_or.reduce(i, 1), np.logaddexp.reduce(m[:0]), np.gcd.reduce(i)
np.median(m), np.median(i, 1), np.median(n, 0), np.nanmedian(n, 1), np.median(a, (0, 2), keepdims=True)
np.percentile(m, 30, 1), np.quantile(m, [0, 0.4, 1], 0), np.nanpercentile(n, [25, 50], 1)
"""
CALCULUS = """
np.diff(m), np.diff(i, 2), np.diff(i > 0, axis=0), np.diff(v, prepend=0, append=v[:2])
np.gradient(m, 0.5), np.gradient(m, v, axis=1, edge_order=2), np.gradient(i[0], edge_order=2)
np.ediff1d(i, to_begin=[1]), np.unwrap(m * 5, axis=0), np.vander(v, 3), np.vander(i[0], increasing=True)
np.trapezoid(m, v), np.trapezoid(m, dx=2, axis=0)
np.interp(m * 3, v, m[0], right=9), np.interp(s, v, v), np.interp(m * 9, v, m[0], period=3.25)
"""
LINES = [line for line in (CREATION + VIEWS + ELEMENTWISE + REDUCTIONS + CALCULUS).splitlines() if line]


def assert_same(got, expected):
    if isinstance(expected, (tuple, list)):
        assert len(got) == len(expected)
        for each in zip(got, expected, strict=True):
            assert_same(*each)
    elif isinstance(got, emc.Tensor):
        expected = np.asarray(expected)
        assert (got.dtype, got.shape) == (expected.dtype, expected.shape)
        np.testing.assert_allclose(got.numpy(), expected, rtol=2e-5, atol=1e-6)
    else:
        assert not isinstance(expected, np.ndarray) and got == expected


def evaluate(text, module):
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return eval(text, {"np": module, **{name: module.array(value) for name, value in INPUTS.items()}})


@pytest.mark.parametrize("text", LINES, ids=lambda text: text[:30])
def test_results_are_numpys(text):
    assert_same(evaluate(text, xp), evaluate(text, np))


@pytest.mark.parametrize(
    "text",
    [
        "x = m.copy(); x[1:] += x[:-1]; x[0, ::2] = [1, 2, 3]; x.T[4] = 9; x[2, 2] *= 2",
        "x = v.copy(); x[0], x[1] = x[1], x[0]",
        "x = v.sum(); total = x; total += 1",
        "x = np.zeros((), 'f4'); alias = x; alias += 1",
        "x = m.copy(); np.multiply(m, v, out=x, where=m > 0); np.exp(v, x[0]); m.sum(0, out=x[1])",
        "x = i.copy(); np.copyto(x, 5, where=i < 0); np.add(i[0], 0.5, out=x[0], casting='unsafe'); x[1, 3:].fill(2)",
        "x = z.copy(); x.imag = 4; x.real *= 2",
        "x = s.copy(); np.nan_to_num(x, copy=False)",
        "x = m.copy(); np.fill_diagonal(x, 0); x.clip(-1, 1, out=x)",
    ],
)
def test_writes_are_numpys(text):
    def run(module):
        names = {"np": module, **{name: module.array(value) for name, value in INPUTS.items()}}
        exec(text, names)
        return names["x"]

    assert_same(run(xp), run(np))


@pytest.mark.parametrize(
    "method", ["lower", "higher", "nearest", "midpoint", "inverted_cdf", "averaged_inverted_cdf", "hazen", "weibull"]
)
def test_the_methods_of_quantiles(method):
    text = f"np.quantile(m, [0, 0.25, 0.3, 0.5, 0.99], 0, method='{method}')"
    np.testing.assert_allclose(evaluate(text, xp).numpy(), evaluate(text, np), rtol=1e-5)


@pytest.mark.parametrize(
    ("text", "kind", "words"),
    [
        ("m + i", ValueError, r"\(4, 5\).*\(2, 5\)"),
        ("m.reshape(3, -1)", ValueError, r"\(3, -1\)"),
        ("m[4]", IndexError, "4"),
        ("m[0, 0, 0]", IndexError, "3"),
        ("m[1.5]", IndexError, "float"),
        ("m[::0]", ValueError, "zero"),
        ("m[:1.5]", TypeError, "float"),
        ("m.sum(2)", np.exceptions.AxisError, "axis 2"),
        ("np.flip(m, -3)", np.exceptions.AxisError, "axis -3"),
        ("m.sum((0, 0))", ValueError, "0"),
        ("m[:0].max()", ValueError, r"\(0, 5\)"),
        ("i + 2**40", OverflowError, "int32"),
        ("i * 10**30", OverflowError, "bounds"),
        ("np.asarray([300], 'u1')", OverflowError, "uint8"),
        ("i.__iadd__(0.5)", TypeError, "float64 to int32"),
        ("m & m", TypeError, "float32"),
        ("m + 'text'", TypeError, "str"),
        ("bool(m)", ValueError, r"\(4, 5\)"),
        ("len(m[0, 0])", TypeError, "length"),
        ("np.zeros(-1)", ValueError, "negative"),
        ("np.broadcast_to(v, (2, 5)).fill(0)", ValueError, "read-only"),
        ("np.squeeze(m, 0)", ValueError, r"\(4, 5\)"),
        ("np.split(v, 2)", ValueError, r"\(5,\)"),
        ("m.sum(0, out=m)", ValueError, r"\(5,\)"),
        ("np.nanargmax(n, 1)", ValueError, "NaN"),
        ("np.percentile(m, 101)", ValueError, "100"),
    ],
)
def test_errors_are_of_numpys_kinds(text, kind, words):
    with pytest.raises(kind):
        evaluate(text, np)
    with pytest.raises(kind, match=words):
        evaluate(text, xp)


def takes_the_same_calls(ours, theirs):
    parameters, signature = inspect.signature(theirs).parameters.values(), inspect.signature(ours)
    positional = [each.name for each in parameters if each.kind <= each.POSITIONAL_OR_KEYWORD]
    unnamed = [each.name for each in parameters if each.kind == each.POSITIONAL_ONLY or each.name == "self"]
    named = {each.name: 0 for each in parameters if each.name not in unnamed and each.kind != each.VAR_POSITIONAL}
    required = [each.name for each in parameters if each.default is each.empty and each.name in positional]
    try:
        signature.bind(*unnamed, **named)
        signature.bind(*required)
        in_order = signature.bind(*positional).arguments
    except TypeError:
        return False
    return all(in_order.get(name) == name for name in positional if name in named)


@pytest.mark.parametrize("part", ["functions", "methods"])
def test_the_interface_is_the_standards(part):
    if part == "functions":
        ours, standard = xp, {name: getattr(array_api_strict, name) for name in array_api_strict.__all__}
    else:
        ours, standard = emc.Tensor, vars(type(array_api_strict.zeros(1)))
    others = ("fft", "linalg", "Device", "ModuleType", "__version__", "__dict__", "__new__")
    names = [name for name in standard if name.endswith("__") or not name.startswith("_")]
    names = [name for name in names if not re.search("(?i)strict|buffer", name) and name not in others]
    assert len(names) > 50
    assert [name for name in names if not hasattr(ours, name)] == []
    functions = [name for name in names if inspect.isfunction(standard[name])]
    assert [name for name in functions if not takes_the_same_calls(getattr(ours, name), standard[name])] == []


def test_the_types_that_a_device_has(device):
    info, features = xp.__array_namespace_info__(), device.info.features
    defaults = info.default_dtypes(device=device)
    assert defaults["real floating"] == ("f8" if "f64" in features else "f4") == xp.zeros(1, device=device).dtype
    assert defaults["integral"] == ("i8" if "i64" in features else "i4") == xp.asarray([1], device=device).dtype
    assert ("complex128" in info.dtypes(device=device)) == ("f64" in features)
    assert set(info.dtypes(device=device, kind=("bool", "real floating"))) - {"float64"} == {"bool", "float32"}


def test_a_type_that_the_device_lacks_is_refused():
    device = emc.Device(baseline=True)
    assert xp.linspace(0, 1, 3, device=device).tolist() == [0, 0.5, 1]
    with pytest.raises(emc.UnsupportedError, match="float64"):
        xp.asarray(np.zeros(2), device=device)
    with pytest.raises(OverflowError, match="int32"):
        xp.asarray([2**40], device=device)


def test_questions_about_types():
    x = xp.zeros(1, xp.int8)
    assert [xp.result_type(x, 1), xp.result_type(x, xp.uint8), xp.result_type(xp.float32, 1j)] == ["i1", "i2", "c8"]
    assert xp.can_cast(x, xp.int16) and not xp.can_cast(x, xp.uint64)
    assert xp.isdtype(x.dtype, ("bool", "integral")) and not xp.isdtype(x.dtype, "real floating")
    assert (xp.iinfo(x).max, xp.finfo(xp.complex64).eps, type(xp.finfo(xp.float16).max)) == (127, 2**-23, float)


def test_numpy_saves_a_tensor(tmp_path):
    host = np.arange(6, dtype="f4").reshape(2, 3)
    tensor = xp.asarray(host).T + 1
    np.save(tmp_path / "one.npy", tensor)
    np.savez(tmp_path / "two.npz", tensor, named=tensor)
    np.savetxt(tmp_path / "three.txt", tensor)
    with np.load(tmp_path / "two.npz") as both:
        for found in (np.load(tmp_path / "one.npy"), both["arr_0"], both["named"], np.loadtxt(tmp_path / "three.txt")):
            np.testing.assert_array_equal(found, host.T + 1)
