//! Fourier transforms. The Python tests compare many more with NumPy.

use std::f64::consts::TAU;

use emcompute::tensor::{FftKind, FftOptions};
use emcompute::{Device, DeviceOptions, Limits, Status, Tensor};

use crate::common::{assert_refused, devices, executors};
use crate::{assert_close, numbers};

/// The first half of each row's spectrum, by the definition, as real and imaginary parts in turn.
fn half_spectra(rows: &[f32], length: usize) -> impl Iterator<Item = f64> {
    rows.chunks(length).flat_map(move |row| {
        (0..=length / 2).flat_map(move |k| {
            let terms = row.iter().enumerate().map(|(j, &x)| (f64::from(x), -TAU * (j * k) as f64 / length as f64));
            terms.fold([0.0; 2], |[re, im], (x, angle)| [re + x * angle.cos(), im + x * angle.sin()])
        })
    })
}

#[test]
fn host_rows_pass_in_parts_through_little_memory() {
    let (rows, length) = (3001, 12);
    let signals = numbers(1, rows * length);
    for options in executors() {
        let device = crate::common::open(&DeviceOptions { memory_budget: Some(64 << 10), ..options });
        let mut spectra = vec![[f32::NAN; 2]; rows * 7];
        device.fft(FftKind::RealForward, &FftOptions::along(&[1]), &[rows, length], &signals, &mut spectra).unwrap();
        assert_close(spectra.as_flattened(), half_spectra(&signals, length), 1e-5);
        assert!(device.kernel_counts().launched > 4);
    }
}

#[test]
fn tensors_past_the_binding_limit() {
    let limits = Limits { storage_binding_bytes: 4096, ..Limits::default() };
    let device = Device::open(&DeviceOptions { limits, ..DeviceOptions::default() }).unwrap();
    let signals = numbers(2, 100 * 12);
    let tensor = Tensor::from_slice(&device, &[100, 12], &signals).unwrap();
    let spectra = tensor.fft(FftKind::RealForward, &FftOptions::along(&[-1])).unwrap();
    assert_close(spectra.to_vec::<[f32; 2]>().unwrap().as_flattened(), half_spectra(&signals, 12), 1e-5);
}

#[test]
fn bad_host_arrays_are_refused() {
    let (device, all, mut output) = (&devices()[0], FftOptions::default(), [[7.0_f32; 2]; 6]);
    let mut refused = |options: &FftOptions<'_>, shape: &[usize], status, words: &[&str]| {
        assert_refused(device.fft(FftKind::Forward, options, shape, &[0.0_f32; 6], &mut output), status, words);
    };
    refused(&all, &[2, 4], Status::InvalidArgument, &["32 bytes", "has 24"]);
    refused(&all, &[], Status::InvalidArgument, &["no axis"]);
    refused(&FftOptions::along(&[-3]), &[2, 3], Status::OutOfRange, &["axis -3", "(2, 3)"]);
    refused(&FftOptions { lengths: Some(&[4]), ..all }, &[2, 3], Status::InvalidArgument, &["(2, 4)", "has 48"]);
    refused(&FftOptions { lengths: Some(&[1; 3]), ..all }, &[2, 3], Status::InvalidArgument, &["3 lengths", "(2, 3)"]);
    let halves = [half::f16::ONE; 6];
    assert_refused(
        device.fft(FftKind::Forward, &all, &[6], &halves, &mut output),
        Status::InvalidArgument,
        &["float16"],
    );
    let wrong_output = device.fft(FftKind::Forward, &all, &[6], &[0.0_f32; 6], &mut [0.0_f32; 12]);
    assert_refused(wrong_output, Status::InvalidArgument, &["gives complex64, not float32"]);
    assert_eq!(output, [[7.0; 2]; 6]);
}
