//! Every environment variable that the library reads. An empty one counts as unset.

use std::ffi::OsString;
use std::path::PathBuf;
use std::sync::LazyLock;

fn value(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}

fn text(name: &str) -> Option<String> {
    value(name)?.into_string().ok()
}

fn is_on(name: &str) -> bool {
    value(name).is_some_and(|value| value != "0")
}

pub(crate) static CHECKS_ALL: LazyLock<bool> = LazyLock::new(|| is_on("EMCOMPUTE_CHECK"));
pub(crate) static DUMP_FOLDER: LazyLock<Option<PathBuf>> = LazyLock::new(|| value("EMCOMPUTE_DUMP").map(Into::into));

pub(crate) fn device() -> Option<String> {
    text("EMCOMPUTE_DEVICE")
}

pub(crate) fn imitation() -> Option<String> {
    text("EMCOMPUTE_IMITATE")
}

pub(crate) fn translates_all() -> bool {
    is_on("EMCOMPUTE_TRANSLATE")
}

pub(crate) fn is_portable() -> bool {
    is_on("EMCOMPUTE_PORTABLE")
}

pub(crate) fn log_level() -> log::LevelFilter {
    let named = text("EMCOMPUTE_LOG").filter(|level| level != "0");
    named.map_or(log::LevelFilter::Off, |level| level.parse().unwrap_or(log::LevelFilter::Info))
}

pub(super) fn copy_threads() -> Option<usize> {
    text("EMCOMPUTE_THREADS")?.trim().parse().ok()
}

/// With the process id in place of `%p`.
pub(super) fn trace_path() -> Option<PathBuf> {
    let given = value("EMCOMPUTE_PROFILE")?;
    let numbered = given.to_str().map(|path| path.replace("%p", &std::process::id().to_string()));
    Some(numbered.map_or_else(|| given.into(), PathBuf::from))
}
