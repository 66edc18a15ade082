"""A kernel whose data is copied whole, and whose transfers take about as long as it does. The device sets the pace."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

import numpy as np
from harness import MIB, Settings, check, median_us, optional, size_name, table

# The reversed index keeps `x` from being streamed. Stores past the end of `y` are dropped.
KERNEL = """var<storage, read> x: array<u32>;
var<storage, read_write> y: array<u32>;
var<uniform> rounds: u32;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) {
    let at = arrayLength(&x) - 1u - id.x;
    var v = x[at];
    for (var turn = 0u; turn < rounds; turn++) { v = (v ^ (v >> 7u)) * 747796405u + 1u; }
    y[at] = v;
}"""
CALLERS, CHECKED_WORDS = 3, 256


def run(settings: Settings) -> None:
    emc = optional("emcompute")
    if emc is None:
        return
    size, rounds, batches = (4 * MIB, 1, 3) if settings.quick else (16 * MIB, 700, 60)
    count, kernel, device = size // 4, emc.Kernel(KERNEL), emc.get_device()
    x = np.random.default_rng(5).integers(0, 2**32, count, np.uint32)
    expected = x[:CHECKED_WORDS]
    for _ in range(rounds):
        expected = (expected ^ (expected >> 7)) * np.uint32(747796405) + 1

    def check_start(y: np.ndarray) -> None:
        check(np.array_equal(y[:CHECKED_WORDS], expected), "a kernel whose transfers overlap others")

    def per_batch(work: Callable[[], object]) -> float:
        return median_us(work, 3) / batches

    def calls(source: np.ndarray, results: list[np.ndarray]) -> float:
        def call(y: np.ndarray) -> None:
            for _ in range(batches // len(results)):
                kernel(count, x=source, y=emc.OutputOnly(y), rounds=rounds)
            check_start(y)

        with ThreadPoolExecutor(len(results)) as threads:
            return per_batch(lambda: list(threads.map(call, results)))

    def job() -> None:
        def encode(_: slice) -> object:
            return kernel.bind(count, x=x, y=emc.Output(CHECKED_WORDS, "u4"), rounds=rounds)

        emc.run_job([size] * batches, encode, lambda _, outputs: check_start(outputs["y"]), batch_bytes=size)

    resident = {"x": emc.Buffer(x), "y": emc.Buffer(x)}
    ordinary, pinned = [x.copy() for _ in range(1 + CALLERS)], [emc.pinned(count, "u4") for _ in range(1 + CALLERS)]
    pinned[0][:] = x
    alone = per_batch(lambda: ([kernel(count, **resident, rounds=rounds) for _ in range(batches)], device.wait()))
    table(
        f"Overlap: {size_name(size)} in, a kernel and {size_name(size)} out (µs each)",
        ["", "time"],
        [
            ["the kernel alone", alone],
            ["one caller, pinned memory: each stage in turn", calls(pinned[0], pinned[1:2])],
            ["three callers, pinned memory", calls(pinned[0], pinned[1:])],
            ["one caller, ordinary memory", calls(ordinary[0], ordinary[1:2])],
            ["three callers, ordinary memory", calls(ordinary[0], ordinary[1:])],
            ["a job whose batches have small results", per_batch(job)],
        ],
    )
