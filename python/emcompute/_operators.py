"""Refuses the operators that Python would answer from an object's identity, and not from its elements."""

from collections.abc import Sized
from numbers import Number
from typing import NoReturn

import numpy as np

from ._errors import ArgumentError


class NoOperators:
    """The base of what stands for elements on a device. It is hashable, and equal to itself."""

    def _refuse(self, operator: str) -> NoReturn:
        name = type(self).__name__
        raise ArgumentError(
            f"{operator} does not work on the elements of an emcompute.{name}; "
            "read them with .numpy(), or compute on the device with emcompute.chain() or emcompute.numpy"
        )

    def __bool__(self) -> bool:
        self._refuse("bool()")

    def __eq__(self, other: object) -> bool:
        if other is self:
            return True
        is_text = isinstance(other, (str, bytes))
        if isinstance(other, (NoOperators, Number, np.generic, Sized)) and not is_text:
            self._refuse("comparing, other than by `is`,")
        return NotImplemented

    __hash__ = object.__hash__

    def _in_place(self, _other: object) -> NoReturn:
        # Python would fall back on the other operand's method, and bind the name to a new NumPy array.
        self._refuse("assigning with an operator such as +=")

    __iadd__ = __isub__ = __imul__ = __imatmul__ = __itruediv__ = __ifloordiv__ = __imod__ = __ipow__ = _in_place
    __ilshift__ = __irshift__ = __iand__ = __ior__ = __ixor__ = _in_place
