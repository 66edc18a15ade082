//! Cuts a planned launch into chunks of workgroups, and each of those into dispatches.

use std::ops::Range;

use super::pacing::BLOCKING_DEPTH;
use super::{PerBinding, Placement, Plan, Route};
use crate::shader::control::{Position, Window};
use crate::shader::reflect::{Binding, Reflection};

impl Plan {
    /// All the workgroups along x. An indirect grid counts as one.
    pub fn all_groups(&self) -> Range<u32> {
        0..self.extent.map_or(1, |extent| if extent.is_empty() { 0 } else { extent.groups[0] })
    }

    pub fn chunks(&self) -> impl Iterator<Item = Range<u32>> {
        let groups_with_data = self.placements.iter().filter_map(Placement::groups_with_data).max().unwrap_or(0);
        // Past the end of every array there is nothing to move, so the rest runs at once.
        let chunk_at = move |first: u32| {
            let count = if u64::from(first) < groups_with_data { self.chunk_groups } else { u32::MAX };
            Some(first..first.saturating_add(count).min(self.all_groups().end)).filter(|chunk| !chunk.is_empty())
        };
        std::iter::successors(chunk_at(0), move |chunk| chunk_at(chunk.end))
    }

    /// The device memory that a binding needs: its copy, or else a stand-in for when its window has passed its end.
    pub fn temporary_bytes(&self, placement: &Placement, binding: &Binding) -> Option<u64> {
        if matches!(placement.route, Route::Copied | Route::MappedWhole) {
            return Some(placement.bytes_for(&(0..self.resident_groups(placement))).end);
        }
        placement.ends_before(self.all_groups().end).then_some(binding.min_size.into())
    }

    /// Where a chunk lies in a binding's copy.
    pub fn temporary_offset(&self, placement: &Placement, chunk: &Range<u32>) -> u64 {
        let first = if placement.overlaps_chunks() { chunk.start % self.resident_groups(placement) } else { 0 };
        u64::from(first) * placement.window_bytes.unwrap_or(0)
    }

    /// How many workgroups' data a binding's copy holds. Each chunk ends a submission, so a chunk is done by the time
    /// that its place comes round again.
    fn resident_groups(&self, placement: &Placement) -> u32 {
        self.chunk_groups.saturating_mul(if placement.overlaps_chunks() { BLOCKING_DEPTH as u32 } else { 1 })
    }

    /// The size and position of each dispatch of a chunk. An indirect grid has none.
    pub fn dispatches(
        &self,
        chunk: Range<u32>,
        width: u32,
        max_groups: [u32; 3],
    ) -> impl Iterator<Item = ([u32; 3], Position)> {
        self.extent.into_iter().flat_map(move |extent| {
            extent.dispatches(chunk.clone(), max_groups).map(move |dispatch| {
                let [x, y, z] = dispatch.groups;
                let position = Position {
                    first_group: dispatch.first,
                    groups: extent.groups,
                    last_lanes: extent.last_lanes,
                    skipped_lanes: self.skew,
                    running_lanes: x.wrapping_mul(width),
                };
                ([x + self.skew.div_ceil(width), y, z], position)
            })
        })
    }

    /// The part of each windowed array that is bound for a chunk.
    pub fn windows(&self, kernel: &Reflection, chunk: &Range<u32>) -> PerBinding<Window> {
        let bindings = self.placements.iter().zip(kernel.used()).enumerate();
        let windowed = bindings.filter(|(position, _)| self.variant.windowed >> position & 1 == 1);
        let windows = windowed.filter_map(|(_, (placement, binding))| {
            let (tail, stand_in_bytes) = (binding.tail?, u64::from(binding.min_size).next_multiple_of(4));
            let first = u64::from(chunk.start) * placement.window_bytes.unwrap_or(0) / u64::from(tail.stride);
            // Past the end, this puts every index just outside the stand-in.
            let shift = if placement.bytes_for(chunk).is_empty() { stand_in_bytes / u64::from(tail.stride) } else { 0 };
            Some(Window { first: first.wrapping_sub(shift) as u32, array_length: tail.length(placement.len) })
        });
        windows.collect()
    }

    /// The ranges that are bound of the `len` bytes of the used binding at `position`.
    pub fn parts(&self, position: usize, binding: &Binding, len: u64) -> impl Iterator<Item = Range<u64>> {
        let (count, least) = (self.variant.parts.count(position), u64::from(binding.min_size));
        let spacing = if count > 1 { self.variant.parts.spacing(binding).expect("it was planned") } else { 0 };
        (1..=count).map(move |end| (end - 1) * spacing..if end < count { end * spacing + least } else { len })
    }

    /// How much of a binding's start the chunks cover.
    pub fn reached(&self, placement: &Placement) -> u64 {
        if self.all_groups().is_empty() { 0 } else { placement.bytes_for(&self.all_groups()).end }
    }
}

impl Placement {
    /// Whether the transfers of one chunk run beside the kernel of another.
    pub fn overlaps_chunks(&self) -> bool {
        self.suits_transfer_queues && self.window_bytes.is_some()
    }

    /// Whether it is streamed, and the last of so many workgroups have none of it.
    pub(super) fn ends_before(&self, groups: u32) -> bool {
        self.groups_with_data().is_some_and(|with_data| with_data < groups.into())
    }

    fn groups_with_data(&self) -> Option<u64> {
        Some(self.len.div_ceil(self.window_bytes?))
    }
}
