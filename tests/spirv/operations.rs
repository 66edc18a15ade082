//! The operations that naga would misread give the CPU's answers.

use emcompute::{Arg, Device};

use crate::common::{Random, assert_same, each_device};
use crate::{all_forms, convert, kernel};

/// An expression, and the same on the CPU. `b` is never 0 or -1.
pub type Case = (&'static str, fn(i32, i32) -> i32);

fn floored(a: i32, b: i32) -> i32 {
    let remainder = a % b;
    if remainder != 0 && (remainder < 0) != (b < 0) { remainder + b } else { remainder }
}

pub fn compare(device: &Device, module: &[u8], cases: &[Case]) {
    let mut random = Random(3);
    let mut number = || random.word().cast_signed() >> random.below(31);
    let mut pairs = Vec::from_iter((0..256).map(|_| [number(), number()]).filter(|[_, b]| !(-1..=0).contains(b)));
    pairs.extend([[f32::NAN, 1.0], [1.0, 1.0], [f32::INFINITY, 1.0]].map(|pair| pair.map(|x| x.to_bits() as i32)));
    let mut results = vec![0_i32; pairs.len() * cases.len()];
    let args = [Arg::input("pairs", pairs.as_flattened()), Arg::output("results", &mut results)];
    kernel(device, module).launch(pairs.len() as u32, &args).unwrap();
    for (position, (text, reference)) in cases.iter().enumerate() {
        let found = Vec::from_iter(results.iter().copied().skip(position).step_by(cases.len()));
        assert_same(&found, &Vec::from_iter(pairs.iter().map(|&[a, b]| reference(a, b))), text);
    }
}

pub fn source(helpers: &str, cases: &[Case]) -> String {
    let stores =
        cases.iter().enumerate().map(|(at, (text, _))| format!("results[{} * i + {at}] = {text};\n", cases.len()));
    format!(
        "{helpers}
        layout(binding = 0) readonly buffer Pairs {{ int pairs[]; }};
        layout(binding = 1) writeonly buffer Results {{ int results[]; }};
        void main() {{ uint i = gl_GlobalInvocationID.x; int a = pairs[2 * i], b = pairs[2 * i + 1]; {} }}",
        String::from_iter(stores)
    )
}

pub const HELPERS: &str = "
    struct Pair { int x; int y[2]; };
    layout(binding = 2) readonly buffer Unused { Pair unused; };
    const float LIMITS[2] = float[](-1.0 / 0.0, 1.0);
    int cases(int a) {
        int r = 0;
        switch (a & 7) {
            case 0: default: r = 1; break;
            case 1: case 2: if (a < 0) { r = 2; break; } else { r = 3; break; }
            case 3: return 4;
            case 4: break;
        }
        return r;
    }
    int sign_of(int a) { if (a < 0) return -1; else return 1; }
    void swap(inout int a, inout int b) { int t = a; a = b; b = t; }
    int swapped(int a, int b) { for (int k = 0; k < (a & 3) + 1 && k < 3; k++) swap(a, b); return a; }
    int lowest(int a) { int k = 0; do { if ((a >> k & 1) == 1) break; k++; } while (k < 8); return k; }
    int changed(int a, int b) { ivec2 v = ivec2(a, b); int x = v.x; v.x = b; v[a & 1] += 1; return x ^ v.x; }";

#[test]
fn glsl_operations() {
    let cases: [Case; 16] = [
        ("int(uint(a) & -uint(a))", |a, _| a & a.wrapping_neg()),
        ("int((-uvec2(a, b)).y)", |_, b| b.wrapping_neg()),
        ("a % b", floored),
        ("(ivec2(a, b) % ivec2(b, 7)).y", |_, b| floored(b, 7)),
        ("a / b", |a, b| a / b),
        ("bitCount(uint(a))", |a, _| a.count_ones() as i32),
        ("findMSB(uint(a))", |a, _| 31 - a.leading_zeros() as i32),
        ("findLSB(uint(b))", |_, b| b.trailing_zeros() as i32),
        ("int(uint(a) >> (b & 31))", |a, b| (a as u32 >> (b & 31)) as i32),
        ("int(isnan(intBitsToFloat(a))) + 2 * int(isinf(intBitsToFloat(a)))", |a, _| {
            i32::from(f32::from_bits(a as u32).is_nan()) + 2 * i32::from(f32::from_bits(a as u32).is_infinite())
        }),
        ("floatBitsToInt(LIMITS[a & 1])", |a, _| [f32::NEG_INFINITY, 1.0][a as usize & 1].to_bits() as i32),
        ("cases(a)", |a, _| [1, 3 - i32::from(a < 0), 3 - i32::from(a < 0), 4, 0, 1, 1, 1][a as usize & 7]),
        ("sign_of(a)", |a, _| if a < 0 { -1 } else { 1 }),
        ("swapped(a, b)", |mut a, mut b| {
            for k in 0..3 {
                if k > a & 3 {
                    break;
                }
                (a, b) = (b, a);
            }
            a
        }),
        ("lowest(a)", |a, _| a.trailing_zeros().min(8) as i32),
        ("changed(a, b)", |a, b| a ^ b.wrapping_add(1 - (a & 1))),
    ];
    let modules = all_forms(&source(HELPERS, &cases));
    each_device(|device| modules.iter().for_each(|module| compare(device, module, &cases)));
}

#[test]
fn narrow_and_wide_numbers() {
    let cases: [Case; 4] = [
        ("int(int16_t(a) + int16_t(-3))", |a, _| (a as i16).wrapping_sub(3).into()),
        ("int(int64_t(a) << int64_t(b & 31) >> 20)", |a, b| (i64::from(a) << (b & 31) >> 20) as i32),
        ("int(int64_t(uint(a)) % int64_t(1000))", |a, _| (a as u32 % 1000) as i32),
        ("int(double(a) < 1.0lf / 0.0lf)", |_, _| 1),
    ];
    let modules = all_forms(&source("#extension GL_EXT_shader_explicit_arithmetic_types : require", &cases));
    each_device(|device| {
        if device.info().features.f16 && device.info().features.f64 {
            modules.iter().for_each(|module| compare(device, module, &cases));
        }
    });
}

#[test]
fn outer_products_of_each_shape() {
    let shapes = Vec::from_iter((2..=4).flat_map(|rows| (2..=4).map(move |columns| (rows, columns))));
    let code = String::from_iter(shapes.iter().map(|(rows, columns)| {
        format!(
            "{{ mat{columns}x{rows} m = outerProduct(vec{rows}(u), vec{columns}(v));
            for (int c = 0; c < {columns}; c++) for (int r = 0; r < {rows}; r++) x[at++] = m[c][r]; }}"
        )
    }));
    let modules = all_forms(&format!(
        "layout(binding = 0) buffer X {{ float x[]; }};
        void main() {{ vec4 u = vec4(1, 2, 3, 4) + x[0], v = vec4(5, 7, 11, 13) + x[0]; int at = 0; {code} }}"
    ));
    let (u, v) = ([1.0_f32, 2.0, 3.0, 4.0], [5.0, 7.0, 11.0, 13.0]);
    let product = |&(rows, columns)| (0..columns).flat_map(move |c: usize| (0..rows).map(move |r: usize| u[r] * v[c]));
    let expected = Vec::from_iter(shapes.iter().flat_map(product));
    each_device(|device| {
        for module in &modules {
            let mut x = vec![0.0_f32; expected.len()];
            kernel(device, module).launch(1, &[Arg::in_out("x", &mut x)]).unwrap();
            assert_eq!(x, expected);
        }
    });
}

