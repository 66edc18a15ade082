//! How much memory and how many cores the host has.

use std::sync::LazyLock;
use std::time::Duration;

/// What the library's pools and waits are sized to.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Machine {
    pub memory_bytes: u64,
    pub cores: usize,
}

pub(crate) static MACHINE: LazyLock<Machine> = LazyLock::new(|| Machine {
    memory_bytes: physical_memory(),
    cores: std::thread::available_parallelism().map_or(1, usize::from),
});

impl Machine {
    /// The most host memory that any one pool or cache holds: 256 MiB where the machine has 8 GiB.
    pub fn pool_bytes(self) -> u64 {
        // The system keeps some memory to itself, so a machine of 8 GiB reports a little less.
        (self.memory_bytes.next_power_of_two() / 32).clamp(32 << 20, 256 << 20)
    }

    /// How long a thread may keep a core busy to save itself a wake-up. A small machine has no core to spare.
    pub fn spin_time(self, on_a_large_machine: Duration) -> Duration {
        if self.cores > 4 { on_a_large_machine } else { on_a_large_machine / 8 }
    }
}

#[cfg(unix)]
fn physical_memory() -> u64 {
    // SAFETY: both names are ones that `sysconf` knows.
    let [pages, page_bytes] = [libc::_SC_PHYS_PAGES, libc::_SC_PAGESIZE].map(|name| unsafe { libc::sysconf(name) });
    pages.max(0) as u64 * page_bytes as u64
}

#[cfg(windows)]
fn physical_memory() -> u64 {
    /// `MEMORYSTATUSEX`.
    #[repr(C)]
    #[derive(Default)]
    struct Status {
        length: u32,
        load: u32,
        total_physical: u64,
        others: [u64; 6],
    }
    #[link(name = "kernel32")]
    unsafe extern "system" {
        fn GlobalMemoryStatusEx(status: *mut Status) -> i32;
    }
    let mut status = Status { length: size_of::<Status>() as u32, ..Status::default() };
    // SAFETY: the structure has the layout and the length that the function asks for.
    unsafe { GlobalMemoryStatusEx(&raw mut status) };
    status.total_physical
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_system_tells_its_memory() {
        assert!((64 << 20..1 << 50).contains(&super::MACHINE.memory_bytes));
    }
}
