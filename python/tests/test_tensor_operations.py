"""The elementwise operations and casts of tensors, against NumPy."""

import itertools
import math

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

DTYPES = [np.dtype(code) for code in "? i1 u1 i2 u2 i4 u4 i8 u8 f2 f4 f8 c8 c16".split()]
# These give NumPy's very bits for real types.
EXACT = """add subtract multiply divide floor_divide remainder fmod negative positive absolute square sqrt reciprocal
    real imag conjugate equal not_equal less less_equal greater greater_equal maximum minimum fmax fmin logical_and
    logical_or logical_xor logical_not isnan isinf isfinite signbit bitwise_and bitwise_or bitwise_xor invert
    left_shift right_shift floor ceil trunc rint sign copysign nextafter gcd lcm where clip""".split()
CLOSE = """power hypot exp exp2 expm1 log log2 log10 log1p logaddexp logaddexp2 sin cos tan arcsin arccos arctan arctan2
    sinh cosh tanh arcsinh arccosh arctanh cbrt degrees radians""".split()
NAMES = EXACT + CLOSE
# NumPy's choice between zeros of opposite signs depends on the processor.
ANY_ZERO = {"maximum", "minimum", "fmax", "fmin", "clip"}
ULPS = 10


def arity(name):
    return {"where": 3, "clip": 3, "real": 1, "imag": 1}.get(name) or getattr(np, name).nin


