//! What each operation is called, which types it takes, what it costs and how it is computed.

use super::Op::{self, *};
use crate::kernels::dtype::{DType, Kind};

/// How the types of an operation's inputs and output follow from those of its operands.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Rule {
    /// All are the operands' common type.
    Same,
    /// The same, but bools become `int8`.
    Numeric,
    /// The same, but an integer becomes the narrowest float that holds it.
    Inexact,
    /// The same, but integers become the widest float.
    Quotient,
    /// The output is the type of the input's parts.
    Part,
    /// The output is the complex type with parts of the inputs' type.
    Pair,
    /// The output is a bool.
    Test,
    /// The output is a bool, which is exact for any two integers.
    Comparison,
    /// All are bools.
    Logical,
    /// The first input is a bool.
    Choice,
}

pub(super) struct Row {
    op: Op,
    name: &'static str,
    arity: usize,
    pub rule: Rule,
    /// About the GPU's instructions for an `f32`.
    cost: u32,
    /// For bools, integers, floats and complex numbers. It is empty for a kind that the operation does not take.
    ///
    /// `$a`, `$b` and `$c` are the inputs. `$T` is the WGSL type of their parts, and `$_` the library's suffix for it.
    /// For an integer, `$U` is the unsigned type of that width, and `$H` the number of its highest bit.
    templates: [&'static str; 4],
}

const fn row(op: Op, name: &'static str, arity: usize, rule: Rule, cost: u32, templates: [&'static str; 4]) -> Row {
    Row { op, name, arity, rule, cost, templates }
}

