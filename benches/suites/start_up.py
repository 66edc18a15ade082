"""From starting a process, or from a kernel's source, to the first result."""

import statistics
import subprocess
import time

import compiling
import native
from harness import MIB, Settings, ratio, table
from native import Runner


def milliseconds(runner: Runner | None) -> float | None:
    if runner is None:
        return None
    program = native.build_c("first_result", native.SOURCES / "first_result.c", "-ldl")

    def once() -> float:
        start = time.clock_gettime(time.CLOCK_MONOTONIC)
        return float(subprocess.check_output([program, runner.path, native.wgsl("affine")])) / 1e3 - start * 1e3

    return statistics.median(once() for _ in range(5))


def run(settings: Settings) -> None:
    ours, cuda = milliseconds(native.ours()), milliseconds(native.cuda(settings))
    table(
        "Start-up",
        ["", "emcompute", "CUDA C", "ratio"],
        [
            ["process start to first result (ms)", ours, cuda, ratio(cuda, ours)],
            ["library size (MiB)", native.library().stat().st_size / MIB, None, None],
        ],
    )

    compiled = compiling.milliseconds(compiling.with_compute)
    nvrtc = compiling.milliseconds(compiling.with_cupy) if settings.peer("cupy") else {}
    rows: list[list[str | float | None]] = [
        [case, ms, nvrtc.get(case), ratio(nvrtc.get(case), ms)] for case, ms in compiled.items()
    ]
    table("From source to first result, on an open device (ms)", ["", "compute()", "CuPy's RawKernel", "ratio"], rows)
