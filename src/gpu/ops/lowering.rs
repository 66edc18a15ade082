//! Turns a planned launch into commands, chunk by chunk.

use std::ops::Range;
use std::sync::Arc;

use super::launch::{Launch, Place};
use crate::error::{Error, Result};
use crate::gpu::hal::clock::Reading;
use crate::gpu::hal::command::{Command, Groups, Pipeline, Resource};
use crate::gpu::hal::memory::Region;
use crate::gpu::stream::durations::WorkClass;
use crate::gpu::stream::profile;
use crate::gpu::stream::recorder::Recorder;
use crate::gpu::stream::submission::{Delivery, Room, Step};
use crate::plan::limits::ALIGNMENT;
use crate::plan::{PerBinding, Placement, Route};
use crate::shader::control::{self, Position, Window};

/// How many words at the start of a parameter are taken to steer a kernel's loops.
const STEERING_WORDS: usize = 64;

impl Launch {
    /// # Safety
    /// The host memory that the launch was made with stays valid until the recorder's conveyor
    /// has finished. For parameters, until this returns.
    pub unsafe fn record(&self, recorder: &mut Recorder<'_>) -> Result<()> {
        let Some(pipeline) = &self.pipeline else { return Ok(()) };
        self.trace();
        let mut run = Run { launch: self, pipeline, recorder, copies: PerBinding::new() };
        run.reserve_copies().map_err(Error::before_start)?;
        let groups = self.plan.extent.map_or(1, |extent| extent.groups[0]);
        let is_whole = |placement: &Placement| placement.window_bytes.is_none();
        let windows =
            self.plan.placements.iter().filter_map(|placement| Some(placement.len.div_ceil(placement.window_bytes?)));
        let groups_with_data = windows.max().unwrap_or(0);
        // SAFETY: passed on from the caller.
        unsafe {
            run.bring_in(&(0..groups), is_whole)?;
            let mut first = 0;
            while first < groups {
                // Past the end of every array there is nothing to move, so the rest runs at once.
                let end = if u64::from(first) < groups_with_data {
                    first.saturating_add(self.plan.chunk_groups).min(groups)
                } else {
                    groups
                };
                run.bring_in(&(first..end), |placement| !is_whole(placement))?;
                run.dispatch(first..end)?;
                run.bring_out(&(first..end), |placement| !is_whole(placement))?;
                if end < groups && self.first_host_transfer().is_some() {
                    run.recorder.conveyor.submit()?;
                    run.recorder.conveyor.check_fault()?;
                }
                first = end;
            }
            run.bring_out(&(0..groups), is_whole)?;
        }
        // Each launch gets a print buffer to itself.
        if pipeline.legend.as_ref().is_some_and(|legend| legend.prints()) {
            run.recorder.conveyor.submit()
        } else {
            Ok(())
        }
    }
}

/// One recording of a launch.
struct Run<'a, 'b> {
    launch: &'a Launch,
    pipeline: &'a Arc<Pipeline>,
    recorder: &'a mut Recorder<'b>,
    /// The device memory of each copied binding. For another windowed one, a stand-in that is
    /// bound once the window has passed the end of the array.
    copies: PerBinding<Option<Region>>,
}

impl Run<'_, '_> {
    fn reserve_copies(&mut self) -> Result<()> {
        let Launch { plan, program, .. } = self.launch;
        let groups = plan.extent.map_or(1, |extent| extent.groups[0]);
        for (placement, binding) in plan.placements.iter().zip(program.shader.reflection.used()) {
            let runs_out = placement.window_bytes.is_some_and(|bytes| placement.len.div_ceil(bytes) < groups.into());
            let len = match placement.route {
                Route::Copied => Some(placement.bytes_for(&(0..plan.chunk_groups)).end),
                _ => runs_out.then_some(binding.min_size.into()),
            };
            self.copies.push(len.map(|len| self.recorder.temporary(len)).transpose()?);
        }
        Ok(())
    }