#[test]
fn structs_are_copied_between_layouts() {
    let modules = all_forms(
        "struct Body { vec3 at; float weights[2]; };
        layout(binding = 0) buffer Bodies { Body bodies[]; };
        void main() { Body body = bodies[0]; body.weights[1] += body.at.z; bodies[1] = body; }",
    );
    each_device(|device| {
        for module in &modules {
            let mut bodies: [f32; 16] = std::array::from_fn(|index| index as f32);
            kernel(device, module)
                .launch(1, &[Arg::in_out("bodies", &mut bodies).scalar(None).element_size(32)])
                .unwrap();
            assert_eq!(bodies[8..13], [0.0, 1.0, 2.0, 3.0, 6.0]);
        }
    });
}

/// glslang always gives an operation operands of its own sign, and other compilers do not.
#[test]
fn the_operation_gives_the_sign_and_the_order() {
    fn float(bits: i32) -> f32 {
        f32::from_bits(bits as u32)
    }
    let cases: [Case; 12] = [
        ("OpUDiv %uint %a %b", |a, b| (a as u32 / b as u32) as i32),
        ("OpSDiv %uint %ua %ub", |a, b| a / b),
        ("OpSMod %uint %ua %ub", floored),
        ("OpShiftRightLogical %int %a %three", |a, _| (a as u32 >> 3) as i32),
        ("OpShiftRightArithmetic %uint %ua %three", |a, _| a >> 3),
        ("OpBitFieldSExtract %uint %ua %three %three", |a, _| a << 26 >> 29),
        ("OpExtInst %int %glsl UMin %a %b", |a, b| (a as u32).min(b as u32) as i32),
        ("OpExtInst %uint %glsl SMax %ua %ub", |a, b| a.max(b)),
        ("OpConvertSToF %float %high", |a, _| ((a >> 16) as f32).to_bits() as i32),
        ("OpFUnordLessThan %bool %fa %one", |a, _| (float(a) < 1.0 || float(a).is_nan()).into()),
        ("OpFUnordEqual %bool %fa %one", |a, _| (float(a) == 1.0 || float(a).is_nan()).into()),
        ("OpFOrdNotEqual %bool %fa %one", |a, _| (float(a) != 1.0 && !float(a).is_nan()).into()),
    ];
    let (mut constants, mut code) = (String::new(), String::new());
    for (n, (text, _)) in cases.iter().enumerate() {
        let word = if text.contains("%bool") {
            format!("OpSelect %int %r{n} %int_1 %int_0")
        } else {
            format!("OpBitcast %int %r{n}")
        };
        constants += &format!("%k{n} = OpConstant %uint {n}\n");
        code += &format!(
            "%r{n} = {text} %w{n} = {word} %i{n} = OpIAdd %uint %first %k{n}
            %p{n} = OpAccessChain %element %results %int_0 %i{n} OpStore %p{n} %w{n}\n"
        );
    }
    let text = format!(
        r#"OpCapability Shader %glsl = OpExtInstImport "GLSL.std.450" OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" %id OpExecutionMode %main LocalSize 1 1 1
        OpName %pairs "pairs" OpName %results "results" OpDecorate %id BuiltIn GlobalInvocationId
        OpDecorate %pairs DescriptorSet 0 OpDecorate %pairs Binding 0
        OpDecorate %results DescriptorSet 0 OpDecorate %results Binding 1
        OpDecorate %ints ArrayStride 4 OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
        %void = OpTypeVoid %function = OpTypeFunction %void %bool = OpTypeBool %float = OpTypeFloat 32
        %int = OpTypeInt 32 1 %uint = OpTypeInt 32 0 %ids = OpTypeVector %uint 3 %input = OpTypePointer Input %ids
        %ints = OpTypeRuntimeArray %int %block = OpTypeStruct %ints
        %buffer = OpTypePointer StorageBuffer %block %element = OpTypePointer StorageBuffer %int
        %id = OpVariable %input Input %pairs = OpVariable %buffer StorageBuffer %results = OpVariable %buffer StorageBuffer
        %int_0 = OpConstant %int 0 %int_1 = OpConstant %int 1 %three = OpConstant %uint 3 %sixteen = OpConstant %uint 16
        %one = OpConstant %float 1 %count = OpConstant %uint {} {constants}
        %main = OpFunction %void None %function %start = OpLabel
        %xyz = OpLoad %ids %id %x = OpCompositeExtract %uint %xyz 0 %first = OpIMul %uint %x %count
        %ia = OpIAdd %uint %x %x %pa = OpAccessChain %element %pairs %int_0 %ia %a = OpLoad %int %pa
        %ib = OpIAdd %uint %ia %int_1 %pb = OpAccessChain %element %pairs %int_0 %ib %b = OpLoad %int %pb
        %ua = OpBitcast %uint %a %ub = OpBitcast %uint %b %fa = OpBitcast %float %a
        %high = OpShiftRightArithmetic %uint %ua %sixteen
        {code} OpReturn OpFunctionEnd"#,
        cases.len()
    );
    let module = convert("spirv-as", &[], "kernel.spvasm", text.as_bytes());
    each_device(|device| compare(device, &module, &cases));
}

