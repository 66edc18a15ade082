//! Compiling kernels.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;
use std::sync::Arc;

use super::convert::{flag, items, optional_path, optional_text, store, text};
use super::device::emc_device;
use super::growth::{Growable, descriptor};
use super::handles::{WithStrings, handle};
use super::status::export;
use crate::{Kernel, Result, Source, Status};

/// One entry point of a WGSL module, compiled for a device.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_kernel {
    pub id: u64,
}

/// A value for an `override` constant.
#[repr(C)]
pub struct emc_constant {
    /// Its name, or its `@id` in decimal.
    pub name: *const c_char,
    /// Refused if the constant's type cannot hold it. A `bool` takes 0 or 1.
    pub value: f64,
}

/// A source that `#include "name"` finds.
#[repr(C)]
pub struct emc_named_source {
    pub name: *const c_char,
    /// Its WGSL.
    pub source: *const c_char,
}

/// What to compile.
#[repr(C)]
pub struct emc_kernel_desc {
    pub struct_size: usize,
    /// The WGSL, or NULL to read it from `path` or to give `spirv`.
    pub source: *const c_char,
    /// NULL if the source has only one.
    pub entry_point: *const c_char,
    pub constants: *const emc_constant,
    pub constant_count: usize,
    /// Fail a launch that indexes out of range or divides an integer by zero, as `EMCOMPUTE_CHECK=1`
    /// does for every kernel.
    pub checked: MaybeUninit<bool>,
    /// What messages call the source. If NULL, that is its path, or "wgsl".
    pub name: *const c_char,
    /// The WGSL's file. `#include "..."` looks beside it. If NULL, no file is read.
    pub path: *const c_char,
    /// Sources that `#include "..."` finds by name.
    pub includes: *const emc_named_source,
    pub include_count: usize,
    /// A SPIR-V module, in place of `source`. A `path` that ends in ".spv" gives one too.
    pub spirv: *const c_void,
    /// In bytes.
    pub spirv_size: usize,
}

impl Growable for emc_kernel_desc {
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, name);
}

handle!(emc_kernel, Arc<WithStrings<Kernel>>, "kernel");

/// # Safety
/// The descriptor, its lists and its strings last for the call.
pub(super) unsafe fn with_source<T>(
    desc: *const emc_kernel_desc,
    body: impl FnOnce(Source<'_>) -> Result<T>,
) -> Result<T> {
    // SAFETY: the descriptor, its lists and its strings last until `body` has returned.
    unsafe {
        let desc = descriptor(desc, "desc")?;
        let (name, path) = (optional_text(desc.name)?, optional_path(desc.path));
        let spirv = Some(items(desc.spirv.cast::<u8>(), desc.spirv_size, "spirv")?).filter(|_| !desc.spirv.is_null());
        let has_other = path.is_some() || spirv.is_some();
        let source = if has_other && desc.source.is_null() { "".into() } else { text(desc.source, "source")? };
        let entry_point = optional_text(desc.entry_point)?;
        let named = items(desc.includes, desc.include_count, "includes")?.iter();
        let named = named.map(|each| Ok((text(each.name, "include.name")?, text(each.source, "include.source")?)));
        let named = named.collect::<Result<Vec<_>>>()?;
        let includes: Vec<_> = named.iter().map(|(name, source)| (&**name, &**source)).collect();
        let constants = items(desc.constants, desc.constant_count, "constants")?;
        let names =
            constants.iter().map(|constant| text(constant.name, "constant.name")).collect::<Result<Vec<_>>>()?;
        let constants: Vec<_> = names.iter().zip(constants).map(|(name, constant)| (&**name, constant.value)).collect();
        body(Source {
            text: &source,
            entry_point: entry_point.as_deref(),
            constants: &constants,
            checked: flag(&desc.checked),
            name: name.as_deref(),
            path: path.as_deref(),
            includes: &includes,
            spirv,
        })
    }
}

/// Compiles a kernel. An error in the WGSL is reported with its file, line and column.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_create(
    device: emc_device,
    desc: *const emc_kernel_desc,
    kernel: *mut emc_kernel,
) -> Status {
    // SAFETY: the caller's descriptor, list and strings last for the call, and the handle is writable.
    export(|| unsafe {
        store(kernel, "kernel", || {
            let kernel = with_source(desc, |source| Kernel::new(&device.or_default()?, source))?;
            Ok(emc_kernel::new(WithStrings::new(kernel)))
        })
    })
}

/// Gives up the handle, and the strings of its reflection. Work that is under way still completes.
#[unsafe(no_mangle)]
pub extern "C" fn emc_kernel_destroy(kernel: emc_kernel) -> Status {
    kernel.destroy()
}
