//! Limits on WGSL text, checked in one pass before anything recurses over it.

use super::includes::place::{Place, UNNAMED};
use super::lexing::{symbols, unmarked};
use crate::error::{Result, ensure};

/// The longest source, in bytes.
pub(crate) const MAX_LENGTH: usize = 1 << 20;
/// How deeply `()`, `[]` and `{}` may nest.
const MAX_BRACKETS: usize = 64;
/// How many operators and `else` branches may depend on each other in one statement.
const MAX_CHAIN: usize = 4096;

/// A stack that is enough to compile `length` bytes. Only the part that is used takes memory.
pub(crate) fn stack_size(length: usize) -> usize {
    (16 << 20) + 256 * length.min(MAX_LENGTH) + (16 << 10) * length.min(MAX_CHAIN)
}

pub(crate) fn check_length(length: usize) -> Result<()> {
    ensure!(length <= MAX_LENGTH, Unsupported, "the WGSL source is {length} bytes long; the limit is {MAX_LENGTH}");
    Ok(())
}

/// An upper bound on the height of the syntax tree inside one pair of brackets.
#[derive(Default)]
struct Height {
    open_item: usize,
    finished_items: usize,
}

impl Height {
    fn finish_item(&mut self) -> usize {
        self.finished_items = self.finished_items.max(std::mem::take(&mut self.open_item));
        self.finished_items
    }
}

/// The text without its byte order mark, if it is within the limits.
pub(crate) fn checked(text: &str) -> Result<&str> {
    check_length(text.len())?;
    let text = unmarked(text);
    let place = |at| Place::of(UNNAMED, text, at);
    let mut enclosing: Vec<Height> = Vec::new();
    let mut height = Height::default();
    let mut after_block = false;
    for (at, symbol) in symbols(text) {
        if std::mem::take(&mut after_block) && !text[at..].starts_with("else") {
            height.finish_item();
        }
        match symbol {
            '(' | '[' | '{' => enclosing.push(std::mem::take(&mut height)),
            ')' | ']' | '}' => {
                let inner = height.finish_item();
                height = enclosing.pop().unwrap_or_default();
                height.open_item = height.open_item.max(inner) + usize::from(symbol != ')');
                after_block = symbol == '}';
            }
            ',' | ';' => drop(height.finish_item()),
            '.' if text[at + 1..].starts_with(|next: char| next.is_ascii_digit()) => {}
            '+' | '-' | '*' | '/' | '%' | '&' | '|' | '^' | '<' | '>' | '!' | '~' | '.' => height.open_item += 1,
            _ => {}
        }
        ensure!(
            enclosing.len() <= MAX_BRACKETS,
            Unsupported,
            "{}: brackets nest deeper than the limit of {MAX_BRACKETS}",
            place(at)
        );
        ensure!(
            height.open_item <= MAX_CHAIN,
            Unsupported,
            "{}: one statement nests more than the limit of {MAX_CHAIN} operators and `else` branches; split it",
            place(at)
        );
    }
    super::constants::check(text).map(|()| text)
}
