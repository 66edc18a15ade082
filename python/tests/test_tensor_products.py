"""Products, norms and solvers give NumPy's results."""

import json
import math

import numpy as np
import pytest

import emcompute as emc
import emcompute.numpy as xp


def numbers(rng, shape, dtype=np.float32):
    """Small whole numbers, whose sums are exact in any order."""
    real, imaginary = rng.integers(-4, 5, (2, *shape))
    return np.asarray(real + 1j * imaginary if np.dtype(dtype).kind == "c" else real).astype(dtype)


def assert_same(found, expected, tolerance=0.0):
    if isinstance(expected, tuple):
        assert getattr(found, "_fields", None) == getattr(expected, "_fields", getattr(found, "_fields", None))
        for pair in zip(found, expected, strict=True):
            assert_same(*pair, tolerance)
        return
    assert isinstance(found, emc.Tensor)
    np.testing.assert_allclose(np.asarray(found), np.asarray(expected), tolerance, tolerance)
    assert (found.shape, found.dtype) == (np.shape(expected), np.asarray(expected).dtype)


def compare(function, *arrays, tolerance=0.0):
    """`function` takes the namespace and the arrays."""
    assert_same(function(xp, *map(xp.asarray, arrays)), function(np, *arrays), tolerance)


@pytest.mark.parametrize(
    "shapes",
    [((5,), (5,)), ((5,), (2, 5, 3)), ((2, 3, 5), (5,)), ((2, 1, 3, 5), (4, 5, 3)), ((3, 0), (0, 2)), ((0, 3), (3, 2))],
)
def test_matmul(rng, shapes):
    compare(lambda _, a, b: a @ b, *(numbers(rng, shape) for shape in shapes))


def test_the_operators_take_arrays_and_write_in_place(rng):
    a, b = numbers(rng, (3, 3)), numbers(rng, (3, 3))
    t = xp.asarray(a)
    assert_same(b @ t, b @ a)
    assert_same(b.tolist() @ t.astype(np.float64), b.astype(np.float64) @ a)
    row, before = t[1], t @ b
    t @= t
    assert_same(row, (a @ a)[1])
    assert_same(before, a @ b)
    with pytest.raises(ValueError, match=r"\(3, 3\), but the result has \(3, 2\)"):
        t @= b[:, :2]
    with pytest.raises(ValueError, match=r"\(3, 3\) and \(2, 3\): the inner sizes 3 and 2"):
        t @ b[:2]


@pytest.mark.parametrize("dtype", [bool, np.int8, np.float16, np.complex64])
def test_dot_products_keep_their_type(rng, dtype):
    a, b = numbers(rng, (2, 90), dtype), numbers(rng, (90,), dtype)
    assert_same(xp.vecdot(xp.asarray(a), b), np.array([np.vdot(row, b) for row in a]))


@pytest.mark.parametrize(
    ("function", "shapes"),
    [
        (lambda xp, a, b: xp.dot(a, b), ((2, 3), (4, 3, 2))),
        (lambda xp, a, b: a.dot(b), ((), (3,))),
        (lambda xp, a, b: xp.inner(a, b), ((2, 3), (4, 3))),
        (lambda xp, a, b: xp.outer(a, b), ((2, 2), (3,))),
        (lambda xp, a, b: xp.vdot(a, b), ((2, 3), (3, 2))),
        (lambda xp, a, b: xp.kron(a, b), ((2, 3), (2, 1, 2))),
        (lambda xp, a, b: xp.cross(a, b, axisa=0), ((3, 2), (4, 1, 3))),
        (lambda xp, a, b: xp.tensordot(a, b), ((2, 3, 4), (3, 4, 2))),
        (lambda xp, a, b: xp.tensordot(a, b, ([2, 0], [0, -1])), ((2, 1, 3, 4), (3, 2, 2))),
        (lambda xp, a, b: xp.tensordot(a, b, 0), ((2,), (1, 3))),
        (lambda xp, a: xp.trace(a, 1), ((3, 4, 2),)),
        (lambda xp, a: xp.linalg.matrix_power(a, 5), ((2, 3, 3),)),
        (lambda xp, a: xp.linalg.matrix_power(a, 0), ((2, 3, 3),)),
        (lambda xp, *all: xp.linalg.multi_dot(all), ((3,), (3, 4), (4, 2), (2, 3))),
        (lambda xp, a, b: xp.einsum(a, [..., 0], b, [0, 27], [27, ...]), ((2, 3), (3, 4))),
    ],
)
def test_other_products(rng, function, shapes):
    compare(function, *(numbers(rng, shape) for shape in shapes))


