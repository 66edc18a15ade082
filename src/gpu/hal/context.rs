//! An open device of the driver, which all of its objects keep alive.

use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use naga::valid::Capabilities;
use wgpu::ErrorFilter;

use super::adapter::{Adapter, DRIVER_STACK};
use super::clock::Clock;
use super::config::DeviceOptions;
use super::gl_thread::{Confined, confine};
use super::info::{DeviceInfo, OPTIONAL_FEATURES};
use super::vulkan;
use crate::error::{Error, Result, Status, error};
use crate::host::{process, unique_id};

pub(crate) struct Context {
    pub id: u64,
    pub adapter: &'static Adapter,
    pub info: DeviceInfo,
    pub capabilities: Capabilities,
    /// The driver's own limits, which those in `info` never pass.
    pub driver_limits: wgpu::Limits,
    /// Set where the Vulkan executor runs the commands.
    pub vulkan: Option<Confined<vulkan::Device>>,
    /// Set where either executor is given SPIR-V that is written here.
    pub spirv: Option<vulkan::Spirv>,
    pub drops_stray_accesses: bool,
    pub clock: Option<Clock>,
    pub budget: Option<u64>,
    /// Bytes of device memory in buffers and arrays, in use or pooled.
    pub allocated: AtomicU64,
    /// Shared by threads that have taken memory off a list and are about to free it.
    pub freeing: parking_lot::RwLock<()>,
    features: wgpu::Features,
    loss: Arc<OnceLock<String>>,
    /// Last, as it closes the device.
    wgpu: Confined<(wgpu::Device, wgpu::Queue)>,
}

impl Context {
    pub fn open(adapter: &'static Adapter, options: &DeviceOptions) -> Result<Self> {
        let _span = tracing::debug_span!("open device", name = adapter.info.name).entered();
        let info = adapter.info.restricted(options.config.baseline, &options.limits)?;
        let optional = if options.config.baseline { wgpu::Features::empty() } else { OPTIONAL_FEATURES };
        let features = adapter.wgpu.features()
            & (optional | wgpu::Features::TIMESTAMP_QUERY | wgpu::Features::PASSTHROUGH_SHADERS);
        let descriptor = wgpu::DeviceDescriptor {
            required_features: features,
            required_limits: adapter.wgpu.limits(),
            memory_hints: if options.config.save_memory {
                wgpu::MemoryHints::MemoryUsage
            } else {
                wgpu::MemoryHints::Performance
            },
            ..Default::default()
        };
        let portable = options.portable || crate::host::is_switched_on("EMCOMPUTE_PORTABLE");
        let loss = Arc::new(OnceLock::new());
        let open = || {
            let (device, queue, vulkan) = if let Some(opened) =
                (!portable).then(|| vulkan::open(&adapter.wgpu, &descriptor)).flatten()
            {
                opened.map(|(device, queue, vulkan)| (device, queue, Some(Confined::new(adapter.backend, vulkan))))?
            } else {
                let opened = vulkan::open_portable(&adapter.wgpu, &descriptor).unwrap_or_else(|| {
                    let requested = pollster::block_on(adapter.wgpu.request_device(&descriptor));
                    requested.map_err(|cause| Error::from_causes(Status::NoDevice, &cause))
                });
                opened.map(|(device, queue)| (device, queue, None))?
            };
            let loss = Arc::clone(&loss);
            device.set_device_lost_callback(move |_, reason| drop(loss.set(reason)));
            device.on_uncaptured_error(Arc::new(|problem| log::error!("{problem}")));
            Ok((Confined::new(adapter.backend, (device, queue)), vulkan))
        };
        let (wgpu, vulkan) = process::on_large_stack(DRIVER_STACK, || confine(adapter.backend, open))
            .map_err(|cause| Error::new(cause.status(), format!("cannot open {info}: {cause}")))?;
        process::precede_driver_at_exit();
        if !info.software {
            static ONCE: std::sync::Once = std::sync::Once::new();
            ONCE.call_once(process::skip_driver_in_forked_exit);
        }
        log::info!("opened {info}, {} path", if vulkan.is_some() { "Vulkan" } else { "portable" });
        let clock = Clock {
            nanoseconds_per_tick: wgpu.1.get_timestamp_period().into(),
            bits: vulkan.as_ref().map_or(64, |vulkan| vulkan.clock_bits),
        };
        Ok(Self {
            id: unique_id(),
            clock: (features.contains(wgpu::Features::TIMESTAMP_QUERY) && clock.bits > 0).then_some(clock),
            adapter,
            info,
            capabilities: wgpu_naga_bridge::features_to_naga_capabilities(
                features,
                adapter.wgpu.get_downlevel_capabilities().flags,
            ),
            driver_limits: descriptor.required_limits,
            vulkan,
            spirv: vulkan::Spirv::of(&adapter.wgpu, features),
            drops_stray_accesses: vulkan::drops_stray_accesses(&adapter.wgpu),
            budget: options.memory_budget,
            allocated: AtomicU64::new(0),
            freeing: parking_lot::RwLock::new(()),
            features,
            loss,
            wgpu,
        })
    }

