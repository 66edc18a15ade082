"""Tensors into PyTorch, and PyTorch's into a kernel, on the same GPU."""

from collections.abc import Callable
from typing import Any

from harness import GIB, KIB, MIB, Settings, check, median_us, optional, ratio, size_name, table

KERNEL = """var<storage, read> x: array<f32>;
var<storage, read_write> y: array<f32>;
@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { y[id.x] += x[id.x]; }"""
REPEATS = 30


def measure(torch: Any, size: int) -> list[float]:
    emc, xp, count = optional("emcompute"), optional("emcompute.numpy"), size // 4
    kernel, device = emc.Kernel(KERNEL), emc.get_device()
    x, y, shared = (xp.full(count, value, dtype="f4") for value in (1, 0, 0))
    their_x, their_y = torch.ones(count, device="cuda"), torch.zeros(count, device="cuda")

    def finished(call: Callable[[], object], wait: Callable[[], object]) -> float:
        return median_us(lambda: (call(), wait()), REPEATS)

    view, spare = torch.from_dlpack(shared), torch.zeros(1, device="cuda")
    times = [
        median_us(lambda: torch.from_dlpack(shared), 300),
        finished(lambda: their_y.copy_(their_x), torch.cuda.synchronize),
        finished(lambda: kernel(count, x=x, y=y), device.wait),
        finished(lambda: (kernel(count, x=x, y=y), device.wait(), spare.add_(1)), torch.cuda.synchronize),
        finished(lambda: kernel(count, x=x, y=shared), torch.cuda.synchronize),
        finished(lambda: kernel(count, x=their_x, y=y), device.wait),
        finished(lambda: kernel(count, x=x, y=their_y), torch.cuda.synchronize),
    ]
    runs = float(view[0])
    check(runs > REPEATS and (view == runs).all() and (their_y == runs + 1).all(), "a kernel on CUDA's memory")
    check((y == 3 * runs).all(), "a kernel that reads CUDA's memory")
    return times


def run(settings: Settings) -> None:
    torch = settings.peer("torch")
    if torch is None or not torch.cuda.is_available() or optional("emcompute") is None:
        return
    sizes = [4 * KIB, 4 * MIB, 64 * MIB, GIB]
    export, copy, own, turns, shared, read, written = zip(*(measure(torch, size) for size in sizes), strict=True)
    table(
        "Sharing with PyTorch (µs)",
        ["", *map(size_name, sizes)],
        [
            ["`torch.from_dlpack` of a tensor that is already shared", *export],
            ["PyTorch's own copy on the GPU", *copy],
            ["a kernel on our tensors", *own],
            ["the same, in turn with a tiny kernel of PyTorch, with nothing shared", *turns],
            ["a kernel on a tensor that PyTorch has too", *shared],
            ["the same, reading a tensor of PyTorch", *read],
            ["the same, reading and writing one", *written],
            ["extra time to read one, in copies", *(ratio(a - b, c) for a, b, c in zip(read, own, copy, strict=True))],
        ],
    )