@pytest.mark.parametrize(
    ("subscripts", "shapes"),
    [
        ("ii", [(3, 3)]),
        ("ba, Aa", [(2, 3), (4, 3)]),
        ("i...i->...i", [(3, 2, 3)]),
        ("...ij,...jk", [(2, 1, 3, 2), (4, 2, 3)]),
        ("ij,ij,j->i", [(2, 3), (1, 3), (3,)]),
        ("i,->", [(0,), ()]),
        ("ij,jk->ik", [(2, 0), (0, 3)]),
    ],
)
def test_einsum(rng, subscripts, shapes):
    compare(lambda xp, *all: xp.einsum(subscripts, *all), *(numbers(rng, shape) for shape in shapes))


def test_einsum_with_random_subscripts(rng):
    for _ in range(15):
        sizes = dict(zip("abcde", rng.integers(1, 5, 5), strict=True))
        inputs = ["".join(rng.choice(list(sizes), rng.integers(1, 4))) for _ in range(rng.integers(2, 5))]
        output = "".join(letter for letter in rng.permutation(sorted({*"".join(inputs)})) if rng.random() < 0.5)
        arrays = [numbers(rng, [sizes[letter] for letter in each]) for each in inputs]
        subscripts = f"{','.join(inputs)}->{output}"
        assert_same(xp.einsum(subscripts, *map(xp.asarray, arrays)), np.einsum(subscripts, *arrays))


@pytest.mark.parametrize(
    ("subscripts", "words"),
    [
        ("ij,jk", "for 2 operands"),
        ("i", "`i` does not fit"),
        ("i1", "`1`"),
        ("..i", "`.`"),
        ("ii", "sizes 2 and 3"),
        ("ij->k", "`k`, which no operand"),
        ("ij->ii", "`i` twice"),
        ("...->", "needs a `...`"),
        ("ij\0", "neither a letter"),
    ],
)
def test_bad_subscripts_are_refused(subscripts, words):
    with pytest.raises(ValueError, match=r"\(2, 3\)") as refusal:
        xp.einsum(subscripts, xp.ones((2, 3)))
    assert words in str(refusal.value)


def test_norms(rng):
    x = numbers(rng, (3, 4, 2)) + 0.5
    for order in (None, 0, 1, 3, -1, math.inf, -math.inf):
        assert_same(np.linalg.norm(xp.asarray(x), order, 1), np.linalg.norm(x, order, 1), 1e-5)
    for order in ("fro", "nuc", 1, -1, 2, -2, math.inf):
        assert_same(np.linalg.norm(xp.asarray(x), order, (2, 0), True), np.linalg.norm(x, order, (2, 0), True), 1e-5)
    for dtype in (np.int32, np.complex64):
        compare(lambda xp, x: xp.linalg.norm(x), numbers(rng, (3, 4, 2), dtype), tolerance=1e-6)
    assert_same(xp.linalg.vector_norm(xp.asarray(x), axis=()), abs(x), 1e-6)
    assert_same(xp.linalg.norm(xp.full(4, 1000, dtype=np.float16)), np.float16(2000))


def test_covariance(rng):
    x, y, counts, weights = rng.random((3, 20)), rng.random(20), rng.integers(1, 4, 20), rng.random(20)
    compare(lambda xp, x: xp.cov(x.T, rowvar=False), x.astype(np.float32), tolerance=1e-12)
    compare(lambda xp, x, y, f, a: xp.cov(x, y, fweights=f, aweights=a), x, y, counts, weights, tolerance=1e-12)
    compare(lambda xp, y: xp.cov(y, bias=True), y, tolerance=1e-12)
    compare(lambda xp, x: xp.corrcoef(x), x + 1j * rng.random((3, 20)), tolerance=1e-12)
    compare(lambda xp, x, y: xp.corrcoef(x[0], y), x, y, tolerance=1e-12)


