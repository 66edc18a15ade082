//! Gets calls of built-in functions on `f64` past naga's parser.
//!
//! It has no `exp`, `sin` and the like for that type, and fails on any function whose arguments are `f64` constants. Each
//! such name is replaced by one of the same length, so that every position stays.

use std::fmt::Write;

use foldhash::{HashMap, HashSet};
use naga::{MathFunction as F, Module};

use super::f64_calls::{self, BuiltIn};
use crate::shader::front::diagnostic::Diagnostic;
use crate::shader::front::lexing::tokens;

/// What the library has for `f64` and naga lacks.
#[rustfmt::skip]
const MISSING: [BuiltIn; 20] = [
    ("acos", F::Acos), ("acosh", F::Acosh), ("asin", F::Asin), ("asinh", F::Asinh), ("atan", F::Atan),
    ("atan2", F::Atan2), ("atanh", F::Atanh), ("cos", F::Cos), ("cosh", F::Cosh), ("degrees", F::Degrees),
    ("exp", F::Exp), ("exp2", F::Exp2), ("log", F::Log), ("log2", F::Log2), ("pow", F::Pow), ("radians", F::Radians),
    ("sin", F::Sin), ("sinh", F::Sinh), ("tan", F::Tan), ("tanh", F::Tanh),
];

/// What naga has for `f64`, but not for constants.
#[rustfmt::skip]
const UNEVALUATED: [BuiltIn; 15] = [
    ("abs", F::Abs), ("ceil", F::Ceil), ("clamp", F::Clamp), ("floor", F::Floor), ("fma", F::Fma), ("fract", F::Fract),
    ("inverseSqrt", F::InverseSqrt), ("max", F::Max), ("min", F::Min), ("round", F::Round), ("saturate", F::Saturate),
    ("sign", F::Sign), ("sqrt", F::Sqrt), ("step", F::Step), ("trunc", F::Trunc),
];

const TYPES: [&str; 4] = ["f64", "vec2<f64>", "vec3<f64>", "vec4<f64>"];

/// The letters from here on take three bytes, as the shortest names do, and no one uses them in a name.
const FIRST_WRAPPER: u32 = 0xa000;

/// Text that `parse` takes as it is costs nothing more.
///
/// Calls that cannot be constant are all replaced at once, by built-in functions that take any float. The parser finds
/// the others one by one, and each then calls a wrapper that is declared for its type.
pub(in crate::shader) fn parse(
    text: &str,
    parse: impl Fn(&str) -> Result<Module, Diagnostic>,
) -> Result<Module, Diagnostic> {
    match parse(text) {
        Err(problem) if refused_call(&problem, text).is_some() => {}
        outcome => return outcome,
    }
    let tokens = Vec::from_iter(tokens(text));
    let mut edits = Edits { text: text.to_owned(), names: Names::declared(&tokens), ..Edits::default() };
    for (at, built_in) in edits.names.run_time_calls(&tokens) {
        edits.stand_in(at, built_in);
    }
    let mut module = loop {
        match parse(&edits.text) {
            Ok(module) => break module,
            Err(problem) => edits.mend(problem, text)?,
        }
    };
    let empty = edits.wrappers.iter().enumerate().filter(|(_, (built_in, _))| MISSING.contains(built_in));
    let empty = empty.map(|(number, &(built_in, _))| (wrapper_name(number), built_in)).collect();
    f64_calls::link(&mut module, &edits.stand_ins, &empty);
    Ok(module)
}

/// The text so far. Calls are known by their byte offsets.
#[derive(Default)]
struct Edits<'a> {
    text: String,
    names: Names<'a>,
    stand_ins: HashMap<usize, BuiltIn>,
    /// Calls that were renamed only to learn their type, each with its problem before that.
    probed: HashMap<usize, Diagnostic>,
    wrapped: HashMap<usize, BuiltIn>,
    /// Each with its type.
    wrappers: Vec<(BuiltIn, &'static str)>,
}

impl Edits<'_> {
    fn rename(&mut self, at: usize, (old, _): BuiltIn, new: &str) {
        self.text.replace_range(at..at + old.len(), &format!("{new}{}", " ".repeat(old.len() - new.len())));
    }

    /// Fails if the kernel has its own use for the name of every function that could stand in.
    fn stand_in(&mut self, at: usize, built_in: BuiltIn) -> bool {
        let candidates: &[&str] = if built_in.1.argument_count() == 1 { &["abs"] } else { &["min", "max"] };
        let Some(name) = candidates.iter().find(|name| !self.names.has(name)) else { return false };
        self.rename(at, built_in, name);
        self.stand_ins.insert(at, built_in);
        true
    }

    fn wrap(&mut self, at: usize, built_in: BuiltIn, ty: &'static str) {
        let number = self.wrappers.iter().position(|&known| known == (built_in, ty)).unwrap_or_else(|| {
            declare(&mut self.text, &wrapper_name(self.wrappers.len()), built_in, ty);
            self.wrappers.push((built_in, ty));
            self.wrappers.len() - 1
        });
        self.rename(at, built_in, &wrapper_name(number));
        self.wrapped.insert(at, built_in);
    }

    /// Edits the call that the parser has refused, or gives the problem in terms of the `original` text.
    fn mend(&mut self, problem: Diagnostic, original: &str) -> Result<(), Diagnostic> {
        let Some((place, _)) = problem.labels.first() else { return Err(problem) };
        let at = place.start;
        if let Some((name, _)) = self.stand_ins.get(&at) {
            let message = format!("`{name}` has arguments of the wrong number or type; it takes floats of one type");
            return Err(Diagnostic::at(Some(place.clone()), message));
        }
        if let Some((name, _)) = self.wrapped.get(&at) {
            let message = format!(
                "`{name}` of an f64 needs arguments of one type, and cannot be part of a constant expression; use \
                 `let`, or numbers with no type or suffix, which are as precise"
            );
            return Err(Diagnostic::at(Some(place.clone()), message));
        }
        let Some((built_in, refusal)) = refused_call(&problem, original) else {
            return Err(self.probed.remove(&at).unwrap_or(problem));
        };
        // The parser names the type when it refuses one of these.
        let probe = MISSING.iter().find(|(name, function)| {
            name.len() == 3 && function.argument_count() == built_in.1.argument_count() && !self.names.has(name)
        });
        match (refusal, probe) {
            (Refusal::Type(ty), _) => self.wrap(at, built_in, ty),
            (Refusal::Constant, Some((probe, _))) if !self.probed.contains_key(&at) => {
                self.rename(at, built_in, probe);
                self.probed.insert(at, problem);
            }
            (Refusal::Variable, _) if self.stand_in(at, built_in) => {}
            (Refusal::Constant | Refusal::Variable, _) => self.wrap(at, built_in, TYPES[0]),
        }
        Ok(())
    }
}

