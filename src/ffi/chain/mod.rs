//! Chains. One descriptor holds a whole chain, and what is compiled for it is cached by its text.

mod array;
mod desc;
mod info;

use std::ffi::c_void;
use std::mem::{MaybeUninit, offset_of};
use std::sync::Arc;

use super::buffer::emc_buffer;
use super::convert::{flag, raw_enum, store};
use super::growth::{Growable, descriptor};
use super::status::export;
use super::tensor::emc_tensor;
use crate::chain::run::Checked;
use crate::error::{Result, ensure};
use crate::kernels::chains::recipe::Recipe;
use crate::kernels::chains::sink::{Format, Sink};
use crate::kernels::dtype::DType;
use crate::kernels::number;
use crate::{Buffer, Scalar, Status};
use array::{element_bytes, stored_type};
use desc::emc_chain_desc;

/// Where a chain's results go, and what came of it. Set at most one of `data`, `to_buffer`,
/// `new_tensor`, `target` and `target_tensor`.
#[repr(C)]
pub struct emc_chain_output {
    pub struct_size: usize,
    /// The type that the caller expects, which is checked. See emc_chain_get_info(). Zero if
    /// `dtype`, `element_size` or `target_tensor` gives it.
    pub r#type: MaybeUninit<Scalar>,
    /// Host memory for the results. It may start where an input with elements of the same size
    /// does, and must not overlap an input in any other way.
    pub data: *mut c_void,
    /// How many results `data` or `target` has room for. If there are more, the call fails and writes none.
    pub capacity: u64,
    /// Leave the results in a new buffer, in place of `data`.
    pub to_buffer: MaybeUninit<bool>,
    /// Set by the call to that buffer, which the caller destroys.
    pub buffer: emc_buffer,
    /// Set by the call to the number of results.
    pub count: u64,
    /// Set by the call if the CPU functions ran, because no device could be opened.
    pub on_cpu: MaybeUninit<bool>,
    /// An existing buffer for the results, which may be one of the inputs. Since 7.1, as are the
    /// fields after it.
    pub target: emc_buffer,
    /// Where they start in it, in bytes.
    pub target_offset: u64,
    /// An existing tensor of any layout, whose first elements in C order take the results.
    pub target_tensor: emc_tensor,
    /// Takes the handle of a new tensor with the results, which the caller destroys. Maps of a tensor
    /// keep its shape, and a reduction of numbers has no axes.
    pub new_tensor: *mut emc_tensor,
    /// In place of `type`. Results that are i32 or u32 may be taken as 8 or 16 bits with the same
    /// signedness, and then wrap.
    pub dtype: MaybeUninit<DType>,
    /// In place of `type`, the size of the vector or the struct that a reduction gives. A tensor
    /// takes a vector by the type of its components.
    pub element_size: u32,
}

impl Growable for emc_chain_output {
    const FIRST_SIZE: usize = offset_of!(Self, target);
}

