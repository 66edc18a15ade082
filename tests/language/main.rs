//! What kernels mean: control flow, barriers and layouts against CPU models, and mutated source.

#[path = "../common/mod.rs"]
mod common;

mod barriers;
mod exits;
mod generated;
mod includes;
mod layouts;
mod messages;
mod model;
mod mutation;
mod pointers;
mod standard;
mod subgroups;

use emcompute::{Arg, Device, Kernel, Result, Source};

/// A kernel over `x: array<u32>` and `w`, with 64 invocations in a workgroup. Its body is on line 3.
fn source(declarations: &str, body: &str) -> String {
    format!(
        "@group(0) @binding(0) var<storage, read_write> x: array<u32>; var<workgroup> w: array<u32, 64>;
         @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u, \
         @builtin(local_invocation_index) lane: u32, @builtin(local_invocation_id) local: vec3u, \
         @builtin(workgroup_id) group: vec3u, @builtin(num_workgroups) groups: vec3u) {{
         {body} }}
         {declarations}"
    )
}

/// What `threads` invocations make of `x`.
fn run<'a>(device: &Device, source: impl Into<Source<'a>>, threads: u32, x: &[u32]) -> Result<Vec<u32>> {
    let mut x = x.to_vec();
    Kernel::new(device, source)?.launch(threads, &[Arg::in_out("x", &mut x)])?;
    Ok(x)
}
