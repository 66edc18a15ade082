//! Generated types, laid out here by WGSL's rules, against reflection and what kernels read and write.

use std::fmt::Write;

use emcompute::{Arg, Backend, Device, Kernel, Reflection, Shape, Status};

use crate::common::{Random, assert_refused, assert_same, devices, each_device, seeds};
use crate::source;

/// A type's name and width.
type Number = (&'static str, usize);

#[derive(Clone)]
struct Type {
    name: String,
    alignment: usize,
    size: usize,
    /// The way to each number in it, with its offset.
    numbers: Vec<(String, usize, Number)>,
}

impl Type {
    fn number(number: Number) -> Self {
        Self { name: number.0.into(), alignment: number.1, size: number.1, numbers: vec![(String::new(), 0, number)] }
    }

    fn at(&self, step: &str, start: usize) -> Vec<(String, usize, Number)> {
        self.numbers.iter().map(|(path, offset, number)| (format!("{step}{path}"), start + offset, *number)).collect()
    }

    fn repeated(&self, name: String, count: usize) -> Self {
        let stride = self.size.next_multiple_of(self.alignment);
        let numbers = (0..count).flat_map(|index| self.at(&format!("[{index}]"), index * stride)).collect();
        Self { name, alignment: self.alignment, size: count * stride, numbers }
    }

    fn vector(number: Number, count: usize) -> Self {
        let alignment = number.1 * if count == 2 { 2 } else { 4 };
        Self { alignment, ..Self::number(number).repeated(format!("vec{count}<{}>", number.0), count) }
    }
}

struct Generator {
    random: Random,
    numbers: Vec<Number>,
    /// In a uniform, arrays and structs lie at multiples of 16, and so do the elements of arrays.
    is_uniform: bool,
    has_attributes: bool,
    declarations: String,
}

impl Generator {
    fn declare(&mut self, declaration: impl Fn(&str) -> String) -> String {
        let name = format!("T{}", self.declarations.len());
        self.declarations += &declaration(&name);
        name
    }

    fn attribute(&mut self, name: &str, value: usize) -> String {
        let expression = match self.random.below(4) {
            0 => self.declare(|constant| format!("const {constant} = {value}u;\n")),
            1 => format!("(1 + 1) * {value} /* ) */ / max(2, 1),"),
            _ => value.to_string(),
        };
        format!("@{name}({expression}) ")
    }

    /// With whether it is an array or a struct.
    fn any(&mut self, depth: u32) -> (Type, bool) {
        let (number, count) = (self.random.pick(&self.numbers), 2 + self.random.below(3));
        match self.random.below(if depth < 3 { 8 } else { 4 }) {
            // Vulkan's validation wants a matrix in a uniform aligned to 16, which one of `f16` need not be.
            0 if number.0.starts_with('f') && !(self.is_uniform && number.0 == "f16") => {
                let rows = 2 + self.random.below(3);
                (Type::vector(number, rows).repeated(format!("mat{count}x{rows}<{}>", number.0), count), false)
            }
            1 => (Type::vector(number, count), false),
            0..4 => (Type::number(number), false),
            4 | 5 => {
                let (element, _) = self.any(depth + 1);
                if self.is_uniform && element.size.next_multiple_of(element.alignment) % 16 != 0 {
                    return (Type::vector(number, count), false);
                }
                let name = self.declare(|name| format!("alias {name} = array<{}, {}>;\n", element.name, count - 1));
                (element.repeated(name, count - 1), true)
            }
            _ => (self.structure(depth + 1), true),
        }
    }

    fn structure(&mut self, depth: u32) -> Type {
        let mut whole = Type { name: String::new(), alignment: 1, size: 0, numbers: Vec::new() };
        let mut members = String::new();
        for position in 0..1 + self.random.below(3) + usize::from(depth == 0) {
            let (member, is_composite) = self.any(depth);
            let least = if self.is_uniform && is_composite { 16 } else { 1 };
            let (mut alignment, mut size) = (member.alignment.max(least), member.size.next_multiple_of(least));
            if self.has_attributes {
                alignment <<= self.random.pick(&[0, 0, 1, 3]);
                size += self.random.pick(&[0, 0, 0, 4, 20]);
            }
            for (name, value, plain) in [("align", alignment, member.alignment), ("size", size, member.size)] {
                if value != plain {
                    members += &self.attribute(name, value);
                }
            }
            write!(members, "m{position}: {}, ", member.name).unwrap();
            let offset = whole.size.next_multiple_of(alignment);
            whole.numbers.extend(member.at(&format!(".m{position}"), offset));
            (whole.size, whole.alignment) = (offset + size, whole.alignment.max(alignment));
        }
        let name = self.declare(|name| format!("struct {name} {{ {members}}}\n"));
        Type { name, size: whole.size.next_multiple_of(whole.alignment), ..whole }
    }
}

fn reflected_offsets(kernel: &Reflection, ty: usize, start: u32) -> Vec<u32> {
    let run = |start: u32, count: u32, width: u32| (0..count).map(move |index| start + index * width);
    match kernel.types[ty].shape {
        Shape::Scalar(_) => vec![start],
        Shape::Vector { scalar, count } => run(start, count, scalar.size()).collect(),
        Shape::Matrix { scalar, columns, rows, stride } => {
            run(start, columns, stride).flat_map(|column| run(column, rows, scalar.size())).collect()
        }
        Shape::Array { element, count, stride } => {
            run(start, count.unwrap(), stride).flat_map(|start| reflected_offsets(kernel, element, start)).collect()
        }
        Shape::Struct(ref members) => {
            members.iter().flat_map(|member| reflected_offsets(kernel, member.ty, start + member.offset)).collect()
        }
        Shape::Opaque => panic!("the type has a layout"),
    }
}

fn put(bytes: &mut [u8], offset: usize, (name, width): Number, value: u16) {
    let encoded = match name {
        "f16" => half::f16::from_f32(value.into()).to_bits().into(),
        "f32" => f32::from(value).to_bits().into(),
        "f64" => f64::from(value).to_bits(),
        _ => u64::from(value),
    };
    bytes[offset..][..width].copy_from_slice(&encoded.to_le_bytes()[..width]);
}

/// Returns whether the device could lay the type out.
fn check(device: &Device, seed: u64) -> bool {
    let features = device.info().features;
    let optional = [(("f16", 2), features.f16), (("f64", 8), features.f64)];
    let numbers = optional.into_iter().filter_map(|(number, is_there)| is_there.then_some(number));
    let mut generator = Generator {
        random: Random(seed),
        numbers: numbers.chain([("f32", 4), ("u32", 4), ("i32", 4)]).collect(),
        is_uniform: seed % 2 == 1,
        has_attributes: seed % 8 < 6,
        declarations: if features.f16 { "enable f16;\n".into() } else { String::new() },
    };
    let ty = generator.structure(0);
    let (mut input, mut expected) =
        (vec![0_u8; ty.size.next_multiple_of(4)], vec![0; (3 * ty.size).next_multiple_of(4)]);
    let mut body = String::from("let whole = input; out[2] = whole; seen[0] = arrayLength(&out);\n");
    for (value, (path, offset, number)) in (1..).zip(&ty.numbers) {
        writeln!(body, "seen[{value}] = u32(input{path}); out[1]{path} = {value};").unwrap();
        put(&mut input, *offset, *number, value);
        [1, 2].into_iter().for_each(|element| put(&mut expected, element * ty.size + offset, *number, value));
    }
    let text = format!(
        "{}@group(0) @binding(0) var<{}> input: {name};
         @group(0) @binding(1) var<storage, read_write> out: array<{name}>;
         @group(0) @binding(2) var<storage, read_write> seen: array<u32>;
         @compute @workgroup_size(1) fn main() {{ {body} }}",
        generator.declarations,
        if generator.is_uniform { "uniform" } else { "storage" },
        name = ty.name
    );
    let what = format!("seed {seed}\n{text}");
    let kernel = match Kernel::new(device, &text) {
        Err(error) if device.info().backend == Backend::OpenGl && error.message().contains("cannot lay out") => {
            return false;
        }
        outcome => outcome.unwrap_or_else(|error| panic!("{error}: {what}")),
    };
    let binding = &kernel.reflection().bindings[0];
    let offsets = Vec::from_iter(ty.numbers.iter().map(|&(_, offset, _)| offset as u32));
    assert_same(&reflected_offsets(kernel.reflection(), binding.ty, 0), &offsets, &what);
    assert_eq!(binding.min_size as usize, ty.size, "{what}");
    let (mut out, mut seen) = (vec![0_u8; 3 * ty.size], vec![0_u32; 1 + offsets.len()]);
    let arguments = [
        Arg::input("input", &input[..ty.size]).element_size(0),
        Arg::in_out("out", &mut out).element_size(0),
        Arg::in_out("seen", &mut seen),
    ];
    kernel.launch(1, &arguments).unwrap_or_else(|error| panic!("{error}: {what}"));
    assert_same(&seen, &Vec::from_iter([3].into_iter().chain(1..=offsets.len() as u32)), &what);
    assert_same(&out, &expected[..out.len()], &what);
    true
}

#[test]
fn layouts_follow_the_rules_of_wgsl() {
    each_device(|device| assert!(seeds(32).filter(|&seed| check(device, seed)).count() > 0));
}

#[test]
fn attributes_that_a_nested_struct_outgrows_are_refused() {
    let types = "struct Inner { @align(16) a: u32 } struct Middle { a: u32, b: Inner }";
    for (member, words) in
        [("@align(8) a: Inner", ["`@align` is 8", "16"]), ("@size(20) a: Middle", ["`@size` is 20", "32"])]
    {
        let text = source(&format!("{types} struct Outer {{ {member} }}"), "");
        assert_refused(Kernel::new(&devices()[0], &text), Status::Shader, &words);
    }
}
