//! An open device of the driver, which all of its objects keep alive.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use wgpu::ErrorFilter;

use super::adapter::{Adapter, DRIVER_STACK};
use super::capabilities::Capabilities;
use super::config::DeviceOptions;
use super::driver_object::DriverObject;
use super::gl_thread::confine;
use super::imitation;
use super::info::{DeviceInfo, OPTIONAL_FEATURES};
use super::vulkan::device::{self as vulkan, Device as VulkanDevice};
use super::vulkan::spirv::Spirv;
use super::workarounds::Workarounds;
use crate::error::{Error, Result, Status, ensure, error};
use crate::host::callback::Callback;
use crate::host::{exit, fork, guard, settings, threads, trace, unique_id};
use crate::shader::translation::Translation;

/// Besides what kernels use: a clock, and a way to give the driver SPIR-V that is written here.
pub(crate) const WANTED_FEATURES: wgpu::Features =
    OPTIONAL_FEATURES.union(wgpu::Features::TIMESTAMP_QUERY).union(wgpu::Features::PASSTHROUGH_SHADERS);

/// The sizes that the blocks of wgpu's allocator grow through. It never frees its last block, so that must be small for
/// a trim to give memory back. Its own first block has 128 MiB.
const BLOCK_BYTES: std::ops::Range<u64> = 16 << 20..256 << 20;

/// wgpu's device and queue, and our executor's device if it has one.
type Opened = (DriverObject<(wgpu::Device, wgpu::Queue)>, Option<Box<DriverObject<VulkanDevice>>>);

pub(crate) struct Context {
    pub id: u64,
    pub adapter: Arc<Adapter>,
    pub info: DeviceInfo,
    pub capabilities: Capabilities,
    pub workarounds: Workarounds,
    /// The other backends' languages that each kernel must also translate to.
    pub translations: Vec<Translation>,
    /// Set where the Vulkan executor runs the commands. Unboxed, its function tables would overflow a small stack.
    pub(super) vulkan: Option<Box<DriverObject<VulkanDevice>>>,
    /// Set where either executor is given SPIR-V that is written here.
    pub(super) spirv: Option<Spirv>,
    /// The device is an application's own.
    pub is_adopted: bool,
    /// Set once any memory has been shared, which spares all other devices a search in each call.
    pub has_shared: AtomicBool,
    pub budget: Option<u64>,
    /// Bytes of device memory in buffers and arrays, in use or pooled.
    pub allocated: AtomicU64,
    /// Shared by threads that have taken memory off a list and are about to free it.
    pub freeing: parking_lot::RwLock<()>,
    features: wgpu::Features,
    loss: Arc<OnceLock<String>>,
    /// Last, as it closes the device.
    wgpu: DriverObject<(wgpu::Device, wgpu::Queue)>,
}

impl Context {
    pub fn open(adapter: &Arc<Adapter>, options: &DeviceOptions) -> Result<Self> {
        let _span = trace::span("open device", || serde_json::json!({ "name": adapter.info.name }));
        let info = adapter.info.restricted(options.config.baseline, &options.limits)?;
        let mut wanted = if options.config.baseline { WANTED_FEATURES - OPTIONAL_FEATURES } else { WANTED_FEATURES };
        wanted.set(wgpu::Features::EXPERIMENTAL_COOPERATIVE_MATRIX, !info.matrix_shapes.is_empty());
        let features = adapter.features & wanted;
        let descriptor = wgpu::DeviceDescriptor {
            required_features: features,
            // SAFETY: cooperative matrices are the only such feature here, and their shapes and tiles are checked.
            experimental_features: unsafe { wgpu::ExperimentalFeatures::enabled() },
            required_limits: adapter.limits.clone(),
            memory_hints: if options.config.save_memory {
                wgpu::MemoryHints::MemoryUsage
            } else {
                wgpu::MemoryHints::Manual { suballocated_device_memory_block_size: BLOCK_BYTES }
            },
            ..Default::default()
        };
        let portable = options.portable || settings::is_portable() || adapter.imitation.is_some();
        let loss = Arc::new(OnceLock::new());
        let open = || {
            let (device, queue, vulkan) = vulkan::open(&adapter.wgpu, &descriptor, !portable).unwrap_or_else(|| {
                let requested = pollster::block_on(adapter.wgpu.request_device(&descriptor));
                requested
                    .map(|(device, queue)| (device, queue, None))
                    .map_err(|cause| Error::from_causes(Status::NoDevice, &cause))
            })?;
            let vulkan = vulkan.map(|vulkan| Box::new(DriverObject::new(adapter.backend, vulkan)));
            let loss = Arc::clone(&loss);
            device.set_device_lost_callback(move |_, reason| drop(loss.set(reason)));
            device.on_uncaptured_error(Arc::new(|problem| log::error!("{problem}")));
            Ok((DriverObject::new(adapter.backend, (device, queue)), vulkan))
        };
        let opened = threads::on_large_stack(DRIVER_STACK, || confine(adapter.backend, open))
            .inspect_err(|_| adapter.is_stale.store(true, Ordering::Relaxed))
            .map_err(|cause| Error::new(cause.status(), format!("cannot open {info}: {cause}")))?;
        Ok(Self { budget: options.memory_budget, loss, ..Self::around(adapter, info, features, opened) })
    }

