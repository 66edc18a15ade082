//! The job that most tests run: a checksum of each of many records, with hooks to disturb it.

use std::ops::ControlFlow;
use std::thread::{self, ThreadId};

use emcompute::job::{self, Batch, Failure, Job, Options, Outputs, Report, Span};
use emcompute::{Device, Result};

use crate::common::{Random, assert_same};

pub const CHECKSUM: &str = "
    @group(0) @binding(0) var<storage, read> words: array<u32>;
    @group(0) @binding(1) var<storage, read> starts: array<u32>;
    @group(0) @binding(2) var<storage, read_write> sums: array<u32>;
    @group(0) @binding(3) var<uniform> first: u32;
    @group(0) @binding(4) var<storage, read_write> unused: array<u32>;
    @compute @workgroup_size(64)
    fn main(@builtin(global_invocation_id) id: vec3u) {
        var sum = first + id.x;
        for (var at = starts[id.x]; at < starts[id.x + 1]; at++) { sum = sum * 31 + words[at]; }
        sums[id.x] += sum;
    }";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stage {
    Encode,
    Decode,
    Cpu,
}

type Hook<'a> = Box<dyn FnMut(Stage, &Span, Option<&Batch>) -> Result<()> + 'a>;

pub struct Records<'a> {
    pub records: Vec<Vec<u32>>,
    pub source: String,
    pub has_cpu: bool,
    pub cancel_after: usize,
    /// Runs at the start of each callback.
    pub hook: Hook<'a>,
    pub sums: Vec<u32>,
    pub calls: Vec<(Stage, Span)>,
    thread: ThreadId,
}

pub fn on(devices: &[&Device]) -> Options {
    Options { devices: Some(devices.iter().copied().cloned().collect()), ..Options::default() }
}

impl<'a> Records<'a> {
    pub fn of_lengths(lengths: impl IntoIterator<Item = usize>) -> Self {
        let mut random = Random(1);
        Self {
            records: lengths.into_iter().map(|length| random.words(length)).collect(),
            source: CHECKSUM.into(),
            has_cpu: false,
            cancel_after: usize::MAX,
            hook: Box::new(|_, _, _| Ok(())),
            sums: Vec::new(),
            calls: Vec::new(),
            thread: thread::current().id(),
        }
    }

    /// Records of 100 bytes.
    pub fn even(count: usize) -> Self {
        Self::of_lengths(vec![25; count])
    }

    pub fn with_cpu(self) -> Self {
        Self { has_cpu: true, ..self }
    }

    pub fn with_hook(self, hook: impl FnMut(Stage, &Span, Option<&Batch>) -> Result<()> + 'a) -> Self {
        Self { hook: Box::new(hook), ..self }
    }

    pub fn count(&self, stage: Stage) -> usize {
        self.calls.iter().filter(|(called, _)| *called == stage).count()
    }

    fn expected(&self, span: Span) -> Vec<u32> {
        let step = |sum: u32, word: &u32| sum.wrapping_mul(31).wrapping_add(*word);
        span.map(|item| self.records[item].iter().fold(item as u32, step)).collect()
    }

    fn enter(&mut self, stage: Stage, span: &Span, batch: Option<&Batch>) -> Result<()> {
        assert_eq!(thread::current().id(), self.thread);
        assert!(!span.is_empty());
        (self.hook)(stage, span, batch)?;
        self.calls.push((stage, span.clone()));
        Ok(())
    }

    /// Runs it, and checks that just the items that the report calls done came once each, in order.
    pub fn run(&mut self, options: &Options) -> Result<Report, Failure> {
        self.sums.clear();
        self.calls.clear();
        let outcome = job::run(self, options);
        let report = outcome.as_ref().unwrap_or_else(|failure| &failure.report);
        assert_same(&self.sums, &self.expected(report.done()), "the checksums");
        let delivered = self.calls.iter().filter(|(stage, _)| *stage != Stage::Encode);
        let delivered: Vec<_> = delivered.map(|(stage, span)| (*stage == Stage::Cpu, span.clone())).collect();
        let reported: Vec<_> =
            report.batches.iter().map(|batch| (batch.device.is_none(), batch.span.clone())).collect();
        assert_eq!(delivered, reported);
        if outcome.is_ok() {
            assert_eq!(report.done(), options.span.clone().unwrap_or(0..self.records.len()));
        }
        outcome
    }

    #[track_caller]
    pub fn succeed(&mut self, options: &Options) -> Report {
        self.run(options).unwrap_or_else(|failure| panic!("{failure}"))
    }

    pub fn outcome(&mut self, options: &Options) -> Result<Report> {
        Ok(self.run(options)?)
    }
}

impl Job for Records<'_> {
    fn label(&self) -> &str {
        "checksums"
    }

    fn item_count(&self) -> usize {
        self.records.len()
    }

    fn item_size(&self, item: usize) -> u64 {
        4 * self.records[item].len() as u64
    }

    fn encode(&mut self, span: Span, batch: &Batch) -> Result<()> {
        self.enter(Stage::Encode, &span, Some(batch))?;
        let records = &self.records[span.clone()];
        let words = batch.input::<u32>("words", records.iter().map(Vec::len).sum())?;
        let starts = batch.input::<u32>("starts", records.len() + 1)?;
        assert!(words.iter().chain(&*starts).all(|&word| word == 0), "staging memory holds old data");
        for (index, record) in records.iter().enumerate() {
            words[starts[index] as usize..][..record.len()].copy_from_slice(record);
            starts[index + 1] = starts[index] + record.len() as u32;
        }
        batch.metadata("first", &(span.start as u32))?;
        batch.output::<u32>("sums", records.len())?;
        batch.launch(&self.source, records.len() as u32)
    }

    fn decode(&mut self, span: Span, outputs: &Outputs) -> Result<()> {
        self.enter(Stage::Decode, &span, None)?;
        self.sums.extend(outputs.get::<u32>("sums")?);
        Ok(())
    }

    fn has_cpu(&self) -> bool {
        self.has_cpu
    }

    fn cpu(&mut self, span: Span) -> Result<()> {
        self.enter(Stage::Cpu, &span, None)?;
        self.sums.extend(self.expected(span));
        Ok(())
    }

    fn progress(&mut self, report: &Report) -> ControlFlow<()> {
        assert_eq!(report.done().len(), self.sums.len());
        if report.batches.len() >= self.cancel_after { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    }
}

/// A job made of two closures, over items of four bytes.
pub struct Custom<E, D>(pub usize, pub E, pub D);

pub fn run_custom(
    count: usize,
    options: &Options,
    encode: impl FnMut(Span, &Batch) -> Result<()>,
    decode: impl FnMut(Span, &Outputs) -> Result<()>,
) -> Result<Report> {
    Ok(job::run(&mut Custom(count, encode, decode), options)?)
}

impl<E: FnMut(Span, &Batch) -> Result<()>, D: FnMut(Span, &Outputs) -> Result<()>> Job for Custom<E, D> {
    fn item_count(&self) -> usize {
        self.0
    }

    fn item_size(&self, _: usize) -> u64 {
        4
    }

    fn encode(&mut self, span: Span, batch: &Batch) -> Result<()> {
        self.1(span, batch)
    }

    fn decode(&mut self, span: Span, outputs: &Outputs) -> Result<()> {
        self.2(span, outputs)
    }
}
