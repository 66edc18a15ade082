//! What a job's `encode` calls.

use std::ffi::c_void;
use std::sync::Arc;

use crate::error::{Result, Status, ensure};
use crate::ffi::convert::{items, store};
use crate::ffi::growth::descriptor;
use crate::ffi::handles::{self, Object};
use crate::ffi::kernel::{emc_kernel, emc_kernel_desc, with_source};
use crate::ffi::launch::{emc_arg, emc_launch_desc};
use crate::ffi::status::export;
use crate::job::{Batch, Usage};
use crate::{Grid, Role};

/// The kernel, grid and bindings of one batch of a job. It lasts until `encode` returns.
///
/// A call on it gives EMC_STATUS_OUT_OF_MEMORY when the batch has no room left. Return that from
/// `encode`, and the job tries again with half the items.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_batch {
    pub id: u64,
}

impl Object for Arc<Batch> {
    const KIND: &'static str = "batch";
}

impl emc_batch {
    pub(super) fn lend<T>(batch: &Batch, body: impl FnOnce(Self) -> T) -> T {
        let id = handles::insert(Arc::new(batch.share()));
        let result = body(Self { id });
        handles::destroy::<Arc<Batch>>(id);
        result
    }

    fn get(self) -> Result<Arc<Batch>> {
        handles::get(self.id)
    }
}

impl emc_arg {
    /// # Safety
    /// The name is NULL or a string that lasts for `'a`.
    unsafe fn usage<'a>(&self) -> Result<Usage<'a>> {
        // SAFETY: passed on from the caller.
        let key = unsafe { self.key() }?;
        let is_texture = self.array.id != 0 || !self.sampler.is_null();
        ensure!(!is_texture, Unsupported, "{key} is an array or a sampler, which a job's batch does not take");
        Ok(Usage::new(key, self.role(key)?, self.element_size, self.scalar(key)?))
    }

    fn memories(&self) -> usize {
        usize::from(!self.data.is_null()) + usize::from(!self.const_data.is_null()) + usize::from(self.buffer.id != 0)
    }

    /// # Safety
    /// The name and the host memory last for the call.
    unsafe fn add_to(&self, batch: &Batch) -> Result<()> {
        // SAFETY: passed on from the caller.
        let usage = unsafe { self.usage() }?;
        let key = usage.key;
        if matches!(usage.role, Role::Output | Role::Scratch) {
            ensure!(
                self.memories() == 0,
                InvalidArgument,
                "{key} is an output or scratch, which in a batch has only a size; `decode` gets the results"
            );
            return batch.reserve(usage, self.size);
        }
        ensure!(self.memories() <= 1, InvalidArgument, "{key} sets more than one of `data`, `const_data` and `buffer`");
        if self.buffer.id != 0 {
            return batch.share_buffer(usage, &self.buffer_range()?);
        }
        // SAFETY: passed on from the caller.
        batch.copy(usage, unsafe { &*self.host(key)? })
    }
}

/// Adds a launch's arguments to a batch, and gives its grid.
///
/// # Safety
/// The descriptor and all that it points to last for the call.
unsafe fn add_arguments(batch: &Batch, desc: *const emc_launch_desc) -> Result<Grid> {
    // SAFETY: passed on from the caller.
    unsafe {
        let desc = descriptor(desc, "desc")?;
        let grid = desc.grid()?;
        items(desc.args, desc.arg_count, "args")?.iter().try_for_each(|arg| arg.add_to(batch)).map(|()| grid)
    }
}

/// Binds `arg->size` zeroed bytes of staging memory, aligned to 16, for `encode` to fill before it
/// returns. That saves the copy that emc_batch_launch() makes.
///
/// `arg` has no memory of its own. Its role is INPUT, or AUTO to have it read back if written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_batch_stage(batch: emc_batch, arg: *const emc_arg, memory: *mut *mut c_void) -> Status {
    // SAFETY: the caller's argument and its name last for the call, and `memory` is writable.
    export(|| unsafe {
        let arg = &items(arg, 1, "arg")?[0];
        let usage = arg.usage()?;
        ensure!(
            arg.memories() == 0 && matches!(usage.role, Role::Auto | Role::Input),
            InvalidArgument,
            "{} is to be staged, so it takes a size, no memory, and the role auto or input",
            usage.key
        );
        store(memory, "memory", || Ok(batch.get()?.stage(usage, arg.size)?.cast()))
    })
}

/// Gives a batch its WGSL, its grid and the bindings that are not staged. Call it once.
///
/// Each device compiles a source once. Host arguments are copied now, and never written: `decode`
/// gets the results, of those with the role AUTO too. An output or scratch has only a size. A
/// buffer must be on the batch's device, and the kernel may only read it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_batch_launch(
    batch: emc_batch,
    source: *const emc_kernel_desc,
    desc: *const emc_launch_desc,
) -> Status {
    // SAFETY: the caller lends us all that the descriptors point to, for the call.
    export(|| unsafe {
        let batch = batch.get()?;
        with_source(source, |source| batch.launch(source, add_arguments(&batch, desc)?))
    })
}

/// Like emc_batch_launch(), with the source of a kernel from any device.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_batch_launch_kernel(
    batch: emc_batch,
    kernel: emc_kernel,
    desc: *const emc_launch_desc,
) -> Status {
    export(|| {
        let batch = batch.get()?;
        // SAFETY: the caller lends us all that the descriptor points to, for the call.
        batch.launch_kernel(&kernel.get()?.kernel, unsafe { add_arguments(&batch, desc) }?)
    })
}
