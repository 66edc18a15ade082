//! Checked mode, printing, timed events, the profile, the dump and imitated devices, on every executor.

#[path = "../common/mod.rs"]
mod common;

mod delivery;
mod dump;
mod faults;
mod imitation;
mod layouts;
mod printing;
mod profile;
mod timing;

use std::process::{Command, Output};

use emcompute::{Device, DeviceOptions, Kernel, Result, Source};

/// The line of [`over_x`] that its `body` starts on.
const BODY_LINE: usize = 4;

/// A kernel that runs `body` for each `i`, with `x: array<u32>`. `declarations` are on line 1.
fn over_x(declarations: &str, body: &str) -> String {
    format!(
        "{declarations}
@group(0) @binding(0) var<storage, read_write> x: array<u32>;
@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{ let i = id.x;
{body}
}}"
    )
}

fn checked(device: &Device, text: &str) -> Kernel {
    let compiled: Result<_> = Kernel::new(device, Source { checked: true, ..Source::new(text) });
    compiled.unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// Makes an `x` of more than 1,024 elements stream.
fn small_bindings(options: &mut DeviceOptions) {
    options.limits.storage_binding_bytes = 4096;
}

/// Runs an ignored test of this program in a process of its own.
fn in_child(test: &str, variables: &[(&str, &str)]) -> Output {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args([test, "--exact", "--ignored", "--nocapture"]).envs(variables.iter().copied());
    let output = command.output().unwrap();
    let [out, error] = [&output.stdout, &output.stderr].map(|bytes| String::from_utf8_lossy(bytes));
    assert!(output.status.success() && out.contains("1 passed"), "{out}{error}");
    output
}
