"""New arrays in the memory of those that were dropped, since fresh pages cost more than the transfer into them."""

import math
from collections import deque

import numpy as np

from ._dtypes import DType, Shape
from ._ffi import CData, ffi
from ._host import HostArray, pointer

# The allocator reuses smaller blocks by itself. With the two spares, at most 256 MiB are kept.
_SMALLEST, _LARGEST = 4 << 20, 128 << 20
spares: deque[CData] = deque(maxlen=2)


def _take(size: int) -> CData:
    for _ in range(len(spares)):
        try:
            block = spares.popleft()
        except IndexError:  # Another thread took it.
            break
        if len(block) == size:
            return block
        spares.append(block)
    return pointer(np.empty(size, np.uint8))


def empty(shape: Shape, dtype: DType) -> HostArray:
    """Like `np.empty`. A large array's memory becomes a spare when its last view is gone."""
    size = math.prod(shape) * dtype.itemsize
    if not _SMALLEST <= size <= _LARGEST:
        return np.empty(shape, dtype)
    return np.ndarray(shape, dtype, buffer=ffi.buffer(ffi.gc(_take(size), spares.append), size))
