//! Compiles a device's kernels, the library's own included, and caches them by their source.

use std::hash::{BuildHasher, Hash, Hasher};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::sync::OnceCell;

use super::program::Program;
use crate::error::{Result, error};
use crate::gpu::hal::command::Command;
use crate::gpu::hal::context::Context;
use crate::gpu::hal::memory::{Allocation, Purpose};
use crate::gpu::hal::pipeline::Pipeline;
use crate::gpu::hal::queue::Queue;
use crate::host::cache::Cache;
use crate::host::deadline::Deadline;
use crate::host::settings;
use crate::plan::limits::HELD_BACK;
use crate::shader::front::definition::Source;
use crate::shader::front::source;
use crate::shader::matrices;
use crate::shader::rewrite::Variant;

const CACHED_PROGRAMS: usize = 128;
/// A program that uses tensors has many small kernels.
const CACHED_GENERATED: usize = 1024;
/// The most source text that the cache holds, as a stand-in for the memory that programs take.
const CACHED_SOURCE_BYTES: usize = 4 << 20;

pub(crate) struct Compiler {
    /// By the hash of their source.
    pub programs: Cache<u64, Arc<Program>>,
    /// The library's own, by all that their text depends on, so that a hit need not write the text.
    pub generated: Cache<Vec<u8>, Arc<Program>>,
    pub compiled: AtomicU64,
    move_bytes: OnceCell<Arc<Pipeline>>,
    swap_words: OnceCell<Arc<Pipeline>>,
    check_grid: OnceCell<Arc<Pipeline>>,
    cuts_loops: OnceCell<bool>,
    working_bytes: u64,
    context: Arc<Context>,
}

impl Compiler {
    pub fn new(context: &Arc<Context>, working_bytes: u64) -> Self {
        Self {
            programs: Cache::new(CACHED_PROGRAMS, CACHED_SOURCE_BYTES),
            generated: Cache::new(CACHED_GENERATED, 4 * CACHED_SOURCE_BYTES),
            compiled: 0.into(),
            move_bytes: OnceCell::new(),
            swap_words: OnceCell::new(),
            check_grid: OnceCell::new(),
            cuts_loops: OnceCell::new(),
            working_bytes,
            context: Arc::clone(context),
        }
    }

    /// The queue runs a probe before the first kernel that has a loop.
    pub fn program(&self, source: Source<'_>, queue: &Queue) -> Result<Arc<Program>> {
        source::check_length(source.text.len())?;
        let mut hasher = foldhash::fast::FixedState::default().build_hasher();
        (source.text, source.spirv, source.name, source.entry_point, source.checked).hash(&mut hasher);
        source.constants.iter().for_each(|(name, value)| (name, value.to_bits()).hash(&mut hasher));
        let key = hasher.finish();
        match self.programs.get(&key).filter(|cached| cached.shader.source.is(source)) {
            Some(cached) => Ok(cached),
            None => Ok(self.programs.insert(key, Arc::new(self.compile(source, false, queue)?), source.length())),
        }
    }

    pub fn compile(&self, source: Source<'_>, is_trusted: bool, queue: &Queue) -> Result<Program> {
        let Context { info, adapter, capabilities, workarounds, .. } = &*self.context;
        let mut program = Program::new(&self.context, source, self.working_bytes)?;
        self.compiled.fetch_add(1, Ordering::Relaxed);
        let kernel = &program.shader.reflection;
        info.limits.check_kernel(kernel).map_err(|refusal| {
            let is_held_back = adapter.info.limits.check_kernel(kernel).is_ok();
            if is_held_back { error!(Unsupported, "{refusal}{HELD_BACK}") } else { refusal }
        })?;
        workarounds.limits.check_kernel(kernel)?;
        if program.shader.uses_matrices() {
            program.shader.check_matrices(&info.matrix_shapes, capabilities.max_subgroup_size)?;
            program.guards.tiles = true;
            program.target.storage_alignment = program.target.storage_alignment.max(matrices::ALIGNMENT.into());
        }
        program.guards.loops = kernel.traits.loops
            && workarounds.may_cut_loops
            && *self.cuts_loops.get_or_try_init(|| self.probe_loops(queue))?;
        program.guards.checked = source.checked || *settings::CHECKS_ALL;
        program.guards.trusted = is_trusted && !program.guards.checked;
        program.target.is_checked = program.guards.checked;
        program.target.can_fail = program.guards.loops || program.guards.has_faults() || kernel.traits.checks_indices;
        Ok(program)
    }

    fn built_in(&self, text: &str) -> Result<Arc<Pipeline>> {
        Program::new(&self.context, Source::new(text), self.working_bytes)?.pipeline(Variant::default())
    }

    pub fn move_bytes(&self) -> Result<&Arc<Pipeline>> {
        self.move_bytes.get_or_try_init(|| self.built_in(include_str!("move_bytes.wgsl")))
    }

    pub fn swap_words(&self) -> Result<&Arc<Pipeline>> {
        self.swap_words.get_or_try_init(|| self.built_in(include_str!("swap_words.wgsl")))
    }

    pub fn check_grid(&self) -> Result<&Arc<Pipeline>> {
        self.check_grid.get_or_try_init(|| self.built_in(include_str!("check_grid.wgsl")))
    }

    /// Whether the driver ends a long loop silently.
    fn probe_loops(&self, queue: &Queue) -> Result<bool> {
        let region = |purpose| Allocation::new(&self.context, purpose, 12).map(|memory| memory.region(0, 12));
        let (counts, readback) = (region(Purpose::Internal)?, region(Purpose::Download)?);
        let probe = Command::dispatch(&self.built_in(include_str!("probe_loops.wgsl"))?, [counts.clone()], 1);
        let commands = vec![Command::Zero(counts.clone()), probe, Command::Copy { from: counts, to: readback.clone() }];
        queue.fence.wait(queue.submit(commands)?, &mut Deadline::uninterrupted(None))?;
        readback.memory.mapped(readback.len, false, |counts| counts.bytes()[..4] != counts.bytes()[4..8])
    }
}
