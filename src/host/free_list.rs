//! Things that are kept for reuse, within a bound.

use std::collections::VecDeque;

use parking_lot::Mutex;

/// The items with their weights. The most recently returned is last.
///
/// Dropping an item may call a driver or wait, so that never happens under the lock.
pub(crate) struct FreeList<T> {
    items: Mutex<VecDeque<(T, u64)>>,
    max_weight: u64,
}

/// Bounds the time of a search.
const MAX_ITEMS: usize = 256;

impl<T> FreeList<T> {
    pub const fn new(max_weight: u64) -> Self {
        Self { items: Mutex::new(VecDeque::new()), max_weight }
    }

    /// The newest item of this weight.
    pub fn take(&self, weight: u64) -> Option<T> {
        self.take_if(weight, |_| true)
    }

    pub fn take_if(&self, weight: u64, suits: impl Fn(&mut T) -> bool) -> Option<T> {
        let mut items = self.items.lock();
        let position = items.iter_mut().rposition(|(item, own)| *own == weight && suits(item))?;
        items.remove(position).map(|(item, _)| item)
    }

    pub fn take_oldest(&self) -> Option<T> {
        self.items.lock().pop_front().map(|(item, _)| item)
    }

    pub fn weight(&self) -> u64 {
        self.items.lock().iter().map(|(_, weight)| weight).sum()
    }

    /// Keeps an item, and drops the oldest ones that then pass the bound.
    pub fn put(&self, item: T, weight: u64) {
        if weight > self.max_weight {
            return;
        }
        self.items.lock().push_back((item, weight));
        while self.weight() > self.max_weight || self.items.lock().len() > MAX_ITEMS {
            self.take_oldest();
        }
    }

    pub fn clear(&self) {
        while self.take_oldest().is_some() {}
    }
}
