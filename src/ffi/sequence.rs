//! Sequences.

use std::cell::Cell;
use std::ffi::c_void;
use std::sync::Arc;

use parking_lot::Mutex;

use super::buffer::emc_buffer;
use super::convert::{bytes, items, store};
use super::device::emc_device;
use super::handles::handle;
use super::kernel::emc_kernel;
use super::launch::{emc_arg, emc_launch_desc, read_launch};
use super::status::export;
use crate::error::ensure;
use crate::gpu::api::recording::Recording;
use crate::{Role, Sequence, Status};

/// For emc_sequence_set_parameter(): every launch that has the parameter.
#[allow(dead_code, reason = "it is for the header")]
pub const EMC_EVERY_STEP: i64 = -1;

/// Launches, copies, fills and recordings of other work. Its steps count from 0 in the order they
/// were added.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_sequence {
    pub id: u64,
}

handle!(emc_sequence, Arc<Mutex<Sequence>>, "sequence");

// The handle of the sequence that this thread records, or zero.
thread_local!(static RECORDED: Cell<u64> = const { Cell::new(0) });

/// Makes an empty sequence.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_sequence_create(device: emc_device, sequence: *mut emc_sequence) -> Status {
    let make = || Ok(emc_sequence::new(Arc::new(Sequence::new(&device.or_default()?).into())));
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(sequence, "sequence", make) })
}

/// Gives up the handle. Runs that are under way still complete, and a recording that this thread
/// has open in it is cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn emc_sequence_destroy(sequence: emc_sequence) -> Status {
    if sequence.id != 0 && RECORDED.get() == sequence.id {
        emc_sequence_cancel_recording(sequence);
    }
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

/// Adds a fill, as emc_buffer_fill() makes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_sequence_add_fill(
    sequence: emc_sequence,
    buffer: emc_buffer,
    offset: u64,
    size: u64,
    value: *const c_void,
    value_size: usize,
) -> Status {
    export(|| {
        let (sequence, buffer) = (sequence.get()?, buffer.range(offset, size)?);
        // SAFETY: the caller passes `value_size` readable bytes.
        sequence.lock().add_fill_bytes(&buffer, unsafe { &*bytes(value, value_size, "`value`")? }).map(drop)
    })
}

/// From now on this thread's work on the sequence's device is kept and not run: launches, copies,
/// fills, chains and operations on tensors.
///
/// A call that would wait, read results or take more than 4 KiB of host memory is refused, and the
/// recording goes on. Buffers and tensors that are made meanwhile have values once it has run.
#[unsafe(no_mangle)]
pub extern "C" fn emc_sequence_begin_recording(sequence: emc_sequence) -> Status {
    export(|| Recording::begin(sequence.get()?.lock().device()).map(|()| RECORDED.set(sequence.id)))
}

/// Adds what this thread has recorded as one step. Its tensors that still have handles are computed
/// by each run, so destroy the others first. If that fails, the recording is cancelled.
#[unsafe(no_mangle)]
pub extern "C" fn emc_sequence_end_recording(sequence: emc_sequence) -> Status {
    export(|| {
        let object = sequence.get()?;
        ensure!(RECORDED.get() == sequence.id, InvalidArgument, "this thread is not recording that sequence");
        RECORDED.set(0);
        object.lock().end_recording()
    })
}

/// Drops what this thread has recorded for the sequence, if anything. The buffers and tensors that
/// were made meanwhile never get values.
#[unsafe(no_mangle)]
pub extern "C" fn emc_sequence_cancel_recording(sequence: emc_sequence) -> Status {
    export(|| {
        if sequence.id == 0 || RECORDED.get() != sequence.id {
            return sequence.get().map(drop);
        }
        RECORDED.set(0);
        Sequence::cancel_recording();
        Ok(())
    })
}

/// Gives a parameter a new value of the same size for later runs: in the launch at `step`, or in
/// every launch that has it if `step` is negative. `parameter` names it and points to the value.
/// Launches within a recording keep their values.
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
