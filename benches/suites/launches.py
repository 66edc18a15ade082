"""Many small launches on one resident buffer, each depending on the last."""

import affine
import native
from harness import KIB, Settings, ratio, table
from native import Mode


def run(settings: Settings) -> None:
    launches = 100 if settings.quick else 5000
    modes = (Mode.RESIDENT, Mode.REPLAYED)
    ours = [affine.in_c(native.ours(), 4 * KIB, mode, launches) for mode in modes]
    cuda = [affine.in_c(native.cuda(settings), 4 * KIB, mode, launches) for mode in modes]
    table(
        f"{launches:,} dependent launches on 4 KiB (µs each)",
        ["", "one call each", "sequence or graph"],
        [
            ["emcompute", *ours],
            ["CUDA C", *cuda],
            ["against CUDA's launches", *(ratio(cuda[0], time) for time in ours)],
            ["against CUDA graphs", None, ratio(cuda[1], ours[1])],
        ],
    )
