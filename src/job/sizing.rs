//! How large batches are, and how many are under way.

use super::Options;
use super::sizes::ItemSizes;
use crate::host::machine::MACHINE;

const MIB: u64 = 1 << 20;
/// Batches that a device has at once: one each to upload, to run and to download. A launch blocks, so each
/// has a thread.
pub(super) const QUEUED_PER_DEVICE: usize = 3;
/// The first and last batches overlap with no other work. With this many, that costs little.
const WANTED_BATCHES: u64 = 32;
/// A kernel with one invocation per item needs about this many to keep a GPU busy.
const WANTED_ITEMS: u64 = 1 << 16;
/// After this many batches that fit, a larger one is tried even if it seems unlikely to.
const SUCCESSES_TO_GROW: u32 = 16;

pub(super) struct BatchSizing {
    /// Batches that may hold memory at once.
    pub most_in_flight: usize,
    /// The most that each of them may bind.
    pub share: u64,
    /// The bytes of items in the next batch.
    pub limit: u64,
    /// The preferred batch size, before memory limits.
    wanted: u64,
    pub budget: u64,
    binding_limit: u64,
    fitted: u32,
    device_is_short: bool,
    /// Set while a batch needs more than its share, so that batches run one by one with the whole budget.
    pub one_by_one: bool,
}

impl BatchSizing {
    /// `binding_limits` has one entry for each device.
    pub fn new(options: &Options, sizes: &ItemSizes, binding_limits: &[u64]) -> Self {
        let devices = binding_limits.len().max(1);
        let most_in_flight = QUEUED_PER_DEVICE * devices + 1;
        // The host pool rounds each binding up to as much as twice its size.
        // This is the most that one of several batches may bind.
        let share = options.budget.map_or(MACHINE.pool_bytes() / 4, |budget| budget / (2 * most_in_flight as u64));
        let wanted = options.batch_bytes.unwrap_or_else(|| {
            let for_overlap = (sizes.total / (WANTED_BATCHES * devices as u64)).clamp(MIB, 8 * MIB);
            let for_occupancy = (sizes.total / sizes.item_count() as u64).saturating_mul(WANTED_ITEMS).min(32 * MIB);
            for_overlap.max(for_occupancy).min(sizes.total.div_ceil(devices as u64))
        });
        let binding_limit = binding_limits.iter().copied().min().unwrap_or(u64::MAX);
        Self {
            most_in_flight,
            share,
            // Outputs and metadata come on top of the items' own bytes.
            limit: wanted.min(share / 3).min(binding_limit).max(1),
            wanted,
            budget: options.budget.unwrap_or(u64::MAX),
            binding_limit,
            fitted: 0,
            device_is_short: false,
            one_by_one: false,
        }
    }

    /// The most that the next batch may bind.
    pub fn allowance(&self) -> u64 {
        if self.one_by_one { self.budget } else { self.share }
    }

    /// How much a device may keep for reuse within the budget. It rounds the memory of each batch up by an eighth.
    pub fn spare_device_bytes(&self) -> u64 {
        self.budget.saturating_sub(self.allowance().saturating_mul(9 * QUEUED_PER_DEVICE as u64) / 8)
    }

    /// A batch was too large, and half of it has `half` bytes of items.
    pub fn shrink(&mut self, half: u64, on_device: bool) {
        self.limit = self.limit.min(half);
        self.fitted = 0;
        self.device_is_short |= on_device;
    }

    /// A batch with `item_bytes` of items has run, and bound `bound_bytes`.
    pub fn note_success(&mut self, item_bytes: u64, bound_bytes: u64, was_alone: bool) {
        // The next batch will not have this large item, but it will have any large table that this one had.
        let is_large_item = item_bytes > self.limit;
        if was_alone && bound_bytes.saturating_sub(if is_large_item { item_bytes } else { 0 }) <= self.share {
            self.one_by_one = false;
        }
        let doubled = item_bytes.saturating_mul(2).min(self.wanted);
        if is_large_item || doubled <= self.limit {
            return;
        }
        self.fitted += 1;
        let has_room = !self.device_is_short && bound_bytes <= self.allowance().min(self.binding_limit) / 5 * 2;
        if has_room || self.fitted >= SUCCESSES_TO_GROW {
            self.limit = doubled.min(self.limit.saturating_mul(2));
            self.fitted = 0;
        }
    }
}
