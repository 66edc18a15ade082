//! Kernels from GLSL and HLSL, as glslang compiles them and as `spirv-opt` then leaves them.

#[path = "../common/mod.rs"]
mod common;

mod flow;
mod interface;
mod operations;
mod refusals;

use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use emcompute::{Device, Kernel, Source};

/// Runs a tool that turns the file `input` into the file `output`, in a new folder.
fn convert(tool: &str, options: &[&str], input: &str, contents: &[u8]) -> Vec<u8> {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let name = format!("emcompute-spirv-{}-{}", std::process::id(), NEXT.fetch_add(1, Ordering::Relaxed));
    let folder = std::env::temp_dir().join(name);
    std::fs::create_dir_all(&folder).unwrap();
    std::fs::write(folder.join(input), contents).unwrap();
    let run = Command::new(tool).args(options).args([input, "-o", "output"]).current_dir(&folder).output();
    let run = run.unwrap_or_else(|error| panic!("cannot run {tool}, from glslang-tools or spirv-tools: {error}"));
    assert!(run.status.success(), "{}", String::from_utf8_lossy(&[run.stdout, run.stderr].concat()));
    let output = std::fs::read(folder.join("output")).unwrap();
    std::fs::remove_dir_all(folder).unwrap();
    output
}

/// `text` follows a line that gives the version.
fn glsl_with(options: &[&str], text: &str) -> Vec<u8> {
    let text = format!("#version 450\n{text}");
    convert("glslangValidator", &[&["-V"], options].concat(), "kernel.comp", text.as_bytes())
}

fn glsl(text: &str) -> Vec<u8> {
    glsl_with(&[], text)
}

fn optimised(module: &[u8]) -> Vec<u8> {
    convert("spirv-opt", &["-O"], "input.spv", module)
}

/// The plain module, one optimised for size, and a recent one with its source in it that is optimised for speed.
fn all_forms(text: &str) -> [Vec<u8>; 3] {
    [glsl(text), glsl_with(&["-Os"], text), optimised(&glsl_with(&["-g", "--target-env", "vulkan1.3"], text))]
}

#[track_caller]
fn kernel(device: &Device, module: &[u8]) -> Kernel {
    Kernel::new(device, Source::spirv(module)).unwrap()
}
