//! Lazy steps that turn indices of any integer type into `u32` positions.

use crate::Tensor;
use crate::error::Result;
use crate::kernels::constant::Constant;
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Function;
use crate::kernels::operations::Op;
use crate::shader::index_faults::IndexFault;
use crate::tensor::elementwise::binary;
use crate::tensor::graph::bounds::with_graph;
use crate::tensor::graph::expression::{self, Input, Source};
use crate::tensor::layout::{Shape, common_shape};

/// The position of a write that must not happen. It is past the end of every tensor.
pub(super) const DROPPED: u32 = u32::MAX;

/// What becomes of an index outside its axis.
#[derive(Clone, Copy)]
pub(super) enum Rule {
    Check,
    Wrap,
    Clip,
}

/// Like [`Tensor::call`] for a `u32`, with some more `u32` arguments that take no nodes of their own.
pub(super) fn call(function: &'static Function, operands: &[&Tensor], words: &[usize]) -> Result<Tensor> {
    with_graph(operands[0].device(), |graph| {
        let shape = common_shape(operands.iter().map(|operand| operand.shape()))?;
        let inputs = operands.iter().map(|operand| operand.input(graph, &shape));
        let inputs = inputs.chain(words.iter().copied().map(constant).map(Ok)).collect::<Result<_>>()?;
        graph.defer(DType::U32, shape, expression::Kind::Call(function), inputs).map(Tensor::of)
    })
}

fn constant(word: usize) -> Input {
    Input::constant(Constant::of_u32(word as u32))
}

/// `function(coordinate, start, size)` for each coordinate below `length` along an axis of `source`, which has that
/// size. It is a single node, so that a stencil of many such reads fits in one kernel.
pub(in crate::tensor) fn along(
    function: &'static Function,
    source: &Tensor,
    axis: usize,
    [start, length]: [usize; 2],
) -> Result<Tensor> {
    let shape = Shape::from_iter((0..source.ndim()).map(|own| if own == axis { length } else { 1 }));
    let coordinate =
        Input::new(Source::Index, DType::U32, 0, (0..source.ndim()).map(|own| (own == axis).into()).collect());
    let inputs = [coordinate, constant(start), constant(source.shape()[axis])].into_iter().collect();
    with_graph(source.device(), |graph| {
        graph.defer(DType::U32, shape, expression::Kind::Call(function), inputs).map(Tensor::of)
    })
}

/// The positions of indices on an axis that is not empty. One that fails its check is 0 for a read, and [`DROPPED`] for
/// a write.
pub(super) fn of(indices: &Tensor, rule: Rule, fault: IndexFault, axis: usize, length: usize) -> Result<Tensor> {
    let function = match (rule, fault) {
        (Rule::Check, IndexFault::Read) => &CHECK_READ,
        (Rule::Check, IndexFault::Write) => &CHECK_WRITE,
        (Rule::Wrap, _) => &WRAP,
        (Rule::Clip, _) => &CLIP,
    };
    call(function, &[indices], &[length, axis])
}

/// `start + positions * stride`, or [`DROPPED`] where either is.
pub(super) fn advance(start: &Tensor, positions: &Tensor, stride: isize) -> Result<Tensor> {
    call(&ADVANCE, &[start, positions], &[stride.cast_unsigned()])
}

/// The positions along each axis of `shape`, from `u32` positions in C order.
pub(super) fn unravel(flat: &Tensor, shape: &[usize]) -> Result<Vec<Tensor>> {
    let (mut along, mut rest) = (Vec::new(), flat.clone());
    for &length in shape.iter().skip(1).rev() {
        along.push(binary(Op::Remainder, &rest, length)?);
        rest = binary(Op::FloorDivide, &rest, length)?;
    }
    along.extend((!shape.is_empty()).then_some(rest));
    along.reverse();
    Ok(along)
}

static CHECK_READ: Function = Function {
    name: "check_read",
    cost: 3,
    can_fail: true,
    define: |name, inputs, _| checked(name, inputs[0], IndexFault::Read, 0),
};

static CHECK_WRITE: Function = Function {
    name: "check_write",
    cost: 3,
    can_fail: true,
    define: |name, inputs, _| checked(name, inputs[0], IndexFault::Write, DROPPED),
};

static WRAP: Function = Function {
    name: "wrap_index",
    cost: 20,
    can_fail: false,
    define: |name, inputs, _| {
        let body = "let rest = u32(select(bits, ~bits, is_negative) % end);
    return select(rest, size - 1u - rest, is_negative);";
        with_index(name, inputs[0], body)
    },
};

static CLIP: Function = Function {
    name: "clip_index",
    cost: 2,
    can_fail: false,
    define: |name, inputs, _| {
        with_index(name, inputs[0], "return select(select(size - 1u, u32(bits), bits < end), 0u, is_negative);")
    },
};

static ADVANCE: Function = Function {
    name: "advance",
    cost: 3,
    can_fail: false,
    define: |name, _, _| {
        format!(
            "fn {name}(start: u32, position: u32, stride: u32) -> u32 {{
    return select(start + position * stride, {DROPPED}u, max(start, position) == {DROPPED}u);
}}"
        )
    },
};

fn checked(name: &str, dtype: DType, fault: IndexFault, instead: u32) -> String {
    let high = if dtype.size() == 8 { "u32(bits >> 32u)" } else { "select(0u, ~0u, is_negative)" };
    let report = fault.statement("words", dtype.kind() == Kind::Signed, "axis", "size");
    let body = format!(
        "let position = select(bits, bits + end, is_negative);
    if position >= end {{
        let words = vec2u(u32(bits), {high});
        {report}
    }}
    return select(u32(position), {instead}u, position >= end);"
    );
    with_index(name, dtype, &body)
}

/// A function whose body has the index as `bits` and the axis's size as `end`, both unsigned and of the index's width.
fn with_index(name: &str, dtype: DType, body: &str) -> String {
    let (ty, unsigned) = (dtype.wgsl(), if dtype.size() == 8 { "u64" } else { "u32" });
    format!(
        "fn {name}(index: {ty}, size: u32, axis: u32) -> u32 {{
    let is_negative = index < {ty}(0);
    let bits = bitcast<{unsigned}>(index);
    let end = {unsigned}(size);
    {body}
}}"
    )
}
