//! Fixes a module's `override` constants and cuts it down to one entry point.

use std::collections::HashMap;

use naga::back::PipelineConstants;
use naga::back::pipeline_constants::{PipelineConstantError, process_overrides};
use naga::common::wgsl::TypeContext;
use naga::compact::{KeepUnused, compact};
use naga::valid::ModuleInfo;
use naga::{Module, ScalarKind, ShaderStage};

use super::initialisers;
use crate::error::{Error, Result, Status, ensure, error, list};

pub(crate) fn specialise(
    module: &Module,
    info: &ModuleInfo,
    entry_point: &str,
    constants: &[(&str, f64)],
) -> Result<Module> {
    let mut values = PipelineConstants::default();
    for &(name, value) in constants {
        let repeated = values.insert(checked_key(module, name, value)?, value).is_some();
        ensure!(!repeated, InvalidArgument, "the constant `{name}` is given twice");
    }
    let entry_point = Some((ShaderStage::Compute, entry_point));
    let (module, _) = process_overrides(module, info, entry_point, &values).map_err(|problem| match problem {
        PipelineConstantError::MissingValue(name) => {
            error!(Shader, "`override {name}` has no default, so the kernel needs a value for it")
        }
        other => Error::from_causes(Status::Shader, &other),
    })?;
    let mut module = module.into_owned();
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

/// The key that naga knows the constant by. naga would round a value that does not fit.
fn checked_key(module: &Module, name: &str, value: f64) -> Result<String> {
    let declared = || module.overrides.iter().map(|(_, constant)| constant);
    let has_name = |constant: &&naga::Override| {
        constant.name.as_deref() == Some(name) || constant.id.is_some_and(|id| name.parse() == Ok(id))
    };
    let constant = declared().find(has_name).ok_or_else(|| {
        let names = list(declared().filter_map(|constant| constant.name.as_ref()));
        error!(Shader, "the WGSL has no `override {name}`; it has {names}")
    })?;
    let scalar = module.types[constant.ty].inner.scalar().expect("an override is a scalar");
    let range = 2f64.powi(i32::from(scalar.width) * 8);
    let whole_within = |low: f64, high: f64| value.fract() == 0.0 && (low..high).contains(&value);
    let fits = match (scalar.kind, scalar.width) {
        (ScalarKind::Bool, _) => whole_within(0.0, 2.0),
        (ScalarKind::Uint, _) => whole_within(0.0, range),
        (ScalarKind::Sint, _) => whole_within(-range / 2.0, range / 2.0),
        (_, 2) => value.abs() <= 65504.0,
        (_, 4) => (value as f32).is_finite(),
        _ => value.is_finite(),
    };
    ensure!(
        fits,
        InvalidArgument,
        "{value} does not fit `override {name}: {}`",
        module.to_ctx().type_to_string(constant.ty)
    );
    Ok(constant.id.map_or_else(|| name.to_owned(), |id| id.to_string()))
}
