//! Reads what C passes, trusting nothing but that a pointer other than NULL points where it says.

use std::borrow::Cow;
use std::ffi::{CStr, CString, c_char, c_void};
use std::fmt::Display;
use std::mem::MaybeUninit;
use std::path::PathBuf;

use crate::error::{Result, ensure, error};
use crate::shader::front::source;

/// The longest list that a call takes. A longer one is a length that was never set.
const MAX_ITEMS: usize = 1 << 16;

pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\\0")).expect("the NULs were replaced")
}

/// Bytes that are not UTF-8, as in a Latin-1 comment, become U+FFFD.
///
/// # Safety
/// The pointer is NULL or leads to a NUL-terminated string that lasts for `'a`.
pub(super) unsafe fn optional_text<'a>(text: *const c_char) -> Result<Option<Cow<'a, str>>> {
    if text.is_null() {
        return Ok(None);
    }
    // SAFETY: the pointer is not NULL, so it leads to a terminated string.
    let text = unsafe { CStr::from_ptr(text) };
    source::check_length(text.count_bytes())?;
    Ok(Some(text.to_string_lossy()))
}

/// # Safety
/// As for [`optional_text`].
pub(super) unsafe fn text<'a>(text: *const c_char, name: &str) -> Result<Cow<'a, str>> {
    // SAFETY: the pointer is NULL or a string that lasts for `'a`.
    unsafe { optional_text(text) }?.ok_or_else(|| error!(InvalidArgument, "`{name}` is NULL"))
}

/// A path is any bytes on Unix, and UTF-8 elsewhere.
///
/// # Safety
/// The pointer is NULL or leads to a NUL-terminated string.
pub(super) unsafe fn optional_path(path: *const c_char) -> Option<PathBuf> {
    // SAFETY: the pointer is not NULL, so it leads to a terminated string.
    let path = (!path.is_null()).then(|| unsafe { CStr::from_ptr(path) })?;
    #[cfg(unix)]
    return Some(<std::ffi::OsStr as std::os::unix::ffi::OsStrExt>::from_bytes(path.to_bytes()).into());
    #[cfg(not(unix))]
    Some(path.to_string_lossy().into_owned().into())
}

/// # Safety
/// The pointer is NULL or leads to `count` items that last for `'a`.
pub(super) unsafe fn items<'a, T>(items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    // SAFETY: this function asks for the same terms.
    unsafe { items_up_to(MAX_ITEMS, items, count, name) }
}

/// Like [`items`], where NULL stands for no list at all.
///
/// # Safety
/// As for [`items`].
pub(super) unsafe fn optional_items<'a, T>(first: *const T, count: usize, name: &str) -> Result<Option<&'a [T]>> {
    // SAFETY: this function asks for the same terms.
    (!first.is_null()).then(|| unsafe { items(first, count, name) }).transpose()
}

/// Like [`items`], for numbers that are data, and so may be as many as a tensor's elements.
///
/// # Safety
/// As for [`items`].
pub(super) unsafe fn numbers<'a, T>(numbers: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    let most = (u32::MAX as usize).min(isize::MAX as usize / size_of::<T>());
    // SAFETY: this function asks for the same terms.
    unsafe { items_up_to(most, numbers, count, name) }
}

/// # Safety
/// As for [`items`].
unsafe fn items_up_to<'a, T>(most: usize, items: *const T, count: usize, name: &str) -> Result<&'a [T]> {
    if count == 0 {
        return Ok(&[]);
    }
    ensure!(!items.is_null(), InvalidArgument, "`{name}` is NULL, but its length is {count}");
    ensure!(items.is_aligned(), InvalidArgument, "`{name}` is at {items:p}, which is not aligned for its type");
    ensure!(count <= most, Unsupported, "`{name}` has {count} items; the limit is {most}");
    // SAFETY: the pointer is aligned and not NULL, so it leads to `count` items.
    Ok(unsafe { std::slice::from_raw_parts(items, count) })
}

pub(super) fn item<'a, T>(items: &'a [T], index: usize, kind: &str) -> Result<&'a T> {
    items.get(index).ok_or_else(|| error!(OutOfRange, "there is no {kind} {index}; there are {}", items.len()))
}

/// A pointer that a slice of `size` bytes can be made from.
pub(super) fn bytes(data: *const c_void, size: impl TryInto<usize>, name: impl Display) -> Result<*mut [u8]> {
    let size = size.try_into().unwrap_or(usize::MAX);
    ensure!(size == 0 || !data.is_null(), InvalidArgument, "{name} is NULL, but its length is {size}");
    let is_possible = isize::try_from(size).is_ok() && data.addr().checked_add(size).is_some();
    ensure!(is_possible, InvalidArgument, "{name} has a length of {size} bytes, which no memory at {data:p} can have");
    let start = if size == 0 { std::ptr::dangling_mut() } else { data.cast_mut().cast() };
    Ok(std::ptr::slice_from_raw_parts_mut(start, size))
}

/// The integer that C stored in an enum, which need not be one of its values.
pub(super) fn raw_enum<T>(value: &MaybeUninit<T>) -> i32 {
    const { assert!(size_of::<T>() == size_of::<i32>()) };
    // SAFETY: the sizes match, and C has stored an integer there.
    unsafe { value.as_ptr().cast::<i32>().read() }
}

/// A `bool` as C stored it. Rust would take a byte past 1 for something else, such as an `Err`.
pub(super) fn flag(value: &MaybeUninit<bool>) -> bool {
    // SAFETY: the sizes match, and C has stored a byte there.
    unsafe { value.as_ptr().cast::<u8>().read() != 0 }
}

/// The one of `values` that C stored in an enum.
pub(super) fn read_enum<T: Copy, const N: usize>(
    given: &MaybeUninit<T>,
    values: [T; N],
    name: impl Display,
) -> Result<T> {
    let given = raw_enum(given);
    let found = values.into_iter().find(|&value| raw_enum(&MaybeUninit::new(value)) == given);
    found.ok_or_else(|| error!(InvalidArgument, "{name} is {given}, which is no value of its enum"))
}

/// Stores what `make` returns. The pointer is checked first, so that nothing is made in vain.
///
/// # Safety
/// The pointer is NULL or writable.
pub(super) unsafe fn store<T>(out: *mut T, name: &str, make: impl FnOnce() -> Result<T>) -> Result<()> {
    ensure!(!out.is_null(), InvalidArgument, "`{name}` is NULL");
    let value = make()?;
    // SAFETY: the pointer is not NULL, so it is writable, and this write needs no alignment.
    unsafe { out.write_unaligned(value) };
    Ok(())
}

/// A pointer of the caller's, such as a callback's `user`.
#[derive(Clone, Copy)]
pub(super) struct UserPointer(pub *mut c_void);

// SAFETY: the library only hands it back to the callback, on the threads that the header names, or
// frees it.
unsafe impl Send for UserPointer {}
// SAFETY: the library never reads or writes through it.
unsafe impl Sync for UserPointer {}
