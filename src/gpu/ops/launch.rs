//! A launch whose arguments are resolved and planned. `lowering` turns it into commands.

use std::ops::Range;
use std::sync::Arc;

use serde_json::json;

use super::ranges::{ArrayRange, BufferRange, HostRange};
use crate::error::{Error, Hint, Result};
use crate::gpu::hal::memory::Region;
use crate::gpu::hal::pipeline::Pipeline;
use crate::gpu::hal::sampler::{Compare, DeviceSampler};
use crate::gpu::pipeline::program::Program;
use crate::gpu::stream::failure::{Access, Effects};
use crate::host::copy::{self, Transfer};
use crate::host::slice::HostSlice;
use crate::host::trace;
use crate::plan::limits::Target;
use crate::plan::request::{Argument, Element, GridRequest, Key, Origin, Role};
use crate::plan::{PerBinding, Placement, Plan, Route};

/// A launch that cannot have even this much memory gives up.
const MIN_WORKING_BYTES: u64 = 4 << 10;

/// Where an argument's data is.
#[derive(Clone)]
pub(crate) enum Place {
    Host(HostRange),
    Buffer(BufferRange),
    Array(ArrayRange),
    /// An array, and the copy of it that the kernel reads.
    Snapshot(Box<[ArrayRange; 2]>),
    Sampler(Arc<DeviceSampler>),
    Scratch(u64),
}

impl Place {
    /// What planning is told of it.
    pub fn argument<'a>(&self, key: Key<'a>, role: Role, element: Element) -> Argument<'a> {
        let (origin, start, len) = match self {
            Self::Host(HostRange { bytes, pinned, .. }) => {
                (if pinned.is_some() { Origin::Pinned } else { Origin::Host }, bytes.start().addr() as u64, bytes.len())
            }
            Self::Buffer(buffer) => (buffer.origin(), buffer.offset, buffer.len),
            Self::Array(array) => (Origin::Array(array.texture.facts), 0, 0),
            Self::Snapshot(arrays) => (Origin::Array(arrays[0].texture.facts), 0, 0),
            Self::Sampler(sampler) => {
                let (is_linear, compares) = (sampler.settings.linear, sampler.settings.compare != Compare::None);
                (Origin::Sampler { is_linear, compares }, 0, 0)
            }
            Self::Scratch(len) => (Origin::Scratch, 0, *len),
        };
        let writable = !matches!(self, Self::Host(host) if !host.bytes.is_writable());
        Argument { key, origin, start, len, role, writable, element }
    }

    pub(super) fn is_pinned(&self) -> bool {
        matches!(self, Self::Host(HostRange { pinned: Some(_), .. }))
    }

    /// Where the device reaches the bytes without the host's help.
    pub(super) fn region(&self, bytes: &Range<u64>) -> Option<Region> {
        match self {
            Self::Host(host) => host.pinned.as_ref().map(|region| region.part(bytes.start, bytes.end - bytes.start)),
            Self::Buffer(buffer) => Some(buffer.region().part(bytes.start, bytes.end - bytes.start)),
            _ => None,
        }
    }

    /// Part of an argument that the plan has found to be in host memory.
    pub(super) fn host(&self, bytes: &Range<u64>) -> HostSlice {
        let Self::Host(host) = self else { unreachable!("only host memory is staged") };
        host.bytes.part(bytes.start, bytes.end - bytes.start)
    }
}

/// A checked launch, ready to run any number of times.
#[derive(Clone)]
pub(crate) struct Launch {
    pub program: Arc<Program>,
    pub plan: Plan,
    /// For each of the plan's placements.
    pub places: PerBinding<Place>,
    /// `None` for an empty grid.
    pub pipeline: Option<Arc<Pipeline>>,
    pub indirect: Option<BufferRange>,
    grid: GridRequest,
    /// The most device memory that the plan takes for copies, if the kernel can be streamed.
    working_bytes: u64,
}

