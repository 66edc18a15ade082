//! The one launch path starts here: arguments are resolved and planned. `lowering` does the rest.

use std::ops::Range;
use std::sync::Arc;

use super::operation::HostBytes;
use crate::error::{Error, Hint, Result, ensure, error};
use crate::gpu::api::arg::{Arg, Data, Grid};
use crate::gpu::api::array::Array;
use crate::gpu::api::buffer::Buffer;
use crate::gpu::api::kernel::Kernel;
use crate::gpu::hal::command::Pipeline;
use crate::gpu::hal::memory::Region;
use crate::gpu::hal::sampler::{Compare, DeviceSampler};
use crate::gpu::pipeline::program::Program;
use crate::gpu::stream::failure::{Access, Effects};
use crate::host::copy::{self, Transfer};
use crate::plan::grid::Extent;
use crate::plan::limits::Target;
use crate::plan::request::{Argument, Element, GridRequest, Key, Origin, Role};
use crate::plan::{PerBinding, Placement, Plan, Route};

const INDIRECT_GRID_BYTES: u64 = 12;
/// A launch that cannot have even this much memory gives up.
const MIN_WORKING_BYTES: u64 = 4 << 10;

/// Where an argument's bytes are.
#[derive(Clone)]
pub(crate) enum Place {
    Host(HostBytes),
    Pinned(HostBytes, Region),
    Buffer(Buffer),
    Array(Array),
    /// An array, and the copy of it that the kernel reads.
    Snapshot(Box<[Array; 2]>),
    Sampler(Arc<DeviceSampler>),
    Nowhere,
}

impl Place {
    /// What planning knows of it, and the host address or buffer offset at which it starts.
    fn origin(&self) -> (Origin, u64) {
        match self {
            Self::Host(bytes) => (Origin::Host, bytes.start().addr() as u64),
            Self::Pinned(bytes, _) => (Origin::Pinned, bytes.start().addr() as u64),
            Self::Buffer(buffer) => (buffer.origin(), buffer.offset()),
            Self::Array(array) => (Origin::Array(array.texture.facts), 0),
            Self::Snapshot(arrays) => (Origin::Array(arrays[0].texture.facts), 0),
            Self::Sampler(sampler) => {
                let (is_linear, compares) = (sampler.settings.linear, sampler.settings.compare != Compare::None);
                (Origin::Sampler { is_linear, compares }, 0)
            }
            Self::Nowhere => (Origin::Scratch, 0),
        }
    }

    /// Where the device reaches the bytes without the host's help.
    pub fn region(&self, bytes: &Range<u64>) -> Option<Region> {
        match self {
            Self::Pinned(_, region) => Some(region.part(bytes.start, bytes.end - bytes.start)),
            Self::Buffer(buffer) => Some(buffer.region().part(bytes.start, bytes.end - bytes.start)),
            _ => None,
        }
    }

