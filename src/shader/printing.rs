//! The host's half of `debugPrintf`: checking its calls, and turning their records into text.
//!
//! The digits come from Rust's own formatting, which rounds exactly as C's does.

use naga::common::wgsl::TypeContext;
use naga::front::Typifier;
use naga::proc::ResolveContext;
use naga::{Block, Function, Module, Span, Statement};

use super::front::diagnostic::Diagnostic;
use super::ir::user_range;
use super::reflect::Scalar;

pub(super) const MAX_ARGUMENTS: u32 = 32;
const MAX_DIGITS: usize = 99;

enum Piece {
    Text(char),
    Value(Conversion),
}

/// `%`, a width and a precision if any, and a letter.
struct Conversion {
    pads_with_zeros: bool,
    width: usize,
    precision: Option<usize>,
    is_long: bool,
    letter: char,
}

/// `literal` is the text between the quotes. `None` if it has a conversion that naga refuses.
fn parse(mut literal: &str) -> Option<Vec<Piece>> {
    const ESCAPES: [(&str, char); 5] = [("%%", '%'), (r"\n", '\n'), (r"\t", '\t'), ("\\\"", '"'), (r"\\", '\\')];
    let number = |digits: &str| if digits.is_empty() { 0 } else { digits.parse().unwrap_or(usize::MAX) };
    let mut pieces = Vec::new();
    while let Some(symbol) = literal.chars().next() {
        let (piece, length) = match ESCAPES.iter().find(|(escape, _)| literal.starts_with(escape)) {
            Some(&(_, meant)) => (Piece::Text(meant), 2),
            None if symbol != '%' => (Piece::Text(symbol), symbol.len_utf8()),
            None => {
                let rest = literal[1..].trim_start_matches(|symbol: char| symbol.is_ascii_digit() || symbol == '.');
                let mut sizes = literal[1..literal.len() - rest.len()].split('.').map(number);
                let is_long = rest.starts_with('l');
                let letters = if is_long { "dux" } else { "diuoxXeEfFgG" };
                let letter = rest.chars().nth(is_long.into()).filter(|&letter| letters.contains(letter))?;
                let (pads_with_zeros, width, precision) = (literal.starts_with("%0"), sizes.next()?, sizes.next());
                let conversion = Conversion { pads_with_zeros, width, precision, is_long, letter };
                (Piece::Value(conversion), literal.len() - rest.len() + 1 + usize::from(is_long))
            }
        };
        pieces.push(piece);
        literal = &literal[length..];
    }
    Some(pieces)
}

/// Goes before naga's own check, which has no limits, and points at where a wrong argument was
/// computed in place of the call.
pub(super) fn check(module: &Module) -> Result<(), Diagnostic> {
    let functions = module.functions.iter().map(|(_, function)| function);
    let mut functions = functions.chain(module.entry_points.iter().map(|entry| &entry.function));
    let problem =
        functions.find_map(|function| Calls { module, function, types: Typifier::new() }.find(&function.body));
    problem.map_or(Ok(()), |(span, message)| Err(Diagnostic::at(user_range(span), message)))
}

struct Calls<'a> {
    module: &'a Module,
    function: &'a Function,
    types: Typifier,
}

impl Calls<'_> {
    fn find(&mut self, block: &Block) -> Option<(Span, String)> {
        block.span_iter().find_map(|(statement, &span)| match statement {
            Statement::DebugPrintf { format, arguments } => Some((span, self.problem(format, arguments)?)),
            Statement::Block(body) => self.find(body),
            Statement::If { accept: first, reject: second, .. }
            | Statement::Loop { body: first, continuing: second, .. } => self.find(first).or_else(|| self.find(second)),
            Statement::Switch { cases, .. } => cases.iter().find_map(|case| self.find(&case.body)),
            _ => None,
        })
    }

    fn problem(&mut self, format: &str, arguments: &[naga::Handle<naga::Expression>]) -> Option<String> {
        if arguments.len() > MAX_ARGUMENTS as usize {
            return Some(format!("debugPrintf has {} values; the limit is {MAX_ARGUMENTS}", arguments.len()));
        }
        let Self { module, function, types } = self;
        let context = ResolveContext::with_locals(module, &function.local_variables, &function.arguments);
        let conversions = parse(format)?.into_iter().filter_map(|piece| match piece {
            Piece::Value(conversion) => Some(conversion),
            Piece::Text(_) => None,
        });
        conversions.zip(arguments).zip(1..).find_map(|((conversion, &argument), position)| {
            if conversion.width.max(conversion.precision.unwrap_or(0)) > MAX_DIGITS {
                return Some(format!("debugPrintf has a width or precision past the limit of {MAX_DIGITS}"));
            }
            types.grow(argument, &function.expressions, &context).ok()?;
            let (long, wanted) = (if conversion.is_long { "l" } else { "" }, conversion.takes());
            let given = module.to_ctx().type_resolution_to_string(&types[argument]);
            (!wanted.split([',', ' ']).any(|name| name == given)).then(|| {
                format!("value {position} of debugPrintf is {given}, but %{long}{} takes {wanted}", conversion.letter)
            })
        })
    }
}

