//! A kernel compiled for one device, with its pipelines, and the cache of them by source text.

use std::hash::{BuildHasher, Hash, Hasher};
use std::num::NonZeroUsize;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, LazyLock};

use lru::LruCache;
use parking_lot::Mutex;

use crate::error::{Result, Status, ensure, error};
use crate::gpu::api::device::Shared;
use crate::gpu::hal::command::{Compiled, Pipeline};
use crate::gpu::hal::config::Backend;
use crate::gpu::hal::context::Context;
use crate::gpu::hal::{vulkan, wgpu as portable};
use crate::host::{process, unique_id};
use crate::plan::limits::{HELD_BACK, Target};
use crate::shader::Shader;
use crate::shader::front::definition::Source;
use crate::shader::front::source;
use crate::shader::reflect::{BindingKind, Reflection};
use crate::shader::rewrite::{Floats, Guards, SAFE_UNIFORMS, Variant};

const CACHED_PROGRAMS: NonZeroUsize = NonZeroUsize::new(128).unwrap();
/// The most source text that the cache holds, as a stand-in for the memory that programs take.
const CACHED_SOURCE_BYTES: usize = 4 << 20;
const CACHED_VARIANTS: NonZeroUsize = NonZeroUsize::new(16).unwrap();
/// Mesa's software driver ignores conditions nested past 80 deep. The rest is for the rewrite.
const SOFTWARE_BRANCH_DEPTH: u64 = 72;
/// The control and report blocks.
const HIDDEN_BINDINGS: usize = 2;

static CHECKS_ALL: LazyLock<bool> = LazyLock::new(|| crate::host::is_switched_on("EMCOMPUTE_CHECK"));

pub(crate) struct Program {
    pub shader: Shader,
    pub target: Target,
    guards: Guards,
    runs_natively: bool,
    stack_bytes: usize,
    pipelines: Mutex<LruCache<Variant, Arc<Pipeline>>>,
    context: Arc<Context>,
}

impl Program {
    fn new(device: &Shared, source: Source<'_>) -> Result<Self> {
        let mut program = Self::internal(device, source)?;
        let (kernel, info) = (&program.shader.reflection, &device.engine.context.info);
        info.limits.check_kernel(kernel).map_err(|refusal| {
            let is_held_back = device.engine.context.adapter.info.limits.check_kernel(kernel).is_ok();
            if is_held_back { error!(Unsupported, "{refusal}{HELD_BACK}") } else { refusal }
        })?;
        if info.backend == Backend::OpenGl {
            kernel.check_glsl_layout()?;
        }
        if program.guards.few_uniforms {
            check_uniforms_fit_storage(
                kernel,
                device.engine.context.driver_limits.max_storage_buffers_per_shader_stage,
            )?;
        }
        let depth = kernel.demands.branch_depth;
        ensure!(
            !info.software || depth <= SOFTWARE_BRANCH_DEPTH,
            Unsupported,
            "branches, cases, loops and early exits nest {depth} deep, and a software driver gives wrong results past \
             {SOFTWARE_BRANCH_DEPTH}; use a GPU, or a table or a balanced tree of `if`s"
        );
        program.guards.loops = kernel.traits.loops && device.cuts_loops()?;
        program.guards.checked = source.checked || *CHECKS_ALL;
        program.target.is_checked = program.guards.checked;
        program.target.can_fail = program.guards.loops || program.guards.checked;
        Ok(program)
    }

    /// Compiles one of the library's own kernels, which the user's limits do not apply to.
    pub fn internal(device: &Shared, source: Source<'_>) -> Result<Self> {
        let context = &device.engine.context;
        let stack_bytes = source::stack_size(source.text.len());
        let compile = || Shader::compile(source, context.capabilities);
        let span = tracing::debug_span!("compile", stage = "WGSL", bytes = source.text.len());
        let shader = span.in_scope(|| process::on_large_stack(stack_bytes, compile))?;
        let used = shader.reflection.used();
        let is_all_memory = used.iter().all(|binding| binding.kind.is_memory());
        let native = context
            .vulkan
            .as_ref()
            .filter(|vulkan| is_all_memory && used.len() + HIDDEN_BINDINGS <= vulkan.max_descriptors);
        let driver = &context.driver_limits;
        let target = Target {
            limits: context.info.limits,
            is_held_back: context.info.limits.storage_binding_bytes < context.adapter.info.limits.storage_binding_bytes,
            max_groups: native.map_or([driver.max_compute_workgroups_per_dimension; 3], |vulkan| vulkan.max_groups),
            storage_alignment: native
                .map_or(driver.min_storage_buffer_offset_alignment.into(), |vulkan| vulkan.storage_alignment),
            uniform_alignment: driver.min_uniform_buffer_offset_alignment.into(),
            working_bytes: device.working_bytes,
            binds_host_memory: native.is_some(),
            can_fail: false,
            is_checked: false,
        };
        let is_software_vulkan = context.info.software && context.info.backend == Backend::Vulkan;
        let is_gl = context.adapter.backend == wgpu::Backend::Gl;
        Ok(Self {
            shader,
            target,
            guards: Guards {
                storage: !context.drops_stray_accesses,
                indices: is_gl || context.spirv.is_some(),
                division: is_gl,
                loops: false,
                few_uniforms: is_software_vulkan,
                workgroup_memory: native.is_none(),
                conversions: is_gl,
                f64_rounding: is_software_vulkan,
                f16_to_i16: is_software_vulkan,
                float_to_u64: context.info.backend == Backend::Vulkan,
                continuing: context.info.backend != Backend::Vulkan,
                floats: if context.spirv.is_some() {
                    Floats::Decorated { folds_zero: is_software_vulkan }
                } else {
                    Floats::Opaque { splits_fma: is_gl }
                },
                checked: false,
            },
            runs_natively: native.is_some(),
            stack_bytes,
            pipelines: LruCache::new(CACHED_VARIANTS).into(),
            context: Arc::clone(context),
        })
    }

