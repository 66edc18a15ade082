//! Makes and maps wgpu's buffers.

use std::sync::mpsc;
use std::time::Duration;

use parking_lot::Mutex;
use wgpu::hal::{self, Device as _};
use wgpu::{BufferUsages, BufferUses, MapMode, PollType};

use crate::error::{Error, Result, ensure, error};
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::Purpose;

/// A handle to the device for making one buffer. wgpu lists a handle's buffers, and searches the whole
/// list whenever one is dropped, so freeing many buffers of one handle takes quadratic time.
pub(crate) fn own_handle(device: &wgpu::Device) -> wgpu::Device {
    wgpu::Device::from_core(device.as_core().expect("native backends run on wgpu-core"))
}

pub(crate) fn create_buffer(device: &wgpu::Device, label: &str, size: u64, usage: wgpu::BufferUsages) -> wgpu::Buffer {
    let descriptor = wgpu::BufferDescriptor { label: Some(label), size, usage, mapped_at_creation: false };
    own_handle(device).create_buffer(&descriptor)
}

/// A buffer that kernels can bind, and the address at which it stays mapped. Its contents are undefined.
///
/// wgpu's own mapping keeps the device out of a buffer meanwhile, and what it maps for writing is write-combined,
/// which is too slow to read results from. So the buffer is made one layer down. OpenGL cannot do this.
pub(crate) fn create_mapped(
    device: &wgpu::Device,
    label: &str,
    size: u64,
    purpose: Purpose,
) -> Result<(wgpu::Buffer, usize)> {
    let created = create_mapped_on::<hal::api::Vulkan>(device, label, size, purpose);
    #[cfg(target_vendor = "apple")]
    let created = created.or_else(|| create_mapped_on::<hal::api::Metal>(device, label, size, purpose));
    #[cfg(windows)]
    let created = created.or_else(|| create_mapped_on::<hal::api::Dx12>(device, label, size, purpose));
    created.expect("only these backends bind mapped memory")
}

/// `None` if the device has another backend.
fn create_mapped_on<A: hal::Api>(
    device: &wgpu::Device,
    label: &str,
    size: u64,
    purpose: Purpose,
) -> Option<Result<(wgpu::Buffer, usize)>> {
    // SAFETY: the device is not destroyed through this reference.
    let raw = unsafe { device.as_hal::<A>() }?;
    // This chooses the memory: write-combined for `MAP_WRITE`, and cached for `MAP_READ`. The host may write to both.
    let kind = if purpose == Purpose::Parameters { BufferUses::MAP_WRITE } else { BufferUses::MAP_READ };
    let uses = BufferUses::STORAGE_READ_ONLY
        | BufferUses::STORAGE_READ_WRITE
        | BufferUses::UNIFORM
        | BufferUses::COPY_SRC
        | BufferUses::COPY_DST;
    let usage = BufferUsages::STORAGE
        | BufferUsages::UNIFORM
        | BufferUsages::COPY_SRC
        | BufferUsages::COPY_DST
        | BufferUsages::MAP_READ;
    let (label, memory_flags) = (Some(label), hal::MemoryFlags::PREFER_COHERENT);
    let create = || {
        // SAFETY: the size is within the device's limit. The buffer is mappable, and wgpu takes it over with the uses
        // that it was made for. Every backend lets the device use a mapped buffer, and destroy one.
        unsafe {
            let (buffer, _) =
                raw.create_buffer(&hal::BufferDescriptor { label, size, usage: kind | uses, memory_flags })?;
            let mapping = raw.map_buffer(&buffer, 0..size);
            let descriptor = wgpu::BufferDescriptor { label, size, usage, mapped_at_creation: false };
            let (buffer, mapping) = (own_handle(device).create_buffer_from_hal::<A>(buffer, &descriptor), mapping?);
            ensure!(mapping.is_coherent, Unsupported, "the device has no coherent memory that the host can map");
            Ok((buffer, mapping.ptr.as_ptr().expose_provenance()))
        }
    };
    Some(create())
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
