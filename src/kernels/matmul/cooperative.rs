//! The tiled kernel for `f16`, in which each subgroup keeps a block of `f32` cooperative matrices.

use super::source::{Structure, declare_sums, in_turns};
use super::tiled::{Load, NAMES, Tiled};

/// The length of a slice of the inner axis.
pub(super) const DEPTH: usize = 32;
/// The elements in one load. A line in workgroup memory ends in a gap of as many, which spreads lines over the banks.
pub(super) const WIDTH: usize = 8;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Tile {
    /// The rows, and the columns, of one of the device's matrices.
    pub size: usize,
    /// How many of those a subgroup has, down and across.
    pub matrices: [usize; 2],
    pub subgroups: [usize; 2],
    /// The device's largest. If it runs smaller ones, the surplus subgroups help only with the loads and the stores.
    pub subgroup_size: usize,
}

impl Tile {
    pub fn extents(self) -> [usize; 2] {
        [0, 1].map(|side| self.size * self.matrices[side] * self.subgroups[side])
    }

    fn subgroup_count(self) -> usize {
        self.subgroups[0] * self.subgroups[1]
    }

    pub fn threads(self) -> usize {
        self.subgroup_count() * self.subgroup_size
    }

    /// A slice lies as it does in its operand. This gives its lines, and the vectors of four from one to the next.
    fn layout(self, side: usize, is_along_inner: bool) -> [usize; 2] {
        let [lines, length] =
            if is_along_inner { [self.extents()[side], DEPTH] } else { [DEPTH, self.extents()[side]] };
        [lines, (length + WIDTH) / 4]
    }

    pub fn workgroup_bytes(self, are_along_inner: [bool; 2]) -> usize {
        let slices =
            [0, 1].map(|side| self.layout(side, are_along_inner[side])).map(|[lines, pitch]| 8 * lines * pitch);
        slices[0] + slices[1] + 4 * self.subgroup_count() * self.size * self.size
    }

    pub fn source(self, &Structure { readers, .. }: &Structure) -> String {
        let (Self { size, matrices, subgroups: [_, across], .. }, threads) = (self, self.threads());
        let layouts = [0, 1].map(|side| self.layout(side, readers[side].is_along_inner));
        let place = |side: usize, outer: &str, inner: &str| {
            let (line, along) = if readers[side].is_along_inner { (outer, inner) } else { (inner, outer) };
            format!("{line} * {}u + {along} / 4u", layouts[side][1])
        };
        let put = |side: usize, Load { name, line, position, .. }: &Load| {
            let (tile, place) = (NAMES[side], format!("{line} * {}u + {position} * 2u", layouts[side][1]));
            let half =
                |offset, words| format!("{tile}_slice[{place} + {offset}u] = bitcast<vec4<f16>>({name}.{words});\n");
            half(0, "xy") + &half(1, "zw")
        };
        let reads = |step: usize| {
            let read = |side: usize, at: usize| {
                let (name, role, pitch) = (NAMES[side], ["A", "B"][side], layouts[side][1]);
                let load = if readers[side].is_along_inner == (side == 0) { "coopLoadT" } else { "coopLoad" };
                let first = place(side, &format!("{name}_first"), "0u");
                let offset = place(side, &format!("{}u", at * size), &format!("{}u", step * size));
                let value = format!(
                    "{load}<coop_mat{size}x{size}<f16, {role}>>(&{name}_slice[{first} + ({offset})], {pitch}u)"
                );
                (format!("{name}{step}_{at}"), value)
            };
            Vec::from_iter([1, 0].into_iter().flat_map(|side| (0..matrices[side]).map(move |at| read(side, at))))
        };
        let pairs = || (0..matrices[0] * matrices[1]).map(|at| (at / matrices[1], at % matrices[1]));
        let multiply = |step: usize| {
            String::from_iter(pairs().map(|(row, column)| {
                format!("sum{row}_{column} = coopMultiplyAdd(a{step}_{row}, b{step}_{column}, sum{row}_{column});\n")
            }))
        };
        let (extents, steps, put, reads, multiply) = (self.extents(), DEPTH / size, &put, &reads, &multiply);
        let products =
            Tiled { readers, extents, depth: DEPTH, threads, put, steps, reads, multiply, loads_early: true };

        // The elements of a matrix can be reached only through memory.
        let (count, per_row, per_matrix) = (self.subgroup_count(), size / 4, size * size / 4);
        let cases = Vec::from_iter(pairs().map(|(row, column)| {
            let store = format!("coopStoreT(sum{row}_{column}, &results[subgroup * {per_matrix}u], {per_row}u);");
            format!("if subgroup < {count}u {{ {store} }}")
        }));
        let ([height, width], columns, runs) = (matrices.map(|each| each * size), matrices[1], count * per_matrix);
        let stores = format!(
            "workgroupBarrier();
for (var run = thread; run < {runs}u; run += {threads}u) {{
    let owner = run / {per_matrix}u;
    let row = owner / {across}u * {height}u + turn / {columns}u * {size}u + run % {per_matrix}u / {per_row}u;
    let column = owner % {across}u * {width}u + turn % {columns}u * {size}u + run % {per_row}u * 4u;
    let sums = results[run];
    store_run(block, row, column, sums.x, sums.y, sums.z, sums.w);
}}
workgroupBarrier();
"
        );
        let [a_length, b_length] = layouts.map(|[lines, pitch]| lines * pitch);
        format!(
            "var<workgroup> a_slice: array<vec4<f16>, {a_length}>;
var<workgroup> b_slice: array<vec4<f16>, {b_length}>;
var<workgroup> results: array<vec4f, {runs}>;
@compute @workgroup_size({threads})
fn matmul_cooperative(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) thread: u32,
    @builtin(subgroup_id) subgroup: u32,
) {{
let block = locate(group.x);
let a_first = subgroup % {count}u / {across}u * {height}u;
let b_first = subgroup % {across}u * {width}u;
{}{}{}}}
",
            declare_sums(matrices, &format!("coop_mat{size}x{size}<f32, C>")),
            products.source(),
            in_turns(&cases, "", &stores)
        )
    }
}
