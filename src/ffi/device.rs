//! Listing, opening and waiting for devices.

use std::ffi::{c_char, c_void};
use std::mem::MaybeUninit;

use super::config::{GPUComputingBackend, GPUComputingConfig};
use super::convert::{UserPointer, flag, item, store};
use super::growth::{Growable, describe, descriptor};
use super::handles::handle;
use super::postponed;
use super::status::export;
use crate::error::Result;
use crate::{
    Config, Device, DeviceInfo, DeviceOptions, Features, KernelCounts, Limits, MatrixShape, MemoryUse, Status,
};

/// A device. Zero is the default device, which compute() uses under the default config.
///
/// Work on a device runs in the order of the calls. A call that needs no host memory afterwards
/// returns before its work is done. A failure of such work is returned once, by the next wait for
/// the device. Reads of what it should have written fail too, until that is overwritten whole.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_device {
    pub id: u64,
}

/// How to open a device.
#[repr(C)]
pub struct emc_device_desc {
    pub struct_size: usize,
    /// NULL for the default config.
    pub config: *const GPUComputingConfig,
    /// Open the device at `index`, whatever the config's backend and power.
    pub by_index: MaybeUninit<bool>,
    /// A position below emc_device_count().
    pub index: usize,
    /// Limits in place of the config's, up to the device's own. A zero field keeps the config's.
    pub limits: Limits,
    /// The most device memory to hold at once, in bytes.
    pub memory_budget: u64,
}

impl Growable for emc_device_desc {}

/// A description of a device.
#[repr(C)]
pub struct emc_device_info {
    pub struct_size: usize,
    /// The name that the driver gives it.
    pub name: [c_char; 256],
    /// The driver's own name and version.
    pub driver: [c_char; 256],
    /// `vulkan`, `opengl`, `metal` or `direct_x12`.
    pub backend: GPUComputingBackend,
    /// Whether it is a CPU that acts as a GPU.
    pub software: bool,
    pub features: Features,
    pub limits: Limits,
    /// How many of `matrix_shapes` are set. Zero if it has no cooperative matrices.
    pub matrix_shape_count: usize,
    /// The products that cooperative matrices can compute.
    pub matrix_shapes: [MaybeUninit<MatrixShape>; 16],
}

impl Growable for emc_device_info {
    const FIRST_SIZE: usize = std::mem::offset_of!(Self, matrix_shape_count);
}

/// Returns true to stop the call that asks. It must not give work to a device or wait for one. What
/// it destroys or frees is released as that call returns.
pub type emc_interrupt_callback = Option<unsafe extern "C" fn(user: *mut c_void) -> bool>;

handle!(emc_device, Device, "device");

impl emc_device {
    pub(super) fn or_default(self) -> Result<Device> {
        if self.id == 0 { Device::shared(Config::default()) } else { self.get() }
    }
}

impl emc_device_info {
    fn new(struct_size: usize, info: &DeviceInfo) -> Self {
        let field = |text: &str| {
            let text = &text.as_bytes()[..text.floor_char_boundary(255)];
            std::array::from_fn(|at| text.get(at).map_or(0, |&byte| byte as c_char))
        };
        let DeviceInfo { name, driver, backend, software, features, limits, matrix_shapes } = info;
        Self {
            struct_size,
            name: field(name),
            driver: field(driver),
            backend: (*backend).into(),
            software: *software,
            features: *features,
            limits: *limits,
            // Two sizes and two types give at most eight.
            matrix_shape_count: matrix_shapes.len(),
            matrix_shapes: std::array::from_fn(|at| {
                matrix_shapes.get(at).copied().map_or(MaybeUninit::zeroed(), MaybeUninit::new)
            }),
        }
    }
}

/// Counts the devices that can run kernels. A GPU counts once for each backend that reaches it.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_count(count: *mut usize) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(count, "count", || Ok(crate::devices()?.len())) })
}

/// Describes the device at `index` without opening it. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_describe(index: usize, info: *mut emc_device_info) -> Status {
    let make = |size| Ok(emc_device_info::new(size, item(&crate::devices()?, index, "device")?));
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", make) })
}

/// Opens a device that is not shared with any other caller. `desc` may be NULL.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_create(desc: *const emc_device_desc, device: *mut emc_device) -> Status {
    // SAFETY: the caller passes a readable descriptor and config, and a writable handle.
    export(|| unsafe {
        let mut options = DeviceOptions::default();
        if !desc.is_null() {
            let desc = descriptor(desc, "desc")?;
            options.config = desc.config.as_ref().unwrap_or(&GPUComputingConfig::DEFAULT).read()?;
            options.index = flag(&desc.by_index).then_some(desc.index);
            options.limits = desc.limits;
            options.memory_budget = (desc.memory_budget > 0).then_some(desc.memory_budget);
        }
        store(device, "device", || Device::open(&options).map(emc_device::new))
    })
}

/// Gives up the handle. The device closes, after its work, when its last object is gone.
#[unsafe(no_mangle)]
pub extern "C" fn emc_device_destroy(device: emc_device) -> Status {
    device.destroy()
}

/// Describes a device as it was opened. Set `info->struct_size` first.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_get_info(device: emc_device, info: *mut emc_device_info) -> Status {
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { describe(info, "info", |size| Ok(emc_device_info::new(size, device.or_default()?.info()))) })
}

/// Gives the memory that a device holds now.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_get_memory_use(device: emc_device, memory: *mut MemoryUse) -> Status {
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { store(memory, "memory", || device.or_default()?.memory_use()) })
}

/// Gives how many kernels a device has launched and compiled so far.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_get_kernel_counts(device: emc_device, counts: *mut KernelCounts) -> Status {
    // SAFETY: the caller passes a writable struct.
    export(|| unsafe { store(counts, "counts", || Ok(device.or_default()?.kernel_counts())) })
}

/// Waits for all work on a device so far.
#[unsafe(no_mangle)]
pub extern "C" fn emc_device_wait(device: emc_device) -> Status {
    export(|| device.or_default()?.wait())
}

/// Gives back the memory and compiled kernels that every device keeps for reuse.
#[unsafe(no_mangle)]
pub extern "C" fn emc_trim() -> Status {
    export(|| postponed::now_or_later(crate::trim))
}

/// Sets a callback that the calling thread's long calls ask about every 20 ms. NULL removes it.
///
/// When it returns true the call ends with EMC_STATUS_INTERRUPTED, or EMC_STATUS_PARTIAL_WRITE,
/// and touches the caller's memory no more. Work that the device has begun still runs. A call
/// that has the device working in pinned memory first waits for that work.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_set_interrupt_callback(callback: emc_interrupt_callback, user: *mut c_void) -> Status {
    let user = UserPointer(user);
    export(|| {
        // SAFETY: the caller keeps the callback and its pointer valid until it replaces them.
        crate::set_interrupt_check(callback.map(|callback| Box::new(move || unsafe { callback(user.0) }) as _));
        Ok(())
    })
}
