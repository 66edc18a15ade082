//! The bits of 32- and 64-bit values, as words.

use crate::kernels::dtype::DType;

/// Declares `{name}_bits` and `{name}_from_bits`. The bits are a `vec2u`, low word first, and those of a 32-bit type are
/// its high word.
pub(super) fn conversions(name: &str, dtype: DType) -> String {
    let ty = dtype.wgsl();
    let (to_bits, from_bits) = match dtype {
        DType::F64 => ("emc_op_to_words(value)".into(), "emc_op_from_words(bits)".into()),
        DType::I64 | DType::U64 => (
            "vec2u(u32(bitcast<u64>(value)), u32(bitcast<u64>(value) >> 32u))".into(),
            format!("bitcast<{ty}>(u64(bits.x) | (u64(bits.y) << 32u))"),
        ),
        _ => (String::from("vec2u(0u, bitcast<u32>(value))"), format!("bitcast<{ty}>(bits.y)")),
    };
    format!(
        "fn {name}_bits(value: {ty}) -> vec2u {{ return {to_bits}; }}
fn {name}_from_bits(bits: vec2u) -> {ty} {{ return {from_bits}; }}"
    )
}
