//! Conversions between every two types, and the packing of floats.

use crate::table::{Row, check, inputs};
use crate::types::{Bool, FLOATS, Float, INTEGERS, Signed, Type, Unsigned};

fn conversion(target: Type) -> String {
    format!("V<{}>(a)", target.name())
}

/// The float nearest an end of an integer's range, and not past it.
fn bound(ty: Type, end: i128) -> f64 {
    let bits = ty.of_float(end as f64);
    ty.float(if (ty.float(bits) as i128).unsigned_abs() > end.unsigned_abs() { bits - 1 } else { bits })
}

#[test]
fn floats_saturate_as_integers_and_round_as_floats() {
    for ty in FLOATS {
        let mut rows = vec![Row::close(&conversion(Bool), [ty, Bool], 0, |[a, ..]| Some(f64::from(a != 0.0)))];
        rows.extend(FLOATS.map(|target| {
            // A device may go from 64 bits to 16 by way of 32, and so round twice.
            Row::close(&conversion(target), [ty, target], u64::from(ty.width() == 4 * target.width()), |[a, ..]| {
                Some(a)
            })
        }));
        rows.extend(INTEGERS.map(|target| {
            let (least, greatest) = target.range();
            let reference =
                move |[a, ..]: [f64; 3]| (!a.is_nan()).then(|| a.clamp(bound(ty, least), bound(ty, greatest)));
            // This pair goes on to the greatest `i16`, which no `f16` holds.
            let expression = match (ty, target) {
                (Float(16), Signed(16)) => "min(V<i16>(a), V<i16>(32752))".into(),
                _ => conversion(target),
            };
            Row::close(&expression, [ty, target], 0, reference)
        }));
        check(ty, &[1, 2], &inputs(ty), &rows);
    }
}

#[test]
fn a_conversion_is_not_merged_with_the_next() {
    let ty = Float(32);
    let mut rows = Vec::new();
    for (wide, narrow) in INTEGERS.into_iter().flat_map(|wide| INTEGERS.map(|narrow| (wide, narrow))) {
        let (least, greatest) = (bound(ty, wide.range().0), bound(ty, wide.range().1));
        let reference = move |[a, ..]: [u64; 3]| {
            Some(ty.float(a)).filter(|a| !a.is_nan()).map(|a| narrow.of_integer(a.clamp(least, greatest) as i128))
        };
        for operand in ["a".into(), format!("clamp(a, {least:e}, {greatest:e})")] {
            let row = Row::exact(&format!("{}({}({operand}))", narrow.name(), wide.name()), narrow, reference);
            let row = if wide.width() == 64 { row.needing(|features| features.i64) } else { row };
            rows.extend((narrow.width() < wide.width()).then_some(row));
        }
    }
    check(ty, &[1], &inputs(ty), &rows);
}

#[test]
fn integers_wrap_as_integers_and_round_as_floats() {
    for ty in INTEGERS {
        let mut rows = vec![Row::exact(&conversion(Bool), Bool, |[a, ..]| Some((a != 0).into()))];
        for target in INTEGERS {
            rows.push(Row::exact(&conversion(target), target, move |[a, ..]| Some(target.of_integer(ty.integer(a)))));
        }
        for target in FLOATS {
            let nearest = move |number: i128| if target == Float(32) { (number as f32).into() } else { number as f64 };
            let reference = move |[a, ..]: [u64; 3]| Some(target.of_float(nearest(ty.integer(a))));
            rows.push(Row::exact(&conversion(target), target, reference));
            let truth = move |[a, b, _]: [u64; 3]| Some(target.of_float(f64::from(a == b)));
            rows.push(Row::exact(&format!("V<{}>(a == b)", target.name()), target, truth));
        }
        check(ty, &[1, 2], &inputs(ty), &rows);
    }
}

#[test]
fn floats_are_packed_and_unpacked() {
    let (ty, half) = (Float(32), Float(16));
    let mut rows = Vec::new();
    for (format, width, least) in
        [("4x8snorm", 8, -1.0), ("4x8unorm", 8, 0.0), ("2x16snorm", 16, -1.0), ("2x16unorm", 16, 0.0)]
    {
        let (count, is_signed) = (32 / width, least < 0.0);
        let scale = f64::from((1 << (width - u32::from(is_signed))) - 1);
        // A tie may go either way.
        let level = move |x: f64| {
            let scaled = x.clamp(least, 1.0) * scale;
            ((scaled.abs().fract() - 0.5).abs() > 0.01).then(|| scaled.round() + 0.0)
        };
        let packed = format!("pack{format}(vec{count}(a))");
        let field = move |[a, ..]: [f64; 3]| level(a).map(|level| level.rem_euclid(f64::from(1 << width)));
        rows.push(Row::close(&format!("{packed} >> {}", 32 - width), [ty, Unsigned(32)], 0, field));
        let unpacked = move |[a, ..]: [f64; 3]| level(a).map(|level| level / scale);
        rows.push(Row::close(&format!("unpack{format}({packed}).y"), [ty; 2], 3, unpacked));
    }
    // WGSL lets these round either way, and leaves open what lies outside the range.
    let quantized = move |[a, ..]: [f64; 3]| {
        (a.abs() >= half.least_normal() && a.abs() <= half.greatest_finite()).then(|| half.rounded(a))
    };
    let calls = ["quantizeToF16(a)", "quantizeToF16(vec3(b, c, a)).z", "unpack2x16float(pack2x16float(vec2(b, a))).y"];
    rows.extend(calls.map(|call| Row::close(call, [ty; 2], 1 << 13, quantized)));
    check(ty, &[1], &inputs(ty), &rows);
}