def test_decompositions_and_solvers(rng):
    a, b = rng.random((2, 4, 4)), rng.random((4, 4))
    positive = a @ a.swapaxes(1, 2) + np.eye(4)
    for name in ["cholesky", "cond", "det", "eigh", "eigvalsh", "inv", "matrix_rank", "pinv", "qr", "svd"]:
        assert_same(getattr(np.linalg, name)(xp.asarray(positive)), getattr(np.linalg, name)(positive), 1e-12)
    assert_same(xp.linalg.slogdet(xp.asarray(a)), np.linalg.slogdet(a))
    assert_same(
        xp.linalg.cholesky(xp.asarray(positive), upper=True), np.linalg.cholesky(positive).swapaxes(1, 2), 1e-12
    )
    assert_same(xp.linalg.eigvals(xp.asarray(positive)), np.linalg.eigvals(positive).astype(complex))
    assert_same(xp.linalg.solve(xp.asarray(a), b), np.linalg.inv(a) @ b, 1e-9)
    assert_same(xp.linalg.solve(xp.asarray(a), b[0]), np.linalg.inv(a) @ b[0], 1e-9)
    assert_same(xp.linalg.lstsq(xp.asarray(b[:, :2]), b[:, 3]), np.linalg.lstsq(b[:, :2], b[:, 3], None))
    assert int(xp.linalg.matrix_rank(xp.asarray(np.diag([4, 2, 0.1])), rtol=0.25)) == 2
    with pytest.raises(xp.linalg.LinAlgError, match="Singular"):
        xp.linalg.inv(xp.ones((2, 2)))


def test_the_profile_shows_what_ran_on_the_host(run_python, tmp_path):
    script = "import emcompute.numpy as xp; xp.linalg.inv(xp.asarray([[2.0]]))"
    done = run_python(script, EMCOMPUTE_PROFILE=str(tmp_path / "trace.json"))
    assert done.returncode == 0, done.stderr
    events = json.loads((tmp_path / "trace.json").read_text())
    assert "host LAPACK inv, through NumPy" in [event.get("name") for event in events]
    phases = [event["ph"] for event in events]
    assert phases.count("B") == phases.count("E")


def test_arrays_on_the_host(rng):
    a, b = numbers(rng, (2, 3, 6, 8)), numbers(rng, (3, 8, 8))
    pairs = [(a, b), (a[0], b[0].T), (a[..., 1:5], b[:, :4, ::2]), (a[0, 0, 0], b), (a, b[0, 0]), (a[0, 0, 0], b[0, 0])]
    pairs += [(a[:, :1], b[:, :, 0:1]), (a[..., :0], b[:, :0]), (a[0, 0, ::-1], b[0].astype(np.float16))]
    for left, right in pairs:
        found, expected = emc.matmul(left, right), left @ right
        assert (found.shape, found.dtype) == (expected.shape, expected.dtype) and np.array_equal(found, expected)
    expected, wide = b @ b, np.zeros((3, 8, 8))
    assert emc.matmul(b, b, out=wide) is wide and emc.matmul(b, b, out=b) is b
    assert np.array_equal(wide, expected) and np.array_equal(b, expected)
    with pytest.raises(ValueError, match=r"\(2, 3, 6, 8\) and \(2, 3, 6, 8\)"):
        emc.matmul(a, a)
    with pytest.raises(ValueError, match=r"shape \(3, 8, 8\)"):
        emc.matmul(b, b, out=a)


def test_scikit_learn_gives_numpys_results(run_python):
    script = """
        import numpy as np
        import sklearn
        from sklearn.decomposition import PCA
        from sklearn.linear_model import Ridge

        import emcompute as emc
        import emcompute.numpy as xp

        random = np.random.default_rng(1)
        x = random.standard_normal((200, 6)) * [1, 2, 3, 4, 5, 6]
        y = x @ random.standard_normal(6) + random.standard_normal(200)

        def results(x, y):
            ridge = Ridge(solver="svd").fit(x, y)
            found = [ridge.coef_, ridge.predict(x)]
            for solver in ("full", "covariance_eigh"):
                pca = PCA(3, svd_solver=solver).fit(x)
                found += [pca.components_, pca.explained_variance_ratio_, pca.inverse_transform(pca.transform(x))]
            return found

        expected = results(x, y)
        sklearn.set_config(array_api_dispatch=True)
        for ours, theirs in zip(results(xp.asarray(x), xp.asarray(y)), expected, strict=True):
            assert isinstance(ours, emc.Tensor)
            np.testing.assert_allclose(np.asarray(ours), theirs, 1e-9, 1e-9)
    """
    pytest.importorskip("sklearn")
    done = run_python(script, SCIPY_ARRAY_API="1")
    assert done.returncode == 0, done.stderr
