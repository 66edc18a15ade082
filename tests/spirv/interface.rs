//! A module's names, constants and ids mean what WGSL's do.

use emcompute::{Arg, Array, ArrayShape, BindingKind, Channel, Format, Grid, Kernel, Source, Status};

use crate::common::{Random, assert_refused, assert_same, devices, each_device, each_own_device};
use crate::{all_forms, convert, glsl, glsl_with, kernel, optimised};

pub const SAXPY: &str = "layout(local_size_x = 64) in;
    layout(binding = 0) readonly buffer X { float x[]; };
    layout(binding = 1) buffer Y { float data[]; } y;
    layout(push_constant) uniform Scale { float a; };
    float scaled(uint i) { return a * x[i]; }
    void main() {
        uvec3 id = gl_GlobalInvocationID;
        y.data[id.x] += scaled(gl_WorkGroupID.x * gl_WorkGroupSize.x + gl_LocalInvocationID.x);
    }";

const SAXPY_HLSL: &str = "StructuredBuffer<float> x : register(t0);
    RWStructuredBuffer<float> y : register(u1);
    cbuffer Scale : register(b2) { float a; };
    [numthreads(64, 1, 1)] void main(uint3 id : SV_DispatchThreadID) { y[id.x] += a * x[id.x]; }";

fn hlsl(text: &str) -> Vec<u8> {
    convert("glslangValidator", &["-V", "-D", "-Od", "-e", "main", "-S", "comp"], "kernel.hlsl", text.as_bytes())
}

#[test]
fn elementwise_kernels_stream_past_the_binding_limit() {
    let [plain, small, recent] = all_forms(SAXPY);
    let swapped = Vec::from_iter(plain.chunks(4).flat_map(|word| word.iter().rev().copied()));
    let described = glsl_with(&["-gVS"], SAXPY);
    let modules = [plain, small, recent, swapped, described, hlsl(SAXPY_HLSL), optimised(&hlsl(SAXPY_HLSL))];
    let x = Vec::from_iter((0..50_001).map(|index| index as f32));
    let expected = Vec::from_iter(x.iter().map(|x| 2.0 * x + 1.0));
    each_own_device(
        |options| options.limits.storage_binding_bytes = 64 << 10,
        |device| {
            for (form, module) in modules.iter().enumerate() {
                let mut y = vec![1.0_f32; x.len()];
                let args = [Arg::input("x", &x), Arg::in_out("y", &mut y), Arg::value("a", &2.0_f32)];
                kernel(device, module).launch(x.len() as u32, &args).unwrap();
                assert_same(&y, &expected, form);
            }
        },
    );
}

#[test]
fn bindings_keep_their_names() {
    let text = "layout(local_size_x = 1) in;
        layout(binding = 0) buffer Pair { uint first; uint second; };
        layout(set = 1, binding = 3) uniform One { uint only; } named;
        layout(binding = 2) buffer Unused { uint unused[]; };
        layout(push_constant) uniform Push { uint p; uint q; } push;
        void main() { first = named.only + push.q; }";
    let describe = |module: &[u8]| {
        let kernel = kernel(&devices()[0], module);
        let mut found = Vec::from_iter(
            kernel
                .reflection()
                .bindings
                .iter()
                .map(|binding| (binding.name.clone(), binding.kind, binding.slot, binding.used, binding.written)),
        );
        found.sort_by(|a, b| a.0.cmp(&b.0));
        found
    };
    let expected = [
        ("Pair".to_owned(), BindingKind::Storage, Some((0, 0)), true, true),
        ("named".into(), BindingKind::Uniform, Some((1, 3)), true, false),
        ("push".into(), BindingKind::Immediate, None, true, false),
        ("unused".into(), BindingKind::Storage, Some((0, 2)), false, false),
    ];
    assert_eq!(describe(&glsl(text)), expected);
    let stripped = Vec::from_iter(describe(&glsl_with(&["-g0"], text)).into_iter().map(|binding| binding.0));
    assert_eq!(stripped, ["push_constants", "set0_binding0", "set0_binding2", "set1_binding3"]);
}

