//! The one error type: a status to act on and a message that names the cause.

use std::fmt;

/// What went wrong, in as many kinds as a caller can act on.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Status {
    /// The call succeeded.
    Ok = 0,
    /// An argument is NULL, unknown, missing, repeated or not allowed here.
    InvalidArgument = 1,
    /// A handle is destroyed, of the wrong kind or from another device.
    InvalidHandle = 2,
    /// The WGSL does not compile, or has no such entry point or constant.
    Shader = 3,
    /// The data's size or type does not fit what the WGSL declares.
    Layout = 4,
    /// An offset, a size or an index lies outside its object.
    OutOfRange = 5,
    /// The request is past a limit of the device or the library.
    Unsupported = 6,
    /// No device can be used: no driver, no such backend, a forked child or an exiting process.
    NoDevice = 7,
    /// The device, or the budget set for it, has too little memory left.
    OutOfMemory = 8,
    /// The device stopped working. Its objects are dead; the default device reopens by itself.
    DeviceLost = 9,
    /// The kernel failed while it ran.
    KernelFault = 10,
    /// The call failed after it had begun to write results to the caller's memory.
    PartialWrite = 11,
    /// The time limit passed first. The work goes on.
    Timeout = 12,
    /// A callback asked for the call to stop.
    Interrupted = 13,
    /// A defect in the library or the driver.
    Internal = 14,
}

/// A failed call.
#[derive(Clone, PartialEq, Eq)]
pub struct Error {
    status: Status,
    message: String,
    hint: Option<Hint>,
}

/// What the library's own code needs to know of an error, beyond its status.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hint {
    /// The launch has changed nothing, and may succeed with less working memory.
    RetryWithLessMemory,
    /// The launch has changed nothing, and will succeed if its outputs are uploaded.
    RetryWithUpload,
    /// A kernel found a fault, but ran to its end.
    KernelFinished,
    /// A tensor was gathered with an index outside its axis.
    StrayRead,
    /// The call did not run, as earlier work on its inputs had failed.
    Inherited,
}

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    /// Makes an error, for instance to return from a callback.
    #[cold]
    pub fn new(status: Status, message: impl Into<String>) -> Self {
        Self { status, message: message.into(), hint: None }
    }

    /// Keeps the whole chain of causes, as the outermost one rarely says enough.
    pub(crate) fn from_causes(status: Status, error: &dyn std::error::Error) -> Self {
        let causes = std::iter::successors(Some(error), |error| error.source());
        let texts: Vec<String> = causes.map(ToString::to_string).collect();
        Self::new(status, texts.join(": "))
    }

    pub(crate) fn before_start(self) -> Self {
        Self { hint: (self.status == Status::OutOfMemory).then_some(Hint::RetryWithLessMemory), ..self }
    }

    pub(crate) fn stored_marker() -> Self {
        Self::new(Status::Internal, "the kernel stored the marker").with_hint(Hint::RetryWithUpload)
    }

    pub(crate) fn with_hint(self, hint: Hint) -> Self {
        Self { hint: Some(hint), ..self }
    }

    pub(crate) fn hint(&self) -> Option<Hint> {
        self.hint
    }

    /// The kind of failure.
    pub fn status(&self) -> Status {
        self.status
    }

    /// The cause, in words.
    pub fn message(&self) -> &str {
        &self.message
    }
}

impl fmt::Display for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.message)
    }
}

/// What `main` and `unwrap` print, so a compiler's message keeps its lines.
impl fmt::Debug for Error {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(formatter, "{:?}: {}", self.status, self.message)
    }
}

impl std::error::Error for Error {}

/// An [`Error`] from a status name and a format string.
macro_rules! error {
    ($status:ident, $($message:tt)+) => {
        $crate::Error::new($crate::Status::$status, format!($($message)+))
    };
}

/// Returns an [`Error`] unless the condition holds.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        if !$condition {
            return Err($crate::error::error!($($error)+));
        }
    };
}

pub(crate) use {ensure, error};

/// "`a`, `b`", or "none", for messages that list the choices.
pub(crate) fn list(names: impl IntoIterator<Item = impl fmt::Display>) -> String {
    let quoted: Vec<String> = names.into_iter().map(|name| format!("`{name}`")).collect();
    if quoted.is_empty() { "none".into() } else { quoted.join(", ") }
}

/// Shows a shape as NumPy does.
pub(crate) struct Tuple<'a, T>(pub &'a [T]);

impl<T: fmt::Display> fmt::Display for Tuple<'_, T> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let items = Vec::from_iter(self.0.iter().map(T::to_string)).join(", ");
        write!(formatter, "({items}{})", if self.0.len() == 1 { "," } else { "" })
    }
}
