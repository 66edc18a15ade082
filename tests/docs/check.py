"""Runs the examples in the manual, and checks its links.

`scripts/test docs` builds what this needs, and runs it. After that, this repeats some pages with no build:

    PYTHONPATH=$PWD/build/docs/python .venv/bin/python tests/docs/check.py target/debug [PAGE...]

Each page runs in an empty folder, in this order:

1. A WGSL or GLSL block whose first line is a comment with a file's name, such as `// step.wgsl`, is saved as that file.
2. A shell block is run only if the line before it is `<!-- run -->`.
3. WGSL blocks are compiled, unless another block includes them. To launch one, name it and use it from an example.
4. The page's blocks in Python, C, C++ and Rust are joined, in order, into one program for each language. So a block
   sees the variables of earlier ones. A block with its own `main` is a program by itself.

A program must succeed, and each line that it prints must appear in the page. In C, no call may have failed.
Blocks inside HTML comments run too, which suits checks that readers need not see. If a block cannot run in CI, say
why on the line before it: `<!-- not run: it needs CUDA -->`.
"""

import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from pages import ROOT, Block, Page

LANGUAGES = ("python", "c", "cpp", "rust", "wgsl", "glsl")
PROSE_LANGUAGES = ("", "text", "sh", "cmake", "toml")

C_FLAGS = ["-Wall", "-Wextra", "-Werror", "-Wno-unused", f"-I{ROOT}/include"]
COMPILERS = {"c": ["cc", "-std=c11", *C_FLAGS], "cpp": ["c++", "-std=c++17", *C_FLAGS]}
# What goes before a page's blocks, and what goes after them.
HEADERS = {"c": ["assert.h", "emcompute.h", "stdio.h"], "cpp": ["cassert", "emcompute.hpp"]}
ENDINGS = {"c": 'if (*emc_last_error()) return fprintf(stderr, "%s\\n", emc_last_error()), 1;\n', "cpp": ""}

Command = list[str | Path]


def is_example(block: Block) -> bool:
    return block.language in LANGUAGES or (block.language, block.marker) == ("sh", "run")


def is_skipped(block: Block) -> bool:
    return block.marker.startswith("not run: ")


def file_name(block: Block) -> str | None:
    named = re.match(r"// (\w+\.\w+)\n", block.code)
    return named[1] if named else None


def python_program(page: Page, blocks: list[Block]) -> str:
    """Keeps each line at its number in the page, so that tracebacks point there."""
    code = ""
    for block in blocks:
        code += "\n" * (block.line - 1 - code.count("\n")) + block.code
    return f"exec(compile({code!r}, {str(page.path)!r}, 'exec'))"


def c_program(page: Page, blocks: list[Block]) -> str:
    """Each block opens a scope within the one before, so it may use earlier names or declare them anew."""
    language = blocks[0].language
    include = re.compile(r"^#include .*", re.MULTILINE)
    head, body = "".join(f"#include <{header}>\n" for header in HEADERS[language]), ""
    for block in blocks:
        head += "".join(f"{line}\n" for line in include.findall(block.code))
        body += f'{{\n#line {block.line} "{page.path}"\n{include.sub("", block.code)}'
    return f"{head}int main(void) {{\n{body}{'}' * len(blocks)}\n{ENDINGS[language]}}}\n"


def rust_program(blocks: list[Block]) -> str:
    body = "".join(f"{{\n{block.code}" for block in blocks) + "}" * len(blocks)
    return f"fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{body}\nOk(())\n}}\n"


def programs(page: Page, blocks: list[Block]) -> Iterator[str]:
    """The source of each program that blocks of one compiled language make."""
    whole = [block for block in blocks if re.search(r"^(int|fn) main\(", block.code, re.MULTILINE)]
    yield from (block.code for block in whole)
    if parts := [block for block in blocks if block not in whole]:
        yield rust_program(parts) if parts[0].language == "rust" else c_program(page, parts)


def link_flags(library: Path) -> list[str]:
    return [f"-L{library}", f"-Wl,-rpath,{library}", "-lemcompute", "-lm"]