fn wrapper_name(number: usize) -> String {
    char::from_u32(FIRST_WRAPPER + number as u32).expect("there are letters enough").into()
}

fn declare(text: &mut String, name: &str, built_in: BuiltIn, ty: &str) {
    let arguments = &["a", "b", "c"][..built_in.1.argument_count()];
    let parameters = String::from_iter(arguments.iter().map(|argument| format!("{argument}: {ty}, ")));
    let call = format!("return {}({});", built_in.0, arguments.join(", "));
    let _ = write!(
        text,
        "\nfn {name}({parameters}) -> {ty} {{ {} }}",
        if MISSING.contains(&built_in) { "" } else { &call }
    );
}

/// What the parser says of a call's arguments.
enum Refusal {
    Type(&'static str),
    /// They are constants, of a type that it does not name.
    Constant,
    /// One is a local `var`, whose type it does not name.
    Variable,
}

/// The function of a call that the parser may have refused for being on `f64`.
fn refused_call(problem: &Diagnostic, text: &str) -> Option<(BuiltIn, Refusal)> {
    let (_, name) = tokens(text.get(problem.labels.first()?.0.start..)?).next()?;
    let built_in = *MISSING.iter().chain(&UNEVALUATED).find(|built_in| built_in.0 == name)?;
    let refusal = match problem.labels.get(1) {
        _ if problem.message == "Cannot apply math function to type" => Refusal::Constant,
        _ if !problem.message.starts_with("wrong type passed as argument") => return None,
        Some((_, label)) => Refusal::Type(TYPES.into_iter().find(|ty| label.ends_with(&format!("`{ty}`")))?),
        None if MISSING.contains(&built_in) => Refusal::Variable,
        None => return None,
    };
    Some((built_in, refusal))
}

/// The names that a kernel declares, in any scope.
#[derive(Default)]
struct Names<'a> {
    /// With parameters and members.
    variables: HashSet<&'a str>,
    functions: HashSet<&'a str>,
    /// What a constant expression may hold.
    others: HashSet<&'a str>,
}

/// What a pair of brackets holds.
#[derive(Clone, Copy, Default)]
struct Contents {
    variable: bool,
    /// The parser may drop the operand after a `&&` or a `||`.
    logic: bool,
}

impl<'a> Names<'a> {
    fn declared(tokens: &[(usize, &'a str)]) -> Self {
        let mut this = Self::default();
        for window in tokens.windows(3) {
            match (window[0].1, window[1].1, window[2].1) {
                ("const" | "override" | "alias" | "struct", name, _) => this.others.insert(name),
                ("fn", name, _) => this.functions.insert(name),
                ("let" | "var", name, "=") => this.variables.insert(name),
                ("let" | "var" | "(" | ")" | "," | "{" | ">", name, ":") => this.variables.insert(name),
                _ => false,
            };
        }
        // A `case` may list a number before its colon.
        this.variables.retain(|name| !name.starts_with(|first: char| first.is_ascii_digit()));
        this
    }

    fn has(&self, name: &str) -> bool {
        [&self.variables, &self.functions, &self.others].iter().any(|names| names.contains(name))
    }

    /// The calls of [`MISSING`] functions that are sure not to be constant, so that the parser does not evaluate the
    /// function that stands in for each.
    fn run_time_calls(&self, tokens: &[(usize, &str)]) -> Vec<(usize, BuiltIn)> {
        let (mut calls, mut enclosing, mut contents) = (Vec::new(), Vec::new(), Contents::default());
        for window in tokens.windows(3) {
            match (window[0].1, window[1].1, window[2].1) {
                (_, "(", _) => enclosing.push((window[0], std::mem::take(&mut contents))),
                (_, ")", _) => {
                    let Some(((at, name), outer)) = enclosing.pop() else { continue };
                    let is_own = self.functions.contains(name) || self.others.contains(name);
                    if contents.variable && !contents.logic && !is_own {
                        calls
                            .extend(MISSING.iter().find(|built_in| built_in.0 == name).map(|&built_in| (at, built_in)));
                    }
                    contents.variable |= outer.variable;
                    contents.logic |= outer.logic;
                }
                ("&", "&", _) | ("|", "|", _) => contents.logic = true,
                (".", ..) | (.., "<") => {}
                (_, name, "(") => contents.variable |= self.functions.contains(name),
                (_, name, _) => contents.variable |= self.variables.contains(name) && !self.others.contains(name),
            }
        }
        calls
    }
}
