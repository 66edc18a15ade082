//! The process's shared devices, and a list of all open ones.

use std::sync::atomic::Ordering;
use std::sync::{Arc, Weak};
use std::time::Instant;

use parking_lot::{Mutex, RwLock};

use super::device::Device;
use crate::error::{Result, error};
use crate::gpu::hal::adapter::Adapter;
use crate::gpu::hal::choice;
use crate::gpu::hal::config::{Config, DeviceOptions};
use crate::gpu::memory::pinned_pool;
use crate::gpu::scheduler::Scheduler;
use crate::host::deadline::Deadline;
use crate::host::{callback, exit, guard, printer};

/// At most one entry for each config. Configs that come to the same thing share a device.
static SHARED: RwLock<Vec<(Config, Device)>> = RwLock::new(Vec::new());
/// The default device's peers.
static PEERS: Mutex<Vec<Device>> = Mutex::new(Vec::new());
static OPEN: Mutex<Vec<Weak<Scheduler>>> = Mutex::new(Vec::new());

fn is_alive(device: &Device) -> bool {
    device.engine().context.check_not_lost().is_ok()
}

fn is_on(device: &Device, adapter: &Arc<Adapter>) -> bool {
    device.engine().context.adapter.id == adapter.id
}

/// DirectX 12 opens no new device on a GPU while the lost one is held.
fn forget_lost_devices() {
    let shared: Vec<_> = SHARED.write().extract_if(.., |(_, device)| !is_alive(device)).collect();
    let peers: Vec<_> = PEERS.lock().extract_if(.., |device| !is_alive(device)).collect();
    drop((shared, peers));
}

pub(crate) fn shared_device(config: Config) -> Result<Device> {
    static OPENING: Mutex<()> = Mutex::new(());
    let find = |suits: &dyn Fn(&Config, &Device) -> bool| {
        let shared = SHARED.read();
        shared.iter().find(|(known, device)| suits(known, device) && is_alive(device)).map(|entry| entry.1.clone())
    };
    if let Some(device) = find(&|known, _| *known == config) {
        return Ok(device);
    }
    forget_lost_devices();
    let _opening = OPENING.lock();
    let options = DeviceOptions { config, ..DeviceOptions::default() };
    let device = choice::open_best(config, |adapter| {
        let equivalent = find(&|known, device| {
            is_on(device, adapter) && (known.baseline, known.save_memory) == (config.baseline, config.save_memory)
        });
        equivalent.map_or_else(|| Device::open_on(adapter, &options, |_, _| {}), Ok)
    })?;
    let mut shared = SHARED.write();
    let replaced: Vec<_> = shared.extract_if(.., |(known, _)| *known == config).collect();
    shared.push((config, device.clone()));
    drop((shared, replaced));
    Ok(device)
}

/// The default device and its peers, each opened once and again after a loss. A peer that cannot
/// be opened is left out.
pub(crate) fn shared_devices() -> Result<Vec<Device>> {
    forget_lost_devices();
    let mut devices = vec![shared_device(Config::default())?];
    let mut peers = PEERS.lock();
    for adapter in choice::peers(&devices[0].engine().context.adapter)? {
        if !peers.iter().any(|device| is_on(device, &adapter)) {
            let opened = Device::open_on(&adapter, &DeviceOptions::default(), |_, _| {});
            peers.extend(opened.inspect_err(|cause| log::warn!("{cause}")));
        }
    }
    devices.extend_from_slice(&peers);
    Ok(devices)
}

pub(super) fn add(device: &Arc<Scheduler>) {
    let before = || deliver_printed_lines(Deadline::uninterrupted(Some(exit::WAIT)));
    exit::HOOKS.get_or_init(|| exit::Hooks { early: finish_software_work, before, after: wait_for_software_devices });
    let mut open = OPEN.lock();
    open.retain(|device| device.strong_count() > 0);
    open.push(Arc::downgrade(device));
}

fn open_devices() -> Vec<Arc<Scheduler>> {
    OPEN.lock().iter().filter_map(Weak::upgrade).collect()
}

/// Gives back the memory and compiled kernels that every device keeps for reuse.
pub fn trim() -> Result<()> {
    guard::call(|| {
        for device in open_devices() {
            // A lost device has nothing more to give, and that is no failure of this call.
            let engine = &device.engine;
            engine.trim().or_else(|error| engine.context.check_not_lost().map_or(Ok(()), |()| Err(error)))?;
        }
        pinned_pool::SPARES.clear();
        // SAFETY: this only asks glibc to return free pages to the system.
        #[cfg(all(target_os = "linux", target_env = "gnu"))]
        unsafe {
            libc::malloc_trim(0);
        }
        Ok(())
    })
}

/// Sends each line that a kernel prints with `debugPrintf` to `handler`, without its line break.
/// `None` restores the default, which is standard error.
///
/// Lines arrive on any thread, at the latest when a call that waits for the kernel returns, or the
/// process exits. This call waits for kernels that may still print, so that their lines go to the earlier
/// handler. A handler cannot itself give work to a device, wait for one or set another handler.
#[allow(clippy::type_complexity, reason = "the documentation should show the type")]
pub fn set_print_handler(handler: Option<Box<dyn Fn(&str) + Send + Sync>>) -> Result<()> {
    // The change waits for running handlers, so one of those would wait for itself.
    callback::forbid_reentry().map_err(|_| error!(InvalidArgument, "a callback cannot set the print callback"))?;
    guard::release((), |()| deliver_printed_lines(Deadline::new(Some(exit::WAIT))));
    drop(printer::replace_handler(handler));
    Ok(())
}

/// Waits for the kernels that may still print, on every device.
fn deliver_printed_lines(mut deadline: Deadline) {
    for device in open_devices().iter().filter(|device| device.may_print.load(Ordering::Relaxed)) {
        device.wait_for_all(&mut deadline).unwrap_or_else(|error| log::warn!("printed lines may be missing: {error}"));
    }
}

/// They run and compile kernels on threads that exit would pull the driver from under.
fn software_devices() -> impl Iterator<Item = Arc<Scheduler>> {
    open_devices().into_iter().filter(|device| device.engine.context.capabilities.uses_host_cores)
}

/// Includes work that is not submitted yet, as the worker would submit it while the exit handlers run.
fn finish_software_work() {
    let mut deadline = Deadline::uninterrupted(Some(exit::WAIT));
    software_devices().for_each(|device| drop(device.wait_for_all(&mut deadline)));
}

fn wait_for_software_devices(end: Instant) {
    for device in software_devices() {
        let fence = &device.engine.queue.fence;
        drop(fence.wait_at_most(fence.last_submitted(), end.saturating_duration_since(Instant::now())));
    }
}
