//! The text that messages quote for a module: the lines of its source, where it was compiled with them.

use std::fmt::Write;

use foldhash::HashMap;
use naga::{Arena, Module, Span, UniqueArena};

use super::binary::{Instruction, Line};
use super::codes::{HEADER_WORDS, op};
use crate::error::Error;
use crate::shader::ir::{PRELUDE, each_block, functions_mut};

/// How many characters of a line or a file's name are kept.
const KEPT: usize = 200;

/// The source files that a module describes.
pub(super) struct Files {
    /// What messages call the module itself.
    pub name: String,
    names: HashMap<u32, String>,
    lines: HashMap<u32, Vec<String>>,
}

impl Files {
    pub fn new(name: &str, module: &[Instruction]) -> Self {
        let (mut names, mut texts, mut file) = (HashMap::default(), HashMap::<u32, String>::default(), 0);
        for instruction in module {
            match instruction.op {
                op::STRING => drop(names.insert(instruction[0], one_line(&instruction.string(1)).replace('"', "'"))),
                op::SOURCE => {
                    file = instruction[2];
                    texts.insert(file, instruction.string(3));
                }
                op::SOURCE_CONTINUED => *texts.entry(file).or_default() += &instruction.string(0),
                _ => {}
            }
        }
        let lines = texts.into_iter().map(|(file, text)| {
            // For SPIR-V 1.0, glslang puts its options before the text.
            let own = text.split_once("#line 1\n").filter(|_| text.starts_with("// OpModuleProcessed"));
            (file, own.map_or(&*text, |(_, own)| own).lines().map(one_line).collect())
        });
        Self { name: one_line(name).replace('"', "'"), names, lines: lines.collect() }
    }

    /// The error with its place before it.
    pub fn locate(&self, error: Error, line: Option<Line>) -> Error {
        let place = line.and_then(|(file, number)| Some(format!("{}:{number}", self.names.get(&file)?)));
        Error::new(error.status(), format!("{}: {error}", place.as_ref().unwrap_or(&self.name)))
    }

    /// Adds a line to the listing, and gives its span.
    fn quote(&self, listing: &mut String, (file, number): Line) -> Option<Span> {
        let line = self.lines.get(&file).and_then(|lines| lines.get((number as usize).checked_sub(1)?));
        // What is quoted must not pass for a directive, or open a comment or a string.
        let line = line.map_or("", String::as_str).replace("/*", "/ *").replace('"', "'").replace('#', " ");
        let _ = write!(listing, "#line {} \"{}\"\n{line}", number.max(1), self.names.get(&file)?);
        let end = PRELUDE.len() + listing.len();
        listing.push('\n');
        Some(Span::from(end - line.trim_start().len()..end))
    }

    /// Writes the listing, and points the spans of `parsed` into it. `module` is what naga parsed.
    pub fn list(&self, module: &[Instruction], parsed: &mut Module) -> String {
        let mut listing = format!("#line 1 \"{}\"\n", self.name);
        let (mut spans, mut offset) = (Vec::new(), 4 * HEADER_WORDS);
        let (mut shared, mut is_in_code) = (None::<(Line, Option<Span>)>, false);
        for (position, instruction) in (1..).zip(module) {
            is_in_code |= instruction.op == op::FUNCTION;
            let quoted = instruction.line.filter(|_| is_in_code).and_then(|line| match (instruction.op, shared) {
                // The access analysis tells pointers apart by their spans.
                (op::ACCESS_CHAIN | op::IN_BOUNDS_ACCESS_CHAIN, _) => self.quote(&mut listing, line),
                (_, Some((last, span))) if last == line => span,
                _ => shared.insert((line, self.quote(&mut listing, line))).1,
            });
            // A span that starts in the prelude is nowhere in the text.
            spans.push((offset, quoted.unwrap_or(Span::new(0, position))));
            offset += 4 * counted_words(instruction);
        }
        let moved = |span: Span| match span.to_range() {
            Some(range) => spans[spans.partition_point(|&(offset, _)| offset < range.end).saturating_sub(1)].1,
            None => span,
        };
        move_spans(parsed, &moved);
        listing
    }
}

fn one_line(text: &str) -> String {
    text.chars().take(KEPT).map(|symbol| if symbol.is_control() { ' ' } else { symbol }).collect()
}

/// naga's offsets leave out the lists that end these instructions.
fn counted_words(instruction: &Instruction) -> usize {
    match instruction.op {
        op::ENTRY_POINT => 4 + instruction.string(2).len() / 4,
        op::EXECUTION_MODE | op::TYPE_FUNCTION => 3,
        _ => 1 + instruction.operands.len(),
    }
}

fn move_spans(module: &mut Module, moved: &impl Fn(Span) -> Span) {
    fn rebuild<T>(arena: &mut Arena<T>, moved: &impl Fn(Span) -> Span) {
        for (_, item, span) in arena.take().drain() {
            arena.append(item, moved(span));
        }
    }
    let mut types = UniqueArena::new();
    for (_, ty) in module.types.iter() {
        types.insert(ty.clone(), Span::UNDEFINED);
    }
    module.types = types;
    rebuild(&mut module.constants, moved);
    rebuild(&mut module.global_expressions, moved);
    rebuild(&mut module.global_variables, moved);
    rebuild(&mut module.functions, moved);
    for function in functions_mut(module) {
        rebuild(&mut function.expressions, moved);
        rebuild(&mut function.local_variables, moved);
        each_block(&mut function.body, &mut |block| {
            block.span_iter_mut().filter_map(|(_, span)| span).for_each(|span| *span = moved(*span));
        });
    }
}
