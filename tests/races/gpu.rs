//! As much of the hardware layer as the coalescer uses.

pub mod hal {
    pub mod command {
        /// Stands for its own memory too.
        pub struct Command {
            pub id: u64,
        }

        pub struct Region<'a> {
            pub memory: &'a Command,
        }

        impl Command {
            pub fn for_each_region(&self, mut visit: impl FnMut(&Region<'_>, bool)) {
                visit(&Region { memory: self }, true);
            }
        }
    }

    pub mod fence {
        use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

        use crate::error::Result;

        pub type FenceValue = u64;

        /// Its relaxed count orders nothing, so it hides no race.
        #[derive(Default)]
        pub struct Fence(pub AtomicU64);

        impl Fence {
            pub fn last_submitted(&self) -> FenceValue {
                self.0.load(Relaxed)
            }

            /// The device is always two submissions behind, which makes threads wait for each other.
            pub fn has_reached(&self, value: FenceValue) -> Result<bool> {
                Ok(value + 2 <= self.last_submitted())
            }
        }
    }

    pub mod queue {
        use std::sync::atomic::Ordering::Relaxed;

        use super::command::Command;
        use super::fence::{Fence, FenceValue};
        use crate::error::Result;

        #[derive(Default)]
        pub struct Queue {
            pub fence: Fence,
            pub submitted: parking_lot::Mutex<Vec<Vec<Command>>>,
        }

        impl Queue {
            pub fn submit(&self, commands: Vec<Command>) -> Result<FenceValue> {
                let mut submitted = self.submitted.lock();
                submitted.push(commands);
                Ok(self.fence.0.fetch_add(1, Relaxed) + 1)
            }
        }
    }
}