impl emc_chain_output {
    /// The type of a tensor that takes the results, if one does.
    fn tensor_dtype(&self, name: &str) -> Result<Option<DType>> {
        let stated = || stored_type(&self.r#type, &self.dtype, name);
        if self.target_tensor.id == 0 {
            return (!self.new_tensor.is_null()).then(stated).transpose();
        }
        let tensor = self.target_tensor.get()?;
        let is_alike = raw_enum(&self.r#type) | raw_enum(&self.dtype) == 0 || stated()? == tensor.dtype();
        ensure!(is_alike, Layout, "`{name}` is {tensor:?}, but another type is set for it");
        Ok(Some(tensor.dtype()))
    }

    fn format(&self, name: &str, recipe: &Recipe<'_>) -> Result<Format> {
        let places = [!self.data.is_null(), flag(&self.to_buffer), !self.new_tensor.is_null(), self.target.id != 0];
        ensure!(!(places[0] && places[1]), InvalidArgument, "`{name}` sets both `data` and `to_buffer`");
        ensure!(
            places.into_iter().chain([self.target_tensor.id != 0]).filter(|&is_set| is_set).count() <= 1,
            InvalidArgument,
            "`{name}` sets more than one of `data`, `to_buffer`, `new_tensor`, `target` and `target_tensor`"
        );
        ensure!(places[3] || self.target_offset == 0, InvalidArgument, "`{name}` has an offset, but no `target`");
        if let Some(dtype) = self.tensor_dtype(name)? {
            return Checked::new(recipe)?.format_for_tensor(dtype);
        } else if self.element_size == 0 {
            return stored_type(&self.r#type, &self.dtype, name).map(Format::Number);
        }
        let is_untyped = raw_enum(&self.r#type) | raw_enum(&self.dtype) == 0;
        ensure!(is_untyped, InvalidArgument, "`{name}` sets both a type and `element_size`");
        Ok(Format::Compound(self.element_size))
    }

    /// # Safety
    /// Its host memory stays writable while the sink lives.
    unsafe fn sink(&self, format: Format, name: &str) -> Result<Sink> {
        if flag(&self.to_buffer) || !self.new_tensor.is_null() {
            Ok(Sink::new_buffer(format))
        } else if self.target.id != 0 {
            Ok(Sink::buffer(
                format,
                self.target.range(self.target_offset, self.capacity.saturating_mul(format.size()))?,
            ))
        } else if self.target_tensor.id != 0 {
            Sink::tensor(format, Arc::new(self.target_tensor.get()?))
        } else {
            // SAFETY: `data` has room for `capacity` results, and stays writable while the sink lives.
            Ok(unsafe { Sink::host(format, element_bytes(self.data, self.capacity, format, name)?) })
        }
    }
}

/// Checks a chain's inputs and steps, and gives the type of `x` after the last. Opens no device,
/// and does not look at the ending. A bool or a narrow integer is given as i32 or u32.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_chain_get_type(desc: *const emc_chain_desc, r#type: *mut Scalar) -> Status {
    // SAFETY: all that the descriptor points to lasts for the call, and the result is writable.
    export(|| unsafe {
        store(r#type, "type", || {
            Ok(number::held_as(Checked::new(&descriptor(desc, "desc")?.steps()?)?.element_dtype()))
        })
    })
}

/// Runs a chain, and returns when its results are in host memory. With results on the device it may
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
        let output = descriptor(results, "results")?;
        let key_output = (!keys.is_null()).then(|| descriptor(keys, "keys")).transpose()?;
        let desc = descriptor(desc, "desc")?;
        let mut recipe = desc.steps()?;
        // The initial value has the output's format, which for a tensor depends on the rest of the chain.
        recipe.ending = desc.outline()?;
        let format = output.format("results", &recipe)?;
        recipe.ending = desc.ending(Some(format))?;
        let chain = Checked::new(&recipe)?;
        let key_sink = key_output.as_ref().map(|own| own.sink(own.format("keys", &recipe)?, "keys"));
        let outcome = chain.run(output.sink(format, "results")?, key_sink.transpose()?)?;
        let made = |own: &emc_chain_output, buffer: Option<Buffer>| -> Result<_> {
            match own.tensor_dtype("output")?.zip(buffer.clone()) {
                Some((dtype, buffer)) => Ok((None, Some((own.new_tensor, chain.tensor(buffer, dtype)?)))),
                None => Ok((buffer, None)),
            }
        };
        let made_keys = key_output.as_ref().map(|own| made(own, outcome.keys)).transpose()?;
        for (output, (buffer, tensor)) in
            [(results, made(&output, outcome.buffer)?)].into_iter().chain(made_keys.map(|own| (keys, own)))
        {
            let (count, on_cpu) = (outcome.report.count as u64, MaybeUninit::new(outcome.report.on_cpu));
            // The caller's struct may be shorter than ours, so only these fields are written.
            (&raw mut (*output).buffer).write_unaligned(buffer.map_or(emc_buffer { id: 0 }, emc_buffer::new));
            (&raw mut (*output).count).write_unaligned(count);
            (&raw mut (*output).on_cpu).write_unaligned(on_cpu);
            if let Some((place, tensor)) = tensor {
                place.write_unaligned(emc_tensor::new(tensor));
            }
        }
        Ok(())
    })
}
