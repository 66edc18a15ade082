//! Where the lines that kernels print go.

use std::io::Write;

use parking_lot::RwLock;

use super::deadline::{self, Patience};
use super::process;
use crate::error::{Result, error};

type Handler = Box<dyn Fn(&str) + Send + Sync>;

static HANDLER: RwLock<Option<Handler>> = RwLock::new(None);

/// Sends each line that a kernel prints with `debugPrintf` to `handler`, without its line break.
/// `None` restores the default, which is standard error.
///
/// Lines arrive on any thread, at the latest when a call that waits for the kernel returns, or the
/// process exits. This call waits for kernels that may still print, so that their lines go to the earlier
/// handler. A handler cannot itself give work to a device, wait for one or set another handler.
pub fn set_print_handler(handler: Option<Handler>) -> Result<()> {
    // The lock waits for running handlers, so one of those would wait for itself.
    deadline::forbid_reentry().map_err(|_| error!(InvalidArgument, "a callback cannot set the print callback"))?;
    process::release((), |()| {
        crate::gpu::api::registry::deliver_printed_lines(Patience::new(Some(process::EXIT_PATIENCE)))
    });
    let replaced = std::mem::replace(&mut *HANDLER.write(), handler);
    drop(replaced);
    Ok(())
}

pub(crate) fn deliver(lines: &[String]) {
    if lines.is_empty() {
        return;
    }
    match &*HANDLER.read_recursive() {
        Some(handler) => deadline::as_callback(|| process::outside(|| lines.iter().for_each(|line| handler(line)))),
        None => drop(std::io::stderr().write_all((lines.join("\n") + "\n").as_bytes())),
    }
}
