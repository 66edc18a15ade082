"""Decompositions and solvers, which NumPy's LAPACK runs on the host."""

from typing import Any, NamedTuple

import numpy as np

from ..._ffi import lib
from ..._tensor import ArrayLike, Tensor, as_tensor, as_tensors
from ..._tensor_types import PYTHON_TYPES, check, default_dtype

__all__ = ["cholesky", "cond", "det", "eig", "eigh", "eigvals", "eigvalsh", "inv", "lstsq", "matrix_rank", "pinv"]
__all__ += ["qr", "slogdet", "solve", "svd", "svdvals", "tensorinv", "tensorsolve"]


class EigResult(NamedTuple):
    eigenvalues: Tensor
    eigenvectors: Tensor


class QRResult(NamedTuple):
    Q: Tensor
    R: Tensor


class SlogdetResult(NamedTuple):
    sign: Tensor
    logabsdet: Tensor


class SVDResult(NamedTuple):
    U: Tensor
    S: Tensor
    Vh: Tensor


def _several_on_host(name: str, *operands: ArrayLike, **options: Any) -> tuple[Tensor, ...]:
    """The results of NumPy's function of this name."""
    tensors = as_tensors(*operands)
    check(lib.emc_profile_begin(f"LAPACK {name}, through NumPy".encode()))
    try:
        results = getattr(np.linalg, name)(*(tensor.numpy() for tensor in tensors), **options)
        return tuple(_to_device(each, tensors[0]) for each in (results if isinstance(results, tuple) else (results,)))
    finally:
        check(lib.emc_profile_end())


def _on_host(name: str, *operands: ArrayLike, **options: Any) -> Tensor:
    return _several_on_host(name, *operands, **options)[0]


def _to_device(result: Any, like: Tensor) -> Tensor:
    """NumPy gives 64 bits for integers, which the device may lack."""
    host = np.asarray(result)
    widest = default_dtype(PYTHON_TYPES[host.dtype.kind], like.device)
    tensor = as_tensor(host.astype(widest) if host.itemsize > widest.itemsize else host, like)
    tensor._is_result = True
    return tensor


def _adjoint(x: Tensor) -> Tensor:
    return x.conj().mT if x.ndim >= 2 else x


def cholesky(x: ArrayLike, /, *, upper: bool = False) -> Tensor:
    """The triangular factor of each positive definite matrix. Runs on the host."""
    factor = _on_host("cholesky", _adjoint(as_tensor(x)) if upper else x)
    return _adjoint(factor) if upper else factor


def cond(x: ArrayLike, p: Any = None) -> Tensor:
    """The condition number of each matrix, in the norm of order `p`. Runs on the host."""
    return _on_host("cond", x, p=p)


def det(x: ArrayLike, /) -> Tensor:
    """The determinant of each matrix. Runs on the host."""
    return _on_host("det", x)


def slogdet(x: ArrayLike, /) -> SlogdetResult:
    """The sign of each determinant, and the logarithm of its magnitude. Runs on the host."""
    return SlogdetResult(*_several_on_host("slogdet", x))


def _complex(x: Tensor) -> Tensor:
    return x.astype(np.promote_types(x.dtype, np.complex64), copy=False)


def eig(x: ArrayLike, /) -> EigResult:
    """The eigenvalues of each matrix, and its eigenvectors as columns. Both are always complex. Runs on the host."""
    return EigResult(*map(_complex, _several_on_host("eig", x)))


def eigvals(x: ArrayLike, /) -> Tensor:
    """The eigenvalues of each matrix, which are always complex. Runs on the host."""
    return _complex(_on_host("eigvals", x))


def eigh(x: ArrayLike, /, UPLO: str = "L") -> EigResult:
    """The ascending eigenvalues of each Hermitian matrix, and its eigenvectors as columns. Runs on the host."""
    return EigResult(*_several_on_host("eigh", x, UPLO=UPLO))