impl Launch {
    /// `places` has one entry for each argument. `blank_copy` makes an array like the one that it is given.
    pub fn new(
        program: &Arc<Program>,
        (grid, indirect): (GridRequest, Option<BufferRange>),
        arguments: &[Argument<'_>],
        mut places: PerBinding<Place>,
        blank_copy: impl Fn(&ArrayRange) -> Result<ArrayRange>,
    ) -> Result<Self> {
        let plan = Plan::new(&program.shader.reflection, &program.target, grid, arguments)?;
        let mut ordered = PerBinding::new();
        for placement in &plan.placements {
            ordered.push(
                match (placement.route, std::mem::replace(&mut places[placement.argument], Place::Scratch(0))) {
                    (Route::Snapshot, Place::Array(array)) => {
                        Place::Snapshot(Box::new([array.clone(), blank_copy(&array)?]))
                    }
                    (_, place) => place,
                },
            );
        }
        Ok(Self {
            places: ordered,
            pipeline: (!plan.all_groups().is_empty()).then(|| program.pipeline(plan.variant)).transpose()?,
            program: Arc::clone(program),
            plan,
            indirect,
            grid,
            working_bytes: program.target.working_bytes,
        })
    }

    /// The launch to try next, if this one has changed nothing and another plan may avoid the error.
    pub fn retry_after(&self, error: &Error) -> Result<Option<Self>> {
        let mut next = self.clone();
        match error.hint() {
            Some(Hint::RetryWithUpload) => next.plan.upload_outputs(),
            // Buffers may have left less room than the plan counted on.
            Some(Hint::RetryWithLessMemory) if self.working_bytes > MIN_WORKING_BYTES => {
                next.working_bytes /= 4;
                let target =
                    Target { working_bytes: next.working_bytes, has_transfer_queues: false, ..self.program.target };
                let kernel = &self.program.shader.reflection;
                let arguments = self.bindings().zip(kernel.used()).map(|((placement, place), binding)| {
                    place.argument(Key::Name(&binding.name), placement.role, Element::default())
                });
                next.plan = Plan::new(kernel, &target, self.grid, &arguments.collect::<PerBinding<_>>())?;
            }
            _ => return Ok(None),
        }
        next.pipeline = Some(self.program.pipeline(next.plan.variant)?);
        Ok(Some(next))
    }

    /// Adds what it does to buffers and arrays.
    pub fn note(&self, effects: &mut Effects) {
        self.indirect.iter().for_each(|grid| grid.note(effects, Access::Read));
        let bindings = self.bindings().zip(self.program.shader.reflection.used());
        for ((placement, place), binding) in bindings.filter(|_| self.pipeline.is_some()) {
            let reads = binding.texture.map_or(binding.access.read, |texture| texture.readable);
            for access in
                [reads.then_some(Access::Read), placement.stores.then_some(Access::writing(placement.overwrites))]
                    .into_iter()
                    .flatten()
            {
                match place {
                    Place::Buffer(buffer) => buffer.note(effects, access),
                    Place::Array(array) => array.note(effects, access),
                    Place::Snapshot(arrays) => arrays[0].note(effects, access),
                    Place::Host(_) | Place::Sampler(_) | Place::Scratch(_) => {}
                }
            }
        }
    }

    pub fn bindings(&self) -> impl Iterator<Item = (&Placement, &Place)> {
        self.plan.placements.iter().zip(&self.places)
    }

    /// Tells the trace which way each binding goes, and why.
    pub(super) fn trace(&self) {
        for (placement, binding) in self.plan.placements.iter().zip(self.program.shader.reflection.used()) {
            trace::mark("binding", || {
                let Placement { route, len, why, streaming, loads, marked, stores, .. } = *placement;
                let moved =
                    u64::from(matches!(route, Route::Parameter | Route::Mapped | Route::MappedWhole | Route::Copied))
                        * len;
                json!({
                    "name": binding.name, "path": format!("{route:?}"), "why": why, "streaming": streaming, "bytes": len,
                    "bytes_in": u64::from(loads && !marked) * moved, "bytes_out": u64::from(stores) * moved,
                })
            });
        }
    }

    pub fn uses_resident_data(&self) -> bool {
        self.indirect.is_some() || self.places.iter().any(|place| matches!(place, Place::Buffer(_) | Place::Array(_)))
    }

    /// The position of the first binding whose host memory does not travel with the commands.
    pub fn first_host_transfer(&self) -> Option<usize> {
        self.bindings()
            .position(|(placement, place)| placement.route != Route::Parameter && matches!(place, Place::Host(_)))
    }

    pub fn uses_pinned(&self) -> bool {
        self.bindings().any(|(placement, place)| placement.route != Route::Parameter && place.is_pinned())
    }

    /// Takes copies of the parameters, so that the launch can outlive the caller's.
    pub fn own_parameters(&mut self) {
        for (placement, place) in self.plan.placements.iter().zip(&mut self.places) {
            if placement.route == Route::Parameter {
                *place = Place::Host(HostRange::copy_of(place.host(&(0..placement.len)).bytes()));
            }
        }
    }

    /// The ordinary memory that results are copied to.
    pub fn host_outputs(&self) -> impl Iterator<Item = HostSlice> {
        let outputs = self
            .bindings()
            .filter(|(placement, place)| placement.stores && matches!(place, Place::Host(_)) && !place.is_pinned());
        outputs.map(|(placement, place)| place.host(&(0..self.plan.reached(placement))))
    }

    /// Zeros the parts of outputs that no chunk covered. Call this once the launch has succeeded.
    pub fn zero_unreached_outputs(&self) {
        for (placement, place) in self.bindings().filter(|(placement, _)| placement.stores && !placement.loads) {
            let rest = self.plan.reached(placement)..placement.len;
            if !rest.is_empty() {
                copy::run(&[Transfer::new(None, place.host(&rest))]);
            }
        }
    }
}
