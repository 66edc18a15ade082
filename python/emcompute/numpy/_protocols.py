"""How NumPy reaches a tensor: its functions stay on the device, and only a request moves data."""

from collections.abc import Callable, Iterable
from functools import cache
from types import ModuleType
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from .. import numpy as xp
from .._errors import ArgumentError
from .._host import HostArray
from .._tensor import Tensor, is_operand
from ._info import API_VERSIONS

# NumPy hands these to the tensor that is their `like`, and it gives them its device.
_CREATING = {"arange", "array", "asanyarray", "asarray", "ascontiguousarray", "asfortranarray", "empty", "eye", "full"}
_CREATING |= {"fromfunction", "identity", "ones", "tri", "zeros"}
# Writing a file is a request for the elements.
_SAVING = {np.save, np.savetxt, np.savez, np.savez_compressed}


@cache
def _find(module: str, name: str) -> Any:
    """Our function for one of NumPy's."""
    found: Any = xp
    for part in (*module.split(".")[1:], name):
        found = getattr(found, part, None)
    if found is None:
        raise ArgumentError(f"emcompute.numpy lacks {module}.{name}; to run it on the host, pass np.asarray(tensor)")
    return found


def _on_host(value: Any) -> Any:
    return value.numpy() if isinstance(value, Tensor) else value


def array_function(
    self: Tensor, func: Callable[..., Any], types: Iterable[type], args: tuple[Any, ...], kwargs: dict[str, Any]
) -> Any:
    if not all(issubclass(kind, (Tensor, np.ndarray)) for kind in types):
        return NotImplemented
    if func in _SAVING:
        return func(*map(_on_host, args), **{name: _on_host(value) for name, value in kwargs.items()})
    if func.__name__ in _CREATING:
        kwargs = {"device": self._device, **kwargs}
    return _find(func.__module__, func.__name__)(*args, **kwargs)


def array_ufunc(self: Tensor, ufunc: np.ufunc, method: str, /, *inputs: Any, **kwargs: Any) -> Any:
    for value in inputs:
        if not is_operand(value) and hasattr(value, "__array_ufunc__"):
            return NotImplemented
    function = _find("numpy", ufunc.__name__)
    if method == "__call__" and not kwargs:
        return function(*inputs)
    if not hasattr(function, method):
        raise ArgumentError(f"emcompute.numpy lacks {ufunc.__name__}.{method}; pass np.asarray(tensor)")
    if len(kwargs.get("out", ())) == 1:
        kwargs["out"] = kwargs["out"][0]
    return getattr(function, method)(*inputs, **kwargs)


def array_namespace(self: Tensor, /, *, api_version: str | None = None) -> ModuleType:
    if api_version is not None and api_version not in API_VERSIONS:
        raise ArgumentError(f"{api_version!r} is not one of the standard's versions, {', '.join(API_VERSIONS)}")
    return xp


def array(self: Tensor, dtype: DTypeLike | None = None, copy: bool | None = None) -> HostArray:
    if copy is False:
        raise ArgumentError("a tensor is on a device, so a NumPy array of it is always a copy")
    return np.asarray(self.numpy(), dtype)