/// One call of `debugPrintf`.
pub(super) struct Line {
    pieces: Vec<Piece>,
    /// As they are stored, which for `f16` is as `f32`.
    arguments: Vec<Scalar>,
}

impl Line {
    pub fn new(literal: &str, arguments: Vec<Scalar>) -> Self {
        let mut pieces = parse(literal).expect("naga has checked the format");
        // Each call is a line already, but C habits end it with a break.
        pieces.pop_if(|piece| matches!(piece, Piece::Text('\n')));
        Self { pieces, arguments }
    }

    pub fn words(&self) -> u32 {
        self.arguments.iter().map(|scalar| scalar.size() / 4).sum()
    }

    pub fn format(&self, mut words: &[u32]) -> String {
        let (mut line, mut arguments) = (String::new(), self.arguments.iter());
        for piece in &self.pieces {
            match piece {
                Piece::Text(symbol) => line.push(*symbol),
                Piece::Value(conversion) => {
                    let scalar = arguments.next().expect("naga has counted the arguments");
                    let own = words.split_off(..scalar.size() as usize / 4).expect("a record holds its arguments");
                    let bits = own.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
                    line += &match scalar {
                        Scalar::F32 => conversion.float(f32::from_bits(own[0]).into()),
                        Scalar::F64 => conversion.float(f64::from_bits(bits)),
                        Scalar::I32 => conversion.integer(own[0].cast_signed().into()),
                        Scalar::I64 => conversion.integer(bits.cast_signed().into()),
                        _ => conversion.integer(bits.into()),
                    };
                }
            }
        }
        line
    }
}

impl Conversion {
    fn takes(&self) -> &'static str {
        match (self.letter, self.is_long) {
            ('d' | 'i', false) => "i32",
            ('d', true) => "i64",
            ('u' | 'o' | 'x' | 'X', false) => "u32",
            (_, true) => "u64",
            _ => "f16, f32 or f64",
        }
    }

    fn integer(&self, value: i128) -> String {
        let (size, digits) = (value.unsigned_abs(), self.precision.unwrap_or(1));
        let text = match self.letter {
            _ if size == 0 && digits == 0 => String::new(),
            'o' => format!("{size:0digits$o}"),
            'x' | 'X' => format!("{size:0digits$x}"),
            _ => format!("{size:0digits$}"),
        };
        self.finish(value < 0, &text, self.precision.is_none())
    }

    fn float(&self, value: f64) -> String {
        let (size, precision) = (value.abs(), self.precision.unwrap_or(6));
        let scientific = |decimals: usize| {
            let text = format!("{size:.decimals$e}");
            let (mantissa, exponent) = text.split_once('e').expect("a finite number has an exponent");
            (mantissa.to_owned(), exponent.parse::<isize>().expect("an exponent is a number"))
        };
        let text = match self.letter.to_ascii_lowercase() {
            _ if !size.is_finite() => size.to_string().to_lowercase(),
            'f' => format!("{size:.precision$}"),
            'e' => {
                let (mantissa, exponent) = scientific(precision);
                format!("{mantissa}e{exponent:+03}")
            }
            _ => {
                let decimals = precision.saturating_sub(1);
                let (mantissa, exponent) = scientific(decimals);
                match decimals.checked_add_signed(-exponent).filter(|_| exponent >= -4) {
                    Some(decimals) => without_trailing_zeros(&format!("{size:.decimals$}")).into(),
                    None => format!("{}e{exponent:+03}", without_trailing_zeros(&mantissa)),
                }
            }
        };
        self.finish(value.is_sign_negative(), &text, size.is_finite())
    }

    fn finish(&self, is_negative: bool, digits: &str, may_have_zeros: bool) -> String {
        let (sign, width) = (if is_negative { "-" } else { "" }, self.width);
        let filled = if self.pads_with_zeros && may_have_zeros { width.saturating_sub(sign.len()) } else { 0 };
        let text = format!("{:>width$}", format!("{sign}{digits:0>filled$}"));
        if self.letter.is_ascii_uppercase() { text.to_uppercase() } else { text }
    }
}

fn without_trailing_zeros(number: &str) -> &str {
    if number.contains('.') { number.trim_end_matches('0').trim_end_matches('.') } else { number }
}
