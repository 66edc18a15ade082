//! Bounds the values that naga builds while it parses, before any limit on the IR can apply.
//!
//! naga copies a constant into each constant that is made of it, so thirty short declarations can
//! describe a value of gigabytes.

use std::collections::HashMap;

use super::source::symbols;
use crate::error::{Result, ensure};

/// More than any source within the length limit can spell out.
const MAX_PARTS: u64 = 1 << 20;

/// The words of each `const` declaration, from its name to its end.
fn declarations(text: &str) -> HashMap<&str, Vec<&str>> {
    let is_letter = |symbol: char| symbol.is_alphanumeric() || symbol == '_';
    let (mut all, mut end_of_word) = (HashMap::<_, Vec<_>>::new(), 0);
    let mut open: Option<Vec<&str>> = None;
    for (at, symbol) in symbols(text) {
        if symbol == ';' {
            if let Some([name, words @ ..]) = open.take().as_deref() {
                all.entry(*name).or_default().extend(words);
            }
        } else if is_letter(symbol) && at >= end_of_word {
            let word = text[at..].split(|symbol| !is_letter(symbol)).next().unwrap_or_default();
            end_of_word = at + word.len();
            match &mut open {
                Some(words) => words.push(word),
                None => open = (word == "const").then(Vec::new),
            }
        }
    }
    all
}

pub(super) fn check(text: &str) -> Result<()> {
    let mut arrays = declarations(text);
    arrays.retain(|_, words| words.contains(&"array"));
    let mut parts: HashMap<&str, u64> = HashMap::new();
    for &root in arrays.keys() {
        // Depth first with no recursion. A name on the path counts as nothing, which ends a cycle.
        let mut path = vec![(root, false)];
        while let Some((name, is_ready)) = path.pop() {
            if is_ready {
                let total: u64 = arrays[name].iter().map(|word| parts.get(word).copied().unwrap_or(1)).sum();
                ensure!(
                    total <= MAX_PARTS,
                    Unsupported,
                    "`const {name}` is made of {total} parts; the limit is {MAX_PARTS}"
                );
                parts.insert(name, total);
            } else if parts.insert(name, parts.get(name).copied().unwrap_or(0)).is_none() {
                path.push((name, true));
                path.extend(arrays[name].iter().filter(|word| arrays.contains_key(*word)).map(|&word| (word, false)));
            }
        }
    }
    Ok(())
}
