//! The headers that kernels include as `<emc/...>`, on every executor and against CPU references. The accuracy of
//! `<emc/math.wgsl>` is measured in `tests/numbers`.

#[path = "../common/mod.rs"]
mod common;

mod complex;
mod linking;
mod memory;
mod random;
mod workgroup;

use emcompute::{Arg, Device, Kernel};

const MAIN: &str = "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u)";

fn kernel(device: &Device, source: &str) -> Kernel {
    Kernel::new(device, source).unwrap_or_else(|error| panic!("{error}"))
}

/// Runs a kernel whose one binding is `data`, an array of `element`.
fn run<T: bytemuck::Pod>(device: &Device, source: &str, element: &str, threads: usize, data: &mut [T]) {
    let kernel = kernel(device, &format!("{source}\nvar<storage, read_write> data: array<{element}>;"));
    let bytes: &mut [u8] = bytemuck::cast_slice_mut(data);
    let argument = Arg::in_out("data", bytes).scalar(None).element_size(size_of::<T>() as u32);
    kernel.launch(threads as u32, &[argument]).unwrap_or_else(|error| panic!("{error}"));
}

/// Runs a kernel on numbers of the type `T`, and gives them as it left them. In it `$` is the suffix for the type.
fn run_typed(device: &Device, ty: &str, source: &str, threads: usize, data: &[f64]) -> Vec<f64> {
    let suffix = if ty == "f32" { String::new() } else { format!("_{ty}") };
    let source = format!("{}\nalias T = {ty};", source.replace('$', &suffix));
    macro_rules! run_as {
        ($number:ty) => {{
            let mut numbers = Vec::from_iter(data.iter().map(|&number| number as $number));
            run(device, &source, ty, threads, &mut numbers);
            numbers.into_iter().map(f64::from).collect()
        }};
    }
    match ty {
        "f32" => run_as!(f32),
        "i32" => run_as!(i32),
        "u32" => run_as!(u32),
        _ => run_as!(f64),
    }
}

/// The float types of a device, each with the distance from 1 to the next number.
fn floats(device: &Device) -> impl Iterator<Item = (&'static str, f64)> {
    [("f32", f32::EPSILON.into())].into_iter().chain(device.info().features.f64.then_some(("f64", f64::EPSILON)))
}
