//! What exit needs from Windows' loader.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;

const PIN: u32 = 1;
const FROM_ADDRESS: u32 = 4;

type AtExit = unsafe extern "C" fn(handler: extern "C" fn()) -> c_int;

#[link(name = "kernel32")]
unsafe extern "system" {
    fn GetModuleHandleExA(flags: u32, name: *const c_char, module: *mut *mut c_void) -> c_int;
    fn GetProcAddress(module: *mut c_void, name: *const c_char) -> *mut c_void;
}

#[link(name = "ntdll")]
unsafe extern "system" {
    safe fn RtlDllShutdownInProgress() -> u8;
}

/// Whether exit has reached the DLLs. The system has then ended every other thread, whatever locks it held.
pub(super) fn has_ended_other_threads() -> bool {
    RtlDllShutdownInProgress() != 0
}

/// Keeps the module that holds this code loaded for good.
pub(super) fn pin_library() {
    // SAFETY: with this flag the name is an address in the module, and is not read.
    unsafe { GetModuleHandleExA(PIN | FROM_ADDRESS, pin_library as *const c_char, &mut ptr::null_mut()) };
}

/// A DLL's own exit handlers run once the other threads are gone. Those of the shared C runtimes run before that,
/// in a program that leaves through one of them. Call [`pin_library`] first.
pub(super) fn at_exit_of_program(handler: extern "C" fn()) {
    const RUNTIMES: [(&CStr, &CStr); 2] = [(c"ucrtbase.dll", c"_crt_atexit"), (c"msvcrt.dll", c"atexit")];
    for (runtime, function) in RUNTIMES {
        let mut module = ptr::null_mut();
        // SAFETY: the names are terminated, and each function has the type of `atexit`. The runtime is pinned, so
        // it stays loaded for the call, and runs its handlers at no other time than exit.
        unsafe {
            if GetModuleHandleExA(PIN, runtime.as_ptr(), &raw mut module) != 0 {
                let address = GetProcAddress(module, function.as_ptr());
                std::mem::transmute::<*mut c_void, Option<AtExit>>(address).map(|at_exit| at_exit(handler));
            }
        }
    }
}
