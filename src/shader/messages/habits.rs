//! What to write where the parser has stopped at a habit from C, CUDA, Python or a browser's WGSL.

use std::ops::Range;

use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::lexing::tokens;
use crate::shader::library::header_declaring;

const LENGTH: &str = "the length of a runtime-sized array is `arrayLength(&x)`";

/// WGSL's functions that C also has with an `f` before or after the name.
const MATHS: [&str; 28] = [
    "abs", "acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "ceil", "cos", "cosh", "exp", "exp2", "floor",
    "fma", "ldexp", "log", "log2", "max", "min", "pow", "round", "sin", "sinh", "sqrt", "tan", "tanh", "trunc",
];

/// A note for a problem of the parser's in `text`.
pub(super) fn way_round(problem: &Diagnostic, text: &str) -> Option<String> {
    let (Range { start, end }, _) = problem.labels.first()?.clone();
    let word = text.get(start..end)?;
    if problem.message.starts_with("no definition in scope") {
        return of_unknown_name(word);
    }
    let before = Vec::from_iter(tokens(&text[..start]).map(|(_, token)| token));
    let is_syntax = problem.message.starts_with("expected");
    let has_extension = [".wgsl", ".spv"].iter().any(|extension| text.trim_end().ends_with(extension));
    Some(match (before.as_slice(), word) {
        ([], _) if is_syntax && has_extension && !text.trim().contains(['\n', ';', '{']) => {
            "this looks like a file's name, but was given as the source's text".into()
        }
        (_, "?") => "WGSL has no `?:`; write `select(if_false, if_true, condition)`".into(),
        (_, "global_invocation_index" | "workgroup_index") => {
            "work it out from `workgroup_id`, `num_workgroups` and `local_invocation_index`".into()
        }
        (_, "chromium_experimental_subgroup_matrix") => {
            "use cooperative matrices, with `enable wgpu_cooperative_matrix;`".into()
        }
        ([.., "*"], _) if word.starts_with('*') && problem.message.contains("must be a pointer") => {
            "WGSL has no `**`; write `x * x`, or `pow(x, y)` for floats".into()
        }
        ([.., "."], "length" | "size" | "len") if problem.message.starts_with("invalid field") => LENGTH.into(),
        _ if !is_syntax => return None,
        (_, "__global__" | "__kernel") => {
            "the source must be WGSL, where a kernel is `@compute @workgroup_size(64) fn main() { ... }`".into()
        }
        (_, "and" | "or") | ([.., "not"], _) => "the logical operators are `&&`, `||` and `!`".into(),
        ([.., "np" | "xp" | "numpy" | "math", ".", function], "(") => {
            format!("WGSL cannot call Python, and its own functions have no prefix, as in `{function}(x)`")
        }
        ([.., "(", ty, ")"], _) if scalar(ty).is_some() => format!("a conversion is written `{}(value)`", scalar(ty)?),
        ([.., ";" | "{" | "}" | "(" | "const" | "unsigned", ty], _) if scalar(ty).is_some() && is_name(word) => {
            format!("a variable is declared as `var {word}: {}`, or with `let` if it never changes", scalar(ty)?)
        }
        ([.., ")" | "else"], _) if problem.message.starts_with("expected `{`") && is_name(word) => {
            "the body of a branch or a loop needs braces, even if it is one statement".into()
        }
        _ => return None,
    })
}

fn is_name(word: &str) -> bool {
    word.starts_with(|first: char| first.is_alphabetic() || first == '_')
}

/// WGSL's name for a type of number, from its own or from C's.
fn scalar(name: &str) -> Option<&str> {
    Some(match name {
        "float" => "f32",
        "double" => "f64",
        "half" => "f16",
        "int" | "int32_t" => "i32",
        "uint" | "unsigned" | "uint32_t" | "size_t" => "u32",
        "int64_t" => "i64",
        "uint64_t" => "u64",
        "f16" | "f32" | "f64" | "i32" | "u32" | "i64" | "u64" | "bool" => name,
        _ => return None,
    })
}

fn of_unknown_name(name: &str) -> Option<String> {
    if let Some(header) = header_declaring(name) {
        return Some(format!("`{name}` comes with `#include <{header}>`"));
    }
    let bare = name.strip_prefix('f').unwrap_or(name);
    let mut spellings = [Some(bare), name.strip_suffix('f'), bare.strip_suffix('f')].into_iter().flatten();
    let ours = match name {
        "len" => return Some(LENGTH.into()),
        "threadIdx" => "a parameter with `@builtin(local_invocation_id)`".into(),
        "blockIdx" => "a parameter with `@builtin(workgroup_id)`".into(),
        "gridDim" => "a parameter with `@builtin(num_workgroups)`".into(),
        "printf" | "print" => "`debugPrintf`".into(),
        "float2" | "float3" | "float4" => format!("`vec{}f`", &name[5..]),
        _ => format!("`{}`", scalar(name).or_else(|| spellings.find(|each| MATHS.contains(each)))?),
    };
    Some(format!("in place of `{name}`, write {ours}"))
}
