"""A chain's text and types, without its data.

Programs build the same chain again for each run, so what follows from these alone is worked out once.
"""

from functools import cached_property, lru_cache
from typing import TypeAlias

import numpy as np

from ._callbacks import follow_log_level
from ._dtypes import DTYPES, SCALAR_DTYPES, DType
from ._ffi import CData, c_string, descriptor, ffi, lib
from ._status import check

# The `emc_scalar` of each dtype that steps work on.
TYPES = {dtype: ty for ty, dtype in SCALAR_DTYPES.items() if dtype.kind == "f" or dtype.itemsize >= 4}
# The `emc_dtype` of each that chains read and write.
CODES = {dtype: code for code, dtype in DTYPES.items() if dtype.kind != "c"}
OPTIONS, OPTIONS_SIZE = ffi.typeof("emc_chain_array_options[]"), ffi.sizeof("emc_chain_array_options")

# An array's name, dtype and `emc_chain_usage`, and its components if it is used as a scalar.
NamedArray: TypeAlias = tuple[str, DType, int, int]
# A scalar's name, `emc_scalar` and components.
NamedScalar: TypeAlias = tuple[str, int, int]
# The source's dtype, the helpers and the names.
Signature: TypeAlias = tuple[DType, str, tuple[NamedArray, ...], tuple[NamedScalar, ...]]
# Each is "map" or "filter", and an expression.
Steps: TypeAlias = tuple[tuple[str, str], ...]
# Fields of an `emc_chain_desc`, with their values.
Ending: TypeAlias = tuple[tuple[str, object], ...]


class Recipe:
    """`desc`, `arrays`, `options` and `scalars` are C structs with no data. Threads share them, so runs fill copies."""

    def __init__(self, signature: Signature, steps: Steps) -> None:
        follow_log_level()
        source, helpers, arrays, scalars = signature
        self.is_filtered = any(kind == "filter" for kind, _ in steps)
        self._results: dict[object, DType] = {}
        # Room for the largest vector: a scalar needs a value even to have its type checked.
        self._zeros = ffi.new("uint64_t[]", 4)
        # A C struct does not keep alive the text that it points to, so the fields are kept too.
        self._names = [{"name": c_string(name, "a name")} for name, *_ in arrays]
        self._scalars = [{"name": c_string(name, "a name"), "type": ty, "components": n} for name, ty, n in scalars]
        self._steps = [{kind: c_string(expression, f"a {kind}")} for kind, expression in steps]
        options = [
            {"dtype": CODES[source]},
            *({"dtype": CODES[dtype], "usage": usage} for _, dtype, usage, _ in arrays),
        ]
        self._named, blanks = ffi.new("emc_chain_array[]", self._names), ffi.new("emc_chain_array[]", self._names)
        for blank, (*_, components) in zip(blanks, arrays, strict=True):
            blank.data, blank.count = self._zeros, components
        self._fields = {
            "helpers": c_string(helpers, "`helpers`"),
            "arrays": blanks,
            "array_count": len(arrays),
            "array_options": ffi.new(OPTIONS, options),
            "array_options_size": OPTIONS_SIZE,
            "scalars": ffi.new("emc_chain_scalar[]", [{**fields, "value": self._zeros} for fields in self._scalars]),
            "scalar_count": len(scalars),
            "steps": ffi.new("emc_chain_step[]", self._steps),
            "step_count": len(steps),
        }
        self.desc = descriptor("emc_chain_desc", **self._fields)[0]
        self.arrays = list(self._named)
        self.options, self.scalars = list(self._fields["array_options"]), list(self._fields["scalars"])

    @cached_property
    def dtype(self) -> DType:
        """The type of the elements after the last step."""
        return self.result(None, ())

    def result(self, key: object, ending: Ending) -> DType:
        """The type of an ending's results, which for a vector has a shape. `key` stands for the ending."""
        if (known := self._results.get(key)) is not None:
            return known
        desc, info = ffi.new("emc_chain_desc *", self.desc), descriptor("emc_chain_info")
        for field, value in ending:
            setattr(desc, field, value)
        check(lib.emc_chain_get_info(desc, info))
        members = [_member(desc, index) for index in range(info.member_count)]
        dtype = members[0][1] if members else DTYPES[info.dtype]
        if members and members[0][0]:
            names, formats, offsets = zip(*members, strict=True)
            dtype = np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": info.size})
        # A program may make up a new operation for each run.
        self._results = {**self._results, key: dtype} if len(self._results) < 32 else {key: dtype}
        return dtype


def _member(desc: CData, index: int) -> tuple[str, DType, int]:
    member = descriptor("emc_chain_member")
    check(lib.emc_chain_get_member(desc, index, member))
    shape = (member.components,) if member.components > 1 else ()
    return ffi.string(member.name).decode(), np.dtype((DTYPES[member.dtype], shape)), member.offset


find_recipe = lru_cache(maxsize=128)(Recipe)
