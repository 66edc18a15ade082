"""Uploads to and downloads from a 2D array of four 8-bit channels, from ordinary memory."""

import functools
from collections.abc import Callable

import numpy as np
from harness import Settings, check, median_us, optional, ratio, repeats_for, size_name, table
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Times = list[float | None]


def timed(pixels: Pixels, upload: Callable[[Pixels], object], download: Callable[[Pixels], object]) -> Times:
    back, repeats = np.zeros_like(pixels), repeats_for(pixels.nbytes)
    times: Times = [median_us(lambda: upload(pixels), repeats), median_us(lambda: download(back), repeats)]
    check(np.array_equal(back, pixels), f"an array of {pixels.shape}")
    return times


def in_ours(pixels: Pixels) -> Times:
    if (emc := optional("emcompute")) is None:
        return [None, None]
    with emc.Array.zeros(pixels.shape, pixels.dtype) as array:
        return timed(pixels, functools.partial(array.__setitem__, ...), array.numpy)


def in_cuda(settings: Settings, pixels: Pixels) -> Times:
    """CuPy makes one cudaMemcpy3DAsync() for each copy, and wants the channels folded into the rows."""
    if (cupy := settings.peer("cupy")) is None:
        return [None, None]
    height, width, _ = pixels.shape
    channels = cupy.cuda.texture.ChannelFormatDescriptor(8, 8, 8, 8, cupy.cuda.runtime.cudaChannelFormatKindUnsigned)
    array = cupy.cuda.texture.CUDAarray(channels, width, height)

    def finished(copy: Callable[[Pixels], object], host: Pixels) -> None:
        copy(host)
        cupy.cuda.get_current_stream().synchronize()

    upload, download = (functools.partial(finished, copy) for copy in (array.copy_from, array.copy_to))
    return timed(pixels.reshape(height, -1), upload, download)


def run(settings: Settings) -> None:
    side = 1024 if settings.quick else 4096
    # Only the first has rows of a multiple of 256 bytes, which drivers copy as they are.
    widths = [side, side + 1]
    images = [np.random.default_rng(0).integers(256, size=(side, width, 4), dtype=np.uint8) for width in widths]
    ours = [time for pixels in images for time in in_ours(pixels)]
    cuda = [time for pixels in images for time in in_cuda(settings, pixels)]
    table(
        f"Array copies of {size_name(images[0].nbytes)} from ordinary memory (µs)",
        ["", *(f"{way}, {width} wide" for width in widths for way in ("upload", "download"))],
        [["emcompute", *ours], ["CUDA", *cuda], ["emcompute against CUDA", *map(ratio, cuda, ours)]],
    )
