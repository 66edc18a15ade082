"""A random gather from a buffer that is past the binding limit, beside one that fits."""

import numpy as np
from harness import GIB, MIB, Settings, check, median_us, optional, ratio, size_name, table

SOURCE = """
@group(0) @binding(0) var<storage, read_write> table: array<u32>;
@group(0) @binding(1) var<storage> at: array<u32>;
@group(0) @binding(2) var<storage, read_write> found: array<u32>;
@compute @workgroup_size(256) fn fill(@builtin(global_invocation_id) id: vec3u) { table[id.x] = id.x * 3u; }
@compute @workgroup_size(256) fn gather(@builtin(global_invocation_id) id: vec3u) { found[id.x] = table[at[id.x]]; }
"""


def gather(size: int, count: int, binding_limit: int) -> float:
    emc = optional("emcompute")
    at = np.random.default_rng(1).integers(0, size // 4, count, np.uint32)
    with emc.Device(limits={"storage_binding_bytes": binding_limit}) as device:
        words, found = emc.Buffer.zeros(size // 4, "u4", device), emc.Buffer.zeros(count, "u4", device)
        emc.Kernel(SOURCE, entry="fill", device=device)(size // 4, table=words)
        kernel, indices = emc.Kernel(SOURCE, entry="gather", device=device), emc.Buffer(at, device=device)

        def launch() -> None:
            kernel(count, table=words, at=indices, found=found)
            device.wait()

        time = median_us(launch, 9)
        check((found.numpy() == at * np.uint32(3)).all(), "the gather")
    return time


def cupy_gather(size: int, count: int, settings: Settings) -> float | None:
    if (cupy := settings.peer("cupy")) is None:
        return None
    words, found = cupy.zeros(size // 4, "u4"), cupy.empty(count, "u4")
    at = cupy.asarray(np.random.default_rng(1).integers(0, size // 4, count, np.uint32))
    kernel = cupy.ElementwiseKernel("raw uint32 words, uint32 at", "uint32 found", "found = words[at]")
    return median_us(lambda: (kernel(words, at, found), cupy.cuda.Device().synchronize()), 9)


def run(settings: Settings) -> None:
    if optional("emcompute") is None:
        return
    fitting, count = (MIB, 1 << 12) if settings.quick else (1920 * MIB, 1 << 26)
    cases = [(fitting, 0, "in one binding"), (fitting, fitting // 4, "in five parts")]
    cases += [] if settings.quick else [(10 * GIB, 0, "in six parts")]
    times = [gather(size, count, limit) for size, limit, _ in cases]
    rows: list[list[str | float | None]] = [
        [f"{size_name(size)} {how}", time, ratio(time, times[0]), cupy_gather(size, count, settings)]
        for (size, _, how), time in zip(cases, times, strict=True)
    ]
    table(f"Gather of {count} random words (µs)", ["table", "kernel", "against one binding", "CuPy"], rows)
