//! The numbers that go with a program's launch, and the key that its kernel is cached by.

use std::hash::{Hash, Hasher};

use smallvec::SmallVec;

use super::divisor::Divisor;
use super::program::Program;
use crate::error::Result;
use crate::{Arg, Grid, Kernel};

/// The words at the start of `emc_numbers`, which describe the launch.
const LAUNCH_WORDS: usize = 8;
/// A program's bindings are in this group: its numbers, and then its buffers.
pub(super) const BINDING_GROUP: u32 = 1;

impl Program {
    // These give where things lie in `emc_numbers`.

    pub(super) fn count_word(&self, group: u8) -> usize {
        LAUNCH_WORDS + usize::from(group)
    }

    /// Its extent, and then its divisor.
    pub(super) fn axis_word(&self, axis: usize) -> usize {
        self.count_word(self.group_count()) + 3 * axis
    }

    /// Its offset, and then its strides.
    pub(super) fn address_word(&self, address: usize) -> usize {
        self.axis_word(self.space.axes.len()) + address * (1 + self.space.axes.len())
    }

    /// The constants follow these words.
    pub(super) fn word_count(&self) -> usize {
        self.address_word(self.space.addresses.len()).next_multiple_of(4)
    }

    /// Indices wrap, so a negative stride is its low 32 bits.
    fn numbers(&self, launch: &[u32]) -> SmallVec<[u32; 64]> {
        let mut words = SmallVec::from_slice(launch);
        words.resize(LAUNCH_WORDS, 0);
        words.extend((0..self.group_count()).map(|group| self.space.count(group) as u32));
        for axis in &self.space.axes {
            words.push(axis.extent as u32);
            words.extend(Divisor::new(axis.extent as u32).words());
        }
        for address in &self.space.addresses {
            words.push(address.offset as u32);
            words.extend(address.strides.iter().map(|&stride| stride as u32));
        }
        words.resize(self.word_count(), 0);
        words.extend_from_slice(&self.constants);
        words.resize(words.len().next_multiple_of(4), 0);
        words
    }

    /// `key` holds all that `text` depends on, beyond the program's own structure.
    pub(super) fn dispatch(
        &self,
        key: impl Hash,
        text: impl FnOnce() -> String,
        (groups, launch): ([u32; 3], &[u32]),
        own: &[Arg<'_>],
    ) -> Result<()> {
        let (kernel, numbers) = (Kernel::trusted(&self.device, (key, self), text)?, self.numbers(launch));
        let mut args = SmallVec::<[Arg<'_>; 8]>::new();
        args.push(Arg::untyped((BINDING_GROUP, 0), bytemuck::cast_slice(&numbers)));
        args.extend((1..).zip(&self.buffers).map(|(slot, bound)| Arg::buffer((BINDING_GROUP, slot), &bound.buffer)));
        args.extend(own.iter().map(Arg::duplicate));
        kernel.launch(Grid::Groups(groups), &args)
    }
}

/// Gives all that the text of its kernel depends on.
impl Hash for Program {
    fn hash<H: Hasher>(&self, state: &mut H) {
        (&self.steps, &self.stores, &self.results, self.space.axes.len()).hash(state);
        self.buffers.iter().for_each(|bound| (bound.dtype, bound.access).hash(state));
        self.space.axes.iter().for_each(|axis| state.write_u8(axis.group));
        for address in &self.space.addresses {
            address.strides.iter().for_each(|&stride| state.write_u8(stride.cast_unsigned().min(2) as u8));
            (0..self.group_count()).for_each(|group| self.space.is_flat(address, group).hash(state));
        }
    }
}
