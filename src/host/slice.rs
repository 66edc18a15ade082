//! Host memory that is used beyond the reach of Rust's lifetimes.

use std::ops::Range;

use crate::error::{Result, error};

/// Bytes that may be used on any thread. Making one is the only unsafe step.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostSlice {
    start: *mut u8,
    len: usize,
    is_writable: bool,
}

// SAFETY: the terms of `new` hold whichever thread uses the bytes.
unsafe impl Send for HostSlice {}
// SAFETY: as above.
unsafe impl Sync for HostSlice {}

impl HostSlice {
    /// # Safety
    /// Until the work that is given the slice or its parts is done with its host memory, the bytes are readable,
    /// and writable if `is_writable`. Nothing outside that work writes them, or reads those that it writes.
    pub unsafe fn new(bytes: *const [u8], is_writable: bool) -> Self {
        Self { start: bytes.cast_mut().cast(), len: bytes.len(), is_writable }
    }

    /// Lends `work` some zeroed memory of its own. It must be done with the slice when it returns.
    pub fn with_temporary(len: u64, work: impl FnOnce(Self) -> Result<()>) -> Result<()> {
        let mut memory: Vec<u8> = bytemuck::allocation::try_zeroed_vec(len as usize)
            .map_err(|()| error!(OutOfMemory, "cannot allocate {len} bytes of host memory"))?;
        // SAFETY: the memory outlives the work, and nothing else uses it.
        work(unsafe { Self::new(memory.as_mut_slice(), true) })
    }

    pub fn start(self) -> *mut u8 {
        self.start
    }

    pub fn len(self) -> u64 {
        self.len as u64
    }

    pub fn is_writable(self) -> bool {
        self.is_writable
    }

    pub fn part(self, offset: u64, len: u64) -> Self {
        assert!(offset + len <= self.len(), "{len} bytes at {offset} lie outside {} host bytes", self.len);
        Self { start: self.start.wrapping_add(offset as usize), len: len as usize, ..self }
    }

    pub fn overlaps(self, other: Self) -> bool {
        let [own, others] = [self, other].map(|slice| slice.start.addr()..slice.start.addr() + slice.len);
        own.start.max(others.start) < own.end.min(others.end)
    }

    pub fn bytes(&self) -> &[u8] {
        // SAFETY: `new` was promised that they are readable. Only an empty slice may start at null.
        if self.len == 0 { &[] } else { unsafe { std::slice::from_raw_parts(self.start, self.len) } }
    }

    /// Copies a slice of the same length, or else writes zeros.
    pub fn write(self, from: Option<Self>) {
        assert!(self.is_writable && from.is_none_or(|from| from.len == self.len));
        // SAFETY: `new` was promised that both are valid for these accesses, which may overlap.
        unsafe {
            match from {
                Some(from) => self.start.copy_from(from.start, self.len),
                None => self.start.write_bytes(0, self.len),
            }
        }
    }

    /// Copies a slice of the same length that does not overlap it, straight to memory where the processor can. That
    /// spares the read of each cache line that an ordinary store makes first.
    pub fn write_past_cache(self, from: Self) {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{__m128i, _mm_loadu_si128, _mm_sfence, _mm_stream_si128};
            const LINE: usize = 64;
            assert!(self.is_writable && from.len == self.len);
            let start = self.start.align_offset(LINE).min(self.len);
            let end = start + (self.len - start) / LINE * LINE;
            // SAFETY: every x86-64 processor has SSE2, and the whole lines lie in both slices. The fence comes before
            // any other access to them.
            unsafe {
                for at in (start..end).step_by(LINE) {
                    let (to, from) = (self.start.add(at).cast::<__m128i>(), from.start.add(at).cast::<__m128i>());
                    (0..LINE / 16).for_each(|part| _mm_stream_si128(to.add(part), _mm_loadu_si128(from.add(part))));
                }
                _mm_sfence();
            }
            for (offset, len) in [(0, start as u64), (end as u64, (self.len - end) as u64)] {
                self.part(offset, len).write(Some(from.part(offset, len)));
            }
        }
        #[cfg(not(target_arch = "x86_64"))]
        self.write(Some(from));
    }

    /// Writes to the first byte and leaves it as it is. A read before the write would fault a new page twice.
    pub fn touch(self) {
        use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
        assert!(self.is_writable && self.len > 0);
        // SAFETY: `new` was promised that the byte is writable.
        let _ = unsafe { AtomicU8::from_ptr(self.start) }.compare_exchange(0, 0, Relaxed, Relaxed);
    }
}

/// Runs of one length at even steps, such as the rows of a block of a matrix.
#[derive(Clone, Copy, Debug)]
pub(crate) struct HostRows {
    bytes: HostSlice,
    count: u64,
    row_bytes: u64,
    pitch: u64,
}

impl From<HostSlice> for HostRows {
    fn from(bytes: HostSlice) -> Self {
        Self { bytes, count: 1, row_bytes: bytes.len(), pitch: bytes.len() }
    }
}

impl HostRows {
    /// The first row starts `offset` into `bytes`, and each other `pitch` after the one before.
    pub fn new(bytes: HostSlice, offset: u64, count: u64, row_bytes: u64, pitch: u64) -> Self {
        if pitch == row_bytes || count <= 1 {
            return bytes.part(offset, count * row_bytes).into();
        }
        Self { bytes: bytes.part(offset, (count - 1) * pitch + row_bytes), count, row_bytes, pitch }
    }

    /// The bytes in the rows, without the gaps.
    pub fn len(self) -> u64 {
        self.count * self.row_bytes
    }

    /// The runs that hold a range of the packed rows, each with its offset in those.
    pub fn parts(self, packed: Range<u64>) -> impl Iterator<Item = (u64, HostSlice)> {
        let Self { bytes, row_bytes, pitch, .. } = self;
        let rows = if packed.is_empty() { 0..0 } else { packed.start / row_bytes..packed.end.div_ceil(row_bytes) };
        rows.map(move |row| {
            let (start, end) = (packed.start.max(row * row_bytes), packed.end.min((row + 1) * row_bytes));
            (start, bytes.part(row * pitch + start - row * row_bytes, end - start))
        })
    }
}

#[cfg(test)]
mod tests {
    use super::HostSlice;

    #[test]
    fn a_write_past_the_cache_changes_just_its_bytes_at_any_alignment() {
        let source = Vec::from_iter(1..=250_u8);
        for (offset, len) in (0..70).flat_map(|offset| [0, 1, 63, 64, 65, 200].map(|len| (offset, len))) {
            let (mut found, mut expected) = ([0_u8; 300], [0_u8; 300]);
            expected[offset..offset + len].copy_from_slice(&source[3..3 + len]);
            // SAFETY: both arrays outlive the copy, and nothing else uses them.
            let (to, from) = unsafe { (HostSlice::new(&raw mut found[..], true), HostSlice::new(&source[..], false)) };
            to.part(offset as u64, len as u64).write_past_cache(from.part(3, len as u64));
            assert_eq!(found, expected, "{len} bytes at {offset}");
        }
    }
}
