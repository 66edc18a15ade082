//! The one launch path starts here: arguments are resolved and planned. `lowering` does the rest.

use std::ops::Range;
use std::sync::Arc;

use super::arg::{Arg, Data, Grid};
use super::array::Array;
use super::buffer::Buffer;
use super::command::Pipeline;
use super::copier::{self, Transfer};
use super::kernel::Kernel;
use super::memory::Region;
use super::operation::HostBytes;
use super::program::Program;
use super::sampler::{Compare, DeviceSampler};
use crate::error::{Result, ensure};
use crate::plan::grid::Extent;
use crate::plan::limits::Target;
use crate::plan::request::{Argument, GridRequest, Origin, Role};
use crate::plan::{PerBinding, Placement, Plan, Route};

const INDIRECT_GRID_BYTES: u64 = 12;

/// Where an argument's bytes are.
#[derive(Clone)]
pub(super) enum Place {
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
pub(super) struct Launch {
    pub program: Arc<Program>,
    pub plan: Plan,
    /// For each of the plan's placements.
    pub places: PerBinding<Place>,
    /// `None` for an empty grid.
    pub pipeline: Option<Arc<Pipeline>>,
    pub indirect: Option<Buffer>,
}

impl Launch {
    pub fn new(kernel: &Kernel, grid: &Grid, args: &[Arg<'_>]) -> Result<Self> {
        Self::within(kernel, grid, args, kernel.program.target.working_bytes)
    }

    /// Plans to take at most `working_bytes` of device memory, if the kernel can be streamed.
    pub fn within(kernel: &Kernel, grid: &Grid, args: &[Arg<'_>], working_bytes: u64) -> Result<Self> {
        let (device, program) = (kernel.device(), &kernel.program);
        let (request, indirect) = match *grid {
            Grid::Groups(groups) => (GridRequest::Groups(groups), None),
            Grid::Threads(threads) => (GridRequest::Threads(threads), None),
            Grid::Indirect(ref buffer) => {
                buffer.check_device(device)?;
                (GridRequest::Indirect, Some(buffer.slice(..INDIRECT_GRID_BYTES)?))
            }
        };
        let mut arguments = PerBinding::new();
        let mut places = PerBinding::new();
        for arg in args {
            let (place, origin, start, len, writable) = match arg.data {
                Data::Host { start, len, writable } => {
                    ensure!(
                        arg.role != Role::Scratch,
                        InvalidArgument,
                        "{} has the scratch role, which takes no host memory",
                        arg.key
                    );
                    let (bytes, pinned) = HostBytes::lent(device, start, len);
                    let (place, origin) = match pinned {
                        Some(region) => (Place::Pinned(bytes, region), Origin::Pinned),
                        None => (Place::Host(bytes), Origin::Host),
                    };
                    (place, origin, start.addr() as u64, len as u64, writable)
                }
                Data::Buffer(ref buffer) => {
                    buffer.check_device(device)?;
                    (Place::Buffer(buffer.clone()), buffer.origin(), buffer.offset(), buffer.len(), true)
                }
                Data::Array(ref array) => {
                    array.check_device(device)?;
                    ensure!(
                        array.extent() == array.texture.extent,
                        InvalidArgument,
                        "{} is a region, but a kernel takes only a whole array",
                        arg.key
                    );
                    (Place::Array(array.clone()), Origin::Array(array.texture.facts), 0, 0, true)
                }
                Data::Sampler(sampler) => {
                    let origin =
                        Origin::Sampler { is_linear: sampler.linear, compares: sampler.compare != Compare::None };
                    (
                        Place::Sampler(device.shared.samplers.get(&device.shared.engine.context, sampler)?),
                        origin,
                        0,
                        0,
                        false,
                    )
                }
                Data::Scratch(len) => {
                    ensure!(
                        arg.role == Role::Scratch,
                        InvalidArgument,
                        "{} has no memory, so its role must be scratch",
                        arg.key
                    );
                    ensure!(len <= i64::MAX as u64, Unsupported, "{} asks for {len} bytes of scratch", arg.key);
                    (Place::Nowhere, Origin::Scratch, 0, len, true)
                }
            };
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
        let plan =
            Plan::new(&program.shader.reflection, &Target { working_bytes, ..program.target }, request, &arguments)?;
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
        })
    }

    /// The same launch with no markers.
    pub fn uploading_outputs(&self) -> Result<Self> {
        let mut launch = self.clone();
        launch.plan.upload_outputs();
        launch.pipeline = Some(self.program.pipeline(launch.plan.variant)?);
        Ok(launch)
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
                unsafe { copier::run(&[rest]) };
            }
        }
    }
}
