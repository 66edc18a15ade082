//! Reads and writes structs whose size depends on the version of the caller's header.
//!
//! `docs/building.md` has the rules for growing one, and `tests/abi/run` checks them.

use std::mem::MaybeUninit;

use crate::error::{Result, ensure};

/// No struct will grow to this size. A larger one is a size that was never set.
const MAX_SIZE: usize = 4096;

/// A struct that may gain fields. Where the library reads one, any bytes are valid in it: its enums
/// and `bool`s are `MaybeUninit`.
pub(super) trait Growable: Sized {
    /// Its size when it was first released. Once it has grown, that is the offset of its first new field.
    const FIRST_SIZE: usize = size_of::<Self>();
}

fn check_size<T: Growable>(size: usize, field: std::fmt::Arguments<'_>) -> Result<usize> {
    let is_possible =
        (T::FIRST_SIZE..=MAX_SIZE).contains(&size) && (size >= size_of::<T>() || size.is_multiple_of(align_of::<T>()));
    ensure!(is_possible, InvalidArgument, "{field} is {size}; set it to the struct's sizeof, {}", size_of::<T>());
    Ok(size)
}

/// # Safety
/// The pointer is NULL or leads to a `size_t`.
unsafe fn struct_size<T: Growable>(pointer: *const T, name: &str) -> Result<usize> {
    ensure!(!pointer.is_null(), InvalidArgument, "`{name}` is NULL");
    // SAFETY: the pointer is not NULL, so it leads to the size.
    check_size::<T>(unsafe { pointer.cast::<usize>().read_unaligned() }, format_args!("`{name}.struct_size`"))
}

/// Fields that the caller's version lacks are zero. Those that ours lacks must be.
///
/// # Safety
/// The pointer leads to `size` readable bytes.
unsafe fn read<T: Growable>(pointer: *const T, size: usize, name: &str) -> Result<T> {
    let (start, known, mut value) = (pointer.cast::<u8>(), size.min(size_of::<T>()), MaybeUninit::<T>::zeroed());
    // SAFETY: both parts lie within the `size` bytes, `value` has room for the first, and any bytes are a `T`.
    unsafe {
        let is_known = std::slice::from_raw_parts(start.add(known), size - known).iter().all(|&byte| byte == 0);
        ensure!(is_known, Unsupported, "`{name}` sets fields that this version of the library does not know");
        start.copy_to_nonoverlapping(value.as_mut_ptr().cast(), known);
        Ok(value.assume_init())
    }
}

/// Reads a struct that starts with its size.
///
/// # Safety
/// The pointer is NULL or leads to `struct_size` readable bytes.
pub(super) unsafe fn descriptor<T: Growable>(pointer: *const T, name: &str) -> Result<T> {
    // SAFETY: `struct_size` refuses NULL, and gives the number of readable bytes.
    unsafe { read(pointer, struct_size(pointer, name)?, name) }
}

/// Gives a reader for the options of each item of a list. They are `size` bytes each, and all zero
/// if the pointer is NULL.
///
/// # Safety
/// The pointer is NULL or leads to options for every position that the reader is given.
pub(super) unsafe fn options<T: Growable + Default>(
    first: *const T,
    size: usize,
    name: &str,
) -> Result<impl Fn(usize) -> Result<T>> {
    let size = (!first.is_null()).then(|| check_size::<T>(size, format_args!("`{name}_size`"))).transpose()?;
    Ok(move |position| {
        // SAFETY: there is a size only if the pointer is not NULL, and then the position lies within the list.
        size.map_or(Ok(T::default()), |size| unsafe { read(first.byte_add(position * size), size, name) })
    })
}

/// Fills as much of a struct as its `struct_size` says. Fields from a newer header become zero.
///
/// # Safety
/// The pointer is NULL or leads to `struct_size` writable bytes.
pub(super) unsafe fn describe<T: Growable>(
    out: *mut T,
    name: &str,
    make: impl FnOnce(usize) -> Result<T>,
) -> Result<()> {
    // SAFETY: `struct_size` refuses NULL, and neither write goes past the size that it gives.
    unsafe {
        let size = struct_size(out, name)?;
        let value = make(size)?;
        out.cast::<u8>().write_bytes(0, size);
        out.cast::<u8>().copy_from_nonoverlapping((&raw const value).cast(), size.min(size_of::<T>()));
    }
    Ok(())
}
