"""What a kernel declares, and the checks of data against it."""

from dataclasses import dataclass
from functools import cached_property

from ._device import Device
from ._dtypes import SCALAR_DTYPES, DType, Member, Shape, Type, fits
from ._errors import ArgumentError, LayoutError
from ._ffi import CData, c_string, enum_name, from_c_string, lib
from ._status import describe
from ._texture_types import TextureType, read_texture_type
from ._values import Packer, packer


@dataclass(frozen=True, eq=False)
class Binding:
    """A variable that a launch supplies. `kind` is such as "storage", "uniform", "texture" or "sampler"."""

    name: str
    kind: str
    type: Type
    group: int
    binding: int
    used: bool
    written: bool
    texture: TextureType | None


class Parameter:
    """A binding, with what a launch needs to check and convert its argument quickly."""

    def __init__(self, binding: Binding, device: Device) -> None:
        self.binding, self.device = binding, device
        self.name, self.kind, self.type, self.written = (binding.name, binding.kind, binding.type, binding.written)
        self.c_name = c_string(binding.name, "a binding's name")
        element = self.type.element
        # The dtype that fits at any shape, if there is one.
        self.plain_dtype = element.scalar if element and self.type.is_runtime_sized else None
        self._last_fit: object = None

    def fits(self, dtype: DType, shape: Shape) -> bool:
        if dtype is self.plain_dtype or (dtype, shape) == self._last_fit:
            return True
        if not fits(self.type, dtype, shape):
            return False
        self._last_fit = dtype, shape
        return True

    def refusal(self, dtype: DType, shape: Shape, is_buffer: bool = False) -> LayoutError:
        """Why such data does not fit, and what would."""
        given = f"`{self.name}` is {self.type.name}, but was given {dtype} data of shape {shape}"
        return LayoutError(f"{given}; {self._advice(dtype, is_buffer)}")

    def _advice(self, dtype: DType, is_buffer: bool) -> str:
        type = self.type
        while len(type.members) == 1 and dtype.fields is None:
            type = type.members[0].type
        if type.members and type.is_runtime_sized:
            return f'pass np.zeros((), kernel.dtype("{self.name}", length)), filled in'
        unit = type.element_dtype if type.kind == "array" else type.dtype()
        shape = (type.count or "n", *unit.shape) if type.kind == "array" else unit.shape
        wanted = f"shape {shape}".replace("'", "")
        if unit.base.fields is not None:
            return f'pass an array of {wanted} and dtype kernel.dtype("{self.name}"), which is {unit.base}'
        if dtype == unit.base:
            return f"pass {wanted}" + ("" if type.is_dense else ", as WGSL pads each vec3 to four numbers")
        converted = f"emcompute.Buffer({self.name}.numpy(), " if is_buffer else f"{self.name}.astype("
        advice = f"pass {unit.base} data in native byte order, such as {converted}np.{unit.base})"
        if not type.is_dense:
            advice += f", of {wanted}"
        if dtype.itemsize < unit.base.itemsize:
            advice += f", or emcompute.Raw({self.name}) if the kernel unpacks the bytes itself"
        return advice

    @cached_property
    def packer(self) -> Packer:
        return packer(self.type)


class Parameters(dict[str, Parameter]):
    """A kernel's parameters by name."""

    def __missing__(self, name: str) -> Parameter:
        declared = ", ".join(f"`{known}`" for known in self) or "none"
        raise ArgumentError(f"the WGSL declares no binding `{name}`; it declares {declared}")


def _repeat(name: str, kind: str, element: Type, count: int, stride: int) -> Type:
    return Type(name, kind, count * stride, element=element, count=count, stride=stride)


def _read_type(kernel: CData, index: int, known: dict[int, Type]) -> Type:
    if index in known:
        return known[index]
    info = describe("emc_type_info", lib.emc_kernel_get_type, kernel, index)
    name, kind = from_c_string(info.name), enum_name("emc_type_kind", info.kind)
    if kind == "array":
        element = _read_type(kernel, info.element_type_index, known)
        type = Type(name, kind, info.size, element=element, count=info.count, stride=info.stride)
    elif kind == "struct":
        infos = (describe("emc_member_info", lib.emc_kernel_get_member, kernel, index, at) for at in range(info.count))
        members = (Member(from_c_string(m.name), m.offset, _read_type(kernel, m.type_index, known)) for m in infos)
        type = Type(name, kind, info.size, members=tuple(members))
    elif kind in ("scalar", "vector", "matrix"):
        dtype = SCALAR_DTYPES[info.scalar]
        type = Type(f"{dtype.kind}{dtype.itemsize * 8}", "scalar", dtype.itemsize, scalar=dtype)
        if kind == "vector":
            type = _repeat(name, kind, type, info.count, type.size)
        elif kind == "matrix":
            column = _repeat(f"vec{info.rows}<{type.name}>", "vector", type, info.rows, type.size)
            type = _repeat(name, kind, column, info.count, info.stride)
    else:
        type = Type(name, kind, info.size)
    known[index] = type
    return type


def read_bindings(kernel: CData, count: int) -> dict[str, Binding]:
    """A kernel's bindings by name. Those that its entry point uses come first."""
    known: dict[int, Type] = {}
    bindings = {}
    for index in range(count):
        info = describe("emc_binding_info", lib.emc_kernel_get_binding, kernel, index)
        name, kind = from_c_string(info.name), enum_name("emc_binding_kind", info.kind)
        type = _read_type(kernel, info.type_index, known)
        texture = read_texture_type(info)
        bindings[name] = Binding(name, kind, type, info.group, info.binding, info.used, info.written, texture)
    return bindings
