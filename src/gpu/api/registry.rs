//! The process's shared devices, and a list of all open ones.

use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Mutex, RwLock};

use super::device::{Device, Shared};
use crate::error::Result;
use crate::gpu::hal::adapter;
use crate::gpu::hal::config::{Config, DeviceOptions};
use crate::host::deadline::Patience;
use crate::host::process;

/// At most one entry for each config. Configs that come to the same thing share a device.
static SHARED: RwLock<Vec<(Config, Device)>> = RwLock::new(Vec::new());
static OPEN: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

pub(crate) fn shared_device(config: Config) -> Result<Device> {
    static OPENING: Mutex<()> = Mutex::new(());
    let is_alive = |device: &Device| device.shared.engine.context.check_not_lost().is_ok();
    let find = |suits: &dyn Fn(&Config, &Device) -> bool| {
        SHARED
            .read()
            .iter()
            .find(|(known, device)| suits(known, device) && is_alive(device))
            .map(|(_, device)| device.clone())
    };
    if let Some(device) = find(&|known, _| *known == config) {
        return Ok(device);
    }
    let adapter = adapter::choose(config)?;
    let _opening = OPENING.lock();
    let equivalent = find(&|known, device| {
        std::ptr::eq(device.shared.engine.context.adapter, adapter)
            && (known.baseline, known.save_memory) == (config.baseline, config.save_memory)
    });
    let device = equivalent
        .map_or_else(|| Device::open_on(adapter, &DeviceOptions { config, ..DeviceOptions::default() }), Ok)?;
    let mut shared = SHARED.write();
    let replaced: Vec<_> = shared.extract_if(.., |(known, device)| *known == config || !is_alive(device)).collect();
    shared.push((config, device.clone()));
    drop(shared);
    drop(replaced);
    Ok(device)
}

/// The default device and its peers, each opened once and again after a loss. A peer that cannot
/// be opened is left out.
pub(crate) fn shared_team() -> Result<Vec<Device>> {
    static PEERS: Mutex<Vec<Device>> = Mutex::new(Vec::new());
    let adapter_of = |device: &Device| device.shared.engine.context.adapter;
    let mut team = vec![shared_device(Config::default())?];
    let mut peers = PEERS.lock();
    peers.retain(|device| device.check_not_lost().is_ok());
    for adapter in adapter::peers(adapter_of(&team[0]))? {
        if !peers.iter().any(|device| std::ptr::eq(adapter_of(device), adapter)) {
            let opened = Device::open_on(adapter, &DeviceOptions::default());
            peers.extend(opened.inspect_err(|cause| log::warn!("{cause}")));
        }
    }
    team.extend_from_slice(&peers);
    Ok(team)
}

pub(crate) fn add(device: &Device) {
    let mut open = OPEN.lock();
    open.retain(|device| device.strong_count() > 0);
    open.push(Arc::downgrade(&device.shared));
}

fn open_devices() -> Vec<Arc<Shared>> {
    OPEN.lock().iter().filter_map(Weak::upgrade).collect()
}

/// Gives back the memory and compiled kernels that every device keeps for reuse.
pub fn trim() -> Result<()> {
    process::guard(|| {
        for device in open_devices() {
            // A lost device has nothing more to give, and that is no failure of this call.
            device.trim().or_else(|error| device.engine.context.check_not_lost().map_or(Ok(()), |()| Err(error)))?;
        }
        crate::gpu::memory::pinned_pool::trim();
        // SAFETY: this only asks glibc to return free pages to the system.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        unsafe {
            libc::malloc_trim(0);
        }
        Ok(())
    })
}

/// Waits for the kernels that may still print, on every device.
pub(crate) fn deliver_printed_lines(mut patience: Patience) {
    open_devices().iter().for_each(|device| device.deliver_printed_lines(&mut patience));
}

/// A software device runs and compiles kernels on threads that exit would pull the driver from under.
pub(crate) fn settle_software_devices(deadline: Instant) {
    for device in open_devices().iter().filter(|device| device.engine.context.info.software) {
        let queue = &device.engine.queue;
        drop(queue.wait_at_most(queue.last_submitted(), deadline.saturating_duration_since(Instant::now())));
    }
}
