//! The total of some elements, as the host and the kernels exchange it.

use super::algebra::Algebra;
use crate::kernels::number::Bits;
use crate::kernels::scan::COUNTED;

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

    /// The value fills the first half of a partial, and the count starts the second.
    pub fn partial_bytes(&self) -> usize {
        2 * self.total.size().max(4) as usize
    }

    pub fn encode(&self, partial: Partial) -> [u8; 16] {
        let (mut bytes, half) = ([0; 16], self.partial_bytes() / 2);
        bytes[..half].copy_from_slice(&partial.value.0[..half]);
        bytes[half..half + 4].copy_from_slice(&partial.count.to_ne_bytes());
        bytes
    }

    /// The WGSL that makes and joins partials, and declares the seed.
    pub fn partials(&self) -> String {
        let seed = "@group(0) @binding(4) var<uniform> emc_seed_partial: emc_Partial;
fn emc_seed() -> emc_Partial { return emc_seed_partial; }
";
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
