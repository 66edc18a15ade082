//! Chooses among a device's types of memory.

use ash::vk::{self, MemoryPropertyFlags as Flags};

use crate::gpu::hal::memory::Purpose;

/// The caller reaches its own pages without telling us, so nothing could flush them.
pub(super) fn for_imports() -> Vec<Flags> {
    vec![Flags::HOST_VISIBLE | Flags::HOST_COHERENT]
}

/// The properties that suit a purpose, the best first.
pub(super) fn preferences(purpose: Purpose) -> Vec<Flags> {
    let (coherent, cached) = (Flags::HOST_VISIBLE | Flags::HOST_COHERENT, Flags::HOST_VISIBLE | Flags::HOST_CACHED);
    match purpose {
        Purpose::Data | Purpose::Internal | Purpose::ForCuda | Purpose::ForRenderer | Purpose::Transferred => {
            vec![Flags::DEVICE_LOCAL]
        }
        Purpose::Parameters => vec![coherent | Flags::DEVICE_LOCAL, coherent],
        // Reading uncached memory is many times slower than flushing and invalidating cached memory.
        Purpose::Mapped | Purpose::Upload | Purpose::Download => vec![cached | coherent, cached, coherent],
    }
}

/// The index of one type for each preference that can be met. `allowed` has a bit for each usable type.
pub(super) fn candidates<'a>(
    types: &'a [vk::MemoryType],
    allowed: u32,
    preferences: &'a [Flags],
) -> impl Iterator<Item = u32> + 'a {
    preferences.iter().filter_map(move |&wanted| {
        // Vulkan lists the plainer and faster of two suitable types first.
        let mut usable = (0..).zip(types).filter(|(index, _)| allowed >> index & 1 == 1);
        usable.find(|(_, ty)| ty.property_flags.contains(wanted)).map(|(index, _)| index)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each word is a type, and its letters stand for local, visible, coherent, cached (`h`) and AMD's uncached.
    fn chosen(types: &str, allowed: u32, preferences: Vec<Flags>) -> Vec<u32> {
        let flag = |letter| match letter {
            'l' => Flags::DEVICE_LOCAL,
            'v' => Flags::HOST_VISIBLE,
            'c' => Flags::HOST_COHERENT,
            'h' => Flags::HOST_CACHED,
            'u' => Flags::DEVICE_COHERENT_AMD | Flags::DEVICE_UNCACHED_AMD,
            _ => Flags::empty(),
        };
        let ty = |word: &str| {
            vk::MemoryType::default().property_flags(word.chars().map(flag).fold(Flags::empty(), |all, one| all | one))
        };
        candidates(&Vec::from_iter(types.split(' ').map(ty)), allowed, &preferences).collect()
    }

    #[test]
    fn staging_is_cached_wherever_that_is_offered() {
        // The types that each driver lists, and those that staging and parameters should take.
        let table = [
            ("Intel Meteor Lake or Atom, i915", "lvc lvh", 1, 0),
            ("Intel with a shared cache, i915", "l lvc lvch", 2, 1),
            ("Intel Arc, i915", "l vch lvc", 1, 2),
            ("NVIDIA", "- l vc vch lvc", 3, 4),
            ("AMD, RADV", "l l vc lvc lvc vch vch lu vcu lvcu vchu", 5, 3),
            ("Raspberry Pi, V3DV", "lvc", 0, 0),
            ("lavapipe", "lvch", 0, 0),
        ];
        for (device, types, staging, parameters) in table {
            let best = |purpose| chosen(types, u32::MAX, preferences(purpose))[0];
            let purposes = [Purpose::Upload, Purpose::Download, Purpose::Mapped, Purpose::Parameters];
            assert_eq!(purposes.map(best), [staging, staging, staging, parameters], "{device}");
        }
    }

    #[test]
    fn later_choices_are_plain_host_memory_and_keep_to_the_allowed_types() {
        assert_eq!(chosen("- l vc vch lvc", u32::MAX, preferences(Purpose::Parameters)), [4, 2]);
        assert_eq!(chosen("- l vc vch lvc", 0b10111, preferences(Purpose::Upload)), [2]);
        assert!(chosen("lvc lvh", 0b10, for_imports()).is_empty());
    }
}
