//! A kernel that is checked for one device, with a pipeline for each variant that launches need.

use std::sync::Arc;

use serde_json::json;

use super::dump;
use crate::error::Result;
use crate::gpu::hal::context::Context;
use crate::gpu::hal::pipeline::Pipeline;
use crate::host::cache::Cache;
use crate::host::{settings, threads, trace};
use crate::plan::limits::{HIDDEN_BINDINGS, Target, memory_bindings};
use crate::shader::Shader;
use crate::shader::front::definition::Source;
use crate::shader::front::includes::place::{UNNAMED, main_file};
use crate::shader::front::source;
use crate::shader::rewrite::{Guards, Variant};
use crate::shader::translation::Language;

const CACHED_VARIANTS: usize = 16;

pub(crate) struct Program {
    pub shader: Shader,
    pub target: Target,
    pub(super) guards: Guards,
    stack_bytes: usize,
    pipelines: Cache<Variant, Arc<Pipeline>>,
    context: Arc<Context>,
}

impl Program {
    /// Applies none of the limits that the device was opened with.
    pub(super) fn new(context: &Arc<Context>, source: Source<'_>, working_bytes: u64) -> Result<Self> {
        let (capabilities, stack_bytes) = (&context.capabilities, source::stack_size(source.length()));
        let details =
            || json!({ "stage": "WGSL", "source": main_file(UNNAMED, source.text), "bytes": source.length() });
        let _span = trace::span("compile", details);
        let shader = threads::on_large_stack(stack_bytes, || Shader::compile(source, capabilities.language))?;
        let used = shader.reflection.used();
        let is_all_memory = used.iter().all(|binding| binding.kind.is_memory());
        let native =
            capabilities.native.filter(|native| is_all_memory && used.len() + HIDDEN_BINDINGS <= native.bindings);
        let dispatch = native.unwrap_or(capabilities.portable);
        let (storage, uniforms) = memory_bindings(&shader.reflection);
        let most_storage = context.workarounds.limits.storage_bindings(&context.adapter.info.limits, uniforms);
        let most_storage = most_storage.min(dispatch.bindings - HIDDEN_BINDINGS - uniforms);
        let target = Target {
            limits: context.info.limits,
            pacing: capabilities.pacing,
            is_held_back: context.info.limits.storage_binding_bytes < context.adapter.info.limits.storage_binding_bytes,
            spare_bindings: most_storage.saturating_sub(storage) as u64,
            max_copy_bytes: capabilities.max_buffer_bytes,
            max_groups: dispatch.groups,
            storage_alignment: dispatch.storage_alignment,
            uniform_alignment: capabilities.uniform_alignment,
            working_bytes,
            is_native: native.is_some(),
            // wgpu cannot bind two ranges of pinned memory in different ways, and only our executor's devices pin any.
            binds_host_memory: native.is_some() || (capabilities.native.is_none() && capabilities.binds_mapped_memory),
            // A budget does not count staging memory, so whole arrays may not go there.
            has_unified_memory: capabilities.has_unified_memory
                && capabilities.binds_mapped_memory
                && context.budget.is_none(),
            // Overlap takes more memory, which a budget may not have.
            has_transfer_queues: capabilities.has_transfer_queues && native.is_some() && context.budget.is_none(),
            can_fail: false,
            is_checked: false,
        };
        let guards = Guards { workgroup_memory: native.is_none(), ..context.workarounds.guards };
        let pipelines = Cache::new(CACHED_VARIANTS, 0);
        Ok(Self { shader, target, guards, stack_bytes, pipelines, context: Arc::clone(context) })
    }

    pub fn is_trusted(&self) -> bool {
        self.guards.trusted
    }

    pub fn pipeline(&self, variant: Variant) -> Result<Arc<Pipeline>> {
        self.pipelines.get_or_make(variant, 0, || {
            let details = || {
                let (name, variant) = (&self.shader.reflection.entry_point, format!("{variant:?}"));
                json!({ "stage": "driver", "entry_point": name, "source": self.shader.place, "variant": variant })
            };
            let _span = trace::span("compile", details);
            threads::on_large_stack(self.stack_bytes, || {
                let (kernel, is_native) = (self.shader.rewrite(self.guards, variant)?, self.target.is_native);
                let translated = self.translate(variant)?;
                // This comes first, so that a kernel which crashes the driver is in the folder.
                if let Some(folder) = &*settings::DUMP_FOLDER {
                    let spirv = Pipeline::spirv(&self.context, &kernel, is_native)?;
                    dump::write(folder, &self.shader, &kernel, spirv.as_deref(), &translated)?;
                }
                Pipeline::new(&self.context, kernel, is_native).map(Arc::new)
            })
        })
    }

    /// The kernel as other backends would get it. Release builds leave this out, and naga's writers with it.
    fn translate(&self, variant: Variant) -> Result<Vec<(Language, String)>> {
        if !cfg!(debug_assertions) {
            return Ok(Vec::new());
        }
        let wanted = self.context.translations.iter().filter(|translation| translation.accepts(&self.shader));
        wanted.map(|translation| translation.write(&self.shader, self.guards, variant)).collect()
    }
}
