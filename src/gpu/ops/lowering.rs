//! Turns a planned launch into commands, chunk by chunk.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use super::array_transfer::ArrayTransfer;
use super::launch::{Launch, Place};
use crate::error::{Error, Result};
use crate::gpu::hal::command::{Command, Groups, Resource};
use crate::gpu::hal::memory::{Purpose, Region};
use crate::gpu::hal::pipeline::Pipeline;
use crate::gpu::stream::durations::WorkClass;
use crate::gpu::stream::readings::Reading;
use crate::gpu::stream::recorder::Recorder;
use crate::gpu::stream::submission::{Needs, Submission, fill_mapped};
use crate::host::trace;
use crate::plan::grid::MAX_GROUPS_PER_DISPATCH;
use crate::plan::limits::ALIGNMENT;
use crate::plan::{PerBinding, Placement, Plan, Route};
use crate::shader::control::{self, Position};
use crate::shader::report::{self, MARKER};

/// How many words at the start of a parameter are taken to steer a kernel's loops.
const STEERING_WORDS: usize = 64;

impl Launch {
    pub(super) fn record(&self, recorder: &mut Recorder<'_>) -> Result<()> {
        let Some(pipeline) = &self.pipeline else { return Ok(()) };
        self.trace();
        recorder.engine.launches.fetch_add(1, Ordering::Relaxed);
        // The main queue copies a little sooner, so a whole copy stays there unless it has other work to overlap.
        let (mut temporaries, is_busy) = (PerBinding::new(), recorder.engine.queue.fence.seems_busy());
        for (placement, binding) in self.plan.placements.iter().zip(self.program.shader.reflection.used()) {
            let len = self.plan.temporary_bytes(placement, binding);
            let purpose = match placement.route {
                Route::MappedWhole => Purpose::Mapped,
                _ if placement.overlaps_chunks() || (placement.suits_transfer_queues && is_busy) => {
                    Purpose::Transferred
                }
                _ => Purpose::Data,
            };
            temporaries
                .push(len.map(|len| recorder.temporary_for(purpose, len)).transpose().map_err(Error::before_start)?);
        }
        let (mut lowering, all) = (Lowering { launch: self, pipeline, recorder, temporaries }, self.plan.all_groups());
        lowering.bring_in(&all, false)?;
        lowering.recorder.stream.is_continuous |= self.plan.placements.iter().any(Placement::overlaps_chunks);
        for chunk in self.plan.chunks() {
            lowering.bring_in(&chunk, true)?;
            lowering.dispatch(&chunk)?;
            lowering.bring_out(&chunk, true)?;
            if chunk.end < all.end && self.first_host_transfer().is_some() {
                lowering.recorder.stream.submit()?;
                lowering.recorder.stream.stop_if_failed()?;
            }
        }
        lowering.bring_out(&all, false)?;
        // Each launch gets a print buffer to itself.
        if self.program.shader.reflection.traits.prints { recorder.stream.submit() } else { Ok(()) }
    }

    /// A kernel's time grows with its grid, and that of its loops with its arrays and the numbers that it is given.
    fn work_class(&self, pipeline: &Pipeline, groups: &Groups) -> WorkClass {
        let grid = match groups {
            Groups::Direct(groups) => groups.iter().copied().map(u64::from).product(),
            Groups::Indirect(_) => 0,
        };
        let loops = self.program.shader.reflection.traits.loops;
        let bounds = self.bindings().filter(|_| loops).flat_map(|(placement, place)| {
            let parameter = match place {
                Place::Host(host) if placement.route == Route::Parameter => {
                    &host.bytes.bytes()[..placement.len as usize]
                }
                _ => &[],
            };
            let words = parameter.as_chunks().0.iter().take(STEERING_WORDS);
            words.map(|&word| u32::from_ne_bytes(word).into()).chain([placement.len])
        });
        WorkClass::new(pipeline.id, bounds.chain([grid]))
    }
}

/// One recording of a launch.
struct Lowering<'a, 'b> {
    launch: &'a Launch,
    pipeline: &'a Arc<Pipeline>,
    recorder: &'a mut Recorder<'b>,
    /// For each binding, what [`Plan::temporary_bytes`] asks for.
    temporaries: PerBinding<Option<Region>>,
}

