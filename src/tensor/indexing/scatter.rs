//! Writes to the elements that advanced indices select.

use super::bins::{Bins, private_words};
use super::key::{Selection, fit};
use super::positions::{DROPPED, advance};
use super::totals::words_per_bin;
use crate::error::Result;
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::{self, Access, Memory, Strides};
use crate::kernels::operations::Op;
use crate::shader::index_faults::IndexFault;
use crate::tensor::elementwise::{binary, choose};
use crate::tensor::layout::Layout;
use crate::tensor::results::evaluate;
use crate::{Arg, Buffer, Tensor};

/// Each row has a bin of its own, unless there are more than this many rows for each index.
const ROWS_PER_INDEX: usize = 8;
/// Bins for a tensor of this size cost less than a further launch.
const SMALL: usize = 1 << 14;
const INVOCATIONS: usize = 256;

/// A number for each selected row, which is all that one combination of indices selects.
struct Rows {
    /// The same for two indices only if they select the same row.
    numbers: Tensor,
    count: usize,
    /// The numbers are slots in a hash table. Otherwise they count the view's rows in C order.
    are_hashed: bool,
}

impl Selection {
    /// The value has the view's type, and is no view of it. The same holds for `combine`.
    pub fn store(&self, value: &Tensor) -> Result<()> {
        let fitted = fit(value, &self.shape)?;
        if self.shape.contains(&0) {
            return Ok(());
        }
        let from_end = |axis| value.ndim().checked_sub(self.shape.len() - axis);
        let varies = self.picked.clone().filter_map(from_end).any(|axis| value.shape()[axis] > 1);
        if self.is_unique || !varies {
            return self.write(&fitted, None, None);
        }
        let Rows { numbers, count, .. } = self.rows()?;
        let last = gather_clamped(&Bins { numbers: &numbers, count }.last_elements()?, &numbers)?;
        let own = Tensor::indices(numbers.device(), numbers.shape(), 1, &c_strides(numbers.shape()))?;
        self.write(&fitted, Some(&binary(Op::Equal, &last, &own)?), None)
    }

    /// `op` is `Add`, `Maximum` or `Minimum`.
    pub fn combine(&self, op: Op, value: &Tensor) -> Result<()> {
        let (values, view) = (fit(value, &self.shape)?, &self.view);
        if self.shape.contains(&0) {
            return Ok(());
        }
        if view.dtype().kind() == Kind::Complex {
            Self { view: view.real()?, ..self.clone() }.combine(op, &value.real()?)?;
            return Self { view: view.imag()?, ..self.clone() }.combine(op, &value.imag()?);
        }
        let words = view.size() * words_per_bin(op, view.dtype());
        let atomic = match (view.dtype(), op) {
            _ if private_words(view.device(), usize::MAX, words).is_some() => None,
            (DType::I32 | DType::U32, Op::Maximum) => Some("atomicMax"),
            (DType::I32 | DType::U32, Op::Minimum) => Some("atomicMin"),
            (DType::I32 | DType::U32, _) => Some("atomicAdd"),
            (DType::F32, Op::Add) if view.device().info().features.float_atomics => Some("atomicAdd"),
            _ => None,
        };
        if atomic.is_some() {
            return self.write(&values, None, atomic);
        }
        let (rows, row) = (self.rows()?, &view.shape()[self.picks.len()..]);
        let row_size: usize = row.iter().product();
        let within = Tensor::indices(view.device(), row, 0, &c_strides(row))?;
        let numbers = advance(&within, &rows.numbers, row_size as isize)?;
        let totals = Bins { numbers: &numbers, count: rows.count * row_size }.totals(op, &values)?;
        if !rows.are_hashed {
            let shape = Vec::from_iter(view.shape().iter().map(|&length| length as isize));
            return view.assign(&totals.onto(view, |bins| bins.reshape(&shape))?);
        }
        let clamp = |(positions, &length)| clamped(positions, length);
        let positions = self.positions(IndexFault::Write)?;
        let positions = positions.iter().zip(view.shape()).map(clamp).collect::<Result<Vec<_>>>()?;
        let earlier = view.gather(&Vec::from_iter(&positions))?;
        // All the indices of one row write the same result.
        self.write(&totals.onto(&earlier, |bins| gather_clamped(bins, &numbers))?, None, None)
    }

