"""The C library, and conversions of plain values to and from it."""

import ctypes
import importlib
import operator
from typing import Any, TypeAlias

from ._errors import ArgumentError

# The build generates this module from the Rust source, so it has no types to check against.
_native = importlib.import_module("._native", __package__)
ffi: Any = _native.ffi
lib: Any = _native.lib

CData: TypeAlias = Any


def descriptor(name: str, /, **fields: object) -> CData:
    """A pointer to a new C struct that starts with `struct_size`. It does not keep its fields' memory alive."""
    return ffi.new(f"{name} *", {"struct_size": ffi.sizeof(name), **fields})


def c_string(text: object, what: str) -> CData:
    """`text` as UTF-8 that lives as long as the result."""
    if not isinstance(text, str):
        raise ArgumentError(f"{what} must be a str, not {type(text).__name__}")
    if "\0" in text:
        raise ArgumentError(f"{what} holds a NUL character; if it comes from a file, save that as UTF-8")
    try:
        return ffi.new("char[]", text.encode())
    except UnicodeEncodeError as error:
        raise ArgumentError(f"{what} is not valid text: {error}") from None


def from_c_string(pointer: CData) -> str:
    return str(ffi.string(pointer), "utf-8", "replace")


def enum_name(enum: str, value: int) -> str:
    """The name of a C enum's value without its prefix, in lower case."""
    return str(ffi.typeof(enum).elements[value]).lower().removeprefix(f"{enum}_")


def unsigned(value: Any, what: str, bits: int = 64) -> int:
    """`value`, if it is an integer that an unsigned C type of that width holds."""
    try:
        number = operator.index(value)
    except TypeError:
        raise ArgumentError(f"{what} must be an integer, not {type(value).__name__}") from None
    if number >> bits:
        raise ArgumentError(f"{what} must be between 0 and {(1 << bits) - 1}, not {number}")
    return number


def choose(choices: dict[Any, Any], given: object, what: str) -> Any:
    """The value of an option that is given by its name."""
    if not isinstance(given, str | None) or given not in choices:
        raise ArgumentError(f"{what} is {given!r}, and must be one of {', '.join(map(repr, choices))}")
    return choices[given]


def keep_past_exit(value: object) -> None:
    """Stops the interpreter's shutdown from freeing something that the library's threads may still use."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))
