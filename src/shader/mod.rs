//! WGSL to a naga module: limits, reflection, access analysis and rewrites. Needs no device.

pub(crate) mod analysis;
mod c_structs;
pub(crate) mod control;
pub(crate) mod front;
pub(crate) mod library;
pub(crate) mod matrices;
mod messages;
mod normalise;
pub(crate) mod printing;
pub(crate) mod reflect;
pub(crate) mod report;
pub(crate) mod rewrite;
pub(crate) mod texture;

use std::ops::Range;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use naga::valid::{Capabilities, FunctionInfo, ModuleInfo, Validator};
use naga::{Function, Module, ShaderStage};

use crate::error::{Error, Result, Status, ensure, error, list};
use crate::host::guard;
use analysis::{access, barriers, complexity};
use front::definition::{OwnedSource, Source};
use front::diagnostic::Diagnostic;
use front::includes::place::{self, UNNAMED};
use front::{alignment, bindings, directives, extensions, includes, lexing, overrides, source, spirv, zero_vectors};
use reflect::Reflection;

/// Goes before the user's text, so that kernels need none of naga's own directives.
const PRELUDE: &str = "enable wgpu_cooperative_matrix, wgpu_debug_printf, wgpu_f64, wgpu_int16;\n";

/// One entry point of a WGSL module, with its constants fixed and all else removed.
pub(crate) struct Shader {
    pub source: OwnedSource,
    /// What the spans of the module lie in: the source, and what it uses of the library's headers.
    pub text: Arc<str>,
    /// The file, line and column of the entry point.
    pub place: String,
    module: Module,
    info: ModuleInfo,
    capabilities: Capabilities,
    pub reflection: Reflection,
}

impl Shader {
    /// Recurses as deeply as the source nests, so it needs a stack of [`source::stack_size`].
    pub fn compile(given: Source<'_>, capabilities: Capabilities) -> Result<Self> {
        let (declared, text, constants) = match given.spirv {
            Some(bytes) => spirv::read(bytes, given).map(|(module, text)| (module, text, &[][..]))?,
            None => read_wgsl(given.text)
                .map(|(module, text)| (module, text, given.constants))
                .or_else(|problem| spirv::languages::check(given.text).and(Err(problem)))?,
        };
        let text = text.as_str();
        let refuse = |problem: Diagnostic| problem.refusal(UNNAMED, text);
        complexity::check_type_depth(&declared)?;
        printing::check(&declared).map_err(refuse)?;
        let declared_info = validate(&declared, Capabilities::all()).map_err(refuse)?;
        let compute = declared.entry_points.iter().filter(|entry| entry.stage == ShaderStage::Compute);
        let names = Vec::from_iter(compute.map(|entry| entry.name.as_str()));
        let entry_point = names[choose_entry_point("WGSL", &names, given.entry_point)?];
        let mut module = in_naga(|| overrides::specialise(&declared, &declared_info, entry_point, constants, refuse))
            .map_err(refuse)??;
        library::workgroup::fit(&mut module);
        // The rewrite turns both into ordinary bindings, so every device has them.
        let capabilities = capabilities | Capabilities::IMMEDIATES | Capabilities::DEBUG_PRINTF;
        // `check_matrices` has the device's shapes, and so can say more than validation.
        let capabilities = capabilities | Capabilities::COOPERATIVE_MATRIX;
        let mut info = validate(&module, capabilities).map_err(|problem| {
            let problem = messages::features::missing(&module, capabilities, problem);
            Error::new(Status::Unsupported, problem.render(UNNAMED, text))
        })?;
        extensions::check(&module, &info)
            .map_err(|problem| Error::new(Status::Unsupported, problem.render(UNNAMED, text)))?;
        let demands = complexity::measure(&module, &info)?;
        // What this proves stays true below, as an invocation that has returned touches no binding.
        let mut reflection = reflect::reflect(&declared, &module, &info, demands, &access::analyse(&module, &info))?;
        if let Some(predicated) = barriers::reconcile(&module, &info).map_err(refuse)? {
            info = validate(&predicated, capabilities)
                .map_err(|problem| error!(Internal, "the predicated kernel is not valid: {}", problem.message))?;
            reflection.demands = complexity::measure(&predicated, &info)?;
            module = predicated;
        }
        let place = place::of_function(text, entry_point);
        Ok(Self { source: OwnedSource::new(given), text: text.into(), place, module, info, capabilities, reflection })
    }
}

