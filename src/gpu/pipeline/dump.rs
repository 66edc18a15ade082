//! Writes each kernel, as it was compiled, to the folder that `EMCOMPUTE_DUMP` names.

use std::hash::BuildHasher;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;

use naga::back::wgsl::{self, WriterFlags};

use crate::error::{Result, error};
use crate::shader::Shader;
use crate::shader::rewrite::Rewritten;
use crate::shader::translation::Language;

/// File systems limit the length of a name.
const NAME_CHARACTERS: usize = 48;

/// `spirv` is what the driver gets, if the library writes that itself. `translated` is what other backends would get.
pub(super) fn write(
    folder: &Path,
    shader: &Shader,
    kernel: &Rewritten,
    spirv: Option<&[u32]>,
    translated: &[(Language, String)],
) -> Result<()> {
    let rewritten = format!("// `{}` of {}\n\n{}", shader.reflection.entry_point, shader.place, as_wgsl(kernel));
    let translated = Vec::from_iter(translated.iter().map(|(language, text)| (language.extension(), text.as_bytes())));
    // Names that follow from the contents keep several processes from replacing each other's kernels.
    let hash = foldhash::quality::FixedState::default().hash_one((&shader.text, &rewritten, spirv, &translated));
    // SPIR-V lets a name hold any character.
    let symbols = shader.reflection.entry_point.chars().filter(|&symbol| symbol.is_alphanumeric() || symbol == '_');
    let entry_point: String = symbols.take(NAME_CHARACTERS).collect();
    let texts = [("source.wgsl", shader.text.as_bytes()), ("wgsl", rewritten.as_bytes())];
    for (extension, bytes) in
        texts.into_iter().chain(translated).chain(spirv.map(|words| ("spv", bytemuck::cast_slice(words))))
    {
        let path = folder.join(format!("{entry_point}-{hash:016x}.{extension}"));
        let written = std::fs::create_dir_all(folder).and_then(|()| std::fs::write(&path, bytes));
        written.map_err(|cause| error!(InvalidArgument, "EMCOMPUTE_DUMP: cannot write {}: {cause}", path.display()))?;
    }
    Ok(())
}

/// A kernel that WGSL cannot spell still runs.
fn as_wgsl(kernel: &Rewritten) -> String {
    match catch_unwind(AssertUnwindSafe(|| wgsl::write_string(&kernel.module, &kernel.info, WriterFlags::empty()))) {
        Ok(Ok(text)) => text,
        Ok(Err(cause)) => format!("// This kernel cannot be written as WGSL: {cause}\n"),
        Err(_) => "// This kernel cannot be written as WGSL.\n".into(),
    }
}
