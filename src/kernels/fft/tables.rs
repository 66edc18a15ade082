//! The tables of roots of unity that the stages of a pass multiply by.

use super::butterflies::root;
use super::plan::Design;
use super::stages::{Room, Schedule, Stage, Work};
use crate::error::Result;
use crate::kernels::dtype::DType;
use crate::{Buffer, Device};

/// The other powers of a twiddle are each the product of two of these, which is quicker than a load.
pub(super) fn is_stored(power: u32) -> bool {
    power < 4 || power.is_multiple_of(4)
}

/// A stage's part of the table, as steps of a whole turn. Neighbouring lanes read neighbouring entries.
pub(super) fn twiddles_of(&Stage { work, radix, done, .. }: &Stage) -> impl Iterator<Item = (u32, u32)> {
    let count = match work {
        Work::Unfold => done / 2 + 1,
        _ if done == 1 => 0,
        _ => done,
    };
    let powers = (1..radix).filter(|&power| is_stored(power));
    powers.flat_map(move |power| (0..count).map(move |step| (step * power, done * radix)))
}

pub(super) fn twiddles(device: &Device, design: &Design, room: Room) -> Result<Buffer> {
    Buffer::table(device, ("twiddles", design), || {
        let stages = Schedule::new(design, room).stages;
        let parts = stages.iter().flat_map(twiddles_of).flat_map(|(step, steps)| root(step, steps));
        match design.real {
            DType::F64 => Buffer::from_slice(device, &Vec::from_iter(parts)),
            _ => Buffer::from_slice(device, &Vec::from_iter(parts.map(|part| part as f32))),
        }
    })
}
