//! Decides which bindings are streamed or bound in parts, and the size of a launch's chunks and staging memory.

use super::arguments::Matched;
use super::limits::{HELD_BACK, Target};
use super::pacing::{BLOCKING_DEPTH, MAX_STAGING_BYTES};
use super::placement::Placer;
use super::request::Origin;
use super::{PerBinding, Placement, Plan, Route};
use crate::error::{Result, ensure, error};
use crate::shader::reflect::BindingKind;
use crate::shader::rewrite::parts::{MOST_ARRAYS, Parts, granule};

impl Placer<'_> {
    /// Whether each workgroup has the same bytes of both bindings.
    pub fn moves_with(&self, this: &Matched<'_>, other: &Matched<'_>) -> bool {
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
    fn window_bytes(&self, this: &Matched<'_>, granule: u64) -> Result<u64, &'static str> {
        let bytes = self.tile_bytes(this)?;
        if bytes.saturating_mul(granule) > self.target.limits.storage_binding_bytes.min(MAX_STAGING_BYTES * 8) {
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

    /// Adds the used binding at `position`, or says why not.
    fn bind_in_parts(&self, position: usize, parts: &mut Parts) -> Result<()> {
        let (Matched { binding, len, argument, .. }, Target { spare_bindings, max_copy_bytes, .. }) =
            (&self.all[position], self.target);
        ensure!(
            binding.kind == BindingKind::Storage && binding.tail.is_some(),
            Unsupported,
            "it has no runtime-sized array"
        );
        ensure!(!binding.access.has_matrices, Unsupported, "a cooperative matrix must lie in one binding");
        ensure!(
            argument.is_buffer() || len <= max_copy_bytes,
            Unsupported,
            "the device's buffers hold at most {max_copy_bytes}"
        );
        parts.binding_limit = self.target.limits.storage_binding_bytes as u32;
        let spacing = parts.spacing(binding).ok_or_else(|| error!(Unsupported, "its elements are too large"))?;
        let (count, earlier_arrays) =
            (len.saturating_sub(binding.min_size.into()) / spacing + 1, parts.mask.count_ones() as usize);
        let spares_taken: u64 = parts.counts[..earlier_arrays].iter().map(|&count| u64::from(count) - 1).sum();
        let bindings_left =
            if earlier_arrays < MOST_ARRAYS { (spare_bindings - spares_taken + 1).min(u8::MAX.into()) } else { 1 };
        ensure!(
            count <= bindings_left,
            Unsupported,
            "it would take {count} bindings, and the device has {bindings_left} left for it"
        );
        (parts.counts[earlier_arrays], parts.mask) = (count as u8, parts.mask | 1 << position);
        Ok(())
    }

    fn suits_transfer_queues(&self, this: &Matched<'_>, is_streamed: bool) -> bool {
        let pacing = &self.target.pacing;
        self.target.has_transfer_queues
            && matches!(this.argument.origin, Origin::Host | Origin::Pinned)
            && this.len >= if is_streamed { pacing.streamed_transfer_queue_bytes } else { pacing.transfer_queue_bytes }
    }

    pub fn choose_windows(&self, plan: &mut Plan) -> Result<()> {
        let moves = |placement: &Placement| matches!(placement.route, Route::Mapped | Route::Copied);
        let granule = self.all.iter().filter_map(|this| self.tile_bytes(this).ok()).map(granule).max().unwrap_or(1);
        let (mut moved, mut streamable, mut is_oversized) = (0, 0, false);
        for (position, (this, placement)) in self.all.iter().zip(&mut plan.placements).enumerate() {
            let (window, limit) = (self.window_bytes(this, granule), self.binding_limit(this));
            if moves(placement) {
                placement.streaming = window.err().unwrap_or(if self.target.can_fail {
                    "not for a kernel that can fail"
                } else {
                    "no need"
                });
            }
            if this.len.next_multiple_of(4) > limit {
                match window {
                    Ok(_) => is_oversized = true,
                    Err(reason) => self.bind_in_parts(position, &mut plan.variant.parts).map_err(|obstacle| {
                        let Matched { binding, len, .. } = this;
                        let way_out = if self.target.is_held_back { HELD_BACK } else { "" };
                        error!(Unsupported, "{binding} has {len} bytes, past the device's limit of {limit} for one binding. It cannot be streamed, as {reason}, or bound in parts, as {obstacle}{way_out}")
                    })?,
                }
            }
            moved += if moves(placement) { this.len } else { 0 };
            streamable += if moves(placement)
                && window.is_ok()
                && (this.argument.origin == Origin::Host
                    || placement.route == Route::Mapped
                    || self.suits_transfer_queues(this, true))
            {
                this.len
            } else {
                0
            };
        }
        // A kernel that can fail runs whole if it can, so that a failure changes nothing.
        let gains = !self.target.can_fail && self.target.pacing.chunk_bytes(streamable) < streamable;
        if is_oversized || gains || moved > self.target.working_bytes {
            for (this, placement) in self.all.iter().zip(&mut plan.placements) {
                if moves(placement) || this.len > self.binding_limit(this) {
                    placement.window_bytes =
                        self.window_bytes(this, granule).inspect(|_| placement.streaming = "in chunks").ok();
                }
            }
        }
        Ok(())
    }

    pub fn chunk_groups(&self, placements: &[Placement]) -> u32 {
        let groups = u64::from(self.flat_groups.expect("only flat grids have windows"));
        let windows: PerBinding<(&Placement, u64)> =
            placements.iter().filter_map(|placement| Some((placement, placement.window_bytes?))).collect();
        let moving = || windows.iter().filter(|(placement, _)| placement.route != Route::InPlace);
        let granule = windows.iter().map(|&(_, bytes)| granule(bytes)).max().unwrap_or(1);
        let mut chunk = groups;
        let moved_per_group: u64 = moving().map(|(_, bytes)| bytes).sum();
        let copies = if self.target.has_transfer_queues { BLOCKING_DEPTH as u64 } else { 1 };
        if let Some(affordable) = self.target.working_bytes.checked_div(copies * moved_per_group) {
            let moved: u64 = moving().map(|(placement, bytes)| placement.len.min(bytes * groups)).sum();
            let (fewest, enough) = (
                self.target.pacing.mapped_looping_invocations / self.lanes(),
                self.target.pacing.looping_invocations / self.lanes(),
            );
            let can_map = moving().all(|(placement, _)| placement.route == Route::Mapped);
            let mappable =
                Some(MAX_STAGING_BYTES / moved_per_group / granule * granule).filter(|&most| can_map && most >= fewest);
            let for_occupancy = if self.kernel.traits.loops { enough.min(mappable.unwrap_or(enough)) } else { 0 };
            chunk = self.target.pacing.chunk_bytes(moved).div_ceil(moved_per_group).max(for_occupancy).min(affordable);
        }
        let widest = windows.iter().map(|&(_, bytes)| bytes).max().unwrap_or(1);
        let most =
            (self.target.limits.storage_binding_bytes / widest).min(self.target.max_groups[0].into()).min(1 << 30);
        chunk.next_multiple_of(granule).min(most / granule * granule).max(granule) as u32
    }

    /// Mapped memory lives for one submission, which must hold it all and the one dispatch that uses it.
    pub fn size_staging(&self, plan: &mut Plan, chunk_is_one_dispatch: bool) {
        let (chunk_groups, is_streamed) = (plan.chunk_groups, plan.is_streamed());
        let per_chunk = |placement: &Placement| placement.bytes_for(&(0..chunk_groups)).end;
        let is_mapped = |placement: &&Placement| placement.route == Route::Mapped;
        let fits = plan.placements.iter().filter(is_mapped).map(per_chunk).sum::<u64>() <= MAX_STAGING_BYTES;
        for placement in plan.placements.iter_mut().filter(|placement| placement.route == Route::Mapped) {
            if !fits || !chunk_is_one_dispatch || (is_streamed && placement.window_bytes.is_none()) {
                (placement.route, placement.why) = (Route::Copied, "it does not fit one submission of the launch");
            }
        }
        for (this, placement) in self.all.iter().zip(&mut plan.placements) {
            let is_whole_copy = placement.route == Route::Copied && placement.window_bytes.is_none();
            if self.target.has_unified_memory && is_whole_copy && this.argument.origin == Origin::Host {
                (placement.route, placement.why) = (Route::MappedWhole, "the device's memory is the host's");
            }
        }
        let all_groups = plan.all_groups().end;
        for (this, placement) in self.all.iter().zip(&mut plan.placements) {
            // Past its end a kernel is bound to the start of the copy, which an earlier chunk may still need.
            placement.suits_transfer_queues = placement.route == Route::Copied
                && self.suits_transfer_queues(this, placement.window_bytes.is_some())
                && !placement.ends_before(all_groups)
                && per_chunk(placement) * BLOCKING_DEPTH as u64 <= self.target.max_copy_bytes;
        }
        let mapped: u64 = plan.placements.iter().filter(is_mapped).map(per_chunk).sum();
        let copied = self.all.iter().zip(&plan.placements).filter(|(_, placement)| placement.route == Route::Copied);
        let staged = copied.filter(|(this, _)| !this.argument.is_buffer());
        let (mut whole, mut overlapped) = (0, 0);
        for (this, placement) in staged {
            let trips = u64::from(placement.loads) + u64::from(placement.stores);
            whole += trips * placement.len;
            // Chunks overlap best when each is one submission.
            if placement.overlaps_chunks() && (this.argument.origin == Origin::Host || self.target.can_fail) {
                overlapped += trips * per_chunk(placement);
            }
        }
        plan.staging_bytes = (mapped + self.target.pacing.chunk_bytes(whole).max(overlapped)).min(MAX_STAGING_BYTES);
    }
}
