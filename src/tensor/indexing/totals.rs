//! Sums, maxima and minima of every real type in bins, with the same result on each run.

use super::bins::{Bins, Pass};
use super::bits::conversions;
use super::float_sums;
use crate::Tensor;
use crate::error::Result;
use crate::kernels::dtype::{DType, Kind};
use crate::kernels::fused::Function;
use crate::kernels::operations::Op;

/// What the bins hold.
pub(super) struct Totals {
    /// It takes an earlier value and the words, and combines them. Sums of floats have none.
    finish: Option<&'static Function>,
    dtype: DType,
    words: Vec<Tensor>,
}

impl Totals {
    /// Combines each bin with its element of `earlier`. `arrange` gives a tensor of bins the shape of `earlier`.
    pub fn onto(&self, earlier: &Tensor, arrange: impl Fn(&Tensor) -> Result<Tensor>) -> Result<Tensor> {
        let (own, words) = (earlier.astype(self.dtype)?, self.words.iter().map(arrange).collect::<Result<Vec<_>>>()?);
        let operands = Vec::from_iter([&own].into_iter().chain(&words));
        let combined = match self.finish {
            Some(finish) => Tensor::call(finish, &operands, self.dtype),
            None => float_sums::finish(&own, &words),
        };
        combined?.astype(earlier.dtype())
    }
}

/// How many words the private bins of [`Bins::totals`] have.
pub(super) fn words_per_bin(op: Op, dtype: DType) -> usize {
    match (op, dtype.kind()) {
        (Op::Add, Kind::Float) => float_sums::WORDS_PER_BIN,
        (Op::Add, _) => dtype.size().div_ceil(4),
        _ => 1,
    }
}

impl Bins<'_> {
    /// `op` is `Add`, `Maximum` or `Minimum`.
    pub fn totals(&self, op: Op, values: &Tensor) -> Result<Totals> {
        let dtype = values.dtype().widened();
        let values = &values.astype(dtype)?;
        let declarations = &|| conversions("value", dtype);
        let (finish, words) = if op != Op::Add {
            let (finish, names) =
                if op == Op::Maximum { (&MAXIMUM, ["max", "max low"]) } else { (&MINIMUM, ["min", "min low"]) };
            let body = || order_key("value", dtype, op) + "return vec2u(key.y, 0u);";
            let high = self.run(&Pass { declarations, ..Pass::new(names[0], false, &body) }, values)?;
            // The low word counts only among the values that have the best high word.
            let body = || order_key("value", dtype, op) + "return vec2u(select(0u, key.x, key.y == high[bin]), 0u);";
            let pass = Pass { declarations, tables: &[("high", &high)], ..Pass::new(names[1], false, &body) };
            let low = (dtype.size() == 8).then(|| self.run(&pass, values)).transpose()?;
            let words = low.into_iter().chain([high]).map(|word| Tensor::from_result(word, DType::U32, &[self.count]));
            (Some(finish), words.collect())
        } else if dtype.kind() == Kind::Float {
            (None, float_sums::run(self, values)?)
        } else {
            let words = words_per_bin(op, dtype);
            let body = || format!("return value_bits(value).{};", if words == 1 { "yx" } else { "xy" });
            let sums = self.run(&Pass { words, declarations, ..Pass::new("sum", true, &body) }, values)?;
            (Some(&INTEGER_SUM), self.words(sums, words)?)
        };
        Ok(Totals { finish, dtype, words })
    }
}

static INTEGER_SUM: Function = Function {
    name: "add_words",
    cost: 2,
    can_fail: false,
    define: |name, _, dtype| finish(name, dtype, &format!("return value + {name}_from_bits(total);")),
};

static MAXIMUM: Function = Function {
    name: "keep_maximum",
    cost: 12,
    can_fail: false,
    define: |name, _, dtype| extreme(name, dtype, Op::Maximum),
};

static MINIMUM: Function = Function {
    name: "keep_minimum",
    cost: 12,
    can_fail: false,
    define: |name, _, dtype| extreme(name, dtype, Op::Minimum),
};

/// A function whose body has the earlier `value`, and its bin's words as `total`.
fn finish(name: &str, dtype: DType, body: &str) -> String {
    let (ty, conversions) = (dtype.wgsl(), conversions(name, dtype));
    let (words, low) = if dtype.size() == 8 { ("low: u32, high: u32", "low") } else { ("high: u32", "0u") };
    format!(
        "{conversions}
fn {name}(value: {ty}, {words}) -> {ty} {{
    let total = vec2u({low}, high);
    {body}
}}"
    )
}

/// What to xor the bits of a value with, to get a key that is larger for a better value. The key of a negative float has
/// all its bits flipped as well.
fn flips(dtype: DType, op: Op, is_negative: &str) -> String {
    let flips = match dtype.kind() {
        Kind::Float => format!("select(vec2u(0u, 0x80000000u), vec2u(~0u), {is_negative})"),
        Kind::Signed => "vec2u(0u, 0x80000000u)".into(),
        _ => "vec2u()".into(),
    };
    if op == Op::Maximum { flips } else { format!("~{flips}") }
}

/// Statements that give `value` its `key`. A NaN beats every number.
fn order_key(name: &str, dtype: DType, op: Op) -> String {
    let is_nan = if dtype.kind() == Kind::Float { "value != value" } else { "false" };
    let flips = flips(dtype, op, "bits.y >= 0x80000000u");
    format!("let bits = {name}_bits(value);\n    let key = select(bits ^ {flips}, vec2u(~0u), {is_nan});\n    ")
}

fn extreme(name: &str, dtype: DType, op: Op) -> String {
    let is_negative = if op == Op::Maximum { "total.y < 0x80000000u" } else { "total.y >= 0x80000000u" };
    let (key, flips) = (order_key(name, dtype, op), flips(dtype, op, is_negative));
    let body = format!(
        "{key}let is_better = total.y > key.y || (total.y == key.y && total.x > key.x);
    return select(value, {name}_from_bits(total ^ {flips}), is_better);"
    );
    finish(name, dtype, &body)
}
