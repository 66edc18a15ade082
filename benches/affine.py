"""`x = x * 3 + 1` in place, through each interface and peer. Every function gives microseconds per call."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from typing import Any

import in_python
import native
import numpy as np
import numpy.typing as npt
from harness import WARM_UP, Settings, check, median_us, repeats_for
from native import Job, Mode, Runner, Timer

Words = npt.NDArray[np.uint32]
WORKGROUP = 256
CHECKED_TOGETHER = 2**20


def groups_for(size: int) -> int:
    return -(-size // (4 * WORKGROUP))


class Data:
    """Words that go through the kernel again and again, and are checked after each timing."""

    def __init__(self, size: int) -> None:
        self.x = np.arange(size // 4, dtype=np.uint32)
        self.runs = 0

    def check_after(self, runs: int) -> None:
        self.runs += runs
        scale = pow(3, self.runs, 2**33)

        def is_right(start: int) -> bool:
            block = self.x[start : start + CHECKED_TOGETHER]
            expected = np.arange(start, start + len(block), dtype=np.uint32)
            expected *= np.uint32(scale % 2**32)
            expected += np.uint32(scale // 2)
            return np.array_equal(block, expected)

        with ThreadPoolExecutor() as pool:
            check(all(pool.map(is_right, range(0, len(self.x), CHECKED_TOGETHER))), f"affine on {self.x.nbytes} bytes")

    def time(self, timer: Timer | None, mode: Mode, launches: int = 1) -> float | None:
        if timer is None:
            return None
        repeats = repeats_for(self.x.nbytes) if launches == 1 else 9
        job = Job("affine", (groups_for(self.x.nbytes), 1), [self.x], ["rw"])
        result = timer.median_us(job, mode, repeats, launches)
        self.check_after((WARM_UP + repeats) * launches)
        return result


def checked(size: int, runs: int, time: Callable[[Words], float]) -> float:
    """Gives `time` fresh data, and checks that it applied the kernel `runs` times."""
    data = Data(size)
    result = time(data.x)
    data.check_after(runs)
    return result


def in_c(runner: Runner | None, size: int, mode: Mode = Mode.ROUND_TRIP, launches: int = 1) -> float | None:
    return Data(size).time(runner, mode, launches) if runner else None


def in_our_python(size: int, mode: Mode = Mode.HANDLE, launches: int = 1) -> float | None:
    return Data(size).time(in_python.ours(), mode, launches)


def _in_python(size: int, call: Callable[[Words], object], repeats: int) -> float:
    return checked(size, WARM_UP + repeats, lambda x: median_us(lambda: call(x), repeats))


def in_cupy(settings: Settings, size: int) -> float | None:
    if (cupy := settings.peer("cupy")) is None:
        return None
    kernel = cupy.ElementwiseKernel("", "uint32 x", "x = x * 3 + 1", "affine")
    resident = cupy.empty(size // 4, np.uint32)

    def call(x: Words) -> None:
        resident.set(x)
        kernel(resident)
        resident.get(out=x)

    return _in_python(size, call, repeats_for(size))


@cache
def _wgpu_pipeline(wgpu: Any) -> tuple[Any, Any]:
    device = wgpu.gpu.request_adapter_sync(power_preference="high-performance").request_device_sync()
    # Its grid stops at 65,535 workgroups along each axis, so the rest go along y.
    source = native.wgsl("affine").replace("id.x", f"(id.x + id.y * {2**15 * WORKGROUP}u)")
    module = device.create_shader_module(code=source)
    return device, device.create_compute_pipeline(layout="auto", compute={"module": module})


def in_wgpu_py(settings: Settings, size: int) -> float | None:
    if (wgpu := settings.peer("wgpu")) is None:
        return None
    device, pipeline = _wgpu_pipeline(wgpu)
    if size > device.limits["max-storage-buffer-binding-size"]:
        return None
    buffer = device.create_buffer(size=size, usage="STORAGE|COPY_SRC|COPY_DST")
    entries = [{"binding": 0, "resource": {"buffer": buffer}}]
    bindings = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=entries)
    groups = groups_for(size)

    def call(x: Words) -> None:
        device.queue.write_buffer(buffer, 0, x)
        encoder = device.create_command_encoder()
        commands = encoder.begin_compute_pass()
        commands.set_pipeline(pipeline)
        commands.set_bind_group(0, bindings)
        commands.dispatch_workgroups(min(groups, 2**15), -(-groups // 2**15))
        commands.end()
        device.queue.submit([encoder.finish()])
        x[:] = np.frombuffer(device.queue.read_buffer(buffer), np.uint32)

    return _in_python(size, call, max(2, repeats_for(size) // 5))
