//! Runs a chain from Rust, and takes its results.

use std::sync::Arc;

use bytemuck::Pod;

use super::builder::Chain;
use super::run::{Checked, Outcome};
use crate::error::{Result, error};
use crate::host::guard;
use crate::kernels::chains::recipe::Recipe;
use crate::kernels::chains::sink::{Format, Sink};
use crate::kernels::dtype::DType;
use crate::kernels::number::Storable;
use crate::{Buffer, Scalar, Tensor};

/// A chain with its ending, ready to run to the host or to a buffer.
#[derive(Clone)]
#[must_use]
pub struct Results<'a>(pub(super) Recipe<'a>);

/// What a run did.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Report {
    /// How many results it wrote.
    pub count: usize,
    /// Whether the CPU functions ran, because no device could be opened.
    pub on_cpu: bool,
}

pub(super) fn compound<T>() -> Format {
    Format::Compound(size_of::<T>() as u32)
}

fn sink_for<T: Storable + Pod>(output: &mut [T]) -> Sink {
    // SAFETY: each caller drops the sink before it uses the output again.
    unsafe { Sink::host(T::DTYPE, bytemuck::cast_slice_mut::<T, u8>(output)) }
}

/// Zeroed pages take no memory until a result is written to them.
fn room_for<T: Pod>(count: u32) -> Result<Vec<T>> {
    let failure = |()| error!(OutOfMemory, "cannot allocate host memory for {count} results");
    bytemuck::allocation::try_zeroed_vec(count as usize).map_err(failure)
}

fn trimmed<T>(mut results: Vec<T>, report: Report) -> Vec<T> {
    results.truncate(report.count);
    results.shrink_to_fit();
    results
}

impl Results<'_> {
    fn checked<T>(&self, body: impl FnOnce(&Checked<'_>) -> Result<T>) -> Result<T> {
        guard::call(|| body(&Checked::new(&self.0)?))
    }

    /// Allocates for every element. If that fails, it counts those that are kept and allocates for them.
    fn allocate<T>(&self, chain: &Checked<'_>, allocate: impl Fn(u32) -> Result<T>) -> Result<T> {
        allocate(chain.most_results()).or_else(|_| allocate(Chain(self.0.clone()).count()?))
    }

    /// Checks the chain, without a device, and gives the WGSL type of number that its results are made as.
    pub fn result_type(&self) -> Result<Scalar> {
        self.checked(|chain| Ok(chain.result_type()))
    }

    /// Checks the chain, without a device, and gives the type that a new buffer or tensor has its results in.
    pub fn dtype(&self) -> Result<DType> {
        self.checked(|chain| Ok(chain.dtype()))
    }

    /// Writes the results to the start of `output`, which must have room for them. Integers wrap if `T` is narrower,
    /// and bools are taken as `u8`.
    pub fn write<T: Storable + Pod>(&self, output: &mut [T]) -> Result<Report> {
        self.checked(|chain| Ok(chain.run(sink_for(output), None)?.report))
    }

    /// The same for an existing buffer, which may be one of the inputs. This may return before the device is done.
    pub fn write_buffer<T: Storable>(&self, output: &Buffer) -> Result<Report> {
        self.checked(|chain| Ok(chain.run(Sink::buffer(T::DTYPE, output.clone()), None)?.report))
    }

    /// The same for the vector or the struct that a reduction gives.
    pub fn write_compound(&self, output: &Buffer) -> Result<()> {
        self.checked(|chain| chain.run(Sink::buffer(chain.format(), output.clone()), None).map(drop))
    }

    /// The same for a tensor's elements in C order.
    pub fn write_tensor(&self, output: &Tensor) -> Result<Report> {
        self.checked(|chain| {
            let sink = Sink::tensor(chain.format_for_tensor(output.dtype())?, Arc::new(output.clone()))?;
            Ok(chain.run(sink, None)?.report)
        })
    }

    /// The result of a reduction of vectors or structs. `T` has their layout, such as `[f32; 3]` for a `vec3<f32>`.
    pub fn compound<T: Pod>(&self) -> Result<T> {
        let mut output = T::zeroed();
        // SAFETY: the sink is dropped before the output is used again, and any bytes are valid in it.
        let sink = unsafe { Sink::host(compound::<T>(), bytemuck::bytes_of_mut(&mut output)) };
        self.checked(|chain| chain.run(sink, None)).map(|_| output)
    }

    /// The only result, as of a reduction.
    pub fn value<T: Storable + Pod>(&self) -> Result<T> {
        let mut output = [T::zeroed()];
        let is_given = self.write(&mut output)?.count == 1;
        is_given.then_some(output[0]).ok_or_else(|| error!(OutOfRange, "the chain has no results"))
    }

    /// The results, on the host.
    pub fn to_vec<T: Storable + Pod>(&self) -> Result<Vec<T>> {
        self.checked(|chain| {
            let mut results = self.allocate(chain, room_for)?;
            let report = chain.run(sink_for(&mut results), None)?.report;
            Ok(trimmed(results, report))
        })
    }

    /// The results, in a new buffer. Like a launch, this may return before the device is done.
    pub fn to_buffer(&self) -> Result<Buffer> {
        self.checked(|chain| {
            let outcome = chain.run(Sink::new_buffer(chain.format()), None)?;
            Ok(outcome.buffer.expect("the sink makes a buffer"))
        })
    }

    /// The results, in a new tensor. Maps of a tensor keep its shape, and a reduction of numbers has no axes.
    pub fn to_tensor(&self) -> Result<Tensor> {
        self.checked(|chain| {
            let outcome = chain.run(Sink::new_buffer(chain.format_for_tensor(chain.dtype())?), None)?;
            chain.tensor(outcome.buffer.expect("the sink makes a buffer"), chain.dtype())
        })
    }

    /// The sorted elements and the values of [`Chain::sort_values`] or [`Chain::argsort`].
    pub fn to_vec_with_keys<K: Storable + Pod, V: Storable + Pod>(&self) -> Result<(Vec<K>, Vec<V>)> {
        self.checked(|chain| {
            let (mut keys, mut values) = self.allocate(chain, |count| Ok((room_for(count)?, room_for(count)?)))?;
            let report = chain.run(sink_for(&mut values), Some(sink_for(&mut keys)))?.report;
            Ok((trimmed(keys, report), trimmed(values, report)))
        })
    }

    /// Like [`to_vec_with_keys`](Self::to_vec_with_keys), in new buffers.
    pub fn to_buffer_with_keys(&self) -> Result<(Buffer, Buffer)> {
        self.checked(|chain| {
            let sinks = (Sink::new_buffer(chain.format()), Sink::new_buffer(chain.element_dtype()));
            let Outcome { keys, buffer, .. } = chain.run(sinks.0, Some(sinks.1))?;
            Ok(keys.zip(buffer).expect("both sinks make buffers"))
        })
    }
}
