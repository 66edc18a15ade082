//! Lays structs out as WGSL says.
//!
//! naga forgets a struct's `@align` attributes once it has placed that struct's own members, so
//! whatever holds the struct aligns it too loosely. The IR does not keep the attributes, so they
//! are read from the text.

use std::collections::HashMap;
use std::fmt::Write;
use std::ops::Range;

use naga::proc::Layouter;
use naga::valid::MAX_TYPE_SIZE;
use naga::{Expression, Literal, Module, Type, TypeInner};

use super::diagnostic::Diagnostic;
use super::lexing::tokens;
use crate::shader::ir::user_range;

/// A struct's name, a member's position in it, and `align` or `size`.
type Key<'a> = (&'a str, usize, &'a str);

/// Each attribute's value, with the place of its expression.
type Attributes<'a> = HashMap<Key<'a>, (u32, Range<usize>)>;

/// Where the expression of each `@align` and `@size` lies, in text that naga has parsed.
fn find(text: &str) -> Vec<(Key<'_>, Range<usize>)> {
    let (mut tokens, mut found) = (tokens(text), Vec::new());
    let (mut name, mut member, mut previous) = ("", 0, "");
    while let Some((_, token)) = tokens.next() {
        match (previous, token) {
            ("struct", _) => (name, member) = (token, 0),
            (_, ":") => member += 1,
            ("@", "align" | "size") => {
                let (mut depth, mut start, mut end) = (0, None, 0);
                for (at, part) in tokens.by_ref() {
                    depth += i32::from(part == "(") - i32::from(part == ")");
                    start.get_or_insert(at + 1);
                    // The expression may be followed by a comma.
                    match part {
                        _ if depth == 0 => break,
                        "," => {}
                        _ => end = at + part.len(),
                    }
                }
                found.extend(start.map(|start| ((name, member, token), start..end)));
            }
            _ => {}
        }
        previous = token;
    }
    found
}

/// Has naga evaluate the expressions, as constants at the end of the text.
fn evaluate<'a>(text: &str, found: Vec<(Key<'a>, Range<usize>)>) -> Result<Attributes<'a>, Diagnostic> {
    let mut extended = text.to_owned();
    for (number, (_, place)) in found.iter().enumerate() {
        let _ = write!(extended, "\nconst emcompute_attribute{number} = u32({});", &text[place.clone()]);
    }
    let module = crate::shader::parsing::parse_as_is(&extended)?;
    let constants = module.constants.iter().map(|(_, constant)| constant);
    let values: HashMap<_, _> =
        constants.filter_map(|constant| Some((constant.name.as_ref()?, constant.init))).collect();
    let value = |number| match module.global_expressions[values[&format!("emcompute_attribute{number}")]] {
        Expression::Literal(Literal::U32(value)) => Ok(value),
        _ => Err(Diagnostic::at(None, "nested structs cannot be laid out where `u32` names something else".into())),
    };
    found.into_iter().enumerate().map(|(number, (key, place))| Ok((key, (value(number)?, place)))).collect()
}

fn nests_structs(module: &Module) -> bool {
    let mut holds_struct: Vec<bool> = Vec::with_capacity(module.types.len());
    module.types.iter().any(|(_, ty)| {
        holds_struct.push(match ty.inner {
            TypeInner::Array { base, .. } => holds_struct[base.index()],
            _ => matches!(ty.inner, TypeInner::Struct { .. }),
        });
        matches!(&ty.inner, TypeInner::Struct { members, .. } if members.iter().any(|member| holds_struct[member.ty.index()]))
    })
}

/// `module` is what naga made of `text`.
pub(crate) fn correct(module: &mut Module, text: &str) -> Result<(), Diagnostic> {
    let found = if nests_structs(module) { find(text) } else { Vec::new() };
    let mut layouter = Layouter::default();
    // Validation refuses a type that is too large.
    if found.iter().all(|((.., kind), _)| *kind != "align") || layouter.update(module.to_ctx()).is_err() {
        return Ok(());
    }
    let attributes = evaluate(text, found)?;
    let handles = Vec::from_iter(module.types.iter().map(|(handle, _)| handle));
    let mut alignments = Vec::from_iter(handles.iter().map(|&handle| layouter[handle].alignment.round_up(1)));
    for handle in handles {
        let too_large = || {
            let message = format!("with its members aligned, a type is past the limit of {MAX_TYPE_SIZE} bytes");
            Diagnostic::at(user_range(module.types.get_span(handle)), message)
        };
        let size_of = |ty| module.types[ty].inner.try_size(module.to_ctx()).ok_or_else(too_large);
        let aligned = |size: u32, alignment: u32| {
            size.checked_next_multiple_of(alignment).filter(|&size| size <= MAX_TYPE_SIZE).ok_or_else(too_large)
        };
        let Type { name, mut inner } = module.types[handle].clone();
        match &mut inner {
            TypeInner::Array { base, stride, .. } => {
                alignments[handle.index()] = alignments[base.index()];
                *stride = aligned(size_of(*base)?, alignments[base.index()])?;
            }
            TypeInner::Struct { members, span } => {
                let (mut end, mut whole) = (0_u32, 1);
                for (position, member) in members.iter_mut().enumerate() {
                    let given =
                        |kind, least: u32| match attributes.get(&(name.as_deref().unwrap_or(""), position, kind)) {
                            Some((value, place)) if *value < least => Err(Diagnostic::at(
                                Some(place.clone()),
                                format!("`@{kind}` is {value}, but the member's type needs at least {least}"),
                            )),
                            attribute => Ok(attribute.map_or(least, |(value, _)| *value)),
                        };
                    let alignment = given("align", alignments[member.ty.index()])?;
                    member.offset = aligned(end, alignment)?;
                    end = member.offset.saturating_add(given("size", size_of(member.ty)?)?);
                    whole = whole.max(alignment);
                }
                *span = aligned(end, whole)?;
                alignments[handle.index()] = whole;
            }
            _ => {}
        }
        if inner != module.types[handle].inner {
            module.types.replace(handle, Type { name, inner });
        }
    }
    Ok(())
}