    /// Works on a device that an application has opened from `adapter`, and leaves its callbacks alone.
    pub fn adopt(adapter: &wgpu::Adapter, device: &wgpu::Device, queue: &wgpu::Queue) -> Result<Self> {
        let (offered, opened) = (adapter.get_info(), device.adapter_info());
        ensure!(
            offered == opened,
            InvalidArgument,
            "the device was opened on {opened:?}, and the adapter is {offered:?}"
        );
        fork::forbid_children();
        let features = device.features() & WANTED_FEATURES;
        let adapter = Arc::new(Adapter::with(adapter.clone(), features, device.limits()));
        if let Some(defect) = &adapter.defect {
            return Err(error!(Unsupported, "{} cannot be used, as {defect}", adapter.info));
        }
        let wgpu = DriverObject::new(adapter.backend, (device.clone(), queue.clone()));
        Ok(Self { is_adopted: true, ..Self::around(&adapter, adapter.info.clone(), features, (wgpu, None)) })
    }

    fn around(adapter: &Arc<Adapter>, mut info: DeviceInfo, features: wgpu::Features, (wgpu, vulkan): Opened) -> Self {
        exit::precede_driver();
        if !info.software {
            static ONCE: std::sync::Once = std::sync::Once::new();
            ONCE.call_once(fork::skip_driver_at_exit);
        }
        log::info!("opened {info}, {} path", if vulkan.is_some() { "Vulkan" } else { "portable" });
        let spirv =
            Spirv::of(&adapter.wgpu, features).filter(|_| features.contains(wgpu::Features::PASSTHROUGH_SHADERS));
        let capabilities = Capabilities::of(adapter, features, &wgpu.1, vulkan.as_deref().map(|own| &**own));
        info.limits.buffer_bytes = info.limits.buffer_bytes.min(capabilities.max_buffer_bytes);
        Self {
            id: unique_id(),
            adapter: Arc::clone(adapter),
            info,
            capabilities,
            workarounds: Workarounds::of(adapter, spirv.is_some()),
            translations: imitation::translations(adapter.imitation),
            vulkan,
            spirv,
            is_adopted: false,
            has_shared: false.into(),
            budget: None,
            allocated: AtomicU64::new(0),
            freeing: parking_lot::RwLock::new(()),
            features,
            loss: Arc::default(),
            wgpu,
        }
    }

    /// Runs wgpu calls on the right thread, and returns the errors that they raise.
    pub(super) fn with_wgpu<T: Send>(
        &self,
        body: impl FnOnce(&wgpu::Device, &wgpu::Queue) -> Result<T> + Send,
    ) -> Result<T> {
        let (device, queue) = &*self.wgpu;
        let outcome = confine(self.adapter.backend, || {
            let scopes = [ErrorFilter::OutOfMemory, ErrorFilter::Internal, ErrorFilter::Validation]
                .map(|filter| device.push_error_scope(filter));
            let run = || guard::on_behalf_of_caller(|| body(device, queue));
            let outcome = if self.is_adopted { Callback::Wgpu.run(run) } else { run() };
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

    /// The device of the Vulkan executor, for the objects that only it makes.
    pub(super) fn native(&self) -> &VulkanDevice {
        self.vulkan.as_deref().expect("Vulkan objects belong to a Vulkan context")
    }

    pub(super) fn own<T: Send>(&self, value: T) -> DriverObject<T> {
        DriverObject::new(self.adapter.backend, value)
    }

    pub fn check_not_lost(&self) -> Result<()> {
        // The application keeps the callback that would tell us.
        if self.is_adopted && self.wgpu.0.as_core().is_some_and(|device| !device.is_valid()) {
            self.loss.get_or_init(|| "wgpu has lost it, or the application has destroyed it".to_owned());
        }
        let Some(reason) = self.loss.get() else { return Ok(()) };
        self.adapter.is_stale.store(true, Ordering::Relaxed);
        Err(error!(DeviceLost, "{} was lost: {reason}", self.info))
    }

    pub fn mark_lost(&self, reason: &str) -> Error {
        self.loss.get_or_init(|| reason.to_owned());
        self.check_not_lost().expect_err("the loss was just recorded")
    }

    /// Records a loss that a Vulkan call found.
    pub(super) fn note_loss<T>(&self, outcome: Result<T>) -> Result<T> {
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
