//! Describes the bytes of a strided array as few copies of rows, which leave its gaps alone.

/// The largest pitch that CUDA's copies take.
const MAX_PITCH: u64 = i32::MAX as u64;

/// Blocks that each have `count` runs of `len` bytes, `pitch` apart. Offsets count from the array's lowest byte.
#[derive(Debug)]
pub(crate) struct Runs {
    pub len: u64,
    pub count: u64,
    pub pitch: u64,
    /// The step and the extent of each axis along which blocks lie.
    outer: Vec<(u64, u64)>,
}

impl Runs {
    /// Each axis has its stride in bytes, and its extent. The elements do not overlap.
    pub fn of(element_bytes: u64, axes: impl IntoIterator<Item = (isize, usize)>) -> Self {
        let axes = axes.into_iter().map(|(stride, extent)| (stride.unsigned_abs() as u64, extent as u64));
        let (mut axes, mut len) = (Vec::from_iter(axes.filter(|&(_, extent)| extent != 1)), element_bytes);
        axes.sort_unstable();
        let mut outer: Vec<(u64, u64)> = Vec::new();
        for (step, extent) in axes {
            match outer.last_mut() {
                None if step == len => len *= extent,
                Some((inner_step, inner_extent)) if step == *inner_step * *inner_extent => *inner_extent *= extent,
                _ => outer.push((step, extent)),
            }
        }
        let longest = (0..outer.len()).filter(|&axis| outer[axis].0 <= MAX_PITCH).max_by_key(|&axis| outer[axis].1);
        let (pitch, count) = longest.map_or((len, 1), |axis| outer.remove(axis));
        Self { len, count, pitch, outer }
    }

    pub fn has_gaps(&self) -> bool {
        self.count > 1 || !self.outer.is_empty()
    }

    /// The offset of each block.
    pub fn blocks(&self) -> impl Iterator<Item = u64> {
        let offset = |number| {
            let along = |(rest, offset), &(step, extent): &(u64, u64)| (rest / extent, offset + rest % extent * step);
            self.outer.iter().fold((number, 0), along).1
        };
        (0..self.outer.iter().map(|&(_, extent)| extent).product()).map(offset)
    }
}

#[cfg(test)]
mod tests {
    use super::Runs;

    #[test]
    fn the_runs_of_a_slice_are_its_bytes_and_no_others() {
        // Every slice of a 4 × 6 × 5 array of 2-byte elements with these steps and extents.
        let cuts = |stride: isize, most: usize| {
            [(1, most), (-1, most), (1, 2), (2, most / 2), (-3, 2), (1, 1)]
                .map(|(step, extent)| (step * stride, extent))
        };
        for (first, second, third) in (0..216).map(|number| (number / 36, number / 6 % 6, number % 6)) {
            let axes = [cuts(10, 6)[second], cuts(60, 4)[first], cuts(2, 5)[third]];
            let mut expected = axes.iter().fold(vec![0, 1], |bytes, &(stride, extent)| {
                let shifted = |index| bytes.iter().map(move |byte| byte + (index * stride.unsigned_abs()) as u64);
                (0..extent).flat_map(shifted).collect()
            });
            let runs = Runs::of(2, axes);
            let starts = runs.blocks().flat_map(|block| (0..runs.count).map(move |row| block + row * runs.pitch));
            let mut found = Vec::from_iter(starts.flat_map(|start| start..start + runs.len));
            expected.sort_unstable();
            found.sort_unstable();
            assert_eq!(found, expected, "{axes:?}");
            assert_eq!(runs.has_gaps(), found.last() != Some(&(found.len() as u64 - 1)), "{axes:?}");
        }
    }
}
