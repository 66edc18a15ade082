//! Decides the route of each binding, and whether the launch is streamed in chunks.

use super::arguments::Matched;
use super::grid::Extent;
use super::limits::{ALIGNMENT, Target};
use super::pacing::{
    LOOPING_CHUNK_INVOCATIONS, MAX_STEP_BYTES, PARAMETER_BYTES, PARAMETER_ROOM, SKEWED_BYTES, step_bytes,
};
use super::request::{Origin, Role};
use super::{PerBinding, Placement, Plan, Route};
use crate::error::{Result, error};
use crate::shader::reflect::{BindingKind, Reflection, Shape};
use crate::shader::rewrite::{Variant, mask};

/// A GPU's, in bytes.
const CACHE_LINE: u64 = 128;

struct Placer<'a> {
    kernel: &'a Reflection,
    target: &'a Target,
    /// The grid, if it runs along x alone, as the proofs about access assume.
    flat_groups: Option<u32>,
    all: &'a [Matched<'a>],
}

pub(super) fn place(kernel: &Reflection, target: &Target, extent: Option<Extent>, all: &[Matched<'_>]) -> Result<Plan> {
    let flat_groups = extent.filter(|extent| extent.is_flat()).map(|extent| extent.groups[0]);
    let placer = Placer { kernel, target, flat_groups, all };
    let mut parameter_room = PARAMETER_ROOM / 2;
    let routes = all.iter().map(|this| (this, placer.route(this, &mut parameter_room)));
    let placements = routes.map(|(this, (route, why))| Placement {
        argument: this.position,
        route,
        why,
        streaming: "no need",
        len: this.len,
        window_bytes: None,
        loads: matches!(this.argument.role, Role::Auto | Role::Input),
        stores: this.stores,
    });
    let mut plan = Plan {
        variant: Variant::default(),
        extent,
        placements: placements.collect(),
        chunk_groups: u32::MAX,
        skew: 0,
        step_bytes: 0,
    };
    if extent.is_some_and(Extent::is_empty) {
        return Ok(plan);
    }
    placer.choose_windows(&mut plan)?;
    let is_streamed = plan.variant.windowed != 0;
    let fits_one_dispatch = extent.is_none_or(|extent| extent.fits_one_dispatch(target.max_groups));
    if is_streamed {
        plan.chunk_groups = placer.chunk_groups(&plan.placements);
    }
    placer.size_steps(&mut plan, is_streamed || fits_one_dispatch);
    plan.variant.unfiltered = super::textures::check_filtering(all)?;
    plan.skew = placer.skew(&plan.placements).unwrap_or(0);
    plan.variant.skewed = plan.skew > 0;
    plan.variant.split = is_streamed || !fits_one_dispatch;
    plan.variant.trimmed = extent.is_some_and(|extent| extent.last_lanes != kernel.workgroup_size);
    plan.variant.promoted = mask(all.iter().zip(&plan.placements).map(|(this, placement)| {
        placement.route == Route::InPlace && !this.binding.written && placer.shares_buffer_with_output(this)
    }));
    Ok(plan)
}

/// The fewest workgroups whose share of a binding is a multiple of [`ALIGNMENT`].
fn granule(bytes_per_group: u64) -> u64 {
    ALIGNMENT >> bytes_per_group.trailing_zeros().min(ALIGNMENT.ilog2())
}

impl Placer<'_> {
    /// The outputs that could overwrite an input before the kernel has read it.
    fn overwriters<'a>(&'a self, this: &'a Matched<'a>) -> impl Iterator<Item = &'a Matched<'a>> {
        self.all.iter().filter(move |other| other.stores && other.position != this.position && other.overlaps(this))
    }

    /// Vulkan holds a texture in one layout to sample it and in another for storage, even to load.
    fn is_texture_and_storage(&self, this: &Matched<'_>) -> bool {
        this.binding.kind == BindingKind::Texture
            && self.all.iter().any(|other| other.binding.kind == BindingKind::StorageTexture && other.overlaps(this))
    }

    fn shares_buffer_with_output(&self, this: &Matched<'_>) -> bool {
        self.all.iter().any(|other| other.stores && other.argument.shares_buffer_with(this.argument))
    }

    fn is_touched_once(&self, this: &Matched<'_>) -> bool {
        // The members of a struct would cross the bus in scattered pieces.
        let is_plain =
            |element: usize| matches!(self.kernel.types[element].shape, Shape::Scalar(_) | Shape::Vector { .. });
        this.binding.access.once
            && self.flat_groups.is_some()
            && this.binding.tail.is_some_and(|tail| is_plain(tail.element))
    }

    fn route(&self, this: &Matched<'_>, parameter_room: &mut u64) -> (Route, &'static str) {
        let Matched { binding, argument, len, .. } = *this;
        let maps = self.target.binds_host_memory && self.is_touched_once(this);
        let room = len.next_multiple_of(ALIGNMENT);
        match argument.origin {
            Origin::Array(_) if self.overwriters(this).next().is_some() => {
                (Route::Snapshot, "the kernel also writes to this array")
            }
            Origin::Array(_) if self.is_texture_and_storage(this) => {
                (Route::Snapshot, "the array is also bound as a storage texture")
            }
            Origin::Array(_) | Origin::Sampler { .. } => (Route::Object, "it is on the device"),
            Origin::Scratch => (Route::Copied, "it is scratch"),
            Origin::Buffer { .. } if self.can_stay(this) => (Route::InPlace, "it is on the device"),
            Origin::Buffer { .. } => (Route::Copied, "the range is not aligned for binding, or an output overlaps it"),
            // Each chunk reads its parameters anew, so nothing may overwrite them meanwhile.
            _ if !binding.written
                && len <= PARAMETER_BYTES
                && room <= *parameter_room
                && self.overwriters(this).next().is_none() =>
            {
                *parameter_room -= room;
                (Route::Parameter, "it is small and read-only")
            }
            Origin::Pinned if maps && self.can_stay(this) => {
                (Route::InPlace, "it is pinned, and each element is touched once")
            }
            Origin::Pinned if maps => {
                (Route::Mapped, "it is pinned, but unaligned, overlapped, or to be kept from a failing kernel")
            }
            _ if maps => (Route::Mapped, "each element is touched once, but the memory is not pinned"),
            _ if self.is_touched_once(this) => (Route::Copied, "this backend cannot bind host memory for this kernel"),
            _ => (Route::Copied, "the kernel may touch an element more than once, or in pieces"),
        }
    }

    /// Whether a buffer or pinned memory can be bound as it is.
    fn can_stay(&self, this: &Matched<'_>) -> bool {
        let Matched { binding, argument, len, stores, .. } = *this;
        let is_uniform = binding.kind == BindingKind::Uniform;
        let alignment = if is_uniform { self.target.uniform_alignment } else { self.target.storage_alignment };
        // The padding at the end of a buffer stays zero, as long as no kernel is bound to write there.
        let ends_in_padding = matches!(argument.origin, Origin::Buffer { size, .. } if size == argument.start + len);
        let is_aligned = argument.start.is_multiple_of(alignment.max(4))
            && (len.is_multiple_of(4) || (ends_in_padding && !binding.written));
        let keeps_failure_out = !(self.target.can_fail && stores && argument.origin == Origin::Pinned);
        let reads_old_values = self.overwriters(this).all(|output| {
            self.is_touched_once(this)
                && self.is_touched_once(output)
                && !binding.access.read_late
                // A compiler may move a read past a store to another variable, unless the store needs it.
                && self.kernel.traits.stores == 1
                && self.moves_with(this, output)
        });
        // An output is zeroed where it is before anything has read it.
        let zeroes_an_input = argument.role == Role::Output
            && self.all.iter().any(|other| other.position != this.position && other.overlaps(this));
        is_aligned
            && !zeroes_an_input
            && binding.written == stores
            && keeps_failure_out
            && reads_old_values
            && !(is_uniform && self.shares_buffer_with_output(this))
    }

    /// Whether each workgroup has the same bytes of both bindings.
    fn moves_with(&self, this: &Matched<'_>, other: &Matched<'_>) -> bool {
        this.argument.start == other.argument.start
            && self.tile_bytes(this).is_ok()
            && self.tile_bytes(this) == self.tile_bytes(other)
    }

    fn tile_bytes(&self, this: &Matched<'_>) -> Result<u64, &'static str> {
        let (Some(tile), Some(tail)) = (this.binding.access.tile, this.binding.tail) else {
            return Err("the kernel does not index it only by the invocation's own id");
        };
        let groups = self.flat_groups.ok_or("the grid is not given directly with y and z of 1")?;
        // With a thread count, the part of the last workgroup whose ids would wrap does not run.
        let wraps = u64::from(groups) * u64::from(tile) > 1 << 32;
        let is_global_id =
            tile == self.kernel.workgroup_size[0] && self.kernel.traits.reads_global_id && this.binding.access.once;
        if wraps && !is_global_id {
            return Err("its index would wrap round on so large a grid");
        }
        Ok(u64::from(tile) * u64::from(tail.stride))
    }

    /// The bytes per workgroup, or why the binding cannot be bound a chunk at a time.
    fn window_bytes(&self, this: &Matched<'_>) -> Result<u64, &'static str> {
        let bytes = self.tile_bytes(this)?;
        let granule = self.all.iter().filter_map(|other| self.tile_bytes(other).ok()).map(granule).max().unwrap_or(1);
        if bytes.saturating_mul(granule) > self.target.limits.storage_binding_bytes.min(MAX_STEP_BYTES * 8) {
            return Err("each workgroup's share of it is too large");
        }
        if !self.overwriters(this).all(|output| self.moves_with(this, output)) {
            return Err("an output overlaps it at another offset or stride");
        }
        Ok(bytes)
    }

    fn binding_limit(&self, this: &Matched<'_>) -> u64 {
        match this.binding.kind {
            BindingKind::Uniform => self.target.limits.uniform_binding_bytes,
            _ => self.target.limits.storage_binding_bytes,
        }
    }

    fn choose_windows(&self, plan: &mut Plan) -> Result<()> {
        let moves = |placement: &Placement| matches!(placement.route, Route::Mapped | Route::Copied);
        let (mut moved, mut streamable, mut is_oversized) = (0, 0, false);
        for (this, placement) in self.all.iter().zip(&mut plan.placements) {
            let (window, limit) = (self.window_bytes(this), self.binding_limit(this));
            if moves(placement) {
                placement.streaming = window.err().unwrap_or(if self.target.can_fail {
                    "not for a kernel that can fail"
                } else {
                    "no need"
                });
            }
            if this.len.next_multiple_of(4) > limit {
                is_oversized = true;
                window.map_err(|reason| {
                    let Matched { binding, len, .. } = this;
                    error!(Unsupported, "{binding} has {len} bytes, past the device's limit of {limit} for one binding, and cannot be streamed, as {reason}")
                })?;
            }
            moved += if moves(placement) { this.len } else { 0 };
            streamable += if moves(placement)
                && window.is_ok()
                && (this.argument.origin == Origin::Host || placement.route == Route::Mapped)
            {
                this.len
            } else {
                0
            };
        }
        // A kernel that can fail runs whole if it can, so that a failure changes nothing.
        let gains = !self.target.can_fail && step_bytes(streamable) < streamable;
        if is_oversized || gains || moved > self.target.working_bytes {
            for (this, placement) in self.all.iter().zip(&mut plan.placements) {
                if moves(placement) || this.len > self.binding_limit(this) {
                    placement.window_bytes =
                        self.window_bytes(this).inspect(|_| placement.streaming = "in chunks").ok();
                }
            }
        }
        plan.variant.windowed = mask(plan.placements.iter().map(|placement| placement.window_bytes.is_some()));
        Ok(())
    }

    fn chunk_groups(&self, placements: &[Placement]) -> u32 {
        let groups = u64::from(self.flat_groups.expect("only flat grids have windows"));
        let windows: PerBinding<(&Placement, u64)> =
            placements.iter().filter_map(|placement| Some((placement, placement.window_bytes?))).collect();
        let moving = || windows.iter().filter(|(placement, _)| placement.route != Route::InPlace);
        let mut chunk = groups;
        let moved_per_group: u64 = moving().map(|(_, bytes)| bytes).sum();
        if let Some(affordable) = self.target.working_bytes.checked_div(moved_per_group) {
            let moved: u64 = moving().map(|(placement, bytes)| placement.len.min(bytes * groups)).sum();
            let lanes: u64 = self.kernel.workgroup_size.into_iter().map(u64::from).product();
            let for_occupancy = if self.kernel.traits.loops { LOOPING_CHUNK_INVOCATIONS / lanes } else { 0 };
            chunk = step_bytes(moved).div_ceil(moved_per_group).max(for_occupancy).min(affordable);
        }
        let widest = windows.iter().map(|&(_, bytes)| bytes).max().unwrap_or(1);
        let most =
            (self.target.limits.storage_binding_bytes / widest).min(self.target.max_groups[0].into()).min(1 << 30);
        let granule = windows.iter().map(|&(_, bytes)| granule(bytes)).max().unwrap_or(1);
        chunk.next_multiple_of(granule).min(most / granule * granule).max(granule) as u32
    }

    /// Memory from `malloc` starts part-way into a cache line. Unless the invocations are shifted
    /// to match, every write crosses the bus in two pieces, at half the speed.
    fn skew(&self, placements: &[Placement]) -> Option<u32> {
        let in_place = self.all.iter().zip(placements).filter(|(this, placement)| {
            this.argument.origin == Origin::Pinned && placement.route == Route::InPlace && this.len >= SKEWED_BYTES
        });
        let (this, _) = in_place.max_by_key(|(this, _)| (this.stores, this.len))?;
        let groups = u64::from(self.flat_groups?) + CACHE_LINE;
        let has_room =
            groups <= self.target.max_groups[0].into() && groups * u64::from(self.kernel.workgroup_size[0]) < 1 << 32;
        let lanes_are_independent = !self.kernel.traits.cooperates && self.kernel.demands.workgroup_bytes == 0;
        (has_room && lanes_are_independent)
            .then_some((this.argument.start % CACHE_LINE) as u32 / this.binding.tail?.stride)
    }

    /// Mapped memory lives for one step, which must hold it all and the one dispatch that uses it.
    fn size_steps(&self, plan: &mut Plan, chunk_is_one_dispatch: bool) {
        let (chunk_groups, is_streamed) = (plan.chunk_groups, plan.variant.windowed != 0);
        let per_chunk = |placement: &Placement| placement.bytes_for(&(0..chunk_groups)).end;
        let is_mapped = |placement: &&Placement| placement.route == Route::Mapped;
        let fits = plan.placements.iter().filter(is_mapped).map(per_chunk).sum::<u64>() <= MAX_STEP_BYTES;
        for placement in plan.placements.iter_mut().filter(|placement| placement.route == Route::Mapped) {
            if !fits || !chunk_is_one_dispatch || (is_streamed && placement.window_bytes.is_none()) {
                (placement.route, placement.why) = (Route::Copied, "it does not fit one step of the launch");
            }
        }
        let mapped: u64 = plan.placements.iter().filter(is_mapped).map(per_chunk).sum();
        let staged = self
            .all
            .iter()
            .zip(&plan.placements)
            .filter(|(this, placement)| placement.route == Route::Copied && !this.argument.is_buffer());
        let staged: u64 = staged
            .map(|(_, placement)| placement.len * (u64::from(placement.loads) + u64::from(placement.stores)))
            .sum();
        plan.step_bytes = (mapped + step_bytes(staged)).min(MAX_STEP_BYTES);
    }
}
