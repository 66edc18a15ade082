//! A transfer into, out of or between arrays. `array_rows` turns it into commands.

use std::sync::Arc;

use super::ranges::{ArrayRange, BufferRange, HostRange};
use crate::error::{Result, ensure};
use crate::gpu::stream::failure::{Access, Effects};
use crate::host::slice::HostSlice;
use crate::plan::pacing::Pacing;

/// Rows outside an array, `pitch` bytes apart.
#[derive(Clone)]
pub(crate) enum Rows {
    Host { host: HostRange, pitch: u64 },
    Buffer { buffer: BufferRange, pitch: u64 },
}

#[derive(Clone)]
pub(crate) enum ArrayTransfer {
    Write { from: Rows, to: ArrayRange },
    Read { from: ArrayRange, to: Rows },
    Copy { from: ArrayRange, to: ArrayRange },
    Fill { value: Arc<[u8]>, to: ArrayRange },
}

impl ArrayTransfer {
    /// A copy between regions of one extent and one size of element.
    pub fn copy(from: ArrayRange, to: ArrayRange) -> Result<Self> {
        from.texture.check_readable()?;
        let ([source, target], [from_format, to_format]) =
            ([&from, &to].map(|side| side.texels.extent), [&from, &to].map(|side| side.texture.format));
        ensure!(
            source == target,
            OutOfRange,
            "the extents differ: the source has {source:?} and the target {target:?}"
        );
        ensure!(
            from.stored_size() == to.stored_size(),
            Layout,
            "elements of {from_format} and {to_format} differ in size"
        );
        Ok(Self::Copy { from, to })
    }

    pub(super) fn host(&self) -> Option<&HostRange> {
        match self {
            Self::Write { from: Rows::Host { host, .. }, .. } | Self::Read { to: Rows::Host { host, .. }, .. } => {
                Some(host)
            }
            _ => None,
        }
    }

    /// The ordinary memory that it writes, if that has no gaps.
    pub fn host_output(&self) -> Option<HostSlice> {
        let Self::Read { from, to: Rows::Host { host, pitch } } = self else { return None };
        (*pitch == from.row_bytes() && host.pinned.is_none()).then_some(host.bytes)
    }

    pub(super) fn buffer(&self) -> Option<&BufferRange> {
        match self {
            Self::Write { from: Rows::Buffer { buffer, .. }, .. }
            | Self::Read { to: Rows::Buffer { buffer, .. }, .. } => Some(buffer),
            _ => None,
        }
    }

    pub(super) fn before_writes(&self) -> Result<()> {
        if let Self::Read { to: Rows::Buffer { buffer, .. }, .. } = self { buffer.before_write() } else { Ok(()) }
    }

    pub fn note(&self, effects: &mut Effects) {
        match self {
            Self::Write { from: Rows::Buffer { buffer, .. }, .. } => buffer.note(effects, Access::Read),
            Self::Read { from, to: Rows::Buffer { buffer, pitch } } => {
                buffer.note(effects, Access::writing(*pitch == from.row_bytes()));
            }
            Self::Copy { from, .. } => from.note(effects, Access::Read),
            Self::Write { .. } | Self::Read { .. } | Self::Fill { .. } => {}
        }
        self.array().note(effects, if matches!(self, Self::Read { .. }) { Access::Read } else { Access::Overwrite });
    }

    /// How many bytes of the array it reads or writes.
    pub fn bytes(&self) -> u64 {
        self.array().element_count() * self.array().stored_size()
    }

    /// The array that is written, or else read.
    pub(super) fn array(&self) -> &ArrayRange {
        let (Self::Write { to: array, .. }
        | Self::Read { from: array, .. }
        | Self::Copy { to: array, .. }
        | Self::Fill { to: array, .. }) = self;
        array
    }

    /// A submission carries at least one row.
    pub fn staging_bytes(&self, pacing: &Pacing) -> u64 {
        let (array, staged) = (self.array(), self.host().filter(|host| host.pinned.is_none()));
        staged.map_or(0, |_| {
            pacing.chunk_bytes(array.element_count() * u64::from(array.texture.format.size())).max(array.row_bytes())
        })
    }
}