/// Slang writes each loop that has a `continue` in this way. Nothing leads to `%dead`.
#[test]
fn a_loop_is_left_from_inside_a_switch() {
    let text = r#"OpCapability Shader OpMemoryModel Logical GLSL450
        OpEntryPoint GLCompute %main "main" OpExecutionMode %main LocalSize 1 1 1
        OpName %x "x" OpDecorate %x DescriptorSet 0 OpDecorate %x Binding 0
        OpDecorate %block Block OpMemberDecorate %block 0 Offset 0
        %void = OpTypeVoid %function = OpTypeFunction %void %bool = OpTypeBool %uint = OpTypeInt 32 0
        %block = OpTypeStruct %uint %buffer = OpTypePointer StorageBuffer %block
        %member = OpTypePointer StorageBuffer %uint %x = OpVariable %buffer StorageBuffer
        %zero = OpConstant %uint 0 %one = OpConstant %uint 1 %limit = OpConstant %uint 100 %nine = OpConstant %uint 9
        %main = OpFunction %void None %function
        %start = OpLabel %p = OpAccessChain %member %x %zero %first = OpLoad %uint %p OpBranch %head
        %head = OpLabel %k = OpPhi %uint %first %start %next %again OpLoopMerge %end %again None OpBranch %outer
        %outer = OpLabel OpSelectionMerge %after None OpSwitch %zero %inner
        %inner = OpLabel OpSelectionMerge %between None OpSwitch %k %test 5 %stop
        %stop = OpLabel OpBranch %end
        %dead = OpLabel OpReturn
        %test = OpLabel %over = OpUGreaterThan %bool %k %nine OpBranchConditional %over %end %between
        %between = OpLabel OpBranch %after
        %after = OpLabel OpBranch %again
        %again = OpLabel %next = OpIAdd %uint %k %one %more = OpULessThan %bool %next %limit
        OpBranchConditional %more %head %end
        %end = OpLabel OpStore %p %k OpReturn OpFunctionEnd"#;
    let module = convert("spirv-as", &[], "kernel.spvasm", text.as_bytes());
    each_device(|device| {
        for (first, last) in [(0_u32, 5), (6, 10)] {
            let mut x = [first];
            kernel(device, &module).launch(1, &[Arg::in_out("x", &mut x)]).unwrap();
            assert_eq!(x, [last]);
        }
    });
}