    /// Gives the chosen bindings their contents for a range of workgroups.
    ///
    /// # Safety
    /// As for [`Launch::record`].
    unsafe fn bring_in(&mut self, groups: &Range<u32>, is_chosen: impl Fn(&Placement) -> bool) -> Result<()> {
        for ((placement, place), copy) in self.launch.bindings().zip(&self.copies) {
            let bytes = placement.bytes_for(groups);
            if let (Place::Snapshot(arrays), true) = (place, is_chosen(placement)) {
                let [array, copy] = &**arrays;
                // SAFETY: the copy has no host memory.
                unsafe { copy.copying(array)?.record(self.recorder) }?;
            }
            if !is_chosen(placement) || bytes.is_empty() {
                continue;
            }
            let len = bytes.end - bytes.start;
            match (placement.route, copy, place.region(&bytes)) {
                (Route::InPlace, _, Some(region)) if !placement.loads => {
                    self.recorder.push(Command::Zero(region))?;
                    self.recorder.conveyor.writes_pinned = true;
                }
                (Route::Copied, Some(copy), _) if !placement.loads => {
                    self.recorder.push(Command::Zero(copy.part(0, len).widened(4)))?
                }
                (Route::Copied, Some(copy), _) if placement.marked => {
                    self.recorder.push(Command::Mark(copy.part(0, len)))?
                }
                (Route::Copied, Some(copy), Some(region)) => {
                    if !len.is_multiple_of(4) {
                        self.recorder.push(Command::Zero(copy.part(len / 4 * 4, 4)))?;
                    }
                    self.recorder.copy(&region, &copy.part(0, len))?;
                }
                (Route::Copied, Some(copy), None) => {
                    // SAFETY: the bytes lie within the argument.
                    unsafe { self.recorder.upload(place.address(bytes.start), len, copy) }?
                }
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes back the results of the chosen bindings for a range of workgroups.
    ///
    /// # Safety
    /// As for [`Launch::record`].
    unsafe fn bring_out(&mut self, groups: &Range<u32>, is_chosen: impl Fn(&Placement) -> bool) -> Result<()> {
        for ((placement, place), copy) in self.launch.bindings().zip(&self.copies) {
            let bytes = placement.bytes_for(groups);
            let (Route::Copied, Some(copy)) = (placement.route, copy) else { continue };
            if !is_chosen(placement) || !placement.stores || bytes.is_empty() {
                continue;
            }
            let result = copy.part(0, bytes.end - bytes.start);
            let delivery = if placement.marked { Delivery::Unmarked } else { Delivery::All };
            let is_pinned = matches!(place, Place::Pinned(..));
            let can_fail = self.launch.program.target.can_fail || self.launch.indirect.is_some();
            // Staging holds a result back from the caller's memory until the report is checked.
            match place.region(&bytes).filter(|_| !(is_pinned && can_fail)) {
                Some(region) => {
                    self.recorder.copy(&result, &region)?;
                    self.recorder.conveyor.writes_pinned |= is_pinned;
                }
                // SAFETY: the bytes lie within the argument, which the plan found writable.
                None => unsafe { self.recorder.download(&result, place.address(bytes.start), delivery) }?,
            }
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Launch::record`].
    unsafe fn dispatch(&mut self, groups: Range<u32>) -> Result<()> {
        let Launch { plan, program, indirect, .. } = self.launch;
        if let Some(grid) = indirect {
            let counts = self.recorder.checked_grid(&grid.region(), program.target.max_groups)?;
            let control = plan.variant.needs_control().then(Position::default);
            // SAFETY: passed on from the caller.
            return unsafe { self.dispatch_one(&groups, control, Groups::Indirect(counts)) };
        }
        let extent = plan.extent.expect("a grid is direct or indirect");
        for tile in extent.tiles(groups.clone(), program.target.max_groups) {
            let (width, [x, y, z]) = (program.shader.reflection.workgroup_size[0], tile.groups);
            let control = plan.variant.needs_control().then_some(Position {
                first_group: tile.first,
                groups: extent.groups,
                last_lanes: extent.last_lanes,
                skipped_lanes: plan.skew,
                running_lanes: x.wrapping_mul(width),
            });
            // SAFETY: passed on from the caller.
            unsafe { self.dispatch_one(&groups, control, Groups::Direct([x + plan.skew.div_ceil(width), y, z])) }?;
        }
        Ok(())
    }

    /// # Safety
    /// As for [`Launch::record`].
    unsafe fn dispatch_one(&mut self, chunk: &Range<u32>, control: Option<Position>, groups: Groups) -> Result<()> {
        let launch = self.launch;
        let rows = control.map(|position| control::encode(position, &self.windows(chunk)));
        let rows: &[u8] = bytemuck::cast_slice(rows.as_deref().unwrap_or_default());
        let room_for = |route: Route| -> u64 {
            let placements = launch.plan.placements.iter().filter(|placement| placement.route == route);
            placements
                .map(|placement| placement.bytes_for(chunk))
                .map(|bytes| (bytes.end - bytes.start).next_multiple_of(ALIGNMENT))
                .sum()
        };
        let (context, legend) = (&self.recorder.device.engine.context, self.pipeline.legend.as_ref());
        let is_timed = profile::is_on() && context.clock.is_some();
        let room = Room {
            staging: room_for(Route::Mapped),
            parameters: room_for(Route::Parameter) + rows.len() as u64,
            report: legend.map_or(0, |legend| legend.block_bytes()),
            readings: if is_timed { 2 } else { 0 },
            // SAFETY: parameters are valid while the launch is recorded.
            work: Some(self.recorder.device.engine.durations.estimate(unsafe { self.work_class(&groups) })),
        };
        let step = self.recorder.conveyor.step(room)?;
        let mut bindings = PerBinding::new();
        for (((placement, place), copy), binding) in
            launch.bindings().zip(&self.copies).zip(launch.program.shader.reflection.used())
        {
            let bytes = placement.bytes_for(chunk);
            bindings.push(match (place, copy) {
                (Place::Array(array), _) => Resource::Texture(Arc::clone(&array.texture)),
                (Place::Snapshot(arrays), _) => Resource::Texture(Arc::clone(&arrays[1].texture)),
                (Place::Sampler(sampler), _) => Resource::Sampler(Arc::clone(sampler)),
                (_, Some(stand_in)) if bytes.is_empty() => {
                    Resource::Memory(stand_in.part(0, binding.min_size.into()).widened(4))
                }
                (_, Some(copy)) if placement.route == Route::Copied => {
                    Resource::Memory(copy.part(0, bytes.end - bytes.start).widened(4))
                }
                // SAFETY: passed on from the caller.
                _ => Resource::Memory(unsafe { bind_directly(step, placement, place, &bytes) }),
            });
        }
        if !rows.is_empty() {
            bindings.push(Resource::Memory(step.parameter(rows)));
        }
        if legend.is_some() {
            bindings.push(Resource::Memory(step.report(context, legend)?));
        }
        if is_timed {
            step.read_clock(context, Reading::KernelStart)?;
        }
        step.commands.push(Command::Dispatch { pipeline: Arc::clone(self.pipeline), bindings, groups });
        if is_timed {
            step.read_clock(
                context,
                Reading::KernelEnd { entry_point: launch.program.shader.reflection.entry_point.clone() },
            )?;
        }
        let writes_pinned = |(placement, place): (&Placement, &Place)| {
            placement.route == Route::InPlace && placement.stores && matches!(place, Place::Pinned(..))
        };
        self.recorder.conveyor.writes_pinned |= launch.bindings().any(writes_pinned);
        Ok(())
    }

    /// A kernel's time grows with its grid, and that of its loops with its arrays and the numbers that it is given.
    ///
    /// # Safety
    /// The launch's parameters are valid.
    unsafe fn work_class(&self, groups: &Groups) -> WorkClass {
        let grid = match groups {
            Groups::Direct(groups) => groups.iter().copied().map(u64::from).product(),
            Groups::Indirect(_) => 0,
        };
        let loops = self.launch.program.shader.reflection.traits.loops;
        let bounds = self.launch.bindings().filter(|_| loops).flat_map(|(placement, place)| {
            let parameter = match placement.route {
                // SAFETY: a parameter is host memory of the placement's length.
                Route::Parameter => unsafe { std::slice::from_raw_parts(place.address(0), placement.len as usize) },
                _ => &[],
            };
            let words = parameter.as_chunks().0.iter().take(STEERING_WORDS);
            words.map(|&word| u32::from_ne_bytes(word).into()).chain([placement.len])
        });
        WorkClass::new(self.pipeline.id, bounds.chain([grid]))
    }

    fn windows(&self, chunk: &Range<u32>) -> PerBinding<Window> {
        let bindings = self.launch.plan.placements.iter().zip(self.launch.program.shader.reflection.used());
        let windowed =
            bindings.enumerate().filter(|(position, _)| self.launch.plan.variant.windowed >> position & 1 == 1);
        let windows = windowed.filter_map(|(_, (placement, binding))| {
            let tail = binding.tail?;
            let stride = u64::from(tail.stride);
            let first = u64::from(chunk.start) * placement.window_bytes.unwrap_or(0) / stride;
            // Past the end, this puts every index just outside the stand-in.
            let shift = if placement.bytes_for(chunk).is_empty() {
                u64::from(binding.min_size).next_multiple_of(4) / stride
            } else {
                0
            };
            Some(Window { first: first.wrapping_sub(shift) as u32, array_length: tail.length(placement.len) })
        });
        windows.collect()
    }
}

/// # Safety
/// As for [`Launch::record`].
unsafe fn bind_directly(step: &mut Step, placement: &Placement, place: &Place, bytes: &Range<u64>) -> Region {
    let (host, len) = (place.address(bytes.start), bytes.end - bytes.start);
    // SAFETY: the bytes lie within the argument, which the plan found writable if it stores.
    unsafe {
        match placement.route {
            Route::Parameter => step.parameter(std::slice::from_raw_parts(host, len as usize)),
            Route::Mapped => {
                let region = step.fill(if placement.loads { host } else { std::ptr::null() }, len);
                if placement.stores {
                    step.drain(&region.part(0, len), host, Delivery::All);
                }
                region
            }
            _ => place.region(bytes).expect("only the device's own memory stays in place").widened(4),
        }
    }
}
