//! The grid of a launch, and its division into dispatches that a device accepts.

use std::ops::Range;

use super::arguments::Matched;
use super::request::GridRequest;
use crate::error::{Result, ensure};
use crate::shader::reflect::Reflection;

/// Bounds the number of dispatches in one launch.
const MAX_GROUPS: u128 = 1 << 40;
/// Software drivers count a dispatch's workgroups in an `int`.
pub(crate) const MAX_GROUPS_PER_DISPATCH: u32 = 1 << 30;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Extent {
    pub groups: [u32; 3],
    /// How many invocations of the last workgroup along each axis are within the thread count.
    pub last_lanes: [u32; 3],
}

/// A box of workgroups that one dispatch runs.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Dispatch {
    pub first: [u32; 3],
    pub groups: [u32; 3],
}

impl Extent {
    pub(super) fn resolve(grid: GridRequest, kernel: &Reflection) -> Result<Option<Self>> {
        let size = kernel.workgroup_size;
        let extent = match grid {
            GridRequest::Indirect => return Ok(None),
            GridRequest::Groups(groups) => Self { groups, last_lanes: size },
            GridRequest::Threads(threads) => Self {
                groups: std::array::from_fn(|axis| threads[axis].div_ceil(size[axis])),
                last_lanes: std::array::from_fn(|axis| threads[axis].saturating_sub(1) % size[axis] + 1),
            },
        };
        let groups = extent.groups;
        let total: u128 = groups.into_iter().map(u128::from).product();
        ensure!(
            total <= MAX_GROUPS,
            Unsupported,
            "the grid {groups:?} has {total} workgroups; the limit is {MAX_GROUPS}"
        );
        for axis in (0..3).filter(|_| total > 0 && kernel.traits.reads_global_id) {
            let running = if kernel.traits.cooperates { size } else { extent.last_lanes };
            let invocations = u64::from(groups[axis] - 1) * u64::from(size[axis]) + u64::from(running[axis]);
            ensure!(
                invocations <= 1 << 32,
                Unsupported,
                "the grid has {invocations} invocations along {}, past the 4294967296 that global_invocation_id can number",
                ["x", "y", "z"][axis]
            );
        }
        Ok(Some(extent))
    }

    /// Whether the invocations past the thread count have to be held back. In a cooperating kernel they run,
    /// and only their stores at their own index are dropped.
    pub fn is_trimmed(self, kernel: &Reflection) -> bool {
        self.last_lanes != kernel.workgroup_size && !(kernel.traits.cooperates && kernel.own_stores.is_empty())
    }

    /// How many invocations along x are within the thread count.
    pub fn threads_along_x(self, kernel: &Reflection) -> u64 {
        u64::from(self.groups[0].saturating_sub(1)) * u64::from(kernel.workgroup_size[0])
            + u64::from(self.last_lanes[0])
    }

    pub fn is_empty(self) -> bool {
        self.groups.contains(&0)
    }

    pub fn is_flat(self) -> bool {
        self.groups[1..] == [1, 1]
    }

    pub fn fits_one_dispatch(self, max_groups: [u32; 3]) -> bool {
        largest_dispatch(self.groups, max_groups) == self.groups
    }

    /// Dispatches that together cover the workgroups whose x is in `along_x`.
    pub fn dispatches(self, along_x: Range<u32>, max_groups: [u32; 3]) -> impl Iterator<Item = Dispatch> {
        let [_, height, depth] = self.groups;
        let largest = largest_dispatch([along_x.end - along_x.start, height, depth], max_groups);
        let cuts = move |range: Range<u32>, axis: usize| {
            let end = range.end;
            range.step_by(largest[axis] as usize).map(move |first| (first, largest[axis].min(end - first)))
        };
        cuts(along_x, 0).flat_map(move |x| {
            cuts(0..height, 1).flat_map(move |y| {
                cuts(0..depth, 2).map(move |z| Dispatch { first: [x.0, y.0, z.0], groups: [x.1, y.1, z.1] })
            })
        })
    }
}

/// Refuses a thread count that is certain to take an index past the end of a binding.
pub(super) fn check_reach(threads: [u32; 3], this: &Matched<'_>) -> Result<()> {
    let binding = this.binding;
    let Some(index) = binding.access.certain_index else { return Ok(()) };
    let length = index.length.or(binding.tail.map(|tail| tail.length(this.len))).map_or(u128::MAX, u128::from);
    let steps = (0..3).map(|axis| u128::from(index.per_id[axis]) * u128::from(threads[axis] - 1));
    let last = steps.sum::<u128>() + u128::from(index.first);
    let count = if threads[1..] == [1, 1] { threads[0].to_string() } else { format!("{threads:?}") };
    ensure!(
        last < length || u128::from(index.first) >= length,
        OutOfRange,
        "{binding} has {length} elements, but with a thread count of {count} the kernel indexes it up to {last}; \
         launch fewer threads, pass more data, or test the index in the kernel"
    );
    Ok(())
}

fn largest_dispatch(groups: [u32; 3], max_groups: [u32; 3]) -> [u32; 3] {
    let mut room = MAX_GROUPS_PER_DISPATCH;
    std::array::from_fn(|axis| {
        let taken = groups[axis].min(max_groups[axis]).min(room);
        room /= taken.max(1);
        taken
    })
}
