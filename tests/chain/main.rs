//! Chains, against plain Rust on every executor.

#[path = "../common/mod.rs"]
mod common;

mod bits;
mod elements;
mod endings;
mod fallback;
mod memory;
mod refusals;
mod resident;
mod sizes;
mod sorting;
mod types;
mod wide_sums;

use emcompute::chain::Element;

/// Around a vector, a lane's run and a tile, for each of the tile's sizes.
const AWKWARD_SIZES: [usize; 12] = [0, 1, 2, 3, 4, 17, 2047, 2049, 4096, 4097, 12_287, 70_001];

/// Compares bit for bit, so that NaN and the sign of zero count.
#[track_caller]
fn assert_same_bits<T: Element>(found: &[T], expected: &[T], what: impl std::fmt::Display) {
    let bits = |values: &[T]| -> Vec<Vec<u8>> { values.iter().map(|value| bytemuck::bytes_of(value).into()).collect() };
    common::assert_same(&bits(found), &bits(expected), what);
}

/// An affine map of 16-bit numbers in a word. Composing them is associative and not commutative.
const COMPOSE: &str = "(((a >> 16u) * (b >> 16u)) << 16u) | (((a & 0xffffu) * (b >> 16u) + b) & 0xffffu)";

fn compose(a: u32, b: u32) -> u32 {
    (a >> 16).wrapping_mul(b >> 16) << 16 | ((a & 0xffff) * (b >> 16)).wrapping_add(b) & 0xffff
}

/// Odd factors, so that a product never sinks to zero and forgets the elements before it.
fn affine_maps(seed: u64, count: usize) -> Vec<u32> {
    common::Random(seed).words(count).into_iter().map(|word| word | 1 << 16).collect()
}

fn running<T: Copy>(values: impl IntoIterator<Item = T>, combine: impl Fn(T, T) -> T) -> Vec<T> {
    let step = |total: &mut Option<T>, value| Some(*total.insert(total.map_or(value, |total| combine(total, value))));
    values.into_iter().scan(None, step).collect()
}
