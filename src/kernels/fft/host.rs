//! Transforms arrays in the caller's memory, a part at a time, so that the transfers overlap and any size fits.

use super::request::{Domain, FftKind, FftOptions, Step, Transform, product};
use super::run::{self, Input};
use crate::error::{Result, Status, Tuple, ensure, error};
use crate::host::slice::{HostRows, HostSlice};
use crate::host::{fresh_pages, guard};
use crate::kernels::dtype::{DType, Element};
use crate::{Buffer, Device};

impl Device {
    /// A Fourier transform of a C-order array in ordinary memory. It may be larger than the device's memory, as long
    /// as one line along each axis fits.
    ///
    /// The elements are `f32` or `f64`, or arrays of two for complex numbers. Both sides have the same precision.
    ///
    /// ```
    /// use emcompute::tensor::{FftKind, FftOptions};
    /// use emcompute::{Config, Device};
    ///
    /// let (signals, mut spectra) = ([1.0_f32, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 1.0], [[0.0_f32; 2]; 6]);
    /// let device = Device::shared(Config::default())?;
    /// device.fft(FftKind::RealForward, &FftOptions::along(&[-1]), &[2, 4], &signals, &mut spectra)?;
    /// assert_eq!(spectra.map(|[re, _]| re), [1.0, 1.0, 1.0, 4.0, 0.0, 0.0]);
    /// # Ok::<(), emcompute::Error>(())
    /// ```
    pub fn fft<I: Element, O: Element>(
        &self,
        kind: FftKind,
        options: &FftOptions<'_>,
        shape: &[usize],
        input: &[I],
        output: &mut [O],
    ) -> Result<()> {
        let transform = self.plan_fft(kind, options, I::DTYPE, shape)?;
        let (wanted, given) = (transform.dtype, O::DTYPE);
        ensure!(wanted == given, InvalidArgument, "this transform of {} gives {wanted}, not {given}", I::DTYPE);
        let (input, output): (&[u8], &mut [u8]) = (bytemuck::cast_slice(input), bytemuck::cast_slice_mut(output));
        // SAFETY: both are borrowed for longer than the call, and any bytes are valid in the output.
        let (input, output) = unsafe { (HostSlice::new(input, false), HostSlice::new(output, true)) };
        self.run_fft(&transform, input, output)
    }

    /// Checks a transform of host memory, where nothing converts the elements.
    pub(crate) fn plan_fft(
        &self,
        kind: FftKind,
        options: &FftOptions<'_>,
        dtype: DType,
        shape: &[usize],
    ) -> Result<Transform> {
        let transform = Transform::new(kind, options, dtype, shape, self.info().features)?;
        let first = transform.steps.first();
        let first = first
            .ok_or_else(|| error!(InvalidArgument, "no axis of the shape {} is to be transformed", Tuple(shape)))?;
        let wanted = first.input;
        ensure!(dtype == wanted, InvalidArgument, "this transform takes no {dtype}; convert the input to {wanted}");
        Ok(transform)
    }

    /// The input and the output may overlap.
    pub(crate) fn run_fft(&self, transform: &Transform, input: HostSlice, output: HostSlice) -> Result<()> {
        let Transform { steps, shape, dtype } = transform;
        let (first, needed, given) = (&steps[0], input_bytes(steps), input.len());
        let count = product(&[first.outer, first.extent, first.inner]);
        ensure!(
            needed == given,
            InvalidArgument,
            "{count} elements of {} take {needed} bytes, and the input has {given}",
            first.input
        );
        let (needed, given) = (output_bytes(steps), output.len());
        ensure!(
            needed == given,
            InvalidArgument,
            "the result is {dtype} of shape {}, which takes {needed} bytes, and the output has {given}",
            Tuple(shape)
        );
        guard::call(|| {
            if input.len() == 0 || output.len() == 0 {
                output.write(None);
                return Ok(());
            }
            fresh_pages::prepare(output)?;
            // In place, each part is read before its own results replace it. Any other overlap could spoil later parts.
            if !input.overlaps(output) || (input.start() == output.start() && keep_layout(steps)) {
                return stream(self, steps, input, output);
            }
            HostSlice::with_temporary(input.len(), |copy| {
                copy.write(Some(input));
                stream(self, steps, copy, output)
            })
        })
    }
}

fn input_bytes(steps: &[Step]) -> u64 {
    product(&[steps[0].outer, steps[0].extent, steps[0].inner, steps[0].input.size()]) as u64
}

fn output_bytes(steps: &[Step]) -> u64 {
    let last = &steps[steps.len() - 1];
    product(&[last.outer, last.output_extent(), last.inner, last.output().size()]) as u64
}

