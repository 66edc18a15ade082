"""A chain's text and types, without its data.

Programs build the same chain again for each run, so what follows from these alone is worked out once.
"""

from functools import cached_property, lru_cache
from typing import TypeAlias

from ._callbacks import follow_log_level
from ._dtypes import SCALAR_DTYPES, DType
from ._ffi import c_string, descriptor, ffi, lib
from ._status import check

# The source's `emc_scalar`, the helpers, each array's name and type, and each scalar's name, type and components.
Signature: TypeAlias = tuple[int, str, tuple[tuple[str, int], ...], tuple[tuple[str, int, int], ...]]
# Each is "map" or "filter", and an expression.
Steps: TypeAlias = tuple[tuple[str, str], ...]


class Recipe:
    """`desc`, `arrays` and `scalars` are C structs that lack only the data. Threads share them, so runs fill copies."""

    def __init__(self, signature: Signature, steps: Steps) -> None:
        follow_log_level()
        source, helpers, arrays, scalars = signature
        self.is_filtered = any(kind == "filter" for kind, _ in steps)
        # A C struct does not keep alive the text that it points to, so the fields are kept too.
        self._arrays = [{"name": c_string(name, "a name"), "type": ty} for name, ty in arrays]
        self._scalars = [{"name": c_string(name, "a name"), "type": ty, "components": n} for name, ty, n in scalars]
        self._steps = [{kind: c_string(expression, f"a {kind}")} for kind, expression in steps]
        # Room for the largest vector: a scalar needs a value even to have its type checked.
        self._zeros = ffi.new("uint64_t[]", 4)
        self._fields = {
            "source": {"type": source},
            "helpers": c_string(helpers, "`helpers`"),
            "arrays": ffi.new("emc_chain_array[]", self._arrays),
            "array_count": len(arrays),
            "scalars": ffi.new("emc_chain_scalar[]", [{**fields, "value": self._zeros} for fields in self._scalars]),
            "scalar_count": len(scalars),
            "steps": ffi.new("emc_chain_step[]", self._steps),
            "step_count": len(steps),
        }
        self.desc = descriptor("emc_chain_desc", **self._fields)[0]
        self.arrays, self.scalars = list(self._fields["arrays"]), list(self._fields["scalars"])

    @cached_property
    def dtype(self) -> DType:
        """The type of the elements after the last step."""
        ty = ffi.new("emc_scalar *")
        check(lib.emc_chain_get_type(ffi.addressof(self.desc), ty))
        return SCALAR_DTYPES[ty[0]]


find_recipe = lru_cache(maxsize=128)(Recipe)
