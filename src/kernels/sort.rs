//! A stable radix sort of buffers, from the lowest digit up.

use std::sync::LazyLock;

use super::chains::chunks::{self, DeviceChain};
use super::chains::recipe::{Combiner, Input, Recipe};
use super::chains::sink::{self, Sink};
use super::chains::tiles::Tiles;
use super::chains::{generate, infer};
use super::number::{self, Bits, bytes_of};
use crate::error::{Result, Status, ensure, error};
use crate::host::deadline::Deadline;
use crate::shader::front::lexing::symbols;
use crate::{Arg, Buffer, Device, Scalar};

/// Keys per lane. The kernel needs at least as many as it has teams.
const ROWS: u32 = 16;
/// The lanes of one team, which ranks keys together.
const FEWEST_LANES: u32 = 16;
const MOST_LANES: u32 = 256;

/// An array on the device, which a sort reads and does not change.
pub(crate) struct Column {
    pub ty: Scalar,
    pub buffer: Buffer,
}

/// Every pass scatters over the whole of an array, so it has to fit one buffer.
pub(crate) fn check_fits(device: &Device, count: u64, ty: Scalar) -> Result<()> {
    let most = device.info().limits.buffer_bytes / bytes_of(4, ty) * 4;
    let name = number::name(ty);
    ensure!(count <= most, Unsupported, "cannot sort {count} elements of {name}; this device sorts at most {most}");
    Ok(())
}

/// Sorts `count` keys, and the values with them. Without `wants_keys` the last pass moves only the values.
pub(crate) fn sort(count: u32, keys: &mut Column, mut values: Option<&mut Column>, wants_keys: bool) -> Result<()> {
    let device = &keys.buffer.device().clone();
    let limits = &device.info().limits;
    // Each lane has its rows' cells and three more words in workgroup memory.
    let lanes =
        1 << chunks::lanes(device, MOST_LANES).min(limits.workgroup_bytes / (4 * (ROWS + 3))).max(FEWEST_LANES).ilog2();
    let text = source(lanes, keys.ty, values.as_ref().map_or(Scalar::U32, |values| values.ty));
    let tiles = count.div_ceil(lanes * ROWS);
    let launch = |entry_point, args: &[Arg<'_>]| {
        let outcome = chunks::kernel(device, &text, entry_point)?.launch(chunks::groups(tiles), args);
        outcome.map_err(|cause| match cause.status() {
            Status::Unsupported => error!(Unsupported, "this device cannot sort {count} elements: {cause}"),
            _ => cause,
        })
    };
    let lowest = 64 - 8 * keys.ty.size();
    let words = [lowest..32, lowest.max(32)..64];
    let mut shifts = words.into_iter().flat_map(|bits| bits.step_by(lanes.ilog2() as usize)).peekable();
    // Arrays that are bound in parts take several bindings each.
    let widest = values.as_ref().map_or(0, |values| values.buffer.len()).max(keys.buffer.len());
    let has_bindings_for_both = limits.storage_bindings >= 5 && widest <= limits.storage_binding_bytes;
    let mut deadline = Deadline::new(None);
    while let Some(shift) = shifts.next() {
        deadline.check()?;
        let parameters = [count, tiles, shift];
        let mut args = vec![Arg::value("parameters", &parameters), Arg::buffer("keys", &keys.buffer)];
        let tallies = Buffer::unwritten(device, bytes_of(tiles * lanes, Scalar::U32))?;
        args.push(Arg::buffer("tallies", &tallies));
        launch("count", &args)?;
        let starts = exclusive_sums(&tallies)?;
        args.push(Arg::buffer("starts", &starts));

        let moves_keys = wants_keys || shifts.peek().is_some();
        if moves_keys {
            keys.buffer = sink::vectors(device, count, keys.ty)?;
            args.push(Arg::buffer("moved_keys", &keys.buffer));
        }
        if let Some(values) = &mut values {
            args.push(Arg::buffer("values", &values.buffer));
            values.buffer = sink::vectors(device, count, values.ty)?;
            args.push(Arg::buffer("moved_values", &values.buffer));
        }
        let entry_points: &[&str] = match (moves_keys, values.is_some()) {
            (true, true) if has_bindings_for_both => &["move_both"],
            (true, true) => &["move_keys", "move_values"],
            (true, false) => &["move_keys"],
            (false, _) => &["move_values"],
        };
        entry_points.iter().try_for_each(|entry_point| launch(entry_point, &args))?;
    }
    Ok(())
}

fn exclusive_sums(counts: &Buffer) -> Result<Buffer> {
    let (device, recipe) = (counts.device(), Recipe::new(Input::buffer::<u32>(counts)));
    let (typed, mut sink) = (infer::typed(&recipe)?, Sink::new_buffer(Scalar::U32));
    let chain = DeviceChain::new(device, &recipe, &typed, recipe.check()?);
    Tiles::new(&chain, Some(&Combiner::Sum)).scan(Some(Bits::default()), true, &mut sink, None)?;
    Ok(sink.take_buffer(device)?.expect("the sink is a buffer"))
}

fn source(lanes: u32, key: Scalar, value: Scalar) -> String {
    static KERNELS: LazyLock<String> = LazyLock::new(|| unroll_rows(include_str!("wgsl/sort.wgsl")));
    let infinity = number::infinity(key).map_or(0, |bits| bits >> 32);
    let is_signed = matches!(key, Scalar::I32 | Scalar::I64);
    let constants = format!("const ROWS = {ROWS}u;\nconst INFINITY = {infinity}u;\nconst IS_SIGNED = {is_signed};\n");
    let (key, value) = (as_bits("Key", key), as_bits("Value", value));
    [generate::DIRECTIVES, &generate::lanes(lanes), &constants, &key, &value, &KERNELS].concat()
}

/// Declares how a type is stored, and the conversions between that and its bits.
fn as_bits(alias: &str, ty: Scalar) -> String {
    let (stored, to_bits, from_bits) = match ty.size() {
        2 => ("f16", "vec2u(0u, bitcast<u32>(vec2<f16>(0.0, stored)))", "bitcast<vec2<f16>>(bits.y).y"),
        4 => ("u32", "vec2u(0u, stored)", "bits.y"),
        _ => ("vec2u", "stored", "bits"),
    };
    let (lower, upper, is_wide) = (alias.to_lowercase(), alias.to_uppercase(), ty.size() == 8);
    format!(
        "alias {alias} = {stored};
const {upper}_IS_WIDE = {is_wide};
fn {lower}_bits(stored: {alias}) -> vec2u {{ return {to_bits}; }}
fn {lower}_of(bits: vec2u) -> {alias} {{ return {from_bits}; }}
"
    )
}

/// Writes out each loop that is marked `@unroll`, which makes a pass about a fifth faster on NVIDIA's
/// driver. WGSL has no such attribute, so a loop that this missed would not compile.
fn unroll_rows(text: &str) -> String {
    let mut parts = text.split("@unroll for (var row = 0u; row < ROWS; row++)");
    let mut unrolled = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        let mut depth = 0;
        let last = symbols(part).find(|&(_, symbol)| {
            depth += i32::from(symbol == '{') - i32::from(symbol == '}');
            depth == 0
        });
        let (body, rest) = part.split_at(last.expect("the loop's braces are balanced").0 + 1);
        unrolled.extend((0..ROWS).map(|row| format!("{{ const row = {row}u;{body} }}\n")));
        unrolled.push_str(rest);
    }
    unrolled
}