def compile_command(language: str, source: Path, library: Path) -> Command:
    if language == "rust":
        crate = ["--extern", f"emcompute={library}/libemcompute.rlib", f"-Ldependency={library}/deps"]
        return ["rustc", "--edition=2024", "-Aunused", "-Cstrip=debuginfo", *crate, source, "-o", "example"]
    return [*COMPILERS[language], source, "-o", "example", *link_flags(library)]


def commands(page: Page, folder: Path, library: Path) -> Iterator[tuple[str, Command]]:
    """Writes a page's files to `folder`, and gives each command with the language that it is for."""
    blocks: dict[str, list[Block]] = {language: [] for language in (*LANGUAGES, "sh")}
    for block in page.blocks:
        if is_example(block) and not is_skipped(block):
            blocks[block.language].append(block)
    names = {block.line: file_name(block) or f"line_{block.line}.wgsl" for block in blocks["wgsl"] + blocks["glsl"]}
    for block in blocks["wgsl"] + blocks["glsl"]:
        (folder / names[block.line]).write_text(block.code, encoding="utf-8")

    for block in blocks["sh"]:
        yield "sh", ["bash", "-ec", block.code]
    if kernels := [names[b.line] for b in blocks["wgsl"] if f'#include "{names[b.line]}"' not in page.text]:
        script = f"import emcompute, pathlib\nfor name in {kernels}: emcompute.Kernel(pathlib.Path(name))"
        yield "wgsl", [sys.executable, "-c", script]
    if blocks["python"]:
        yield "python", [sys.executable, "-c", python_program(page, blocks["python"])]
    for language, suffix in (("c", "c"), ("cpp", "cpp"), ("rust", "rs")):
        for program in programs(page, blocks[language]):
            source = folder / f"example.{suffix}"
            source.write_text(program, encoding="utf-8")
            yield language, compile_command(language, source, library)
            yield language, [folder / "example"]


def check(page: Page, library: Path) -> list[str]:
    """Returns what is wrong with a page."""
    faults = [f"the link to {target} leads nowhere" for target in page.broken_links()]
    for block in page.blocks:
        if not (block.language in PROSE_LANGUAGES or is_example(block) or is_skipped(block)):
            faults.append(f"line {block.line}: `{block.language}` is not a language that can be run")
    failed = set()
    with tempfile.TemporaryDirectory() as folder:
        for language, command in commands(page, Path(folder), library):
            if language in failed:
                continue
            done = subprocess.run(
                command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, encoding="utf-8", timeout=600
            )
            if done.returncode != 0:
                failed.add(language)
                faults.append(f"the {language} examples failed with status {done.returncode}:\n{done.stdout}")
            elif any(line not in page.text for line in done.stdout.splitlines()):
                faults.append(f"the {language} examples print what the page does not show:\n{done.stdout}")
    return [f"{page.name}: {fault}" for fault in faults]


def main() -> int:
    library, *named = (Path(argument).resolve() for argument in sys.argv[1:])
    pages = [Page(path) for path in named or [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/*.md"))]]
    with tempfile.TemporaryDirectory() as tools, ThreadPoolExecutor(os.cpu_count()) as threads:
        header_tool = ["cc", f"-I{ROOT}/include", f"{ROOT}/cmake/emcompute-header.c", "-o", f"{tools}/emcompute-header"]
        subprocess.run([*header_tool, *link_flags(library)], check=True)
        os.environ["PATH"] = f"{tools}{os.pathsep}{os.environ['PATH']}"
        faults = [fault for found in threads.map(lambda page: check(page, library), pages) for fault in found]
    blocks = [block for page in pages for block in page.blocks]
    skipped = sum(map(is_skipped, blocks))
    ran = sum(is_example(block) and not is_skipped(block) for block in blocks)
    summary = f"{len(pages)} pages: {ran} examples run, {skipped} marked as not run, {len(faults)} faults"
    print(*faults, summary, sep="\n")
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main())
