//! The kernels that the launch path itself needs.

use std::sync::Arc;

use once_cell::sync::OnceCell;

use super::Conveyor;
use super::recorder::Recorder;
use super::submission::{Delivery, Room, Step};
use crate::error::Result;
use crate::gpu::api::device::Shared;
use crate::gpu::hal::command::{Command, Groups, Pipeline, Resource};
use crate::gpu::hal::memory::{Pitched, Region};
use crate::gpu::pipeline::program::Program;
use crate::host::deadline::Patience;
use crate::plan::grid::MAX_GROUPS_PER_DISPATCH;
use crate::plan::limits::ALIGNMENT;
use crate::shader::front::definition::Source;
use crate::shader::report;
use crate::shader::rewrite::Variant;

/// `move_bytes.wgsl` writes this much in each workgroup.
const MOVED_PER_GROUP: u64 = 256 * 4;
/// Fits the smallest limits on a dispatch and on a binding.
const MOVED_PER_DISPATCH: u64 = 32 << 20;

#[derive(Default)]
pub(crate) struct Builtins {
    mover: OnceCell<Mover>,
    check_grid: OnceCell<Arc<Pipeline>>,
    cuts_loops: OnceCell<bool>,
}

fn compile(device: &Shared, text: &str) -> Result<Arc<Pipeline>> {
    Program::internal(device, Source::new(text))?.pipeline(Variant::default())
}

fn dispatch<const N: usize>(pipeline: &Arc<Pipeline>, bindings: [Region; N], groups: u32) -> Command {
    let bindings = bindings.into_iter().map(Resource::Memory).collect();
    Command::Dispatch { pipeline: Arc::clone(pipeline), bindings, groups: Groups::Direct([groups, 1, 1]) }
}

/// The kernel in `move_bytes.wgsl`.
pub(crate) struct Mover(Arc<Pipeline>);

impl Mover {
    /// Takes [`ALIGNMENT`] bytes of the step's room for parameters.
    pub fn record(&self, step: &mut Step, from: &Region, to: &Region, [source_pitch, pitch, row_bytes]: [u64; 3]) {
        let (source, words) = (from.widened(ALIGNMENT), to.widened(ALIGNMENT));
        let start = to.offset - words.offset;
        let job = [from.offset - source.offset, source_pitch, start, start + to.len, pitch, row_bytes, 0, 0]
            .map(|number| number as u32);
        let groups = words.len.div_ceil(MOVED_PER_GROUP) as u32;
        let bindings = [step.parameter(bytemuck::bytes_of(&job)), source, words];
        step.commands.push(dispatch(&self.0, bindings, groups));
    }
}

impl Shared {
    pub fn mover(&self) -> Result<&Mover> {
        self.builtins.mover.get_or_try_init(|| compile(self, include_str!("move_bytes.wgsl")).map(Mover))
    }

    /// Whether the driver ends long loops silently, as older Mesa software drivers do.
    pub fn cuts_loops(&self) -> Result<bool> {
        let probe = || {
            let pipeline = compile(self, include_str!("probe_loops.wgsl"))?;
            let mut counts = [70_000_u32, 0, 0];
            let mut conveyor = Conveyor::new(&self.engine, 0, 1);
            conveyor.patience = Patience::ENDLESS;
            let mut recorder = Recorder::new(self, &mut conveyor, false);
            let memory = recorder.temporary(size_of_val(&counts) as u64)?;
            recorder.fill(bytemuck::bytes_of(&counts), &memory)?;
            recorder.push(dispatch(&pipeline, [memory.clone()], 1))?;
            // SAFETY: `counts` outlives the conveyor, and is not used until that has finished.
            unsafe { recorder.download(&memory, counts.as_mut_ptr().cast(), Delivery::All) }?;
            recorder.conveyor.finish().map(|()| counts[1] != counts[0])
        };
        Ok(self.engine.context.info.software && *self.builtins.cuts_loops.get_or_try_init(probe)?)
    }
}

impl Recorder<'_> {
    pub fn copy_bytes(&mut self, from: &Region, to: &Region) -> Result<()> {
        for offset in (0..to.len).step_by(MOVED_PER_DISPATCH as usize) {
            let len = MOVED_PER_DISPATCH.min(to.len - offset);
            self.move_bytes(&to.part(offset, len), [0, len, len], 0, |_| from.part(offset, len))?;
        }
        Ok(())
    }

    /// Copies between different allocations, and leaves the gaps between the rows alone.
    pub fn copy_rows(&mut self, from: &Pitched, to: &Pitched, row_bytes: u64, rows: u64) -> Result<()> {
        if rows == 1 || (from.pitch, to.pitch) == (row_bytes, row_bytes) {
            return self.copy(&from.span(row_bytes, rows), &to.span(row_bytes, rows));
        }
        let band = (MOVED_PER_DISPATCH / from.pitch.max(to.pitch)).max(1);
        for first in (0..rows).step_by(band as usize) {
            let [source, target] =
                [from, to].map(|side| side.skipping(first, 0).span(row_bytes, band.min(rows - first)));
            self.move_bytes(&target, [from.pitch.min(source.len), to.pitch.min(target.len), row_bytes], 0, |_| source)?;
        }
        Ok(())
    }

    pub fn repeat_bytes(&mut self, pattern: &[u8], to: &Region) -> Result<()> {
        // A period of whole words lets the kernel copy words.
        let pattern = pattern.repeat(4 >> pattern.len().trailing_zeros().min(2));
        let period = pattern.len() as u64;
        let piece = MOVED_PER_DISPATCH / period * period;
        for offset in (0..to.len).step_by(piece as usize) {
            self.move_bytes(&to.part(offset, piece.min(to.len - offset)), [0, period, period], period, |step| {
                step.parameter(&pattern)
            })?;
        }
        Ok(())
    }

    /// `source` may take `parameter_bytes` of the step's room for parameters.
    fn move_bytes(
        &mut self,
        to: &Region,
        layout: [u64; 3],
        parameter_bytes: u64,
        source: impl FnOnce(&mut Step) -> Region,
    ) -> Result<()> {
        let mover = self.device.mover()?;
        let step = self
            .conveyor
            .step(Room { parameters: ALIGNMENT + parameter_bytes.next_multiple_of(ALIGNMENT), ..Room::default() })?;
        let from = source(step);
        mover.record(step, &from, to, layout);
        Ok(())
    }

    /// A copy of an indirect grid that is safe to dispatch.
    pub fn checked_grid(&mut self, grid: &Region, most: [u32; 3]) -> Result<Region> {
        let pipeline = self
            .device
            .builtins
            .check_grid
            .get_or_try_init(|| compile(self.device, include_str!("check_grid.wgsl")))?;
        let checked = self.temporary(grid.len)?;
        self.copy(grid, &checked)?;
        let room = Room { parameters: ALIGNMENT, report: report::HEADER_BYTES, ..Room::default() };
        let step = self.conveyor.step(room)?;
        let rules =
            [most[0], most[1], most[2], report::REFUSED_GRID, (MAX_GROUPS_PER_DISPATCH as f32).to_bits(), 0, 0, 0];
        let bindings = [
            step.parameter(bytemuck::bytes_of(&rules)),
            checked.clone(),
            step.report(&self.device.engine.context, None)?,
        ];
        step.commands.push(dispatch(pipeline, bindings, 1));
        Ok(checked)
    }
}
