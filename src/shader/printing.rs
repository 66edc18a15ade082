//! The host's half of `debugPrintf`. naga has already matched each format to its arguments.

use sprintf::Printf;

use super::reflect::Scalar;
use crate::error::{Result, ensure};

pub(super) const MAX_ARGUMENTS: u32 = 32;

/// One call of `debugPrintf`.
pub(super) struct Line {
    format: String,
    /// As they are stored, which for `f16` is as `f32`.
    arguments: Vec<Scalar>,
}

pub(super) fn check(format: &str, arguments: usize) -> Result<()> {
    ensure!(
        arguments <= MAX_ARGUMENTS as usize,
        Shader,
        "debugPrintf(\"{format}\") has {arguments} values; the limit is {MAX_ARGUMENTS}"
    );
    let is_number = |symbol: char| symbol.is_ascii_digit() || symbol == '.';
    let sizes = format
        .split("%%")
        .flat_map(|part| part.split('%').skip(1))
        .filter_map(|rest| rest.split(|symbol| !is_number(symbol)).next());
    let is_modest = sizes.flat_map(|sizes| sizes.split('.')).all(|digits| digits.len() <= 2);
    ensure!(is_modest, Shader, "debugPrintf(\"{format}\") has a width or precision of more than two digits");
    Ok(())
}

impl Line {
    /// `literal` is the text between the quotes.
    pub fn new(literal: &str, arguments: Vec<Scalar>) -> Self {
        let mut symbols = literal.chars();
        let unescaped = std::iter::from_fn(|| {
            Some(match symbols.next()? {
                '\\' => match symbols.clone().next() {
                    Some(escaped @ ('n' | 't' | '"' | '\\')) => {
                        symbols.next();
                        [('n', '\n'), ('t', '\t')]
                            .into_iter()
                            .find(|pair| pair.0 == escaped)
                            .map_or(escaped, |pair| pair.1)
                    }
                    _ => '\\',
                },
                plain => plain,
            })
        });
        let format: String = unescaped.collect();
        // Each call is a line already, but C habits end it with a break.
        Self { format: format.strip_suffix('\n').unwrap_or(&format).into(), arguments }
    }

    pub fn words(&self) -> u32 {
        self.arguments.iter().map(|scalar| scalar.size() / 4).sum()
    }

    pub fn format(&self, mut words: &[u32]) -> String {
        let decode = |scalar: &Scalar| -> Box<dyn Printf> {
            let own = words.split_off(..scalar.size() as usize / 4).expect("a record holds its arguments");
            let bits = own.iter().rev().fold(0, |bits, &word| bits << 32 | u64::from(word));
            match scalar {
                Scalar::F32 => Box::new(f64::from(f32::from_bits(own[0]))),
                Scalar::F64 => Box::new(f64::from_bits(bits)),
                Scalar::I32 => Box::new(own[0].cast_signed()),
                Scalar::I64 => Box::new(bits.cast_signed()),
                _ => Box::new(bits),
            }
        };
        let values: Vec<_> = self.arguments.iter().map(decode).collect();
        let values: Vec<&dyn Printf> = values.iter().map(|value| &**value).collect();
        sprintf::vsprintf(&self.format, &values).unwrap_or_else(|cause| format!("{} [{cause}]", self.format))
    }
}