def edges(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype.kind in "iu":
        info = np.iinfo(dtype)
        numbers = [0, 1, 2, 3, 7, 8, 31, 32, 33, 63, 64, -1, -2, -7, info.min, info.min + 1, info.max - 1, info.max]
        return np.array([number for number in numbers if info.min <= number <= info.max], dtype)
    info = np.finfo(dtype)
    if dtype.kind == "c":
        parts = np.array([0, 0.5, 1, 2, 50, np.inf, np.nan], info.dtype)
        return np.array(list(itertools.product([*parts, *-parts[:-1]], repeat=2))).view(dtype).ravel()
    sizes = np.array([0, info.tiny, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 6, 25, 100, 1 / info.eps, info.max, np.inf], dtype)
    return np.concatenate([sizes, -sizes, np.array([np.nan], dtype)])


def seeded(dtype, count, rng):
    if dtype.kind == "b":
        return rng.random(count) < 0.5
    if dtype.kind in "iu":
        bits = rng.integers(0, 256, count * dtype.itemsize, np.uint8).view(dtype)
        return bits >> rng.integers(0, 8 * dtype.itemsize, count, dtype)
    if dtype.kind == "c":
        return (rng.standard_normal(2 * count) * 2.0 ** rng.integers(-6, 4, 2 * count)).view("c16").astype(dtype)
    widest = np.finfo(dtype).maxexp - 4
    exponents = np.where(rng.random(count) < 0.7, rng.integers(-4, 5, count), rng.integers(-widest, widest, count))
    return (rng.standard_normal(count) * 2.0**exponents).astype(dtype)


def operands(dtype, count=2000):
    """Three arrays. The first two start with every pair of edge values."""
    rng, special = np.random.default_rng(dtype.num), edges(dtype)
    starts = [np.repeat(special, len(special)), np.tile(special, len(special)), rng.choice(special, len(special) ** 2)]
    return [np.concatenate([start, seeded(dtype, count, rng)]) for start in starts]


def is_denormal(x):
    """A GPU may flush those of float32."""
    if x.dtype.kind == "c":
        return is_denormal(x.real) | is_denormal(x.imag)
    return (x != 0) & (abs(x) < np.finfo(x.dtype).tiny) if x.dtype == np.float32 else np.zeros(x.shape, bool)


def is_same(actual, expected, any_zero=False):
    if expected.dtype.kind == "c":
        return is_same(actual.real, expected.real, any_zero) & is_same(actual.imag, expected.imag, any_zero)
    if expected.dtype.kind != "f":
        return actual == expected
    has_sign = any_zero | (np.signbit(actual) == np.signbit(expected))
    return ((actual == expected) & has_sign) | (np.isnan(actual) & np.isnan(expected))


def is_close(actual, expected, scale):
    """Whether they differ by a few units in the last place of `scale`, and any zeros have the same signs."""
    if expected.dtype.kind == "c":
        return is_close(actual.real, expected.real, scale) & is_close(actual.imag, expected.imag, scale)
    info = np.finfo(expected.dtype)
    ulps = 1 if expected.dtype == np.float16 else ULPS
    is_near = abs(actual - expected) <= np.maximum(ulps * info.eps * np.nan_to_num(scale, posinf=0), info.tiny)
    return is_same(actual, expected) | (is_near & (actual != expected))


def agreement(name, inputs, actual, expected):
    """Where a result is right, or has no one right value."""
    a, b = inputs[0], inputs[-1]
    if expected.dtype.kind in "biu":
        # NumPy's integer reciprocal of zero is whatever the processor makes of an infinity.
        right = (actual == expected) | ((a == 0) & (name == "reciprocal"))
    elif a.dtype.kind == "c":
        # NumPy's clip differs from its maximum and minimum over which NaN it keeps.
        right = complex_agreement(name, a, b, actual, expected) | ((name == "clip") & np.isnan(inputs).any(axis=0))
    elif name in EXACT:
        right = is_same(actual, expected, name in ANY_ZERO or (name == "nextafter" and actual.dtype == np.float16))
    elif name.startswith("logaddexp"):
        # The sum cancels near zero, and there the rounding of the operands' difference shows.
        right = is_close(actual, expected, np.maximum(abs(expected), 1))
    else:
        right = is_close(actual, expected, abs(expected))
    if name == "remainder":
        right |= is_denormal(np.fmod(a, b))
    return right | is_denormal(expected) | is_denormal(a) | is_denormal(b)


def complex_agreement(name, a, b, actual, expected):
    is_finite = np.isfinite(a) & np.isfinite(b)
    scale = np.maximum(*(np.where(np.isfinite(part), abs(part), 0) for part in (expected.real, expected.imag)))
    if name == "power":
        is_near = abs(actual - expected) <= ULPS * np.finfo(a.dtype).eps * scale * (1 + abs(b * np.log(a)))
        is_extreme = ~np.isfinite(expected) | (scale < 1e-30)
        return is_near | is_same(actual, expected, True) | ~is_finite | (is_extreme & (a != 0))
    if name in ("expm1", "log1p"):
        # NumPy's lose precision near zero, and its expm1 lacks C's special cases.
        return np.isclose(actual, expected, 1e-5, 1e-6) | is_same(actual, expected, True) | ~is_finite
    right = is_close(actual, expected, scale * (1 + abs(a) * is_finite if name == "exp2" else 1))
    if name in ANY_ZERO:
        return is_same(actual, expected, True)
    # C leaves the sign of a part open where the other is a NaN, or where the angle is not finite.
    has_no_angle = ~np.isfinite(a.real if name == "tan" else a.imag) & (name in ("exp", "exp2", "tan", "tanh"))
    is_same_size = is_close(abs(actual.real), abs(expected.real), scale)
    is_same_size &= is_close(abs(actual.imag), abs(expected.imag), scale)
    return right | (is_same_size & (np.isnan(expected) | has_no_angle))


def in_few_kernels(results, device):
    """Reads tensors of one shape. Those of a type are the rows of one expression, so they compile together."""
    read = {}
    for dtype in {result.dtype for result in results.values()}:
        names = [name for name, result in results.items() if result.dtype == dtype]
        rows = xp.arange(len(names), dtype=np.int32, device=device)[:, None]
        table = xp.zeros((len(names), 1), dtype, device=device)
        for row, name in enumerate(names):
            table = xp.where(rows == row, results[name], table)
        read.update(zip(names, table.numpy(), strict=True))
    return read


def differences(names, dtype, device, count=2000):
    """A line for each operation whose results are not NumPy's."""
    hosts = operands(dtype, count)
    cases, results = {}, {}
    for name in names:
        inputs = hosts[: arity(name)]
        if name == "power" and dtype.kind == "i":
            inputs[1] = inputs[1] & np.iinfo(dtype).max
        try:
            cases[name] = inputs, getattr(np, name)(*inputs)
        except TypeError:
            continue
    tensors = {id(host): xp.asarray(host, device=device) for inputs, _ in cases.values() for host in inputs}
    for name, (inputs, expected) in cases.items():
        results[name] = getattr(xp, name)(*(tensors[id(host)] for host in inputs))
        assert results[name].dtype == expected.dtype, name
    lines = []
    for name, actual in in_few_kernels(results, device).items():
        inputs, expected = cases[name]
        wrong = np.flatnonzero(~agreement(name, inputs, actual, expected))
        shown = [f"{[x[at].item() for x in inputs]} gave {actual[at]}, not {expected[at]}" for at in wrong[:3]]
        lines += [f"{name} of {dtype} is wrong {len(wrong)} times: {'; '.join(shown)}"] if shown else []
    return lines


def cast_differences(source, targets, device):
    host = np.concatenate([edges(source), seeded(source, 2000, np.random.default_rng(1))])
    if source.kind == "f":
        # Halfway between two float16 numbers, and just past that.
        ties = np.array([1 + 2**-11, 1 + 3 * 2**-11, 2**-25, 3 * 2**-25, 65520], source)
        host = np.concatenate([host, ties, np.nextafter(ties, 0), np.nextafter(ties, np.inf)])
    tensor = xp.asarray(host, device=device)
    results = [xp.astype(tensor, target) for target in targets]
    xp.evaluate(*results)
    lines = []
    for target, result in zip(targets, results, strict=True):
        actual, expected = result.numpy(), host.astype(target)
        right = is_same(actual, expected) | is_denormal(expected) | is_denormal(host)
        if source.kind in "fc" and target.kind in "iu":
            whole = np.trunc(host.real.astype(np.float64))
            right |= ~((whole >= np.iinfo(target).min) & (whole < float(np.iinfo(target).max + 1)))
        lines += [f"{host[at]} of {source} became {actual[at]} of {target}" for at in np.flatnonzero(~right)[:3]]
    return lines


@pytest.fixture
def default():
    return emc.get_device()


@pytest.mark.parametrize("dtype", ["?", "i1", "u8", "f2", "f4", "f8", "c8"])
def test_exact_operations(default, dtype):
    assert not differences(EXACT, np.dtype(dtype), default)


@pytest.mark.parametrize("dtype", ["f4", "c8"])
def test_transcendental_functions(default, dtype):
    assert not differences(CLOSE, np.dtype(dtype), default)


@pytest.mark.parametrize("dtype", ["i1", "i8", "f2", "f8"])
def test_powers_and_logarithms_of_other_types(default, dtype):
    assert not differences(["power", "log1p", "logaddexp"], np.dtype(dtype), default)


@pytest.mark.parametrize("dtype", ["i2", "f2"])
def test_what_drivers_differ_in(device, dtype):
    names = ["multiply", "floor_divide", "remainder", "negative", "left_shift", "maximum", "rint", "sign", "nextafter"]
    assert not differences(names, np.dtype(dtype), device)


@pytest.mark.parametrize("source", ["?", "i1", "u4", "i8", "f8", "c8"])
def test_casts(default, source):
    targets = [np.dtype(code) for code in ("?", "u1", "i4", "u8", "f2", "c8")]
    assert not cast_differences(np.dtype(source), targets, default)


def outcome(function, *arguments):
    try:
        return function(*arguments).dtype
    except OverflowError:
        return OverflowError
    except (TypeError, ValueError):
        return TypeError


@pytest.mark.parametrize("name", [name for name in NAMES if arity(name) == 1] + ["add", "subtract", "divide", "power"])
def test_result_types_are_numpys(default, name):
    hosts = [np.ones(1, dtype) for dtype in DTYPES]
    pairs = [(host, xp.asarray(host, device=default)) for host in hosts]
    numbers = [(number, number) for number in (True, 3, 1000, -3, 2.5, 1j)]
    for case in itertools.product(pairs + numbers, repeat=arity(name)):
        theirs, ours = zip(*case, strict=True)
        if any(isinstance(value, np.ndarray) for value in theirs):
            assert outcome(getattr(xp, name), *ours) == outcome(getattr(np, name), *theirs), theirs


def test_a_device_without_64_bit_types_narrows_only_defaults():
    with emc.Device(baseline=True) as device:
        signed, unsigned = (xp.asarray(np.array([-1, 5]).astype(dtype), device=device) for dtype in ("i4", "u4"))
        assert (signed / signed).dtype == (signed * 0.5).dtype == xp.sin(signed).dtype == np.float32
        assert ((signed > 0) + 1).dtype == np.int32
        assert (signed < unsigned).numpy().tolist() == [True, False]
        with pytest.raises(emc.UnsupportedError, match="add of int32 and uint32 needs int64"):
            signed + unsigned


def test_integers_compare_exactly(default):
    signed, unsigned = np.meshgrid(edges(np.dtype("i8")), edges(np.dtype("u8")))
    a, b, narrow = signed.ravel(), unsigned.ravel(), signed.ravel().astype("i1")
    x, y, z = (xp.asarray(host, device=default) for host in (a, b, narrow))
    results, expected = {}, {}
    cases = [((x, y), (a, b)), ((y, x), (b, a)), ((z, 300), (narrow, 300)), ((-1, y), (-1, b))]
    for name, (at, (ours, theirs)) in itertools.product(
        ["less", "greater_equal", "equal", "not_equal"], enumerate(cases)
    ):
        results[name, at], expected[name, at] = getattr(xp, name)(*ours), getattr(np, name)(*theirs)
    for key, actual in in_few_kernels(results, default).items():
        assert np.array_equal(actual, expected[key]), key


def test_small_powers_are_products(default):
    host = operands(np.dtype("f4"))[0]
    x = xp.asarray(host, device=default)
    powers = in_few_kernels({n: x**n for n in (-3, -1, 0, 0.5, 1, 2, 3, 8)}, default)
    for n, actual in powers.items():
        assert np.all(agreement("power", [host], actual, host**n)), n
    assert np.all(is_same(powers[3], host * (host * host)) | is_denormal(powers[3]) | is_denormal(host * host * host))


def test_quotients_and_roots_are_correctly_rounded(device, rng):
    a, b = rng.integers(0x800000, 0x7F800000, (2, 100_000), np.uint32).view(np.float32)
    x, y = xp.asarray(a, device=device), xp.asarray(b, device=device)
    actual = in_few_kernels({"quotient": x / y, "root": xp.sqrt(x)}, device)
    assert np.all((actual["quotient"] == a / b) | is_denormal(a / b))
    assert np.array_equal(actual["root"], np.sqrt(a))


def test_a_product_is_rounded_before_a_sum(device, rng):
    a, b = rng.standard_normal((2, 1000), np.float32)
    x, y, product = (xp.asarray(host, device=device) for host in (a, b, a * b))
    assert not np.any((x * y - product).numpy())


def test_error_functions(default):
    host = np.linspace(-6, 6, 1001, dtype=np.float32)
    x = xp.asarray(host, device=default)
    for name, actual in in_few_kernels({"erf": xp.erf(x), "erfc": xp.erfc(x)}, default).items():
        np.testing.assert_allclose(actual, [getattr(math, name)(value) for value in host], rtol=2e-6)


def test_integer_division_by_zero_is_no_fault(run_python):
    script = """
        import emcompute.numpy as xp
        x, y = xp.asarray([7, -2**31, 0], "i4"), xp.asarray([0, -1, 0], "i4")
        print((x // y + x % y + xp.lcm(x, y * 0)).tolist())
    """
    assert run_python(script, EMCOMPUTE_CHECK="1").stdout.strip() == str([0, -(2**31), 0])


def test_refusals_say_what_to_do(default):
    flags, counts = xp.ones(2, bool, device=default), xp.ones(2, "i4", device=default)
    with pytest.raises(TypeError, match="subtract is not defined for bool and bool; use logical_xor"):
        flags - flags
    with pytest.raises(ValueError, match="negative power -1; cast them from int32 to a float type"):
        counts**-1
    with pytest.raises(TypeError, match="bitwise_and is not defined for int32 and the number 0.5"):
        counts & 0.5
