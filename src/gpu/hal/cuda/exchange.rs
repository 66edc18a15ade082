//! What the queue does so that CUDA and the device see each other's work in call order.

use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use parking_lot::Mutex;

use super::context::Cuda;
use super::link::Link;
use crate::error::{Result, error};
use crate::gpu::hal::command::Command;
use crate::gpu::hal::context::Context;

/// Loads CUDA. The device must outlive the link.
pub(in crate::gpu::hal) fn open_link(context: &Context) -> Result<Mutex<Link>> {
    let exporter = context.vulkan.as_ref().and_then(|vulkan| vulkan.exporter.as_ref());
    let exporter = exporter.filter(|exporter| exporter.reaches_cuda()).ok_or_else(|| {
        error!(
            Unsupported,
            "{} cannot share memory with CUDA; that takes an NVIDIA GPU on Linux, which the library has opened itself \
             through Vulkan, without EMCOMPUTE_PORTABLE",
            context.info
        )
    })?;
    Link::new(Cuda::open(exporter.device_uuid)?, [exporter.semaphore()?, exporter.semaphore()?]).map(Mutex::new)
}

/// Submits commands behind CUDA's work on their memory, and ahead of its later work on that.
pub(in crate::gpu::hal) fn around(
    link: &Mutex<Link>,
    commands: &[Command],
    submit: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let (mut is_mapped, mut busy) = (false, Vec::new());
    for command in commands {
        command.for_each_region(|region, _| {
            // A mapping that ends sets the flag first, so one of the two is seen.
            is_mapped |= region.memory.sharing.cuda_mappings.load(SeqCst) > 0;
            busy.extend(region.memory.sharing.cuda_may_be_busy.swap(false, SeqCst).then(|| Arc::clone(&region.memory)));
        });
    }
    if is_mapped || !busy.is_empty() {
        let followed = link.lock().follow_cuda();
        followed.inspect_err(|_| busy.iter().for_each(|memory| memory.sharing.cuda_may_be_busy.store(true, SeqCst)))?;
    }
    let submitted = submit();
    if is_mapped { submitted.and(link.lock().precede_cuda()) } else { submitted }
}
