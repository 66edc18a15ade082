//! The rewrite: from a shader to the module that a device runs.

mod bits;
mod body;
mod built_ins;
mod continuing;
mod cooperative;
mod entry;
mod floats;
mod indexing;
mod marking;
pub(super) mod operands;
pub(crate) mod parts;
mod reporting;
pub(super) mod results;
mod switches;
mod textures;
mod walk;
pub(super) mod writer;
mod zeroing;

use std::sync::Arc;

use naga::compact::{KeepUnused, compact};
use naga::valid::ModuleInfo;
use naga::{
    AddressSpace, ArraySize, GlobalVariable, Handle, MemoryDecorations, Module, ResourceBinding, Scalar, Span,
    StorageAccess, TypeInner,
};

use super::analysis::complexity;
use super::front::directives;
use super::library::{self, Linker};
use super::reflect::{Binding, BindingKind, bound_variables};
use super::report::ReportSchema;
use super::texture::{SampleType, TextureDeclaration};
use super::{Shader, control};
use crate::error::{Result, error};
use parts::{PartedArray, Parts};
use reporting::Reporter;
use writer::{VEC3U, VEC4U, add_type};

/// Mesa 22's software Vulkan driver writes past a table in its heap when a branch depends on any
/// later uniform buffer (`lvp_inline_uniforms.c`). That pass is gone from Mesa 26.2.
pub(crate) const SAFE_UNIFORMS: usize = 3;

/// What a driver leaves undone, so that the rewrite has to do it.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Guards {
    /// The driver does not drop stray accesses to storage.
    pub storage: bool,
    /// Nothing else clamps the indices of other arrays, vectors and matrices.
    pub indices: bool,
    /// Nothing else defines integer division by zero.
    pub division: bool,
    /// The driver ends long loops silently.
    pub loops: bool,
    /// The driver does not zero workgroup memory.
    pub workgroup_memory: bool,
    /// Uniforms after the first [`SAFE_UNIFORMS`] are bound as storage.
    pub few_uniforms: bool,
    /// naga's GLSL converts a float that is out of an integer's range as the driver likes, where WGSL saturates.
    pub conversions: bool,
    /// Mesa 22's software Vulkan driver rounds an `f64` as if it had the precision of an `f32`.
    pub f64_rounding: bool,
    /// naga's MSL and HLSL panic on a conversion from a float to a 16-bit integer.
    pub float_to_16_bits: bool,
    /// In the SPIR-V that wgpu writes, `min` and `max` of a NaN are undefined, and Mesa 26 lets the NaN win.
    pub min_of_nan: bool,
    /// SwiftShader rounds twice when it converts a `u32` of 2^31 or more to a float.
    pub u32_to_f32: bool,
    /// SwiftShader's `pack2x16float` makes a NaN of a number that is too large, and spoils the other half.
    pub half_overflow: bool,
    /// SwiftShader's `exp2` of a NaN is infinite.
    pub exp2_of_nan: bool,
    /// NVIDIA's Vulkan driver turns `u32(u64(x))` into `u32(x)`, which saturates, where `x` is a float.
    pub float_to_u64: bool,
    /// naga's GLSL, HLSL and MSL compute a value of a loop's body again where its continuing block uses it.
    pub continuing: bool,
    /// Mesa's OpenGL does not take a `continue` out of more than one switch.
    pub nested_continue: bool,
    /// naga's SPIR-V for a subgroup's barrier names no memory that Vulkan knows, so it orders none.
    pub subgroup_barrier: bool,
    /// A GPU's quotients and square roots of `f32` may be a few units out, which those of tensors must not be.
    pub rounding: bool,
    pub floats: Floats,
    /// Stray indices and division by zero are reported.
    pub checked: bool,
    /// The kernel has cooperative matrices, and a tile that the device cannot take is reported.
    pub tiles: bool,
    /// The kernel is the library's own, so its indices are not clamped, its tiles are not tested, and its workgroup
    /// memory is not zeroed.
    pub trusted: bool,
}

