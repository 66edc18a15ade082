//! The kernels that the launch path itself needs.

use std::sync::Arc;

use once_cell::sync::OnceCell;
use smallvec::smallvec;

use super::command::{Command, Groups, Pipeline};
use super::conveyor::{Conveyor, Room, Step};
use super::device::Shared;
use super::interrupt::Patience;
use super::memory::Region;
use super::program::{Program, Source};
use super::recorder::Recorder;
use crate::error::Result;
use crate::plan::grid::MAX_GROUPS_PER_DISPATCH;
use crate::plan::limits::ALIGNMENT;
use crate::shader::report;
use crate::shader::rewrite::Variant;

/// `move_bytes.wgsl` writes this much in each workgroup.
const MOVED_PER_GROUP: u64 = 256 * 4;
/// Fits the smallest limits on a dispatch and on a binding.
const MOVED_PER_DISPATCH: u64 = 32 << 20;

#[derive(Default)]
pub(super) struct Builtins {
    move_bytes: OnceCell<Arc<Pipeline>>,
    check_grid: OnceCell<Arc<Pipeline>>,
    cuts_loops: OnceCell<bool>,
}

fn compile(device: &Shared, text: &str) -> Result<Arc<Pipeline>> {
    Program::unchecked(device, Source::new(text))?.pipeline(Variant::default())
}

impl Shared {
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
            recorder.push(Command::Dispatch {
                pipeline,
                bindings: smallvec![memory.clone()],
                groups: Groups::Direct([1; 3]),
            })?;
            // SAFETY: `counts` outlives the conveyor, and is not used until that has finished.
            unsafe { recorder.download(&memory, counts.as_mut_ptr().cast()) }?;
            recorder.conveyor.finish().map(|()| counts[1] != counts[0])
        };
        Ok(self.engine.context.info.software && *self.builtins.cuts_loops.get_or_try_init(probe)?)
    }
}

impl Recorder<'_> {
    pub fn copy_bytes(&mut self, from: &Region, to: &Region) -> Result<()> {
        for offset in (0..to.len).step_by(MOVED_PER_DISPATCH as usize) {
            let len = MOVED_PER_DISPATCH.min(to.len - offset);
            self.move_bytes(&to.part(offset, len), 0, |_| from.part(offset, len))?;
        }
        Ok(())
    }

    pub fn repeat_bytes(&mut self, pattern: &[u8], to: &Region) -> Result<()> {
        // A period of whole words lets the kernel copy words.
        let pattern = pattern.repeat(4 >> pattern.len().trailing_zeros().min(2));
        let period = pattern.len() as u64;
        let piece = MOVED_PER_DISPATCH / period * period;
        for offset in (0..to.len).step_by(piece as usize) {
            self.move_bytes(&to.part(offset, piece.min(to.len - offset)), period, |step| step.parameter(&pattern))?;
        }
        Ok(())
    }

    /// `source` may take `parameter_bytes` of the step's room for parameters.
    fn move_bytes(
        &mut self,
        to: &Region,
        parameter_bytes: u64,
        source: impl FnOnce(&mut Step) -> Region,
    ) -> Result<()> {
        let pipeline = self
            .device
            .builtins
            .move_bytes
            .get_or_try_init(|| compile(self.device, include_str!("move_bytes.wgsl")))?;
        let step = self
            .conveyor
            .step(Room { staging: 0, parameters: ALIGNMENT + parameter_bytes.next_multiple_of(ALIGNMENT) })?;
        let from = source(step);
        let (source, words) = (from.widened(ALIGNMENT), to.widened(ALIGNMENT));
        let start = to.offset - words.offset;
        let job = [from.offset - source.offset, from.len, start, start + to.len].map(|number| number as u32);
        let groups = Groups::Direct([words.len.div_ceil(MOVED_PER_GROUP) as u32, 1, 1]);
        let bindings = smallvec![step.parameter(bytemuck::bytes_of(&job)), source, words];
        step.commands.push(Command::Dispatch { pipeline: Arc::clone(pipeline), bindings, groups });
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
        let step = self.conveyor.step(Room { staging: 0, parameters: ALIGNMENT })?;
        let rules =
            [most[0], most[1], most[2], report::REFUSED_GRID, (MAX_GROUPS_PER_DISPATCH as f32).to_bits(), 0, 0, 0];
        let bindings = smallvec![
            step.parameter(bytemuck::bytes_of(&rules)),
            checked.clone(),
            step.report(&self.device.engine.context)?
        ];
        step.commands.push(Command::Dispatch {
            pipeline: Arc::clone(pipeline),
            bindings,
            groups: Groups::Direct([1; 3]),
        });
        Ok(checked)
    }
}
