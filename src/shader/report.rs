//! The hidden storage block through which kernels report failures and print, and its reading.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering};

use super::front::diagnostic::Diagnostic;
use super::front::includes::place::UNNAMED;
use super::index_faults::{self, IndexFault};
use super::printing::Line;
use crate::error::{Error, Hint, Result, Status, ensure};

/// A word that stays zero, though no compiler can know that.
pub(super) const ZERO: u32 = 0;
/// Set when the driver ended a loop early.
pub(super) const LOOP_CUT: u32 = 1;
/// The first of three words that hold an indirect grid which was too large to run.
pub(crate) const REFUSED_GRID: u32 = 2;
/// The first fault follows it: its kernel's tag, its site, the index, the length and the invocation's id.
pub(super) const FAULT_COUNT: u32 = 5;
pub(super) const DROPPED_LINES: u32 = 13;
/// How many words of printed records have been claimed.
pub(super) const PRINTED_WORDS: u32 = 14;
/// Set when the kernel stored [`MARKER`].
pub(super) const MARKER_STORED: u32 = 15;
/// Where the report of each kind of [`IndexFault`] starts.
pub(super) const fn index_fault(fault: IndexFault) -> u32 {
    16 + index_faults::WORDS * fault as u32
}
/// Where the records start. Each is a kernel's tag, a site and the arguments.
pub(super) const RECORDS: u32 = 32;
/// A record may start within this many words.
pub(super) const PRINT_ROOM: u32 = 1 << 18;

/// Stands in device memory for a word of an output that was not uploaded. As a float it is an
/// ordinary number, so no driver changes its bits, and one too large to be a likely result.
pub(crate) const MARKER: u32 = 0xFD5A_93C7;

/// The part of the block that must start zeroed, which is all of it unless the kernel prints.
pub(crate) const HEADER_BYTES: u64 = 4 * RECORDS as u64;
const PRINTING_BYTES: u64 = 4 * (RECORDS + PRINT_ROOM + 2 + 2 * super::printing::MAX_ARGUMENTS) as u64;

/// A place in a kernel that can fault.
pub(super) struct Fault {
    /// Its bytes in the source.
    pub place: Option<Range<usize>>,
    pub kind: FaultKind,
}

pub(super) enum FaultKind {
    Index {
        verb: &'static str,
        variable: String,
        is_signed: bool,
    },
    Division,
    /// Its first index or its stride is not a multiple of this, or its lines overlap.
    Tile {
        verb: &'static str,
        variable: String,
        multiple: u32,
    },
}

/// What the numbers that one pipeline writes to the block stand for.
pub(crate) struct ReportSchema {
    /// Tells apart the kernels that share a block.
    pub(super) tag: u32,
    pub(super) faults: Vec<Fault>,
    /// These two are empty unless the kernel can fault.
    pub(super) text: Arc<str>,
    pub(super) entry_point: String,
    pub(super) lines: Vec<Line>,
}

impl ReportSchema {
    pub(super) fn new() -> Self {
        static NEXT_TAG: AtomicU32 = AtomicU32::new(1);
        Self {
            tag: NEXT_TAG.fetch_add(1, Ordering::Relaxed),
            faults: Vec::new(),
            text: Arc::default(),
            entry_point: String::new(),
            lines: Vec::new(),
        }
    }

    pub fn prints(&self) -> bool {
        !self.lines.is_empty()
    }

    pub fn block_bytes(&self) -> u64 {
        if self.prints() { PRINTING_BYTES } else { HEADER_BYTES }
    }
}

/// A block that kernels with these schemas have written.
pub(crate) struct Report<'a> {
    pub words: &'a [u32],
    pub schemas: &'a [Arc<ReportSchema>],
}

impl Report<'_> {
    fn from(&self, word: u32) -> &[u32] {
        &self.words[word as usize..]
    }

    fn schema(&self, tag: u32) -> Option<&ReportSchema> {
        self.schemas.iter().find(|schema| schema.tag == tag).map(|schema| &**schema)
    }

    /// What was printed, and then how much was not.
    pub fn lines(&self) -> Vec<String> {
        let (records, end) = (self.from(RECORDS), self.from(PRINTED_WORDS)[0].min(PRINT_ROOM) as usize);
        let (mut lines, mut at) = (Vec::new(), 0);
        while let Some(line) =
            (at < end).then(|| self.schema(records[at])?.lines.get(records[at + 1] as usize)).flatten()
        {
            lines.push(line.format(&records[at + 2..]));
            at += 2 + line.words() as usize;
        }
        let dropped = self.from(DROPPED_LINES)[0];
        lines.extend(
            (dropped > 0).then(|| {
                format!("[emcompute: {dropped} more lines were dropped, as the print buffer of 1 MiB was full]")
            }),
        );
        lines
    }

    pub fn check(&self) -> Result<()> {
        // A loop that was cut off can cause any other fault, so it goes first.
        ensure!(
            self.from(LOOP_CUT)[0] == 0,
            KernelFault,
            "this software driver ends loops after 65,535 iterations per invocation, and the kernel needs more; \
             use a GPU, install a newer Mesa, or spread the loop over more invocations"
        );
        let grid = &self.from(REFUSED_GRID)[..3];
        ensure!(
            grid == [0; 3],
            KernelFault,
            "an indirect launch did not run: its grid of {grid:?} workgroups is past the device's limit for one \
             dispatch; give so large a grid directly"
        );
        if self.from(MARKER_STORED)[0] != 0 {
            return Err(Error::stored_marker());
        }
        let stray = IndexFault::ALL.into_iter().find_map(|fault| fault.error(self.from(index_fault(fault))));
        stray.map_or(Ok(()), Err)?;
        let &[count, tag, site, index, length, x, y, z, ..] = self.from(FAULT_COUNT) else {
            unreachable!("the header has these words")
        };
        let Some(ReportSchema { faults, text, entry_point, .. }) = self.schema(tag) else { return Ok(()) };
        let Fault { place, kind } = &faults[site as usize];
        let what = match kind {
            FaultKind::Division => "integer division by zero".into(),
            FaultKind::Tile { verb, variable, multiple } => format!(
                "cannot {verb} a tile of `{variable}` at index {index} with stride {length}: both must be multiples of \
                 {multiple}, and stored rows or columns must not overlap; pad them"
            ),
            FaultKind::Index { verb, variable, is_signed } => {
                let index = if *is_signed { i64::from(index.cast_signed()) } else { index.into() };
                format!("out-of-range {verb} of `{variable}`: index {index}, length {length}")
            }
        };
        let plural = if count == 1 { "" } else { "s" };
        let message = format!("{what}, in invocation ({x}, {y}, {z}) of `{entry_point}`; {count} fault{plural} in all");
        let message = Diagnostic::at(place.clone(), message).render(UNNAMED, text);
        Err(Error::new(Status::KernelFault, message).with_hint(Hint::KernelFinished))
    }
}
