"""Chains over f32 beside CuPy and PyTorch: on resident data, and from and to ordinary memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from harness import GIB, MIB, Settings, check, median_us, optional, ratio, size_name, table
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Work = Callable[[Any], Any]

OPERATIONS = ["map", "sum", "scan", "filter", "sort"]
# Checking every element of every library's results would take longer than all the timings.
SAMPLE_STEP = 4099


@dataclass(frozen=True)
class Library:
    name: str
    upload: Callable[[Floats], Any]
    download: Work
    wait: Callable[[], object]
    resident: dict[str, Work]
    # The map from one host array into another that is already there.
    map_into: Callable[[Floats, Floats], object]
    # Where a call on host arrays is more than an upload, the resident call and a download.
    on_host: dict[str, Work] | None = None


def ours(emc: Any) -> Library:
    chains: dict[str, Work] = {
        "map": lambda x: emc.chain(x).map("x * 2.0").map("exp(x)").map("x + 1.0"),
        "scan": lambda x: emc.chain(x).scan(),
        "filter": lambda x: emc.chain(x).filter("x > 0.5"),
        "sort": lambda x: emc.chain(x).sort(),
    }

    def ended(build: Work, end: str) -> Work:
        return lambda x: getattr(build(x), end)()

    resident, on_host = (
        {"sum": lambda x: emc.chain(x).sum()} | {name: ended(build, end) for name, build in chains.items()}
        for end in ("buffer", "numpy")
    )
    wait = emc.get_device().wait
    return Library("emcompute", emc.Buffer, np.asarray, wait, resident, lambda x, y: chains["map"](x).numpy(y), on_host)


def with_cupy(cupy: Any) -> Library:
    fused = cupy.fuse(kernel_name="fused")(lambda x: cupy.exp(x * 2.0) + 1.0)
    resident = {"map": fused, "sum": cupy.sum, "scan": cupy.cumsum, "filter": lambda x: x[x > 0.5], "sort": cupy.sort}
    wait = cupy.cuda.Device().synchronize
    return Library("CuPy", cupy.asarray, cupy.asnumpy, wait, resident, lambda x, y: fused(cupy.asarray(x)).get(out=y))


def with_torch(torch: Any) -> Library:
    resident: dict[str, Work] = {
        "map": lambda x: torch.exp(x * 2.0) + 1.0,
        "sum": torch.sum,
        "scan": lambda x: torch.cumsum(x, 0),
        "filter": lambda x: x[x > 0.5],
        "sort": lambda x: torch.sort(x, stable=True).values,
    }

    def upload(x: Floats) -> Any:
        return torch.from_numpy(x).cuda()

    def map_into(x: Floats, y: Floats) -> None:
        torch.from_numpy(y).copy_(resident["map"](upload(x)))

    return Library("PyTorch", upload, lambda x: x.cpu().numpy(), torch.cuda.synchronize, resident, map_into)


class Case:
    """An input, and what each operation should make of it."""

    def __init__(self, size: int) -> None:
        self.x = x = np.random.default_rng(1).random(size // 4, np.float32)
        blocks = np.add.reduceat(x, np.arange(0, len(x), SAMPLE_STEP)).astype(np.float64)
        self.kept, self.last_kept = np.count_nonzero(x > 0.5), x[-MIB:][x[-MIB:] > 0.5]
        self.expected = {
            "map": np.exp(x[::SAMPLE_STEP] * 2) + 1,
            "sum": blocks.sum(),
            "scan": np.cumsum(blocks) - blocks + x[::SAMPLE_STEP],
        }
        self.checksum = x.view(np.uint32).sum(dtype=np.uint32)

    def is_right(self, operation: str, result: Any) -> bool:
        if operation == "filter":
            return len(result) == self.kept and np.array_equal(result[-len(self.last_kept) :], self.last_kept)
        if operation == "sort":
            return bool(
                (result[:-1] <= result[1:]).all() and result.view(np.uint32).sum(dtype=np.uint32) == self.checksum
            )
        return np.allclose(result if operation == "sum" else result[::SAMPLE_STEP], self.expected[operation], rtol=1e-3)


def time_resident(library: Library, case: Case, operation: str, x: Any) -> float:
    work = library.resident[operation]
    check(case.is_right(operation, library.download(work(x))), f"{library.name}'s resident {operation}")
    return median_us(lambda: (work(x), library.wait()), 15)


def time_on_host(library: Library, case: Case, operation: str, repeats: int) -> float:
    def call() -> Any:
        if library.on_host:
            return library.on_host[operation](case.x)
        return library.download(library.resident[operation](library.upload(case.x)))

    check(case.is_right(operation, call()), f"{library.name}'s {operation} of a host array")
    return median_us(call, repeats)


def time_map_into(library: Library, case: Case, repeats: int) -> float:
    out = np.zeros_like(case.x)
    time = median_us(lambda: library.map_into(case.x, out), repeats)
    check(case.is_right("map", out), f"{library.name}'s map into a host array")
    return time


def show(title: str, operations: list[str], times: dict[str, list[float]]) -> None:
    rows: list[list[Any]] = [[name, *row] for name, row in times.items()]
    rows += [[f"against {name}", *map(ratio, times[name], times["emcompute"])] for name in list(times)[1:]]
    table(title, ["", *operations], rows)


def run(settings: Settings) -> None:
    if (emc := optional("emcompute")) is None:
        return
    libraries = [ours(emc)]
    if cupy := settings.peer("cupy"):
        libraries.append(with_cupy(cupy))
    if (torch := settings.peer("torch")) and torch.cuda.is_available():
        libraries.append(with_torch(torch))
    small, large = (Case(size) for size in ((MIB // 4, MIB) if settings.quick else (64 * MIB, GIB)))

    times = {}
    for library in libraries:
        x = library.upload(large.x)
        times[library.name] = [time_resident(library, large, operation, x) for operation in OPERATIONS]
    show(f"Chains on {size_name(large.x.nbytes)} of resident f32 (µs)", OPERATIONS, times)

    # On the large array the second peer would only add seconds.
    for case, names, repeats, chosen in ((small, OPERATIONS, 9, libraries), (large, ["map", "sum"], 3, libraries[:2])):
        times = {
            one.name: [*(time_on_host(one, case, name, repeats) for name in names), time_map_into(one, case, repeats)]
            for one in chosen
        }
        title = f"Chains from {size_name(case.x.nbytes)} of ordinary memory to a new array (µs)"
        show(title, [*names, "map, to an existing array"], times)
