//! A GPU as one backend lists it.

use std::sync::atomic::AtomicBool;

use wgpu::DeviceType;

use super::driver_object::DriverObject;
use super::imitation::Imitation;
use super::info::DeviceInfo;
use crate::host::unique_id;

/// Enough for a driver to load or to open a device.
pub(crate) const DRIVER_STACK: usize = 16 << 20;

pub(crate) struct Adapter {
    pub wgpu: DriverObject<wgpu::Adapter>,
    /// Tells GPUs apart, and stays the same when one is listed again.
    pub id: u64,
    pub backend: wgpu::Backend,
    pub info: DeviceInfo,
    pub kind: DeviceType,
    /// What its devices may use, which can be less than wgpu's adapter offers.
    pub features: wgpu::Features,
    pub limits: wgpu::Limits,
    /// The GPU's memory is the host's, so a kernel is as quick in mapped memory as in any other.
    pub has_unified_memory: bool,
    /// The kind of device that it stands in for.
    pub(super) imitation: Option<Imitation>,
    /// Why it cannot compute.
    pub(super) defect: Option<String>,
    /// One of its devices was lost or did not open, so the backend must list it again.
    pub(super) is_stale: AtomicBool,
}

impl Adapter {
    /// With all that the driver offers, or as much of that as the imitated device has.
    pub(super) fn new(wgpu: wgpu::Adapter, imitation: Option<Imitation>) -> Self {
        let (features, limits) = (wgpu.features(), wgpu.limits());
        let Some(kind) = imitation else { return Self::with(wgpu, features, limits) };
        let (features, limits) = kind.narrow(features, limits);
        let mut adapter = Self::with(wgpu, features, limits);
        adapter.info.name += &format!(" imitating {}", kind.name);
        Self { has_unified_memory: kind.has_unified_memory, imitation, ..adapter }
    }

    pub(super) fn with(wgpu: wgpu::Adapter, features: wgpu::Features, limits: wgpu::Limits) -> Self {
        let raw = wgpu.get_info();
        let computes = wgpu.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS);
        // wgpu reports compute for an old desktop context with extensions, but naga cannot use it.
        let version = raw.driver_info.as_str();
        let is_old_gl = raw.backend == wgpu::Backend::Gl && !version.starts_with("OpenGL ES") && version < "4.3";
        let defect =
            (!computes || is_old_gl).then(|| format!("its driver offers no compute context, only \"{version}\""));
        Self {
            id: unique_id(),
            backend: raw.backend,
            kind: raw.device_type,
            info: DeviceInfo::of(&wgpu, features, &limits),
            features,
            limits,
            has_unified_memory: raw.device_type == DeviceType::IntegratedGpu,
            imitation: None,
            defect,
            is_stale: false.into(),
            wgpu: DriverObject::new(raw.backend, wgpu),
        }
    }
}
