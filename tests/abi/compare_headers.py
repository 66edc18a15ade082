"""Checks that a header keeps all that an older one declares, and that its structs have grown by the rules.

usage: compare_headers.py OLD.h NEW.h
"""

import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path


@dataclass
class Struct:
    size: int
    # The offset and the size of each, in order.
    fields: dict[str, tuple[int, int]]


def code_of(header: Path) -> str:
    """The header without comments, and with single spaces."""
    return " ".join(re.sub(r"/\*.*?\*/", "", header.read_text(), flags=re.DOTALL).split())


def structs_of(header: Path) -> dict[str, Struct]:
    """The layouts, as the C compiler makes them."""
    lines = []
    for name, body in re.findall(r"typedef struct (\w+) \{(.*?)\}", code_of(header)):
        for field in re.findall(r"(\w+)(?:\[\d+\])?;", body):
            numbers = f"sizeof({name}), offsetof({name}, {field}), sizeof((({name} *)0)->{field})"
            lines.append(f'printf("{name} {field} %zu %zu %zu\\n", {numbers});')
    source = f'#include <stddef.h>\n#include <stdio.h>\n#include "{header}"\nint main(void) {{ {" ".join(lines)} }}'
    with tempfile.TemporaryDirectory() as directory:
        subprocess.run(["cc", "-xc", "-", "-o", f"{directory}/layout"], input=source, text=True, check=True)
        printed = subprocess.check_output([f"{directory}/layout"], text=True)
    structs: dict[str, Struct] = {}
    for name, field, size, offset, length in map(str.split, printed.splitlines()):
        structs.setdefault(name, Struct(int(size), {})).fields[field] = int(offset), int(length)
    return structs


def declarations_of(header: Path) -> set[str]:
    """The functions, the types of callback, the values of enums and the constants."""
    return set(
        re.findall(r"[\w *]+(?:\(\*\w+\))?\([^()]*\);|\w+ = -?\d+|#define EMC_(?!VERSION)\w+ \S+", code_of(header))
    )


def faults(name: str, old: Struct, new: Struct) -> Iterator[str]:
    for field, place in old.fields.items():
        if new.fields.get(field) != place:
            yield f"{name}.{field} has moved, changed its size or gone"
    added = {field: place for field, place in new.fields.items() if field not in old.fields}
    if added and "struct_size" not in old.fields and not name.endswith("_options"):
        yield f"{name} carries no size, so it cannot grow"
    end = old.size
    for field, (offset, size) in added.items():
        if offset != end:
            yield f"{name}.{field} is at {offset}, but must be at {end}: past the old padding, and with none before it"
        end = offset + size
    if end != new.size:
        yield f"{name} has {new.size} bytes, but its fields end at {end}"


def main(old: Path, new: Path) -> None:
    found = [f"this has changed or gone: {text.strip()}" for text in declarations_of(old) - declarations_of(new)]
    old_structs, new_structs = structs_of(old), structs_of(new)
    for name, struct in old_structs.items():
        found += faults(name, struct, new_structs.get(name, Struct(0, {})))
    if found:
        sys.exit("\n".join(found))
    print(f"ok: {len(old_structs)} structs and {len(declarations_of(old))} other declarations")


if __name__ == "__main__":
    main(*(Path(argument).resolve() for argument in sys.argv[1:]))