impl Guards {
    /// Whether the kernel can report a fault with its place.
    pub fn has_faults(self) -> bool {
        self.checked || (self.tiles && !self.trusted)
    }
}

/// How the driver's compiler is kept to C's rules for floats.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Floats {
    /// It is not, as the kernel has no floats or enables `emc_fast_math`.
    #[default]
    Fast,
    /// The SPIR-V is decorated afterwards.
    Decorated {
        /// Mesa's software driver drops `+ 0` and works out `* 0` all the same, so constants are hidden from it.
        folds_zero: bool,
    },
    /// It cannot be told, so values are hidden from it.
    Opaque {
        /// OpenGL's drivers take an `fma` for a product and a sum, and reassociate those.
        splits_fma: bool,
    },
}

impl Floats {
    fn hides_values(self) -> bool {
        matches!(self, Self::Decorated { folds_zero: true } | Self::Opaque { .. })
    }
}

/// How one launch needs the kernel changed. Masks have a bit for each used binding.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Variant {
    /// The grid runs as several dispatches.
    pub split: bool,
    /// Invocations past the thread count return at once or, if they cooperate, drop their own stores.
    pub trimmed: bool,
    /// Invocations are shifted along x, so that neighbours share a cache line of host memory.
    pub skewed: bool,
    /// Some output holds markers in place of its contents.
    pub marked: bool,
    /// Arrays that are bound a part at a time, or with padding, so that the control block gives their lengths.
    pub windowed: u64,
    /// Arrays that are too large for one binding. They are windowed too.
    pub parts: Parts,
    /// Inputs that share a buffer with an output, and so must be bound writable.
    pub promoted: u64,
    /// Float textures whose arrays cannot be filtered.
    pub unfiltered: u64,
}

impl Variant {
    pub fn needs_control(self) -> bool {
        self.split || self.trimmed || self.skewed || self.windowed != 0
    }
}

pub(crate) fn mask(bits: impl Iterator<Item = bool>) -> u64 {
    bits.enumerate().map(|(position, bit)| u64::from(bit) << position).sum()
}

/// How the device binds one variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Descriptor {
    Uniform,
    Storage { writable: bool },
    Texture { declared: TextureDeclaration, writable: bool, filtered: bool },
    Sampler { compares: bool, filters: bool },
}

/// A module whose bindings are `0..` of group 0: the used ones with their parts, then control, then report.
pub(crate) struct Rewritten {
    pub module: Module,
    pub info: ModuleInfo,
    pub descriptors: Vec<Descriptor>,
    pub floats: Floats,
    pub has_tiles: bool,
    pub is_trusted: bool,
    /// Set if it binds a report.
    pub schema: Option<Arc<ReportSchema>>,
}

/// The variables that the rewrite added or treats specially.
struct Hidden {
    control: Option<Handle<GlobalVariable>>,
    report: Option<Reporter>,
    /// Whether this invocation has stored the marker.
    marker_seen: Option<Handle<GlobalVariable>>,
    /// For each axis, whether this invocation is past the thread count, in a kernel where it runs all the same.
    past_count: Option<Handle<GlobalVariable>>,
    /// In the order of their rows in the control block.
    windowed: Vec<Handle<GlobalVariable>>,
    parted: Vec<PartedArray>,
}

