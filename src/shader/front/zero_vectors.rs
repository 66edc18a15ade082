//! Spells out zero vectors such as `vec3f()`.
//!
//! When naga folds a constant, it counts one of them as a single component of the vector that it is
//! put in, so that `vec4(vec3f(), 1.0).y` is 1.

use std::collections::{HashMap, HashSet};
use std::fmt::Write;

use super::lexing::tokens;

/// The most tokens in a vector's type and the brackets after it: `vec3 < f32 > ( )`.
const LONGEST: usize = 6;

fn is_vector(word: &str) -> bool {
    matches!(
        word.as_bytes(),
        [b'v', b'e', b'c', b'2'..=b'4'] | [b'v', b'e', b'c', b'2'..=b'4', b'f' | b'h' | b'i' | b'u']
    )
}

/// The text with the name of a constant in place of each, if it has any. The constants go at the
/// end, and the names are padded, so that every position stays.
pub(crate) fn spell_out(text: &str) -> Option<String> {
    let (places, mut words): (Vec<usize>, Vec<&str>) = tokens(text).unzip();
    words.extend([""; LONGEST]);
    let aliases = words.windows(4).filter(|alias| alias[0] == "alias" && is_vector(alias[3]));
    let aliases: HashSet<&str> = aliases.map(|alias| alias[1]).collect();
    let (mut edited, mut constants, mut numbers) = (text.to_owned(), String::new(), HashMap::new());
    for (first, ahead) in words.windows(LONGEST).enumerate() {
        let count = match *ahead {
            [name, "(", ")", ..] if is_vector(name) || aliases.contains(name) => 3,
            [name, "<", _, ">", "(", ")"] if is_vector(name) => 6,
            _ => continue,
        };
        let (place, zero, next) =
            (places[first]..places[first + count - 1] + 1, ahead[..count].concat(), numbers.len());
        let number = *numbers.entry(zero.clone()).or_insert_with(|| {
            // naga gives `select` its operands component by component. The letter is one that no one uses in a name.
            let _ = write!(constants, "\nconst \u{1c2}{next} = select({zero}, {zero}, true);");
            next
        });
        let name = format!("\u{1c2}{number}");
        if let Some(room) = place.len().checked_sub(name.len()) {
            edited.replace_range(place, &(name + &" ".repeat(room)));
        }
    }
    (!constants.is_empty()).then(|| edited + &constants)
}
