//! The config that `compute()` and `emc_device_create` share.

#![allow(dead_code, reason = "C makes the values, and Rust reads them as integers")]

use std::mem::MaybeUninit;

use super::convert::raw_enum;
use crate::error::{Result, error};
use crate::{Backend, Config};

/// Where to look for a device.
///
/// cbindgen:rename-all=None
#[repr(C)]
#[derive(Clone, Copy)]
pub enum GPUComputingBackend {
    /// The best device of any backend: hardware before software. The environment variable
    /// `EMCOMPUTE_DEVICE`, an index or part of a name, picks one by hand.
    all = 0,
    /// The same as `all`.
    default_backend = 1,
    /// Vulkan.
    vulkan = 2,
    /// OpenGL 4.3 or OpenGL ES 3.1.
    opengl = 3,
    /// Metal.
    metal = 4,
    /// DirectX 12.
    direct_x12 = 5,
    /// Exists only in browsers, so it is always refused.
    webgpu = 6,
    /// Vulkan, Metal or DirectX 12.
    highest_support = 7,
    /// The same as `opengl`.
    lowest_support = 8,
}

/// Which kind of GPU to prefer.
///
/// cbindgen:rename-all=None
#[repr(C)]
#[derive(Clone, Copy)]
pub enum GPUPowerSettings {
    /// The same as `HighPerformance`.
    none = 0,
    /// An integrated GPU before a discrete one.
    LowPower = 1,
    /// A discrete GPU before an integrated one.
    HighPerformance = 2,
}

/// Which limits and features a kernel may use. This does not change how fast it runs.
///
/// cbindgen:rename-all=None
#[repr(C)]
#[derive(Clone, Copy)]
pub enum GPUSpeedSettings {
    /// Only what every device has, so that a kernel that runs here runs anywhere.
    lowest_speed = 0,
    /// The same as `lowest_speed`.
    low_speed = 1,
    /// All that the device has, with f16, f64, i64, subgroups and float atomics where it has them.
    default_speed = 2,
    /// The same as `lowest_speed`.
    custom_speed = 3,
}

/// How much memory to keep for reuse.
///
/// cbindgen:rename-all=None
#[repr(C)]
#[derive(Clone, Copy)]
pub enum GPUMemorySettings {
    /// Enough that repeated calls allocate nothing.
    prefer_performance = 0,
    /// At most 32 MiB on the device and 32 MiB on the host.
    prefer_memory = 1,
    /// The same as `prefer_memory`.
    custom_memory = 3,
}

/// Which device to use, and how. All zeros is valid.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct GPUComputingConfig {
    pub backend: MaybeUninit<GPUComputingBackend>,
    pub power: MaybeUninit<GPUPowerSettings>,
    pub speed: MaybeUninit<GPUSpeedSettings>,
    pub memory: MaybeUninit<GPUMemorySettings>,
}

impl GPUComputingConfig {
    pub(super) const DEFAULT: Self = Self {
        backend: MaybeUninit::new(GPUComputingBackend::all),
        power: MaybeUninit::new(GPUPowerSettings::HighPerformance),
        speed: MaybeUninit::new(GPUSpeedSettings::default_speed),
        memory: MaybeUninit::new(GPUMemorySettings::prefer_performance),
    };

    pub(super) fn read(&self) -> Result<Config> {
        let invalid = |field: &str, value: i32, valid: &str| {
            error!(InvalidArgument, "config.{field} is {value}; it must be {valid}")
        };
        Ok(Config {
            backend: match raw_enum(&self.backend) {
                0 | 1 => Backend::Any,
                2 => Backend::Vulkan,
                3 | 8 => Backend::OpenGl,
                4 => Backend::Metal,
                5 => Backend::Dx12,
                6 => return Err(error!(NoDevice, "the webgpu backend exists only in browsers; use `all`")),
                7 => Backend::Modern,
                other => return Err(invalid("backend", other, "0 to 8")),
            },
            low_power: match raw_enum(&self.power) {
                power @ 0..=2 => power == 1,
                other => return Err(invalid("power", other, "0 to 2")),
            },
            baseline: match raw_enum(&self.speed) {
                speed @ 0..=3 => speed != 2,
                other => return Err(invalid("speed", other, "0 to 3")),
            },
            save_memory: match raw_enum(&self.memory) {
                memory @ (0 | 1 | 3) => memory != 0,
                other => return Err(invalid("memory", other, "0, 1 or 3")),
            },
        })
    }
}

impl From<Backend> for GPUComputingBackend {
    fn from(backend: Backend) -> Self {
        match backend {
            Backend::Any => Self::all,
            Backend::Modern => Self::highest_support,
            Backend::Vulkan => Self::vulkan,
            Backend::OpenGl => Self::opengl,
            Backend::Metal => Self::metal,
            Backend::Dx12 => Self::direct_x12,
        }
    }
}
