//! What a job did.

use std::ffi::c_char;
use std::sync::Arc;

use super::emc_span;
use crate::error::Status;
use crate::ffi::convert::item;
use crate::ffi::growth::{Growable, describe};
use crate::ffi::handles::{WithStrings, handle};
use crate::ffi::status::export;
use crate::job::{BatchReport, Reason, Report};

/// The batches that a job has finished.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_job_report {
    pub id: u64,
}

/// One finished batch. Its times are in seconds.
#[repr(C)]
pub struct emc_batch_info {
    pub struct_size: usize,
    pub span: emc_span,
    /// A position among the job's devices, or -1 for the CPU.
    pub device: i32,
    /// The device and its backend, or "CPU". It lasts as long as the report, or the callback.
    pub device_name: *const c_char,
    pub reason: Reason,
    /// The size of its bindings. Zero on the CPU.
    pub bytes: u64,
    /// When it began, from the start of the job.
    pub started: f64,
    /// The time in `encode`.
    pub encode: f64,
    /// The time in `cpu`, or on the device: transfers, the kernel, and waiting behind other work.
    pub run: f64,
    /// The time in `decode`.
    pub decode: f64,
}

impl Growable for emc_batch_info {}

/// A job as a whole.
#[repr(C)]
pub struct emc_job_info {
    pub struct_size: usize,
    /// The items that `decode` or `cpu` has finished.
    pub done: emc_span,
    /// The other items.
    pub left: emc_span,
    pub batch_count: usize,
    /// Why there was no device, or why one dropped out, a line each. It lasts as long as the report.
    pub device_errors: *const c_char,
    /// The job's time in seconds.
    pub elapsed: f64,
}

impl Growable for emc_job_info {}

handle!(emc_job_report, Arc<WithStrings<Report>>, "job report");

pub(super) fn device_name(report: &Report, batch: &BatchReport) -> String {
    batch.device.map_or_else(|| "CPU".into(), |device| report.devices[device].to_string())
}

impl emc_batch_info {
    pub(super) fn new(struct_size: usize, batch: &BatchReport, device_name: *const c_char) -> Self {
        Self {
            struct_size,
            span: batch.span.clone().into(),
            device: batch.device.map_or(-1, |device| device as i32),
            device_name,
            reason: batch.reason,
            bytes: batch.bytes,
            started: batch.started.as_secs_f64(),
            encode: batch.encode.as_secs_f64(),
            run: batch.run.as_secs_f64(),
            decode: batch.decode.as_secs_f64(),
        }
    }
}

/// Describes the job as a whole. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_job_report_get_info(report: emc_job_report, info: *mut emc_job_info) -> Status {
    let make = |struct_size| {
        let held = report.get()?;
        let report = &held.object;
        let errors = Vec::from_iter(report.device_errors.iter().map(|error| error.message().replace('\n', " ")));
        Ok(emc_job_info {
            struct_size,
            done: report.done().into(),
            left: report.left().into(),
            batch_count: report.batches.len(),
            device_errors: held.string(&errors.join("\n")),
            elapsed: report.elapsed.as_secs_f64(),
        })
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Describes one of the batches, which are in order and have no gaps. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_job_report_get_batch(
    report: emc_job_report,
    index: usize,
    info: *mut emc_batch_info,
) -> Status {
    let make = |struct_size| {
        let report = report.get()?;
        let batch = item(&report.object.batches, index, "batch")?;
        Ok(emc_batch_info::new(struct_size, batch, report.string(&device_name(&report.object, batch))))
    };
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Gives up the handle, and its strings.
#[unsafe(no_mangle)]
pub extern "C" fn emc_job_report_destroy(report: emc_job_report) -> Status {
    report.destroy()
}
