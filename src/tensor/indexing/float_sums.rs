//! Sums of floats in bins, which are the same on each run as they are made with integers.
//!
//! A first pass finds the largest exponent in each bin. A second adds the values in fixed point, in limbs of 30 bits
//! that start at that exponent. Two limbs give a smaller error than a sum in the floats' own type can have.
//!
//! With many bins, each visit to one is a slow trip to memory. So those have four limbs, and if all the values lie
//! within two limbs of each other they share one exponent, and the first pass has nothing to do.

use super::bins::{Bins, Pass, private_words};
use super::bits::conversions;
use crate::Tensor;
use crate::error::Result;
use crate::kernels::dtype::DType;
use crate::kernels::fused::Function;

/// The words of a bin with two limbs.
pub(super) const WORDS_PER_BIN: usize = 4;
/// With fewer elements, the search for a shared exponent costs more than it saves.
const MANY: usize = 1 << 14;

/// For each bin: its exponent, and then the two words of each limb, from the highest limb down.
pub(super) fn run(bins: &Bins<'_>, values: &Tensor) -> Result<Vec<Tensor>> {
    let (device, dtype, elements) = (values.device(), values.dtype(), values.size());
    let may_share =
        elements >= MANY.max(bins.count) && private_words(device, elements, WORDS_PER_BIN * bins.count).is_none();
    let declarations = |shared: &str| {
        let (fraction_bits, not_finite) = format(dtype);
        format!(
            "const FRACTION_BITS = {fraction_bits}u;\nconst NOT_FINITE = {not_finite}u;\n{}\nfn exponent_for(largest: u32, inverted: u32) -> u32 {{ return {}; }}\n{}\n\
             fn shared_exponent() -> u32 {{ return {shared}; }}",
            conversions("value", dtype),
            shared_exponent("NOT_FINITE"),
            include_str!("float_sums.wgsl")
        )
    };
    let (own, shared) = (|| declarations("0u"), || declarations("exponent_for(range[0], range[1])"));
    let find_range = || {
        let zeros = Tensor::full(device, DType::U32, values.shape(), 0)?;
        let pass = Pass::new("range", false, &|| "return vec2u(exponent_range(value)[limb], 0u);".into());
        Bins { numbers: &zeros, count: 1 }.run(&Pass { limbs: 2, declarations: &own, ..pass }, values)
    };
    let range = may_share.then(find_range).transpose()?;
    let mut tables = Vec::from_iter(range.iter().map(|range| ("range", range)));
    let (declarations, name, limbs): (&dyn Fn() -> String, _, _) =
        if may_share { (&shared, "exponents unless shared", 4) } else { (&own, "exponents", 2) };
    let pass = Pass::new(name, false, &|| "return vec2u(max(exponent_of(value), 1u), 0u);".into());
    let pass = Pass { declarations, is_needed: "shared_exponent() == 0u", tables: &tables, ..pass };
    let exponents = bins.run(&pass, values)?;
    tables.push(("exponents", &exponents));
    let contribution = || {
        "var largest = shared_exponent();
    if largest == 0u {
        largest = exponents[bin];
    }
    return limb_of(value, largest, limb);"
            .into()
    };
    let pass = Pass { limbs, words: 2, declarations, tables: &tables, ..Pass::new("fixed point", true, &contribution) };
    let sums = bins.words(bins.run(&pass, values)?, 2 * limbs)?;
    let mut exponents = Tensor::from_result(exponents, DType::U32, &[bins.count]);
    if let Some(range) = range.map(|range| Tensor::from_result(range, DType::U32, &[2])) {
        let not_finite = Tensor::full(device, DType::U32, &[], format(dtype).1)?;
        let operands = [&exponents, &range.select(0, 0)?, &range.select(0, 1)?, &not_finite];
        exponents = Tensor::call(&EXPONENT, &operands, DType::U32)?;
    }
    Ok([vec![exponents], sums].concat())
}

/// Adds to `earlier` the bins whose words [`run`] gave.
pub(super) fn finish(earlier: &Tensor, words: &[Tensor]) -> Result<Tensor> {
    let (dtype, exponents, limbs) = (earlier.dtype(), &words[0], words[1..].as_chunks().0);
    let add = |lower: Tensor, [low, high]: &[Tensor; 2]| Tensor::call(&ADD_LIMB, &[&lower, low, high], dtype);
    let sum = limbs.iter().rev().try_fold(Tensor::full(earlier.device(), dtype, &[], 0)?, add)?;
    Tensor::call(&SCALE, &[earlier, &sum, exponents, &limbs[0][0], &limbs[1][0]], dtype)
}

/// How many bits of the high word are the fraction's, and the exponent of infinities and NaNs.
fn format(dtype: DType) -> (u32, u32) {
    if dtype == DType::F64 { (20, 0x7ff) } else { (23, 0xff) }
}

/// An expression for the exponent that all bins share, or else 0. `inverted` is the least exponent with its bits flipped.
fn shared_exponent(not_finite: &str) -> String {
    format!("select(0u, largest, largest != {not_finite} && largest - ~inverted <= 60u)")
}

static EXPONENT: Function = Function {
    name: "bin_exponent",
    cost: 4,
    can_fail: false,
    define: |name, _, _| {
        format!(
            "fn {name}(own: u32, largest: u32, inverted: u32, not_finite: u32) -> u32 {{ return max(own, {}); }}",
            shared_exponent("not_finite")
        )
    },
};

static ADD_LIMB: Function = Function {
    name: "add_limb",
    cost: 8,
    can_fail: false,
    define: |name, _, dtype| {
        let ty = dtype.wgsl();
        format!(
            "fn {name}(lower: {ty}, low: u32, high: u32) -> {ty} {{
    let is_negative = high >= 0x80000000u;
    let words = vec2<{ty}>(select(vec2u(low, high), vec2u(0u - low, ~high + u32(low == 0u)), is_negative));
    let size = words.y * 0x1p32 + words.x;
    return lower * 0x1p-30 + select(size, -size, is_negative);
}}"
        )
    },
};

static SCALE: Function = Function {
    name: "scale_limbs",
    cost: 10,
    can_fail: false,
    define: |name, _, dtype| {
        let (ty, (fraction_bits, not_finite), conversions) = (dtype.wgsl(), format(dtype), conversions(name, dtype));
        format!(
            "{conversions}
fn {name}(earlier: {ty}, sum: {ty}, exponent: u32, positive: u32, negative: u32) -> {ty} {{
    let power = exponent << {fraction_bits}u;
    let infinity = power | select(0u, 0x80000000u, positive == 0u);
    let special = {name}_from_bits(vec2u(0u, select(infinity, 0x7fffffffu, positive != 0u && negative != 0u)));
    let total = select(sum * 0x1p-29 * {name}_from_bits(vec2u(0u, power)), special, exponent == {not_finite}u);
    return select(earlier + total, earlier, sum == 0.0);
}}"
        )
    },
};
