//! Each refusal names its cause.

use emcompute::{
    Arg, Array, ArrayShape, Buffer, Channel, Compare, Device, Format, Kernel, Result, Role, Sampler, Status,
};

use crate::common::{assert_refused, devices, each_device, each_own_device, executors, open};
use crate::model::{DEPTH, RGBA8, WORD, contents, exists, is_gl};

fn make(shape: ArrayShape, extent: [u32; 3], format: Format) -> Result<Array> {
    Array::new(&devices()[0], shape, extent, format)
}

fn image(format: Format) -> Array {
    make(ArrayShape::Image, [10, 10, 1], format).unwrap()
}

/// Launches a kernel that declares `t` and `s`, and uses them as `body` does.
fn launch_on(device: &Device, [texture, sampler]: [&str; 2], body: &str, args: &[Arg<'_>]) -> Result<()> {
    let source = format!(
        "@group(0) @binding(0) var t: {texture}; @group(0) @binding(1) var s: {sampler};
        @group(0) @binding(2) var<storage, read_write> data: vec4f;
        @compute @workgroup_size(1) fn main() {{ {body}; }}"
    );
    Kernel::new(device, source.as_str())?.launch(1, args)
}

fn bind(texture: &str, arg: Arg<'_>) -> Result<()> {
    launch_on(&devices()[0], [texture, "sampler"], "_ = textureDimensions(t)", &[arg])
}

#[test]
fn a_zero_extent() {
    assert_refused(make(ArrayShape::Image, [0, 4, 1], RGBA8), Status::InvalidArgument, &["width", "zero"]);
    assert_refused(make(ArrayShape::Volume, [4, 4, 0], RGBA8), Status::InvalidArgument, &["depth", "zero"]);
    assert_eq!(make(ArrayShape::Cube, [4, 4, 0], RGBA8).unwrap().extent(), [4, 4, 6]);
}

#[test]
fn an_oversized_extent() {
    each_device(|device| {
        let limits = device.info().limits;
        for (shape, axis, most) in [
            (ArrayShape::Line, 0, limits.array_extent_1d),
            (ArrayShape::Image, 1, limits.array_extent_2d),
            (ArrayShape::Volume, 2, limits.array_extent_3d),
            (ArrayShape::LayeredImage, 2, limits.array_layers),
        ] {
            if !exists(device, shape, WORD) {
                continue;
            }
            let sized =
                |size| Array::new(device, shape, std::array::from_fn(|at| if at == axis { size } else { 1 }), WORD);
            assert_refused(sized(most + 1), Status::Unsupported, &[&(most + 1).to_string(), &most.to_string()]);
            let (longest, words) = (sized(most).unwrap(), Vec::from_iter(0..most));
            longest.write(&words, 0).unwrap();
            assert!(contents(&longest) == bytemuck::cast_slice::<u32, u8>(&words), "{longest:?}");
        }
    });
}

#[test]
fn more_bytes_than_the_device_can_hold() {
    each_own_device(
        |_| (),
        |device| {
            let huge = Array::new(device, ArrayShape::LayeredImage, [8192, 8192, 256], Format::new(Channel::F32, 4));
            if is_gl(device) || device.info().software {
                assert_refused(huge, Status::Unsupported, &["274877906944", "1073741824"]);
            } else {
                assert_refused(huge, Status::OutOfMemory, &[]);
            }
            assert_eq!(contents(&Array::new(device, ArrayShape::Image, [1; 3], WORD).unwrap()), [0; 4]);
        },
    );
}

#[test]
fn an_axis_that_the_shape_lacks() {
    assert_refused(make(ArrayShape::Line, [4, 2, 1], RGBA8), Status::InvalidArgument, &["height", "1D", "not 2"]);
}

#[test]
fn a_cube_that_is_not_square() {
    assert_refused(make(ArrayShape::Cube, [4, 5, 6], RGBA8), Status::InvalidArgument, &["square", "4 by 5"]);
}

#[test]
fn part_of_a_cube() {
    assert_refused(make(ArrayShape::LayeredCube, [4, 4, 8], RGBA8), Status::InvalidArgument, &["multiple of 6", "8"]);
}

#[test]
fn a_format_that_does_not_exist() {
    for (format, word) in [
        (Format::new(Channel::U8, 5), "not 5"),
        (Format::normalized(Channel::U32, 1), "normalized"),
        (Format::new(Channel::Depth16, 2), "one channel"),
    ] {
        assert_refused(make(ArrayShape::Image, [4, 4, 1], format), Status::InvalidArgument, &[word]);
    }
}

#[test]
fn a_volume_of_depths() {
    assert_refused(make(ArrayShape::Volume, [4; 3], DEPTH), Status::InvalidArgument, &["depth", "3D"]);
}

#[test]
fn what_a_baseline_device_cannot_hold_store_or_filter() {
    each_own_device(
        |options| options.config.baseline = true,
        |device| {
            let make = |format| Array::new(device, ArrayShape::Image, [4, 4, 1], format);
            assert_refused(make(Format::normalized(Channel::U16, 1)), Status::Unsupported, &["normalized u16"]);
            let (bytes, floats) =
                (make(Format::new(Channel::U8, 1)).unwrap(), make(Format::new(Channel::F32, 1)).unwrap());
            assert!(!bytes.can_store() && !floats.can_filter());
            let types = ["texture_storage_2d<r8uint, write>", "sampler"];
            let stored = launch_on(device, types, "textureStore(t, vec2(0), vec4u())", &[Arg::array("t", &bytes)]);
            assert_refused(stored, Status::Unsupported, &["storage", "R8Uint"]);
            let args = [Arg::array("t", &floats), Arg::sampler("s", Sampler { linear: true, ..Sampler::default() })];
            let sampled =
                launch_on(device, ["texture_2d<f32>", "sampler"], "_ = textureSampleLevel(t, s, vec2f(), 0)", &args);
            assert_refused(sampled, Status::Unsupported, &["`s`", "`t`", "cannot filter", "f32"]);
        },
    );
}

#[test]
fn a_wrong_byte_count() {
    let array = image(RGBA8);
    assert_refused(array.write(&[1_u8; 399], 0), Status::Layout, &["399", "400"]);
    assert_refused(array.read(&mut [0_u8; 401], 0), Status::Layout, &["401", "400"]);
    assert_refused(array.write(&[1_u8; 400], 44), Status::Layout, &["400", "436"]);
    assert_refused(array.copy_from_buffer(&Buffer::zeroed(array.device(), 300).unwrap(), 0), Status::Layout, &["300"]);
    assert_refused(array.fill(&1_u8), Status::Layout, &["1 bytes", "4"]);
    assert_eq!(contents(&array), [0; 400]);
}

#[test]
fn a_pitch_shorter_than_a_row() {
    assert_refused(image(RGBA8).write(&[0_u8; 400], 39), Status::Layout, &["39", "40"]);
}

/// This is what C makes of the negative pitch of a bottom-up picture.
#[test]
fn a_pitch_that_overflows() {
    assert_refused(image(RGBA8).read(&mut [0_u8; 400], (-40_i64).cast_unsigned()), Status::Layout, &["400"]);
}

#[test]
fn a_region_outside_the_array() {
    assert_refused(image(RGBA8).region([8, 0, 0], [3, 1, 1]), Status::OutOfRange, &["[8, 0, 0]", "[10, 10, 1]"]);
    assert_refused(image(RGBA8).region([u32::MAX, 0, 0], [2, 1, 1]), Status::OutOfRange, &[]);
    image(RGBA8).region([10, 0, 0], [0, 10, 1]).unwrap().write::<u8>(&[], 0).unwrap();
}

#[test]
fn a_copy_between_unlike_arrays() {
    let array = image(RGBA8);
    assert_refused(array.copy_from(&array.region([0; 3], [9, 10, 1]).unwrap()), Status::OutOfRange, &["extents"]);
    assert_refused(array.copy_from(&image(Format::new(Channel::U8, 2))), Status::Layout, &["2 x u8"]);
}

#[test]
fn what_opengl_lacks() {
    each_device(|device| {
        for (shape, format, word) in [(ArrayShape::Image, DEPTH, "depth"), (ArrayShape::Line, RGBA8, "height 1")] {
            let outcome = Array::new(device, shape, [4, 1, 1], format);
            if is_gl(device) {
                assert_refused(outcome, Status::Unsupported, &["OpenGL", word])
            } else {
                assert!(outcome.is_ok())
            }
        }
    });
}

#[test]
fn another_devices_objects() {
    let other = open(&executors()[0]);
    let foreign = Array::new(&other, ArrayShape::Image, [10, 10, 1], RGBA8).unwrap();
    let buffer = Buffer::zeroed(&other, 400).unwrap();
    let array = image(RGBA8);
    for outcome in [
        array.copy_from(&foreign),
        array.copy_to_buffer(&buffer, 0),
        bind("texture_2d<f32>", Arg::array("t", &foreign)),
    ] {
        assert_refused(outcome, Status::InvalidHandle, &["another device"]);
    }
}

#[test]
fn another_shape_than_is_declared() {
    assert_refused(bind("texture_3d<f32>", Arg::array("t", &image(RGBA8))), Status::Layout, &["`t`", "3D", "2D"]);
}

#[test]
fn another_type_than_is_declared() {
    for (texture, format, word) in [
        ("texture_2d<f32>", Format::new(Channel::U8, 4), "normalized"),
        ("texture_2d<u32>", RGBA8, "not made normalized"),
        ("texture_2d<i32>", WORD, "u32"),
        ("texture_2d<f32>", DEPTH, "depth texture"),
        ("texture_storage_2d<rgba8unorm, write>", WORD, "4 x normalized u8"),
    ] {
        assert_refused(bind(texture, Arg::array("t", &image(format))), Status::Layout, &["`t`", word]);
    }
}

#[test]
fn another_kind_of_argument_than_is_declared() {
    let (array, device) = (image(RGBA8), &devices()[0]);
    let compares = Sampler { compare: Compare::Less, ..Sampler::default() };
    let sampling = |arg| {
        let body = "_ = textureSampleLevel(t, s, vec2f(), 0)";
        launch_on(device, ["texture_2d<f32>", "sampler"], body, &[Arg::array("t", &array), arg])
    };
    for (outcome, word) in [
        (bind("texture_2d<f32>", Arg::input("t", &[0_u8; 400])), "an array"),
        (bind("texture_2d<f32>", Arg::array("t", &array).role(Role::Input)), "no role"),
        (bind("texture_2d<f32>", Arg::array("t", &array.region([0; 3], [1; 3]).unwrap())), "whole array"),
        (sampling(Arg::sampler("s", compares)), "no comparison"),
        (launch_on(device, ["texture_2d<f32>", "sampler"], "data = vec4f()", &[Arg::array("data", &array)]), "buffer"),
    ] {
        assert_refused(outcome, Status::InvalidArgument, &[word]);
    }
}

#[test]
fn one_array_as_two_outputs() {
    let (array, texture) = (image(WORD), "texture_storage_2d<r32uint, write>");
    let body = "textureStore(t, vec2(0), vec4u(1)); textureStore(s, vec2(0), vec4u(2))";
    let outcome = launch_on(array.device(), [texture; 2], body, &[Arg::array("t", &array), Arg::array("s", &array)]);
    assert_refused(outcome, Status::InvalidArgument, &["writes to both"]);
}

#[test]
fn a_texture_that_no_array_fits() {
    let outcome = bind("texture_multisampled_2d<f32>", Arg::array("t", &image(RGBA8)));
    assert_refused(outcome, Status::Unsupported, &["`t`", "no array"]);
}

#[test]
fn more_textures_than_the_device_binds() {
    let each = |text: fn(u32) -> String| (0..70).map(text).collect::<String>();
    let source = format!(
        "@group(1) @binding(0) var s: sampler; {} @compute @workgroup_size(1) fn main() {{ {} }}",
        each(|at| format!("@group(0) @binding({at}) var t{at}: texture_2d<f32>;")),
        each(|at| format!("_ = textureSampleLevel(t{at}, s, vec2f(), 0);"))
    );
    assert_refused(Kernel::new(&devices()[0], source.as_str()), Status::Unsupported, &[]);
}
