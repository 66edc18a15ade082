//! Results on a host that is short of memory.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;

use emcompute::Status;
use emcompute::chain::{Chain, Input};

use crate::common::{assert_refused, devices};

thread_local!(static LARGEST: Cell<usize> = const { Cell::new(usize::MAX) });

/// Refuses a thread zeroed memory past its own [`LARGEST`].
struct Stingy;

#[global_allocator]
static ALLOCATOR: Stingy = Stingy;

// SAFETY: every call goes to the system's allocator, or fails.
unsafe impl GlobalAlloc for Stingy {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: passed on from the caller.
        if layout.size() > LARGEST.get() { std::ptr::null_mut() } else { unsafe { System.alloc_zeroed(layout) } }
    }

    unsafe fn dealloc(&self, start: *mut u8, layout: Layout) {
        // SAFETY: passed on from the caller.
        unsafe { System.dealloc(start, layout) }
    }
}

#[test]
fn a_filter_needs_room_only_for_what_it_keeps() {
    let all = Chain::new(Input::indices(300_000)).on(&devices()[0]);
    let few = all.clone().filter("x % 100000u == 7u");
    LARGEST.set(1 << 20);
    assert_eq!(few.to_vec::<u32>().unwrap(), [7, 100_007, 200_007]);
    let sorted = few.map("2u - x / 100000u").argsort().to_vec_with_keys::<u32, u32>().unwrap();
    assert_eq!(sorted, (vec![0, 1, 2], vec![200_007, 100_007, 7]));
    assert_refused(all.to_vec::<u32>(), Status::OutOfMemory, &["300000 results"]);
}
