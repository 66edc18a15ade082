"""Turns and enlarges a volume with the texture units, and saves slices of it before and after as a picture.

python resample_volume.py [VOLUME.npy] [--out volume.png]
"""

import argparse
import itertools

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import emcompute as emc

SOURCE = """
@group(0) @binding(0) var volume: texture_3d<f32>;
@group(0) @binding(1) var blend: sampler;
@group(0) @binding(2) var<uniform> turn: mat3x3f;
@group(0) @binding(3) var result: texture_storage_3d<r32float, write>;

@compute @workgroup_size(8, 8, 1)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let place = (vec3f(id) + 0.5) / vec3f(textureDimensions(result)) - 0.5;
    textureStore(result, id, textureSampleLevel(volume, blend, turn * place + 0.5, 0.0));
}
"""
SIDE, SLICES = 160, 5
# By columns, as WGSL has it: 30 degrees about z.
TURN = np.array([[0.75**0.5, 0.5, 0], [-0.5, 0.75**0.5, 0], [0, 0, 1]])
Volume = NDArray[np.floating]


def phantom() -> Volume:
    """A coarse shell round a bar and a ball."""
    z, y, x = np.meshgrid(*(np.linspace(-1, 1, size) for size in (21, 33, 37)), indexing="ij")
    shell = np.exp(-(((np.sqrt(x**2 + 1.4 * y**2 + 0.8 * z**2) - 0.8) / 0.08) ** 2))
    bar = (abs(x) < 0.45) & (abs(y + 0.15) < 0.1) & (abs(z) < 0.45)
    return np.asarray(shell + 0.6 * bar + np.exp(-(x**2 + (y - 0.3) ** 2 + z**2 / 4) / 0.02))


def resample_on_cpu(volume: Volume, indices: NDArray[np.int64]) -> Volume:
    """The result at some (x, y, z), by trilinear interpolation."""
    size = np.array(volume.shape[::-1])
    place = (((indices + 0.5) / SIDE - 0.5) @ TURN + 0.5) * size - 0.5
    total = np.zeros(len(indices))
    for step in itertools.product((0, 1), repeat=3):
        corner = np.floor(place).astype(int) + step
        x, y, z = corner.clip(0, size - 1).T
        total += volume[z, y, x] * (1 - abs(place - corner)).prod(axis=1)
    return total


def strip(volume: Volume) -> NDArray[np.uint8]:
    """Evenly spaced slices side by side, each enlarged with no blending."""
    chosen = (volume[int((at + 0.5) / SLICES * len(volume))] for at in range(SLICES))
    slices = (Image.fromarray((255 * part).astype(np.uint8)) for part in chosen)
    return np.hstack([np.asarray(part.resize((SIDE, SIDE), Image.Resampling.NEAREST)) for part in slices])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("volume", nargs="?", help="a NumPy file with three axes (default: a built-in one)")
    parser.add_argument("--out", default="volume.png")
    options = parser.parse_args()
    data = (np.load(options.volume) if options.volume else phantom()).astype(np.float32)
    if data.ndim != 3 or not np.isfinite(data).all():
        parser.error(f"a volume has three axes and finite values; this has shape {data.shape}")
    # Every device can filter float16.
    volume = ((data - data.min()) / (np.ptp(data) or 1)).astype(np.float16)

    result = np.empty((SIDE,) * 3, np.float32)
    resample = emc.Kernel(SOURCE)
    resample((SIDE,) * 3, volume=volume, blend=emc.Sampler("linear"), turn=TURN.tolist(), result=emc.OutputOnly(result))

    # Texture units blend with 8-bit weights.
    indices = np.random.default_rng(0).integers(SIDE, size=(20_000, 3))
    x, y, z = indices.T
    np.testing.assert_allclose(result[z, y, x], resample_on_cpu(volume, indices), atol=3 / 256)
    Image.fromarray(np.vstack([strip(volume), strip(result.clip(0, 1))])).save(options.out)
    print(f"resampled {volume.shape} to {result.shape}, and wrote {options.out}")


if __name__ == "__main__":
    main()
