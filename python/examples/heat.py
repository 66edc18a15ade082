"""Heat spreads through a plate from a moving torch. Tensors do the diffusion, and a kernel of our own is the torch."""

import math

import numpy as np

import emcompute as emc
import emcompute.numpy as xp

SIZE, STEPS, RATE, POWER, RADIUS = 96, 60, 0.2, 4.0, 5.0

torch = emc.Kernel("""
    struct Torch { center: vec2f, radius: f32, power: f32, width: u32 }
    @group(0) @binding(0) var<storage, read_write> plate: array<f32>;
    @group(0) @binding(1) var<uniform> torch: Torch;

    @compute @workgroup_size(8, 8)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        let nearness = max(0.0, 1.0 - distance(vec2f(id.xy), torch.center) / torch.radius);
        plate[id.y * torch.width + id.x] += torch.power * nearness;
    }""")


def diffuse(plate: emc.Tensor | np.ndarray) -> None:
    """One step in place. The same text runs on a NumPy array, and on a tensor it is fused."""
    around = plate[:-2, 1:-1] + plate[2:, 1:-1] + plate[1:-1, :-2] + plate[1:-1, 2:]
    plate[1:-1, 1:-1] += RATE * (around - 4 * plate[1:-1, 1:-1])


def center(step: int) -> tuple[float, float]:
    turn = 2 * math.pi * step / STEPS
    return SIZE * (0.5 + 0.25 * math.cos(turn)), SIZE * (0.5 + 0.25 * math.sin(turn))


def on_the_device() -> emc.Tensor:
    plate = xp.zeros((SIZE, SIZE), xp.float32)
    for step in range(STEPS):
        settings = {"center": center(step), "radius": RADIUS, "power": POWER, "width": SIZE}
        torch((SIZE, SIZE), plate=plate, torch=settings)
        diffuse(plate)
    return plate


def on_the_host() -> np.ndarray:
    plate, (rows, columns) = np.zeros((SIZE, SIZE), np.float32), np.indices((SIZE, SIZE))
    for step in range(STEPS):
        x, y = center(step)
        plate += POWER * np.maximum(0, 1 - np.hypot(columns - x, rows - y) / RADIUS)
        diffuse(plate)
    return plate


if __name__ == "__main__":
    plate = on_the_device()
    # Nothing has waited for the device so far. Printing a value does.
    row, column = divmod(int(plate.argmax()), SIZE)
    print(f"The mean is {plate.mean():.3f}, and the hottest point is {plate.max():.3f} at row {row}, column {column}.")
    print(plate.device.kernel_counts())
    np.testing.assert_allclose(np.asarray(plate), on_the_host(), atol=1e-3)
