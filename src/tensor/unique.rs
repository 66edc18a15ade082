//! The different values among a tensor's elements.

use super::elementwise::{binary, choose, unary};
use super::handle::Tensor;
use super::scan::ScanOptions;
use super::sorting::Order;
use crate::error::Result;
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Function;
use crate::kernels::operations::Op;

/// What [`Tensor::unique`] gives beyond the values, and how it takes NaN.
#[derive(Clone, Copy, Debug, Default)]
pub struct UniqueOptions {
    /// All NaNs count as one value, as in NumPy. Otherwise each is its own, as in the array API standard.
    pub merge_nans: bool,
    /// Whether to give [`Unique::indices`].
    pub indices: bool,
    /// Whether to give [`Unique::inverse`].
    pub inverse: bool,
    /// Whether to give [`Unique::counts`].
    pub counts: bool,
}

/// The result of [`Tensor::unique`]. All but the values are the device's widest signed integers.
#[derive(Clone, Debug)]
pub struct Unique {
    /// The different values, in ascending order.
    pub values: Tensor,
    /// The C-order index at which each value first occurs.
    pub indices: Option<Tensor>,
    /// The index in `values` of each element, in the tensor's shape.
    pub inverse: Option<Tensor>,
    /// How often each value occurs.
    pub counts: Option<Tensor>,
}

/// Whether two floats have other bits, and are not the two zeros. A device's own comparison may take tiny ones for zero.
static DIFFERS: Function = Function {
    name: "differs",
    cost: 4,
    can_fail: false,
    define: |name, inputs, _| {
        let ty = inputs[0].wgsl();
        let words =
            |x| if ty == "f64" { format!("emc_op_to_words({x})") } else { format!("vec2(0u, bitcast<u32>({x}))") };
        let (a, b) = (words("a"), words("b"));
        format!(
            "fn {name}(a: {ty}, b: {ty}) -> bool {{
    return any({a} != {b}) && any((({a} | {b}) << vec2(0u, 1u)) != vec2(0u));
}}"
        )
    },
};

/// Whether each element is another value than the one before it.
fn differs(elements: &Tensor, before: &Tensor, merge_nans: bool) -> Result<Tensor> {
    let parts_differ =
        |part: fn(&Tensor) -> Result<Tensor>| Tensor::call(&DIFFERS, &[&part(elements)?, &part(before)?], DType::Bool);
    let numbers_differ = match elements.dtype().kind() {
        Kind::Float => parts_differ(Tensor::real)?,
        Kind::Complex => binary(Op::LogicalOr, &parts_differ(Tensor::real)?, &parts_differ(Tensor::imag)?)?,
        _ => return binary(Op::NotEqual, elements, before),
    };
    // Only another NaN follows a NaN.
    let follows_nan = unary(Op::IsNan, before)?;
    choose(&follows_nan, !merge_nans, &numbers_differ)
}

impl Tensor {
    /// The different values among all its elements. It waits for the device, as their number is the result's shape.
    pub fn unique(&self, options: &UniqueOptions) -> Result<Unique> {
        let (flat, count) = (self.reshape(&[self.size() as isize])?, self.size());
        let (sorted, order) = if options.indices || options.inverse {
            flat.sorted_rows_with_indices(Order::Ascending).map(|(sorted, order)| (sorted, Some(order)))?
        } else {
            (flat.sorted_rows(Order::Ascending)?, None)
        };
        let counter = |count| Self::indices(self.device(), &[count], 0, &[1]);
        let places = counter(count)?;
        let before = sorted.gather(&[&binary(Op::Subtract, &binary(Op::Maximum, &places, 1)?, 1)?])?;
        let is_new = differs(&sorted, &before, options.merge_nans)?;
        let is_first = binary(Op::LogicalOr, &is_new, &binary(Op::Equal, &places, 0)?)?;
        let starts = is_first.flat_nonzero()?.astype(DType::U32)?;

        let indices = order.as_ref().filter(|_| options.indices).map(|order| order.gather(&[&starts])?.to_indices());
        let inverse = order.as_ref().filter(|_| options.inverse).map(|order| {
            let in_words = ScanOptions { dtype: Some(DType::U32), ..ScanOptions::default() };
            let numbers = binary(Op::Subtract, &is_first.scan(Op::Add, 0, &in_words)?, 1)?;
            let inverse = Self::full(self.device(), DType::U32, &[count], 0)?;
            inverse.put_along_axis(order, 0, &numbers)?;
            inverse.reshape(&Vec::from_iter(self.shape().iter().map(|&extent| extent as isize)))?.to_indices()
        });
        let counts = options.counts.then(|| {
            let (next, last) = (binary(Op::Add, &counter(starts.size())?, 1)?, starts.size().saturating_sub(1));
            let (is_last, ends) =
                (binary(Op::Greater, &next, last)?, starts.gather(&[&binary(Op::Minimum, &next, last)?])?);
            let ends = choose(&is_last, count, &ends)?;
            binary(Op::Subtract, &ends, &starts)?.to_indices()
        });
        let (indices, inverse, counts) = (indices.transpose()?, inverse.transpose()?, counts.transpose()?);
        Ok(Unique { values: sorted.gather(&[&starts])?, indices, inverse, counts })
    }
}
