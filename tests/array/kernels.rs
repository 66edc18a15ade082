//! Loads and stores.

use emcompute::{Arg, Array, ArrayShape, Buffer, Channel, Device, Format, Grid, Kernel, Sequence, Status};

use crate::common::{Random, assert_refused, assert_same, each_device};
use crate::model::{
    DEPTH, Model, RGBA8, WORD, assert_close, can_copy_out, contents, dimension, formats, has_format, is_cube, is_gl,
    number, scalar, shapes,
};

/// The shape that a kernel declares to load or store an array's elements, and their coordinates.
fn indexing(shape: ArrayShape) -> (&'static str, &'static str) {
    match shape {
        ArrayShape::Line => ("1d", "id.x"),
        ArrayShape::Image => ("2d", "id.xy"),
        ArrayShape::Volume => ("3d", "id"),
        _ => ("2d_array", "id.xy, id.z"),
    }
}

fn over_elements(device: &Device, declarations: &str, body: &str) -> Kernel {
    let source = format!(
        "{declarations}
        @group(1) @binding(0) var<uniform> extent: vec3u;
        @compute @workgroup_size(4, 4) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = (id.z * extent.y + id.y) * extent.x + id.x;
            {body}
        }}"
    );
    Kernel::new(device, source.as_str()).unwrap()
}

/// What a kernel loads from each element, as words.
fn load(array: &Array) -> emcompute::Result<Vec<u32>> {
    let ((dimension, at), scalar) = (indexing(array.shape()), scalar(array.format()));
    let declarations = format!(
        "@group(0) @binding(0) var image: texture_{dimension}<{scalar}>;
        @group(0) @binding(1) var<storage, read_write> seen: array<vec4<{scalar}>>;"
    );
    let kernel = over_elements(array.device(), &declarations, &format!("seen[i] = textureLoad(image, {at}, 0);"));
    let (mut seen, extent) = (vec![0; array.element_count() as usize * 4], array.extent());
    kernel.launch(
        Grid::Threads(extent),
        &[Arg::array("image", array), Arg::output("seen", &mut seen).scalar(None), Arg::value("extent", &extent)],
    )?;
    Ok(seen)
}

#[track_caller]
fn assert_loads(array: &Array, model: &Model) {
    let seen: Vec<f64> = load(array).unwrap().into_iter().map(|word| number(model.format, word)).collect();
    // Texture units may convert normalized integers with less than full precision.
    assert_close(&seen, &model.texels(), if model.format.normalized { 1e-5 } else { 0.0 }, model);
}

fn storage_name(format: Format) -> String {
    let kind = match (format.channel, format.normalized) {
        (Channel::F32 | Channel::F16, _) => "float",
        (Channel::U8 | Channel::U16, true) => "unorm",
        (_, true) => "snorm",
        _ if scalar(format) == "u32" => "uint",
        _ => "sint",
    };
    format!(
        "{}{}{kind}",
        &"rgba"[..if format.channels == 3 { 4 } else { format.channels as usize }],
        format.size() * 8 / format.channels
    )
}

fn store(array: &Array, model: &Model) -> emcompute::Result<()> {
    let ((dimension, at), scalar) = (indexing(model.shape), scalar(model.format));
    let declarations = format!(
        "@group(0) @binding(0) var image: texture_storage_{dimension}<{}, write>;
        @group(0) @binding(1) var<storage, read> values: array<vec4<{scalar}>>;",
        storage_name(model.format)
    );
    let word = |value: f64| if scalar == "f32" { (value as f32).to_bits() } else { value as i64 as u32 };
    let values: Vec<u32> = model.texels().into_iter().map(word).collect();
    over_elements(array.device(), &declarations, &format!("textureStore(image, {at}, values[i]);")).launch(
        Grid::Threads(model.extent),
        &[Arg::array("image", array), Arg::input("values", &values).scalar(None), Arg::value("extent", &model.extent)],
    )
}

