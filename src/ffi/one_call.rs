//! `compute()`: the whole job in one call.

use std::ffi::c_char;
use std::mem::MaybeUninit;

use super::config::GPUComputingConfig;
use super::convert::{bytes, items, optional_text, text};
use super::launch::Args;
use super::status::export;
use crate::error::Error;
use crate::plan::limits::HELD_BACK;
use crate::{Arg, Grid, Key, Source};

/// A kernel, its grid and its device.
#[repr(C)]
pub struct CKernel {
    /// Workgroups along x. There is no limit of 65,535, and 0 on any axis runs nothing.
    pub x: u32,
    /// Workgroups along y.
    pub y: u32,
    /// Workgroups along z.
    pub z: u32,
    /// The WGSL source. Compiled kernels are cached by this text.
    pub code: *const c_char,
    /// The entry point's name, or NULL if the source has only one.
    pub code_entry_point: *const c_char,
    /// See set_kernel_default_config().
    pub config: GPUComputingConfig,
    /// Not read.
    pub index: MaybeUninit<usize>,
}

/// The memory for one binding.
#[repr(C)]
pub struct DataBinder {
    /// Its `@binding` in the WGSL.
    pub bind: u32,
    /// Its length in bytes: a whole number of the array's elements, or any length for an array of
    /// scalars up to four bytes wide.
    pub data_len: usize,
    /// The memory, at any alignment. It is written only if the kernel can write to the binding.
    pub data: *mut u8,
}

/// The bindings of one group.
#[repr(C)]
pub struct GroupOfBinders {
    /// Its `@group` in the WGSL.
    pub group: u32,
    /// Its bindings, in any order.
    pub datas: *mut DataBinder,
    /// How many there are.
    pub datas_len: usize,
}

/// Sets `kernel->config` to `all`, `HighPerformance`, `default_speed` and `prefer_performance`.
///
/// Leaves the other fields alone, opens no device, and does nothing if `kernel` is NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn set_kernel_default_config(kernel: *mut CKernel) {
    if !kernel.is_null() {
        // SAFETY: the caller passes a writable kernel. Its other fields may be unset, so no
        // reference is made.
        unsafe { (&raw mut (*kernel).config).write_unaligned(GPUComputingConfig::DEFAULT) };
    }
}

/// Runs a kernel over the memory in `len` groups, and returns when the results are in that memory.
///
/// Every binding that the entry point uses must be given once; others that the WGSL declares may
/// be. Bindings that the kernel writes must not overlap each other. An input that overlaps an
/// output is read as it was before the call.
///
/// Returns 0, or an emc_status that emc_last_error() explains.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn compute(kernel: CKernel, groups: *mut GroupOfBinders, len: usize) -> i32 {
    // SAFETY: the caller's strings, lists and data last for the call, and it lends us the data.
    let status = export(|| unsafe {
        let config = kernel.config.read()?;
        let (code, entry_point) = (text(kernel.code, "code")?, optional_text(kernel.code_entry_point)?);
        let mut args = Args::new();
        for group in items(groups, len, "groups")? {
            for binder in items(group.datas, group.datas_len, "datas")? {
                let key = Key::Slot(group.group, binder.bind);
                let data = bytes(binder.data.cast(), binder.data_len, format_args!("the data for {key}"))?;
                args.push(Arg::from_raw(key, data.cast(), data.len(), true));
            }
        }
        let source = Source { entry_point: entry_point.as_deref(), ..Source::new(&code) };
        crate::compute(config, source, Grid::Groups([kernel.x, kernel.y, kernel.z]), &args).map_err(advise_in_c)
    });
    status as i32
}

/// An all-zero config asks for the lowest limits, which its callers rarely mean.
fn advise_in_c(error: Error) -> Error {
    let Some(refusal) = error.message().strip_suffix(HELD_BACK) else { return error };
    let advice = "It was opened with lower limits than it has: use `default_speed`, which set_kernel_default_config() \
                  sets and an all-zero config does not";
    Error::new(error.status(), format!("{refusal}. {advice}"))
}
