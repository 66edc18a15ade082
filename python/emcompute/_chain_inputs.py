"""The arrays and numbers that a chain reads."""

import math

import numpy as np

from ._buffer import Buffer
from ._device import Device, DeviceLike, get_device
from ._dtypes import SCALAR_DTYPES, DType, Shape
from ._errors import LayoutError
from ._ffi import CData, c_string, ffi, unsigned
from ._host import HostArray, contiguous, converted, pointer

_TYPES = {dtype: ty for ty, dtype in SCALAR_DTYPES.items() if dtype.kind == "f" or dtype.itemsize >= 4}
_INDEX = np.dtype(np.uint32)

_Array = HostArray | Buffer | range


def scalar_type(dtype: DType, what: str = "the result") -> int:
    """The `emc_scalar` of a dtype that chains take."""
    if dtype not in _TYPES:
        choices = ", ".join(map(str, _TYPES))
        raise LayoutError(f"{what} is {dtype}, but a chain takes {choices}; convert it with .astype()")
    return _TYPES[dtype]


def _array(value: object, what: str) -> _Array:
    if isinstance(value, Buffer) or (isinstance(value, range) and (value.start, value.step) == (0, 1)):
        return value
    return converted(value, None, what)


def _layout(array: _Array) -> tuple[Shape, DType]:
    if isinstance(array, range):
        return (unsigned(max(array.stop, 0), "the range's end"),), _INDEX
    return array.shape, array.dtype


def _number_type(value: object, source: DType) -> DType | None:
    """The type of a number or a tuple of them, or None for anything else. As in NumPy, Python's own adapt."""
    parts = value if isinstance(value, tuple) else (value,)
    if not all(isinstance(part, (int, float, np.generic)) for part in parts):
        return None
    if typed := [part for part in parts if isinstance(part, np.generic)]:
        return np.result_type(*typed)
    return np.dtype(np.float32) if source.kind != "f" and any(isinstance(part, float) for part in parts) else source


class Inputs:
    """All of a chain but its steps. Arrays are kept by reference, and numbers by value."""

    def __init__(self, source: object, names: dict[str, object], helpers: str, device: DeviceLike) -> None:
        first = _array(source, "the source")
        self.shape, self.dtype = _layout(first)
        self.size = math.prod(self.shape)
        self.dtypes = {"x": self.dtype}
        self._arrays: list[tuple[_Array, dict[str, object]]] = [
            (first, {"type": scalar_type(self.dtype, "the source")})
        ]
        self._scalars: list[dict[str, object]] = []
        for name, value in names.items():
            self._add(name, value)
        implied = next((array.device for array, _ in self._arrays if isinstance(array, Buffer)), None)
        self.device: Device = get_device(implied if device is None else device)
        self._fields = {
            "helpers": c_string(helpers, "`helpers`"),
            "scalars": ffi.new("emc_chain_scalar[]", self._scalars),
            "scalar_count": len(self._scalars),
        }

    def _add(self, name: str, value: object) -> None:
        what = f"`{name}`"
        number_type = _number_type(value, self.dtype)
        array = _array(value, what) if number_type is None else converted(np.array(value), number_type, what)
        shape, dtype = _layout(array)
        fields = {"name": c_string(name, "a name"), "type": scalar_type(dtype, what)}
        if isinstance(array, np.ndarray) and (number_type is not None or (self.shape and not shape)):
            if not array.size:
                raise LayoutError(f"{what} is an empty tuple, but a vector has two to four numbers")
            self._scalars.append({**fields, "value": pointer(array.tobytes()), "components": array.size})
        elif shape == self.shape:
            self._arrays.append((array, fields))
            self.dtypes[name] = dtype
        else:
            raise LayoutError(f"{what} has the shape {shape}, but the source has {self.shape}")

    def describe(self, *, with_data: bool) -> tuple[dict[str, CData], object]:
        """Fields of `emc_chain_desc`, and memory that they point to. Without data, every array is empty."""
        arrays = [{**fields, **self._place(array)} if with_data else fields for array, fields in self._arrays]
        others = ffi.new("emc_chain_array[]", arrays[1:])
        fields = {"device": self.device._handle, "source": arrays[0], "arrays": others, "array_count": len(others)}
        return fields | self._fields, arrays

    def _place(self, array: _Array) -> dict[str, object]:
        if isinstance(array, range):
            return {"indices": True, "count": self.size}
        if isinstance(array, Buffer):
            return {"buffer": array._handle, "offset": array._offset, "count": array.size}
        return {"data": pointer(contiguous(array)), "count": array.size}
