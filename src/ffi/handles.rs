//! The table from the ids in C handles to objects.

use std::any::Any;
use std::collections::HashMap;
use std::ffi::{CString, c_char};
use std::sync::{Arc, LazyLock};

use parking_lot::{Mutex, RwLock};

use super::convert::c_string;
use super::postponed;
use super::status::export_release;
use crate::error::{Error, Result, Status, error};
use crate::host::unique_id;

/// Ties a C handle to its object, which is cheap to clone. A call works on its own clone, so another
/// thread may destroy the handle meanwhile.
macro_rules! handle {
    ($handle:ident, $object:ty, $kind:literal) => {
        impl $handle {
            pub(in crate::ffi) fn new(object: $object) -> Self {
                Self { id: crate::ffi::handles::insert($kind, Box::new(object)) }
            }

            pub(in crate::ffi) fn get(self) -> crate::Result<$object> {
                crate::ffi::handles::get($kind, self.id)
            }

            fn destroy(self) -> crate::Status {
                crate::ffi::handles::destroy($kind, self.id)
            }
        }
    };
}
pub(super) use handle;

struct Entry {
    kind: &'static str,
    object: Box<dyn Any + Send + Sync>,
}

static TABLE: LazyLock<RwLock<HashMap<u64, Entry, foldhash::fast::FixedState>>> = LazyLock::new(RwLock::default);

pub(super) fn insert(kind: &'static str, object: Box<dyn Any + Send + Sync>) -> u64 {
    let id = unique_id();
    TABLE.write().insert(id, Entry { kind, object });
    id
}

pub(super) fn get<T: Any + Clone>(kind: &str, id: u64) -> Result<T> {
    let table = TABLE.read();
    let entry = table.get(&id);
    entry.and_then(|entry| entry.object.downcast_ref().cloned()).ok_or_else(|| refusal(kind, id, entry))
}

/// Like [`get`], for an id that may well be of another kind.
pub(super) fn find<T: Any + Clone>(id: u64) -> Option<T> {
    TABLE.read().get(&id)?.object.downcast_ref().cloned()
}

pub(super) fn destroy(kind: &str, id: u64) -> Status {
    export_release(|| {
        let mut table = TABLE.write();
        let removed = match table.get(&id) {
            Some(entry) if entry.kind == kind => table.remove(&id),
            other => return if id == 0 { Ok(()) } else { Err(refusal(kind, id, other)) },
        };
        // Dropping may wait for the device, so it happens outside the lock.
        drop(table);
        postponed::now_or_later(|| {
            drop(removed);
            Ok(())
        })
    })
}

fn refusal(kind: &str, id: u64, found: Option<&Entry>) -> Error {
    match found {
        Some(entry) => error!(InvalidHandle, "the {kind} handle {id} is the handle of a {} instead", entry.kind),
        None if id == 0 => error!(InvalidHandle, "the {kind} handle is zero"),
        None => error!(InvalidHandle, "the {kind} handle {id} was destroyed, or never created"),
    }
}

/// An object with the C strings that have been handed out for it, which last as long as it does.
pub(super) struct WithStrings<T> {
    pub object: T,
    strings: Mutex<HashMap<String, CString>>,
}

impl<T> WithStrings<T> {
    pub fn new(object: T) -> Arc<Self> {
        Arc::new(Self { object, strings: Mutex::default() })
    }

    pub fn string(&self, text: &str) -> *const c_char {
        self.strings.lock().entry(text.into()).or_insert_with(|| c_string(text)).as_ptr()
    }
}
