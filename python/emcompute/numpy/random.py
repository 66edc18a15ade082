"""Random tensors, with the methods of NumPy's `Generator` but numbers of their own.

Each call takes the next stream of a counter-based generator, so the same seed and the same calls give the same tensors.
They are lazy, and take no memory inside a larger expression. They are not for cryptography.
"""

import math
import os
import threading
from typing import Any

import numpy as np

from .. import numpy as xp
from .._device import Device, DeviceLike
from .._errors import ArgumentError
from .._ffi import CData, lib
from .._tensor import ArrayLike, Tensor, first_tensor, is_number, make
from .._tensor_types import NO_TENSOR, as_dtype, as_shape, dtype_code, find_device, integer, normalize_axis, number
from ._results import deliver

__all__ = [
    "Generator",
    "choice",
    "default_rng",
    "exponential",
    "lognormal",
    "normal",
    "permutation",
    "rand",
    "randint",
    "randn",
    "random",
    "random_sample",
    "seed",
    "shuffle",
    "standard_exponential",
    "standard_normal",
    "uniform",
]

# One for all generators, so that they pickle as they are.
_lock = threading.Lock()


class Generator:
    """A source of random tensors on `device`, or on the default one. Threads may share it.

    `seed` is what `numpy.random.SeedSequence` takes, or one of those. `None` takes a new one from the system.
    A method's `dtype` is by default the device's widest, and its `device` that of its tensors, or else the generator's.
    """

    def __init__(self, seed: Any = None, *, device: DeviceLike = None) -> None:
        self._device = device
        self._reseed(seed)

    def _reseed(self, seed: Any) -> None:
        # NumPy imports `numpy.random` on first use, which a program that sets no seed is spared.
        words = (
            np.frombuffer(os.urandom(16), np.uint64) if seed is None else _sequence(seed).generate_state(2, np.uint64)
        )
        with _lock:
            self._seed, self._stream = map(int, words)

    def spawn(self, n_children: int) -> "list[Generator]":
        """New generators, which are independent of this one and of each other."""
        return [Generator(self._next_key(), device=self._device) for _ in range(n_children)]

    def _next_key(self) -> tuple[int, int]:
        with _lock:
            self._stream = (self._stream + 1) % (1 << 64)
            return self._seed, self._stream

    def _find_device(self, device: DeviceLike, *values: ArrayLike) -> Device:
        if device is None:
            like = first_tensor(values)
            device = self._device if like is None else like.device
        return find_device(device)

    def _floats(
        self, distribution: int, size: Any, dtype: Any, device: DeviceLike, *parameters: ArrayLike
    ) -> tuple[Tensor, list[Any]]:
        """Standard numbers, and then the parameters in their type."""
        found = self._find_device(device, *parameters)
        dtype = as_dtype(float if dtype is None else dtype, found)
        given = [value if is_number(value) else xp.asarray(value, dtype, device=found) for value in parameters]
        shape = _shape(size, given)
        arguments = (found._handle, dtype_code(dtype), shape, len(shape), distribution, self._next_key())
        return _drawn(size, lib.emc_tensor_random, found, *arguments), given

    def _standard(self, distribution: int, size: Any, dtype: Any, out: Tensor | None, device: DeviceLike) -> Tensor:
        if out is not None:
            if size is not None and as_shape(size) != out.shape:
                raise ArgumentError(f"`size` is {size}, but `out` has the shape {out.shape}")
            size, dtype, device = out.shape, out.dtype if dtype is None else dtype, self._find_device(device, out)
        return deliver(self._floats(distribution, size, dtype, device)[0], out)

    def random(
        self, size: Any = None, dtype: Any = None, out: Tensor | None = None, *, device: DeviceLike = None
    ) -> Tensor:
        """Floats from 0 up to, but not including, 1."""
        return self._standard(lib.EMC_DISTRIBUTION_UNIFORM, size, dtype, out, device)

    def standard_normal(
        self, size: Any = None, dtype: Any = None, out: Tensor | None = None, *, device: DeviceLike = None
    ) -> Tensor:
        """Normal numbers with a mean of 0 and a variance of 1."""
        return self._standard(lib.EMC_DISTRIBUTION_NORMAL, size, dtype, out, device)

    def standard_exponential(
        self, size: Any = None, dtype: Any = None, *, out: Tensor | None = None, device: DeviceLike = None
    ) -> Tensor:
        """Exponential numbers with a mean of 1."""
        return self._standard(lib.EMC_DISTRIBUTION_EXPONENTIAL, size, dtype, out, device)

    def uniform(
        self,
        low: ArrayLike = 0.0,
        high: ArrayLike = 1.0,
        size: Any = None,
        *,
        dtype: Any = None,
        device: DeviceLike = None,
    ) -> Tensor:
        """Floats from `low` up to `high`. As in NumPy, rounding can give `high` itself."""
        fractions, (low, high) = self._floats(lib.EMC_DISTRIBUTION_UNIFORM, size, dtype, device, low, high)
        span = high - low
        if is_number(span) and not abs(span) <= float(np.finfo(fractions.dtype).max):
            raise ArgumentError(f"the range from {low} to {high} is not finite in {fractions.dtype}")
        return xp.add(fractions * span, low)

    def normal(
        self,
        loc: ArrayLike = 0.0,
        scale: ArrayLike = 1.0,
        size: Any = None,
        *,
        dtype: Any = None,
        device: DeviceLike = None,
    ) -> Tensor:
        """Normal numbers with the mean `loc` and the standard deviation `scale`."""
        _check_scale(scale)
        standard, (loc, scale) = self._floats(lib.EMC_DISTRIBUTION_NORMAL, size, dtype, device, loc, scale)
        return xp.add(standard * scale, loc)

    def lognormal(
        self,
        mean: ArrayLike = 0.0,
        sigma: ArrayLike = 1.0,
        size: Any = None,
        *,
        dtype: Any = None,
        device: DeviceLike = None,
    ) -> Tensor:
        """Numbers whose logarithms are normal."""
        return xp.exp(self.normal(mean, sigma, size, dtype=dtype, device=device))

    def exponential(
        self, scale: ArrayLike = 1.0, size: Any = None, *, dtype: Any = None, device: DeviceLike = None
    ) -> Tensor:
        """Exponential numbers with the mean `scale`."""
        _check_scale(scale)
        standard, (scale,) = self._floats(lib.EMC_DISTRIBUTION_EXPONENTIAL, size, dtype, device, scale)
        return xp.multiply(standard, scale)

    def integers(
        self,
        low: ArrayLike,
        high: ArrayLike = None,
        size: Any = None,
        dtype: Any = None,
        endpoint: bool = False,
        *,
        device: DeviceLike = None,
    ) -> Tensor:
        """Integers from `low` up to `high`, or from 0 up to `low`. The end is included only with `endpoint`."""
        low, high = (0, low) if high is None else (low, high)
        found = self._find_device(device, low, high)
        low, high = (_bound(value, found) for value in (low, high))
        if is_number(high) and high == 1 << 64 and not endpoint:
            # C has no such number.
            high, endpoint = high - 1, True
        shape, code = _shape(size, [low, high]), dtype_code(int if dtype is None else dtype, found)
        bounds = [[(NO_TENSOR, number(value)) if is_number(value) else (value._handle,)] for value in (low, high)]
        arguments = (found._handle, code, shape, len(shape), *bounds, bool(endpoint), self._next_key())
        return _drawn(size, lib.emc_tensor_random_integers, found, *arguments)

    def _distinct(self, population: int, count: int, device: Device) -> Tensor:
        arguments = (device._handle, dtype_code(int, device), population, count, self._next_key())
        return make(lib.emc_tensor_random_permutation, device, *arguments)

    def permutation(self, x: ArrayLike, axis: int = 0, *, device: DeviceLike = None) -> Tensor:
        """A copy of `x` in a random order along an axis. An integer stands for `arange(x)`."""
        found = self._find_device(device, x)
        source, count = _population(x, axis, found)
        order = self._distinct(count, count, found)
        return order if source is None else xp.take(source, order, axis=axis)

    def shuffle(self, x: Any, axis: int = 0) -> None:
        """Puts a tensor, a NumPy array or a list in a random order, in place."""
        if isinstance(x, list) and axis == 0:
            x[:] = [x[at] for at in self.permutation(len(x)).numpy()]
        elif isinstance(x, np.ndarray):
            x[...] = x.take(self.permutation(x.shape[normalize_axis(axis, x.ndim)]).numpy(), axis)
        elif isinstance(x, Tensor):
            normalize_axis(axis, x.ndim)
            x[...] = self.permutation(x, axis)
        else:
            raise ArgumentError(
                f"a {type(x).__name__} cannot be shuffled in place along axis {axis}; use permutation()"
            )

    def choice(
        self,
        a: ArrayLike,
        size: Any = None,
        replace: bool = True,
        p: ArrayLike = None,
        axis: int = 0,
        shuffle: bool = True,  # noqa: ARG002
        *,
        device: DeviceLike = None,
    ) -> Tensor:
        """A sample of `a` along an axis, with the probabilities `p` or equal ones. An integer stands for `arange(a)`.

        The sample is always in a random order. The call waits to check `p`.
        """
        found = self._find_device(device, a, p)
        source, population = _population(a, axis, found)
        shape = _shape(size, [])
        count = math.prod(shape)
        if count and not population:
            raise ArgumentError(f"{count} elements cannot be drawn from none")
        if p is not None:
            picks = self._weighted(_probabilities(p, population, found), count, replace)
        elif replace:
            picks = self.integers(population, size=count, device=found)
        else:
            picks = self._distinct(population, count, found)
        picks = picks[0] if size is None else xp.reshape(picks, shape)
        return picks if source is None else xp.take(source, picks, axis=axis)

    def _weighted(self, p: Tensor, count: int, replace: bool) -> Tensor:
        if replace:
            # Sums that are grouped differently may round differently. This keeps them in order, and level at a zero.
            ends = xp.maximum.accumulate(xp.where(p > 0, xp.cumulative_sum(p), 0))
            return xp.searchsorted(ends, self.random(count, device=p.device) * ends[-1], side="right")
        possible = int(xp.count_nonzero(p))
        if count > possible:
            raise ArgumentError(f"{count} distinct elements cannot be drawn, as only {possible} have a chance")
        # The first to arrive, if each waits for an exponential time with its probability as the rate.
        return xp.argsort(self.standard_exponential(p.shape, device=p.device) / xp.abs(p))[:count]


