//! Makes and maps wgpu's buffers.

use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;
use wgpu::{MapMode, PollType};

use crate::error::{Error, Result, error};
use crate::gpu::hal::context::Context;

/// A handle to the device for making one buffer. wgpu lists a handle's buffers, and searches the whole
/// list whenever one is dropped, so freeing many buffers of one handle takes quadratic time.
pub(crate) fn own_handle(device: &wgpu::Device) -> wgpu::Device {
    wgpu::Device::from_core(device.as_core().expect("native backends run on wgpu-core"))
}

pub(crate) fn create_buffer(device: &wgpu::Device, label: &str, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    let descriptor = wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false };
    own_handle(device).create_buffer(&descriptor)
}

/// A request to map the start of a buffer, which wgpu answers once the device is done with it.
pub(super) struct Mapping(Mutex<mpsc::Receiver<Result<(), wgpu::BufferAsyncError>>>);

impl Mapping {
    pub fn request(buffer: &wgpu::Buffer, mode: MapMode, len: u64) -> Self {
        let (reply, answer) = mpsc::sync_channel(1);
        buffer.map_async(mode, ..len, move |outcome| drop(reply.send(outcome)));
        Self(answer.into())
    }

    pub fn failed(cause: &dyn std::fmt::Display) -> Error {
        error!(Internal, "cannot map staging memory: {cause}")
    }

    pub fn wait(&self, context: &Context, device: &wgpu::Device) -> Result<()> {
        // Another thread's poll may be the one that runs the callback.
        let mut timeout = Duration::ZERO;
        loop {
            match self.0.lock().recv_timeout(timeout) {
                Ok(outcome) => return outcome.map_err(|cause| Self::failed(&cause)),
                Err(mpsc::RecvTimeoutError::Timeout) => context.check_not_lost()?,
                Err(cause) => return Err(Self::failed(&cause)),
            }
            device.poll(PollType::Poll).map_err(|cause| Self::failed(&cause))?;
            timeout = Duration::from_millis(1);
        }
    }
}

/// Maps the start of an idle staging buffer for the length of `access`.
pub(crate) fn mapped<T>(
    context: &Context,
    buffer: &wgpu::Buffer,
    mode: MapMode,
    len: u64,
    access: impl FnOnce(*const u8) -> T,
) -> Result<T> {
    enum View {
        Read(wgpu::BufferView),
        Write(wgpu::BufferViewMut),
    }
    let mut view = context.with_wgpu(|device, _| {
        Mapping::request(buffer, mode, len).wait(context, device)?;
        let view = match mode {
            MapMode::Read => buffer.get_mapped_range(..len).map(View::Read),
            MapMode::Write => buffer.get_mapped_range_mut(..len).map(View::Write),
        };
        view.map_err(|cause| Mapping::failed(&cause))
    })?;
    let result = access(match &mut view {
        View::Read(view) => view.as_ptr(),
        View::Write(view) => view.slice(..).as_raw_element_ptr().as_ptr().cast_const(),
    });
    context.with_wgpu(move |_, _| {
        drop(view);
        buffer.unmap();
        Ok(())
    })?;
    Ok(result)
}
