//! Sampling, gathering and comparing.

use emcompute::{Address, Arg, Array, ArrayShape, Channel, Compare, Device, Format, Kernel, Result, Sampler, Status};

use crate::common::{Random, assert_refused, each_device};
use crate::model::{
    DEPTH, Model, RGBA8, SHAPES, assert_close, can_sample, dimension, exists, formats, has_format, is_cube, is_gl,
    number, scalar, shapes,
};

/// GPUs filter with 8-bit weights, along up to three axes, over values that span up to 2.
const FILTER_ERROR: f64 = 6.0 / 256.0;
const ADDRESSES: [Address; 3] = [Address::Clamp, Address::Repeat, Address::Mirror];

/// A place in units of elements. Along layers and faces it is a whole number.
type Point = [f64; 3];

fn filtered_axes(shape: ArrayShape) -> usize {
    match shape {
        ArrayShape::Line => 1,
        ArrayShape::Volume => 3,
        _ => 2,
    }
}

/// Points keep clear of the edges and centres of elements, where rounding picks the neighbour.
fn points(model: &Model) -> Vec<Point> {
    let mut random = Random(6);
    let mut along = |axis: usize| {
        let (size, fraction) = (model.extent[axis] as usize, random.pick(&[0.11, 0.23, 0.37, 0.61, 0.79, 0.93]));
        if axis >= filtered_axes(model.shape) {
            random.below(size) as f64
        } else if is_cube(model.shape) {
            (1 + random.below(size - 2)) as f64 + fraction
        } else {
            random.below(5 * size) as f64 - 2.0 * size as f64 + fraction
        }
    };
    (0..200).map(|_| std::array::from_fn(&mut along)).collect()
}

/// Three coordinates and a layer.
fn coordinates(model: &Model, point: Point) -> [f32; 4] {
    let [u, v, w] = std::array::from_fn(|axis| (point[axis] / f64::from(model.extent[axis])) as f32);
    if !is_cube(model.shape) {
        return [u, v, w, point[2] as f32];
    }
    let (s, t, face) = (2.0 * u - 1.0, 2.0 * v - 1.0, point[2] as usize);
    let [x, y, z] = [[1.0, -t, -s], [-1.0, -t, s], [s, 1.0, t], [s, -1.0, -t], [s, -t, 1.0], [-s, -t, -1.0]][face % 6];
    [x, y, z, (face / 6) as f32]
}

fn element(model: &Model, sampler: Sampler, point: Point) -> [f64; 4] {
    model.texel(std::array::from_fn(|axis| {
        let (index, size) = (point[axis].floor() as i64, i64::from(model.extent[axis]));
        let doubled = index.rem_euclid(2 * size);
        (match sampler.address[axis] {
            Address::Clamp => index.clamp(0, size - 1),
            Address::Repeat => index.rem_euclid(size),
            Address::Mirror => doubled.min(2 * size - 1 - doubled),
        }) as u32
    }))
}

/// Filters `value` of each element round a point.
fn filter(model: &Model, sampler: Sampler, point: Point, value: impl Fn([f64; 4]) -> f64) -> f64 {
    let axes = if sampler.linear { filtered_axes(model.shape) } else { 0 };
    let weighted = |corner: usize| {
        let (mut at, mut weight) = (point, 1.0);
        for (axis, at) in at.iter_mut().enumerate().take(axes) {
            let (low, step) = ((*at - 0.5).floor(), (corner >> axis & 1) as f64);
            weight *= 1.0 - (*at - 0.5 - low - step).abs();
            *at = low + step;
        }
        weight * value(element(model, sampler, at))
    };
    (0..1 << axes).map(weighted).sum()
}

/// The four elements that a gather gives, in its order.
fn footprint(model: &Model, sampler: Sampler, [x, y, z]: Point) -> [[f64; 4]; 4] {
    [[-0.5, 0.5], [0.5, 0.5], [0.5, -0.5], [-0.5, -0.5]].map(|[dx, dy]| element(model, sampler, [x + dx, y + dy, z]))
}

/// A kernel that evaluates `call`, in which `AT` stands for the coordinates, at many points.
struct Probe {
    kernel: Kernel,
    array: Array,
}

