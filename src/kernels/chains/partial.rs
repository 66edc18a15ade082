//! The total of some elements, as the host and the kernels exchange it.

use super::algebra::Algebra;
use crate::Device;
use crate::kernels::number::Bits;
use crate::kernels::scan::{COUNTED, NO_SEED, Tiling};

/// `emc_Partial` in the WGSL: the combination of `count` elements.
#[derive(Clone, Copy)]
pub(crate) struct Partial {
    pub value: Bits,
    pub count: u32,
}

impl Algebra<'_> {
    pub fn seed(&self, initial: Option<Bits>) -> Partial {
        let value = initial.map_or(self.identity(), |value| self.lift_initial(value));
        Partial { value, count: initial.is_some().into() }
    }

    /// The size and the alignment of `emc_Total`.
    fn total_layout(&self) -> [u32; 2] {
        self.compound.map_or([self.total.size(); 2], |compound| compound.total_layout(self.combiner))
    }

    pub fn count_offset(&self) -> u32 {
        self.total_layout()[0].next_multiple_of(4)
    }

    /// A number fills the first half of a partial, and the count starts the second.
    pub fn partial_bytes(&self) -> u32 {
        (self.count_offset() + 4).next_multiple_of(self.total_layout()[1])
    }

    pub fn tiling(&self, device: &Device) -> Tiling {
        // A lane adds up a run as it reads it, so a run of small vectors need not be short.
        let element_bytes = self.compound.map_or(self.element.size(), |compound| (compound.size / 4).max(4));
        Tiling::new(device, element_bytes, self.partial_bytes())
    }

    /// The partial of a number, as the kernels take it.
    pub fn encode(&self, partial: Partial) -> [u8; 16] {
        let (mut bytes, half) = ([0; 16], self.count_offset() as usize);
        bytes[..half].copy_from_slice(&partial.value.0[..half]);
        bytes[half..half + 4].copy_from_slice(&partial.count.to_ne_bytes());
        bytes
    }

    /// The WGSL that makes and joins partials, and declares the seed.
    pub fn partials(&self) -> String {
        let seed = match self.compound {
            Some(_) => NO_SEED,
            None => {
                "@group(0) @binding(4) var<uniform> emc_seed_partial: emc_Partial;
fn emc_seed() -> emc_Partial { return emc_seed_partial; }\n"
            }
        };
        [&self.source(), COUNTED, seed].concat()
    }
}

impl Partial {
    pub fn decode(bytes: &[u8]) -> Self {
        // Copies of a known size are many times quicker, and a reduction decodes thousands.
        let word = |at: usize| u32::from_ne_bytes(*bytes[at..].first_chunk().expect("a partial has whole words"));
        let value = if bytes.len() == 16 { Bits::of([word(0), word(4)]) } else { Bits::of(word(0)) };
        Self { value, count: word(bytes.len() / 2) }
    }
}
