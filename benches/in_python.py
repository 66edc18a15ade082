"""The modes of job.h through the Python package, and its chains through CuPy."""

from dataclasses import dataclass
from typing import Any

import native
from harness import Settings, median_us, optional
from native import Job, Mode


@dataclass(frozen=True)
class Ours:
    emc: Any

    def median_us(self, job: Job, mode: Mode, repeats: int, launches: int = 1) -> float:
        if mode >= Mode.WRITE:
            return self._on_buffer(job, mode, repeats)
        kernel, x = self.emc.Kernel(native.wgsl(job.kernel)), job.arrays[0]
        count = len(x)
        if mode == Mode.HANDLE:
            return median_us(lambda: kernel(count, x=x), repeats)
        buffer = self.emc.Buffer(x)

        def launch_all() -> None:
            for _ in range(launches):
                kernel(count, x=buffer)
            kernel.device.wait()

        time = median_us(launch_all, repeats) / launches
        buffer.numpy(x)
        return time

    def _on_buffer(self, job: Job, mode: Mode, repeats: int) -> float:
        emc, (x, result) = self.emc, job.arrays
        source, target, device = emc.Buffer(x), emc.Buffer(result), emc.get_device()

        def add_up() -> None:
            result[0] = emc.chain(source).sum()

        def write() -> None:
            target[...] = x
            device.wait()

        def map_all() -> None:
            nonlocal target
            target = emc.chain(source).map("x * 3u + 1u").buffer()
            device.wait()

        calls = {Mode.WRITE: write, Mode.READ: lambda: source.numpy(result), Mode.SUM: add_up, Mode.MAP: map_all}
        time = median_us(calls[mode], repeats)
        if mode in (Mode.WRITE, Mode.MAP):
            target.numpy(result)
        return time


@dataclass(frozen=True)
class CuPy:
    """It has only SUM and MAP."""

    cupy: Any

    def median_us(self, job: Job, mode: Mode, repeats: int, launches: int = 1) -> float:
        x, result = job.arrays
        source, device = self.cupy.asarray(x), self.cupy.cuda.Device()
        if mode == Mode.SUM:
            result[0] = source.sum(dtype=x.dtype).item()
            return median_us(lambda: source.sum(dtype=x.dtype).item(), repeats)
        kernel = self.cupy.ElementwiseKernel("uint32 x", "uint32 y", "y = x * 3 + 1", "affine_map")
        kernel(source).get(out=result)
        return median_us(lambda: (kernel(source), device.synchronize()), repeats)


def ours() -> Ours | None:
    return Ours(emc) if (emc := optional("emcompute")) else None


def cupy(settings: Settings) -> CuPy | None:
    return CuPy(module) if (module := settings.peer("cupy")) else None