    pub fn pipeline(&self, variant: Variant) -> Result<Arc<Pipeline>> {
        if let Some(pipeline) = self.pipelines.lock().get(&variant) {
            return Ok(Arc::clone(pipeline));
        }
        let _span = tracing::debug_span!(
            "compile",
            stage = "driver",
            entry_point = self.shader.reflection.entry_point,
            ?variant
        )
        .entered();
        let pipeline = Arc::new(process::on_large_stack(self.stack_bytes, || self.compile(variant))?);
        self.pipelines.lock().push(variant, Arc::clone(&pipeline));
        Ok(pipeline)
    }

    fn compile(&self, variant: Variant) -> Result<Pipeline> {
        static COMPILED: AtomicU64 = AtomicU64::new(0);
        let context = &self.context;
        let rewritten = self.shader.rewrite(self.guards, variant)?;
        let (descriptors, legend) = (rewritten.descriptors.clone(), rewritten.legend.clone());
        let compiled = if self.runs_natively {
            context.confined(Compiled::Vulkan(context.note(vulkan::Pipeline::new(context, &rewritten))?))
        } else {
            let code = context.spirv.as_ref().map(|spirv| spirv.write(&rewritten, false)).transpose()?;
            let compile = |device: &wgpu::Device, _: &wgpu::Queue| {
                Ok(context.confined(Compiled::Portable(portable::Pipeline::new(device, rewritten, code))))
            };
            // The module is valid, so a refusal here is of something that this backend lacks.
            context.with_wgpu(compile).map_err(|cause| match cause.status() {
                Status::Internal => error!(Unsupported, "{} cannot run this kernel: {cause}", context.info),
                _ => cause,
            })?
        };
        // A driver's compiler sets up its statics over its first few runs.
        if (COMPILED.fetch_add(1, Ordering::Relaxed) + 1).is_power_of_two() {
            process::precede_driver_at_exit();
        }
        Ok(Pipeline { id: unique_id(), descriptors, legend, compiled })
    }
}

/// Counts the hidden blocks too, of which one is a uniform.
fn check_uniforms_fit_storage(kernel: &Reflection, storage_limit: u32) -> Result<()> {
    let count = kernel.used().iter().filter(|binding| binding.kind.is_memory()).count();
    let uniforms = kernel.used().iter().filter(|binding| binding.kind == BindingKind::Uniform).count();
    let most = storage_limit as usize + SAFE_UNIFORMS.min(uniforms + 1) - HIDDEN_BINDINGS;
    ensure!(
        count <= most,
        Unsupported,
        "the kernel uses {count} storage and uniform bindings, and this software driver is safe with only {most} in all"
    );
    Ok(())
}

/// Programs by the hash of their source. The least recently used are dropped.
pub(crate) struct Cache(Mutex<LruCache<u64, Arc<Program>>>);

impl Default for Cache {
    fn default() -> Self {
        Self(LruCache::new(CACHED_PROGRAMS).into())
    }
}

impl Cache {
    pub fn get(&self, device: &Shared, source: Source<'_>) -> Result<Arc<Program>> {
        source::check_length(source.text.len())?;
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        (source.text, source.entry_point, source.checked).hash(&mut hasher);
        source.constants.iter().for_each(|(name, value)| (name, value.to_bits()).hash(&mut hasher));
        let key = hasher.finish();
        if let Some(cached) = self.0.lock().get(&key).filter(|cached| cached.shader.source.is(source)) {
            return Ok(Arc::clone(cached));
        }
        // Compiling and dropping are slow, so neither holds the lock.
        let program = Arc::new(Program::new(device, source)?);
        let mut programs = self.0.lock();
        let mut evicted = Vec::from_iter(programs.push(key, Arc::clone(&program)));
        while programs.iter().map(|(_, cached)| cached.shader.source.text.len()).sum::<usize>() > CACHED_SOURCE_BYTES {
            evicted.extend(programs.pop_lru());
        }
        drop(programs);
        Ok(program)
    }

    pub fn trim(&self) {
        let programs = std::mem::replace(&mut *self.0.lock(), LruCache::new(CACHED_PROGRAMS));
        drop(programs);
    }
}
