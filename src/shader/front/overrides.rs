//! Fixes a module's `override` constants and cuts it down to one entry point.

use std::borrow::Cow;
use std::collections::HashMap;

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::common::wgsl::TypeContext;
use naga::compact::{KeepUnused, compact};
use naga::valid::ModuleInfo;
use naga::{Handle, Module, Override, ScalarKind, ShaderStage};

use super::diagnostic::Diagnostic;
use super::initialisers;
use crate::error::{Error, Result, ensure, error, list};
use crate::shader::ir::user_range;
use crate::shader::messages;
use crate::shader::normalise::{subgroups, wide_overrides};

/// Below this, no two integers become the same `f64`.
pub(super) const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;

pub(crate) fn specialise(
    module: &Module,
    info: &ModuleInfo,
    entry_point: &str,
    constants: &[(&str, f64)],
    refuse: impl Fn(Diagnostic) -> Error,
) -> Result<Module> {
    let mut values = PipelineConstants::default();
    for &(name, value) in constants {
        let repeated = values.insert(checked_key(module, name, value)?, value).is_some();
        ensure!(!repeated, InvalidArgument, "the constant `{name}` is given twice");
    }
    let mut module = module.clone();
    wide_overrides::leave_to_the_device(&mut module, info);
    module.entry_points.retain(|entry| entry.stage == ShaderStage::Compute && entry.name == entry_point);
    // The size in `array<u32, N * 2>` is an override with no name, which naga panics on if another follows it.
    for (_, declared) in module.overrides.iter_mut() {
        declared.name.get_or_insert_with(|| "computed size".into());
    }
    subgroups::set_sizes_aside(&mut module);
    wide_overrides::substitute(&mut module, &mut values);
    let (fixed, _) = process_overrides(&module, info, None, &values).map_err(|problem| {
        let mut problem = match problem {
            PipelineConstantError::MissingValue(key) => {
                let (handle, declared) = find(&module, &key).expect("naga names a declared override");
                let name = declared.name.as_ref().unwrap_or(&key);
                let message = format!("`override {name}` has no default, so the kernel needs a value for it");
                return refuse(Diagnostic::at(user_range(module.overrides.get_span(handle)), message));
            }
            PipelineConstantError::ValidationError(problem) => messages::of_validation(None, &problem),
            PipelineConstantError::NegativeWorkgroupSize => {
                Diagnostic::at(None, "each `@workgroup_size` must be at least 1".into())
            }
            other => Diagnostic::at(None, messages::parsing::of_constant(&other.to_string())),
        };
        problem.notes.push("this arises once each `override` has its value".into());
        refuse(problem)
    })?;
    if let Cow::Owned(fixed) = fixed {
        module = fixed;
    }
    subgroups::restore_size(&mut module);
    initialisers::store_unevaluated(&mut module);
    remove_unused(&mut module);
    Ok(module)
}

/// naga keeps every constant that has a name, and a driver spells out even a zero one that is never used.
fn remove_unused(module: &mut Module) {
    let names = module.constants.iter_mut_span().map(|(_, constant, span)| (span.to_range(), constant.name.take()));
    let mut names: HashMap<_, _> = names.collect();
    compact(module, KeepUnused::No);
    for (_, constant, span) in module.constants.iter_mut_span() {
        constant.name = names.remove(&span.to_range()).flatten();
    }
}

/// The override with this name or `@id`.
fn find<'a>(module: &'a Module, name: &str) -> Option<(Handle<Override>, &'a Override)> {
    let has_name = |constant: &Override| {
        constant.name.as_deref() == Some(name) || constant.id.is_some_and(|id| name.parse() == Ok(id))
    };
    module.overrides.iter().find(|(_, constant)| has_name(constant))
}

/// The key that naga knows the constant by. naga would round a value that does not fit.
fn checked_key(module: &Module, name: &str, value: f64) -> Result<String> {
    let (_, constant) = find(module, name).ok_or_else(|| {
        let names = list(module.overrides.iter().filter_map(|(_, constant)| constant.name.as_ref()));
        error!(Shader, "the WGSL has no `override {name}`; it has {names}")
    })?;
    let scalar = module.types[constant.ty].inner.scalar().expect("an override is a scalar");
    ensure!(
        fits(scalar, value),
        InvalidArgument,
        "{value} does not fit `override {name}: {}`",
        module.to_ctx().type_to_string(constant.ty)
    );
    ensure!(
        scalar.kind == ScalarKind::Float || value.abs() < EXACT_INTEGERS,
        InvalidArgument,
        "the value for `override {name}`, about {value}, may have been rounded, as constants are passed as doubles; \
         keep it below 2^53, write it in the WGSL as the default, or pass it in a uniform"
    );
    Ok(constant.id.map_or_else(|| name.to_owned(), |id| id.to_string()))
}

pub(super) fn fits(scalar: naga::Scalar, value: f64) -> bool {
    let range = 2f64.powi(i32::from(scalar.width) * 8);
    let whole_within = |low: f64, high: f64| value.fract() == 0.0 && (low..high).contains(&value);
    match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => whole_within(0.0, 2.0),
        (ScalarKind::Uint, _) => whole_within(0.0, range),
        (ScalarKind::Sint, _) => whole_within(-range / 2.0, range / 2.0),
        (_, 2) => value.abs() <= 65504.0,
        (_, 4) => (value as f32).is_finite(),
        _ => value.is_finite(),
    }
}
