"""Which numbers a float type holds.

An integer must stay exact. Any other number may be rounded by 1%, which only the smallest of a type ever need.
"""

from collections.abc import Iterable
from functools import cache
from math import fabs
from numbers import Integral
from typing import Any

import numpy as np

from ._dtypes import DType


@cache
def safe_sizes(dtype: DType) -> tuple[float, float]:
    """The type holds zero and every number whose size lies between these."""
    info = np.finfo(dtype)
    return float(info.smallest_normal), 2.0 ** (info.nmant + 1)


def are_safe(values: Iterable[Any], low: float, high: float) -> bool:
    """A quick test against `safe_sizes`. Other numbers may be held too."""
    for value in values:  # noqa: SIM110 - A generator would take twice as long, on every launch.
        if value and not low < fabs(value) < high:
            return False
    return True


def is_held(value: Any, stored: complex) -> bool:
    """Whether `stored`, which a float type made of `value`, still stands for it."""
    if isinstance(value, Integral):
        return stored == int(value)
    return not abs(stored - complex(value)) > abs(complex(value)) / 100


def advice(value: object, dtype: DType | None) -> str:
    """The end of a message that `dtype` cannot hold `value`."""
    if dtype is None or dtype.kind not in "fc" or not isinstance(value, (int, float)):
        return ""
    if abs(value) > float(np.finfo(dtype).max):
        return f"; its largest number is {np.finfo(dtype).max}"
    if isinstance(value, int):
        return " exactly; pass a float to have it rounded"
    return f"; it keeps its precision down to {np.finfo(dtype).smallest_normal}, so pass 0.0 or use a wider type"
