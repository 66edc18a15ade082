//! The index space of a program, and the addresses in it.
//!
//! Axes come in groups. A kernel counts through each group with one index, and splits that into coordinates.

use smallvec::SmallVec;

pub(crate) type Strides = SmallVec<[isize; 4]>;

/// The group that the launch covers.
pub(crate) const ROWS: u8 = 0;
/// The group that the invocations of a team share, and reduce over together. Each later group is a plain loop.
pub(crate) const COLUMNS: u8 = 1;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub extent: usize,
    pub group: u8,
}

/// `offset` plus each coordinate times its stride. Axes past the last stride have a stride of zero.
#[derive(Debug, Default)]
pub(crate) struct Address {
    pub offset: isize,
    pub strides: Strides,
}

/// A `SmallVec` clones element by element, which is several times slower.
impl Clone for Address {
    fn clone(&self) -> Self {
        Self { offset: self.offset, strides: Strides::from_slice(&self.strides) }
    }
}

impl PartialEq for Address {
    fn eq(&self, other: &Self) -> bool {
        let rank = self.strides.len().max(other.strides.len());
        self.offset == other.offset && (0..rank).all(|axis| self.stride(axis) == other.stride(axis))
    }
}

impl Address {
    pub fn stride(&self, axis: usize) -> isize {
        self.strides.get(axis).copied().unwrap_or(0)
    }

    pub fn set_stride(&mut self, axis: usize, stride: isize) {
        self.strides.resize(self.strides.len().max(axis + 1), 0);
        self.strides[axis] = stride;
    }

    /// The lowest and the highest index.
    pub fn bounds(&self, axes: &[Axis]) -> [isize; 2] {
        let spans = self.strides.iter().zip(axes).map(|(stride, axis)| stride * (axis.extent as isize - 1));
        spans.fold([self.offset; 2], |[low, high], span| [low + span.min(0), high + span.max(0)])
    }

    /// A bit for each group along which it changes.
    pub fn groups(&self, axes: &[Axis]) -> u64 {
        let moving = self.strides.iter().zip(axes).filter(|&(&stride, axis)| stride != 0 && axis.extent > 1);
        moving.fold(0, |groups, (_, axis)| groups | 1 << axis.group)
    }

    /// How many different points of the space it tells apart.
    pub fn coverage(&self, axes: &[Axis]) -> usize {
        let moving = self.strides.iter().zip(axes).filter(|&(&stride, _)| stride != 0);
        moving.fold(1, |count, (_, axis)| count.saturating_mul(axis.extent))
    }
}

#[derive(Default)]
pub(crate) struct Space {
    pub axes: SmallVec<[Axis; 4]>,
    pub addresses: SmallVec<[Address; 4]>,
}

impl Space {
    pub fn group(&self, group: u8) -> impl DoubleEndedIterator<Item = usize> + Clone {
        (0..self.axes.len()).filter(move |&axis| self.axes[axis].group == group)
    }

    /// The points in a group.
    pub fn count(&self, group: u8) -> usize {
        self.group(group).map(|axis| self.axes[axis].extent).product()
    }

    /// Whether the address goes up by one with the group's own index, so that it needs no coordinates.
    pub fn is_flat(&self, address: &Address, group: u8) -> bool {
        let mut expected = 1;
        self.group(group).rev().all(|axis| {
            let stride = expected;
            expected *= self.axes[axis].extent as isize;
            address.stride(axis) == stride
        })
    }

    /// Keeps the axes in `order`, and joins neighbours that every address steps through evenly.
    pub fn rearrange(&mut self, order: &[usize]) {
        let (mut axes, mut kept) = (SmallVec::<[Axis; 4]>::new(), SmallVec::<[usize; 4]>::new());
        for &position in order {
            let axis = self.axes[position];
            let follows = |outer: usize| {
                let is_even =
                    |one: &Address| one.stride(outer) == one.stride(position).wrapping_mul(axis.extent as isize);
                self.axes[outer].group == axis.group && self.addresses.iter().all(is_even)
            };
            match axes.last_mut().zip(kept.last_mut()) {
                Some((joined, outer)) if follows(*outer) => {
                    (joined.extent, *outer) = (joined.extent * axis.extent, position)
                }
                _ => {
                    axes.push(axis);
                    kept.push(position);
                }
            }
        }
        for address in &mut self.addresses {
            address.strides = kept.iter().map(|&position| address.stride(position)).collect();
        }
        self.axes = axes;
    }
}
