//! Sequences.

use std::sync::Arc;

use parking_lot::Mutex;

use super::buffer::emc_buffer;
use super::convert::{items, store};
use super::device::emc_device;
use super::handles::handle;
use super::kernel::emc_kernel;
use super::launch::{emc_arg, emc_launch_desc, read_launch};
use super::status::export;
use crate::{Role, Sequence, Status};

/// For emc_sequence_set_parameter(): every launch that has the parameter.
#[allow(dead_code, reason = "it is for the header")]
pub const EMC_EVERY_STEP: i64 = -1;

/// A recording of launches and copies, whose steps count from 0 in the order they were added.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_sequence {
    pub id: u64,
}

handle!(emc_sequence, Arc<Mutex<Sequence>>, "sequence");

/// Makes an empty sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_sequence_create(device: emc_device, sequence: *mut emc_sequence) -> Status {
    let make = || Ok(emc_sequence::new(Arc::new(Sequence::new(&device.or_default()?).into())));
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(sequence, "sequence", make) })
}

/// Gives up the handle. Runs that are under way still complete.
#[unsafe(no_mangle)]
pub extern "C" fn emc_sequence_destroy(sequence: emc_sequence) -> Status {
    sequence.destroy()
}

/// Checks a launch and adds it. Its host arguments are parameters: read-only, at most 4 KiB each,
/// and copied now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_sequence_add_launch(
    sequence: emc_sequence,
    kernel: emc_kernel,
    desc: *const emc_launch_desc,
) -> Status {
    export(|| {
        // SAFETY: the caller lends us all that the descriptor points to, for the call.
        let (grid, args) = unsafe { read_launch(desc, &[Role::Scratch]) }?;
        sequence.get()?.lock().add_launch(&kernel.get()?.object, grid, &args).map(drop)
    })
}

/// Adds a copy, as emc_buffer_copy() makes.
#[unsafe(no_mangle)]
pub extern "C" fn emc_sequence_add_copy(
    sequence: emc_sequence,
    target: emc_buffer,
    target_offset: u64,
    source: emc_buffer,
    source_offset: u64,
    size: u64,
) -> Status {
    export(|| {
        let (sequence, target) = (sequence.get()?, target.range(target_offset, size)?);
        sequence.lock().add_copy(&target, &source.range(source_offset, size)?).map(drop)
    })
}

/// Gives a parameter a new value of the same size for later runs: in the launch at `step`, or in
/// every launch that has it if `step` is negative. `parameter` names it and points to the value.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_sequence_set_parameter(
    sequence: emc_sequence,
    step: i64,
    parameter: *const emc_arg,
) -> Status {
    // SAFETY: the caller's argument, its name and its data last for the call.
    export(|| unsafe {
        let parameter = items(parameter, 1, "parameter")?[0].read(&[Role::Scratch])?;
        sequence.get()?.lock().set_parameter(step.try_into().ok(), &parameter)
    })
}

/// Runs the sequence `times` over. Like a launch on buffers, this waits only while the device's
/// queue is full.
#[unsafe(no_mangle)]
pub extern "C" fn emc_sequence_run(sequence: emc_sequence, times: u64) -> Status {
    export(|| {
        let snapshot = sequence.get()?.lock().clone();
        snapshot.run(times)
    })
}