#[test]
fn every_format_loads_and_if_the_device_can_stores() {
    each_device(|device| {
        for format in formats().into_iter().filter(|&format| format != DEPTH && has_format(device, format)) {
            let model = Model::random(ArrayShape::Image, [65, 3, 1], format, &mut Random(3));
            assert_loads(&model.upload(device), &model);
            let array = model.blank(device);
            if !array.can_store() {
                assert!(format.channels < 4 || format.size() == 8 && format.normalized, "every device stores {format}");
                continue;
            }
            store(&array, &model).unwrap();
            assert_loads(&array, &model);
            if can_copy_out(device, model.shape, format) {
                assert_same(&contents(&array), &model.bytes, &model);
            }
        }
    });
}

#[test]
fn every_shape_loads_and_stores() {
    each_device(|device| {
        for (shape, extent) in shapes(device) {
            let model = Model::random(shape, extent, RGBA8, &mut Random(4));
            if is_gl(device) && is_cube(shape) {
                assert_refused(load(&model.upload(device)), Status::Layout, &["image", "cube"]);
                continue;
            }
            assert_loads(&model.upload(device), &model);
            let array = model.blank(device);
            if is_gl(device) && shape == ArrayShape::Volume {
                assert_refused(store(&array, &model), Status::Unsupported, &["`image`", "cannot store a 3D"]);
                continue;
            }
            store(&array, &model).unwrap();
            assert_same(&contents(&array), &model.bytes, &model);
        }
    });
}

#[test]
fn a_kernel_sees_an_arrays_size() {
    each_device(|device| {
        for (shape, extent) in shapes(device) {
            let size = match shape {
                ArrayShape::Line => "textureDimensions(image), 1, 1",
                ArrayShape::Image => "textureDimensions(image), 1",
                ArrayShape::Volume => "textureDimensions(image)",
                ArrayShape::Cube => "textureDimensions(image), 6",
                ArrayShape::LayeredCube => "textureDimensions(image), 6 * textureNumLayers(image)",
                _ => "textureDimensions(image), textureNumLayers(image)",
            };
            let declarations = format!(
                "@group(0) @binding(0) var image: texture_{}<f32>;
                @group(0) @binding(1) var<storage, read_write> size: vec3u;",
                dimension(shape)
            );
            let (array, mut seen) = (Array::new(device, shape, extent, RGBA8).unwrap(), [0_u32; 3]);
            let args = [Arg::array("image", &array), Arg::output("size", &mut seen), Arg::value("extent", &extent)];
            over_elements(device, &declarations, &format!("size = vec3u({size});")).launch(1, &args).unwrap();
            assert_eq!(seen, extent, "{array:?}");
        }
    });
}

const SOURCE_AND_TARGET: &str = "
    @group(0) @binding(0) var before: texture_2d<u32>;
    @group(0) @binding(1) var after: texture_storage_2d<r32uint, write>;";

fn counting(device: &Device, extent: [u32; 3]) -> (Array, Vec<u32>) {
    let (array, words) = (Array::new(device, ArrayShape::Image, extent, WORD).unwrap(), 0..extent[0] * extent[1]);
    let words: Vec<u32> = words.collect();
    array.write(&words, 0).unwrap();
    (array, words)
}

#[test]
fn one_array_as_input_and_output_is_read_as_it_was_before_each_run() {
    each_device(|device| {
        let body = "textureStore(after, id.xy, textureLoad(before, extent.xy - 1 - id.xy, 0) + 1);";
        let (flip, extent) = (over_elements(device, SOURCE_AND_TARGET, body), [65, 33, 1]);
        let (array, words) = counting(device, extent);
        let args = [Arg::array("before", &array), Arg::array("after", &array), Arg::value("extent", &extent)];
        flip.launch(Grid::Threads(extent), &args).unwrap();
        let mut sequence = Sequence::new(device);
        sequence.add_launch(&flip, Grid::Threads(extent), &args).unwrap();
        sequence.run(4).unwrap();
        let expected: Vec<u32> = words.iter().rev().map(|word| word + 5).collect();
        assert_same(&contents(&array), bytemuck::cast_slice(&expected), "five flips");
    });
}

