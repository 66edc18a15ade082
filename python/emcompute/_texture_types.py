"""The kinds and element types of arrays, and what a kernel declares of a texture."""

from dataclasses import dataclass

import numpy as np

from ._dtypes import DType
from ._ffi import CData, enum_name, lib

# Each kind's `emc_array_shape`, and the axes that NumPy indexes in order, where 0 is x.
KINDS: dict[str, tuple[int, tuple[int, ...]]] = {
    "1d": (lib.EMC_ARRAY_SHAPE_LINE, (0,)),
    "2d": (lib.EMC_ARRAY_SHAPE_IMAGE, (1, 0)),
    "3d": (lib.EMC_ARRAY_SHAPE_VOLUME, (2, 1, 0)),
    "layered_1d": (lib.EMC_ARRAY_SHAPE_LAYERED_LINE, (2, 0)),
    "layered_2d": (lib.EMC_ARRAY_SHAPE_LAYERED_IMAGE, (2, 1, 0)),
    "cube": (lib.EMC_ARRAY_SHAPE_CUBE, (2, 1, 0)),
    "layered_cube": (lib.EMC_ARRAY_SHAPE_LAYERED_CUBE, (2, 1, 0)),
}
CHANNELS: dict[DType, int] = {
    dtype: getattr(lib, f"EMC_CHANNEL_{dtype.kind.upper()}{dtype.itemsize * 8}")
    for dtype in map(np.dtype, ("u1", "i1", "u2", "i2", "u4", "i4", "f2", "f4"))
}


@dataclass(frozen=True)
class TextureType:
    """A texture that a kernel declares. Only a storage texture has a `dtype` and `channels`."""

    kind: str
    sample_type: str
    dtype: DType | None
    channels: int | None
    normalized: bool
    readable: bool


def read_texture_type(info: CData) -> TextureType | None:
    """From an `emc_binding_info`."""
    if info.kind not in (lib.EMC_BINDING_KIND_TEXTURE, lib.EMC_BINDING_KIND_STORAGE_TEXTURE):
        return None
    return TextureType(
        next(kind for kind, (shape, _) in KINDS.items() if shape == info.texture_shape),
        enum_name("emc_sample_type", info.sample_type),
        next(dtype for dtype, channel in CHANNELS.items() if channel == info.channel) if info.channels else None,
        info.channels or None,
        info.normalized,
        info.readable,
    )
