//! A cache that drops the least recently used values past a count or a total weight.

use std::borrow::Borrow;
use std::hash::{Hash, Hasher};

use lru::LruCache;
use parking_lot::Mutex;

use crate::error::Result;

/// The bytes that a value gives a hasher. As a key they are exact, where a hash could collide.
pub(crate) struct KeyBytes(pub Vec<u8>);

impl KeyBytes {
    pub fn of(value: impl Hash) -> Self {
        let mut bytes = Self(Vec::with_capacity(1000));
        value.hash(&mut bytes);
        bytes
    }
}

impl Hasher for KeyBytes {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        unreachable!("only the bytes are used")
    }
}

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

    pub fn get<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> Option<V>
    where
        K: Borrow<Q>,
    {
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
