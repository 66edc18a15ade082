//! Batched jobs.

mod batch;
mod report;

use std::ffi::{CStr, CString, c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::ControlFlow;

use super::convert::{c_string, items, optional_text, raw_enum, read_enum};
use super::device::emc_device;
use super::growth::{Growable, descriptor};
use super::handles::WithStrings;
use super::status::{emc_last_error, export};
use crate::error::{Error, Result, Status, ensure};
use crate::host::guard;
use crate::job::{self, Batch, Job, Mode, Options, Outputs, Report, Span};
use batch::emc_batch;
use report::{emc_batch_info, emc_job_report};

/// The items from `start` up to, but not including, `end`.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_span {
    pub start: usize,
    pub end: usize,
}

/// One result of a batch. It lasts until the callback returns.
#[repr(C)]
pub struct emc_output {
    /// The variable's name in the WGSL.
    pub name: *const c_char,
    /// Aligned to 16 bytes.
    pub data: *const c_void,
    /// The size in bytes.
    pub size: usize,
}

/// Gives `batch` the kernel, the grid and the bindings for a span. It runs ahead of `decode`, and
/// again for items whose batch has to be halved or moved.
pub type emc_encode_callback =
    Option<unsafe extern "C" fn(span: emc_span, batch: emc_batch, user: *mut c_void) -> MaybeUninit<Status>>;

/// Takes a batch's results, in the order that `encode` gave them. Between them, this and `cpu` get
/// each item once, in order.
pub type emc_decode_callback = Option<
    unsafe extern "C" fn(
        span: emc_span,
        outputs: *const emc_output,
        output_count: usize,
        user: *mut c_void,
    ) -> MaybeUninit<Status>,
>;

/// Does the work of `encode`, the kernel and `decode` for a span.
pub type emc_cpu_callback = Option<unsafe extern "C" fn(span: emc_span, user: *mut c_void) -> MaybeUninit<Status>>;

/// Is called for each batch that is done, in order. Returns true to cancel the rest.
pub type emc_progress_callback = Option<unsafe extern "C" fn(batch: *const emc_batch_info, user: *mut c_void) -> bool>;

/// Items of known sizes, and how to process a span of them.
///
/// The callbacks run on the thread that runs the job, one at a time, and may call the library. A
/// status other than 0 from one ends the job with that status. They must not throw or `longjmp`.
#[repr(C)]
pub struct emc_job_desc {
    pub struct_size: usize,
    /// The name that errors give it, or NULL.
    pub label: *const c_char,
    pub item_count: usize,
    /// The bytes of input that each item has, by which batches are cut. NULL to use `item_size`.
    pub item_sizes: *const u64,
    /// The bytes of every item, if they are all alike.
    pub item_size: u64,
    pub encode: emc_encode_callback,
    pub decode: emc_decode_callback,
    /// May be NULL.
    pub cpu: emc_cpu_callback,
    /// May be NULL.
    pub progress: emc_progress_callback,
    /// Passed to each callback.
    pub user: *mut c_void,
    pub mode: MaybeUninit<Mode>,
    /// The most bytes that its batches hold at once, on the host and on each device.
    pub budget: u64,
    /// The devices that share it. With none, the default device and the GPUs of its kind.
    pub devices: *const emc_device,
    pub device_count: usize,
    /// The items to run, or NULL for all.
    pub span: *const emc_span,
    /// The most bytes of items in a batch, in place of the library's choice.
    pub batch_bytes: u64,
    /// In AUTO mode, a job of fewer bytes is too small for a device. The default is 256 KiB.
    pub min_gpu_bytes: u64,
}

impl Growable for emc_job_desc {}

impl From<Span> for emc_span {
    fn from(span: Span) -> Self {
        Self { start: span.start, end: span.end }
    }
}

/// A descriptor whose pointers are valid for as long as this lives.
struct CJob<'a> {
    desc: &'a emc_job_desc,
    label: String,
    sizes: Option<&'a [u64]>,
}

/// The address and the text of this thread's last error. A new failure changes one of them.
fn last_error() -> (*const c_char, String) {
    let text = emc_last_error();
    // SAFETY: the text lasts until this thread's next failure.
    (text, unsafe { CStr::from_ptr(text) }.to_string_lossy().into())
}

/// Runs a callback. If it fails after a call of the library has, that call's message is the cause.
fn call(callback: impl FnOnce() -> MaybeUninit<Status>) -> Result<()> {
    let before = last_error();
    let returned = raw_enum(&guard::outside(callback));
    let status = match returned {
        0 => return Ok(()),
        // SAFETY: `Status` is a C enum whose values count up with no gaps.
        1.. if returned <= Status::Internal as i32 => unsafe { std::mem::transmute::<i32, Status>(returned) },
        _ => Status::Interrupted,
    };
    let after = last_error();
    Err(Error::new(status, if after == before { format!("it returned {returned}") } else { after.1 }))
}