def _sequence(seed: Any) -> "np.random.SeedSequence":
    try:
        return seed if isinstance(seed, np.random.SeedSequence) else np.random.SeedSequence(seed)
    except (TypeError, ValueError):
        raise ArgumentError(f"a seed is None, or one or more integers that are not negative, not {seed!r}") from None


def _drawn(size: Any, function: CData, device: Device, *arguments: object) -> Tensor:
    result = make(function, device, *arguments)
    result._is_result = size is None
    return result


def _shape(size: Any, parameters: list[Any]) -> tuple[int, ...]:
    shapes = [value.shape for value in parameters if not is_number(value)]
    if size is None:
        return np.broadcast_shapes(*shapes)
    shape = as_shape(size)
    if shapes and np.broadcast_shapes(shape, *shapes) != shape:
        raise ArgumentError(f"parameters with the shapes {shapes} do not broadcast to the size {shape}")
    return shape


def _check_scale(scale: ArrayLike) -> None:
    """One that is on a device is not checked, as that would wait for it."""
    if first_tensor((scale,)) is None and (scale < 0 if is_number(scale) else np.any(np.less(scale, 0))):
        raise ArgumentError(f"a scale cannot be negative, but it is {np.min(scale)}")


def _bound(value: ArrayLike, device: Device) -> Any:
    """One number stays on the host, where it is checked with no wait."""
    if is_number(value) or isinstance(value, np.generic):
        return int(value)
    return xp.asarray(value, device=device)


