//! Chooses among the machine's adapters.

use std::sync::Arc;

use wgpu::DeviceType;

use super::adapter::Adapter;
use super::config::{Backend, Config};
use super::drivers::{self, BACKENDS};
use super::info::DeviceInfo;
use crate::error::{Error, Result, Status, ensure, error};
use crate::host::{guard, settings};

/// Every device that can run kernels, in the order that `EMCOMPUTE_DEVICE` and
/// [`DeviceOptions::index`](crate::DeviceOptions::index) count them.
pub fn devices() -> Result<Vec<DeviceInfo>> {
    guard::call(|| Ok(all_usable()?.iter().map(|adapter| adapter.info.clone()).collect()))
}

/// Loads no more backends than it takes to reach the index.
pub(crate) fn by_index(index: usize) -> Result<Arc<Adapter>> {
    let mut found = Vec::new();
    for backend in BACKENDS {
        found.extend(usable(backend)?);
        if index < found.len() {
            return Ok(found.swap_remove(index));
        }
    }
    Err(error!(OutOfRange, "there is no device {index}; there are {}", found.len()))
}

/// Gives `open` the best adapter, and then the next best for as long as it fails. If `EMCOMPUTE_DEVICE` names any
/// that the config allows, no others are tried.
pub(crate) fn open_best<T>(config: Config, mut open: impl FnMut(&Arc<Adapter>) -> Result<T>) -> Result<T> {
    let mut candidates = picked_by_hand()?;
    candidates.retain(|adapter| config.backend.includes(adapter.info.backend));
    let is_named = !candidates.is_empty();
    let mut unloaded = BACKENDS.into_iter().filter(|&backend| !is_named && config.backend.includes(backend.into()));
    let mut first_failure = None;
    loop {
        // Loading a backend takes time, so each is left alone where it cannot win.
        while candidates.iter().all(|adapter| adapter.info.software && may_have_gpu())
            && let Some(backend) = unloaded.next()
        {
            candidates.extend(usable(backend)?);
        }
        let Some(best) = (0..candidates.len()).min_by_key(|&position| rank(&candidates[position], config)) else {
            return Err(first_failure.map_or_else(|| explain_absence(config.backend), Ok)?);
        };
        // The caller would otherwise stay on a far slower device for good, and not know.
        ensure!(
            is_named || !candidates[best].info.software || !drivers::awaits_lost_device(),
            DeviceLost,
            "the GPU was lost, and DirectX 12 opens it again only once all objects of the lost device are released"
        );
        match open(&candidates.remove(best)) {
            // A limit that the best device lacks is for the caller to hear of, and no reason to take a slower one.
            Err(failure) if failure.status() != Status::Unsupported => {
                log::warn!("{failure}; looking for another device");
                first_failure.get_or_insert(failure);
            }
            outcome => return outcome,
        }
    }
}

/// The other GPUs of the same kind on the same backend, unless a device was picked by hand. Another
/// backend would reach the same GPUs again, and a lesser kind would hold the others back.
pub(crate) fn peers(chosen: &Arc<Adapter>) -> Result<Vec<Arc<Adapter>>> {
    if chosen.info.software || chosen.backend == wgpu::Backend::Gl || !picked_by_hand()?.is_empty() {
        return Ok(Vec::new());
    }
    let mut peers = usable(chosen.backend)?;
    peers.retain(|adapter| adapter.kind == chosen.kind && adapter.id != chosen.id);
    Ok(peers)
}

/// Linux reaches a GPU through one of these.
fn may_have_gpu() -> bool {
    let nodes = ["/dev/dri", "/dev/nvidiactl", "/dev/dxg", "/dev/mali0", "/dev/galcore"];
    !cfg!(target_os = "linux") || nodes.iter().any(|node| std::path::Path::new(node).exists())
}

impl Backend {
    fn includes(self, actual: Self) -> bool {
        self == actual || self == Self::Any || (self == Self::Modern && actual != Self::OpenGl)
    }
}