impl Job for CJob<'_> {
    fn label(&self) -> &str {
        &self.label
    }

    fn item_count(&self) -> usize {
        self.desc.item_count
    }

    fn item_size(&self, item: usize) -> u64 {
        self.sizes.map_or(self.desc.item_size, |sizes| sizes[item])
    }

    fn encode(&mut self, span: Span, batch: &Batch) -> Result<()> {
        let encode = self.desc.encode.expect("it was checked");
        // SAFETY: the callback and its pointer are valid during the job.
        emc_batch::lend(batch, |handle| call(|| unsafe { encode(span.into(), handle, self.desc.user) }))
    }

    fn decode(&mut self, span: Span, outputs: &Outputs) -> Result<()> {
        let decode = self.desc.decode.expect("it was checked");
        let names: Vec<CString> = outputs.iter().map(|(name, _)| c_string(name)).collect();
        let list: Vec<emc_output> = (names.iter().zip(outputs.iter()))
            .map(|(name, (_, data))| emc_output { name: name.as_ptr(), data: data.as_ptr().cast(), size: data.len() })
            .collect();
        // SAFETY: the callback is valid during the job, and the list and all that it points to outlive the call.
        call(|| unsafe { decode(span.into(), list.as_ptr(), list.len(), self.desc.user) })
    }

    fn has_cpu(&self) -> bool {
        self.desc.cpu.is_some()
    }

    fn cpu(&mut self, span: Span) -> Result<()> {
        let cpu = self.desc.cpu.expect("the job has a `cpu`");
        // SAFETY: the callback and its pointer are valid during the job.
        call(|| unsafe { cpu(span.into(), self.desc.user) })
    }

    fn progress(&mut self, report: &Report) -> ControlFlow<()> {
        let (Some(progress), Some(batch)) = (self.desc.progress, report.batches.last()) else {
            return ControlFlow::Continue(());
        };
        let device_name = c_string(&report::device_name(report, batch));
        let info = emc_batch_info::new(size_of::<emc_batch_info>(), batch, device_name.as_ptr());
        // SAFETY: the callback is valid during the job, and `info` and its name outlive the call.
        let cancels = guard::outside(|| unsafe { progress(&raw const info, self.desc.user) });
        if cancels { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

impl emc_job_desc {
    /// # Safety
    /// The list of devices and the span are NULL or readable.
    unsafe fn options(&self) -> Result<Options> {
        let mode = read_enum(&self.mode, [Mode::Auto, Mode::PreferGpu, Mode::GpuOnly, Mode::CpuOnly], "`mode`")?;
        // SAFETY: the list and the span are each checked for NULL, and are otherwise readable.
        let (handles, span) = unsafe {
            (
                items(self.devices, self.device_count, "devices")?,
                (!self.span.is_null()).then(|| self.span.read_unaligned()),
            )
        };
        let chooses_devices = !handles.is_empty() && mode != Mode::CpuOnly;
        let unless_zero = |bytes: u64| (bytes > 0).then_some(bytes);
        Ok(Options {
            mode,
            budget: unless_zero(self.budget),
            devices: chooses_devices.then(|| handles.iter().map(|handle| handle.or_default()).collect()).transpose()?,
            span: span.map(|span| span.start..span.end),
            batch_bytes: unless_zero(self.batch_bytes),
            min_gpu_bytes: unless_zero(self.min_gpu_bytes),
        })
    }

    /// # Safety
    /// Its pointers are valid for as long as it is borrowed.
    unsafe fn job(&self) -> Result<CJob<'_>> {
        ensure!(self.encode.is_some(), InvalidArgument, "`encode` is NULL");
        ensure!(self.decode.is_some(), InvalidArgument, "`decode` is NULL");
        let (sizes, count) = (self.item_sizes, self.item_count);
        let is_sized_once = count == 0 || sizes.is_null() != (self.item_size == 0);
        ensure!(is_sized_once, InvalidArgument, "set one of `item_sizes` and `item_size`");
        ensure!(sizes.is_aligned(), InvalidArgument, "`item_sizes` is at {sizes:p}, which is not aligned for its type");
        ensure!(count <= isize::MAX as usize / 8, InvalidArgument, "`item_count` is {count}, which no job can have");
        // SAFETY: the sizes are aligned and not too many, and like the label last as long as `self` is borrowed.
        unsafe {
            let sizes = (!sizes.is_null()).then(|| std::slice::from_raw_parts(sizes, count));
            Ok(CJob { desc: self, label: optional_text(self.label)?.unwrap_or_default().into(), sizes })
        }
    }
}

/// Runs every item of a job. On failure the message, like the report, says which items are done.
///
/// `report` may be NULL. If not, destroy what is stored there whatever the status: it is a zero
/// handle only if the descriptor itself was refused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_job_run(desc: *const emc_job_desc, report: *mut emc_job_report) -> Status {
    // SAFETY: the caller passes NULL or a writable handle.
    let store =
        |make: &dyn Fn() -> emc_job_report| (!report.is_null()).then(|| unsafe { report.write_unaligned(make()) });
    store(&|| emc_job_report { id: 0 });
    export(|| {
        // SAFETY: the caller lends us all that the descriptor points to, for the call.
        let desc = unsafe { descriptor(desc, "desc") }?;
        // SAFETY: its lists, its span and its label last for the call too.
        let (mut job, options) = unsafe { (desc.job()?, desc.options()?) };
        let outcome = job::run(&mut job, &options);
        store(&|| {
            emc_job_report::new(WithStrings::new(outcome.as_ref().unwrap_or_else(|failure| &failure.report).clone()))
        });
        outcome.map(drop).map_err(Error::from)
    })
}
