//! The file that `EMCOMPUTE_PROFILE` names.

use std::path::PathBuf;

use emcompute::{Arg, Buffer, Config, Device, Kernel, Source, Status};
use serde_json::Value;

use crate::common::{assert_refused, assert_same, each_own_device, executors, with_device_memory};
use crate::{in_child, over_x};

const COUNT: u32 = 50_000;
const BYTES: u64 = 4 * COUNT as u64;
const LAUNCHES: usize = 40;

#[test]
#[ignore = "another test runs it"]
fn child_works() {
    let inputs = "@group(0) @binding(1) var<storage> table: array<u32>; @group(0) @binding(2) var<uniform> shift: u32;";
    each_own_device(with_device_memory, |device| {
        let text = over_x(inputs, "x[i] = table[x[i]] + shift;").replace("main", "gather");
        let source = Source { includes: &[("gather.wgsl", &text)], ..Source::new("#include \"gather.wgsl\"") };
        let gather = Kernel::new(device, source);
        let (mut x, table) = (vec![1_u32; COUNT as usize], vec![5_u32; COUNT as usize]);
        let args = [Arg::in_out("x", &mut x), Arg::input("table", &table), Arg::value("shift", &2_u32)];
        gather.unwrap().launch(COUNT, &args).unwrap();
        assert_same(&x, &vec![7; x.len()], "the results");

        let (count, total) =
            (Kernel::new(device, &over_x("", "x[i] += 1;")).unwrap(), Buffer::zeroed(device, 4).unwrap());
        (0..LAUNCHES).for_each(|_| count.launch(1, &[Arg::buffer("x", &total)]).unwrap());
        device.timed_event().unwrap().wait(None).unwrap();
    });
}

#[test]
#[ignore = "another test runs it"]
fn child_reads_more_than_the_cache_holds() {
    let device = Device::open_adjusted(&Default::default(), |has, _| has.pacing.cached_result_bytes = 3 << 20).unwrap();
    for count in [500_001, 2_000_001_u32] {
        let words = Vec::from_iter(0..count);
        assert_same(&Buffer::from_slice(&device, &words).unwrap().to_vec::<u32>().unwrap(), &words, "the results");
    }
}

#[test]
fn only_results_past_the_size_of_the_cache_bypass_it() {
    let entries = trace("child_reads_more_than_the_cache_holds");
    let downloads = entries.iter().filter(|entry| entry["name"] == "download");
    let bypasses = Vec::from_iter(downloads.map(|entry| entry["args"]["bypasses_cache"] == true));
    assert!(!bypasses[0] && bypasses[bypasses.len() - 1] && bypasses.is_sorted(), "{bypasses:?}");
}

/// The entries of a child's trace.
fn trace(child: &str) -> Vec<Value> {
    let folder = std::env::temp_dir().join(format!("emcompute profile é {child} {}", std::process::id()));
    std::fs::create_dir_all(&folder).unwrap();
    in_child(&format!("profile::{child}"), &[("EMCOMPUTE_PROFILE", folder.join("%p.json").to_str().unwrap())]);
    let path: PathBuf = std::fs::read_dir(&folder).unwrap().next().unwrap().unwrap().path();
    let entries: Vec<Value> = serde_json::from_slice(&std::fs::read(&path).unwrap()).unwrap();
    std::fs::remove_dir_all(folder).unwrap();
    assert!(path.ends_with(format!("{}.json", entries[0]["pid"])), "{path:?}");
    entries
}

#[test]
fn the_trace_shows_where_time_and_bytes_go() {
    let (entries, devices) = (trace("child_works"), executors().len());
    let named = |name: &str| Vec::from_iter(entries.iter().filter(|entry| entry["name"] == name));
    let time = |entry: &Value, key: &str| entry[key].as_f64().unwrap();
    let with_bytes = |name, bytes: u64| named(name).iter().filter(|entry| entry["args"]["bytes"] == bytes).count();
    let moved = |name| named(name).iter().map(|entry| entry["args"]["bytes"].as_u64().unwrap()).sum::<u64>();
    assert!(named("compile WGSL").len() >= 2 * devices && named("compile driver").len() >= 2 * devices);
    assert_eq!((moved("upload"), with_bytes("download", BYTES)), (2 * BYTES * devices as u64, devices));
    assert!(moved("copy") >= BYTES * devices as u64);
    assert_eq!(named("kernel main").len(), LAUNCHES * devices);

    for (binding, path, why, bytes_in) in
        [("table", "Copied", "more than once", BYTES), ("shift", "Parameter", "small", 4)]
    {
        let found = named(&format!("binding {binding}"));
        assert_eq!(found.len(), devices);
        for args in found.iter().map(|entry| &entry["args"]) {
            assert!(args["path"] == path && args["why"].as_str().unwrap().contains(why), "{args}");
            assert!(args["bytes_in"] == bytes_in && args["bytes_out"] == 0, "{args}");
        }
    }

    let (launches, kernels) = (named("launch gather"), named("kernel gather"));
    assert_eq!((launches.len(), kernels.len()), (devices, devices));
    for (launch, kernel) in launches.into_iter().zip(kernels) {
        assert!(
            [launch, kernel].iter().all(|entry| entry["args"]["source"] == "gather.wgsl:3:32"),
            "{launch} {kernel}"
        );
        let is_download = |entry: &&Value| entry["name"] == "download" && time(entry, "ts") > time(launch, "ts");
        let (start, download) = (time(kernel, "ts"), entries.iter().find(is_download).unwrap());
        assert!(time(kernel, "dur") > 0.0 && start > time(launch, "ts"), "{launch} {kernel}");
        assert!(start + time(kernel, "dur") < time(download, "ts"), "{kernel} {download}");

        let track = Vec::from_iter(entries.iter().filter(|entry| entry["tid"] == kernel["tid"]));
        assert!(track[0]["name"] == "thread_name" && track[0]["args"]["name"].as_str().unwrap().ends_with("ware)"));
        for pair in track[1..].windows(2) {
            // Each submission is placed by itself, so the two clocks' drift can show between them.
            assert!(time(pair[0], "ts") + time(pair[0], "dur") <= time(pair[1], "ts") + 50.0, "{pair:?}");
        }
    }
    let count = |phase: &str| entries.iter().filter(|entry| entry["ph"] == phase).count();
    assert_eq!(count("B"), count("E"));
}

#[test]
fn a_path_that_cannot_be_written_fails_the_first_call() {
    let path = std::env::current_exe().unwrap().join("below a file.json");
    in_child("profile::child_is_refused", &[("EMCOMPUTE_PROFILE", path.to_str().unwrap())]);
}

#[test]
#[ignore = "another test runs it"]
fn child_is_refused() {
    assert_refused(Device::shared(Config::default()), Status::InvalidArgument, &["EMCOMPUTE_PROFILE", "below a file"]);
}
