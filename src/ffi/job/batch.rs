//! What a job's `encode` calls.

use std::ffi::c_void;
use std::sync::Arc;

use crate::error::{Result, Status, ensure};
use crate::ffi::convert::{items, store};
use crate::ffi::handles::handle;
use crate::ffi::kernel::{emc_kernel, emc_kernel_desc, with_source};
use crate::ffi::launch::{ROLES, emc_arg, emc_launch_desc, read_launch};
use crate::ffi::status::export;
use crate::job::Batch;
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

handle!(emc_batch, Arc<Batch>, "batch");

impl emc_batch {
    pub(super) fn lend<T>(batch: &Batch, body: impl FnOnce(Self) -> T) -> T {
        let handle = Self::new(Arc::new(batch.share()));
        let result = body(handle);
        handle.destroy();
        result
    }
}

/// Adds a launch's arguments to a batch, and gives its grid.
///
/// # Safety
/// The descriptor and all that it points to last for the call.
unsafe fn add_arguments(batch: &Batch, desc: *const emc_launch_desc) -> Result<Grid> {
    // SAFETY: the arguments are dropped before this returns, and the batch copies what it keeps.
    let (grid, args) = unsafe { read_launch(desc, &[Role::Scratch, Role::Output]) }?;
    args.iter().try_for_each(|arg| batch.add(arg).map(drop)).map(|()| grid)
}

/// Binds `arg->size` zeroed bytes of staging memory, aligned to 16, for `encode` to fill before it
/// returns. That saves the copy that emc_batch_launch() makes.
///
/// `arg` has no memory of its own. Its role is INPUT, or AUTO to have it read back if written.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_batch_stage(batch: emc_batch, arg: *const emc_arg, memory: *mut *mut c_void) -> Status {
    // SAFETY: the caller's argument and its name last for the call, and `memory` is writable.
    export(|| unsafe {
        let raw = &items(arg, 1, "arg")?[0];
        let arg = raw.read(&ROLES)?;
        ensure!(
            raw.sources() == 0 && matches!(arg.role, Role::Auto | Role::Input),
            InvalidArgument,
            "{} is to be staged, so it takes a size, no memory, and the role auto or input",
            arg.key
        );
        store(memory, "memory", || Ok(batch.get()?.add(&arg)?.cast()))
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
        batch.launch_kernel(&kernel.get()?.object, unsafe { add_arguments(&batch, desc) }?)
    })
}
