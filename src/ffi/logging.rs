//! Sends the log to a callback, or to standard error if `EMCOMPUTE_LOG` asks.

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
use crate::host::callback::Callback;
use crate::host::settings;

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
        // SAFETY: whoever set the callback keeps it and its pointer valid until they replace it.
        Callback::Log.run(|| unsafe { callback(level, message.as_ptr(), user.0) });
    }

    fn flush(&self) {}
}

pub(super) fn start() {
    static START: Once = Once::new();
    START.call_once(|| {
        // A Rust host that has its own logger keeps it.
        if log::set_logger(&Logger).is_ok() {
            log::set_max_level(settings::log_level());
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
            (None, _) => settings::log_level(),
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
