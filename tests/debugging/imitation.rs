//! The devices that `EMCOMPUTE_IMITATE` names, and the translation of kernels to their languages.

use std::collections::BTreeSet;
use std::path::PathBuf;

use emcompute::tensor::{Op, Operand};
use emcompute::{Arg, Buffer, Device, DeviceOptions, Kernel, Limits, Status, Tensor};

use crate::common::{assert_refused, assert_same, devices, each_device, imitated, open};
use crate::{checked, in_child, over_x};

/// Metal's 29 slots, less those of the control and report blocks.
const METAL_BINDINGS: u32 = 27;

#[test]
#[ignore = "another test runs it"]
fn child_has_no_more_than_the_imitated_device() {
    let name = imitated().unwrap();
    let (storage_bindings, has_i64) = match &*name {
        "metal" => (METAL_BINDINGS, true),
        "dx12-dxc" => (15, true),
        "dx12-fxc" => (15, false),
        _ => (7, false),
    };
    let listed = emcompute::devices().unwrap();
    assert!(listed.iter().all(|info| info.name.ends_with(&format!("imitating {name}"))), "{listed:?}");
    each_device(|device| {
        let info = device.info();
        assert!(info.limits.storage_bindings <= storage_bindings && (has_i64 || !info.features.i64), "{info:?}");
        let doubles = Kernel::new(device, &over_x("", "x[i] = u32(f64(x[i]) * 0.5);"));
        assert_refused(doubles, Status::Unsupported, &["f64"]);
        let mut x = [1_u32, 2, 3];
        checked(device, &over_x("", "x[i] += 12345u;")).launch(3, &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x, [12346, 12347, 12348]);
    });
}

/// Runs a child, and gives the extensions of the translations that it made of the kernel with each number.
fn translations<const N: usize>(child: &str, [imitate, translate]: [&str; 2], numbers: [&str; N]) -> [String; N] {
    let folder = std::env::temp_dir().join(format!("emcompute {imitate}{translate} {}", std::process::id()));
    let dump = ("EMCOMPUTE_DUMP", folder.to_str().unwrap());
    in_child(child, &[("EMCOMPUTE_IMITATE", imitate), ("EMCOMPUTE_TRANSLATE", translate), dump]);
    let found = numbers.map(|number| {
        let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
        let texts = paths.filter(|path| path.extension().is_some_and(|last| last == "metal" || last == "hlsl"));
        let holders = texts.filter(|path| std::fs::read_to_string(path).unwrap().contains(number));
        let extension =
            |path: PathBuf| path.file_name().unwrap().to_str().unwrap().split_once('.').unwrap().1.to_owned();
        Vec::from_iter(BTreeSet::from_iter(holders.map(extension))).join(" ")
    });
    std::fs::remove_dir_all(folder).unwrap();
    found
}

/// Release builds translate nothing.
fn if_debug(extensions: &str) -> &str {
    if cfg!(debug_assertions) { extensions } else { "" }
}

#[test]
fn each_imitation_narrows_the_device_and_translates_its_kernels() {
    for (name, extension) in [("metal", "metal"), ("dx12-fxc", "fxc.hlsl"), ("dx12-dxc", "dxc.hlsl"), ("phone", "")] {
        let found = translations("imitation::child_has_no_more_than_the_imitated_device", [name, ""], ["12345u"]);
        assert_eq!(found, [if_debug(extension)], "{name}");
    }
}

#[test]
#[ignore = "another test runs it"]
fn child_runs_kernels_with_and_without_64_bits() {
    let device = &devices()[0];
    let run = |body| Kernel::new(device, &over_x("", body))?.launch(1, &[Arg::in_out("x", &mut [1_u32])]);
    run("x[i] += 12345u;").unwrap();
    assert_eq!(run("x[i] = u32(u64(x[i]) * 23456lu >> 32u);").is_ok(), device.info().features.i64);
    assert_eq!(run("x[i] = u32(f64(x[i]) * 0.5) + 34567u;").is_ok(), device.info().features.f64);
}

