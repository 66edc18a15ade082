"""Calls compute() with nothing but ctypes, as any language with a C interface can.

python3 plain_ctypes.py [PATH_OF_THE_LIBRARY]
"""

import ctypes as c
import sys

SOURCE = b"""
@group(0) @binding(0) var<storage, read_write> numbers: array<u32>;
@compute @workgroup_size(64)
fn square(@builtin(global_invocation_id) id: vec3<u32>) {
    if id.x < arrayLength(&numbers) { numbers[id.x] *= numbers[id.x]; }
}"""


class CKernel(c.Structure):
    _fields_ = [
        ("x", c.c_uint32),
        ("y", c.c_uint32),
        ("z", c.c_uint32),
        ("code", c.c_char_p),
        ("code_entry_point", c.c_char_p),
        ("config", c.c_int * 4),
        ("index", c.c_size_t),
    ]


class DataBinder(c.Structure):
    _fields_ = [("bind", c.c_uint32), ("data_len", c.c_size_t), ("data", c.c_void_p)]


class GroupOfBinders(c.Structure):
    _fields_ = [("group", c.c_uint32), ("datas", c.POINTER(DataBinder)), ("datas_len", c.c_size_t)]


library = c.CDLL(sys.argv[1] if len(sys.argv) > 1 else "libemcompute.so")
library.compute.argtypes = [CKernel, c.POINTER(GroupOfBinders), c.c_size_t]
library.emc_last_error.restype = c.c_char_p

numbers = (c.c_uint32 * 1000)(*range(1000))
group = GroupOfBinders(0, c.pointer(DataBinder(0, c.sizeof(numbers), c.addressof(numbers))), 1)
if library.compute(CKernel((len(numbers) + 63) // 64, 1, 1, SOURCE), group, 1) != 0:
    sys.exit(library.emc_last_error().decode())
if list(numbers) != [n * n for n in range(1000)]:
    sys.exit("the GPU's squares differ from the CPU's")
print(*numbers[:8], "...", numbers[-1])
