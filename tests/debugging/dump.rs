//! The folder that `EMCOMPUTE_DUMP` names.

use emcompute::{Arg, Source, Status};

use crate::common::{assert_refused, devices, each_device, imitated};
use crate::{checked, in_child, over_x};

fn kernel() -> String {
    let text = over_x("#include \"step.wgsl\"", "x[x[i]] += STEP;").replace("main", "stepping");
    Source { includes: &[("step.wgsl", "const STEP = 12345u;")], ..Source::new(&text) }.expand().unwrap().text
}

#[test]
#[ignore = "another test runs it"]
fn child_works() {
    each_device(|device| {
        let mut x = [0_u32];
        checked(device, &kernel()).launch(1, &[Arg::in_out("x", &mut x)]).unwrap();
        assert_eq!(x, [12345]);
    });
}

#[test]
fn each_kernel_is_written_before_and_after_the_rewrite() {
    let folder = std::env::temp_dir().join(format!("emcompute dump é {}", std::process::id()));
    in_child("dump::child_works", &[("EMCOMPUTE_DUMP", folder.join("new").to_str().unwrap())]);
    let (mut kernels, mut binaries) = (0, 0);
    for path in folder.join("new").read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let Some(stem) = path.to_str().unwrap().strip_suffix(".source.wgsl") else { continue };
        if !path.file_name().unwrap().to_str().unwrap().starts_with("stepping-") {
            continue;
        }
        assert_eq!(std::fs::read_to_string(&path).unwrap(), kernel());
        let rewritten = std::fs::read_to_string(format!("{stem}.wgsl")).unwrap();
        // Only the check of the index needs the array's length.
        assert!(["wgsl:3:32", "12345u", "arrayLength"].iter().all(|part| rewritten.contains(part)), "{rewritten}");
        kernels += 1;
        if let Ok(binary) = std::fs::read(format!("{stem}.spv")) {
            assert_eq!(binary[..4], 0x0723_0203_u32.to_ne_bytes());
            binaries += 1;
        }
    }
    std::fs::remove_dir_all(folder).unwrap();
    let has_vulkan = devices().iter().any(|device| device.info().backend == emcompute::Backend::Vulkan);
    assert!(
        kernels > 0 && (binaries > 0) == (has_vulkan && imitated().is_none_or(|name| name == "phone")),
        "{kernels} kernels, {binaries} binaries"
    );
}

#[test]
#[ignore = "another test runs it"]
fn child_is_refused() {
    let outcome = emcompute::Kernel::new(&devices()[0], &kernel());
    assert_refused(outcome, Status::InvalidArgument, &["EMCOMPUTE_DUMP", "below a file"]);
}

#[test]
fn a_folder_that_cannot_be_written_fails_the_compilation() {
    let folder = std::env::current_exe().unwrap().join("below a file");
    in_child("dump::child_is_refused", &[("EMCOMPUTE_DUMP", folder.to_str().unwrap())]);
}