/// The lowest wins, and of equals the one that was listed first.
fn rank(adapter: &Adapter, config: Config) -> u8 {
    match adapter.kind {
        DeviceType::IntegratedGpu if config.low_power => 0,
        DeviceType::DiscreteGpu => 1,
        DeviceType::IntegratedGpu => 2,
        DeviceType::VirtualGpu | DeviceType::Other => 3,
        DeviceType::Cpu => 4,
    }
}

fn picked_by_hand() -> Result<Vec<Arc<Adapter>>> {
    let Some(wanted) = settings::device() else {
        return Ok(Vec::new());
    };
    if let Some(adapter) = wanted.parse().ok().and_then(|index| by_index(index).ok()) {
        return Ok(vec![adapter]);
    }
    // A mistyped index must not match a digit in a name, but "4090" should.
    let is_index = wanted.parse::<u8>().is_ok_and(|index| index < 64);
    let mut found = all_usable()?;
    found.retain(|adapter| !is_index && adapter.info.to_string().to_lowercase().contains(&wanted.to_lowercase()));
    if found.is_empty() {
        return Err(error!(NoDevice, "EMCOMPUTE_DEVICE={wanted} matches no device; {}", inventory()?));
    }
    Ok(found)
}

fn explain_absence(wanted: Backend) -> Result<Error> {
    let mut defects = String::new();
    for backend in BACKENDS.into_iter().filter(|&backend| wanted.includes(backend.into())) {
        for adapter in drivers::adapters(backend)? {
            defects
                .extend(adapter.defect.iter().map(|defect| format!("{} cannot be used, as {defect}; ", adapter.info)));
        }
    }
    Ok(error!(NoDevice, "found no device for {wanted}; {defects}{}", inventory()?))
}

fn inventory() -> Result<String> {
    let lines: Vec<String> =
        all_usable()?.iter().enumerate().map(|(index, adapter)| format!("{index}: {}", adapter.info)).collect();
    Ok(match lines.is_empty() {
        true if cfg!(target_os = "linux") => "install the GPU's driver and the Vulkan loader, or a software device \
             (on Debian or Ubuntu: apt install libvulkan1 mesa-vulkan-drivers)"
            .into(),
        true => "install the GPU's driver".into(),
        false => format!("the devices are {}", lines.join(", ")),
    })
}

fn usable(backend: wgpu::Backend) -> Result<Vec<Arc<Adapter>>> {
    Ok(drivers::adapters(backend)?.into_iter().filter(|adapter| adapter.defect.is_none()).collect())
}

fn all_usable() -> Result<Vec<Arc<Adapter>>> {
    Ok(BACKENDS.into_iter().map(usable).collect::<Result<Vec<_>>>()?.concat())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The devices that are tried when each fails with `status`, and the error at the end.
    fn tried(config: Config, status: Status) -> (Vec<DeviceInfo>, Error) {
        let mut tried = Vec::new();
        let outcome = open_best(config, |adapter| {
            tried.push(adapter.info.clone());
            Err::<(), _>(Error::new(status, adapter.info.to_string()))
        });
        (tried, outcome.unwrap_err())
    }

    #[test]
    fn every_allowed_device_is_tried_once_and_the_best_ones_failure_is_reported() {
        let (tried, failure) = tried(Config::default(), Status::NoDevice);
        let named = picked_by_hand().unwrap();
        assert_eq!(tried.len(), if named.is_empty() { devices().unwrap().len() } else { named.len() });
        assert!(tried.is_sorted_by_key(|info| info.software));
        assert_eq!(failure.message(), tried[0].to_string());
    }

    #[test]
    fn no_device_of_another_backend_is_tried() {
        let backend = devices().unwrap()[0].backend;
        let (tried, _) = tried(Config { backend, ..Config::default() }, Status::DeviceLost);
        assert!(!tried.is_empty() && tried.iter().all(|info| info.backend == backend));
    }

    #[test]
    fn a_limit_that_the_best_device_lacks_does_not_lead_to_another() {
        assert_eq!(tried(Config::default(), Status::Unsupported).0.len(), 1);
    }
}
