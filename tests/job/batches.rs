//! How batches are cut, and what they may bind.

use std::time::Duration;

use emcompute::job::{Batch, Mode, Options, Reason};
use emcompute::{Buffer, Kernel, Source, Status};

use crate::common::{Random, assert_refused, assert_same, devices, each_device, seeds};
use crate::records::{Records, Stage, on, run_custom};

#[test]
fn the_default_options_use_a_device() {
    let report = Records::even(1000).succeed(&Options::default());
    assert_eq!(report.label, "checksums");
    assert!(report.batches.iter().all(|batch| batch.device.is_some() && batch.reason == Reason::DeviceFree));
    assert!(report.device_errors.is_empty());
}

#[test]
fn batches_are_cut_by_bytes() {
    each_device(|device| {
        let mut job = Records::of_lengths([10, 10, 5, 1, 25, 100, 0, 24, 1]);
        let report = job.succeed(&Options { batch_bytes: Some(100), ..on(&[device]) });
        let spans: Vec<_> = report.batches.iter().map(|batch| batch.span.clone()).collect();
        assert_eq!(spans, [0..3, 3..4, 4..5, 5..6, 6..8, 8..9]);
        assert_eq!(job.count(Stage::Encode), spans.len());
        assert_eq!(report.batches[0].bytes, 100 + 16 + 4 + 12);
    });
}

#[test]
fn encoding_runs_ahead_of_decoding_and_is_timed() {
    let pause = Duration::from_millis(2);
    let mut job = Records::even(80).with_hook(|_, _, _| {
        std::thread::sleep(pause);
        Ok(())
    });
    let report = job.succeed(&Options { batch_bytes: Some(1000), ..on(&[&devices()[0]]) });
    assert!(job.calls[..3].iter().all(|(stage, _)| *stage == Stage::Encode));
    for batch in &report.batches {
        assert!(batch.encode >= pause && batch.decode >= pause && !batch.run.is_zero());
        assert!(batch.started + batch.encode + batch.run + batch.decode <= report.elapsed);
    }
}

#[test]
fn empty_jobs_and_empty_items_run() {
    each_device(|device| {
        let mut nothing = Records::even(0);
        assert!(nothing.succeed(&on(&[device])).batches.is_empty() && nothing.calls.is_empty());
        Records::of_lengths([0; 300]).succeed(&Options { batch_bytes: Some(100), ..on(&[device]) });
    });
}

#[test]
fn an_empty_array_may_follow_a_header() {
    let text = "
        struct List { scale: vec4u, items: array<u32> }
        @group(0) @binding(0) var<storage, read_write> list: List;
        @compute @workgroup_size(1) fn main() { list.scale += list.items[0] + 1; }";
    each_device(|device| {
        let encode = |_, batch: &Batch| {
            batch.in_out("list", 4)?.copy_from_slice(&[1_u32, 2, 3, 4]);
            batch.launch(text, 1)
        };
        let mut results = Vec::<u32>::new();
        run_custom(1, &on(&[device]), encode, |_, outputs| outputs.get("list").map(|all| results.extend(all))).unwrap();
        assert_eq!(results, [2, 3, 4, 5]);
    });
}

#[test]
fn an_output_is_zeros_past_the_end_of_its_binding() {
    const WORDS: usize = 1 << 15;
    let text = |ty| {
        format!(
            "@group(0) @binding(0) var<storage, read_write> out: {ty};
            @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {{ out[id.x] = 7; }}"
        )
    };
    each_device(|device| {
        // The second job takes over the memory of the first.
        for (ty, count) in [("array<u32>", WORDS), ("array<u32, 4>", 4)] {
            let encode =
                |_, batch: &Batch| batch.output::<u32>("out", WORDS).and(batch.launch(&text(ty), count as u32));
            let expected = [vec![7_u32; count], vec![0; WORDS - count]].concat();
            run_custom(1, &on(&[device]), encode, |_, all| all.get("out").map(|out| assert_same(out, &expected, ty)))
                .unwrap();
        }
    });
}

#[test]
fn a_span_runs_only_its_items() {
    let options = |span| Options { span: Some(span), batch_bytes: Some(30_000), ..on(&[&devices()[0]]) };
    let mut job = Records::even(2000);
    assert_eq!(job.succeed(&options(301..1700)).batches.len(), 5);
    assert!(job.succeed(&options(2000..2000)).batches.is_empty());
}