/// In the order of the operations' numbers.
#[rustfmt::skip]
const TABLE: &[Row] = &[
    row(Add, "add", 2, Rule::Same, 1, ["$a | $b", "$a + $b", "$a + $b", "$a + $b"]),
    row(Subtract, "subtract", 2, Rule::Same, 1, ["", "$a - $b", "$a - $b", "$a - $b"]),
    row(Multiply, "multiply", 2, Rule::Same, 1, [
        "$a & $b", "$a * $b", "emc_op_multiply$_($a, $b)", "emc_op_complex_multiply$_($a, $b)",
    ]),
    row(Divide, "divide", 2, Rule::Quotient, 16, [
        "", "", "emc_op_divide$_($a, $b)", "emc_op_complex_divide$_($a, $b)",
    ]),
    row(FloorDivide, "floor_divide", 2, Rule::Numeric, 40, [
        "", "emc_op_floor_divide$_($a, $b)", "emc_op_floor_divide$_($a, $b)", "",
    ]),
    row(Remainder, "remainder", 2, Rule::Numeric, 40, [
        "", "emc_op_remainder$_($a, $b)", "emc_op_remainder$_($a, $b)", "",
    ]),
    row(Power, "pow", 2, Rule::Numeric, 60, [
        "", "emc_op_pow$_($a, $b)", "pow($a, $b)", "emc_op_complex_pow$_($a, $b)",
    ]),
    row(Negative, "negative", 1, Rule::Same, 1, ["", "$T(0) - $a", "-$a", "-$a"]),
    row(Positive, "positive", 1, Rule::Same, 0, ["", "$a", "$a", "$a"]),
    row(Abs, "abs", 1, Rule::Part, 1, ["$a", "abs($a)", "abs($a)", "emc_op_hypot$_($a.x, $a.y)"]),
    row(Square, "square", 1, Rule::Numeric, 1, [
        "", "$a * $a", "emc_op_multiply$_($a, $a)", "emc_op_complex_multiply$_($a, $a)",
    ]),
    row(Sqrt, "sqrt", 1, Rule::Inexact, 12, ["", "", "emc_op_sqrt$_($a)", "emc_op_complex_sqrt$_($a)"]),
    row(Real, "real", 1, Rule::Part, 0, ["$a", "$a", "$a", "$a.x"]),
    row(Imag, "imag", 1, Rule::Part, 0, ["false", "$T(0)", "$T(0)", "$a.y"]),
    row(Conj, "conj", 1, Rule::Numeric, 1, ["", "$a", "$a", "vec2($a.x, -$a.y)"]),
    row(Equal, "equal", 2, Rule::Comparison, 1, ["$a == $b", "$a == $b", "$a == $b", "all($a == $b)"]),
    row(NotEqual, "not_equal", 2, Rule::Comparison, 1, ["$a != $b", "$a != $b", "$a != $b", "any($a != $b)"]),
    row(Less, "less", 2, Rule::Comparison, 1, ["!$a & $b", "$a < $b", "$a < $b", "emc_op_complex_less$_($a, $b)"]),
    row(LessEqual, "less_equal", 2, Rule::Comparison, 1, [
        "!$a | $b", "$a <= $b", "$a <= $b", "emc_op_complex_less_equal$_($a, $b)",
    ]),
    row(Greater, "greater", 2, Rule::Comparison, 1, [
        "$a & !$b", "$a > $b", "$a > $b", "emc_op_complex_less$_($b, $a)",
    ]),
    row(GreaterEqual, "greater_equal", 2, Rule::Comparison, 1, [
        "$a | !$b", "$a >= $b", "$a >= $b", "emc_op_complex_less_equal$_($b, $a)",
    ]),
    row(Maximum, "maximum", 2, Rule::Same, 2, [
        "$a | $b", "max($a, $b)", "emc_op_maximum$_($a, $b)", "emc_op_complex_maximum$_($a, $b)",
    ]),
    row(Minimum, "minimum", 2, Rule::Same, 2, [
        "$a & $b", "min($a, $b)", "emc_op_minimum$_($a, $b)", "emc_op_complex_minimum$_($a, $b)",
    ]),
    row(LogicalAnd, "logical_and", 2, Rule::Logical, 1, ["$a & $b", "", "", ""]),
    row(LogicalOr, "logical_or", 2, Rule::Logical, 1, ["$a | $b", "", "", ""]),
    row(LogicalNot, "logical_not", 1, Rule::Logical, 1, ["!$a", "", "", ""]),
    row(Where, "where", 3, Rule::Choice, 1, [
        "select($c, $b, $a)", "select($c, $b, $a)", "select($c, $b, $a)", "select($c, $b, $a)",
    ]),
    row(Clip, "clip", 3, Rule::Same, 4, [
        "($a | $b) & $c", "min(max($a, $b), $c)", "emc_op_minimum$_(emc_op_maximum$_($a, $b), $c)",
        "emc_op_complex_minimum$_(emc_op_complex_maximum$_($a, $b), $c)",
    ]),
    row(Complex, "complex", 2, Rule::Pair, 0, ["", "", "vec2($a, $b)", ""]),
    row(IsNan, "isnan", 1, Rule::Test, 2, ["false", "false", "isnan$_($a)", "isnan$_($a.x) | isnan$_($a.y)"]),
    row(IsInf, "isinf", 1, Rule::Test, 2, ["false", "false", "isinf$_($a)", "isinf$_($a.x) | isinf$_($a.y)"]),
    row(IsFinite, "isfinite", 1, Rule::Test, 2, [
        "true", "true", "isfinite$_($a)", "isfinite$_($a.x) & isfinite$_($a.y)",
    ]),
    row(Signbit, "signbit", 1, Rule::Test, 1, ["false", "$a < 0", "signbit$_($a)", ""]),
    row(LogicalXor, "logical_xor", 2, Rule::Logical, 1, ["$a != $b", "", "", ""]),
    row(BitwiseAnd, "bitwise_and", 2, Rule::Same, 1, ["$a & $b", "$a & $b", "", ""]),
    row(BitwiseOr, "bitwise_or", 2, Rule::Same, 1, ["$a | $b", "$a | $b", "", ""]),
    row(BitwiseXor, "bitwise_xor", 2, Rule::Same, 1, ["$a != $b", "$a ^ $b", "", ""]),
    row(BitwiseInvert, "bitwise_invert", 1, Rule::Same, 1, ["!$a", "~$a", "", ""]),
    row(BitwiseLeftShift, "bitwise_left_shift", 2, Rule::Numeric, 3, [
        "", "select($T(0), ($a << u32($b)), ($U($b) <= $H))", "", "",
    ]),
    row(BitwiseRightShift, "bitwise_right_shift", 2, Rule::Numeric, 3, [
        "", "select((($a >> $H) >> 1), ($a >> u32($b)), ($U($b) <= $H))", "", "",
    ]),
    row(Floor, "floor", 1, Rule::Same, 1, ["$a", "$a", "floor($a)", ""]),
    row(Ceil, "ceil", 1, Rule::Same, 1, ["$a", "$a", "ceil($a)", ""]),
    row(Trunc, "trunc", 1, Rule::Same, 1, ["$a", "$a", "trunc($a)", ""]),
    row(Round, "round", 1, Rule::Same, 1, ["$a", "$a", "round($a)", "round($a)"]),
    row(Rint, "rint", 1, Rule::Inexact, 1, ["", "", "round($a)", "round($a)"]),
    row(Sign, "sign", 1, Rule::Same, 4, ["", "emc_op_sign$_($a)", "emc_op_sign$_($a)", "emc_op_complex_sign$_($a)"]),
    row(Copysign, "copysign", 2, Rule::Inexact, 1, ["", "", "copysign$_($a, $b)", ""]),
    row(Nextafter, "nextafter", 2, Rule::Inexact, 16, ["", "", "nextafter$_($a, $b)", ""]),
    row(Hypot, "hypot", 2, Rule::Inexact, 24, ["", "", "emc_op_hypot$_($a, $b)", ""]),
    row(Reciprocal, "reciprocal", 1, Rule::Numeric, 16, [
        "", "emc_op_divide$_(1, $a)", "emc_op_divide$_(1.0, $a)", "emc_op_complex_reciprocal$_($a)",
    ]),
    row(Exp, "exp", 1, Rule::Inexact, 10, ["", "", "exp($a)", "emc_op_complex_exp$_($a)"]),
    row(Exp2, "exp2", 1, Rule::Inexact, 4, ["", "", "exp2($a)", "emc_op_complex_exp2$_($a)"]),
    row(Expm1, "expm1", 1, Rule::Inexact, 30, ["", "", "expm1$_($a)", "emc_op_complex_expm1$_($a)"]),
    row(Log, "log", 1, Rule::Inexact, 30, ["", "", "log($a)", "emc_op_complex_log$_($a)"]),
    row(Log2, "log2", 1, Rule::Inexact, 30, ["", "", "log2($a)", "emc_op_complex_log2$_($a)"]),
    row(Log10, "log10", 1, Rule::Inexact, 30, ["", "", "log10$_($a)", "emc_op_complex_log10$_($a)"]),
    row(Log1p, "log1p", 1, Rule::Inexact, 40, ["", "", "log1p$_($a)", "emc_op_complex_log1p$_($a)"]),
    row(Logaddexp, "logaddexp", 2, Rule::Inexact, 56, ["", "", "emc_op_logaddexp$_($a, $b)", ""]),
    row(Logaddexp2, "logaddexp2", 2, Rule::Inexact, 56, ["", "", "emc_op_logaddexp2$_($a, $b)", ""]),
    row(Sin, "sin", 1, Rule::Inexact, 30, ["", "", "sin($a)", "emc_op_complex_sin$_($a)"]),
    row(Cos, "cos", 1, Rule::Inexact, 30, ["", "", "cos($a)", "emc_op_complex_cos$_($a)"]),
    row(Tan, "tan", 1, Rule::Inexact, 36, ["", "", "tan($a)", "emc_op_complex_tan$_($a)"]),
    row(Asin, "asin", 1, Rule::Inexact, 24, ["", "", "asin($a)", "emc_op_complex_asin$_($a)"]),
    row(Acos, "acos", 1, Rule::Inexact, 24, ["", "", "acos($a)", "emc_op_complex_acos$_($a)"]),
    row(Atan, "atan", 1, Rule::Inexact, 24, ["", "", "atan($a)", "emc_op_complex_atan$_($a)"]),
    row(Atan2, "atan2", 2, Rule::Inexact, 40, ["", "", "atan2($a, $b)", ""]),
    row(Sinh, "sinh", 1, Rule::Inexact, 30, ["", "", "sinh($a)", "emc_op_complex_sinh$_($a)"]),
    row(Cosh, "cosh", 1, Rule::Inexact, 24, ["", "", "cosh($a)", "emc_op_complex_cosh$_($a)"]),
    row(Tanh, "tanh", 1, Rule::Inexact, 20, ["", "", "tanh($a)", "emc_op_complex_tanh$_($a)"]),
    row(Asinh, "asinh", 1, Rule::Inexact, 56, ["", "", "asinh($a)", "emc_op_complex_asinh$_($a)"]),
    row(Acosh, "acosh", 1, Rule::Inexact, 56, ["", "", "acosh($a)", "emc_op_complex_acosh$_($a)"]),
    row(Atanh, "atanh", 1, Rule::Inexact, 56, ["", "", "atanh($a)", "emc_op_complex_atanh$_($a)"]),
    row(Cbrt, "cbrt", 1, Rule::Inexact, 40, ["", "", "cbrt$_($a)", ""]),
    row(Erf, "erf", 1, Rule::Inexact, 60, ["", "", "erf$_($a)", ""]),
    row(Erfc, "erfc", 1, Rule::Inexact, 80, ["", "", "erfc$_($a)", ""]),
    row(Degrees, "degrees", 1, Rule::Inexact, 1, ["", "", "emc_op_multiply$_($a, 180.0 / PI)", ""]),
    row(Radians, "radians", 1, Rule::Inexact, 1, ["", "", "emc_op_multiply$_($a, PI / 180.0)", ""]),
    row(Fmod, "fmod", 2, Rule::Numeric, 40, ["", "emc_op_fmod$_($a, $b)", "$a % $b", ""]),
    row(Fmax, "fmax", 2, Rule::Same, 2, [
        "$a | $b", "max($a, $b)", "select($b, $a, ($a > $b) | ($b != $b))", "emc_op_complex_fmax$_($a, $b)",
    ]),
    row(Fmin, "fmin", 2, Rule::Same, 2, [
        "$a & $b", "min($a, $b)", "select($b, $a, ($a < $b) | ($b != $b))", "emc_op_complex_fmin$_($a, $b)",
    ]),
    row(Gcd, "gcd", 2, Rule::Same, 200, ["", "$T(emc_op_gcd_$U($U(abs($a)), $U(abs($b))))", "", ""]),
    row(Lcm, "lcm", 2, Rule::Same, 240, ["", "$T(emc_op_lcm_$U($U(abs($a)), $U(abs($b))))", "", ""]),
];

