"""Joins WGSL with the files and the named sources that it includes."""

import os
from collections.abc import Mapping
from pathlib import Path

from ._errors import ArgumentError
from ._ffi import c_string, descriptor, ffi, from_c_string, lib
from ._handle import Resource
from ._status import check, describe


def read(source: str | os.PathLike[str]) -> tuple[str, Path | None]:
    """The text of a source, and its path if it has one."""
    path = Path(source) if isinstance(source, os.PathLike) else None
    # Bytes that are not UTF-8 do no harm in a comment, and the compiler points at them anywhere else.
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path else source
    # Refused here, where the file has a name.
    c_string(text, str(path or "the source"))
    return str(text), path


def read_spirv(source: object) -> bytes | None:
    """The module, if the source is bytes or the path of a `.spv` file."""
    if isinstance(source, os.PathLike) and Path(source).suffix == ".spv":
        return Path(source).read_bytes()
    return bytes(source) if isinstance(source, bytes | bytearray | memoryview) else None


def join(text: str, path: Path | None, name: str | None, includes: Mapping[str, str] | None) -> str:
    if not isinstance(includes, Mapping | None):
        raise ArgumentError(f"`includes` must map names to WGSL, and is a {type(includes).__name__}")
    if path is None and name is None and not includes:
        return text
    pairs = [
        (c_string(key, "a name in `includes`"), c_string(value, f"`includes[{key!r}]`"))
        for key, value in (includes or {}).items()
    ]
    fields = {
        "source": c_string(text, "the source"),
        "name": ffi.NULL if name is None else c_string(name, "`name`"),
        "path": ffi.NULL if path is None else ffi.new("char[]", os.fsencode(path)),
        "includes": ffi.new("emc_named_source[]", pairs),
    }
    desc = descriptor("emc_kernel_desc", include_count=len(pairs), **fields)
    with Resource() as source:
        check(lib.emc_source_create(desc, source._own("source")))
        return from_c_string(describe("emc_source_info", lib.emc_source_get_info, source._handle).text)


def fields(source: str | bytes, name: str | None) -> dict[str, object]:
    """What `emc_kernel_desc` says of a joined source. The result keeps the memory alive."""
    if isinstance(source, str):
        return {"source": c_string(source, "the source")}
    c_name = ffi.NULL if name is None else c_string(name, "`name`")
    return {"spirv": ffi.from_buffer(source), "spirv_size": len(source), "name": c_name}


def expand_source(
    source: str | os.PathLike[str], *, name: str | None = None, includes: Mapping[str, str] | None = None
) -> str:
    """The WGSL with all that it includes, as text that needs no file, such as a chain's `helpers` must be.

    The arguments are those of `Kernel`. Messages about the text still name the files and their lines.
    """
    return join(*read(source), name, includes)
