//! Matrix products, for any sizes, strides and types.
//!
//! `method` chooses a kernel and its sizes. `direct` reads the operands straight from memory, which suits products that
//! use each element only a few times. `tiled` passes slices of them through workgroup memory, and multiplies those in
//! `registers` or with `cooperative` matrices. A long inner axis is split into parts, whose sums are added in a fixed
//! order by a second kernel.

mod cooperative;
mod direct;
mod method;
mod operand;
mod registers;
mod repack;
mod source;
mod tiled;

use smallvec::SmallVec;

use super::dtype::DType;
use super::fused::{self, Program};
use crate::error::Result;
use crate::{Arg, Buffer, Grid, Kernel};
use method::{Hardware, Method, Sizes};
pub(crate) use operand::Matrices;
use source::{Blocks, Structure};

/// `a` is `m` by `k`, `b` is `k` by `n`, and the result is in C order. No size is zero, and each fits in 32 bits.
#[derive(Clone)]
pub(crate) struct Product {
    pub batch: SmallVec<[usize; 4]>,
    /// `m` and `n`.
    pub outer: [usize; 2],
    /// `k`.
    pub inner: usize,
    pub operands: [Matrices; 2],
    /// The type of the result, to which both operands cast safely.
    pub dtype: DType,
}

impl Product {
    /// Stores what `epilogue` makes of each element of the product.
    pub fn run(mut self, epilogue: &Program, output: &Buffer) -> Result<()> {
        self.simplify();
        self.run_as(false, epilogue, output)
    }

    /// Drops and joins batch axes, and makes rows of one that does not move through `b`.
    fn simplify(&mut self) {
        if self.outer[1] == 1 {
            // A column has the same layout as a row.
            self.outer.reverse();
            self.operands.reverse();
        }
        let [a, b] = &mut self.operands;
        let mut axes: SmallVec<[(usize, [isize; 2]); 4]> = SmallVec::new();
        for (axis, &extent) in self.batch.iter().enumerate().filter(|(_, extent)| **extent > 1) {
            let strides = [a.batch[axis], b.batch[axis]];
            match axes.last_mut() {
                Some(last) if last.1 == strides.map(|stride| stride * extent as isize) => {
                    *last = (last.0 * extent, strides)
                }
                _ => axes.push((extent, strides)),
            }
        }
        if let Some(&(extent, [stride, 0])) = axes.last()
            && (self.outer[0] == 1 || stride == a.outer * self.outer[0] as isize)
        {
            a.outer = stride / self.outer[0] as isize;
            self.outer[0] *= extent;
            axes.pop();
        }
        if axes.is_empty() {
            axes.push((1, [0, 0]));
        }
        self.batch = axes.iter().map(|axis| axis.0).collect();
        for (side, operand) in self.operands.iter_mut().enumerate() {
            operand.batch = axes.iter().map(|axis| axis.1[side]).collect();
            operand.outer *= isize::from(self.outer[side] > 1);
            operand.inner *= isize::from(self.inner > 1);
        }
    }

    /// With `only_adds`, `a` is taken to be ones, and is not read.
    fn run_as(mut self, only_adds: bool, epilogue: &Program, output: &Buffer) -> Result<()> {
        let (device, sum) = (epilogue.device(), self.dtype.widened());
        let mut readers = [0, 1].map(|side| self.operands[side].reader(self.outer[side], self.inner, sum));
        let sizes = Sizes { batches: self.batch.iter().product(), outer: self.outer, inner: self.inner, sum, readers };
        let method = Method::choose(&Hardware::of(device), &sizes);
        log::debug!("matmul of {sizes}: {method}");
        if let Blocks::Cooperative(_) = method.blocks {
            for (side, reader) in readers.iter_mut().enumerate() {
                reader.width = cooperative::WIDTH;
                self.operands[side].make_fit(&self.batch, [self.outer[side], self.inner], *reader)?;
            }
        }
        let stores_runs = self.outer[1].is_multiple_of(4) && method.blocks.stores_runs();
        let structure = Structure {
            blocks: method.blocks,
            readers,
            rank: self.batch.len(),
            sum,
            only_adds,
            stores_runs,
            result: None,
        };
        let (numbers, groups) = self.numbers(&structure, &sizes, &method);
        let [a, b] = [0, 1].map(|side| readers[side].bindable(&self.operands[side].buffer));
        let args = |output: &Buffer| {
            let product = Arg::untyped("product", bytemuck::cast_slice(&numbers));
            [product, Arg::buffer("a", &a), Arg::buffer("b", &b), Arg::buffer("output", output)]
        };
        if method.parts == 1 {
            let structure = Structure { result: Some([self.dtype, epilogue.result_type(0)]), ..structure };
            return epilogue.launch(("matmul", structure), || structure.source(), groups, &args(output));
        }
        let count = sizes.results();
        let buffer = fused::allocate(device, sum, method.parts * count)?;
        Kernel::trusted(device, ("matmul parts", structure), || structure.source())?
            .launch(Grid::Groups(groups), &args(&buffer))?;
        let parts = Matrices { buffer, dtype: sum, offset: 0, batch: [0][..].into(), outer: 1, inner: count as isize };
        let (batch, operands) = ([1][..].into(), [Matrices { outer: 0, inner: 0, ..parts.clone() }, parts]);
        Self { batch, outer: [1, count], inner: method.parts, operands, dtype: self.dtype }
            .run_as(true, epilogue, output)
    }

    /// The words of the kernel's `Product`, and its grid. Indices wrap, so a negative stride is its low 32 bits.
    fn numbers(&self, structure: &Structure, sizes: &Sizes, method: &Method) -> (SmallVec<[u32; 32]>, [u32; 3]) {
        let in_loads = |side: usize, elements: isize| (elements / structure.readers[side].width as isize) as u32;
        let mut words = SmallVec::new();
        for (side, Matrices { offset, outer, inner, .. }) in self.operands.iter().enumerate() {
            words.extend([*offset as isize, *outer, *inner].map(|elements| in_loads(side, elements)));
            words.push(self.outer[side] as u32 - 1);
        }
        let [row_blocks, column_blocks] = sizes.blocks(method.blocks.extents());
        let blocks = row_blocks * column_blocks * sizes.batches * method.parts;
        let ([m, n], lanes) = (self.outer, method.lanes);
        let per_group = if let Blocks::Direct(block) = method.blocks { block.threads / lanes.count } else { 1 };
        let steps = if lanes.are_adjacent { [1, lanes.count] } else { [per_group, 1] };
        let counts = [m, n, self.inner, method.part_length, row_blocks, column_blocks, sizes.batches, blocks];
        words.extend(counts.map(|count| count as u32));
        words.extend([lanes.count, per_group, steps[0], steps[1]].map(usize::ilog2));
        for (axis, &extent) in self.batch.iter().enumerate() {
            let [a, b] = [0, 1].map(|side| in_loads(side, self.operands[side].batch[axis]));
            words.extend([extent as u32, a, b, 0]);
        }
        (words, [blocks.div_ceil(per_group) as u32, 1, 1])
    }
}