def _population(a: ArrayLike, axis: int, device: Device) -> tuple[Tensor | None, int]:
    """What to draw from, unless that is `arange(a)`, and its length."""
    if np.isscalar(a) or getattr(a, "shape", None) == ():
        count = integer(a, "the size of a population")
        if count < 0:
            raise ArgumentError(f"the size of a population cannot be negative, but it is {count}")
        return None, count
    source = xp.asarray(a, device=device)
    return source, source.shape[normalize_axis(axis, source.ndim)]


def _probabilities(p: ArrayLike, count: int, device: Device) -> Tensor:
    given = xp.asarray(p, device=device)
    if given.shape != (count,):
        raise ArgumentError(f"`p` has the shape {given.shape}, but there are {count} elements to draw from")
    widest = xp.astype(given, as_dtype(float, device))
    total, least = float(xp.sum(widest)), float(xp.min(widest, initial=0))
    if least < 0:
        raise ArgumentError(f"a probability cannot be negative, but `p` holds {least}")
    if not abs(total - 1) <= math.sqrt(np.finfo(given.dtype if given.dtype.kind == "f" else widest.dtype).eps):
        raise ArgumentError(f"the probabilities in `p` add up to {total}, not 1")
    return widest


def default_rng(seed: Any = None, *, device: DeviceLike = None) -> Generator:
    """A new `Generator`, or `seed` if it is one."""
    return seed if isinstance(seed, Generator) else Generator(seed, device=device)


# NumPy's older functions, which share one generator.
_shared = Generator()
choice, exponential, lognormal, normal = _shared.choice, _shared.exponential, _shared.lognormal, _shared.normal
permutation, shuffle, uniform, randint = _shared.permutation, _shared.shuffle, _shared.uniform, _shared.integers
random = random_sample = _shared.random
standard_exponential, standard_normal = _shared.standard_exponential, _shared.standard_normal


def seed(seed: Any = None) -> None:
    """Seeds the generator that this module's functions share."""
    _shared._reseed(seed)


def rand(*shape: int, dtype: Any = None, device: DeviceLike = None) -> Tensor:
    """Floats from 0 up to, but not including, 1."""
    return random(shape or None, dtype, device=device)


def randn(*shape: int, dtype: Any = None, device: DeviceLike = None) -> Tensor:
    """Normal numbers with a mean of 0 and a variance of 1."""
    return standard_normal(shape or None, dtype, device=device)
