//! Working on WGSL without a device.

use std::ffi::c_char;
use std::sync::Arc;

use super::convert::{item, store};
use super::growth::{Growable, describe};
use super::handles::{WithStrings, handle};
use super::kernel::{emc_kernel_desc, with_source};
use super::status::export;
use crate::{Expanded, Source, Status};

/// WGSL that has been joined with the files that it includes.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_source {
    pub id: u64,
}

/// What a source holds.
#[repr(C)]
pub struct emc_source_info {
    pub struct_size: usize,
    /// WGSL that needs no file, for any call that takes WGSL. Messages about it still name the files
    /// and their lines. It lasts as long as the source.
    pub text: *const c_char,
    /// How many files went into it.
    pub file_count: usize,
}

impl Growable for emc_source_info {}

handle!(emc_source, Arc<WithStrings<Expanded>>, "source");

/// Reads the WGSL that a descriptor gives, and all that it includes. Needs no device, and compiles
/// nothing.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_source_create(desc: *const emc_kernel_desc, source: *mut emc_source) -> Status {
    // SAFETY: the caller's descriptor, lists and strings last for the call, and the handle is writable.
    export(|| unsafe {
        store(source, "source", || Ok(emc_source::new(WithStrings::new(with_source(desc, |given| given.expand())?))))
    })
}

/// Gives up the handle, and the strings that came from it.
#[unsafe(no_mangle)]
pub extern "C" fn emc_source_destroy(source: emc_source) -> Status {
    source.destroy()
}

/// Fills `info`, whose `struct_size` is set.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_source_get_info(source: emc_source, info: *mut emc_source_info) -> Status {
    // SAFETY: the caller passes a writable struct of the size that it states.
    export(|| unsafe {
        describe(info, "info", |struct_size| {
            let source = source.get()?;
            let Expanded { text, files, .. } = &source.object;
            Ok(emc_source_info { struct_size, text: source.string(text), file_count: files.len() })
        })
    })
}

/// The absolute path of one of the files, for a build system to watch. It lasts as long as the source.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_source_get_file(source: emc_source, index: usize, path: *mut *const c_char) -> Status {
    let find = || {
        let source = source.get()?;
        Ok(source.string(&item(&source.object.files, index, "file")?.to_string_lossy()))
    };
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(path, "path", find) })
}

/// A header for C11 and C++ that declares the source's structs, with their padding, and asserts their
/// layouts. It lasts as long as the source. Needs no device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_source_get_structs(source: emc_source, header: *mut *const c_char) -> Status {
    let write = || {
        let source = source.get()?;
        Ok(source.string(&Source::new(&source.object.text).c_structs()?))
    };
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(header, "header", write) })
}
