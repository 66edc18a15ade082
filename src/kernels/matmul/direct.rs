//! The kernel that reads its operands straight from memory: for vectors, few rows or columns, and small matrices.
//!
//! An invocation keeps the sums of a small block of results. Several may share a block as its lanes, which take turns
//! along the inner axis, and whose sums are then added in the order of the lanes.

use std::fmt::Write;

use super::operand::Reader;
use super::source::{Structure, declare_sums, in_turns, store_sums};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Block {
    /// Its rows and its columns, which are powers of two.
    pub extents: [usize; 2],
    /// The invocations of a workgroup.
    pub threads: usize,
    /// How many sums of each lane go through workgroup memory at a time. Zero if a block has one lane.
    pub shared_sums: usize,
}

/// How far an invocation goes along the inner axis at a time.
pub(super) fn step(readers: [Reader; 2]) -> usize {
    readers.iter().filter(|reader| reader.is_along_inner).map(|reader| reader.width).max().unwrap_or(1)
}

/// The length of an array with a sum for each invocation. Its gaps spread neighbours over the banks of memory.
pub(super) fn padded(threads: usize) -> usize {
    threads + threads / 32 + 1
}

impl Block {
    pub fn source(self, structure: &Structure) -> String {
        let (threads, step) = (self.threads, step(structure.readers));
        let (sums, products) = (declare_sums(self.extents, "Sum"), self.products(structure));
        let (memory, ending) = match self.shared_sums {
            0 => {
                let stores = store_sums(self.extents, "turn", |at| format!("{at}u"));
                (String::new(), format!("if number >= product.blocks {{ return; }}\n{stores}"))
            }
            count => (format!("var<workgroup> sums: array<Sum, {}>;", count * padded(threads)), self.add_lanes()),
        };
        let name = if structure.only_adds { "matmul_add_parts" } else { "matmul_direct" };
        format!(
            "{memory}
@compute @workgroup_size({threads})
fn {name}(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {{
let lanes = 1u << product.lane_bits;
let blocks = 1u << product.block_bits;
let lane = (thread >> product.lane_shift) & (lanes - 1u);
let number = group.x * blocks + ((thread >> product.block_shift) & (blocks - 1u));
let block = locate(min(number, product.blocks - 1u));
{sums}for (var done = lane * {step}u; done < block.length; done += lanes * {step}u) {{
let k = block.start + done;
{products}}}
{ending}}}
"
        )
    }

    /// The loads and the products of one step.
    fn products(self, structure: &Structure) -> String {
        let (mut text, step) = (String::new(), step(structure.readers));
        for (side, (name, first)) in
            [("a", "row"), ("b", "column")].into_iter().enumerate().skip(structure.only_adds.into())
        {
            let reader = structure.readers[side];
            for (outer, inner) in (0..self.extents[side] * step).map(|at| (at / step, at % step)) {
                let position = if reader.is_along_inner { inner } else { outer } % reader.width;
                let [across, down] =
                    if reader.is_along_inner { [outer, inner - position] } else { [outer - position, inner] };
                let load = format!("{name}_load{across}_{down}");
                if position == 0 {
                    let _ = writeln!(
                        text,
                        "let {load} = {name}_load({name}_place(block.{name}, block.{first} + {across}u, k + {down}u));"
                    );
                }
                let _ =
                    writeln!(text, "let {name}{outer}_{inner} = {};", reader.element(&load, position, structure.sum));
            }
        }
        let [rows, columns] = self.extents;
        for (inner, row, column) in
            (0..step * rows * columns).map(|at| (at / (rows * columns), at / columns % rows, at % columns))
        {
            let (a, b) = (format!("a{row}_{inner}"), format!("b{column}_{inner}"));
            text += &structure.multiply_add(&format!("sum{row}_{column}"), &a, &b);
        }
        text
    }

    /// Adds up the lanes' sums and stores them.
    fn add_lanes(self) -> String {
        let Self { extents: [rows, columns], threads, shared_sums } = self;
        let pitch = padded(threads);
        let put = |at: usize| {
            format!(
                "sums[{}u + thread + thread / 32u] = sum{}_{}; ",
                at % shared_sums * pitch,
                at / columns,
                at % columns
            )
        };
        let cases = (0..rows * columns).step_by(shared_sums);
        let cases = Vec::from_iter(cases.map(|first| String::from_iter((first..first + shared_sums).map(put))));
        let rest = format!(
            "workgroupBarrier();
for (var task = thread; task < blocks * {shared_sums}u; task += {threads}u) {{
    let slot = task / {shared_sums}u;
    var total = Sum();
    for (var other = 0u; other < lanes; other++) {{
        let owner = (slot << product.block_shift) + (other << product.lane_shift);
        total += sums[task % {shared_sums}u * {pitch}u + owner + owner / 32u];
    }}
    let at = turn * {shared_sums}u + task % {shared_sums}u;
    if group.x * blocks + slot < product.blocks {{
        store(locate(group.x * blocks + slot), at / {columns}u, at % {columns}u, total);
    }}
}}
workgroupBarrier();
"
        );
        in_turns(&cases, "", &rest)
    }
}