impl Probe {
    fn new(array: Array, call: &str) -> Result<Self> {
        let (shape, scalar) = (array.shape(), scalar(array.format()));
        let texture = match array.format() {
            DEPTH => format!("texture_depth_{}", dimension(shape)),
            _ => format!("texture_{}<{scalar}>", dimension(shape)),
        };
        let sampler = if call.contains("Compare") { "sampler_comparison" } else { "sampler" };
        let at = match shape {
            ArrayShape::Line => "p.x",
            ArrayShape::Image => "p.xy",
            ArrayShape::Volume | ArrayShape::Cube => "p.xyz",
            ArrayShape::LayeredLine | ArrayShape::LayeredImage => "p.xy, i32(p.w)",
            ArrayShape::LayeredCube => "p.xyz, i32(p.w)",
        };
        let source = format!(
            "@group(0) @binding(0) var t: {texture};
            @group(0) @binding(1) var s: {sampler};
            @group(0) @binding(2) var<storage, read> points: array<vec4f>;
            @group(0) @binding(3) var<storage, read_write> seen: array<vec4<{scalar}>>;
            @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {{
                let p = points[id.x];
                seen[id.x] = vec4<{scalar}>({});
            }}",
            call.replace("AT", at)
        );
        Ok(Self { kernel: Kernel::new(array.device(), source.as_str())?, array })
    }

    fn at(&self, sampler: Sampler, coordinates: &[[f32; 4]]) -> Result<Vec<f64>> {
        let mut seen = vec![0_u32; coordinates.len() * 4];
        let args = [
            Arg::array("t", &self.array),
            Arg::sampler("s", sampler),
            Arg::input("points", coordinates),
            Arg::output("seen", &mut seen).scalar(None),
        ];
        self.kernel.launch(coordinates.len() as u32, &args)?;
        Ok(seen.into_iter().map(|word| number(self.array.format(), word)).collect())
    }

    #[track_caller]
    fn check(&self, model: &Model, sampler: Sampler, expected: impl Fn(Point) -> [f64; 4]) {
        let points = points(model);
        let seen = self.at(sampler, &points.iter().map(|&point| coordinates(model, point)).collect::<Vec<_>>());
        let expected: Vec<f64> = points.into_iter().flat_map(expected).collect();
        let tolerance = if sampler.linear { FILTER_ERROR } else { 2e-5 };
        assert_close(&seen.unwrap(), &expected, tolerance, format_args!("{model} with {sampler:?}"));
    }

    #[track_caller]
    fn check_samples(&self, model: &Model, sampler: Sampler) {
        self.check(model, sampler, |point| [0, 1, 2, 3].map(|at| filter(model, sampler, point, |texel| texel[at])));
    }
}

/// Each mode on each axis, with the axes differing.
fn samplers(linear: bool) -> [Sampler; 3] {
    [0, 1, 2].map(|first| Sampler {
        linear,
        address: [0, 1, 2].map(|axis| ADDRESSES[(first + axis) % 3]),
        compare: Compare::None,
    })
}

const SAMPLE: &str = "textureSampleLevel(t, s, AT, 0.0)";

#[test]
fn every_shape_is_sampled_with_each_filter_and_address_mode() {
    each_device(|device| {
        for (shape, extent) in shapes(device).filter(|&(shape, _)| can_sample(device, shape)) {
            let model = Model::random(shape, extent, RGBA8, &mut Random(7));
            let probe = Probe::new(model.upload(device), SAMPLE).unwrap();
            [false, true].into_iter().flat_map(samplers).for_each(|sampler| probe.check_samples(&model, sampler));
        }
    });
}

#[test]
fn every_float_format_is_filtered_or_refused() {
    each_device(|device| {
        let floats = formats().into_iter().filter(|&format| scalar(format) == "f32" && format != DEPTH);
        for format in floats.filter(|&format| has_format(device, format)) {
            let model = Model::random(ArrayShape::Image, [10, 10, 1], format, &mut Random(8));
            let (probe, linear) = (Probe::new(model.upload(device), SAMPLE).unwrap(), samplers(true)[1]);
            if probe.array.can_filter() {
                probe.check_samples(&model, linear);
            } else {
                assert!(
                    format.channel != Channel::F16 && format.size() > format.channels,
                    "all devices filter {format}"
                );
                assert_refused(probe.at(linear, &[[0.0; 4]]), Status::Unsupported, &["cannot filter"]);
            }
        }
    });
}

#[test]
fn filtering_blends_the_faces_of_a_cube_at_their_edges() {
    each_device(|device| {
        let cube = Array::new(device, ArrayShape::Cube, [4, 4, 6], RGBA8).unwrap();
        cube.region([0; 3], [4, 4, 1]).unwrap().fill(&[255_u8; 4]).unwrap();
        if !can_sample(device, ArrayShape::Cube) {
            return assert_refused(Probe::new(cube, SAMPLE), Status::Unsupported, &["`t`", "texture_2d_array"]);
        }
        let seen = Probe::new(cube, SAMPLE).unwrap().at(samplers(true)[0], &[[1.0, 0.999, 0.0, 0.0]]).unwrap();
        assert_close(&seen, &[0.5; 4], FILTER_ERROR, "the edge between +x and +y");
    });
}

