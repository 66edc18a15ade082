//! How much memory one device takes for each of the library's own needs.

use super::pacing::MAX_STAGING_BYTES;
use crate::host::machine::Machine;

const MIB: u64 = 1 << 20;

/// All in bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Allowances {
    /// The most staging memory, and how much of it is kept while idle.
    pub staging: u64,
    pub kept_staging: u64,
    /// Device memory that is kept for reuse.
    pub pool: u64,
    /// What one operation should take for copies, where it has the choice.
    pub working: u64,
    /// The constants of the library's kernels.
    pub tables: u64,
}

impl Allowances {
    /// `dedicated` is the size of a discrete GPU's own memory, or zero if it has none or that is not known.
    pub fn new(machine: Machine, dedicated: u64, budget: Option<u64>, saves_memory: bool) -> Self {
        let usable = if dedicated > 0 { dedicated } else { machine.memory_bytes.next_power_of_two() / 2 };
        // The largest submission must fit, even where it needs one allocation for each direction.
        let staging = machine.pool_bytes().max(3 * MAX_STAGING_BYTES);
        let pool = (dedicated / 16).max((usable / 16).clamp(32 * MIB, 256 * MIB));
        let (pool, kept_staging) = if saves_memory { (32 * MIB, 32 * MIB) } else { (pool, staging) };
        let working = (dedicated / 4).max((usable / 4).clamp(64 * MIB, 1024 * MIB));
        let working = working.min(budget.map_or(u64::MAX, |budget| budget / 2));
        Self { staging, kept_staging, pool, working, tables: pool.min(working) / 4 }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn allowances_follow_the_size_of_the_machine() {
        // The host's memory and the GPU's, and then staging, the pool and working memory.
        let table = [
            ("a board of 512 MiB", 430, 0, [48, 32, 64]),
            ("a board of 2 GiB", 1850, 0, [64, 64, 256]),
            ("a laptop of 8 GiB", 7600, 0, [256, 256, 1024]),
            ("a desktop with an old card", 16_000, 1024, [256, 64, 256]),
            ("a server", 1 << 20, 81_920, [256, 5120, 20_480]),
        ];
        for (name, host, dedicated, expected) in table {
            let found = Allowances::new(Machine { memory_bytes: host * MIB, cores: 4 }, dedicated * MIB, None, false);
            assert_eq!([found.staging, found.pool, found.working].map(|bytes| bytes / MIB), expected, "{name}");
        }
    }
}
