//! The generator of fused kernels.
//!
//! A [`Program`] is a list of steps over an index space, with the buffers and numbers that they read. `map` and `rows`
//! make a kernel that stores its values, and `elements` offers them to a kernel from elsewhere, such as a sort. The
//! text of a kernel depends on the steps, on which strides are 0 or 1, and on a few classes of size. Exact sizes and
//! numbers are parameters, so changing them seldom compiles anything.

mod divisor;
mod elements;
mod launch;
mod map;
mod memory;
mod program;
mod reducer;
mod rows;
mod space;
mod writer;

pub(crate) use memory::{Access, Memory, allocate};
pub(crate) use program::{Function, Program, StepKind, Value};
pub(crate) use reducer::Reducer;
pub(crate) use rows::{is_column_major, parts_for};
pub(crate) use space::{Address, Axis, COLUMNS, ROWS, Strides};

use crate::error::Result;

impl Program {
    /// Runs a kernel that makes its stores. With several `parts` the columns are split, and a store of a row's value
    /// makes one for each part, a whole set of rows apart.
    pub fn run(mut self, parts: usize) -> Result<()> {
        self.arrange(true);
        if self.reduces_rows() { rows::run(&self, parts) } else { map::run(self) }
    }
}