#[test]
fn a_kernel_is_translated_for_each_backend_that_has_its_features() {
    let child = "imitation::child_runs_kernels_with_and_without_64_bits";
    let found = translations(child, [&imitated().unwrap_or_default(), "1"], ["12345u", "23456", "34567u"]);
    let with_i64 = if devices()[0].info().features.i64 { "dxc.hlsl metal" } else { "" };
    assert_eq!(found, ["dxc.hlsl fxc.hlsl metal", with_i64, ""].map(if_debug));
}

#[test]
#[ignore = "another test runs it"]
fn child_is_told_the_names() {
    assert_refused(emcompute::devices(), Status::InvalidArgument, &["EMCOMPUTE_IMITATE=toaster", "metal, dx12-fxc"]);
}

#[test]
fn an_unknown_imitation_is_refused() {
    in_child("imitation::child_is_told_the_names", &[("EMCOMPUTE_IMITATE", "toaster")]);
}

/// Bindings this small put arrays of a few thousand elements in parts.
fn with_small_bindings() -> Device {
    open(&DeviceOptions { limits: Limits { storage_binding_bytes: 4096, ..Limits::default() }, ..Default::default() })
}

#[test]
#[ignore = "another test runs it"]
fn child_counts_storage_and_uniforms_together() {
    let device = &with_small_bindings();
    // With `x`, it has `count` bindings. Two of them are uniforms.
    let text = |count: u32| {
        let space = |n| if n < 3 { "uniform" } else { "storage" };
        let declarations = String::from_iter((1..count).map(|n| format!("var<{}> v{n}: u32;", space(n))));
        over_x(&declarations, &format!("x[i ^ 1u] = 0u{};", String::from_iter((1..count).map(|n| format!(" + v{n}")))))
    };
    // An imitation adds nothing to the real device, and this one has too few storage bindings to fill the slots.
    if device.info().name.contains("SwiftShader") {
        return assert_refused(
            Kernel::new(device, &text(METAL_BINDINGS)),
            Status::Unsupported,
            &["25 storage bindings"],
        );
    }
    // Checked mode and a thread count take both hidden bindings.
    let launch = |count: u32, elements: usize| {
        let (x, values) = (Buffer::zeroed(device, 4 * elements as u64)?, Vec::from_iter(1..count));
        let names = Vec::from_iter(values.iter().map(|n| format!("v{n}")));
        let mut args = Vec::from_iter(names.iter().zip(&values).map(|(name, value)| Arg::value(&**name, value)));
        args.push(Arg::buffer("x", &x));
        checked(device, &text(count)).launch(elements, &args)?;
        x.to_vec().map(|found| assert_same(&found, &vec![values.iter().sum::<u32>(); elements], count))
    };
    launch(METAL_BINDINGS, 6).unwrap();
    let words = ["28 storage and uniform bindings", "allows 27 in all"];
    assert_refused(Kernel::new(device, &text(METAL_BINDINGS + 1)), Status::Unsupported, &words);
    // This many elements take two bindings.
    launch(METAL_BINDINGS - 1, 1502).unwrap();
    assert_refused(launch(METAL_BINDINGS, 1502), Status::Unsupported, &["2 bindings", "1 left"]);

    // Each of these takes three bindings, so eight of them and a result would need 27 beside the uniform.
    let terms = Vec::from_iter((0..8).map(|n| Tensor::from_slice(device, &[2500], &[n; 2500]).unwrap()));
    let add = |sum: Tensor, term| Tensor::apply(Op::Add, &[Operand::from(&sum), Operand::from(term)]).unwrap();
    assert_same(&terms[1..].iter().fold(terms[0].clone(), add).to_vec::<i32>().unwrap(), &[28; 2500], "the sum");
}

#[test]
fn metal_shares_its_slots_among_storage_uniforms_parts_and_hidden_blocks() {
    in_child("imitation::child_counts_storage_and_uniforms_together", &[("EMCOMPUTE_IMITATE", "metal")]);
}
