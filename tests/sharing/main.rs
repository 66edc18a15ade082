//! Memory that a wgpu application or a renderer has too. `tests/cuda/` has the tests that need CUDA.

#[path = "../common/mod.rs"]
mod common;
#[path = "../../examples/particles_wgpu/scene.rs"]
mod scene;

mod application;
#[cfg(target_os = "linux")]
mod export;

const DOUBLE: &str = "var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] *= 2u; }";