impl Shader {
    pub fn rewrite(&self, mut guards: Guards, variant: Variant) -> Result<Rewritten> {
        let is_fast = directives::enables_fast_math(&self.text) || !floats::are_used(&self.module, &self.info);
        let body_guards = if is_fast { Guards { floats: Floats::Fast, ..guards } } else { guards };
        if !library::needs_order(&self.module) {
            guards = body_guards;
        }
        let hides_floats = guards.floats.hides_values();
        let uniforms_left = if guards.few_uniforms { SAFE_UNIFORMS } else { usize::MAX };
        let mut layout = Layout { module: self.module.clone(), descriptors: Vec::new(), uniforms_left };
        let (mut windowed, mut parted) = (Vec::new(), Vec::new());
        let gives_floats =
            |binding: &Binding| binding.texture.is_some_and(|texture| texture.sample_type == SampleType::F32);
        let filtered = mask(self.reflection.used().iter().map(gives_floats)) & !variant.unfiltered;
        for (position, ((variable, _), binding)) in
            bound_variables(&self.module).zip(self.reflection.used()).enumerate()
        {
            let descriptor = match (binding.kind, binding.texture) {
                (_, Some(declared)) => {
                    Descriptor::Texture { declared, writable: binding.written, filtered: filtered >> position & 1 == 1 }
                }
                (BindingKind::Sampler, _) => {
                    Descriptor::Sampler { compares: false, filters: binding.samples & !filtered == 0 }
                }
                (BindingKind::ComparisonSampler, _) => Descriptor::Sampler { compares: true, filters: true },
                (BindingKind::Uniform, _) => Descriptor::Uniform,
                _ => Descriptor::Storage { writable: binding.written || variant.promoted >> position & 1 == 1 },
            };
            layout.bind(variable, descriptor);
            parted.extend(layout.add_parts(variable, binding, variant.parts, position));
            windowed.extend((variant.windowed >> position & 1 == 1).then_some(variable));
        }
        let control = variant.needs_control().then(|| {
            let rows = (control::WINDOWS + windowed.len() as u32).try_into().expect("the block has rows");
            layout.add_array("control", VEC4U, ArraySize::Constant(rows), Descriptor::Uniform)
        });
        let reports = guards.loops || guards.has_faults() || variant.marked || self.module.uses_debug_printf();
        let report = reports.then(|| Reporter {
            block: layout.add_array(
                "report",
                TypeInner::Atomic(Scalar::U32),
                ArraySize::Dynamic,
                Descriptor::Storage { writable: true },
            ),
            invocation: guards.has_faults().then(|| add_private(&mut layout.module, "invocation", VEC3U)),
            schema: ReportSchema::new(),
        });
        let marker_seen =
            variant.marked.then(|| add_private(&mut layout.module, "marker_seen", TypeInner::Scalar(Scalar::BOOL)));
        let past_count = (variant.trimmed && self.reflection.traits.cooperates).then(|| {
            add_private(
                &mut layout.module,
                "past_count",
                TypeInner::Vector { size: naga::VectorSize::Tri, scalar: Scalar::BOOL },
            )
        });
        let mut hidden = Hidden { control, report, marker_seen, past_count, windowed, parted };
        let Layout { mut module, descriptors, .. } = layout;
        let mut linker = Linker::default();
        body::rewrite_all(self, &mut module, body_guards, &mut hidden, &mut linker);
        let zeroes = guards.workgroup_memory && !guards.trusted;
        let zeroed = if zeroes { zeroing::workgroup_variables(&module) } else { Vec::new() };
        let takes_subgroup_ids = super::normalise::subgroups::takes_ids(&module, &module.entry_points[0]);
        if takes_subgroup_ids
            || control.is_some()
            || guards.loops
            || guards.has_faults()
            || variant.marked
            || !zeroed.is_empty()
            || hides_floats
        {
            entry::wrap(&mut module, variant, &hidden, guards.loops, &zeroed);
        }
        let mut info = self.tidy(&mut module)?;
        if linker.has_linked() && !is_fast {
            complexity::measure(&module, &info).map_err(|refusal| {
                error!(
                    Unsupported,
                    "{refusal}. That counts the maths that `enable emc_fast_math;` leaves to the driver"
                )
            })?;
        }
        if variant.parts.mask != 0 {
            complexity::measure(&module, &info).map_err(|refusal| {
                error!(Unsupported, "{refusal}. That counts an access to a very large array once for each of its parts")
            })?;
        }
        if guards.floats != Floats::Fast {
            module = floats::keep_order(&module, &info, guards.floats);
            info = self.tidy(&mut module)?;
        }
        if guards.nested_continue && switches::forward_continues(&mut module) {
            info = self.tidy(&mut module)?;
        }
        if let Some(mended) = guards.continuing.then(|| continuing::carry_values(&module, &info)).flatten() {
            module = mended;
            info = self.tidy(&mut module)?;
        }
        let schema = hidden.report.map(|report| Arc::new(report.schema));
        let Guards { floats, tiles: has_tiles, trusted: is_trusted, .. } = guards;
        Ok(Rewritten { module, info, descriptors, floats, has_tiles, is_trusted, schema })
    }

