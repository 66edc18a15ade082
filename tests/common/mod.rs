//! What the test binaries share: devices on every executor, seeded data and assertions.

#![allow(dead_code, reason = "each test binary uses only some of it")]

use std::cell::Cell;
use std::fmt::Debug;
use std::sync::LazyLock;

use emcompute::{Backend, Device, DeviceOptions, Result, Status};

/// How to open each executor: every listed device, and each Vulkan one on the portable path too. A Vulkan device
/// that has only that path comes once.
pub fn executors() -> Vec<DeviceOptions> {
    static ALL: LazyLock<Vec<DeviceOptions>> = LazyLock::new(|| {
        let listed = emcompute::devices().expect("the devices can be listed");
        assert!(!listed.is_empty(), "the tests need a GPU or a software device");
        let on = |index, portable| DeviceOptions { index: Some(index), portable, ..DeviceOptions::default() };
        let is_vulkan = |index: &usize| listed[*index].backend == Backend::Vulkan;
        let first = (0..listed.len()).filter(|index| !is_vulkan(index) || has_vulkan_executor(&on(*index, false)));
        let second = (0..listed.len()).filter(is_vulkan);
        first.map(|index| on(index, false)).chain(second.map(|index| on(index, true))).collect()
    });
    ALL.clone()
}

/// The drivers that are known to have it must, or its tests could pass by running on no device.
fn has_vulkan_executor(options: &DeviceOptions) -> bool {
    thread_local!(static FOUND: Cell<bool> = const { Cell::new(false) });
    let device = Device::open_adjusted(options, |capabilities, _| FOUND.set(capabilities.native.is_some()))
        .unwrap_or_else(|error| panic!("cannot open {options:?}: {error}"));
    let is_turned_off = imitated().is_some() || std::env::var_os("EMCOMPUTE_PORTABLE").is_some();
    let is_known = ["llvmpipe", "NVIDIA"].iter().any(|name| device.info().name.contains(name));
    assert!(FOUND.get() || is_turned_off || !is_known, "{} has no Vulkan executor", device.info());
    FOUND.get()
}

/// The kind of device that the listed ones stand in for.
pub fn imitated() -> Option<String> {
    std::env::var("EMCOMPUTE_IMITATE").ok().filter(|name| !name.is_empty())
}

/// A device for each of [`executors`], opened once. Tests run side by side on these, so one that
/// causes a deferred failure or counts memory uses [`each_own_device`].
pub fn devices() -> &'static [Device] {
    static DEVICES: LazyLock<Vec<Device>> = LazyLock::new(|| executors().iter().map(open).collect());
    &DEVICES
}

pub fn open(options: &DeviceOptions) -> Device {
    Device::open(options).unwrap_or_else(|error| panic!("cannot open {options:?}: {error}"))
}

/// Runs a test on each of [`devices`]. The output of a failed test names the one it was on.
pub fn each_device(mut test: impl FnMut(&Device)) {
    for (device, options) in devices().iter().zip(executors()) {
        announce(device, &options);
        test(device);
    }
}

/// Runs a test on a new device for each of [`executors`], opened with the adjusted options.
pub fn each_own_device(adjust: impl Fn(&mut DeviceOptions), mut test: impl FnMut(&Device)) {
    for mut options in executors() {
        adjust(&mut options);
        let device = open(&options);
        announce(&device, &options);
        test(&device);
    }
}

/// Gives a device a budget that no test reaches. Even with unified memory, it then copies arrays to device memory.
pub fn with_device_memory(options: &mut DeviceOptions) {
    options.memory_budget = Some(1 << 40);
}

fn announce(device: &Device, options: &DeviceOptions) {
    println!("on {}{}", device.info(), if options.portable { ", portable" } else { "" });
}

/// Asserts that a call failed with `status`, and that its message holds each of `words`.
#[track_caller]
pub fn assert_refused<T>(outcome: Result<T>, status: Status, words: &[&str]) {
    let Err(error) = outcome else { panic!("the call succeeded, but should fail with {status:?}") };
    assert_eq!(error.status(), status, "{error}");
    for word in words {
        assert!(error.message().contains(word), "the message lacks {word:?}: {error}");
    }
}

/// Like `assert_eq!`, but shows only the first difference.
#[track_caller]
pub fn assert_same<T: PartialEq + Debug>(found: &[T], expected: &[T], what: impl std::fmt::Display) {
    assert_eq!(found.len(), expected.len(), "the lengths differ: {what}");
    if let Some(at) = found.iter().zip(expected).position(|(found, expected)| found != expected) {
        panic!("element {at} of {} is {:?}, not {:?}: {what}", found.len(), found[at], expected[at]);
    }
}

/// The seeds of a property test. `EMCOMPUTE_TEST_SEEDS=100..200` runs others.
pub fn seeds(count: u64) -> std::ops::Range<u64> {
    let Ok(range) = std::env::var("EMCOMPUTE_TEST_SEEDS") else { return 0..count };
    let (first, end) = range.split_once("..").expect("EMCOMPUTE_TEST_SEEDS is FIRST..END");
    first.parse().expect("the first seed is a number")..end.parse().expect("the end is a number")
}

/// SplitMix64, so that a seed means the same case everywhere.
pub struct Random(pub u64);

impl Random {
    pub fn word(&mut self) -> u32 {
        self.0 = self.0.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94D0_49BB_1331_11EB);
        (mixed >> 32) as u32
    }

    pub fn words(&mut self, count: usize) -> Vec<u32> {
        (0..count).map(|_| self.word()).collect()
    }

    pub fn bytes(&mut self, count: usize) -> Vec<u8> {
        (0..count).map(|_| self.word() as u8).collect()
    }

    pub fn below(&mut self, end: usize) -> usize {
        self.word() as usize % end
    }

    pub fn one_in(&mut self, chances: usize) -> bool {
        self.below(chances) == 0
    }

    pub fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
