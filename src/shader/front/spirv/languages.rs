//! Tells text in a language that compiles to SPIR-V how to compile it.

use crate::error::{Result, error};
use crate::shader::front::lexing::tokens;

/// Fails if the text is GLSL, HLSL or Slang. It is asked only of what has failed to compile.
pub(crate) fn check(text: &str) -> Result<()> {
    let mut recent = [""; 3];
    for (_, token) in tokens(text) {
        recent = [recent[1], recent[2], token];
        let advice = match recent {
            [_, "#", "version"] | ["layout", "(", "local_size_x" | "local_size_x_id"] => {
                "GLSL; compile it with `glslangValidator -V -g kernel.comp -o kernel.spv`"
            }
            ["[", "numthreads", "("] => {
                "HLSL or Slang; compile it with `dxc -spirv -T cs_6_0 -E main kernel.hlsl -Fo kernel.spv` or \
                 `slangc kernel.slang -target spirv -o kernel.spv`"
            }
            _ => continue,
        };
        return Err(error!(Shader, "this source is {advice}, and give that SPIR-V as the kernel's source"));
    }
    Ok(())
}
