"""Arrays: data that kernels reach through the texture units."""

import math
from typing import Any

import numpy as np
from numpy.typing import DTypeLike

from ._arguments import INPUT, LOWER_BY_KIND, OUTPUT, Outputs
from ._buffer import Buffer
from ._device import Device, DeviceLike, get_device
from ._dtypes import DType, Shape
from ._errors import ArgumentError, Error, LayoutError
from ._ffi import CData, choose, descriptor, ffi, lib, unsigned
from ._host import HostArray, ShapeLike, as_array, as_layout, converted, numpy_errors
from ._reflection import Parameter
from ._resident import Resident
from ._status import check, describe
from ._texture_types import CHANNELS, KINDS


def _arrange(shape: Shape, channels: int | None, kind: str | None) -> tuple[str, Shape]:
    """The kind of array for data of this shape, and the shape of one element."""
    if kind is not None:
        count = len(choose(KINDS, kind, "`kind`")[1])
    elif channels is None:
        count = len(shape) - (len(shape) > 2 and shape[-1] <= 4)
    else:
        count = len(shape) - (channels != 1 or (len(shape) > 1 and shape[-1] == 1))
    if not 1 <= count <= 3 or len(shape) - count not in (0, 1):
        axes = "1 to 3 axes" if kind is None else f"{count} axes"
        raise LayoutError(f"{kind or 'array'} data has {axes}, and may have one more for channels; this is {shape}")
    found = math.prod(shape[count:])
    if not 1 <= found <= 4 or (channels not in (None, found) and (found, channels) != (3, 4)):
        raise LayoutError(f"data of shape {shape} has {found} channels, not {channels or '1 to 4'}")
    return kind or f"{count}d", shape[count:]


