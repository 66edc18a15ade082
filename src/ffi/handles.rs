//! The table from the ids in C handles to objects.

use std::any::Any;
use std::collections::HashMap;
use std::sync::LazyLock;

use parking_lot::RwLock;

use super::postponed;
use super::status::export_release;
use crate::error::{Error, Result, Status, error};
use crate::gpu::unique_id;

/// A cheap reference to something that C can hold. A call works on its own clone, so another
/// thread may destroy the handle meanwhile.
pub(super) trait Object: Any + Clone + Send + Sync {
    const KIND: &'static str;
}

struct Entry {
    kind: &'static str,
    object: Box<dyn Any + Send + Sync>,
}

static TABLE: LazyLock<RwLock<HashMap<u64, Entry, foldhash::fast::FixedState>>> = LazyLock::new(RwLock::default);

pub(super) fn insert<T: Object>(object: T) -> u64 {
    let id = unique_id();
    TABLE.write().insert(id, Entry { kind: T::KIND, object: Box::new(object) });
    id
}

pub(super) fn get<T: Object>(id: u64) -> Result<T> {
    let table = TABLE.read();
    let entry = table.get(&id);
    entry.and_then(|entry| entry.object.downcast_ref().cloned()).ok_or_else(|| refusal::<T>(id, entry))
}

pub(super) fn destroy<T: Object>(id: u64) -> Status {
    export_release(|| {
        if id == 0 {
            return Ok(());
        }
        let mut table = TABLE.write();
        let entry = table.get(&id);
        if !entry.is_some_and(|entry| entry.object.is::<T>()) {
            return Err(refusal::<T>(id, entry));
        }
        // Dropping may wait for the device, so it happens outside the lock.
        let removed = table.remove(&id);
        drop(table);
        postponed::now_or_later(|| {
            drop(removed);
            Ok(())
        })
    })
}

fn refusal<T: Object>(id: u64, found: Option<&Entry>) -> Error {
    match found {
        Some(entry) => error!(InvalidHandle, "the {} handle {id} is the handle of a {} instead", T::KIND, entry.kind),
        None if id == 0 => error!(InvalidHandle, "the {} handle is zero", T::KIND),
        None => error!(InvalidHandle, "the {} handle {id} was destroyed, or never created", T::KIND),
    }
}
