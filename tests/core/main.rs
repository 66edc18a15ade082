//! The launch path, through the Rust API, on every executor and against CPU references.

#[path = "../common/mod.rs"]
mod common;

mod aliasing;
mod bounds;
mod control_flow;
mod deferred;
mod element_types;
mod failures;
mod front_end;
mod grids;
mod hostile;
mod interface;
mod model;
mod outputs;
mod parts;
mod resources;
mod shortcuts;
mod stray;
mod streaming;
mod thread_counts;
mod transfer_queues;
mod unified;
mod watchdogs;

use emcompute::{Arg, Device, Kernel, Result};

/// A kernel over `x: array<u32>`, whose invocation is `id`.
fn source(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}
         @group(0) @binding(0) var<storage, read_write> x: array<u32>;
         @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{ {body} }}"
    )
}

/// A [`source`] with workgroups wide enough to be quick on large arrays.
fn wide_source(body: &str) -> String {
    source("", body).replace("workgroup_size(8)", "workgroup_size(256)")
}

/// What `threads` invocations of a [`source`] make of `x`.
fn run(device: &Device, source: &str, threads: u32, x: &[u32]) -> Result<Vec<u32>> {
    let mut x = x.to_vec();
    Kernel::new(device, source)?.launch(threads, &[Arg::in_out("x", &mut x)])?;
    Ok(x)
}

fn repeat(count: u32, piece: impl Fn(u32) -> String) -> String {
    (0..count).map(piece).collect()
}
