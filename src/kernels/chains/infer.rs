//! Checks a chain's WGSL and infers the type after each step. Needs no device.

use std::fmt::Write;
use std::sync::{Arc, LazyLock};

use naga::common::wgsl::TypeContext;
use naga::valid::Capabilities;

use super::compound::{self, Compound};
use super::recipe::{Expression, Recipe, StepKind};
use super::{generate, text};
use crate::error::{Error, Result, ensure, error, list};
use crate::host::cache::Cache;
use crate::host::{threads, unique_id};
use crate::kernels::dtype::DType;
use crate::kernels::number;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::includes::place::UNNAMED;
use crate::shader::front::{includes, source};
use crate::{Scalar, shader};

/// Steps are checked in nested blocks, this many at a time, to spare parsing the helpers for each.
const NESTED_STEPS: usize = 32;
const CACHED_CHAINS: usize = 128;
const CACHED_TEXT_BYTES: usize = 4 << 20;

/// All that follows from a chain's text and types, whatever its data.
pub(crate) struct Typed {
    /// Stands for it in the keys of kernels.
    pub id: u64,
    /// The type of `x` before each step and after the last, as WGSL spells it.
    pub types: Vec<String>,
    /// The type of number that kernels hold the elements as, or else that of their first member.
    pub result: Scalar,
    /// The elements' own type in memory. Without a map it is that of the source.
    pub dtype: DType,
    pub compound: Option<Compound>,
    /// The positions of the arrays that the steps read.
    pub used_arrays: Vec<usize>,
    /// The helpers, the scalars and any custom operation.
    pub declarations: String,
    /// The arrays, the steps, `emc_read` and `emc_evaluate`.
    pub steps: String,
}

pub(crate) fn typed(recipe: &Recipe<'_>) -> Result<Arc<Typed>> {
    static CACHE: LazyLock<Cache<String, Arc<Typed>>> = LazyLock::new(|| Cache::new(CACHED_CHAINS, CACHED_TEXT_BYTES));
    let signature = signature(recipe)?;
    let bytes = signature.len();
    CACHE.get_or_make(signature, bytes, || {
        threads::on_large_stack(source::stack_size(bytes), || infer(recipe)).map(Arc::new)
    })
}

/// Equal for two recipes only if their [`Typed`] is.
fn signature(recipe: &Recipe<'_>) -> Result<String> {
    let steps = recipe.steps.iter().map(|step| (if step.kind == StepKind::Map { 'm' } else { 'f' }, &step.expression));
    let expressions = steps.chain(recipe.custom_operation().map(|expression| ('o', expression)));
    let texts = expressions.map(|(tag, expression)| (tag, &expression.text)).chain([('h', &recipe.helpers)]);
    source::check_length(texts.clone().map(|(_, text)| text.len()).sum())?;
    let mut signature = String::new();
    for (tag, text) in texts {
        let _ = write!(signature, "{tag}{}:{text}", text.len());
    }
    for (name, input) in &recipe.arrays {
        let kind = (input.takes_memory(), input.progression().is_some());
        let _ = write!(signature, " {name}:{}{kind:?}", input.dtype);
    }
    for (name, table) in &recipe.tables {
        let _ = write!(signature, " {name}:[{}]", table.dtype);
    }
    for constant in &recipe.constants {
        let _ = write!(signature, " {}:{}*{}", constant.name, constant.dtype(), constant.components());
    }
    Ok(signature)
}

/// An expression to check, with what its messages call it.
struct Probed<'a> {
    title: String,
    text: &'a str,
    is_map: bool,
}

fn infer(recipe: &Recipe<'_>) -> Result<Typed> {
    recipe.names().try_for_each(text::check_letters)?;
    text::check_helpers(recipe.helpers())?;
    // This checks the helpers' `#` directives, so that they have their own positions in messages.
    includes::with_library("helpers", recipe.helpers())?;
    let helpers = generate::helpers(recipe);
    check_module(&helpers).map_err(|problem| locate(problem, "helpers", recipe.helpers(), generate::HELPERS_START))?;
    let prober = Prober { helpers: &helpers, names: generate::step_names(recipe) };
    let steps = recipe.steps.iter().enumerate().map(|(position, step)| Probed {
        title: step_title(position, step.kind),
        text: step.expression.wgsl(),
        is_map: step.kind == StepKind::Map,
    });
    let mut types = vec![number::seen_as(recipe.arrays[0].1.dtype).to_owned()];
    for batch in steps.collect::<Vec<_>>().chunks(NESTED_STEPS) {
        // A wrong step causes errors in those after it, so after a failure each is checked alone.
        if prober.follow(batch, &mut types).is_err() {
            batch.chunks(1).try_for_each(|step| prober.follow(step, &mut types))?;
        }
    }
    let last = types.last().expect("the source has a type");
    let number = if last == "bool" { Some(DType::Bool) } else { number::named(last).map(number::stored_as) };
    let compound = number.is_none().then(|| prober.compound(last)).transpose()?;
    let dtype = match (&compound, number) {
        (Some(compound), _) => number::stored_as(compound.members[0].ty),
        (_, Some(dtype)) if recipe.steps.iter().any(|step| step.kind == StepKind::Map) => dtype,
        _ => recipe.arrays[0].1.dtype,
    };
    if let Some(operation) = recipe.custom_operation() {
        Prober { names: generate::operation_names(recipe), ..prober }.check_operation(operation, last)?;
    }
    let used_arrays = generate::used_arrays(recipe);
    let (declarations, steps) = (generate::declarations(recipe, last), generate::steps(recipe, &types, &used_arrays));
    Ok(Typed {
        id: unique_id(),
        types,
        result: number::held_as(dtype),
        dtype,
        compound,
        used_arrays,
        declarations,
        steps,
    })
}

