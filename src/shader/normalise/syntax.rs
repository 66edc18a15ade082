//! The WGSL that naga's parser stops at, and so can be dealt with only as text. Every position stays as it was.

use std::ops::Range;

use naga::Module;

use crate::error::list;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::lexing::tokens;
use crate::shader::ir::user_range;

/// What `requires` may name.
const LANGUAGE_FEATURES: [&str; 8] = [
    "immediate_address_space",
    "packed_4x8_integer_dot_product",
    "pointer_composite_access",
    "readonly_and_readwrite_storage_textures",
    "subgroup_id",
    "subgroup_uniformity",
    "texture_and_sampler_let",
    "unrestricted_pointer_parameters",
];

const ELECT: &str = "subgroupElect";

pub(crate) fn for_naga(mut text: String) -> Result<String, Diagnostic> {
    if !["requires", "diagnostic", ELECT].iter().any(|word| text.contains(word)) {
        return Ok(text);
    }
    let (places, words): (Vec<Range<usize>>, Vec<&str>) =
        tokens(&text).map(|(at, word)| (at..at + word.len(), word)).unzip();
    let mut dropped = requirements(&words).map_err(|at| {
        let message =
            format!("there is no language feature `{}` here; there are {}", words[at], list(LANGUAGE_FEATURES));
        Diagnostic::at(Some(places[at].clone()), message)
    })?;
    dropped.extend(inner_diagnostics(&words));
    let elects =
        words.windows(2).any(|pair| pair == [ELECT, "("]) && !words.windows(2).any(|pair| pair == ["fn", ELECT]);
    for place in dropped.into_iter().flat_map(|range| &places[range]) {
        text.replace_range(place.clone(), &" ".repeat(place.len()));
    }
    if elects {
        text += &format!("\nfn {ELECT}() -> bool {{ return subgroupExclusiveAdd(1u) == 0u; }}");
    }
    Ok(text)
}

/// Which words make up the `requires` directives, or else which one names a feature that is missing.
fn requirements(words: &[&str]) -> Result<Vec<Range<usize>>, usize> {
    let (mut found, mut start) = (Vec::new(), 0);
    for directive in words.split_inclusive(|&word| word == ";") {
        match directive {
            ["requires", names @ .., ";"]
                if !names.is_empty() && names.iter().skip(1).step_by(2).all(|&word| word == ",") =>
            {
                if let Some(nth) = names.iter().step_by(2).position(|name| !LANGUAGE_FEATURES.contains(name)) {
                    return Err(start + 1 + 2 * nth);
                }
                found.push(start..start + directive.len());
            }
            ["enable" | "diagnostic", ..] => {}
            _ => break,
        }
        start += directive.len();
    }
    Ok(found)
}

/// Which words make up the `@diagnostic` attributes of statements and bodies. They filter nothing in a kernel.
fn inner_diagnostics(words: &[&str]) -> Vec<Range<usize>> {
    let length_at = |start: usize| {
        let ["@", "diagnostic", "(", "off" | "info" | "warning" | "error", ",", rest @ ..] = &words[start..] else {
            return None;
        };
        let rule = rest.iter().take(5).position(|&word| word == ")")?;
        matches!(rest[..rule], [_] | [_, ","] | [_, ".", _] | [_, ".", _, ","]).then_some(rule + 6)
    };
    let (mut found, mut start) = (Vec::new(), 0);
    while start < words.len() {
        let mut end = start;
        while let Some(length) = length_at(end) {
            end += length;
        }
        if end > start && matches!(words.get(end), Some(&("{" | "if" | "switch" | "loop" | "for" | "while"))) {
            found.push(start..end);
        }
        start = end + 1;
    }
    found
}

/// Moves the `subgroupElect` that [`for_naga`] added to the place of its first call, for messages to point at.
pub(super) fn place_elect(module: &mut Module, text: &str) {
    let is_added = |span| user_range(span).is_some_and(|range| range.start >= text.len());
    let added = module
        .functions
        .iter_mut_span()
        .find(|(_, function, span)| function.name.as_deref() == Some(ELECT) && is_added(**span));
    if let Some((_, function, _)) = added {
        let Some((start, _)) = tokens(text).find(|&(_, word)| word == ELECT) else { return };
        let call = crate::shader::ir::span_of(start..start + ELECT.len());
        for (_, expression, _) in function.expressions.take().drain() {
            function.expressions.append(expression, call);
        }
        function.body.span_iter_mut().filter_map(|(_, span)| span).for_each(|span| *span = call);
    }
}
