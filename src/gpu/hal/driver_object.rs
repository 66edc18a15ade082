//! Drops the driver's objects only where that is safe.

use std::mem::ManuallyDrop;
use std::ops::Deref;

use super::gl_thread::confine;
use crate::host::guard;

/// It is dropped on the right thread, and not at all after a fork or in exit.
pub(crate) struct DriverObject<T: Send> {
    backend: wgpu::Backend,
    value: ManuallyDrop<T>,
}

impl<T: Send> DriverObject<T> {
    pub fn new(backend: wgpu::Backend, value: T) -> Self {
        Self { backend, value: ManuallyDrop::new(value) }
    }
}

impl<T: Send> Deref for DriverObject<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<T: Send> Drop for DriverObject<T> {
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        let value = unsafe { ManuallyDrop::take(&mut self.value) };
        guard::release(value, |value| {
            let dropped = confine(self.backend, move || {
                drop(value);
                Ok(())
            });
            dropped.unwrap_or_else(|error| log::warn!("an object was not released: {error}"));
        });
    }
}
