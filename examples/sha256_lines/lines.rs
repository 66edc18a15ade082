//! The job: the SHA-256 of each line of a text.

use std::ops::Range;

use emcompute::Result;
use emcompute::job::{Batch, Job, Outputs, Span};
use sha2::{Digest, Sha256};

pub struct HashLines<'a> {
    text: &'a [u8],
    lines: Vec<Range<usize>>,
    pub digests: Vec<[u8; 32]>,
}

impl<'a> HashLines<'a> {
    /// A line ends before `\n` or `\r\n`, and the first starts after any byte order mark.
    pub fn new(text: &'a [u8]) -> Self {
        let text = text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text);
        let mut next = 0;
        let lines = text.split_inclusive(|&byte| byte == b'\n').map(|whole| {
            let line = whole.strip_suffix(b"\r\n").or(whole.strip_suffix(b"\n")).unwrap_or(whole);
            let start = next;
            next += whole.len();
            start..start + line.len()
        });
        Self { text, lines: lines.collect(), digests: Vec::new() }
    }

    /// The digests as the sha2 crate computes them.
    pub fn reference(&self, span: Span) -> Vec<[u8; 32]> {
        self.lines[span].iter().map(|line| Sha256::digest(&self.text[line.clone()]).into()).collect()
    }
}

impl Job for HashLines<'_> {
    fn label(&self) -> &str {
        "SHA-256"
    }

    fn item_count(&self) -> usize {
        self.lines.len()
    }

    fn item_size(&self, item: usize) -> u64 {
        self.lines[item].len() as u64
    }

    fn encode(&mut self, span: Span, batch: &Batch) -> Result<()> {
        let lines = &self.lines[span];
        let first = lines[0].start;
        batch.input_from("text", &self.text[first..lines[lines.len() - 1].end])?;
        for (staged, line) in batch.input("spans", lines.len())?.iter_mut().zip(lines) {
            *staged = [(line.start - first) as u32, (line.end - first) as u32];
        }
        batch.output::<[u8; 32]>("digests", lines.len())?;
        batch.launch(include_str!("sha256.wgsl"), lines.len() as u32)
    }

    fn decode(&mut self, _: Span, outputs: &Outputs) -> Result<()> {
        self.digests.extend_from_slice(outputs.get("digests")?);
        Ok(())
    }

    fn has_cpu(&self) -> bool {
        true
    }

    fn cpu(&mut self, span: Span) -> Result<()> {
        self.digests.extend(self.reference(span));
        Ok(())
    }
}
