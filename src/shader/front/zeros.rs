//! Bounds the zero values of arrays and structs, which naga spells out part by part when an
//! operator or a conversion is applied to them.
//!
//! Their sizes are constant expressions that only naga can evaluate. So it first parses a copy of
//! the text in which each is an element of an array so long that only a small one fits in a type.

use std::collections::HashSet;
use std::fmt::Write;
use std::ops::Range;

use naga::valid::MAX_TYPE_SIZE;

use super::lexing::tokens;
use crate::error::{Result, ensure, list};

const MAX_BYTES: u64 = 16 << 20;
/// For all those of one statement together.
const MAX_STATEMENT_BYTES: u64 = 64 << 20;
/// How many of them a refusal names.
const NAMED: usize = 4;

/// Where the type `T` of each `T()` lies, if it may be an array or a struct. Inner ones come first.
pub(crate) fn find(text: &str) -> Vec<Range<usize>> {
    let tokens = Vec::from_iter(tokens(text));
    let declared = tokens.windows(2).filter(|pair| matches!(pair[0].1, "struct" | "alias"));
    let declared: HashSet<&str> = declared.map(|pair| pair[1].1).collect();
    let token = |position: usize| tokens.get(position).map_or("", |&(_, token)| token);
    // The open template lists in an array type: the position of the word before each, and the depth of brackets.
    let (mut lists, mut depth, mut found) = (Vec::<(usize, i32)>::new(), 0, Vec::new());
    for (position, &(at, word)) in tokens.iter().enumerate() {
        let is_in_list = lists.last().is_some_and(|&(_, opened)| opened == depth);
        let mut first = declared.contains(word).then_some(position);
        match word {
            "(" | "[" => depth += 1,
            ")" | "]" => depth -= 1,
            ";" | "{" => lists.clear(),
            ">" if is_in_list => first = lists.pop().map(|(first, _)| first).filter(|&first| token(first) == "array"),
            "<" => {}
            _ if (is_in_list || word == "array") && token(position + 1) == "<" && token(position + 2) != "<" => {
                lists.push((position, depth));
            }
            _ => {}
        }
        let is_zero = token(position + 1) == "(" && token(position + 2) == ")";
        found.extend(first.filter(|_| is_zero).map(|first| tokens[first].0..at + word.len()));
    }
    found
}

/// One statement holds at most `count` of the values whose types [`find`] has found.
pub(crate) fn check(text: &str, types: &[Range<usize>], count: u64) -> Result<()> {
    if types.is_empty() {
        return Ok(());
    }
    let limit = MAX_BYTES.min(MAX_STATEMENT_BYTES / count.max(1)).max(1);
    let copies = u64::from(MAX_TYPE_SIZE) / limit;
    // `T()` becomes `array<array<T, copies>, 1>()[0][0]`.
    let mut edits = Vec::new();
    for ty in types {
        let end = tokens(&text[ty.end..]).nth(1).map_or(ty.end, |(at, _)| ty.end + at + 1);
        edits.extend([(ty.start, "array<array<".into()), (ty.end, format!(",{copies}>,1>")), (end, "[0][0]".into())]);
    }
    edits.sort_by_key(|&(at, _)| at);
    let (mut probe, mut copied) = (String::new(), 0);
    for (at, inserted) in edits {
        let _ = write!(probe, "{}{inserted}", &text[std::mem::replace(&mut copied, at)..at]);
    }
    // Any other problem stops the real text at the same point, and is reported from there.
    let problem = crate::shader::parsing::parse_as_is(&(probe + &text[copied..])).err();
    let mut named = HashSet::new();
    ensure!(
        problem.is_none_or(|problem| problem.message != "type is too large"),
        Unsupported,
        "a zero value is past the limit of {limit} bytes, so move the data to a storage binding; look among {}",
        list(
            types
                .iter()
                .map(|ty| &text[ty.clone()])
                .filter(|ty| named.insert(*ty))
                .take(NAMED)
                .map(|ty| format!("{ty}()"))
        )
    );
    Ok(())
}
