//! How kernels load and store four elements at a time. Narrow ones share words, as a tensor's do.

use super::sink;
use crate::error::Result;
use crate::kernels::dtype::DType;
use crate::kernels::fused::Memory;
use crate::kernels::{number, operations, scan};
use crate::{Arg, Buffer, Grid, Kernel};

const MOST_LANES: u32 = 256;

/// Whether kernels hold it as a wider type. They hold `f16` as itself.
pub(crate) fn is_packed(dtype: DType) -> bool {
    dtype.is_narrow() && dtype != DType::F16
}

/// The WGSL type that stores four elements.
pub(crate) fn quad_type(dtype: DType) -> String {
    match (is_packed(dtype), dtype.size()) {
        (true, 1) => "u32".into(),
        (true, _) => "vec2<u32>".into(),
        (false, _) => format!("vec4<{}>", number::held_as(dtype)),
    }
}

/// Declares a function that makes a vector of four stored elements.
pub(crate) fn unpacking(name: &str, dtype: DType) -> String {
    let (ty, size) = (number::held_as(dtype), dtype.size());
    let element = |at: usize| {
        let word = if size == 1 { "stored".into() } else { format!("stored[{}]", at / 2) };
        format!("{ty}({})", Memory::unpacked(dtype, &format!("({word} >> {}u)", at * size % 4 * 8)))
    };
    let quad =
        if is_packed(dtype) { format!("vec4({})", [0, 1, 2, 3].map(element).join(", ")) } else { "stored".into() };
    format!("fn {name}(stored: {}) -> vec4<{ty}> {{ return {quad}; }}\n", quad_type(dtype))
}

/// Declares `emc_Packed`, and `emc_pack`, which makes one of a vector. Integers wrap.
pub(crate) fn packing(dtype: DType) -> String {
    let values = ["x", "y", "z", "w"].map(|member| operations::narrow(format!("quad.{member}"), dtype));
    let packed = match (is_packed(dtype), dtype.size()) {
        (true, 1) => Memory::packed(dtype, &values),
        (true, _) => format!("vec2({}, {})", Memory::packed(dtype, &values[..2]), Memory::packed(dtype, &values[2..])),
        (false, _) => "quad".into(),
    };
    let (stored, ty) = (quad_type(dtype), number::held_as(dtype));
    format!("alias emc_Packed = {stored};\nfn emc_pack(quad: vec4<{ty}>) -> emc_Packed {{ return {packed}; }}\n")
}

/// A buffer of `count` narrow elements, from one that has them as kernels hold them, in whole vectors.
pub(crate) fn pack(wide: &Buffer, count: u32, dtype: DType) -> Result<Buffer> {
    let device = wide.device();
    let (lanes, packed) = (device.lanes(MOST_LANES), sink::vectors(device, count, dtype)?);
    let kernel = Kernel::generated(device, ("chain pack", dtype), || {
        let wide = format!("alias emc_Quad = {};\n", quad_type(dtype.widened()));
        [&wide, &packing(dtype), &scan::lane_constants(lanes), include_str!("wgsl/pack.wgsl")].concat()
    })?;
    let quads = count.div_ceil(4);
    let wide = wide.extended(16 * u64::from(quads)).expect("allocations have whole vectors");
    kernel.launch(Grid::from(quads), &[Arg::buffer("emc_wide", &wide), Arg::buffer("emc_packed", &packed)])?;
    Ok(packed)
}