    fn rows(&self) -> Result<Rows> {
        let lengths = &self.view.shape()[..self.picks.len()];
        let (places, count) = (
            self.offsets(Tensor::full(self.view.device(), DType::U32, &[], 0)?, &c_strides(lengths))?,
            lengths.iter().product(),
        );
        if count <= ROWS_PER_INDEX * places.size() || self.view.size() <= SMALL {
            return Ok(Rows { numbers: places, count, are_hashed: false });
        }
        // A few writes to a large tensor must not take time and memory for all of it.
        let (device, count) = (places.device(), (2 * places.size()).next_power_of_two());
        let table = Buffer::zeroed(device, 4 * count as u64)?;
        let slots = fused::allocate(device, DType::U32, places.size())?;
        let sizes = [places.size() as u32, count.ilog2()];
        Tensor::with_elements(&[&places], |program| {
            let args = [Arg::value("sizes", &sizes), Arg::buffer("table", &table), Arg::buffer("slots", &slots)];
            program.launch("hash rows", || include_str!("hash.wgsl").into(), groups(&places), &args)
        })?;
        Ok(Rows { numbers: Tensor::from_result(slots, DType::U32, places.shape()), count, are_hashed: true })
    }

    /// `start`, plus each position times its stride.
    fn offsets(&self, start: Tensor, strides: &[isize]) -> Result<Tensor> {
        let positions = self.positions(IndexFault::Write)?;
        positions.iter().zip(strides).try_fold(start, |sum, (positions, &stride)| advance(&sum, positions, stride))
    }

    /// Stores each value where `keep` is true, or applies it with one of WGSL's atomic functions.
    fn write(&self, values: &Tensor, keep: Option<&Tensor>, atomic: Option<&'static str>) -> Result<()> {
        let (view, dtype) = (&self.view, self.view.dtype());
        // The kernel that writes must be the one that checks the indices, or `x[i] += 1` would spoil `x`. Costly
        // indices that it needs many times over would be stored together with their check.
        let is_repeated = |indices: &&Tensor| values.size() > SMALL.max(indices.size());
        evaluate(&Vec::from_iter(self.picks.iter().map(|pick| &pick.indices).filter(is_repeated)))?;
        let (strides, row_strides) = view.strides().split_at(self.picks.len());
        let row = &view.shape()[self.picks.len()..];
        let mut start = Tensor::indices(view.device(), row, view.layout.offset, row_strides)?;
        if let Some(keep) = keep {
            start = choose(keep, &start, DROPPED)?;
        }
        let offsets = self.offsets(start, strides)?;
        let text = || {
            let (declaration, write) = match atomic {
                Some(function) => (
                    format!("var<storage, read_write> written: array<atomic<{}>>;", dtype.wgsl()),
                    format!("{function}(&written[offset], value)"),
                ),
                None => (
                    Memory { name: "written", dtype, access: Access::Shared }.declare(),
                    "written_store(offset, value)".into(),
                ),
            };
            format!(
                "var<uniform> count: u32;
{declaration}

@compute @workgroup_size({INVOCATIONS})
fn scatter(@builtin(global_invocation_id) id: vec3u) {{
    if id.x < count {{
        let offset = emc_value0(id.x);
        let value = emc_value1(id.x);
        if offset != {DROPPED}u {{
            {write};
        }}
    }}
}}"
            )
        };
        let count = values.size() as u32;
        view.write_in_place(|target| {
            Tensor::with_elements(&[&offsets, values], |program| {
                let args = [Arg::value("count", &count), Arg::buffer("written", &target.buffer)];
                program.launch(("scatter", dtype, atomic), text, groups(values), &args)
            })
        })
    }
}

fn groups(elements: &Tensor) -> [u32; 3] {
    [elements.size().div_ceil(INVOCATIONS) as u32, 1, 1]
}

fn c_strides(shape: &[usize]) -> Strides {
    Layout::contiguous(shape).strides
}

/// Moves [`DROPPED`] to the last position, for a read whose value is not used.
fn clamped(positions: &Tensor, length: usize) -> Result<Tensor> {
    binary(Op::Minimum, positions, length - 1)
}

fn gather_clamped(bins: &Tensor, numbers: &Tensor) -> Result<Tensor> {
    bins.gather(&[&clamped(numbers, bins.size())?])
}
