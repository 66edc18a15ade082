//! CPU functions.

use emcompute::chain::{Chain, Input, Operation, Results, f16};
use emcompute::{Backend, Config, Status};

use crate::common::{Random, assert_refused, assert_same, devices};
use crate::{COMPOSE, affine_maps, assert_same_bits, compose};

/// No machine has both.
fn without_device() -> Config {
    Config { backend: if cfg!(windows) { Backend::Metal } else { Backend::Dx12 }, ..Config::default() }
}

fn run(results: &Results<'_>, on_cpu: bool) -> Vec<u32> {
    let mut output = vec![0; 5001];
    let report = results.write(&mut output).unwrap();
    assert_eq!(report.on_cpu, on_cpu);
    output[..report.count].into()
}

#[test]
fn the_cpu_gives_what_a_device_does_for_every_ending() {
    let (x, y) = (affine_maps(1, 5001), Random(2).words(5001));
    let chain = Chain::new(&x).array("y", &y).map_with_cpu("x ^ (y & 255u)", |x: u32, i| x ^ (y[i as usize] & 255));
    let chain = chain.filter_with_cpu("x % 3u != i % 3u", |x: u32, i| x % 3 != i % 3);
    let endings = |chain: &Chain<'_>, on_cpu| {
        let custom = Operation::with_cpu(COMPOSE, compose).starting_from(0x0003_0005_u32);
        let mut all = vec![chain.elements(), chain.sort(), chain.argsort(), chain.sort_values("y")];
        all.extend([Operation::SUM, Operation::MIN, custom.clone()].map(|operation| chain.reduce(operation)));
        all.extend([chain.scan(Operation::MAX), chain.exclusive_scan(custom)]);
        let counted = vec![chain.count().unwrap()];
        Vec::from_iter(all.iter().map(|results| run(results, on_cpu)).chain([counted]))
    };
    let on_device = endings(&chain.clone().on(&devices()[0]), false);
    for (position, found) in endings(&chain.config(without_device()), true).iter().enumerate() {
        assert_same(found, &on_device[position], format_args!("ending {position}"));
    }
}

#[test]
fn the_cpu_treats_floats_as_a_device_does() {
    let x = [1.0, f32::NAN, -0.0, f32::NEG_INFINITY, 0.0, -f32::NAN, -2.0];
    let chain = Chain::new(&x).config(without_device());
    assert_same_bits(&chain.sort().to_vec().unwrap(), &[3, 6, 2, 4, 0, 1, 5].map(|at| x[at]), "sort");
    assert!(chain.min::<f32>().unwrap().is_nan() && chain.max::<f32>().unwrap().is_nan());
    let indices = Chain::new(Input::indices(1 << 20)).config(without_device());
    let tenths = indices.clone().map_with_cpu("0.1", |_: u32, _| 0.1_f32).sum::<f32>().unwrap();
    assert!((tenths - 104_857.6).abs() < 0.05, "{tenths}");
    let ones = indices.filter_with_cpu("i < 10000u", |_: u32, i| i < 10_000).map_with_cpu("1.0h", |_: u32, _| f16::ONE);
    assert_eq!(ones.sum::<f16>().unwrap().to_f32(), 10_000.0);
}

#[test]
fn the_cpu_hides_no_mistake() {
    let chain = Chain::new(&[1.0_f32]).config(without_device());
    let double = |text| chain.clone().map_with_cpu(text, |x: f32, _| 2.0 * x);
    assert_refused(double("2.0 * y").sum::<f32>(), Status::Shader, &["step 1 (map):1:7"]);
    assert_refused(double("u32(x)").sum::<u32>(), Status::Layout, &["gives u32 in WGSL", "CPU function gives f32"]);
    assert_refused(double("2.0 * x").map("x").sum::<f32>(), Status::NoDevice, &["step 2 (map) has no CPU function"]);
    assert_refused(chain.reduce(Operation::new("a * b")).value::<f32>(), Status::NoDevice, &["the operation"]);
    assert_refused(chain.to_buffer(), Status::NoDevice, &["no device"]);
}

#[test]
fn a_function_that_panics_fails_the_chain_and_owns_up_to_what_it_wrote() {
    let chain = Chain::new(Input::indices(9)).config(without_device());
    let chain = chain.map_with_cpu("x", |x: u32, _| if x < 5 { x } else { std::panic::resume_unwind(Box::new(())) });
    assert_refused(chain.sum::<u32>(), Status::KernelFault, &["CPU function panicked", "element 5"]);
    assert_refused(chain.elements().write(&mut [0_u32; 9]), Status::PartialWrite, &["element 5"]);
}
