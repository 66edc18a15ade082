//! Knows whether a thread is in one of the user's callbacks, which run while the library may hold locks.

use std::cell::Cell;

use crate::error::{Result, ensure};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Callback {
    InterruptOrPrint,
    /// A message can come from deep in a driver, which must not be entered again at all.
    Log,
    /// An application has given it to its own wgpu device, which runs it when we submit or wait.
    Wgpu,
}

thread_local!(static CURRENT: Cell<Option<Callback>> = const { Cell::new(None) });

impl Callback {
    pub fn run<T>(self, callback: impl FnOnce() -> T) -> T {
        struct Restore(Option<Callback>);
        impl Drop for Restore {
            fn drop(&mut self) {
                CURRENT.set(self.0);
            }
        }
        let _restore = Restore(CURRENT.replace(Some(self)));
        callback()
    }
}

pub(crate) fn current() -> Option<Callback> {
    CURRENT.get()
}

pub(crate) fn forbid_reentry() -> Result<()> {
    let kind = if current() == Some(Callback::Wgpu) { "a wgpu" } else { "an interrupt or print" };
    ensure!(current().is_none(), InvalidArgument, "{kind} callback cannot give work to a device or wait for one");
    Ok(())
}
