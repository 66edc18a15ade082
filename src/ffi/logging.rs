//! Sends the log to a callback, or to standard error if `EMCOMPUTE_LOG` asks.

use std::cell::Cell;
use std::ffi::{c_char, c_void};
use std::io::Write;
use std::mem::MaybeUninit;
use std::sync::Once;

use log::{Level, LevelFilter, Metadata, Record};
use parking_lot::RwLock;

use super::convert::{UserPointer, c_string, raw_enum};
use super::status::export;
use crate::Status;
use crate::error::error;
use crate::host::deadline;

/// How much a log message matters.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum emc_log_level {
    /// Something failed.
    Error = 1,
    /// Something may be wrong.
    Warn = 2,
    /// Which device and which path are in use.
    Info = 3,
    /// Detail, the driver's included.
    Debug = 4,
}

/// Takes one message, as UTF-8 that lasts until it returns. It may run on any thread, on several
/// at once. It may destroy handles and free memory; any other call that it makes is refused.
pub type emc_log_callback =
    Option<unsafe extern "C" fn(level: emc_log_level, message: *const c_char, user: *mut c_void)>;

static CALLBACK: RwLock<(emc_log_callback, UserPointer)> = RwLock::new((None, UserPointer(std::ptr::null_mut())));

thread_local!(static IS_IN_CALLBACK: Cell<bool> = const { Cell::new(false) });

/// A message can come from deep in a driver, which must not be entered again.
pub(super) fn is_in_callback() -> bool {
    IS_IN_CALLBACK.get()
}

struct Logger;

impl log::Log for Logger {
    fn enabled(&self, _: &Metadata<'_>) -> bool {
        true
    }

    fn log(&self, record: &Record<'_>) {
        // The lock is held across the call, so a replaced callback is no longer running.
        let sink = CALLBACK.read_recursive();
        let (Some(callback), user) = *sink else {
            let _ = writeln!(std::io::stderr(), "emcompute {}: {}", record.level(), record.args());
            return;
        };
        let level = match record.level() {
            Level::Error => emc_log_level::Error,
            Level::Warn => emc_log_level::Warn,
            Level::Info => emc_log_level::Info,
            Level::Debug | Level::Trace => emc_log_level::Debug,
        };
        let message = c_string(&record.args().to_string());
        let was_in_callback = IS_IN_CALLBACK.replace(true);
        // SAFETY: whoever set the callback keeps it and its pointer valid until they replace it.
        deadline::as_callback(|| unsafe { callback(level, message.as_ptr(), user.0) });
        IS_IN_CALLBACK.set(was_in_callback);
    }

    fn flush(&self) {}
}

fn level_from_environment() -> LevelFilter {
    std::env::var("EMCOMPUTE_LOG").map_or(LevelFilter::Off, |level| match level.as_str() {
        "" | "0" => LevelFilter::Off,
        named => named.parse().unwrap_or(LevelFilter::Info),
    })
}

pub(super) fn start() {
    static START: Once = Once::new();
    START.call_once(|| {
        // A Rust host that has its own logger keeps it.
        if log::set_logger(&Logger).is_ok() {
            log::set_max_level(level_from_environment());
        }
    });
}

/// Sends messages of `level` and above to `callback`, for the whole process.
///
/// NULL restores the default: silence, or standard error if `EMCOMPUTE_LOG` is `error`, `warn`,
/// `info` or `debug`. The earlier callback is not called once this has returned.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_set_log_callback(
    callback: emc_log_callback,
    level: MaybeUninit<emc_log_level>,
    user: *mut c_void,
) -> Status {
    export(|| {
        let level = match (callback, raw_enum(&level)) {
            (None, _) => level_from_environment(),
            (_, 1) => LevelFilter::Error,
            (_, 2) => LevelFilter::Warn,
            (_, 3) => LevelFilter::Info,
            (_, 4) => LevelFilter::Debug,
            (_, other) => return Err(error!(InvalidArgument, "{other} is no emc_log_level")),
        };
        log::set_max_level(LevelFilter::Off);
        *CALLBACK.write() = (callback, UserPointer(user));
        log::set_max_level(level);
        Ok(())
    })
}
