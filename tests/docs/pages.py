"""Reads the manual's pages: their fenced blocks, and their links."""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

_FENCE = re.compile(
    r"^(?: *<!-- (?P<marker>.*) -->\n)?(?P<indent> *)```(?P<language>.*)\n(?P<code>(?s:.*?))^(?P=indent)```$",
    re.MULTILINE,
)
_LINK = re.compile(r"\]\(([^)\s]+)\)")
_HEADING = re.compile(r"^#+ (.*)", re.MULTILINE)


@dataclass
class Block:
    language: str
    marker: str
    """The HTML comment on the line before, if there is one."""
    line: int
    code: str


class Page:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.name = path.relative_to(ROOT).as_posix()
        self.text = path.read_text(encoding="utf-8")
        self.prose = _FENCE.sub("", self.text)
        self.blocks = [
            Block(
                language=fence["language"],
                marker=fence["marker"] or "",
                line=self.text.count("\n", 0, fence.start("code")) + 1,
                code=re.sub("(?m)^" + fence["indent"], "", fence["code"]),
            )
            for fence in _FENCE.finditer(self.text)
        ]

    def anchors(self) -> set[str]:
        """The headings' ids, as GitHub makes them."""
        headings = _HEADING.findall(self.prose)
        counts = Counter(re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings)
        return {f"{name}-{n}" if n else name for name, count in counts.items() for n in range(count)}

    def broken_links(self) -> list[str]:
        targets = _LINK.findall(re.sub(r"`[^`\n]*`", "", self.prose))
        return [target for target in targets if "://" not in target and not self._resolves(target)]

    def _resolves(self, target: str) -> bool:
        file, _, anchor = target.partition("#")
        path = (self.path.parent / file).resolve() if file else self.path
        return path.exists() and (not anchor or path.suffix == ".md" and anchor in Page(path).anchors())
