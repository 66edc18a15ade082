//! Runs a job of `benches/c/job.h` through the Rust API.

use std::ffi::{CStr, CString, c_char, c_int};
use std::time::Instant;
use std::{ptr, slice};

use emcompute::chain::{Chain, Input};
use emcompute::{Arg, Buffer, Config, Device, Kernel};

const MAX_ARRAYS: usize = 8;
const HANDLE: c_int = 3;
const RESIDENT: c_int = 4;
const WRITE: c_int = 6;
const READ: c_int = 7;
const SUM: c_int = 8;
const MAP: c_int = 9;

type Outcome = Result<(), Box<dyn std::error::Error>>;

/// The leading fields of the C struct.
#[repr(C)]
struct Job {
    name: *const c_char,
    wgsl: *const c_char,
    groups: [u32; 2],
    count: c_int,
    data: [*mut u32; MAX_ARRAYS],
    size: [usize; MAX_ARRAYS],
}

fn time_each(times: &mut [f64], mut run: impl FnMut() -> emcompute::Result<()>) -> Outcome {
    for time in times {
        let start = Instant::now();
        run()?;
        *time = start.elapsed().as_secs_f64() * 1e6;
    }
    Ok(())
}

fn run_kernel(wgsl: &str, x: &mut [u32], mode: c_int, launches: c_int, times: &mut [f64]) -> Outcome {
    let device = Device::shared(Config::default())?;
    let kernel = Kernel::new(&device, wgsl)?;
    let threads = u32::try_from(x.len())?;
    if mode == HANDLE {
        return time_each(times, || kernel.launch(threads, &[Arg::in_out("x", x)]));
    }
    let buffer = Buffer::from_slice(&device, x)?;
    time_each(times, || {
        (0..launches).try_for_each(|_| kernel.launch(threads, &[Arg::buffer("x", &buffer)]))?;
        device.wait()
    })?;
    Ok(buffer.read(x)?)
}

fn run_on_buffer(x: &[u32], result: &mut [u32], mode: c_int, times: &mut [f64]) -> Outcome {
    let device = Device::shared(Config::default())?;
    let source = Buffer::from_slice(&device, x)?;
    let mut target = Buffer::zeroed(&device, source.len())?;
    let chain = || Chain::new(Input::buffer::<u32>(&source));
    match mode {
        READ => return time_each(times, || source.read(result)),
        SUM => return time_each(times, || chain().sum().map(|total| result[0] = total)),
        WRITE => time_each(times, || target.write(x).and_then(|()| device.wait()))?,
        _ => time_each(times, || {
            target = chain().map("x * 3u + 1u").to_buffer()?;
            device.wait()
        })?,
    }
    Ok(target.read(result)?)
}

/// # Safety
/// The job's text must end in a NUL, its arrays must be aligned words that do not overlap, and `times` must have room
/// for `repeats`.
#[unsafe(no_mangle)]
unsafe extern "C" fn run_job(
    job: &Job,
    mode: c_int,
    launches: c_int,
    repeats: c_int,
    times: *mut f64,
) -> *const c_char {
    // SAFETY: The caller promises all of this.
    let (wgsl, times) = unsafe { (CStr::from_ptr(job.wgsl), slice::from_raw_parts_mut(times, repeats as usize)) };
    // SAFETY: The same, and each array is taken once.
    let words = |index: usize| unsafe { slice::from_raw_parts_mut(job.data[index], job.size[index] / 4) };
    let outcome = match (mode, job.count) {
        (HANDLE | RESIDENT, 1) => run_kernel(&wgsl.to_string_lossy(), words(0), mode, launches, times),
        (WRITE | READ | SUM | MAP, 2) => run_on_buffer(words(0), words(1), mode, times),
        _ => Err("the Rust half has no such mode".into()),
    };
    // The message is leaked, as a failure ends the benchmark.
    outcome.map_or_else(
        |error| CString::new(error.to_string()).unwrap_or_default().into_raw().cast_const(),
        |()| ptr::null(),
    )
}
