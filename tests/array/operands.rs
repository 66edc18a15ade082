//! Coordinates, layers, levels and offsets in every form that naga accepts.

use emcompute::{Arg, Array, ArrayShape, Channel, Device, Format, Kernel, Result, Sampler, Status};

use crate::common::{assert_refused, each_device};

const TEXTURE: &str = "texture_2d_array<f32>";
const STORAGE: &str = "texture_storage_2d_array<r32float, write>";

/// Two layers of 4 x 4, in which each element holds its own position.
fn positions(device: &Device) -> Array {
    let array = Array::new(device, ArrayShape::LayeredImage, [4, 4, 2], Format::new(Channel::F32, 1)).unwrap();
    array.write(&Vec::from_iter((0..32u8).map(f32::from)), 0).unwrap();
    array
}

/// What a body that sees `t`, `s` and a `one` of type `T` leaves in `x`.
fn run(array: &Array, texture: &str, scalar: &str, body: &str) -> Result<f32> {
    let source = format!(
        "{}
         alias T = {scalar};
         const SPLAT = vec2<i32>(1);
         @group(0) @binding(0) var t: {texture};
         @group(0) @binding(1) var s: sampler;
         @group(0) @binding(2) var<storage, read_write> x: f32;
         @compute @workgroup_size(1) fn main() {{ let one = T(x); {body} }}",
        if scalar == "f16" { "enable f16;" } else { "" }
    );
    let mut x = [1.0];
    let mut args = vec![Arg::array("t", array), Arg::in_out("x", &mut x)];
    args.extend(body.contains(", s,").then(|| Arg::sampler("s", Sampler::default())));
    Kernel::new(array.device(), source.as_str())?.launch(1, &args)?;
    drop(args);
    Ok(x[0])
}

fn integers(device: &Device) -> impl Iterator<Item = &'static str> {
    let features = device.info().features;
    let groups = [(["i16", "u16"], features.f16), (["i32", "u32"], true), (["i64", "u64"], features.i64)];
    groups.into_iter().filter(|group| group.1).flat_map(|group| group.0)
}

#[test]
fn coordinates_and_levels_of_any_width_reach_the_same_element() {
    let calls = [
        ("textureLoad(t, vec2(one), 0, 0).x", 5.0),
        ("textureLoad(t, vec2(1, 2), 1, one - one).x", 25.0),
        ("f32(textureDimensions(t, one - one).x)", 4.0),
    ];
    each_device(|device| {
        for scalar in integers(device) {
            let array = positions(device);
            for (call, expected) in calls {
                assert_right_or_refused(run(&array, TEXTURE, scalar, &format!("x = {call};")), scalar, expected, call);
            }
            run(&array, STORAGE, scalar, "textureStore(t, vec2(one), 1, vec4(-x));").unwrap();
            assert_eq!(
                run(&array, TEXTURE, scalar, "x = textureLoad(t, vec2(one), 1, 0).x;").unwrap(),
                -1.0,
                "{scalar}"
            );
        }
    });
}

#[test]
fn other_operands_of_any_width_are_right_or_refused() {
    let with_integers = [
        "textureLoad(t, vec2(1), one, 0).x",
        "textureSampleLevel(t, s, vec2(0.375), one, 0.0).x",
        "textureGather(0, t, s, vec2(0.5), one).w",
    ];
    let with_floats = [
        "textureSampleLevel(t, s, vec2(one * 0.375), 1, 0.0).x",
        "textureSampleLevel(t, s, vec2(0.375), 1, one - one).x",
        "textureSampleGrad(t, s, vec2(0.375), 1, vec2(one - one), vec2(one - one)).x",
    ];
    each_device(|device| {
        let features = device.info().features;
        let floats = [("f16", features.f16), ("f32", true), ("f64", features.f64)].into_iter().filter(|pair| pair.1);
        for (scalar, calls) in
            integers(device).map(|scalar| (scalar, with_integers)).chain(floats.map(|pair| (pair.0, with_floats)))
        {
            let array = positions(device);
            for call in calls {
                assert_right_or_refused(run(&array, TEXTURE, scalar, &format!("x = {call};")), scalar, 21.0, call);
            }
            if calls == with_integers {
                let stored = run(&array, STORAGE, scalar, "textureStore(t, vec2(1), one, vec4(-x));");
                let loaded = stored.and_then(|_| run(&array, TEXTURE, "i32", "x = textureLoad(t, vec2(1), 1, 0).x;"));
                assert_right_or_refused(loaded, scalar, -1.0, "textureStore");
            }
        }
    });
}

/// WGSL itself has only the 32-bit forms.
#[track_caller]
fn assert_right_or_refused(outcome: Result<f32>, scalar: &str, expected: f32, call: &str) {
    match outcome {
        Ok(found) => assert_eq!(found, expected, "{scalar}: {call}"),
        Err(error) => assert!(error.status() == Status::Shader && !scalar.ends_with("32"), "{scalar}: {call}: {error}"),
    }
}

#[test]
fn a_wide_coordinate_does_not_wrap_round_into_the_array() {
    each_device(|device| {
        for scalar in integers(device).filter(|scalar| scalar.ends_with("64")) {
            let body = "x = textureLoad(t, vec2((one << 32) + one, one), 0, 0).x;";
            // It reads zero, or the element at the edge.
            assert!([0.0, 7.0].contains(&run(&positions(device), TEXTURE, scalar, body).unwrap()), "{scalar}");
        }
    });
}

#[test]
fn an_offset_may_be_any_constant_expression() {
    let offsets = [
        ("vec2(1)", 10.0),
        ("vec2(-1, 1)", 8.0),
        ("vec2i()", 5.0),
        ("SPLAT", 10.0),
        ("-SPLAT", 0.0),
        ("vec2(vec3(1).xy)", 10.0),
        ("vec2(SPLAT.x) * 2", 15.0),
        ("vec2i(vec2(1.5))", 10.0),
        ("array(SPLAT, vec2(2))[1]", 15.0),
        ("local", 10.0),
    ];
    each_device(|device| {
        let array = positions(device);
        for (offset, expected) in offsets {
            let body =
                format!("const local = vec2i(1); x = textureSampleLevel(t, s, vec2(0.375), 0, 0.0, {offset}).x;");
            assert_eq!(run(&array, TEXTURE, "i32", &body).unwrap(), expected, "{offset}");
        }
        assert_eq!(run(&array, TEXTURE, "i32", "x = textureGather(0, t, s, vec2(0.25), 0, vec2(1)).w;").unwrap(), 5.0);
    });
}

#[test]
fn an_offset_must_be_in_range() {
    each_device(|device| {
        let array = positions(device);
        let sample = |offset| {
            run(&array, TEXTURE, "i32", &format!("x = textureSampleLevel(t, s, vec2(0.375), 0, 0.0, {offset}).x;"))
        };
        sample("vec2(-8, 7)").unwrap();
        assert_refused(sample("vec2(0, 8)"), Status::Shader, &[":7:", "from -8 to 7", "has 8"]);
        assert_refused(sample("SPLAT * -9"), Status::Shader, &["has -9"]);
    });
}