/// Whether each step's output has the shape and the type of its input.
fn keep_layout(steps: &[Step]) -> bool {
    steps.iter().all(|step| step.domain == Domain::Complex && step.input == step.output() && step.extent == step.length)
}

/// The axes before and after all the transformed ones, along which an array can be cut into independent parts.
#[derive(Clone, Copy)]
struct Batch {
    items: usize,
    columns: usize,
}

impl Batch {
    fn of(steps: &[Step]) -> Self {
        let least = |size: fn(&Step) -> usize| steps.iter().map(size).min().expect("there is a step");
        Self { items: least(|step| step.outer), columns: least(|step| step.inner) }
    }

    /// The same steps on a part of this size.
    fn steps(self, whole: &[Step]) -> Vec<Step> {
        let Self { items, columns } = Self::of(whole);
        let resized = |step: &Step| Step {
            outer: step.outer / items * self.items,
            inner: step.inner / columns * self.columns,
            ..*step
        };
        whole.iter().map(resized).collect()
    }

    /// The device memory that a part of this size takes: its input, the last part's result, and the steps' own arrays.
    fn bytes(self, device: &Device, whole: &[Step]) -> Result<u64> {
        let steps = self.steps(whole);
        let mut most = 0;
        for step in &steps {
            most = most.max((run::working_bytes(device, step)? as u64).saturating_add(input_bytes(&[*step])));
        }
        Ok(most.saturating_add(input_bytes(&steps)).saturating_add(output_bytes(&steps)))
    }
}

fn stream(device: &Device, steps: &[Step], input: HostSlice, output: HostSlice) -> Result<()> {
    let (engine, whole) = (device.engine(), Batch::of(steps));
    let room = engine.working_bytes.min(device.info().limits.buffer_bytes);
    let items = (room / Batch { items: 1, ..whole }.bytes(device, steps)?) as usize;
    let columns = (room / Batch { items: 1, columns: 1 }.bytes(device, steps)?) as usize;
    if items > 0 {
        let moved = input.len().max(output.len());
        let chunk_bytes = engine.context.capabilities.pacing.chunk_bytes(moved);
        let quickest = (chunk_bytes / (moved / whole.items as u64)).max(1) as usize;
        return in_parts(device, steps, Batch { items: items.min(quickest), ..whole }, input, output);
    }
    if columns > 0 || steps.len() == 1 {
        return in_parts(device, steps, Batch { items: 1, columns: columns.clamp(1, whole.columns) }, input, output);
    }
    // The transformed axes do not fit together, so the array goes through the device once for each.
    let (first, rest) = steps.split_at(1);
    if !keep_layout(rest) {
        return HostSlice::with_temporary(output_bytes(first), |between| {
            stream(device, first, input, between).and_then(|()| stream(device, rest, between, output))
        });
    }
    stream(device, first, input, output)?;
    stream(device, rest, output, output).map_err(|cause| match cause.status() {
        Status::PartialWrite => cause,
        _ => error!(PartialWrite, "the output holds a transform along only some of the axes: {cause}"),
    })
}

/// A part has several whole items, or some columns of one.
fn in_parts(device: &Device, steps: &[Step], most: Batch, input: HostSlice, output: HostSlice) -> Result<()> {
    let (whole, largest) = (Batch::of(steps), most.steps(steps));
    let (input_size, output_size) = (steps[0].input.size(), steps[steps.len() - 1].output().size());
    let starts = (0..whole.items).step_by(most.items);
    let starts = starts.flat_map(|item| (0..whole.columns).step_by(most.columns).map(move |column| (item, column)));
    let uploaded = Buffer::unwritten(device, input_bytes(&largest))?;
    device.overlap(input_bytes(&largest).max(output_bytes(&largest)), |transfers| {
        let mut finished: Option<(Buffer, HostRows)> = None;
        for (item, column) in starts {
            let part =
                Batch { items: most.items.min(whole.items - item), columns: most.columns.min(whole.columns - column) };
            let rows_of = |array: HostSlice, size: usize| {
                let (item_bytes, pitch) = (array.len() / whole.items as u64, (whole.columns * size) as u64);
                let offset = item as u64 * item_bytes + (column * size) as u64;
                HostRows::new(
                    array,
                    offset,
                    part.items as u64 * item_bytes / pitch,
                    (part.columns * size) as u64,
                    pitch,
                )
            };
            match finished.take() {
                Some((result, rows)) => transfers.exchange((&result, rows), (rows_of(input, input_size), &uploaded))?,
                None => transfers.write(rows_of(input, input_size), &uploaded)?,
            }
            let result = run::steps(device, &part.steps(steps), Input::Stored(&uploaded))?;
            finished = Some((result, rows_of(output, output_size)));
        }
        finished.map_or(Ok(()), |(result, rows)| transfers.read(&result, rows))
    })
}