#[test]
fn a_batch_takes_every_role_and_gives_several_outputs() {
    let text = "
        override SCALE: u32;
        @group(0) @binding(0) var<storage, read> bytes: array<u32>;
        @group(0) @binding(1) var<storage, read> table: array<u32>;
        @group(0) @binding(2) var<storage, read_write> spare: array<u32>;
        @group(0) @binding(3) var<storage, read_write> counts: array<u32>;
        @group(1) @binding(0) var<storage, read_write> pairs: array<vec2u>;
        @compute @workgroup_size(64)
        fn main(@builtin(global_invocation_id) id: vec3u) {
            spare[id.x] += extractBits(bytes[id.x / 4], id.x % 4 * 8, 8u);
            counts[id.x] *= SCALE;
            pairs[id.x] += vec2u(spare[id.x], table[spare[id.x]]);
        }";
    let (bytes, table) = (Random(2).bytes(200_001), Random(3).words(256));
    let source = Source { constants: &[("SCALE", 3.0)], ..Source::new(text) };
    let kernel = Kernel::new(&devices()[0], source).unwrap();
    each_device(|device| {
        let resident = Buffer::from_slice(device, &table).unwrap();
        let (mut counts, mut pairs) = (Vec::<u32>::new(), Vec::<[u32; 2]>::new());
        let options = Options { batch_bytes: Some(4 * 70_001), ..on(&[device]) };
        run_custom(
            bytes.len(),
            &options,
            |span, batch| {
                assert_eq!(batch.device()?, device);
                batch.input_from("bytes", &bytes[span.clone()])?;
                batch.buffer("table", &resident)?;
                batch.scratch("spare", 4 * span.len() as u64)?;
                batch.output::<[u32; 2]>((1, 0), span.len())?;
                batch.in_out("counts", span.len())?.iter_mut().zip(span.start as u32..).for_each(|(to, n)| *to = n);
                batch.launch_kernel(&kernel, span.len() as u32)
            },
            |_, outputs| {
                assert_eq!(outputs.iter().map(|(name, _)| name).collect::<Vec<_>>(), ["pairs", "counts"]);
                assert_refused(outputs.get::<u32>("spare"), Status::InvalidArgument, &["`pairs`, `counts`"]);
                counts.extend(outputs.get::<u32>((0, 3))?);
                pairs.extend(outputs.get::<[u32; 2]>("pairs")?);
                Ok(())
            },
        )
        .unwrap();
        assert_same(&counts, &(0..bytes.len() as u32).map(|n| n * 3).collect::<Vec<_>>(), "counts");
        assert_same(&pairs, &bytes.iter().map(|&b| [b.into(), table[usize::from(b)]]).collect::<Vec<_>>(), "pairs");
    });
}

#[test]
fn random_jobs_deliver_each_item_once() {
    for seed in seeds(30) {
        println!("seed {seed}");
        let mut random = Random(seed);
        let longest = random.pick(&[2, 40, 3000]);
        let count = 1 + random.below(60_000 / longest.max(40));
        let mut job = Records::of_lengths((0..count).map(|_| random.below(longest))).with_cpu();
        let start = random.below(count);
        let team: Vec<_> = devices().iter().filter(|_| !random.one_in(3)).collect();
        let options = Options {
            mode: random.pick(&[Mode::Auto, Mode::PreferGpu, Mode::PreferGpu]),
            budget: random.pick(&[None, Some(13_000), Some(100_000), Some(1 << 22)]),
            batch_bytes: random.pick(&[None, Some(1000), Some(70_000)]),
            span: random.one_in(3).then_some(start..count),
            ..on(&team)
        };
        let report = job.succeed(&options);
        for batch in report.batches.iter().filter(|batch| batch.span.len() > 1) {
            let bytes: usize = job.records[batch.span.clone()].iter().map(|record| 4 * record.len()).sum();
            assert!(bytes as u64 <= options.batch_bytes.unwrap_or(u64::MAX));
            assert!(batch.bytes <= options.budget.unwrap_or(u64::MAX));
        }
    }
}
