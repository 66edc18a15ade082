//! The text that the kernels share: their bindings, their arithmetic and their stores.

use std::fmt::Write;

use super::operand::{Reader, vector};
use super::{cooperative, direct, registers};
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::{Access, Memory};
use crate::kernels::operations::cast;

/// The kernel that computes the blocks of a result, with its sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Blocks {
    Direct(direct::Block),
    Registers(registers::Tile),
    Cooperative(cooperative::Tile),
}

impl Blocks {
    /// The rows and the columns of a block.
    pub fn extents(self) -> [usize; 2] {
        match self {
            Self::Direct(block) => block.extents,
            Self::Registers(tile) => tile.extents,
            Self::Cooperative(tile) => tile.extents(),
        }
    }

    /// Whether it has four results of a row at hand when it stores them.
    pub fn stores_runs(self) -> bool {
        !matches!(self, Self::Direct(block) if block.shared_sums > 0 || block.extents[1] < 4)
    }
}

/// All that a kernel's text depends on.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Structure {
    pub blocks: Blocks,
    pub readers: [Reader; 2],
    /// The number of batch axes.
    pub rank: usize,
    pub sum: DType,
    /// It adds up the rows of `b`.
    pub only_adds: bool,
    /// Four results may be stored as one vector.
    pub stores_runs: bool,
    /// The types before and after the epilogue. Without them it stores the sums of each part as they are.
    pub result: Option<[DType; 2]>,
}

impl Structure {
    pub fn source(&self) -> String {
        let (directives, band, kernel) = match self.blocks {
            Blocks::Direct(block) => ("", 1, block.source(self)),
            Blocks::Registers(tile) => ("", 8, tile.source(self)),
            // An epilogue's text has the directive already.
            Blocks::Cooperative(tile) => {
                (if self.result.is_none() { "enable f16;\n" } else { "" }, 8, tile.source(self))
            }
        };
        let ([rows, columns], rank, sum) = (self.blocks.extents(), self.rank, self.sum.wgsl());
        let mut text = format!(
            "{directives}const RANK = {rank}u;\nconst BLOCK_ROWS = {rows}u;\nconst BLOCK_COLUMNS = {columns}u;
const BAND = {band}u;\nalias Sum = {sum};\n{}\n",
            include_str!("product.wgsl")
        );
        text += &self.readers[0].declare("a");
        text += &self.readers[1].declare("b");
        text + &self.stores() + &kernel
    }

    /// A statement that adds `a * b` to `sum`. All three are names.
    pub fn multiply_add(&self, sum: &str, a: &str, b: &str) -> String {
        match self.sum.kind() {
            _ if self.only_adds => format!("{sum} += {b};\n"),
            Kind::Float => format!("{sum} = fma({a}, {b}, {sum});\n"),
            Kind::Complex => format!("{sum} = fma(vec2(-{a}.y, {a}.y), {b}.yx, fma({a}.xx, {b}, {sum}));\n"),
            _ => format!("{sum} += {a} * {b};\n"),
        }
    }

    /// Declares `store(block, row, column, sum)`, and `store_run`, which takes four sums. The row and the column are
    /// within the block, and results outside the matrix are dropped.
    fn stores(&self) -> String {
        let dtype = self.result.map_or(self.sum, |[_, last]| last);
        let finish = |index: &str, sum: &str| match self.result {
            Some([own, _]) => format!("emc_value0({index}, {})", cast(self.sum, own, sum)),
            None => sum.to_owned(),
        };
        let place = "block: Block, row: u32, column: u32";
        let index = "let at = vec2(block.row + row, block.column + column);
    if at.x >= product.m || at.y >= product.n { return; }
    let index = block.output + at.x * product.n + at.y;";
        let run = format!("fn store_run({place}, s0: Sum, s1: Sum, s2: Sum, s3: Sum)");
        if self.stores_runs && dtype.size() <= 4 {
            let values = Vec::from_iter((0..4).map(|at| finish(&format!("index + {at}u"), &format!("s{at}"))));
            let (ty, value) = vector(dtype, &values);
            let binding = format!("var<storage, read_write> output: array<{ty}>;");
            return format!("{binding}\n{run} {{\n    {index}\n    output[index / 4u] = {value};\n}}\n");
        }
        let calls = String::from_iter((0..4).map(|at| format!("    store(block, row, column + {at}u, s{at});\n")));
        format!(
            "{}fn store({place}, sum: Sum) {{\n    {index}\n    output_store(index, {});\n}}\n{run} {{\n{calls}}}\n",
            Memory { name: "output", dtype, access: Access::Shared }.declare(),
            finish("index", "sum")
        )
    }
}

/// Declares `sum{row}_{column}` for each result of an invocation.
pub(super) fn declare_sums([rows, columns]: [usize; 2], ty: &str) -> String {
    String::from_iter((0..rows * columns).map(|at| format!("var sum{}_{} = {ty}();\n", at / columns, at % columns)))
}

/// A loop that runs `cases[turn]` and then `rest`.
///
/// Registers cannot be indexed, and an epilogue may be long, so this is how many sums share one copy of it.
pub(super) fn in_turns(cases: &[String], declarations: &str, rest: &str) -> String {
    let mut text = format!("for (var turn = 0u; turn < {}u; turn++) {{\n{declarations}switch turn {{\n", cases.len());
    for (turn, case) in cases.iter().enumerate() {
        let label = if turn == 0 { "default".to_owned() } else { format!("case {turn}u") };
        let _ = writeln!(text, "{label} {{ {case} }}");
    }
    text + "}\n" + rest + "}\n"
}

/// Stores an invocation's sums, a row in each turn. `row` gives a turn's row, and `column` that of a sum.
pub(super) fn store_sums([rows, columns]: [usize; 2], row: &str, column: impl Fn(usize) -> String) -> String {
    let each = |statement: &dyn Fn(usize) -> String| String::from_iter((0..columns).map(statement));
    let cases = Vec::from_iter((0..rows).map(|row| each(&|at| format!("r{at} = sum{row}_{at}; "))));
    let stores = each(&|at| match (columns, at % 4) {
        (..4, _) => format!("store(block, {row}, {}, r{at});\n", column(at)),
        (_, 0) => format!("store_run(block, {row}, {}, r{at}, r{}, r{}, r{});\n", column(at), at + 1, at + 2, at + 3),
        _ => String::new(),
    });
    in_turns(&cases, &each(&|at| format!("var r{at}: Sum;\n")), &stores)
}
