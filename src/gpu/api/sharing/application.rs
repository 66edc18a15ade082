//! Devices and buffers of an application that uses wgpu itself.

use std::hash::BuildHasher;
use std::ops::Range;

use crate::error::{Result, ensure};
use crate::gpu::api::buffer::Buffer;
use crate::gpu::api::device::Device;
use crate::gpu::hal::context::{Context, WANTED_FEATURES};
use crate::gpu::hal::memory::Allocation;
use crate::gpu::hal::{WgpuAdapter, WgpuBuffer, WgpuDevice, WgpuFeatures, WgpuQueue};
use crate::gpu::memory::pool::Lease;
use crate::gpu::ops::ranges::BufferRange;
use crate::host::guard;

impl Device {
    /// The features of wgpu that the library can make use of. An application that enables those which its adapter has
    /// gets all that a device of the library's own would offer, but for cooperative matrices.
    pub fn wgpu_features() -> WgpuFeatures {
        WANTED_FEATURES
    }

    /// A device that works on the application's own, which was opened from `adapter`.
    ///
    /// It uses only the features and limits that are enabled there, and leaves the error and loss callbacks alone. The
    /// application's other callbacks may run when the library submits or waits, and work that they give it is refused.
    pub fn from_wgpu(adapter: &WgpuAdapter, device: &WgpuDevice, queue: &WgpuQueue) -> Result<Self> {
        guard::call(|| Self::on(Context::adopt(adapter, device, queue)?, false))
    }

    fn check_is_adopted(&self) -> Result<()> {
        let advice = "make the device with `Device::from_wgpu` to share buffers with wgpu";
        ensure!(
            self.engine().context.is_adopted,
            Unsupported,
            "the library has opened {} itself; {advice}",
            self.info()
        );
        Ok(())
    }

    /// The one storage for a wgpu buffer, so that launches and tensors see which of their data overlap.
    fn storage_for(&self, buffer: &WgpuBuffer, make: impl FnOnce() -> Result<BufferRange>) -> Result<BufferRange> {
        let mut known = self.scheduler.shared_with_wgpu.lock();
        if known.len() == known.capacity() {
            known.retain(|_, storage| storage.is_alive());
        }
        // A key that was the buffer itself would keep it alive.
        let key = foldhash::fast::FixedState::default().hash_one(buffer);
        let found = known.get(&key).and_then(|storage| storage.upgrade());
        let range = found.filter(|range| range.region().memory.wgpu() == buffer).map_or_else(make, Ok)?;
        known.insert(key, range.downgrade());
        Ok(range)
    }
}

impl Buffer {
    /// A buffer over the application's own, on a device from [`Device::from_wgpu`].
    ///
    /// It needs the usages `STORAGE`, `COPY_SRC` and `COPY_DST`, and a size that is a multiple of four. Work on it is
    /// submitted to the queue before its call returns, so it takes its turn with what the application submits.
    pub fn from_wgpu(device: &Device, buffer: &WgpuBuffer) -> Result<Self> {
        guard::call(|| {
            device.check_is_adopted()?;
            let wrap = || Allocation::adopt(&device.engine().context, buffer);
            let range =
                device.storage_for(buffer, || Ok(BufferRange::new(Lease::unpooled(&wrap()?), buffer.size())))?;
            Ok(Self::over(device, range))
        })
    }

    /// Lends its memory to the application, on a device from [`Device::from_wgpu`]: the wgpu buffer, and its bytes in
    /// that. The memory lasts as long as either side has it, and work on it is submitted as for
    /// [`from_wgpu`](Self::from_wgpu).
    ///
    /// One that the library has made can be drawn from, as vertices, indices or indirect arguments, and can be bound
    /// and copied.
    pub fn to_wgpu(&self) -> Result<(WgpuBuffer, Range<u64>)> {
        guard::call(|| {
            self.device().check_is_adopted()?;
            let region = self.range.region();
            self.give_out(&region.memory)?;
            self.device().storage_for(region.memory.wgpu(), || Ok(self.range.clone()))?;
            Ok((region.memory.lend_to_application(), region.offset..region.offset + region.len))
        })
    }
}
