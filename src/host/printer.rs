//! Where the lines that kernels print go.

use std::io::Write;

use parking_lot::RwLock;

use super::callback::Callback;
use super::guard;

pub(crate) type Handler = Box<dyn Fn(&str) + Send + Sync>;

static HANDLER: RwLock<Option<Handler>> = RwLock::new(None);

/// Waits for the handler's calls that are under way, and gives the handler back.
pub(crate) fn replace_handler(handler: Option<Handler>) -> Option<Handler> {
    std::mem::replace(&mut *HANDLER.write(), handler)
}

pub(crate) fn deliver(lines: &[String]) {
    if lines.is_empty() {
        return;
    }
    match &*HANDLER.read_recursive() {
        Some(handler) => {
            Callback::InterruptOrPrint.run(|| guard::outside(|| lines.iter().for_each(|line| handler(line))))
        }
        None => drop(std::io::stderr().write_all((lines.join("\n") + "\n").as_bytes())),
    }
}
