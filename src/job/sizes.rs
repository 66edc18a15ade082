//! Cuts spans of items by their bytes.

use super::{Job, Span};
use crate::error::{Result, ensure};
use crate::host::deadline::Deadline;

/// Sums are kept for runs of at least this many items, so that a cut need not visit each again.
const SHORTEST_RUN: usize = 256;
/// Runs grow longer where there would be more of them than this.
const MAX_RUNS: usize = 1 << 20;
/// Far more than could ever finish. A larger count was never set, or is a negative number.
const MAX_ITEMS: u64 = 1 << 40;

/// An empty item counts as one byte, as its results still take room.
fn weight(job: &(impl Job + ?Sized), item: usize) -> u64 {
    job.item_size(item).max(1)
}

fn weigh(job: &(impl Job + ?Sized), span: Span) -> u64 {
    span.fold(0, |sum, item| sum.saturating_add(weight(job, item)))
}

pub(super) struct ItemSizes {
    span: Span,
    run_items: usize,
    run_sums: Vec<u64>,
    pub total: u64,
    largest: u64,
}

impl ItemSizes {
    pub fn measure(job: &(impl Job + ?Sized), span: Span, deadline: &mut Deadline) -> Result<Self> {
        let count = job.item_count();
        ensure!(count as u64 <= MAX_ITEMS, Unsupported, "it has {count} items; the limit is {MAX_ITEMS}");
        ensure!(span.start <= span.end, OutOfRange, "the span {span:?} ends before it starts");
        ensure!(span.end <= count, OutOfRange, "the span {span:?} lies outside its {count} items");
        let run_items = span.len().div_ceil(MAX_RUNS).max(SHORTEST_RUN);
        let mut sizes = Self { span: span.clone(), run_items, run_sums: Vec::new(), total: 0, largest: 0 };
        for start in span.clone().step_by(run_items) {
            if sizes.run_sums.len().is_multiple_of(64) {
                deadline.check()?;
            }
            let weights = (start..span.end.min(start + run_items)).map(|item| weight(job, item));
            let (sum, largest) = weights.fold((0, 0), |(sum, most), one| (one.saturating_add(sum), one.max(most)));
            sizes.run_sums.push(sum);
            sizes.total = sizes.total.saturating_add(sum);
            sizes.largest = sizes.largest.max(largest);
        }
        Ok(sizes)
    }

    pub fn item_count(&self) -> usize {
        self.span.len()
    }

    /// Refuses an item of more than `limit` bytes, which `what` describes.
    pub fn check_largest(&self, job: &(impl Job + ?Sized), limit: u64, what: &str) -> Result<()> {
        ensure!(
            self.largest <= limit,
            Unsupported,
            "item {} has {} bytes, which no batch can hold: {what} is {limit}",
            self.span.clone().find(|&item| weight(job, item) == self.largest).unwrap_or_default(),
            self.largest
        );
        Ok(())
    }

    /// The longest start of `span` within `limit` bytes, but at least one item, and its bytes.
    pub fn cut(&self, job: &(impl Job + ?Sized), span: Span, limit: u64) -> (Span, u64) {
        let (mut end, mut bytes) = (span.start + 1, weight(job, span.start));
        while end < span.end {
            let offset = end - self.span.start;
            let whole_run = (offset.is_multiple_of(self.run_items) && end + self.run_items <= span.end)
                .then(|| bytes.saturating_add(self.run_sums[offset / self.run_items]));
            (end, bytes) = match whole_run {
                Some(sum) if sum <= limit => (end + self.run_items, sum),
                _ => match bytes.saturating_add(weight(job, end)) {
                    sum if sum <= limit => (end + 1, sum),
                    _ => break,
                },
            };
        }
        (span.start..end, bytes)
    }

    /// Splits a span of at least two items near the middle of its bytes. Also gives half of those.
    pub fn halve(&self, job: &(impl Job + ?Sized), span: Span) -> ([Span; 2], u64) {
        let half = weigh(job, span.clone()).div_ceil(2);
        let (first, _) = self.cut(job, span.start..span.end - 1, half);
        ([first.clone(), first.end..span.end], half)
    }
}