#[test]
fn one_array_can_be_read_as_a_texture_and_as_a_storage_texture_at_once() {
    each_device(|device| {
        let declarations = "
            @group(0) @binding(0) var plain: texture_2d<u32>;
            @group(0) @binding(1) var stored: texture_storage_2d<r32uint, read>;
            @group(0) @binding(2) var<storage, read_write> sums: array<u32>;";
        let body = "sums[i] = textureLoad(plain, id.xy, 0).x + textureLoad(stored, id.xy).x;";
        let (extent, mut sums) = ([10, 10, 1], [0_u32; 100]);
        let (array, _) = counting(device, extent);
        let args = [
            Arg::array("plain", &array),
            Arg::array("stored", &array),
            Arg::output("sums", &mut sums),
            Arg::value("extent", &extent),
        ];
        over_elements(device, declarations, body).launch(Grid::Threads(extent), &args).unwrap();
        assert_eq!(sums, std::array::from_fn(|i| 2 * i as u32));
    });
}

#[test]
fn a_sequence_mixes_arrays_with_buffers_and_keeps_them_alive() {
    each_device(|device| {
        let declarations = "
            @group(0) @binding(0) var image: texture_storage_2d<r32uint, read_write>;
            @group(0) @binding(1) var<storage, read_write> sums: array<u32>;";
        let body = "let old = textureLoad(image, id.xy); sums[i] += old.x; textureStore(image, id.xy, old + 1);";
        let double = "@group(0) @binding(0) var<storage, read_write> sums: array<u32>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) { sums[id.x] *= 2; }";
        let (extent, sums, mut sequence) = ([10, 10, 1], Buffer::zeroed(device, 400).unwrap(), Sequence::new(device));
        let (array, words) = counting(device, extent);
        {
            let args = [Arg::array("image", &array), Arg::buffer("sums", &sums), Arg::value("extent", &extent)];
            sequence.add_launch(&over_elements(device, declarations, body), Grid::Threads(extent), &args).unwrap();
        }
        sequence.add_launch(&Kernel::new(device, double).unwrap(), 100, &[Arg::buffer("sums", &sums)]).unwrap();
        drop(array);
        sequence.run(20).unwrap();
        let expected: Vec<u32> = words.iter().map(|word| (0..20).fold(0, |sum, run| (sum + word + run) * 2)).collect();
        assert_same(&sums.to_vec::<u32>().unwrap(), &expected, "the sums");
    });
}

#[test]
fn a_store_outside_an_array_changes_nothing() {
    each_device(|device| {
        let body = "textureStore(after, id.xy + select(vec2u(0, extent.y), vec2u(1 << 30, 0), i % 2 == 0), vec4u(7));";
        let (array, words) = counting(device, [10, 10, 1]);
        let args = [Arg::array("after", &array), Arg::value("extent", &[10_u32, 10, 1])];
        over_elements(device, SOURCE_AND_TARGET, body).launch(Grid::Threads([10, 10, 1]), &args).unwrap();
        assert_same(&contents(&array), bytemuck::cast_slice(&words), "the array");
    });
}

#[test]
fn a_table_serves_host_data_that_is_streamed() {
    each_device(|device| {
        let source = "
            @group(0) @binding(0) var table: texture_2d<u32>;
            @group(0) @binding(1) var<storage, read_write> data: array<u32>;
            @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {
                data[id.x] = textureLoad(table, vec2u(data[id.x] % 10, 3), 0).x;
            }";
        let mut data = Random(5).words(1_500_000);
        let expected: Vec<u32> = data.iter().map(|word| 30 + word % 10).collect();
        let (table, count) = (counting(device, [10, 10, 1]).0, data.len() as u32);
        let args = [Arg::array("table", &table), Arg::in_out("data", &mut data)];
        Kernel::new(device, source).unwrap().launch(count, &args).unwrap();
        assert_same(&data, &expected, "the data");
    });
}