def eigvalsh(x: ArrayLike, /, UPLO: str = "L") -> Tensor:
    """The ascending eigenvalues of each Hermitian matrix. Runs on the host."""
    return _on_host("eigvalsh", x, UPLO=UPLO)


def inv(x: ArrayLike, /) -> Tensor:
    """The inverse of each matrix. Runs on the host."""
    return _on_host("inv", x)


def _tolerance(given: ArrayLike, x: Tensor) -> Any:
    """A relative tolerance on the host. The default is the standard's."""
    if given is not None:
        return np.asarray(given)
    return max(x.shape[-2:], default=1) * np.finfo(x.dtype if x.dtype.kind in "fc" else float).eps


def pinv(x: ArrayLike, /, rcond: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None) -> Tensor:
    """The pseudo-inverse of each matrix, less singular values up to `rtol` times the greatest. Runs on the host."""
    tensor = as_tensor(x)
    tolerance = _tolerance(rtol if rcond is None else rcond, tensor)
    return _on_host("pinv", tensor, rcond=tolerance, hermitian=hermitian)


def matrix_rank(x: ArrayLike, /, tol: ArrayLike = None, hermitian: bool = False, *, rtol: ArrayLike = None) -> Tensor:
    """How many singular values are above `tol`, or above `rtol` times the greatest. Runs on the host."""
    tensor = as_tensor(x)
    if tol is not None or rtol is None or tensor.ndim < 2:
        limit = None if tol is None else np.asarray(tol)
        return _on_host("matrix_rank", tensor, tol=limit, hermitian=hermitian)
    values = _on_host("svd", tensor, compute_uv=False, hermitian=hermitian)
    return (values > values[..., :1] * as_tensor(rtol, values)[..., None]).sum(-1)


def qr(x: ArrayLike, /, mode: str = "reduced") -> Any:
    """Each matrix as an orthonormal `Q` times an upper triangular `R`. Runs on the host."""
    factors = _several_on_host("qr", x, mode=mode)
    return factors[0] if mode == "r" else QRResult(*factors)


def svd(x: ArrayLike, /, full_matrices: bool = True, compute_uv: bool = True, hermitian: bool = False) -> Any:
    """Each matrix as `U`, its descending singular values `S`, and `Vh`. Runs on the host."""
    factors = _several_on_host("svd", x, full_matrices=full_matrices, compute_uv=compute_uv, hermitian=hermitian)
    return SVDResult(*factors) if compute_uv else factors[0]


def svdvals(x: ArrayLike, /) -> Tensor:
    """The descending singular values of each matrix. Runs on the host."""
    return _on_host("svd", x, compute_uv=False)


def solve(x1: ArrayLike, x2: ArrayLike, /) -> Tensor:
    """The `x` for which `x1 @ x` is `x2`, which is one vector or else matrices. Runs on the host."""
    a, b = as_tensors(x1, x2)
    # NumPy 1 takes a stack of matrices that has one axis fewer than `a` for vectors.
    columns = b[..., None] if b.ndim == 1 else b
    result = _on_host("solve", a, columns[(None,) * (a.ndim - columns.ndim)])
    return result[..., 0] if b.ndim == 1 else result


def lstsq(a: ArrayLike, b: ArrayLike, rcond: float | None = None) -> tuple[Tensor, ...]:
    """The least-squares solution, its squared residuals, and the rank and singular values of `a`. Runs on the host."""
    return _several_on_host("lstsq", a, b, rcond=rcond)


def tensorinv(a: ArrayLike, ind: int = 2) -> Tensor:
    """The inverse for `tensordot` over `ind` axes. Runs on the host."""
    return _on_host("tensorinv", a, ind=ind)


def tensorsolve(a: ArrayLike, b: ArrayLike, axes: Any = None) -> Tensor:
    """The `x` for which `tensordot(a, x, x.ndim)` is `b`. Runs on the host."""
    return _on_host("tensorsolve", a, b, axes=axes)
