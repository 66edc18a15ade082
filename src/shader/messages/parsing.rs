//! Improves the errors of naga's parser: their words, the way round what it lacks, and the place where it gives none.

use std::ops::Range;

use super::debug_text::plain;
use super::functions::mismatch;
use super::habits::way_round;
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::lexing::tokens;

/// `parse` gives the problem, if any, of other text.
pub(crate) fn improve(mut problem: Diagnostic, text: &str, parse: impl Fn(&str) -> Option<Diagnostic>) -> Diagnostic {
    if problem.labels.is_empty() {
        let recurs = |shorter: &str| parse(shorter).is_some_and(|found| found.message == problem.message);
        problem.labels.extend(statement_at_fault(text, recurs).map(|range| (range, String::new())));
        problem.message = of_types(&problem.message);
    } else if problem.labels[0].1 == "see msg" {
        problem.labels[0].1.clear();
        problem.message = of_constant(&problem.message);
    } else if let Some((start, index)) = problem.message.split_once(" at index [") {
        problem.message = format!("{start} at index {}", index.trim_end_matches(']'));
    } else if problem.notes.iter().any(|note| note.ends_with("are not constant")) {
        problem.notes = vec!["give a literal here a suffix, as in `1.0f`".into()];
    }
    for note in &mut problem.notes {
        note.truncate(note.find(": Cannot cast scalar").unwrap_or(note.len()));
    }
    problem.notes.extend(way_round(&problem, text));
    problem
}

/// For the errors that come of working out an expression's type.
fn of_types(message: &str) -> String {
    if message.starts_with("Invalid access") || message.starts_with("Invalid sub-access") {
        return "only an array, a vector or a matrix can be indexed".into();
    }
    let Some(operands) = message.strip_prefix("Incompatible operands: ") else { return plain(message) };
    if let Some((left, right)) = operands.split_once(" * ") {
        mismatch("*", &plain(left), &plain(right))
    } else if let Some((from, to)) = operands.split_once(" as ") {
        format!("`{}` cannot be converted to `{}`", plain(from), plain(to))
    } else {
        let operand = operands.split_once('(').and_then(|(_, rest)| rest.strip_suffix(')')).unwrap_or(operands);
        format!(
            "a comparison or a logical operation here cannot be applied to `{}`",
            plain(operand.trim_end_matches(", _"))
        )
    }
}

/// For the errors that come of working out a constant.
pub(crate) fn of_constant(message: &str) -> String {
    if let Some(what) = message.strip_prefix("Not implemented as constant expression: ") {
        let mut name = what.split(' ').next().unwrap_or_default().replace("SmoothStep", "smoothstep");
        name.get_mut(..1).into_iter().for_each(str::make_ascii_lowercase);
        format!(
            "`{}` cannot be worked out while compiling, as a `const` or a global initial value must be; call it in a \
             function, with `let`, or write its value out",
            plain(&name)
        )
    } else if message.starts_with("Cannot apply the binary op") {
        "this operator cannot be worked out for these constants. Their types must match, and a `const` cannot compute \
         with 64-bit types: use plain literals, as in `const N: u64 = 1 << 40`, or an `override`"
            .into()
    } else if let Some((_, target)) = message.rsplit_once("` to type ").filter(|_| message.starts_with("Cannot cast")) {
        format!("this cannot be converted to {target} while compiling; put a 64-bit constant in a `let` first")
    } else {
        plain(message)
    }
}

/// Finds by bisection how many of the functions' statements it takes for a problem to arise, and gives the last.
fn statement_at_fault(text: &str, recurs: impl Fn(&str) -> bool) -> Option<Range<usize>> {
    // The tokens inside functions' bodies, each with the number of braces that are open after it.
    let (mut inner, mut depth, mut is_function) = (Vec::new(), 0_usize, false);
    // The tokens that end a statement, or the heading of one.
    let (mut ends, mut brackets) = (Vec::new(), 0);
    for (at, token) in tokens(text) {
        is_function = is_function || token == "fn";
        let before = depth;
        depth = (depth + usize::from(token == "{")).saturating_sub((token == "}").into());
        brackets += i32::from(token == "(") - i32::from(token == ")");
        if is_function && before.min(depth) > 0 {
            inner.push((at..at + token.len(), depth));
            ends.extend((brackets == 0 && [";", "{", "}"].contains(&token)).then_some(inner.len()));
        }
        is_function &= token != "}" || depth > 0;
    }
    let with_only = |count: usize| {
        let mut open = count.checked_sub(1).map_or(1, |last| inner[last].1);
        let mut shorter = text.as_bytes().to_vec();
        for (place, after) in &inner[count..] {
            // A brace stays if it closes one that stayed.
            if *after < open {
                open = *after;
            } else {
                shorter[place.clone()].fill(b' ');
            }
        }
        String::from_utf8(shorter).expect("only whole tokens were replaced")
    };
    let fault = ends.partition_point(|&count| !recurs(&with_only(count)));
    let (first, end) = (fault.checked_sub(1).map_or(0, |last| ends[last]), *ends.get(fault)?);
    (!recurs(&with_only(first))).then(|| inner[first].0.start..inner[end - 1].0.end)
}