class Array(Resident):
    """A texture that starts as a copy of `data`, whose axes are ([layers or depth,] [height,] width[, channels]).

    `kind` is "1d", "2d", "3d", "layered_1d", "layered_2d", "cube" or "layered_cube". Without it or `channels`, data
    with three or four axes has its channels in the last, if that is at most 4 long. Kernels see three channels as
    four, and `normalized` integers as floats, which is the default for uint8 and uint16. With `is_depth`, uint16
    data is for depth textures.

    Indexing with integers and plain slices gives a region, which shares the elements.
    """

    _c_read, _c_read_async, _c_write_async = lib.emc_array_read, lib.emc_array_read_async, lib.emc_array_write_async

    def __init__(
        self,
        data: object,
        channels: int | None = None,
        *,
        kind: str | None = None,
        normalized: bool | None = None,
        is_depth: bool = False,
        device: DeviceLike = None,
    ) -> None:
        source = data if isinstance(data, Buffer) else converted(data, None, "the data")
        # A buffer is copied on its device, so that is the default.
        home = source.device if isinstance(source, Buffer) and device is None else get_device(device)
        self._create(source.shape, source.dtype.newbyteorder("="), channels, kind, normalized, is_depth, home)
        self._assign(source)

    @classmethod
    def zeros(
        cls,
        shape: ShapeLike,
        dtype: DTypeLike = np.float32,
        channels: int | None = None,
        *,
        kind: str | None = None,
        normalized: bool | None = None,
        is_depth: bool = False,
        device: DeviceLike = None,
    ) -> "Array":
        """What `Array(np.zeros(shape, dtype), ...)` gives, with no transfer."""
        return cls.__new__(cls)._create(
            *as_layout(shape, dtype), channels, kind, normalized, is_depth, get_device(device)
        )

    def _create(
        self,
        shape: Shape,
        dtype: DType,
        channels: int | None,
        kind: str | None,
        normalized: bool | None,
        is_depth: bool,
        device: Device,
    ) -> "Array":
        if dtype not in CHANNELS or (is_depth and dtype != np.uint16):
            allowed = "uint16 depths" if is_depth else ", ".join(map(str, CHANNELS))
            raise LayoutError(f"an array holds {allowed}, not {dtype}; convert the data with np.asarray(data, dtype)")
        self.kind, self._element = _arrange(shape, channels, kind)
        self._dtype, self.is_depth = dtype, bool(is_depth)
        self.device, self._device_owner = device, device._find_owner()
        self.normalized = dtype in (np.uint8, np.uint16) and not is_depth if normalized is None else bool(normalized)
        c_shape, self._axes = KINDS[self.kind]
        self._origin, self._extent = [0, 0, 0], [1, 1, 1]
        for axis, size in zip(self._axes, shape, strict=False):
            self._extent[axis] = unsigned(size, "an array's extent", 32)
        if 0 in self._extent:
            raise ArgumentError(f"an array cannot have an extent of zero, as the shape {shape} does")
        channel = lib.EMC_CHANNEL_DEPTH16 if is_depth else CHANNELS[dtype]
        desc = descriptor("emc_array_desc", shape=c_shape, channel=channel, channels=self.channels)
        desc.width, desc.height, desc.depth = self._extent
        desc.normalized = self.normalized
        self._measure()
        check(lib.emc_array_create(device._handle, desc, self._own("array")))
        return self

    def _measure(self) -> None:
        self._shape = (*(self._extent[axis] for axis in self._axes), *self._element)
        self._nbytes = math.prod(self._shape) * self._dtype.itemsize

    @property
    def width(self) -> int:
        return self._extent[0]

    @property
    def height(self) -> int:
        return self._extent[1]

    @property
    def depth(self) -> int:
        """The number of slices, layers or faces."""
        return self._extent[2]

    @property
    def channels(self) -> int:
        return math.prod(self._element)

    @property
    def element_count(self) -> int:
        return math.prod(self._extent)

    @property
    def can_filter(self) -> bool:
        """Whether its device can sample it with a linear sampler."""
        return bool(describe("emc_array_info", lib.emc_array_get_info, self._handle).can_filter)

    @property
    def can_store(self) -> bool:
        """Whether its device can write to it as a storage texture."""
        return bool(describe("emc_array_info", lib.emc_array_get_info, self._handle).can_store)

    def _place(self) -> tuple[CData, CData]:
        """The first two arguments of the C functions."""
        return self._handle, ffi.new("emc_region *", (*self._origin, *self._extent))

    def _transfer_arguments(self, data: CData) -> tuple[object, ...]:
        return *self._place(), data, self._nbytes, 0

    def buffer(self, out: Buffer | None = None) -> Buffer:
        """The contents, copied on the device: to a new buffer, or to `out`."""
        target = Buffer._zeros_like(self) if out is None else out
        if not isinstance(target, Buffer):
            raise ArgumentError(f"`out` must be a Buffer, not {type(out).__name__}")
        self._check_like(target, "`out`")
        check(lib.emc_array_copy_to_buffer(*self._place(), target._handle, target._offset, self.nbytes, 0))
        return target

    def _assign(self, value: object) -> None:
        if isinstance(value, Array):
            self._check_like(value, "the source")
            if value._extent != self._extent:
                # The same shape along other axes, such as a row and a column.
                self._assign(value.buffer())
            else:
                check(lib.emc_array_copy(*self._place(), *value._place()))
        elif isinstance(value, Buffer):
            self._check_like(value, "the buffer")
            check(lib.emc_array_copy_from_buffer(*self._place(), value._handle, value._offset, self.nbytes, 0))
        elif (array := converted(value, self.dtype, "the value")).shape in ((), self._element):
            element = np.broadcast_to(array, self._element).tobytes()
            check(lib.emc_array_fill(*self._place(), element, len(element)))
        else:
            check(lib.emc_array_write(*self._transfer_arguments(self._source(array))))

    def fill(self, value: object) -> None:
        """Sets every element to a number, or to one for each channel. Normalized integers are given as integers."""
        self._assign(value)

    def _options(self) -> dict[str, Any]:
        """What makes a whole array like this one."""
        if not self._axes:
            raise ArgumentError("an array has at least one axis, so a single element makes none; read it with numpy()")
        kind = self.kind if self._base is None else f"{len(self._axes)}d"
        return {"kind": kind, "normalized": self.normalized, "is_depth": self.is_depth, "device": self.device}

    def copy(self) -> "Array":
        """A new array with the same contents, copied on the device. That of a region is plain 1D, 2D or 3D."""
        clone = Array.__new__(Array)._create(self._shape, self._dtype, None, **self._options())
        clone._assign(self)
        return clone

    def __getitem__(self, key: Any) -> "Array":
        keys = () if key is ... else key if isinstance(key, tuple) else (key,)
        is_plain = (
            item.step in (None, 1) if isinstance(item, slice) else np.issubdtype(type(item), np.integer)
            for item in keys
        )
        if len(keys) > len(self._axes) or not all(is_plain):
            raise ArgumentError(
                f"a region takes up to {len(self._axes)} integers or slices with no step, and has all the channels; "
                "for anything else, index numpy()"
            )
        region = Array.__new__(Array)
        vars(region).update(vars(self), _origin=self._origin.copy(), _extent=self._extent.copy(), _device_owner=None)
        region._base = self if self._base is None else self._base
        for axis, item in zip(self._axes, keys, strict=False):
            with numpy_errors():
                chosen = range(self._extent[axis])[item]
            if isinstance(chosen, int):
                chosen, region._axes = range(chosen, chosen + 1), tuple(kept for kept in region._axes if kept != axis)
            region._origin[axis] += chosen.start
            region._extent[axis] = len(chosen)
        region._measure()
        return region

    def __setitem__(self, key: Any, value: object) -> None:
        self[key]._assign(value)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (self.numpy(), self._options())

    def __repr__(self) -> str:
        normalized = "normalized " if self.normalized else ""
        return self._repr(f"{self.kind} of {normalized}{self.dtype}, shape {self.shape}")

    def _lower(self, parameter: Parameter, arg: CData, outputs: Outputs, role: int, raw: bool) -> object:
        if isinstance(self._base, Array) and self._extent != self._base._extent:
            raise ArgumentError(f"`{parameter.name}` is a region, but a kernel takes only a whole array; copy() it")
        arg.array, arg.role = self._handle, role
        return self


def _unpickle(data: HostArray, options: dict[str, Any]) -> Array:
    return Array(data, **options)


def _lower_image(value: object, parameter: Parameter, arg: CData, outputs: Outputs, role: int) -> object:
    """Host data for a texture goes into an array that lasts for the launch, in the format that the WGSL implies."""
    texture, what = parameter.binding.texture, f"`{parameter.name}`"
    assert texture is not None
    if role == OUTPUT and not parameter.written:
        raise ArgumentError(f"{what} is given as an output, but the kernel never writes to it")
    stores = parameter.written and parameter.binding.used and role != INPUT
    pixels = as_array(value, what, writable=stores)
    try:
        array = Array.__new__(Array)._create(
            pixels.shape,
            pixels.dtype if stores else pixels.dtype.newbyteorder("="),
            channels=None,
            kind=texture.kind,
            normalized=texture.sample_type == "f32" and pixels.dtype.kind in "iu" and pixels.itemsize <= 2,
            is_depth=texture.sample_type == "depth",
            device=parameter.device,
        )
    except Error as error:
        raise type(error)(f"{what} is a {parameter.type.name}: {error}") from None
    if role != OUTPUT:
        array._assign(pixels)
    if stores:
        outputs.append((parameter.name, pixels, array))
    arg.array = array._handle
    return array


LOWER_BY_KIND["texture"] = LOWER_BY_KIND["storage_texture"] = _lower_image
