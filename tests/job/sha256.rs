//! The example's job, against the sha2 crate.

#[path = "../../examples/sha256_lines/lines.rs"]
mod lines;

use emcompute::Device;
use emcompute::job::{self, Mode, Options};
use sha2::{Digest, Sha256};

use crate::common::{Random, assert_same, devices, each_device};
use crate::records::on;

fn check<'a>(text: &[u8], lines: impl Iterator<Item = &'a [u8]>, team: &[&Device]) {
    let mut job = lines::HashLines::new(text);
    job::run(&mut job, &Options { mode: Mode::GpuOnly, batch_bytes: Some(8000), ..on(team) }).unwrap();
    assert_same(&job.digests, &lines.map(|line| Sha256::digest(line).into()).collect::<Vec<_>>(), "the digests");
}

#[test]
fn all_devices_together_hash_the_lines_of_a_real_file() {
    let text = include_str!("../../include/emcompute.h");
    let team: Vec<_> = devices().iter().collect();
    for saved in [text.to_owned(), format!("\u{feff}{}", text.trim_end().replace('\n', "\r\n"))] {
        check(saved.as_bytes(), text.trim_end().lines().map(str::as_bytes), &team);
    }
}

#[test]
fn every_length_round_the_block_size_is_padded_right() {
    let line = |length| Random(length as u64).bytes(length).into_iter().map(|byte| byte | 0x10).collect();
    let lines: Vec<Vec<u8>> = (0..200).chain([20_000]).map(line).collect();
    each_device(|device| check(&lines.join(&b'\n'), lines.iter().map(Vec::as_slice), &[device]));
}
