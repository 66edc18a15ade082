//! Bounds the values that naga builds while it parses, before any limit on the IR can apply.
//!
//! naga copies a constant into each constant that is made of it, so thirty short declarations can
//! describe a value of gigabytes.

use std::collections::{HashMap, HashSet};

use super::lexing::tokens;
use super::zeros;
use crate::error::{Result, ensure};

/// More than any source within the length limit can spell out.
pub(super) const MAX_PARTS: u64 = 1 << 20;
/// For all the uses of constants together, as each use may be a copy too.
const MAX_COPIED_PARTS: u64 = 1 << 23;
/// The word that marks a zero value.
const ZERO: &str = "()";

#[derive(Clone, Copy, Default)]
struct Size {
    parts: u64,
    /// How many of the parts are zero values, whose own sizes are not known here.
    zeros: u64,
}

/// The words of each `const` that builds an array or a struct or renames another, from its name to its end.
fn composites<'a>(words: &[&'a str]) -> HashMap<&'a str, Vec<&'a str>> {
    let mut constants = HashMap::<_, Vec<_>>::new();
    // For an alias, the first word of what it stands for.
    let mut types = HashMap::from([("array", None)]);
    let mut words = words.iter().copied();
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
    constants.retain(|_, words| words.len() == 1 || words.iter().any(is_composite));
    constants
}

fn size_of(words: &[&str], known: &HashMap<&str, Size>) -> Size {
    let sizes =
        words.iter().map(|&word| *known.get(word).unwrap_or(&Size { parts: 1, zeros: u64::from(word == ZERO) }));
    sizes.fold(Size::default(), |sum, size| Size { parts: sum.parts + size.parts, zeros: sum.zeros + size.zeros })
}

pub(crate) fn check(text: &str) -> Result<()> {
    let zero_types = zeros::find(text);
    let zero_starts: HashSet<usize> = zero_types.iter().map(|ty| ty.start).collect();
    let is_word = |token: &str| !token.starts_with(|first: char| first.is_ascii_punctuation() && first != '_');
    let words = tokens(text).filter(|&(_, token)| token == ";" || is_word(token));
    let words = words.flat_map(|(at, word)| [word].into_iter().chain(zero_starts.contains(&at).then_some(ZERO)));
    let words = Vec::from_iter(words);
    let composites = composites(&words);
    let mut known: HashMap<&str, Size> = HashMap::new();
    for &root in composites.keys() {
        // Depth first with no recursion. A name on the path counts as nothing, which ends a cycle.
        let mut path = vec![(root, false)];
        while let Some((name, is_ready)) = path.pop() {
            if is_ready {
                let size = size_of(&composites[name], &known);
                ensure!(
                    size.parts <= MAX_PARTS,
                    Unsupported,
                    "`const {name}` is made of {} parts; the limit is {MAX_PARTS}",
                    size.parts
                );
                known.insert(name, size);
            } else if known.insert(name, known.get(name).copied().unwrap_or_default()).is_none() {
                path.push((name, true));
                path.extend(
                    composites[name].iter().filter(|word| composites.contains_key(*word)).map(|&word| (word, false)),
                );
            }
        }
    }
    let copied = size_of(&words, &known).parts;
    ensure!(
        copied <= MAX_COPIED_PARTS,
        Unsupported,
        "the uses of `const` arrays and structs copy {copied} parts in all; the limit is {MAX_COPIED_PARTS}, so name \
         each less often, or move the data to a storage binding"
    );
    let statements = words.split(|&word| word == ";");
    zeros::check(text, &zero_types, statements.map(|statement| size_of(statement, &known).zeros).max().unwrap_or(0))
}