/// One size of each shape that has a gather or a comparison.
fn flat_shapes(device: &Device, format: Format) -> impl Iterator<Item = Model> {
    let chosen = [2, 8, 11, 12, 14].map(|index| SHAPES[index]).into_iter();
    chosen
        .filter(move |&(shape, _)| exists(device, shape, format) && can_sample(device, shape))
        .map(move |(shape, extent)| Model::random(shape, extent, format, &mut Random(9)))
}

#[test]
fn a_gather_gives_one_channel_of_four_elements() {
    each_device(|device| {
        for model in [RGBA8, Format::new(Channel::I16, 2)].into_iter().flat_map(|format| flat_shapes(device, format)) {
            let probe = Probe::new(model.upload(device), "textureGather(1, t, s, AT)").unwrap();
            for sampler in samplers(false) {
                probe.check(&model, sampler, |point| footprint(&model, sampler, point).map(|texel| texel[1]));
            }
        }
    });
}

#[test]
fn a_comparison_sampler_tests_each_depth_before_it_filters() {
    type Test = fn(&f64, &f64) -> bool;
    let tests: [(Compare, Test); 6] = [
        (Compare::Less, f64::lt),
        (Compare::LessEqual, f64::le),
        (Compare::Greater, f64::gt),
        (Compare::GreaterEqual, f64::ge),
        (Compare::Equal, f64::eq),
        (Compare::NotEqual, f64::ne),
    ];
    each_device(|device| {
        for mut model in flat_shapes(device, DEPTH) {
            // Only 0 and 1 are exact both as floats and as depths, so each reference meets equal ones.
            model.bytes = model
                .bytes
                .chunks(2)
                .flat_map(|depth| [[0, 0], [255, 255], [0, 64], [0, 192]][depth[0] as usize % 4])
                .collect();
            let array = model.upload(device);
            for (reference, chosen) in [(1.0, &tests[..]), (0.0, &tests[..]), (0.5, &tests[..1])] {
                let probe = |function: &str| {
                    Probe::new(array.clone(), &format!("{function}(t, s, AT, {reference:?})")).unwrap()
                };
                if reference != 0.5 && model.shape != ArrayShape::Image {
                    continue;
                }
                let (sample, gather) = (probe("textureSampleCompareLevel"), probe("textureGatherCompare"));
                for (&(compare, test), linear) in chosen.iter().flat_map(|test| [(test, false), (test, true)]) {
                    let sampler = Sampler { compare, ..samplers(linear)[1] };
                    let passes = |texel: [f64; 4]| f64::from(u8::from(test(&reference, &texel[0])));
                    sample.check(&model, sampler, |point| [filter(&model, sampler, point, passes); 4]);
                    gather.check(&model, sampler, |point| footprint(&model, sampler, point).map(passes));
                }
            }
        }
    });
}

#[test]
fn depths_are_read_as_numbers() {
    each_device(|device| {
        for model in flat_shapes(device, DEPTH) {
            let (sampler, probe) = (samplers(false)[0], |call| Probe::new(model.upload(device), call).unwrap());
            probe("textureSampleLevel(t, s, AT, 0)").check(&model, sampler, |at| [element(&model, sampler, at)[0]; 4]);
            probe("textureGather(t, s, AT)")
                .check(&model, sampler, |at| footprint(&model, sampler, at).map(|texel| texel[0]));
        }
    });
}

#[test]
fn one_texture_takes_two_samplers_except_on_opengl() {
    let source = "
        @group(0) @binding(0) var t: texture_2d<f32>;
        @group(0) @binding(1) var near: sampler;
        @group(0) @binding(2) var blend: sampler;
        @group(0) @binding(3) var<storage, read_write> seen: vec2f;
        @compute @workgroup_size(1) fn main() {
            seen = vec2(textureSampleLevel(t, near, vec2(0.625), 0.0).x, textureSampleLevel(t, blend, vec2(0.625), 0.0).x);
        }";
    each_device(|device| {
        let array = Array::new(device, ArrayShape::Image, [2, 1, 1], Format::normalized(Channel::U8, 1)).unwrap();
        array.write(&[0_u8, 255], 0).unwrap();
        let mut seen = [0.0_f32; 2];
        let outcome = Kernel::new(device, source).and_then(|kernel| {
            let [near, blend] =
                [("near", false), ("blend", true)].map(|(name, linear)| Arg::sampler(name, samplers(linear)[0]));
            kernel.launch(1, &[Arg::array("t", &array), near, blend, Arg::output("seen", &mut seen)])
        });
        if is_gl(device) {
            return assert_refused(outcome, Status::Unsupported, &["multiple samplers"]);
        }
        outcome.unwrap();
        assert_close(&seen.map(f64::from), &[1.0, 0.75], FILTER_ERROR, "both samples");
    });
}