pub const REDUCE: &str = "layout(local_size_x_id = 0) in;
    layout(constant_id = 1) const uint EACH = 1;
    layout(constant_id = 2) const bool DOUBLES = false;
    layout(binding = 0) readonly buffer X { uint x[]; };
    layout(binding = 1) coherent buffer Totals { uint sum; uint most; uint groups; } totals;
    shared uint parts[gl_WorkGroupSize.x * EACH];
    shared uint most;
    void main() {
        uint lane = gl_LocalInvocationIndex;
        if (gl_GlobalInvocationID.x >= x.length()) return;
        uint value = x[gl_GlobalInvocationID.x];
        parts[lane * EACH] = DOUBLES ? 2 * value : value;
        atomicMax(most, value);
        for (uint step = gl_WorkGroupSize.x / 2; step > 0; step /= 2) {
            memoryBarrierShared();
            barrier();
            if (lane < step) parts[lane * EACH] += parts[(lane + step) * EACH];
        }
        if (lane == 0) {
            atomicAdd(totals.sum, parts[0]);
            atomicMax(totals.most, most);
            atomicCompSwap(totals.groups, 0, gl_NumWorkGroups.x);
        }
    }";

#[test]
fn constants_size_workgroups_that_share_memory_and_use_atomics() {
    let x = Vec::from_iter(Random(1).words(1000).into_iter().map(|word| word >> 12));
    let expected = [2 * x.iter().sum::<u32>(), *x.iter().max().unwrap(), 32];
    let module = glsl(REDUCE);
    let with = |constants| Source { constants, ..Source::spirv(&module) };
    each_device(|device| {
        let kernel = Kernel::new(device, with(&[("0", 32.0), ("EACH", 3.0), ("DOUBLES", 1.0)])).unwrap();
        assert_eq!(kernel.reflection().workgroup_size, [32, 1, 1]);
        let mut totals = [0_u32; 3];
        kernel.launch(1000, &[Arg::input("x", &x), Arg::in_out("totals", &mut totals)]).unwrap();
        assert_eq!(totals, expected);
    });
    let compile = |constants| Kernel::new(&devices()[0], with(constants));
    assert_refused(compile(&[("NONE", 1.0)]), Status::Shader, &["`NONE`", "`EACH`"]);
    assert_refused(compile(&[("EACH", -1.0)]), Status::InvalidArgument, &["-1", "EACH: u32"]);
    assert_refused(compile(&[("EACH", 1.0), ("1", 1.0)]), Status::InvalidArgument, &["twice"]);
}

#[test]
fn a_barrier_needs_no_feature_and_keeps_to_the_thread_count() {
    let modules = all_forms(
        "layout(local_size_x = 8) in;
        layout(binding = 0) buffer X { uint x[]; };
        shared uint tile[8];
        void main() {
            uint lane = gl_LocalInvocationID.x; tile[lane] = lane; barrier(); x[gl_GlobalInvocationID.x] = tile[7 - lane];
        }",
    );
    each_own_device(
        |options| options.config.baseline = true,
        |device| {
            for module in &modules {
                let mut x = [9_u32; 8];
                kernel(device, module).launch(5, &[Arg::in_out("x", &mut x)]).unwrap();
                assert_eq!(x, [7, 6, 5, 4, 3, 9, 9, 9]);
            }
        },
    );
}

#[test]
fn an_invocation_may_return_before_a_barrier() {
    let modules = all_forms(
        "layout(local_size_x = 8) in;
        layout(binding = 0) writeonly buffer X { uint x[]; };
        shared uint tile[8];
        void main() {
            uint lane = gl_LocalInvocationID.x; if (lane >= 3) return; tile[lane] = lane; barrier(); x[lane] = tile[2 - lane];
        }",
    );
    each_device(|device| {
        for module in &modules {
            let mut x = [9_u32; 4];
            kernel(device, module).launch(8, &[Arg::in_out("x", &mut x)]).unwrap();
            assert_eq!(x, [2, 1, 0, 9]);
        }
    });
}

