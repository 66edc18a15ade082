//! A cache that drops the least recently used values past a count or a total weight.

use std::hash::Hash;

use lru::LruCache;
use parking_lot::Mutex;

use crate::error::Result;

/// Making and dropping values is slow, so neither happens under the lock.
pub(crate) struct Cache<K, V> {
    entries: Mutex<LruCache<K, (V, usize)>>,
    max_count: usize,
    max_weight: usize,
}

impl<K: Hash + Eq, V: Clone> Cache<K, V> {
    pub fn new(max_count: usize, max_weight: usize) -> Self {
        Self { entries: LruCache::unbounded().into(), max_count, max_weight }
    }

    pub fn get(&self, key: &K) -> Option<V> {
        self.entries.lock().get(key).map(|(value, _)| value.clone())
    }

    pub fn insert(&self, key: K, value: V, weight: usize) -> V {
        let (mut evicted, mut entries) = (Vec::new(), self.entries.lock());
        evicted.extend(entries.push(key, (value.clone(), weight)));
        while entries.len() > self.max_count
            || (weight > 0 && entries.iter().map(|(_, (_, weight))| weight).sum::<usize>() > self.max_weight)
        {
            evicted.extend(entries.pop_lru());
        }
        drop(entries);
        value
    }

    pub fn get_or_make(&self, key: K, weight: usize, make: impl FnOnce() -> Result<V>) -> Result<V> {
        self.get(&key).map_or_else(|| Ok(self.insert(key, make()?, weight)), Ok)
    }

    pub fn clear(&self) {
        let entries = std::mem::replace(&mut *self.entries.lock(), LruCache::unbounded());
        drop(entries);
    }
}
