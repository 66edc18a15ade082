//! What including a header does to a kernel's own names, and what it costs.

use emcompute::chain::Chain;
use emcompute::{Kernel, Status};

use crate::common::{assert_refused, each_device};
use crate::{MAIN, run_typed};

const HEADERS: [&str; 6] = ["atomic", "complex", "math", "packed", "random", "workgroup"];

fn everything() -> String {
    HEADERS.map(|name| format!("#include <emc/{name}.wgsl>\n")).concat()
}

#[test]
fn a_kernel_may_declare_any_name_of_the_library() {
    let source = format!(
        "{}
         const PI = 3; struct Random {{ n: u32 }}
         fn erfc(x: f32) -> f32 {{ return 7; }}
         fn is_nan(x: f32) -> f32 {{ return -x; }}
         {MAIN} {{
             var generator = random_seeded(0, 0);
             data[0] = erfc(data[0]) + is_nan(PI) + erf(data[0]) + f32(isnan(random_uniform(&generator)));
         }}",
        everything()
    );
    each_device(|device| assert_eq!(run_typed(device, "f32", &source, 1, &[20.0]), [5.0]));
}

#[test]
fn a_kernel_sees_only_the_public_names_of_what_it_includes() {
    each_device(|device| {
        for name in ["is_nan", "erf"] {
            let source = format!("#include <emc/complex.wgsl>\n{MAIN} {{ _ = complex_abs(vec2({name}(1.0))); }}");
            assert_refused(Kernel::new(device, source.as_str()), Status::Shader, &[":2:", name]);
        }
    });
}

#[test]
fn hiding_a_built_in_function_that_the_library_calls_is_explained() {
    let source = |call| format!("#include <emc/math.wgsl>\nconst sqrt = 2.0;\n{MAIN} {{ _ = {call}; }}");
    each_device(|device| {
        Kernel::new(device, source("isnan(sqrt)").as_str()).unwrap();
        let refused = Kernel::new(device, source("hypot(sqrt, 1)").as_str());
        assert_refused(refused, Status::Shader, &["`sqrt`", "`hypot`", "rename"]);
    });
}

#[test]
fn what_is_not_used_needs_no_feature_and_no_workgroup_memory() {
    each_device(|device| {
        // This leaves no room for the library's own arrays. The names of unused functions are mere locals.
        let count = device.info().limits.workgroup_bytes / 4;
        let source = format!(
            "{}
             var<workgroup> all: array<f32, {count}>;
             {MAIN} {{
                 let workgroup_sum_f64 = data[0];
                 all[id.x] = cbrt(workgroup_sum_f64);
                 data[0] = all[0];
             }}",
            everything()
        );
        assert_eq!(run_typed(device, "f32", &source, 1, &[27.0])[0].round(), 3.0);
    });
}

#[test]
fn a_chain_has_the_headers_and_the_f64_functions() {
    let helpers = "#include <emc/math.wgsl>
        #include <emc/random.wgsl>
        fn first_word(stream: u32) -> u32 { var generator = random_seeded(0, stream); return random_u32(&generator); }";
    each_device(|device| {
        let sides = Chain::new(&[3f32, f32::NAN][..]).on(device).helpers(helpers);
        let lengths = sides.map("select(round(hypot(x, 4)), -1, isnan(x))").to_vec::<f32>().unwrap();
        assert_eq!(lengths, [5.0, -1.0]);
        let words = Chain::new(&[0u32][..]).on(device).helpers(helpers).map("first_word(x)").to_vec::<u32>().unwrap();
        assert_eq!(words, [0x6627e8d5]);
        if device.info().features.f64 {
            let chain = Chain::new(&[0.5f64][..]).on(device).helpers(helpers).map("exp(x) + log1p_f64(x)");
            assert!((chain.to_vec::<f64>().unwrap()[0] - 0.5f64.exp() - 0.5f64.ln_1p()).abs() < 1e-15);
        }
    });
}
