//! How to choose a device and set it up.

use std::fmt;

use crate::Limits;

/// The graphics interface that a device is reached through.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Backend {
    /// Whichever has the best device.
    #[default]
    Any,
    /// Vulkan, Metal or DirectX 12.
    Modern,
    /// Vulkan.
    Vulkan,
    /// OpenGL 4.3 or OpenGL ES 3.1.
    OpenGl,
    /// Metal.
    Metal,
    /// DirectX 12.
    Dx12,
}

impl fmt::Display for Backend {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Any => "any backend",
            Self::Modern => "Vulkan, Metal or DirectX 12",
            Self::Vulkan => "Vulkan",
            Self::OpenGl => "OpenGL",
            Self::Metal => "Metal",
            Self::Dx12 => "DirectX 12",
        })
    }
}

/// Which device to use, and how. The default is the fastest device, with all that it offers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Config {
    /// Where to look. Hardware always goes before software.
    pub backend: Backend,
    /// Prefer an integrated GPU to a discrete one.
    pub low_power: bool,
    /// Allow only the limits and features that every device has.
    pub baseline: bool,
    /// Keep little memory for reuse, at some cost in speed.
    pub save_memory: bool,
}

/// How to open a device of one's own.
#[derive(Clone, Debug, Default)]
pub struct DeviceOptions {
    /// Which device to use, and how.
    pub config: Config,
    /// A position in [`devices`](crate::devices), in place of the config's choice.
    pub index: Option<usize>,
    /// Limits in place of the config's. A zero field keeps the config's.
    pub limits: Limits,
    /// The most device memory to hold at once, in bytes.
    pub memory_budget: Option<u64>,
    /// Run everything through wgpu's portable path, as `EMCOMPUTE_PORTABLE=1` does.
    pub portable: bool,
}
