"""The round trip on memory that needs no copy. CUDA on such memory is the floor."""

import affine
import native
from harness import GIB, KIB, MIB, Settings, ratio, size_name, table
from native import Mode


def run(settings: Settings) -> None:
    sizes = [4 * KIB, 256 * KIB, 4 * MIB] + ([] if settings.quick else [64 * MIB, GIB])
    pinned = [affine.in_c(native.ours(), size, Mode.PINNED) for size in sizes]
    registered = [affine.in_c(native.ours(), size, Mode.REGISTERED) for size in sizes]
    floor = [affine.in_c(native.cuda(settings), size, Mode.PINNED) for size in sizes]
    table(
        "Round trip on pinned memory (µs)",
        ["", *map(size_name, sizes)],
        [
            ["emc_host_alloc", *pinned],
            ["emc_host_register", *registered],
            ["CUDA C on cudaMallocHost", *floor],
            ["allocated against CUDA C", *map(ratio, floor, pinned)],
            ["registered against CUDA C", *map(ratio, floor, registered)],
        ],
    )
