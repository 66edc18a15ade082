"""WGSL types, and the NumPy dtypes with the same layout."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeAlias

import numpy as np

from ._errors import LayoutError
from ._ffi import lib

DType: TypeAlias = np.dtype[Any]
Shape: TypeAlias = tuple[int, ...]

# By `emc_scalar`.
SCALAR_DTYPES: dict[int, DType] = {
    lib.EMC_SCALAR_F16: np.dtype("f2"),
    lib.EMC_SCALAR_F32: np.dtype("f4"),
    lib.EMC_SCALAR_F64: np.dtype("f8"),
    lib.EMC_SCALAR_I16: np.dtype("i2"),
    lib.EMC_SCALAR_I32: np.dtype("i4"),
    lib.EMC_SCALAR_I64: np.dtype("i8"),
    lib.EMC_SCALAR_U16: np.dtype("u2"),
    lib.EMC_SCALAR_U32: np.dtype("u4"),
    lib.EMC_SCALAR_U64: np.dtype("u8"),
}
# By `emc_dtype`.
DTYPES: dict[int, DType] = {
    code: np.dtype(name)
    for code, name in enumerate(("?", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8", "c8", "c16"), 1)
}
# Each pair is a dtype that the library takes, and the one that the WGSL has.
_ALIKE = {
    (given, wanted)
    for given_scalar, given in SCALAR_DTYPES.items()
    for wanted_scalar, wanted in SCALAR_DTYPES.items()
    if lib.emc_scalar_stands_for(given_scalar, wanted_scalar)
}


@dataclass(frozen=True)
class Member:
    """A member of a WGSL struct."""

    name: str
    offset: int
    type: "Type"


@dataclass(frozen=True, repr=False, eq=False)
class Type:
    """A WGSL type with its memory layout.

    `kind` is "scalar", "vector", "matrix", "array", "struct" or "opaque". A vector, a matrix or an array is `count`
    of `element`, `stride` bytes apart; a matrix's elements are its columns, and a runtime-sized array counts 0.
    """

    name: str
    kind: str
    size: int
    scalar: DType | None = None
    element: "Type | None" = None
    count: int = 0
    stride: int = 0
    members: tuple[Member, ...] = ()

    def __repr__(self) -> str:
        return f"<WGSL {self.name}>"

    @cached_property
    def is_runtime_sized(self) -> bool:
        """Whether it is, or ends with, a runtime-sized array."""
        return self.members[-1].type.is_runtime_sized if self.members else self.kind == "array" and not self.count

    @cached_property
    def only_scalar(self) -> DType | None:
        """The type of its first number, if that stands for all of them."""
        if self.element:
            return self.element.only_scalar
        scalars = [member.type.only_scalar for member in self.members]
        return scalars[0] if scalars and all((scalars[0], other) in _ALIKE for other in scalars) else self.scalar

    @cached_property
    def is_dense(self) -> bool:
        """Whether it has no padding."""
        if self.element:
            return self.element.is_dense and self.element.size == self.stride
        filled = sum(member.type.size for member in self.members if member.type.is_dense)
        return not self.members or filled == self.size

    def dtype(self, length: int = 0) -> DType:
        """The dtype of one whole value, with `length` elements in a runtime-sized array."""
        if self.scalar is not None:
            return self.scalar
        if self.element:
            element = self.element_dtype
            return np.dtype((element.base, (self.count or length, *element.shape)))
        if not self.members:
            raise LayoutError(f"{self.name} has no layout in memory")
        formats = [member.type.dtype(length) for member in self.members]
        offsets = [member.offset for member in self.members]
        size = offsets[-1] + formats[-1].itemsize if self.is_runtime_sized else self.size
        names = [member.name for member in self.members]
        return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})

    @cached_property
    def element_dtype(self) -> DType:
        """The dtype of an array's elements, where a `vec3` has a fourth, unused number. Otherwise its own."""
        if self.element is None:
            return self.dtype()
        dtype = self.element.dtype()
        if self.element.kind == "vector":
            return np.dtype((dtype.base, (self.stride // dtype.base.itemsize,)))
        return dtype


def _same_layout(given: DType, wanted: DType) -> bool:
    """Whether each of `wanted`'s fields is in `given` under the same name. Others may fill the padding."""
    if given.itemsize != wanted.itemsize:
        return False
    fields, wanted_fields = given.base.fields, wanted.base.fields
    if fields is None or wanted_fields is None:
        is_alike = (given.base, wanted.base) in _ALIKE
        return is_alike and given.shape[-1:] in (wanted.shape[-1:], (math.prod(wanted.shape),))
    return given.shape == wanted.shape and all(
        name in fields and fields[name][1] == offset and _same_layout(fields[name][0], dtype)
        for name, (dtype, offset, *_) in wanted_fields.items()
    )


def _numbers_fit(type: Type, shape: Shape) -> bool:
    """Whether an array of `type`'s own kind of number is shaped so that each lands where it was meant to."""
    if type.members and type.is_runtime_sized:
        return type.is_dense and len(shape) == 1
    unit = type.element_dtype if type.kind == "array" else type.dtype()
    scalar = type.only_scalar
    assert scalar is not None
    count = unit.itemsize // scalar.itemsize
    if not type.is_dense:
        rows = unit.shape if unit.base == scalar else (count,)
        return shape[-len(rows) :] == rows
    if len(unit.shape) == 2 and shape[-2:] == unit.shape[::-1] != unit.shape:
        return False
    if len(shape) < 2 or shape[-1] % count == 0:
        return True
    return any(math.prod(shape[axis:]) == count for axis in range(len(shape)))


def fits(type: Type, dtype: DType, shape: Shape) -> bool:
    """Whether the bytes of a C-ordered array mean the same as a `type`. The library checks a runtime-sized length."""
    if not type.is_runtime_sized and dtype.itemsize * math.prod(shape) != type.size:
        return False
    if dtype.kind == "c" and dtype.isnative and type.kind == "array" and type.stride >= dtype.itemsize:
        dtype, shape = np.dtype(f"f{dtype.itemsize // 2}"), (*shape, 2)
    if len(type.members) == 1 and type.members[0].type.size == type.size and fits(type.members[0].type, dtype, shape):
        return True
    if dtype.fields is None:
        return (dtype, type.only_scalar) in _ALIKE and _numbers_fit(type, shape)
    if type.element:
        return _same_layout(dtype, type.element_dtype.base)
    if not type.is_runtime_sized:
        return _same_layout(dtype, type.dtype())
    tail = type.members[-1]
    length = max(dtype.itemsize - tail.offset, 0) // tail.type.stride
    return math.prod(shape) == 1 and _same_layout(dtype, type.dtype(length))
