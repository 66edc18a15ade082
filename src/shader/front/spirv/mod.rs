//! SPIR-V as a kernel's source.
//!
//! [`simplify`] respells the binary so that naga reads it rightly. [`values`] and [`bindings`] then bring naga's IR
//! to the form that WGSL gives, which all later steps expect.

mod atomics;
pub(crate) mod binary;
mod bindings;
mod builder;
pub(crate) mod codes;
mod constants;
pub(crate) mod edit;
mod exits;
mod flow;
pub(crate) mod languages;
mod listing;
mod matrices;
mod operations;
mod simplify;
mod values;

use std::panic::{AssertUnwindSafe, catch_unwind};

use naga::Module;
use naga::compact::{KeepUnused, compact};
use naga::front::spv::{self, Frontend, Options};

use super::definition::Source;
use crate::error::{Error, Result, Status, ensure, error};
use crate::shader::normalise;
use crate::shader::validation::in_naga;
use listing::Files;

/// The module with one entry point and its constants fixed, and the text that its spans point into.
pub(crate) fn read(bytes: &[u8], given: Source<'_>) -> Result<(Module, String)> {
    let (bound, instructions) = binary::decode(bytes)?;
    let files = Files::new(given.name.unwrap_or("spirv"), &instructions);
    let instructions = simplify::simplify(bound, &instructions, &files, given)?;
    let options = Options { adjust_coordinate_space: false, strict_capabilities: false, ..Options::default() };
    let parse = || {
        let mut module = Frontend::new(binary::encode(&instructions), &options).parse().map_err(refusal)?;
        ensure!(module.entry_points.len() == 1, Shader, "the SPIR-V is damaged: its entry point has no function");
        atomics::check_copies(&module)?;
        let listing = files.list(&instructions, &mut module);
        exits::restore(&mut module);
        values::restore(&mut module);
        super::bindings::number(&mut module);
        bindings::restore(&mut module)?;
        bindings::name_arrays(&mut module);
        compact(&mut module, KeepUnused::Yes);
        bindings::check_push_constants(&module)?;
        Ok((module, listing))
    };
    // naga takes its input to be valid, and panics on much that is not.
    let outcome = catch_unwind(AssertUnwindSafe(parse))
        .unwrap_or_else(|_| Err(error!(Shader, "the SPIR-V is damaged or cannot be read; check it with `spirv-val`")));
    let (mut module, listing) = outcome.map_err(|error| files.locate(error, None))?;
    in_naga(|| normalise::run(&mut module, "")).flatten().map_err(|problem| problem.refusal(&files.name, &listing))?;
    Ok((module, listing))
}

fn refusal(problem: spv::Error) -> Error {
    use spv::Error as E;
    match problem {
        E::UnsupportedInstruction(_, op) => error!(Unsupported, "the instruction Op{op:?} is not supported here"),
        E::UnsupportedExtInst(number) => error!(Unsupported, "instruction {number} of GLSL.std.450 is not supported"),
        E::UnsupportedExtSet(_)
        | E::UnsupportedStorageClass(_)
        | E::UnsupportedImageDim(_)
        | E::UnsupportedImageFormat(_)
        | E::UnsupportedBuiltIn(_)
        | E::UnsupportedGroupOperation(_)
        | E::UnsupportedMatrixStride { .. } => Error::from_causes(Status::Unsupported, &problem),
        E::InvalidStorageImageWithoutFormat => error!(
            Unsupported,
            "a storage image has no format; give it one, with `layout(rgba8)` in GLSL or `[[vk::image_format(\"rgba8\")]]` \
             in HLSL and Slang"
        ),
        _ => {
            let cause = Error::from_causes(Status::Shader, &problem);
            error!(Shader, "the SPIR-V is damaged or cannot be read ({cause}); check it with `spirv-val`")
        }
    }
}