/// A binding's temporary memory, from where a chunk lies in it.
fn for_chunk(plan: &Plan, placement: &Placement, temporary: &Option<Region>, chunk: &Range<u32>) -> Option<Region> {
    let offset = plan.temporary_offset(placement, chunk);
    temporary.as_ref().map(|whole| whole.part(offset, whole.len - offset))
}

impl Lowering<'_, '_> {
    /// Gives the bindings that are streamed, or else the others, their contents for a range of workgroups.
    fn bring_in(&mut self, groups: &Range<u32>, streamed: bool) -> Result<()> {
        let bindings = self.launch.bindings().zip(&self.temporaries);
        for ((placement, place), copy) in
            bindings.filter(|((placement, _), _)| placement.window_bytes.is_some() == streamed)
        {
            let bytes = placement.bytes_for(groups);
            let len = bytes.end - bytes.start;
            if let Place::Snapshot(arrays) = place {
                let [from, to] = (**arrays).clone();
                ArrayTransfer::copy(from, to)?.record(self.recorder)?;
            }
            match (placement.route, &for_chunk(&self.launch.plan, placement, copy, groups), place.region(&bytes)) {
                _ if bytes.is_empty() => {}
                (Route::InPlace, _, Some(region)) if !placement.loads => {
                    self.recorder.push(Command::Zero(region))?;
                    self.recorder.stream.writes_pinned = true;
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
                (Route::Copied, Some(copy), None) => self.recorder.upload(place.host(&bytes), copy)?,
                (Route::MappedWhole, Some(copy), _) => fill_mapped(copy, placement.loads.then(|| place.host(&bytes)))?,
                _ => {}
            }
        }
        Ok(())
    }

    /// Takes back the results of the bindings that are streamed, or else of the others, for a range of workgroups.
    fn bring_out(&mut self, groups: &Range<u32>, streamed: bool) -> Result<()> {
        let can_fail = self.launch.program.target.can_fail || self.launch.indirect.is_some();
        for ((placement, place), copy) in self.launch.bindings().zip(&self.temporaries) {
            let bytes = placement.bytes_for(groups);
            let copy = for_chunk(&self.launch.plan, placement, copy, groups);
            let (Route::Copied | Route::MappedWhole, Some(copy)) = (placement.route, copy) else { continue };
            if placement.window_bytes.is_some() != streamed || !placement.stores || bytes.is_empty() {
                continue;
            }
            let result = copy.part(0, bytes.end - bytes.start);
            // Staging holds a result back from the caller's memory until the report is checked.
            match place.region(&bytes).filter(|_| !(place.is_pinned() && can_fail)) {
                Some(region) => {
                    self.recorder.copy(&result, &region)?;
                    self.recorder.stream.writes_pinned |= place.is_pinned();
                }
                None if placement.route == Route::MappedWhole => {
                    self.recorder.stream.reserve(Needs::default())?.download_mapped(result, place.host(&bytes))
                }
                None => self.recorder.download(&result, place.host(&bytes), placement.marked.then_some(MARKER))?,
            }
        }
        Ok(())
    }

    fn dispatch(&mut self, chunk: &Range<u32>) -> Result<()> {
        let Launch { plan, program, indirect, .. } = self.launch;
        if let Some(grid) = indirect {
            let counts = self.checked_grid(&grid.region())?;
            return self.dispatch_one(chunk, Position::default(), Groups::Indirect(counts));
        }
        plan.dispatches(chunk.clone(), program.shader.reflection.workgroup_size[0], program.target.max_groups)
            .try_for_each(|(groups, position)| self.dispatch_one(chunk, position, Groups::Direct(groups)))
    }

    /// A copy of an indirect grid that is safe to dispatch.
    fn checked_grid(&mut self, grid: &Region) -> Result<Region> {
        let (engine, [x, y, z]) = (self.recorder.engine, self.launch.program.target.max_groups);
        let (kernel, checked) = (engine.compiler.check_grid()?, self.recorder.temporary(grid.len)?);
        self.recorder.copy(grid, &checked)?;
        let needs = Needs { parameters: ALIGNMENT, report: report::HEADER_BYTES, ..Needs::default() };
        let submission = self.recorder.stream.reserve(needs)?;
        let rules = [x, y, z, report::REFUSED_GRID, (MAX_GROUPS_PER_DISPATCH as f32).to_bits(), 0, 0, 0];
        let bindings = [
            submission.parameter(bytemuck::bytes_of(&rules)),
            checked.clone(),
            submission.report(&engine.context, None)?,
        ];
        submission.commands.push(Command::dispatch(kernel, bindings, 1));
        Ok(checked)
    }

    fn dispatch_one(&mut self, chunk: &Range<u32>, position: Position, groups: Groups) -> Result<()> {
        let (launch, engine) = (self.launch, self.recorder.engine);
        let (plan, kernel, context, schema) =
            (&launch.plan, &launch.program.shader.reflection, &engine.context, self.pipeline.schema.as_ref());
        let rows = plan.variant.needs_control().then(|| control::encode(position, &plan.windows(kernel, chunk)));
        let rows: &[u8] = bytemuck::cast_slice(rows.as_deref().unwrap_or_default());
        let room_for = |route: Route| -> u64 {
            let placements = plan.placements.iter().filter(|placement| placement.route == route);
            let ranges = placements.map(|placement| placement.bytes_for(chunk));
            ranges.map(|bytes| (bytes.end - bytes.start).next_multiple_of(ALIGNMENT)).sum()
        };
        let is_timed = trace::is_on() && context.capabilities.clock.is_some();
        let submission = self.recorder.stream.reserve(Needs {
            staging: room_for(Route::Mapped),
            parameters: room_for(Route::Parameter) + rows.len() as u64,
            report: schema.map_or(0, |schema| schema.block_bytes()),
            readings: if is_timed { 2 } else { 0 },
            work: Some(engine.durations.estimate(launch.work_class(self.pipeline, &groups))),
        })?;
        let mut bindings = PerBinding::new();
        for (position, (((placement, place), temporary), binding)) in
            launch.bindings().zip(&self.temporaries).zip(kernel.used()).enumerate()
        {
            let bytes = placement.bytes_for(chunk);
            let resource = match (place, for_chunk(plan, placement, temporary, chunk)) {
                (Place::Array(array), _) => Resource::Texture(Arc::clone(&array.texture)),
                (Place::Snapshot(arrays), _) => Resource::Texture(Arc::clone(&arrays[1].texture)),
                (Place::Sampler(sampler), _) => Resource::Sampler(Arc::clone(sampler)),
                (_, Some(stand_in)) if bytes.is_empty() => {
                    Resource::Memory(stand_in.part(0, binding.min_size.into()).widened(4))
                }
                (_, Some(copy)) if matches!(placement.route, Route::Copied | Route::MappedWhole) => {
                    Resource::Memory(copy.part(0, bytes.end - bytes.start).widened(4))
                }
                _ => Resource::Memory(bind_directly(submission, placement, place, &bytes)),
            };
            match resource {
                Resource::Memory(whole) if plan.variant.parts.count(position) > 1 => {
                    let parts = plan.parts(position, binding, whole.len);
                    bindings.extend(
                        parts.map(|part| Resource::Memory(whole.part(part.start, part.end - part.start).widened(4))),
                    );
                }
                resource => bindings.push(resource),
            }
        }
        if !rows.is_empty() {
            bindings.push(Resource::Memory(submission.parameter(rows)));
        }
        if schema.is_some() {
            bindings.push(Resource::Memory(submission.report(context, schema)?));
        }
        if is_timed {
            submission.read_clock(context, Reading::Edge)?;
        }
        submission.commands.push(Command::Dispatch { pipeline: Arc::clone(self.pipeline), bindings, groups });
        if is_timed {
            let (entry_point, source) = (kernel.entry_point.clone(), launch.program.shader.place.clone());
            submission.read_clock(context, Reading::KernelEnd { entry_point, source })?;
        }
        self.recorder.stream.writes_pinned |= launch
            .bindings()
            .any(|(placement, place)| placement.route == Route::InPlace && placement.stores && place.is_pinned());
        Ok(())
    }
}

fn bind_directly(submission: &mut Submission, placement: &Placement, place: &Place, bytes: &Range<u64>) -> Region {
    match placement.route {
        Route::Parameter => submission.parameter(place.host(bytes).bytes()),
        Route::Mapped => {
            let region = submission.upload(placement.loads.then(|| place.host(bytes)), bytes.end - bytes.start);
            if placement.stores {
                submission.download(&region, 0, place.host(bytes), None);
            }
            region
        }
        _ => place.region(bytes).expect("only the device's own memory stays in place").widened(4),
    }
}
