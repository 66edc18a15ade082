//! Scans and compactions of the values of a fused program.

use super::pass::{COUNTED, Chunk, Level, NO_SEED, Pass, Stage, Tiling};
use super::tree::{Elements, Tree};
use crate::error::Result;
use crate::kernels::dtype::DType;
use crate::kernels::fused::{self, Program};
use crate::kernels::operations::{INCLUDES, Op};
use crate::{Arg, Buffer, Grid, Kernel};

const INCLUSIVE: &str = "fn emc_result(before: emc_Partial, after: emc_Partial) -> emc_Total { return after.value; }\n";

#[derive(Clone, Copy, Hash)]
enum Purpose {
    Scan { op: Op, dtype: DType, has_initial: bool },
    Nonzero,
}

struct Values<'a> {
    program: &'a Program,
    purpose: Purpose,
}

/// Scans a program's first result, which is not narrow, along the middle of three axes.
///
/// With `has_initial` each scan starts with the second result, and `length` counts that. `op` is associative.
pub(crate) fn scan(program: &Program, op: Op, [outer, length, inner]: [u32; 3], has_initial: bool) -> Result<Buffer> {
    let (device, dtype) = (program.device(), program.result_type(0));
    let results = fused::allocate(device, dtype, outer as usize * length as usize * inner as usize)?;
    let elements = &Values { program, purpose: Purpose::Scan { op, dtype, has_initial } };
    let tiling = Tiling::new(device, dtype.size() as u32, 2 * dtype.size() as u32);
    let chunk = Chunk { columns: inner, period: length, ..Chunk::of(&(0..outer * length)) };
    Tree { device, elements, tiling, chunk }.scan(&results, false).map(|_| results)
}

/// The `u32` indices at which a program's first result, a bool, is true. It waits for their number.
pub(crate) fn nonzero(program: &Program) -> Result<Buffer> {
    let (device, elements) = (program.device(), &Values { program, purpose: Purpose::Nonzero });
    let tree = Tree { device, elements, tiling: Tiling::new(device, 4, 8), chunk: Chunk::of(&(0..program.count())) };
    let totals = tree.count(vec![Arg::buffer("emc_results", &fused::allocate(device, DType::U32, 1)?)])?;
    let mut total = [0_u32; 2];
    tree.total(&totals, Arg::output("emc_totals", &mut total).element_size(0))?;
    let indices = fused::allocate(device, DType::U32, total[1] as usize)?;
    if !indices.is_empty() {
        tree.compact(&totals, vec![Arg::buffer("emc_results", &indices)])?;
    }
    Ok(indices)
}

impl Values<'_> {
    /// The WGSL that every level needs.
    fn partials(&self) -> String {
        let (dtype, combination, rest) = match self.purpose {
            Purpose::Scan { op, dtype, has_initial } => (
                dtype,
                op.wgsl(&[dtype; 2], dtype, &["a", "b"]),
                format!("const EMC_HAS_INITIAL = {has_initial};\n{}", include_str!("wgsl/segments.wgsl")),
            ),
            Purpose::Nonzero => {
                (DType::U32, "b".into(), format!("const EMC_HAS_IDENTITY = true;\nconst EMC_IDENTITY = 0u;\n{COUNTED}"))
            }
        };
        format!(
            "alias emc_Total = {};
fn emc_combine(a: emc_Total, b: emc_Total) -> emc_Total {{ return {combination}; }}
{rest}{NO_SEED}",
            dtype.wgsl()
        )
    }

    /// The WGSL that reads the elements and writes the results.
    fn elements(&self, pass: Pass) -> String {
        let rows = include_str!("wgsl/rows.wgsl");
        let Purpose::Scan { has_initial, .. } = self.purpose else {
            return [include_str!("wgsl/nonzero.wgsl"), rows, INCLUSIVE].concat();
        };
        let body = if has_initial {
            "if step % emc_chunk.period == 0u { return emc_value1(0u); }
    return emc_value0(emc_index(tile, step - step / emc_chunk.period - 1u));"
        } else {
            "return emc_value0(emc_index(tile, step));"
        };
        let access: &[&str] = match (pass.has_columns, pass.stage) {
            (true, _) => &[include_str!("wgsl/columns.wgsl"), Pass::STORE],
            (false, Stage::Fold) => &[Pass::STAGED, rows],
            (false, _) => &[Pass::STAGED, rows, include_str!("wgsl/store_rows.wgsl")],
        };
        format!(
            "alias emc_Result = emc_Total;
fn emc_element(tile: emc_Tile, step: u32) -> emc_Total {{
    {body}
}}
{INCLUSIVE}{}",
            access.concat()
        )
    }
}

impl Elements for Values<'_> {
    fn launch(&self, pass: Pass, groups: u32, args: Vec<Arg<'_>>) -> Result<()> {
        let (key, groups) = (("scan", self.purpose, pass), [groups, 1, 1]);
        if pass.level == Level::Elements {
            return self.program.launch(key, || self.partials() + &self.elements(pass) + &pass.text(), groups, &args);
        }
        let text = || [INCLUDES, &self.partials(), &pass.text()].concat();
        Kernel::trusted(self.program.device(), key, text)?.launch(Grid::Groups(groups), &args)
    }

    fn may_loop(&self) -> bool {
        self.program.has_loops()
    }
}