#[test]
fn images_are_read_and_written() {
    let format = Format::new(Channel::F32, 1);
    let modules = all_forms(
        "layout(binding = 0, r32f) readonly uniform image2D from;
        layout(binding = 1, r32f) writeonly uniform image2D to;
        void main() { ivec2 at = ivec2(gl_GlobalInvocationID.xy); imageStore(to, at.yx, imageLoad(from, at) + imageSize(to).x); }",
    );
    each_device(|device| {
        for module in &modules {
            let [from, to] = [(); 2].map(|()| Array::new(device, ArrayShape::Image, [2, 2, 1], format).unwrap());
            from.write(&[0.0_f32, 1.0, 2.0, 3.0], 0).unwrap();
            kernel(device, module)
                .launch(Grid::Groups([2, 2, 1]), &[Arg::array("from", &from), Arg::array("to", &to)])
                .unwrap();
            let mut found = [0.0_f32; 4];
            to.read(&mut found, 0).unwrap();
            assert_eq!(found, [2.0, 4.0, 3.0, 5.0]);
        }
    });
}

#[test]
fn checked_mode_names_the_array_and_the_line() {
    let text = "layout(local_size_x = 1) in;
        layout(binding = 0) buffer Cells { uint at; uint weights[]; } cells;
        void main() {
            cells.weights[cells.at] = 1;
        }";
    let fault = "out-of-range write of `cells.weights`: index 7, length 2";
    let cases: [(_, &[&str]); 2] = [
        (glsl_with(&["-g"], text), &["kernel.comp:5:13: ", fault, "cells.weights[cells.at] = 1;"]),
        (glsl(text), &["cells.spv: ", fault]),
    ];
    each_device(|device| {
        for (module, words) in &cases {
            let source = Source { checked: true, name: Some("cells.spv"), ..Source::spirv(module) };
            let outcome = Kernel::new(device, source).unwrap().launch(1, &[Arg::in_out("cells", &mut [7_u32, 0, 0])]);
            assert_refused(outcome, Status::KernelFault, words);
        }
    });
}

#[test]
fn a_file_is_read_each_time() {
    let path = std::env::temp_dir().join(format!("emcompute-{}.spv", std::process::id()));
    for value in [1, 2] {
        let text = format!("layout(binding = 0) buffer X {{ uint x; }}; void main() {{ x = {value}; }}");
        std::fs::write(&path, glsl(&text)).unwrap();
        let mut x = [0_u32];
        Kernel::new(&devices()[0], Source::file(&path)).unwrap().launch(1, &[Arg::output("x", &mut x)]).unwrap();
        assert_eq!(x, [value]);
    }
    std::fs::remove_file(&path).unwrap();
    assert_refused(Kernel::new(&devices()[0], Source::file(&path)), Status::InvalidArgument, &["cannot read", ".spv"]);
}

#[test]
fn a_struct_may_have_two_layouts() {
    let module = glsl(
        "struct Turn { mat4 m; };
        layout(binding = 0, row_major) readonly buffer Rows { Turn rows; };
        layout(binding = 1) buffer Columns { Turn columns; };
        void main() { columns.m = rows.m; }",
    );
    let rows: [f32; 16] = std::array::from_fn(|index| index as f32);
    each_device(|device| {
        let mut columns = [0.0_f32; 16];
        kernel(device, &module).launch(1, &[Arg::value("rows", &rows), Arg::output("columns", &mut columns)]).unwrap();
        assert_eq!(columns, std::array::from_fn(|index| rows[index % 4 * 4 + index / 4]));
    });
}

#[test]
fn hlsl_reads_its_default_matrices() {
    let module = hlsl(
        "cbuffer Turn : register(b0) { float4x4 m; };
        RWStructuredBuffer<float4> v : register(u1);
        [numthreads(1, 1, 1)] void main() { v[0] = mul(m, v[0]); v[1].x = m[1][2]; }",
    );
    let columns: [f32; 16] = std::array::from_fn(|index| index as f32);
    each_device(|device| {
        let mut v = [0.0_f32, 1.0, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
        kernel(device, &module).launch(1, &[Arg::input("m", &columns), Arg::in_out("v", &mut v)]).unwrap();
        assert_eq!(v[..5], [4.0, 5.0, 6.0, 7.0, 9.0]);
    });
}
