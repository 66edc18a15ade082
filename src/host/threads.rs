//! Starts the library's threads.

use std::thread::{self, Builder};

use super::guard;
use crate::error::{Error, Result, error};

/// The standard library's own default.
pub(crate) const USUAL_STACK: usize = 2 << 20;

fn builder(role: &str, stack_bytes: usize) -> Builder {
    Builder::new().name(format!("emcompute-{role}")).stack_size(stack_bytes)
}

fn not_started(cause: std::io::Error) -> Error {
    error!(OutOfMemory, "cannot start a thread: {cause}")
}

pub(crate) fn spawn(role: &str, stack_bytes: usize, body: impl FnOnce() + Send + 'static) -> Result<()> {
    builder(role, stack_bytes).spawn(body).map(drop).map_err(not_started)
}

/// Runs compiler or driver set-up code, which needs more stack than a caller's thread may have.
pub(crate) fn on_large_stack<T: Send>(bytes: usize, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    thread::scope(|scope| {
        let helper = builder("setup", bytes).spawn_scoped(scope, || guard::on_behalf_of_caller(body));
        helper.map_err(not_started)?.join().expect("the helper catches its panics")
    })
}
