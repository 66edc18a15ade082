"""Drops particles under gravity. They stay on the device, and one recorded step is replayed."""

import numpy as np

import emcompute as emc

SOURCE = """
struct Particle { position: vec3f, velocity: vec3f }
struct World { gravity: vec3f, dt: f32 }

@group(0) @binding(0) var<storage, read_write> particles: array<Particle>;
@group(0) @binding(1) var<uniform> world: World;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let p = &particles[id.x];
    p.position += (p.velocity + 0.5 * world.gravity * world.dt) * world.dt;
    p.velocity += world.gravity * world.dt;
}
"""
COUNT, STEPS, SECONDS = 10_000, 200, 2.0
GRAVITY = np.array([0.0, -9.81, 0.0])


def main() -> None:
    advance = emc.Kernel(SOURCE)
    start = np.zeros(COUNT, advance.dtype("particles"))
    start["velocity"] = np.random.default_rng(0).normal(size=(COUNT, 3))

    with emc.Buffer(start) as particles, emc.Sequence() as step:
        step.add(advance, COUNT, particles=particles, world={"gravity": GRAVITY, "dt": SECONDS / STEPS})
        step.run(STEPS)
        end = particles.numpy()

    exact = start["velocity"] * SECONDS + 0.5 * GRAVITY * SECONDS**2
    np.testing.assert_allclose(end["position"], exact, atol=1e-3)
    print(f"{COUNT} particles fell {-end['position'][:, 1].mean():.2f} m on average in {SECONDS} s")


if __name__ == "__main__":
    main()
