//! Loads each backend when it is first needed, and lists its adapters.

use std::sync::Arc;
use std::sync::atomic::Ordering;

use parking_lot::Mutex;
use wgpu::Backend;

use super::adapter::{Adapter, DRIVER_STACK};
use super::gl_thread::confine;
use super::imitation::Imitation;
use super::vulkan;
use crate::error::Result;
use crate::host::{exit, fork, threads, trace};

/// In order of preference. Vulkan goes before DirectX 12, whose usual compiler has no 64-bit types, `f16` or subgroups.
pub(super) const BACKENDS: [Backend; 4] = [Backend::Metal, Backend::Vulkan, Backend::Dx12, Backend::Gl];

struct Listing {
    instance: Option<wgpu::Instance>,
    /// `None` until the backend is loaded.
    adapters: Option<Vec<Arc<Adapter>>>,
    /// The most adapters that it has listed. DirectX 12 leaves one out while anything holds its lost device.
    most: usize,
}

static LISTINGS: [Mutex<Listing>; BACKENDS.len()] =
    [const { Mutex::new(Listing { instance: None, adapters: None, most: 0 }) }; BACKENDS.len()];

/// The backend's adapters, including those that cannot compute.
pub(super) fn adapters(backend: Backend) -> Result<Vec<Arc<Adapter>>> {
    fork::forbid_children();
    let is_built = wgpu::Instance::enabled_backend_features().contains(backend.into());
    let Some(position) = BACKENDS.iter().position(|&known| known == backend && is_built) else { return Ok(Vec::new()) };
    let mut listing = LISTINGS[position].lock();
    let is_sound = |adapter: &Arc<Adapter>| !adapter.is_stale.load(Ordering::Relaxed);
    if let Some(known) = listing.adapters.as_ref().filter(|all| all.len() == listing.most && all.iter().all(is_sound)) {
        return Ok(known.clone());
    }
    // A DirectX 12 adapter holds its one device, which has to go before another can be made.
    let keep = |old: Arc<Adapter>| (old.id, old.wgpu.get_info(), Some(old).filter(is_sound));
    let kept: Vec<_> = listing.adapters.take().into_iter().flatten().map(keep).collect();
    let found = load(backend, &mut listing.instance)?;
    let keep_or_take = |(position, new): (usize, Adapter)| match kept.get(position) {
        Some((id, info, old)) if *info == new.wgpu.get_info() => {
            old.clone().unwrap_or_else(|| Arc::new(Adapter { id: *id, ..new }))
        }
        _ => Arc::new(new),
    };
    listing.most = listing.most.max(found.len());
    Ok(listing.adapters.insert(found.into_iter().enumerate().map(keep_or_take).collect()).clone())
}

/// Whether a GPU is missing from DirectX 12's last listing.
pub(super) fn awaits_lost_device() -> bool {
    let listing = LISTINGS[BACKENDS.iter().position(|&known| known == Backend::Dx12).expect("it is listed")].lock();
    listing.adapters.as_ref().is_some_and(|all| all.len() < listing.most)
}

fn load(backend: Backend, instance: &mut Option<wgpu::Instance>) -> Result<Vec<Adapter>> {
    let _span = trace::span("load drivers", || serde_json::json!({ "backend": backend.to_str() }));
    let imitation = Imitation::wanted()?;
    let list = || {
        // A DirectX instance never learns of a change of driver. The others stay, so that no driver is unloaded.
        if instance.is_none() || backend == Backend::Dx12 {
            *instance = new_instance(backend);
        }
        let found = instance.iter().flat_map(|made| pollster::block_on(made.enumerate_adapters(backend.into())));
        Ok(found.map(|adapter| Adapter::new(adapter, imitation)).collect::<Vec<_>>())
    };
    let found = threads::on_large_stack(DRIVER_STACK, || confine(backend, list))?;
    if backend == Backend::Gl && found.iter().any(|adapter| adapter.info.driver.contains("Mesa")) {
        fork::skip_driver_at_exit();
    }
    exit::precede_driver();
    Ok(found)
}

fn new_instance(backend: Backend) -> Option<wgpu::Instance> {
    let flags = match backend {
        Backend::Vulkan => return vulkan::adapter::instance(),
        // DirectX needs this flag to show `num_workgroups` to an indirect dispatch.
        Backend::Dx12 => wgpu::InstanceFlags::VALIDATION_INDIRECT_CALL,
        _ => wgpu::InstanceFlags::empty(),
    };
    let defaults = wgpu::InstanceDescriptor::new_without_display_handle();
    Some(wgpu::Instance::new(wgpu::InstanceDescriptor { backends: backend.into(), flags, ..defaults }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::gpu::hal::choice::open_best;

    #[test]
    fn an_adapter_is_listed_again_after_a_loss_and_the_old_one_is_let_go() {
        let old = open_best(crate::Config::default(), |adapter| Ok(Arc::clone(adapter))).unwrap();
        let listed = || adapters(old.backend).unwrap();
        assert!(listed().iter().any(|adapter| Arc::ptr_eq(adapter, &old)));
        old.is_stale.store(true, Ordering::Relaxed);
        assert!(listed().iter().any(|adapter| adapter.info == old.info && adapter.id == old.id));
        assert!(!listed().iter().any(|adapter| Arc::ptr_eq(adapter, &old)));
    }
}
