//! Finds the machine's adapters and chooses among them.

use once_cell::sync::OnceCell;
use wgpu::{Backends, DeviceType};

use super::config::{Backend, Config};
use super::gl_thread::confine;
use super::info::DeviceInfo;
use super::vulkan;
use crate::error::{Error, Result, error};
use crate::host::{exit, fork, guard, settings, threads, trace};

/// Enough for a driver to load or to open a device.
pub(crate) const DRIVER_STACK: usize = 16 << 20;

pub(crate) struct Adapter {
    pub wgpu: wgpu::Adapter,
    pub backend: wgpu::Backend,
    pub info: DeviceInfo,
    pub kind: DeviceType,
    /// Why it cannot compute.
    defect: Option<String>,
}

/// Every device that can run kernels, in the order that `EMCOMPUTE_DEVICE` and
/// [`DeviceOptions::index`](crate::DeviceOptions::index) count them.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    guard::call(|| Ok(usable()?.map(|adapter| adapter.info.clone()).collect()))
}

pub(crate) fn by_index(index: usize) -> Result<&'static Adapter> {
    if let Some(adapter) = modern()?.iter().filter(|adapter| adapter.defect.is_none()).nth(index) {
        return Ok(adapter);
    }
    let count = usable()?.count();
    usable()?.nth(index).ok_or_else(|| error!(OutOfRange, "there is no device {index}; there are {count}"))
}

/// Linux reaches a GPU through one of these.
fn may_have_gpu() -> bool {
    let nodes = ["/dev/dri", "/dev/nvidiactl", "/dev/dxg", "/dev/mali0", "/dev/galcore"];
    !cfg!(target_os = "linux") || nodes.iter().any(|node| std::path::Path::new(node).exists())
}

pub(crate) fn choose(config: Config) -> Result<&'static Adapter> {
    let allows = |adapter: &&Adapter| adapter.defect.is_none() && config.backend.includes(adapter.info.backend);
    let best = |adapters: &mut dyn Iterator<Item = &'static Adapter>| {
        adapters.filter(allows).min_by_key(|adapter| adapter.rank(config))
    };
    if let Some(chosen) = best(&mut picked_by_hand()?.into_iter()) {
        return Ok(chosen);
    }
    let mut chosen = if config.backend == Backend::OpenGl { None } else { best(&mut modern()?.iter()) };
    // Loading OpenGL takes time, so it is left alone where it cannot win.
    if config.backend.includes(Backend::OpenGl) && chosen.is_none_or(|adapter| adapter.info.software && may_have_gpu())
    {
        chosen = best(&mut chosen.into_iter().chain(open_gl()?));
    }
    chosen.map_or_else(|| Err(explain_absence(config.backend)?), Ok)
}

/// The other GPUs of the same kind on the same backend, unless a device was picked by hand. Another
/// backend would reach the same GPUs again, and a lesser kind would hold the others back.
pub(crate) fn peers(chosen: &'static Adapter) -> Result<Vec<&'static Adapter>> {
    if chosen.info.software || !picked_by_hand()?.is_empty() {
        return Ok(Vec::new());
    }
    let is_peer = |adapter: &&Adapter| {
        (adapter.backend, adapter.kind, &adapter.defect) == (chosen.backend, chosen.kind, &None)
            && !std::ptr::eq(*adapter, chosen)
    };
    Ok(modern()?.iter().filter(is_peer).collect())
}

impl Backend {
    fn includes(self, actual: Self) -> bool {
        self == actual || self == Self::Any || (self == Self::Modern && actual != Self::OpenGl)
    }
}

impl Adapter {
    fn new(wgpu: wgpu::Adapter) -> Self {
        let raw = wgpu.get_info();
        let computes = wgpu.get_downlevel_capabilities().flags.contains(wgpu::DownlevelFlags::COMPUTE_SHADERS);
        // wgpu reports compute for an old desktop context with extensions, but naga cannot use it.
        let version = raw.driver_info.as_str();
        let is_old_gl = raw.backend == wgpu::Backend::Gl && !version.starts_with("OpenGL ES") && version < "4.3";
        let defect =
            (!computes || is_old_gl).then(|| format!("its driver offers no compute context, only \"{version}\""));
        Self { backend: raw.backend, kind: raw.device_type, info: DeviceInfo::of(&wgpu), defect, wgpu }
    }

    fn rank(&self, config: Config) -> u8 {
        match self.kind {
            DeviceType::IntegratedGpu if config.low_power => 0,
            DeviceType::DiscreteGpu => 1,
            DeviceType::IntegratedGpu => 2,
            DeviceType::VirtualGpu | DeviceType::Other => 3,
            DeviceType::Cpu => 4,
        }
    }
}

fn picked_by_hand() -> Result<Vec<&'static Adapter>> {
    let Some(wanted) = settings::device() else {
        return Ok(Vec::new());
    };
    if let Some(adapter) = wanted.parse().ok().and_then(|index| by_index(index).ok()) {
        return Ok(vec![adapter]);
    }
    // A mistyped index must not match a digit in a name, but "4090" should.
    let is_index = wanted.parse::<u8>().is_ok_and(|index| index < 64);
    let matches =
        |adapter: &&Adapter| !is_index && adapter.info.to_string().to_lowercase().contains(&wanted.to_lowercase());
    let found: Vec<_> = usable()?.filter(matches).collect();
    if found.is_empty() {
        return Err(error!(NoDevice, "EMCOMPUTE_DEVICE={wanted} matches no device; {}", inventory()?));
    }
    Ok(found)
}