/// The module, and the text that its spans point into.
fn read_wgsl(own: &str) -> Result<(Module, String)> {
    let whole = includes::with_library(UNNAMED, lexing::unmarked(own))?;
    let text = source::checked(&whole)?;
    Ok((parse(text).map_err(|problem| problem.refusal(UNNAMED, text))?, text.into()))
}

/// Parses text that [`source::checked`] has passed.
pub(crate) fn parse(text: &str) -> Result<Module, Diagnostic> {
    // A problem is told in terms of the text as it was given.
    let spelled_out = zero_vectors::spell_out(text).and_then(|edited| parse_as_is(&edited).ok());
    let improve = |problem| messages::parsing::improve(problem, text, |other| parse_as_is(other).err());
    let mut module = spelled_out.map_or_else(|| parse_as_is(text).map_err(improve), Ok)?;
    bindings::number(&mut module);
    matrices::order_stores(&mut module);
    alignment::correct(&mut module, text)?;
    in_naga(|| normalise::run(&mut module, text))?.map(|()| module)
}

/// With naga's own faults left in.
fn parse_as_is(text: &str) -> Result<Module, Diagnostic> {
    let mut module = library::f64_text::parse(text, |text| {
        let text = format!("{PRELUDE}{}", normalise::syntax::for_naga(directives::for_naga(text))?);
        in_naga(|| naga::front::wgsl::parse_str(&text))?.map_err(|problem| Diagnostic::of_parsing(&problem))
    })?;
    library::complete_headers(&mut module);
    Ok(module)
}

/// naga panics on some malformed source, where it should give an error.
fn in_naga<T>(step: impl FnOnce() -> T) -> Result<T, Diagnostic> {
    catch_unwind(AssertUnwindSafe(step)).map_err(|payload| {
        let message = format!(
            "the WGSL compiler cannot handle this source ({}); look for a value of the wrong type in a constant \
             expression, a constructor or a call of a built-in function",
            guard::panic_message(&*payload)
        );
        Diagnostic::at(None, message)
    })
}

pub(crate) fn validate(module: &Module, capabilities: Capabilities) -> Result<ModuleInfo, Diagnostic> {
    let (module, flags) = normalise::for_validation(module);
    let outcome = in_naga(|| Validator::new(flags, capabilities).validate(&module))?;
    outcome.map_err(|problem| messages::of_validation(Some(&module), &problem))
}

/// Where a span of a parsed module lies in the user's text.
pub(crate) fn user_range(span: naga::Span) -> Option<Range<usize>> {
    let range = span.to_range()?;
    Some(range.start.checked_sub(PRELUDE.len())?..range.end - PRELUDE.len())
}

/// The inverse of [`user_range`].
fn span_of(range: Range<usize>) -> naga::Span {
    (range.start + PRELUDE.len()..range.end + PRELUDE.len()).into()
}

/// The functions of a module that has one entry point. Callees come before their callers, so that is last.
fn functions<'a>(module: &'a Module, info: &'a ModuleInfo) -> impl Iterator<Item = (&'a Function, &'a FunctionInfo)> {
    let callees = module.functions.iter().map(|(handle, function)| (function, &info[handle]));
    callees.chain([(&module.entry_points[0].function, info.get_entry_point(0))])
}

/// The position of the wanted one among the names of a module's compute entry points.
fn choose_entry_point(language: &str, names: &[impl AsRef<str>], wanted: Option<&str>) -> Result<usize> {
    let listed = || list(names.iter().map(AsRef::as_ref));
    ensure!(!names.is_empty(), Shader, "the {language} has no @compute entry point");
    match wanted {
        Some(wanted) => names
            .iter()
            .position(|name| name.as_ref() == wanted)
            .ok_or_else(|| error!(Shader, "the {language} has no compute entry point `{wanted}`; it has {}", listed())),
        None if names.len() == 1 => Ok(0),
        None => Err(error!(Shader, "the {language} has several entry points, so name one of {}", listed())),
    }
}
