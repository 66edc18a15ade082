//! The table of typed data that every language runs.

use bytemuck::Pod;
use emcompute::chain::f16;
use emcompute::{Arg, Kernel, Result, Status};

use crate::common::{assert_refused, each_device};

fn launch<T: Pod>(kernel: &Kernel) -> Result<()> {
    kernel.launch(0, &[Arg::input("data", &vec![T::zeroed(); 96 / size_of::<T>()])])
}

fn launch_in_groups<T: Pod>(kernel: &Kernel, count: &str) -> Result<()> {
    match count {
        "1" => launch::<T>(kernel),
        "2" => launch::<[T; 2]>(kernel),
        "3" => launch::<[T; 3]>(kernel),
        _ => launch::<[[T; 2]; 2]>(kernel),
    }
}

#[test]
fn typed_data_is_taken_as_the_table_says() {
    each_device(|device| {
        let features = device.info().features;
        for row in include_str!("../element_types.txt").lines().filter(|row| row.starts_with(['y', 'n'])) {
            let [taken, number, count, feature, ty] = Vec::from_iter(row.split_whitespace())[..] else {
                panic!("{row}")
            };
            if [("f16", features.f16), ("f64", features.f64), ("i64", features.i64)].contains(&(feature, false)) {
                continue;
            }
            println!("{row}");
            let source = format!("enable f16; alias Data = {ty}; {}", include_str!("../element_types.wgsl"));
            let launch = match number {
                "bytes" => launch_in_groups::<u8>,
                "f16" => launch_in_groups::<f16>,
                "f32" => launch_in_groups::<f32>,
                "f64" => launch_in_groups::<f64>,
                "i16" => launch_in_groups::<i16>,
                "u16" => launch_in_groups::<u16>,
                "i32" => launch_in_groups::<i32>,
                "u32" => launch_in_groups::<u32>,
                "i64" => launch_in_groups::<i64>,
                "u64" => launch_in_groups::<u64>,
                _ => panic!("{row}"),
            };
            let outcome = launch(&Kernel::new(device, &source).unwrap(), count);
            if taken == "yes" { outcome.unwrap() } else { assert_refused(outcome, Status::Layout, &["`data`"]) }
        }
    });
}

#[test]
fn an_array_as_one_value_may_be_padded_but_has_its_type_checked() {
    each_device(|device| {
        let text = crate::source("@group(0) @binding(1) var<uniform> v: vec3f;", "x[0] = u32(v.z);");
        let (kernel, mut x) = (Kernel::new(device, &text).unwrap(), [0_u32]);
        kernel.launch(1, &[Arg::in_out("x", &mut x), Arg::value("v", &[1.0_f32, 2.0, 3.0, 0.0])]).unwrap();
        assert_eq!(x, [3]);
        let wrong = kernel.launch(1, &[Arg::in_out("x", &mut x), Arg::value("v", &[1, 2, 3, 0])]);
        assert_refused(wrong, Status::Layout, &["`v`", "i32", "f32"]);
    });
}
