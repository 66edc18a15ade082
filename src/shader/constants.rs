//! Bounds the values that naga builds while it parses, before any limit on the IR can apply.
//!
//! naga copies a constant into each constant that is made of it, so thirty short declarations can
//! describe a value of gigabytes.

use std::collections::HashMap;

use super::lexing::tokens;
use crate::error::{Result, ensure};

/// More than any source within the length limit can spell out.
const MAX_PARTS: u64 = 1 << 20;

/// The words of each `const` that builds an array or a struct, from its name to its end.
fn composites(text: &str) -> HashMap<&str, Vec<&str>> {
    let mut constants = HashMap::<_, Vec<_>>::new();
    // For an alias, the first word of what it stands for.
    let mut types = HashMap::from([("array", None)]);
    let is_word = |token: &str| !token.starts_with(|first: char| first.is_ascii_punctuation() && first != '_');
    let mut words = tokens(text).map(|(_, token)| token).filter(|&token| token == ";" || is_word(token));
    while let Some(keyword) = words.next() {
        let mut declaration = words.by_ref().take_while(|&word| word != ";");
        match keyword {
            "const" => declaration.next().into_iter().for_each(|name| {
                constants.entry(name).or_default().extend(&mut declaration);
            }),
            "struct" => types.extend(declaration.next().map(|name| (name, None))),
            "alias" => types.extend(declaration.next().map(|name| (name, declaration.next()))),
            _ => {}
        }
    }
    let is_composite = |word: &&str| types.get(word).is_some_and(|meant| meant.is_none_or(|to| types.contains_key(to)));
    constants.retain(|_, words| words.iter().any(is_composite));
    constants
}

pub(super) fn check(text: &str) -> Result<()> {
    let composites = composites(text);
    let mut parts: HashMap<&str, u64> = HashMap::new();
    for &root in composites.keys() {
        // Depth first with no recursion. A name on the path counts as nothing, which ends a cycle.
        let mut path = vec![(root, false)];
        while let Some((name, is_ready)) = path.pop() {
            if is_ready {
                let total: u64 = composites[name].iter().map(|word| parts.get(word).copied().unwrap_or(1)).sum();
                ensure!(
                    total <= MAX_PARTS,
                    Unsupported,
                    "`const {name}` is made of {total} parts; the limit is {MAX_PARTS}"
                );
                parts.insert(name, total);
            } else if parts.insert(name, parts.get(name).copied().unwrap_or(0)).is_none() {
                path.push((name, true));
                path.extend(
                    composites[name].iter().filter(|word| composites.contains_key(*word)).map(|&word| (word, false)),
                );
            }
        }
    }
    Ok(())
}
