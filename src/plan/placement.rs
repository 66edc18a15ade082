//! Decides the route of each binding.

use super::arguments::Matched;
use super::grid::Extent;
use super::limits::{ALIGNMENT, Target};
use super::pacing::{PARAMETER_BYTES, PARAMETER_ROOM};
use super::request::{Origin, Role};
use super::{Placement, Plan, Route};
use crate::error::Result;
use crate::shader::reflect::{BindingKind, Reflection, Scalar, Shape, Tail};
use crate::shader::rewrite::{Variant, mask};

/// A GPU's, in bytes.
const CACHE_LINE: u64 = 128;

pub(super) struct Placer<'a> {
    pub kernel: &'a Reflection,
    pub target: &'a Target,
    extent: Option<Extent>,
    /// The grid, if it runs along x alone, as the proofs about access assume.
    pub flat_groups: Option<u32>,
    pub all: &'a [Matched<'a>],
}

pub(super) fn place(kernel: &Reflection, target: &Target, extent: Option<Extent>, all: &[Matched<'_>]) -> Result<Plan> {
    let flat_groups = extent.filter(|extent| extent.is_flat()).map(|extent| extent.groups[0]);
    let placer = Placer { kernel, target, extent, flat_groups, all };
    let mut parameter_room = PARAMETER_ROOM / 2;
    let routes = all.iter().map(|this| (this, placer.route(this, &mut parameter_room)));
    let placements = routes.map(|(this, (route, why))| Placement {
        argument: this.position,
        role: this.argument.role,
        route,
        why,
        streaming: "no need",
        len: this.len,
        window_bytes: None,
        loads: matches!(this.argument.role, Role::Auto | Role::Input),
        marked: false,
        suits_transfer_queues: false,
        stores: this.stores,
        overwrites: placer.overwrites(this),
    });
    let mut plan = Plan {
        variant: Variant::default(),
        extent,
        placements: placements.collect(),
        chunk_groups: u32::MAX,
        skew: 0,
        staging_bytes: 0,
    };
    if extent.is_some_and(Extent::is_empty) {
        return Ok(plan);
    }
    placer.choose_windows(&mut plan)?;
    let is_streamed = plan.is_streamed();
    let fits_one_dispatch = extent.is_none_or(|extent| extent.fits_one_dispatch(target.max_groups));
    if is_streamed {
        plan.chunk_groups = placer.chunk_groups(&plan.placements);
    }
    placer.size_staging(&mut plan, is_streamed || fits_one_dispatch);
    placer.mark_outputs(&mut plan);
    plan.variant.unfiltered = super::textures::check_filtering(all)?;
    plan.skew = placer.skew(&plan.placements).unwrap_or(0);
    plan.variant.skewed = plan.skew > 0;
    plan.variant.split = is_streamed || !fits_one_dispatch;
    plan.variant.trimmed = extent.is_some_and(|extent| extent.is_trimmed(kernel));
    // A binding is whole words, so an odd number of 16-bit elements needs a window to give its true length.
    plan.variant.windowed = plan.variant.parts.mask
        | mask(all.iter().zip(&plan.placements).map(|(this, placement)| {
            let is_padded =
                |tail: Tail| tail.stride == 2 && tail.length(this.len) != tail.length(this.len.next_multiple_of(4));
            placement.window_bytes.is_some() || this.binding.tail.is_some_and(is_padded)
        }));
    // wgpu refuses a dispatch that binds one buffer both read-only and for writing, and staging memory is one buffer.
    let placed = || all.iter().zip(&plan.placements);
    let writes_staging = placed().any(|(this, placement)| placement.route == Route::Mapped && this.binding.written);
    plan.variant.promoted = mask(placed().map(|(this, placement)| {
        !this.binding.written
            && match placement.route {
                Route::InPlace => placer.shares_buffer_with_output(this),
                Route::Mapped => writes_staging && !target.is_native,
                _ => false,
            }
    }));
    Ok(plan)
}

impl Placer<'_> {
    pub fn lanes(&self) -> u64 {
        self.kernel.workgroup_size.into_iter().map(u64::from).product()
    }

    /// The outputs that could overwrite an input before the kernel has read it.
    pub fn overwriters<'a>(&'a self, this: &'a Matched<'a>) -> impl Iterator<Item = &'a Matched<'a>> {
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

    /// What a scalar or a vector is made of.
    fn plain_scalar(&self, ty: usize) -> Option<Scalar> {
        match self.kernel.types[ty].shape {
            Shape::Scalar(scalar) | Shape::Vector { scalar, .. } => Some(scalar),
            _ => None,
        }
    }

    fn is_touched_once(&self, this: &Matched<'_>) -> bool {
        // The members of a struct would cross the bus in scattered pieces.
        this.binding.access.once
            && self.flat_groups.is_some()
            && this.binding.tail.is_some_and(|tail| self.plain_scalar(tail.element).is_some())
    }

    fn overwrites(&self, this: &Matched<'_>) -> bool {
        let (access, flat) = (this.binding.access, self.extent.filter(|extent| extent.is_flat()));
        let covers =
            |(extent, tail): (Extent, Tail)| extent.threads_along_x(self.kernel) >= tail.length(this.len).into();
        access.fills && !access.read && flat.zip(this.binding.tail).is_some_and(covers)
    }

    /// Whether the whole launch makes so few accesses that their pattern does not matter.
    fn is_seldom_touched(&self, this: &Matched<'_>) -> bool {
        let (access, lanes) = (this.binding.access, self.lanes());
        let per_group = access.tile.filter(|_| self.flat_groups.is_some()).map_or(lanes, |tile| lanes.min(tile.into()));
        let swept =
            u64::from(access.sweeps) * this.binding.tail.map_or(this.len / 4, |tail| tail.length(this.len).into());
        let touches = self.extent.zip(access.sites).map(|(extent, sites)| {
            let groups = extent.groups.into_iter();
            groups
                .fold(per_group * u64::from(sites), |all, groups| all.saturating_mul(groups.into()))
                .saturating_add(swept)
        });
        this.binding.kind == BindingKind::Storage
            && this.len <= self.target.pacing.seldom_touched_bytes
            && touches.is_some_and(|touches| touches <= self.target.pacing.seldom_touches)
    }

    fn route(&self, this: &Matched<'_>, parameter_room: &mut u64) -> (Route, &'static str) {
        let Matched { binding, argument, len, .. } = *this;
        // A grid that the device reads can be refused, and pinned memory must then be as it was.
        let is_unified =
            self.target.has_unified_memory && binding.kind == BindingKind::Storage && self.extent.is_some();
        let maps = self.target.binds_host_memory && (is_unified || self.is_touched_once(this));
        let why = |otherwise| if is_unified { "the device's memory is the host's" } else { otherwise };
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
                (Route::InPlace, why("it is pinned, and each element is touched once"))
            }
            Origin::Pinned if maps => {
                (Route::Mapped, "it is pinned, but unaligned, overlapped, or to be kept from a failing kernel")
            }
            _ if maps => (Route::Mapped, why("each element is touched once, but the memory is not pinned")),
            _ if self.target.binds_host_memory && self.is_seldom_touched(this) => {
                (Route::Mapped, "it is small, and the kernel makes few accesses to it")
            }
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
            && !(is_uniform && matches!(argument.origin, Origin::Buffer { binds_as_uniform: false, .. }))
            && !(is_uniform && self.shares_buffer_with_output(this))
    }

    /// Spares the upload of large outputs that the kernel does not read. If it happens to store the
    /// marker it has to run again, so it must have no effect before its results are copied back.
    fn mark_outputs(&self, plan: &mut Plan) {
        let only_host_changes = self.all.iter().all(|this| !this.stores || this.argument.origin == Origin::Host);
        if !self.target.is_native || plan.is_streamed() || self.kernel.traits.prints || !only_host_changes {
            return;
        }
        for (this, placement) in self.all.iter().zip(&mut plan.placements) {
            let is_words = this.binding.tail.is_some_and(|tail| {
                tail.offset == 0 && self.plain_scalar(tail.element).is_some_and(|scalar| scalar.size() == 4)
            });
            placement.marked = placement.route == Route::Copied
                && placement.loads
                && placement.stores
                && !this.binding.access.read
                && is_words
                && this.len >= self.target.pacing.marked_bytes
                && this.len.is_multiple_of(4);
            plan.variant.marked |= placement.marked;
        }
    }

    /// Memory from `malloc` starts part-way into a cache line. Unless the invocations are shifted
    /// to match, every write crosses the bus in two pieces, at half the speed.
    fn skew(&self, placements: &[Placement]) -> Option<u32> {
        let in_place = self.all.iter().zip(placements).filter(|(this, placement)| {
            this.argument.origin == Origin::Pinned
                && placement.route == Route::InPlace
                && this.len >= self.target.pacing.skewed_bytes
        });
        let (this, _) = in_place.max_by_key(|(this, _)| (this.stores, this.len))?;
        let groups = u64::from(self.flat_groups?) + CACHE_LINE;
        let has_room =
            groups <= self.target.max_groups[0].into() && groups * u64::from(self.kernel.workgroup_size[0]) < 1 << 32;
        let lanes_are_independent = !self.kernel.traits.cooperates && self.kernel.demands.workgroup_bytes == 0;
        (has_room && lanes_are_independent)
            .then_some((this.argument.start % CACHE_LINE) as u32 / this.binding.tail?.stride)
    }
}