pub(crate) fn step_title(position: usize, kind: StepKind) -> String {
    format!("step {} ({})", position + 1, if kind == StepKind::Map { "map" } else { "filter" })
}

fn check_module(text: &str) -> Result<naga::Module, Diagnostic> {
    let whole = includes::with_library(UNNAMED, text).map_err(|cause| Diagnostic::at(None, cause.message().into()))?;
    let module = shader::parsing::parse(&whole)?;
    shader::validation::validate(&module, Capabilities::all()).map(|_| module)
}

/// Reports a problem in terms of the user's text, which lay at `start` in what was compiled.
fn locate(mut problem: Diagnostic, title: &str, text: &str, start: usize) -> Error {
    // The error for an incomplete expression points at our closing bracket, just past the text.
    problem.labels.retain(|(range, _)| (start..=start + text.len() + 1).contains(&range.start));
    for (range, _) in &mut problem.labels {
        let end = text.trim_end().len();
        *range = (range.start - start).min(end)..(range.end - start).min(end);
    }
    problem.refusal(title, text)
}

struct Prober<'a> {
    helpers: &'a str,
    names: Vec<generate::Name<'a>>,
}

impl Prober<'_> {
    /// Adds the type of `x` after each step, unless one of them is wrong.
    fn follow(&self, steps: &[Probed<'_>], types: &mut Vec<String>) -> Result<()> {
        let mut current = types.last().expect("the source has a type").clone();
        let found = self.probe(steps, &format!("x: {current}, i: u32"))?;
        let mut added = Vec::new();
        for (step, ty) in steps.iter().zip(found) {
            let refuse = |message: String| Err(text::refusal(&step.title, step.text, 0..step.text.len(), message));
            if !step.is_map && ty != "bool" {
                return refuse(format!("a filter must give bool, and this gives {ty}"));
            } else if ty.starts_with("__") {
                return refuse("this gives a struct that has no name in WGSL; take one of its members".into());
            } else if step.is_map {
                current = ty;
            }
            added.push(current.clone());
        }
        types.extend(added);
        Ok(())
    }

    /// The layout of a type that is no number.
    fn compound(&self, ty: &str) -> Result<Compound> {
        let module = check_module(&format!("{}var<private> emc_probe: {ty};", self.helpers)).ok();
        let found = module.and_then(|module| {
            let (_, probe) =
                module.global_variables.iter().find(|(_, own)| own.name.as_deref() == Some("emc_probe"))?;
            Compound::of(&module, probe.ty)
        });
        found.ok_or_else(|| {
            error!(
                Shader,
                "the chain's last map gives {ty}, but its elements must end as bools or numbers ({}); a reduction \
                 also takes vectors, and structs of numbers and vectors of up to {} bytes",
                list(number::TYPES),
                compound::MOST_BYTES
            )
        })
    }

    fn check_operation(&self, operation: &Expression<'_>, ty: &str) -> Result<()> {
        let probed = Probed { title: "operation".into(), text: operation.wgsl(), is_map: false };
        let found = self.probe(&[probed], &format!("a: {ty}, b: {ty}"))?.remove(0);
        ensure!(found == ty, Shader, "the operation gives {found}, but must give {ty}, the type of `a` and `b`");
        Ok(())
    }

    /// The types of the expressions, whose `own` parameters go before the names. A problem is
    /// reported as that of the first expression.
    fn probe(&self, expressions: &[Probed<'_>], own: &str) -> Result<Vec<String>> {
        let parameters = generate::parameters(own, &self.names);
        let mut code = format!("{}fn emc_probe({parameters}) {{\n", self.helpers);
        let mut starts = Vec::new();
        for Probed { title, text, is_map } in expressions {
            text::check_expression(title, text)?;
            code.push_str("{ var emc_result = (");
            starts.push(code.len());
            let _ = writeln!(code, "{text}\n);{}", if *is_map { " let x = emc_result;" } else { "" });
        }
        code.push_str(&"}".repeat(expressions.len() + 1));
        let module = check_module(&code).map_err(|mut problem| {
            problem.notes.push(format!("in scope are {parameters}"));
            locate(problem, &expressions[0].title, expressions[0].text, starts[0])
        })?;
        let probe = module.functions.iter().find(|(_, function)| function.name.as_deref() == Some("emc_probe"));
        let locals = &probe.expect("the probe was just parsed").1.local_variables;
        let results = locals.iter().filter(|(_, local)| local.name.as_deref() == Some("emc_result"));
        Ok(results.map(|(_, local)| module.to_ctx().type_to_string(local.ty)).collect())
    }
}