    /// Null unless the bytes are in host memory.
    pub fn address(&self, offset: u64) -> *mut u8 {
        match self {
            Self::Host(bytes) | Self::Pinned(bytes, _) => bytes.start().wrapping_add(offset as usize),
            _ => std::ptr::null_mut(),
        }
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
    pub indirect: Option<Buffer>,
    grid: GridRequest,
    /// The most device memory that the plan takes for copies, if the kernel can be streamed.
    working_bytes: u64,
}

impl Launch {
    pub fn new(kernel: &Kernel, grid: &Grid, args: &[Arg<'_>]) -> Result<Self> {
        let (device, program) = (kernel.device(), &kernel.program);
        let (request, indirect) = match *grid {
            Grid::Groups(groups) => (GridRequest::Groups(groups), None),
            Grid::Threads(threads) => (GridRequest::Threads(threads), None),
            Grid::Invalid(count) => {
                return Err(error!(InvalidArgument, "the grid has {count} threads; an axis takes 0 to {}", u32::MAX));
            }
            Grid::Indirect(ref buffer) => {
                buffer.check_device(device)?;
                (GridRequest::Indirect, Some(buffer.slice(..INDIRECT_GRID_BYTES)?))
            }
        };
        let mut arguments = PerBinding::new();
        let mut places = PerBinding::new();
        for arg in args {
            let (place, len, writable) = match arg.data {
                Data::Host { start, len, writable } => {
                    ensure!(
                        arg.role != Role::Scratch,
                        InvalidArgument,
                        "{} has the scratch role, which takes no host memory",
                        arg.key
                    );
                    let place = match HostBytes::lent(device, start, len) {
                        (bytes, Some(region)) => Place::Pinned(bytes, region),
                        (bytes, None) => Place::Host(bytes),
                    };
                    (place, len as u64, writable)
                }
                Data::Buffer(ref buffer) => {
                    buffer.check_device(device)?;
                    (Place::Buffer(buffer.clone()), buffer.len(), true)
                }
                Data::Array(ref array) => {
                    array.check_device(device)?;
                    ensure!(
                        array.is_whole(),
                        InvalidArgument,
                        "{} is a region, but a kernel takes only a whole array",
                        arg.key
                    );
                    (Place::Array(array.clone()), 0, true)
                }
                Data::Sampler(sampler) => {
                    (Place::Sampler(device.shared.samplers.get(&device.shared.engine.context, sampler)?), 0, false)
                }
                Data::Scratch(len) => {
                    ensure!(
                        arg.role == Role::Scratch,
                        InvalidArgument,
                        "{} has no memory, so its role must be scratch",
                        arg.key
                    );
                    ensure!(len <= i64::MAX as u64, Unsupported, "{} asks for {len} bytes of scratch", arg.key);
                    (Place::Nowhere, len, true)
                }
            };
            let (origin, start) = place.origin();
            arguments.push(Argument {
                key: arg.key,
                origin,
                start,
                len,
                role: arg.role,
                writable,
                element: arg.element,
            });
            places.push(place);
        }
        let plan = Plan::new(&program.shader.reflection, &program.target, request, &arguments)?;
        if program.shader.reflection.traits.prints {
            device.shared.batch.expect_printed_lines();
        }
        let runs = !plan.extent.is_some_and(Extent::is_empty);
        if let Grid::Groups(groups @ ([(1..), 0, _] | [(1..), _, 0])) = grid {
            log::warn!("a grid of {groups:?} workgroups runs nothing; an axis that is not used is 1");
        }
        let mut ordered = PerBinding::new();
        for placement in &plan.placements {
            ordered.push(match (placement.route, std::mem::replace(&mut places[placement.argument], Place::Nowhere)) {
                (Route::Snapshot, Place::Array(array)) => {
                    let copy = Array::new(device, array.shape(), array.extent(), array.format())?;
                    Place::Snapshot(Box::new([array, copy]))
                }
                (_, place) => place,
            });
        }
        Ok(Self {
            places: ordered,
            pipeline: runs.then(|| program.pipeline(plan.variant)).transpose()?,
            program: Arc::clone(program),
            plan,
            indirect,
            grid: request,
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
                let target = Target { working_bytes: next.working_bytes, ..self.program.target };
                next.plan = Plan::new(&self.program.shader.reflection, &target, self.grid, &self.arguments())?;
            }
            _ => return Ok(None),
        }
        next.pipeline = Some(self.program.pipeline(next.plan.variant)?);
        Ok(Some(next))
    }

    /// Arguments that ask for the same as those that it was made from.
    fn arguments(&self) -> PerBinding<Argument<'_>> {
        let bindings = self.bindings().zip(self.program.shader.reflection.used());
        let arguments = bindings.map(|((&Placement { len, role, .. }, place), binding)| {
            let (origin, start) = place.origin();
            Argument {
                key: Key::Name(&binding.name),
                origin,
                start,
                len,
                role,
                writable: true,
                element: Element::default(),
            }
        });
        arguments.collect()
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
                    Place::Host(_) | Place::Pinned(..) | Place::Sampler(_) | Place::Nowhere => {}
                }
            }
        }
    }

    pub fn bindings(&self) -> impl Iterator<Item = (&Placement, &Place)> {
        self.plan.placements.iter().zip(&self.places)
    }

    /// Tells the profile which way each binding goes, and why.
    pub fn trace(&self) {
        if !tracing::enabled!(tracing::Level::DEBUG) {
            return;
        }
        for (placement, binding) in self.plan.placements.iter().zip(self.program.shader.reflection.used()) {
            let Placement { route, len: bytes, why, streaming, loads, marked, stores, .. } = *placement;
            let moves = matches!(route, Route::Parameter | Route::Mapped | Route::Copied);
            let (bytes_in, bytes_out) =
                (u64::from(moves && loads && !marked) * bytes, u64::from(moves && stores) * bytes);
            tracing::debug!(name: "binding", { name = binding.name, path = ?route, why, streaming, bytes, bytes_in, bytes_out }, "");
        }
    }

    pub fn uses_resident_data(&self) -> bool {
        self.indirect.is_some() || self.places.iter().any(|place| matches!(place, Place::Buffer(_) | Place::Array(_)))
    }

    /// The position of the first binding whose host memory does not travel with the commands.
    pub fn first_host_transfer(&self) -> Option<usize> {
        self.bindings().position(|(placement, place)| {
            placement.route != Route::Parameter && matches!(place, Place::Host(_) | Place::Pinned(..))
        })
    }

    pub fn uses_pinned(&self) -> bool {
        self.bindings()
            .any(|(placement, place)| placement.route != Route::Parameter && matches!(place, Place::Pinned(..)))
    }

    /// Takes copies of the parameters, so that the launch can outlive the caller's.
    ///
    /// # Safety
    /// The host memory that the launch was made with is still valid.
    pub unsafe fn own_parameters(&mut self) {
        for (placement, place) in self.plan.placements.iter().zip(&mut self.places) {
            if placement.route == Route::Parameter {
                // SAFETY: the placement is no longer than the argument.
                *place = Place::Host(HostBytes::owned(unsafe {
                    std::slice::from_raw_parts(place.address(0), placement.len as usize)
                }));
            }
        }
    }

    /// How much of a binding's start the chunks cover.
    fn reached(&self, placement: &Placement) -> u64 {
        match (&self.pipeline, self.plan.extent) {
            (None, _) => 0,
            (_, Some(extent)) => placement.bytes_for(&(0..extent.groups[0])).end,
            _ => placement.len,
        }
    }

    /// The ordinary memory that results are copied to.
    pub fn host_outputs(&self) -> impl Iterator<Item = *mut [u8]> {
        let outputs = self.bindings().filter(|(placement, place)| placement.stores && matches!(place, Place::Host(_)));
        outputs.map(|(placement, place)| {
            std::ptr::slice_from_raw_parts_mut(place.address(0), self.reached(placement) as usize)
        })
    }

    /// Zeros the parts of outputs that no chunk covered. Call once the launch has succeeded.
    ///
    /// # Safety
    /// As for [`Self::record`].
    pub unsafe fn zero_unreached_outputs(&self) {
        for (placement, place) in self.bindings().filter(|(placement, _)| placement.stores && !placement.loads) {
            let reached = self.reached(placement);
            let rest = Transfer {
                from: std::ptr::null(),
                to: place.address(reached),
                len: (placement.len - reached) as usize,
            };
            if rest.len > 0 {
                // SAFETY: an output is writable host memory of at least the placement's length.
                unsafe { copy::run(&[rest]) };
            }
        }
    }
}