impl Row {
    pub fn template(&self, kind: Kind) -> &'static str {
        self.templates[match kind {
            Kind::Bool => 0,
            Kind::Unsigned | Kind::Signed => 1,
            Kind::Float => 2,
            Kind::Complex => 3,
        }]
    }
}

impl Op {
    pub(crate) const ALL: &[Self] = &{
        let (mut all, mut at) = ([Add; TABLE.len()], 0);
        while at < all.len() {
            all[at] = TABLE[at].op;
            assert!(all[at] as usize == at + 1, "the table is in order");
            at += 1;
        }
        all
    };

    pub(super) fn row(self) -> &'static Row {
        &TABLE[self as usize - 1]
    }

    /// Its name in the Python array API standard, or else in NumPy.
    pub fn name(self) -> &'static str {
        self.row().name
    }

    /// The number of its operands.
    pub fn arity(self) -> usize {
        self.row().arity
    }

    /// About the number of instructions that a GPU needs for one element.
    pub(crate) fn cost(self, input: DType) -> u32 {
        let parts = if input.kind() == Kind::Complex { 4 } else { 1 };
        let words = input.real().size().div_ceil(4) as u32;
        let rounding = if input == DType::F16 && !self.is_exact() { 6 } else { 0 };
        self.row().cost * parts * words + rounding
    }

    /// Whether a narrow type always holds its result, with no wrapping or rounding.
    #[rustfmt::skip]
    pub(super) fn is_exact(self) -> bool {
        matches!(
            self,
            Positive | Real | Imag | Conj | Maximum | Minimum | Fmax | Fmin | Where | Clip | BitwiseAnd | BitwiseOr
                | BitwiseXor | BitwiseRightShift | Floor | Ceil | Trunc | Round | Rint | Sign | Copysign | Fmod
        )
    }
}
