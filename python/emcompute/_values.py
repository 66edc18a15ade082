"""Packs Python numbers, tuples and dicts with WGSL's padding."""

import dataclasses
import operator
import reprlib
import struct
from collections.abc import Callable, Mapping, Sequence
from math import fabs
from typing import Any, TypeAlias

import numpy as np

from ._dtypes import DType, Type, fits
from ._errors import LayoutError, NumberError
from ._numbers import advice, are_safe, is_held, safe_sizes

Packer: TypeAlias = Callable[[Any], bytes]

_CODES = {"f2": "e", "f4": "f", "f8": "d", "i2": "h", "i4": "i", "i8": "q", "u2": "H", "u4": "I", "u8": "Q"}


class _Misfit(Exception):
    """A reason, and the path to the part of the value that it is about."""

    def __init__(self, reason: str, path: str = "", kind: type[LayoutError] = LayoutError) -> None:
        self.reason, self.path, self.kind = reason, path, kind


# What a packer may raise.
MISFITS = (_Misfit, struct.error, OverflowError, TypeError)


def _within(path: str, type: Type, value: object, error: Exception) -> _Misfit:
    if isinstance(error, _Misfit):
        return _Misfit(error.reason, path + error.path, error.kind)
    return _Misfit(
        f"is {type.name}, which cannot hold {reprlib.repr(value)}{advice(value, type.scalar)}", path, NumberError
    )


def explain(name: str, type: Type, value: object, error: Exception) -> LayoutError:
    """The exception for one of `MISFITS` that packing `value` raised."""
    misfit = _within(name, type, value, error)
    return misfit.kind(f"`{misfit.path}` {misfit.reason}")


def packer(type: Type, padding: int = 0) -> Packer:
    """A function from a Python value to the bytes of a `type`, followed by `padding` zeros."""
    if type.scalar is not None:
        return number_packer(type.scalar, padding)
    if type.element:
        return _list_packer(type, type.element, padding)
    if type.members:
        return _struct_packer(type, padding)
    raise LayoutError(f"{type.name} cannot be made from a Python value")


def _code(dtype: DType) -> str:
    return _CODES[dtype.str[1:]]


def number_packer(dtype: DType, padding: int = 0) -> Packer:
    """The same for one number."""
    layout = struct.Struct(f"={_code(dtype)}{padding}x")
    pack, numpy_bool = layout.pack, np.bool_
    if dtype.kind != "f":
        return lambda value: pack(bool(value) if value.__class__ is numpy_bool else value)
    low, high = safe_sizes(dtype)

    def pack_float(value: Any) -> bytes:
        packed = pack(value)
        if value and not low < fabs(value) < high and not is_held(value, layout.unpack(packed)[0]):
            raise OverflowError
        return packed

    return pack_float


def _is_list(value: Any) -> bool:
    if isinstance(value, (tuple, list)):
        return True
    if isinstance(value, np.ndarray):
        return value.ndim > 0
    return isinstance(value, Sequence) and not isinstance(value, (str, bytes, bytearray))


def _list_packer(type: Type, element: Type, padding: int) -> Packer:
    pack_element = packer(element, type.stride - element.size)
    zeros = bytes(padding)
    code = element.scalar is not None and element.size == type.stride and _code(element.scalar)
    sizes = safe_sizes(element.scalar) if element.scalar is not None and element.scalar.kind == "f" else None

    def pack(value: Any) -> bytes:
        if code and value.__class__ in (tuple, list):
            try:
                if sizes is None or are_safe(value, *sizes):
                    return struct.pack(f"={type.count or len(value)}{code}", *value) + zeros
            except MISFITS:
                pass  # One by one, they either fit or show which does not.
        if not _is_list(value) or (type.count and len(value) != type.count):
            parts = f"{type.count or 'any number of'} {'columns' if type.kind == 'matrix' else 'values'}"
            raise _Misfit(f"is {type.name}, which takes a sequence of {parts}, not {reprlib.repr(value)}")
        # Integers of the other sign are converted one by one, which checks their values.
        is_exact = isinstance(value, np.ndarray) and (value.dtype.kind not in "iu" or value.dtype == type.only_scalar)
        if is_exact and fits(type, value.dtype, value.shape):
            return bytes(value.tobytes()) + zeros
        packed: list[bytes] = []
        try:
            for item in value:
                packed.append(pack_element(item))
        except MISFITS as error:
            raise _within(f"[{len(packed)}]", element, item, error) from None
        return b"".join(packed) + zeros

    return pack


def _as_mapping(type: Type, value: Any) -> Mapping[str, object]:
    """Whatever has names goes by them, so that fields in another order are not mixed up."""
    if isinstance(value, Mapping):
        return value
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    names = value.dtype.names if isinstance(value, np.void) else getattr(value, "_fields", None)
    if names:
        return dict(zip(names, value, strict=True))
    names = [member.name for member in type.members]
    if _is_list(value) and len(value) == len(names):
        return dict(zip(names, value, strict=True))
    raise _Misfit(f"is {type.name}, which takes a dict or a tuple of {', '.join(names)}, not {reprlib.repr(value)}")


def _struct_packer(type: Type, padding: int) -> Packer:
    last = type.members[-1]
    end = last.offset + last.type.size if type.is_runtime_sized else type.size + padding
    ends = [*(member.offset for member in type.members[1:]), end]
    parts = [
        (member.name, member.type, packer(member.type, end - member.offset - member.type.size))
        for member, end in zip(type.members, ends, strict=True)
    ]
    order = [member.name for member in type.members]
    names = set(order)

    def pack(value: Any) -> bytes:
        if value.__class__ is tuple and len(value) == len(order):
            value = dict(zip(order, value, strict=False))
        elif value.__class__ is not dict:
            value = _as_mapping(type, value)
        if value.keys() != names:
            problems = [f"`{name}` is missing" for name in order if name not in value]
            problems += [f"it has no member `{name}`" for name in value if name not in names]
            raise _Misfit(f"is {type.name}: {', '.join(problems)}")
        packed = b""
        for name, member, pack_member in parts:
            try:
                packed += pack_member(value[name])
            except MISFITS as error:
                raise _within(f".{name}", member, value[name], error) from None
        return packed

    codes = [
        f"{_code(member.type.scalar)}{end - member.offset - member.type.size}x"
        for member, end in zip(type.members, ends, strict=True)
        if member.type.scalar is not None
    ]
    return _all_at_once(type, "".join(codes), pack) if len(codes) == len(order) > 1 else pack


def _all_at_once(type: Type, layout: str, one_by_one: Packer) -> Packer:
    """For a struct of plain numbers, as most parameters are. Whatever this cannot pack is left to `one_by_one`."""
    names, scalars = [member.name for member in type.members], [member.type.dtype() for member in type.members]
    floats = [(at, *safe_sizes(scalar)) for at, scalar in enumerate(scalars) if scalar.kind == "f"]
    pack_all, in_order, count = struct.Struct(f"={layout}").pack, operator.itemgetter(*names), len(names)

    def pack(value: Any) -> bytes:
        try:
            numbers = in_order(value) if value.__class__ is dict and len(value) == count else value
            if numbers.__class__ is tuple:
                packed = pack_all(*numbers)
                for at, low, high in floats:
                    if numbers[at] and not low < fabs(numbers[at]) < high:
                        break
                else:
                    return packed
        except (KeyError, *MISFITS):
            pass
        return one_by_one(value)

    return pack
