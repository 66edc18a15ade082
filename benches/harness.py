"""What every suite shares. A suite is a module in suites/ with `run(settings)`."""

import importlib
import statistics
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
KIB, MIB, GIB = 2**10, 2**20, 2**30
KB, MB, GB = 10**3, 10**6, 10**9
WARM_UP = 3


@dataclass(frozen=True)
class Settings:
    quick: bool
    peers: bool
    out: Path

    def peer(self, module: str) -> Any:
        """The peer's module, or None if it is not wanted or not installed."""
        return optional(module) if self.peers else None


def optional(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        return None


def repeats_for(size: int) -> int:
    """Enough calls on `size` bytes for a steady median, in a fraction of a second."""
    return 3 if size > 2 * GIB else max(5, min(5000, GIB // max(size, 1)))


def median_us(call: Callable[[], object], repeats: int) -> float:
    """Makes WARM_UP + repeats calls, and gives the median time of the last `repeats`."""
    times = []
    for _ in range(WARM_UP + repeats):
        start = time.perf_counter_ns()
        call()
        times.append(time.perf_counter_ns() - start)
    return statistics.median(times[WARM_UP:]) / 1000


def check(is_right: object, what: str) -> None:
    if not is_right:
        raise SystemExit(f"wrong result: {what}")


def ratio(theirs: float | None, ours: float | None) -> str | None:
    """How many times faster we are."""
    return None if theirs is None or ours is None else f"{theirs / ours:.2f}x"


def size_name(size: int, units: Sequence[tuple[int, str]] = ((GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB"))) -> str:
    unit, name = next((pair for pair in units if size >= pair[0]), (1, "B"))
    return f"{size / unit:.4g} {name}"


def decimal_name(size: int) -> str:
    return size_name(size, ((GB, "GB"), (MB, "MB"), (KB, "kB")))


def table(title: str, header: Sequence[str], rows: Sequence[Sequence[str | float | None]]) -> None:
    """Prints Markdown. A row whose figures are all None, as an absent peer's are, is left out."""

    def cell(value: str | float | None) -> str:
        if isinstance(value, str | None):
            return value or "-"
        return f"{value:,.0f}" if value >= 100 else f"{value:.1f}" if value >= 10 else f"{value:.2f}"

    lines = [header, ["---"] * len(header)]
    lines += [[cell(value) for value in row] for row in rows if any(value is not None for value in row[1:])]
    print(f"\n### {title}\n")
    print("\n".join(f"| {' | '.join(line)} |" for line in lines))