    /// Runs wgpu calls on the right thread, and returns the errors that they raise.
    pub fn with_wgpu<T: Send>(&self, body: impl FnOnce(&wgpu::Device, &wgpu::Queue) -> Result<T> + Send) -> Result<T> {
        let (device, queue) = &*self.wgpu;
        let outcome = confine(self.adapter.backend, || {
            let scopes = [ErrorFilter::OutOfMemory, ErrorFilter::Internal, ErrorFilter::Validation]
                .map(|filter| device.push_error_scope(filter));
            let outcome = process::on_behalf_of_caller(|| body(device, queue));
            let raised = scopes.into_iter().rev().filter_map(|scope| pollster::block_on(scope.pop())).last();
            match raised {
                None => outcome,
                Some(wgpu::Error::OutOfMemory { .. }) => Err(error!(OutOfMemory, "the device is out of memory")),
                Some(other) => Err(error!(Internal, "the driver refused the work: {other}")),
            }
        });
        // A loss shows in other ways first: wgpu panics, or silently skips the work.
        self.check_not_lost().and(outcome)
    }

    pub fn confined<T: Send>(&self, value: T) -> Confined<T> {
        Confined::new(self.adapter.backend, value)
    }

    pub fn check_not_lost(&self) -> Result<()> {
        self.loss.get().map_or(Ok(()), |reason| Err(error!(DeviceLost, "{} was lost: {reason}", self.info)))
    }

    pub fn mark_lost(&self, reason: &str) -> Error {
        self.loss.get_or_init(|| reason.to_owned());
        self.check_not_lost().expect_err("the loss was just recorded")
    }

    /// Records a loss that a Vulkan call found.
    pub fn note<T>(&self, outcome: Result<T>) -> Result<T> {
        outcome
            .map_err(|error| if error.status() == Status::DeviceLost { self.mark_lost(error.message()) } else { error })
    }

    /// `None` if the device lacks the format.
    pub fn format_abilities(&self, format: wgpu::TextureFormat) -> Option<wgpu::TextureFormatFeatures> {
        let (adapter, features) = (&self.adapter.wgpu, self.features);
        let mut abilities = adapter.get_texture_format_features(format);
        if !features.contains(wgpu::Features::TEXTURE_ADAPTER_SPECIFIC_FORMAT_FEATURES) {
            let guaranteed = format.guaranteed_format_features(features);
            abilities.allowed_usages &= guaranteed.allowed_usages;
            abilities.flags &= guaranteed.flags;
        }
        if format.sample_type(None, Some(features)) != Some(wgpu::TextureSampleType::Float { filterable: true }) {
            abilities.flags -= wgpu::TextureFormatFeatureFlags::FILTERABLE;
        }
        (features.contains(format.required_features())
            && abilities.allowed_usages.contains(wgpu::TextureUsages::TEXTURE_BINDING))
        .then_some(abilities)
    }

    /// Counts `bytes` more of device memory, if the budget has room for them.
    pub fn charge(self: &Arc<Self>, bytes: u64) -> Result<Charge> {
        let budget = self.budget.unwrap_or(u64::MAX);
        let add = |held: u64| held.checked_add(bytes).filter(|&total| total <= budget);
        self.allocated.fetch_update(Ordering::Relaxed, Ordering::Relaxed, add).map(|_| Charge { bytes, context: Arc::clone(self) }).map_err(|held| {
            error!(
                OutOfMemory,
                "{bytes} more bytes do not fit in the device's memory budget of {budget}, of which {held} are in use"
            )
        })
    }
}

/// Device memory that counts towards the budget until this is dropped. It keeps the device open.
pub(crate) struct Charge {
    bytes: u64,
    pub context: Arc<Context>,
}

impl Drop for Charge {
    fn drop(&mut self) {
        self.context.allocated.fetch_sub(self.bytes, Ordering::Relaxed);
    }
}
