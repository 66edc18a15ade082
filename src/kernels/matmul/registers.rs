//! The tiled kernel for any device and type, in which each invocation keeps a block of sums in its registers.

use super::source::{Structure, declare_sums, store_sums};
use super::tiled::{Load, NAMES, Tiled};
use crate::kernels::dtype::DType;

/// Neighbouring invocations cover this many rows and columns of runs, so that they read few different ones.
const NEIGHBOURS: [usize; 2] = [4, 8];
/// An invocation's rows and columns come in runs of this many, which a driver reads as one vector.
const RUN: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    /// Its rows and its columns.
    pub extents: [usize; 2],
    /// Those of one invocation.
    pub sums: [usize; 2],
}

/// The length of a slice of the inner axis.
pub(super) fn depth(sum: DType) -> usize {
    if sum.size() == 4 { 16 } else { 8 }
}

impl Tile {
    pub fn threads(self) -> usize {
        self.extents[0] * self.extents[1] / (self.sums[0] * self.sums[1])
    }

    /// A slice lies with its outer axis last. The gap spreads a transposing store over the banks of memory.
    fn pitch(self, side: usize) -> usize {
        self.extents[side] + RUN
    }

    pub fn workgroup_bytes(self, sum: DType) -> usize {
        depth(sum) * (self.pitch(0) + self.pitch(1)) * sum.size()
    }

    /// How far an invocation's row or column is from its first.
    fn offset(side: usize, index: usize) -> usize {
        index / RUN * RUN * NEIGHBOURS[side] + index % RUN
    }

    pub fn source(self, structure: &Structure) -> String {
        let (Self { extents, sums }, &Structure { readers, sum, .. }) = (self, structure);
        let (depth, threads) = (depth(sum), self.threads());
        let put = |side: usize, Load { name, outer, inner, .. }: &Load| {
            let (reader, pitch, tile) = (readers[side], self.pitch(side), NAMES[side]);
            String::from_iter((0..reader.width).map(|at| {
                let (offset, value) =
                    (if reader.is_along_inner { at * pitch } else { at }, reader.element(name, at, sum));
                format!("{tile}_slice[{inner} * {pitch}u + {outer} + {offset}u] = {value};\n")
            }))
        };
        let reads = |step: usize| {
            let read = |side: usize, at: usize| {
                let (name, offset) = (NAMES[side], step * self.pitch(side) + Self::offset(side, at));
                (format!("{name}{step}_{at}"), format!("{name}_slice[{name}_first + {offset}u]"))
            };
            Vec::from_iter((0..2).flat_map(|side| (0..sums[side]).map(move |at| read(side, at))))
        };
        // Rows go back and forth, so each product shares an operand with the one before, and reads fewer registers.
        let multiply = |step: usize| {
            String::from_iter((0..sums[0] * sums[1]).map(|at| {
                let (row, along) = (at / sums[1], at % sums[1]);
                let column = if row % 2 == 0 { along } else { sums[1] - 1 - along };
                structure.multiply_add(
                    &format!("sum{row}_{column}"),
                    &format!("a{step}_{row}"),
                    &format!("b{step}_{column}"),
                )
            }))
        };
        let (put, reads, multiply) = (&put, &reads, &multiply);
        let products =
            Tiled { readers, extents, depth, threads, put, steps: depth, reads, multiply, loads_early: false };
        let ([a_length, b_length], [down, across]) = ([0, 1].map(|side| depth * self.pitch(side)), NEIGHBOURS);
        let (team, [height, width]) = (down * across, [down * sums[0], across * sums[1]]);
        let (teams_across, row) =
            (extents[1] / width, format!("a_first + turn / {RUN}u * {}u + turn % {RUN}u", RUN * down));
        format!(
            "var<workgroup> a_slice: array<Sum, {a_length}>;
var<workgroup> b_slice: array<Sum, {b_length}>;
@compute @workgroup_size({threads})
fn matmul_tiled(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {{
let block = locate(group.x);
let a_first = (thread / {team}u / {teams_across}u * {}u + thread % {team}u / {across}u) * {RUN}u;
let b_first = (thread / {team}u % {teams_across}u * {}u + thread % {across}u) * {RUN}u;
{}{}{}}}
",
            height / RUN,
            width / RUN,
            declare_sums(sums, "Sum"),
            products.source(),
            store_sums(sums, &row, |at| format!("b_first + {}u", Self::offset(1, at)))
        )
    }
}