fn explain_absence(backend: Backend) -> Result<Error> {
    let of_backend = modern()?.iter().chain(open_gl()?).filter(|adapter| backend.includes(adapter.info.backend));
    let defects = of_backend
        .filter_map(|adapter| Some(format!("{} cannot be used, as {}; ", adapter.info, adapter.defect.as_ref()?)));
    Ok(error!(NoDevice, "found no device for {backend}; {}{}", defects.collect::<String>(), inventory()?))
}

fn inventory() -> Result<String> {
    let lines: Vec<String> =
        usable()?.enumerate().map(|(index, adapter)| format!("{index}: {}", adapter.info)).collect();
    Ok(if lines.is_empty() {
        "install the GPU's driver and the Vulkan loader, or a software device (on Debian or Ubuntu: \
         apt install libvulkan1 mesa-vulkan-drivers)"
            .into()
    } else {
        format!("the devices are {}", lines.join(", "))
    })
}

fn usable() -> Result<impl Iterator<Item = &'static Adapter>> {
    Ok(modern()?.iter().chain(open_gl()?).filter(|adapter| adapter.defect.is_none()))
}

fn modern() -> Result<&'static [Adapter]> {
    static FOUND: OnceCell<Vec<Adapter>> = OnceCell::new();
    load(&FOUND, || {
        threads::on_large_stack(DRIVER_STACK, || {
            let mut found = enumerate(&instance(Backends::METAL | Backends::DX12));
            found.extend(vulkan::adapter::instance().iter().flat_map(enumerate));
            Ok(found)
        })
    })
}

fn open_gl() -> Result<&'static [Adapter]> {
    static FOUND: OnceCell<Vec<Adapter>> = OnceCell::new();
    load(&FOUND, || {
        let found = confine(wgpu::Backend::Gl, || Ok(enumerate(&instance(Backends::GL))))?;
        if found.iter().any(|adapter| adapter.info.driver.contains("Mesa")) {
            fork::skip_driver_at_exit();
        }
        Ok(found)
    })
}

fn load(
    found: &'static OnceCell<Vec<Adapter>>,
    find: impl FnOnce() -> Result<Vec<Adapter>>,
) -> Result<&'static [Adapter]> {
    fork::forbid_children();
    let adapters = found.get_or_try_init(|| {
        let _span = trace::span("load drivers", || serde_json::json!({}));
        find().inspect(|_| exit::precede_driver())
    })?;
    Ok(adapters)
}

fn instance(backends: Backends) -> wgpu::Instance {
    // DirectX needs this flag to show `num_workgroups` to an indirect dispatch.
    let flags = if backends.contains(Backends::DX12) {
        wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL
    } else {
        wgpu::InstanceFlags::empty()
    };
    let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
    wgpu::Instance::new(wgpu::InstanceDescriptor { backends, flags, ..defaults })
}

fn enumerate(instance: &wgpu::Instance) -> Vec<Adapter> {
    pollster::block_on(instance.enumerate_adapters(Backends::all())).into_iter().map(Adapter::new).collect()
}