    /// Removes what a pass has replaced, and validates the rest.
    fn tidy(&self, module: &mut Module) -> Result<ModuleInfo> {
        compact(module, KeepUnused::No);
        super::validation::validate(module, self.capabilities)
            .map_err(|problem| error!(Internal, "the rewritten kernel is not valid: {}", problem.message))
    }
}

struct Layout {
    module: Module,
    descriptors: Vec<Descriptor>,
    uniforms_left: usize,
}

impl Layout {
    /// One dense group lifts the device's limits on group and binding numbers.
    fn bind(&mut self, variable: Handle<GlobalVariable>, mut descriptor: Descriptor) {
        match (descriptor, self.uniforms_left) {
            (Descriptor::Uniform, 0) => descriptor = Descriptor::Storage { writable: false },
            (Descriptor::Uniform, _) => self.uniforms_left -= 1,
            _ => {}
        }
        let variable = &mut self.module.global_variables[variable];
        variable.binding = Some(ResourceBinding { group: 0, binding: self.descriptors.len() as u32 });
        variable.space = match descriptor {
            Descriptor::Texture { .. } | Descriptor::Sampler { .. } => AddressSpace::Handle,
            Descriptor::Uniform => AddressSpace::Uniform,
            Descriptor::Storage { writable: false } => AddressSpace::Storage { access: StorageAccess::LOAD },
            Descriptor::Storage { writable: true } => {
                AddressSpace::Storage { access: StorageAccess::LOAD | StorageAccess::STORE }
            }
        };
        self.descriptors.push(descriptor);
    }

    /// Binds the later parts of the variable that was bound last, if it has any.
    fn add_parts(
        &mut self,
        first: Handle<GlobalVariable>,
        binding: &Binding,
        parts: Parts,
        position: usize,
    ) -> Option<PartedArray> {
        let spacing = parts.spacing(binding).filter(|_| parts.count(position) > 1)?;
        let (descriptor, mut variables) = (*self.descriptors.last()?, vec![first]);
        for _ in 1..parts.count(position) {
            let part = self.module.global_variables[first].clone();
            let part = self.module.global_variables.append(part, Span::UNDEFINED);
            self.bind(part, descriptor);
            variables.push(part);
        }
        Some(PartedArray { variables, elements_per_part: spacing as u32 / binding.tail?.stride })
    }

    fn add_array(
        &mut self,
        name: &str,
        element: TypeInner,
        size: ArraySize,
        descriptor: Descriptor,
    ) -> Handle<GlobalVariable> {
        let stride = element.size(self.module.to_ctx());
        let base = add_type(&mut self.module.types, element);
        let variable = add_private(&mut self.module, name, TypeInner::Array { base, size, stride });
        self.bind(variable, descriptor);
        variable
    }
}

fn add_private(module: &mut Module, name: &str, ty: TypeInner) -> Handle<GlobalVariable> {
    let variable = GlobalVariable {
        name: Some(format!("emcompute_{name}")),
        space: AddressSpace::Private,
        binding: None,
        ty: add_type(&mut module.types, ty),
        init: None,
        memory_decorations: MemoryDecorations::empty(),
    };
    module.global_variables.append(variable, Span::UNDEFINED)
}
