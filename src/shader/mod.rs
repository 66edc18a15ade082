//! WGSL to a naga module: limits, reflection, access analysis and rewrites. Needs no device.

pub(crate) mod analysis;
mod c_structs;
pub(crate) mod control;
pub(crate) mod front;
pub(crate) mod index_faults;
mod ir;
pub(crate) mod library;
pub(crate) mod matrices;
mod messages;
mod normalise;
pub(crate) mod parsing;
pub(crate) mod printing;
pub(crate) mod reflect;
mod reflecting;
pub(crate) mod report;
pub(crate) mod rewrite;
pub(crate) mod texture;
pub(crate) mod translation;
pub(crate) mod validation;

use std::sync::Arc;

use naga::valid::{Capabilities, ModuleInfo};
use naga::{Module, ShaderStage};

use crate::error::{Error, Result, Status, error};
use analysis::{access, barriers, complexity};
use front::definition::{OwnedSource, Source};
use front::diagnostic::Diagnostic;
use front::includes::place::{self, UNNAMED};
use front::{extensions, includes, lexing, overrides, source, spirv, texel_offsets};
use ir::choose_entry_point;
use parsing::parse;
use reflect::Reflection;
use validation::{in_naga, validate};

/// The rewrite turns both into ordinary bindings, so every device has them.
const REWRITTEN: Capabilities = Capabilities::IMMEDIATES.union(Capabilities::DEBUG_PRINTF);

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
        let capabilities = capabilities | REWRITTEN;
        // `check_matrices` has the device's shapes, and so can say more than validation.
        let capabilities = capabilities | Capabilities::COOPERATIVE_MATRIX;
        let mut info = validate(&module, capabilities).map_err(|problem| {
            let problem = messages::features::missing(&module, capabilities, problem);
            Error::new(Status::Unsupported, problem.render(UNNAMED, text))
        })?;
        extensions::check(&module, &info)
            .map_err(|problem| Error::new(Status::Unsupported, problem.render(UNNAMED, text)))?;
        texel_offsets::check(&module, &info).map_err(refuse)?;
        let demands = complexity::measure(&module, &info)?;
        // What this proves stays true below, as an invocation that has returned touches no binding.
        let mut reflection = reflecting::reflect(&declared, &module, &info, demands, &access::analyse(&module, &info))?;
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
