"""The parts of `python -m emcompute check`. Each tests a device against NumPy, and raises if they differ."""

import statistics
import time
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from . import Array, Buffer, Device, Kernel, Sampler, Sequence, chain, pinned
from . import numpy as xp

# The odd count leaves the last workgroup partly filled.
COUNT = 100_003
MOST_WORDS = 8 << 20

INCREMENT = """
    var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += 1u; }"""

FLOATS = """
    var<storage, read_write> x: array<f32>;
    var<uniform> scale: f32;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
        x[id.x] = sin(x[id.x]) + scale * sqrt(x[id.x]);
    }"""

HISTOGRAM = """
    var<storage, read> x: array<u32>;
    var<storage, read_write> bins: array<atomic<u32>>;
    var<workgroup> counts: array<atomic<u32>, 64>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
        if id.x < arrayLength(&x) { atomicAdd(&counts[x[id.x] >> 26], 1u); }
        workgroupBarrier();
        atomicAdd(&bins[lane], atomicLoad(&counts[lane]));
    }"""

# Samples midway between each pixel and the next in its row.
BLUR = """
    var image: texture_2d<f32>;
    var blend: sampler;
    var blurred: texture_storage_2d<rgba8unorm, write>;
    @compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {
        let at = (vec2f(id.xy) + vec2f(1.0, 0.5)) / vec2f(textureDimensions(blurred));
        textureStore(blurred, id.xy, textureSampleLevel(image, blend, at, 0.0));
    }"""


class WrongResult(Exception):
    """The device's result differs from the CPU's."""


def compare(what: str, result: Any, expected: Any, tolerance: float = 0) -> None:
    got, wanted = np.asarray(result), np.asarray(expected)
    if got.shape != wanted.shape:
        raise WrongResult(f"{what}: the shape is {got.shape}, and {wanted.shape} on the CPU")
    is_right = np.isclose(got, wanted, rtol=0, atol=tolerance) if tolerance else got == wanted
    wrong = np.flatnonzero(~is_right)
    if wrong.size:
        first = wrong[0]
        raise WrongResult(
            f"{what}: {wrong.size} of {got.size} differ; "
            f"element {first} is {got.flat[first]}, and {wanted.flat[first]} on the CPU"
        )


def random_words(count: int) -> NDArray[np.uint32]:
    return np.random.default_rng(0).integers(1 << 32, size=count, dtype=np.uint32)


def check_kernels(device: Device) -> None:
    x = np.arange(COUNT, dtype=np.float32) / 1024
    expected = np.sin(x) + 0.25 * np.sqrt(x)
    Kernel(FLOATS, device=device)(COUNT, x=x, scale=0.25)
    compare("floats", x, expected, 1e-4)

    words, bins = random_words(COUNT), np.zeros(64, np.uint32)
    Kernel(HISTOGRAM, device=device)(-(-COUNT // 64) * 64, x=words, bins=bins)
    compare("histogram", bins, np.bincount(words >> 26))

    resident, steps = Buffer(words, device=device), Sequence(device)
    steps.add(Kernel(INCREMENT, device=device), COUNT, x=resident)
    steps.run(50)
    compare("sequence", resident.numpy(), words + 50)


def check_transfers(device: Device) -> None:
    data = random_words(MOST_WORDS).view(np.uint8)
    first = Buffer(data, device=device)
    second = first.copy()
    # These ranges start and end inside words.
    for target, source in (second, first), (data, data):
        target[1:1_000_002] = source[2_000_002:3_000_003]
        target[4_000_003:4_070_004].fill(0xA5)
        target[5_000_001:5_000_334] = np.arange(333).astype(np.uint8)
    compare("buffer", second.numpy(), data)

    back = np.empty_like(data)
    second.read_async(back).wait()
    compare("asynchronous read", back, data)

    words, in_place = random_words(COUNT), pinned(COUNT, np.uint32)
    in_place[:] = words
    Kernel(INCREMENT, device=device)(COUNT, x=in_place)
    compare("pinned memory", in_place, words + 1)


def check_chains(device: Device) -> None:
    words = random_words(COUNT)
    steps = chain(words, device=device).map("x >> 8u").filter("x % 3u != 0u")
    kept = (words >> 8)[(words >> 8) % 3 != 0]
    compare("filter", steps.numpy(), kept)
    compare("sum", steps.sum(), kept.sum(dtype=np.uint64))
    compare("scan", steps.scan().numpy(), kept.cumsum(dtype=np.uint32))
    compare("sort", steps.sort().numpy(), np.sort(kept))


def softmax(module: Any, x: Any) -> Any:
    powers = module.exp(x - x.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


def check_tensors(device: Device) -> None:
    host = np.random.default_rng(0).standard_normal((67, 120), dtype=np.float32)
    x = xp.asarray(host, device=device)
    compare("softmax", softmax(xp, x), softmax(np, host), 1e-5)
    compare("matrix product", x @ x.T, host @ host.T, 1e-3)
    compare("FFT", xp.fft.rfft(x), np.fft.rfft(host), 1e-3)
    compare("mask", x[x > 1], host[host > 1])

    for feature, dtype, scale, tolerance in ("f16", "f2", 1, 1e-2), ("f64", "f8", 1, 1e-12), ("i64", "i8", 2**40, 0):
        if feature in device.info.features:
            values = (host * scale).astype(dtype)
            compare(feature, xp.asarray(values, device=device) * 3 + 1, values * 3 + 1, tolerance)


def check_textures(device: Device) -> None:
    height, width = 45, 67
    pixels = random_words(height * width).view(np.uint8).reshape(height, width, 4)
    image, blurred = Array(pixels, device=device), np.zeros_like(pixels)
    compare("image", image.numpy(), pixels)
    blend = Sampler("linear", address="repeat")
    Kernel(BLUR, device=device)((width, height), image=image, blend=blend, blurred=blurred)
    # GPUs filter with 8-bit weights, and the store rounds again.
    compare("filtered image", blurred, pixels / 2 + np.roll(pixels, -1, axis=1) / 2, 2)


def check_round_trip(device: Device) -> str:
    """Times a launch on ordinary memory: the upload, the kernel and the download."""
    increment = Kernel(INCREMENT, device=device)
    notes = []
    for count in 1 << 10, 1 << 18, MOST_WORDS:
        words = random_words(count)
        x = words.copy()
        times: list[float] = []
        while len(times) < 3 or (len(times) < 200 and sum(times) < 0.25):
            start = time.perf_counter()
            increment(count, x=x)
            times.append(time.perf_counter() - start)
        compare("round trip", x, words + len(times))
        notes.append(f"{x.nbytes >> 10} KiB in {statistics.median(times) * 1e3:.3f} ms")
    return ", ".join(notes)


# A part may return a note for the report.
PARTS: dict[str, Callable[[Device], str | None]] = {
    "kernels": check_kernels,
    "transfers": check_transfers,
    "chains": check_chains,
    "tensors": check_tensors,
    "textures": check_textures,
    "round trip": check_round_trip,
}
