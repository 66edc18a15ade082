//! Chains. One descriptor holds a whole chain, and what is compiled for it is cached by its text.

mod desc;

use std::ffi::c_void;
use std::mem::MaybeUninit;

use super::buffer::emc_buffer;
use super::convert::{flag, store};
use super::growth::{Growable, descriptor};
use super::status::export;
use crate::chain::run::Checked;
use crate::error::{Result, ensure};
use crate::kernels::chains::sink::Sink;
use crate::{Buffer, Scalar, Status};
use desc::{element_bytes, element_type, emc_chain_desc};

/// Where a chain's results go, and what came of it.
#[repr(C)]
pub struct emc_chain_output {
    pub struct_size: usize,
    /// The type that the caller expects, which is checked. See emc_chain_get_type().
    pub r#type: MaybeUninit<Scalar>,
    /// Host memory for the results. It may start where an input with elements of the same size
    /// does, and must not overlap an input in any other way.
    pub data: *mut c_void,
    /// How many results `data` has room for. If there are more, the call fails and writes none.
    pub capacity: u64,
    /// Leave the results in a new buffer, in place of `data`.
    pub to_buffer: MaybeUninit<bool>,
    /// Set by the call to that buffer, which the caller destroys.
    pub buffer: emc_buffer,
    /// Set by the call to the number of results.
    pub count: u64,
    /// Set by the call if the CPU functions ran, because no device could be opened.
    pub on_cpu: MaybeUninit<bool>,
}

impl Growable for emc_chain_output {}

/// # Safety
/// The pointer is NULL or leads to an output, whose memory stays writable while the sink lives.
unsafe fn sink(output: *const emc_chain_output, name: &str) -> Result<Sink> {
    // SAFETY: an output that is not NULL has `struct_size` readable bytes.
    let output = unsafe { descriptor(output, name) }?;
    let ty = element_type(&output.r#type, name)?;
    if flag(&output.to_buffer) {
        ensure!(output.data.is_null(), InvalidArgument, "`{name}` sets both `data` and `to_buffer`");
        return Ok(Sink::new_buffer(ty));
    }
    // SAFETY: `data` has room for `capacity` results, and stays writable while the sink lives.
    Ok(unsafe { Sink::host(ty, element_bytes(output.data, output.capacity, ty, name)?) })
}

/// Checks a chain's inputs and steps, and gives the type of `x` after the last. Opens no device,
/// and does not look at the ending.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_chain_get_type(desc: *const emc_chain_desc, r#type: *mut Scalar) -> Status {
    // SAFETY: all that the descriptor points to lasts for the call, and the result is writable.
    export(|| unsafe {
        store(r#type, "type", || Ok(Checked::new(&descriptor(desc, "desc")?.steps()?)?.element_type()))
    })
}

/// Runs a chain, and returns when its results are in host memory. With results in a buffer it may
/// return before the device is done, as a launch does.
///
/// `keys` is NULL, except to get the sorted elements too from a sort with `values`. If no device
/// can be opened, the results go to the host, and every expression has a CPU function, then those
/// run instead, on the calling thread. The WGSL is checked either way.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_chain_run(
    desc: *const emc_chain_desc,
    results: *mut emc_chain_output,
    keys: *mut emc_chain_output,
) -> Status {
    // SAFETY: all that the structs point to lasts for the call, and the outputs are writable.
    export(|| unsafe {
        ensure!(results.is_null() || results != keys, InvalidArgument, "`results` and `keys` are the same struct");
        let sinks = (sink(results, "results")?, (!keys.is_null()).then(|| sink(keys, "keys")).transpose()?);
        let desc = descriptor(desc, "desc")?;
        let mut recipe = desc.steps()?;
        recipe.ending = desc.ending(sinks.0.ty)?;
        let outcome = Checked::new(&recipe)?.run(sinks.0, sinks.1)?;
        let report = |output: *mut emc_chain_output, buffer: Option<Buffer>| {
            let (count, on_cpu) = (outcome.report.count as u64, MaybeUninit::new(outcome.report.on_cpu));
            let buffer = buffer.map_or(emc_buffer { id: 0 }, emc_buffer::new);
            // The caller's struct may be shorter than ours, so only these fields are written.
            (&raw mut (*output).buffer).write_unaligned(buffer);
            (&raw mut (*output).count).write_unaligned(count);
            (&raw mut (*output).on_cpu).write_unaligned(on_cpu);
        };
        report(results, outcome.buffer);
        if !keys.is_null() {
            report(keys, outcome.keys);
        }
        Ok(())
    })
}
