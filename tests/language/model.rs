//! A small language of kernels, written out as WGSL and run on the CPU.
//!
//! Each invocation has a value `v` of its own, which it stores to `x` whenever it changes.

use std::fmt::Write;

pub const LANES: usize = 24;

#[derive(Clone, Copy)]
pub enum Condition {
    /// `v` modulo the first number is below the second.
    Own(u32, u32),
    /// The same of a number that the whole workgroup shares.
    Shared(u32, u32),
    /// Two of `Own`, joined by `&&` or else by `||`.
    Both(bool, u32, u32),
}

#[derive(Clone)]
pub enum Statement {
    Mix(u32),
    /// Each invocation adds what the one so many lanes on has last published.
    Exchange(u32),
    /// Each adds what the first has last published, by `workgroupUniformLoad`.
    Broadcast,
    If(Condition, Block, Block),
    /// On `v` or the shared number, modulo the number of cases. The first is the default.
    Switch(bool, Vec<Block>),
    /// Goes round so many times, and once more in every other workgroup if the flag is set.
    Loop(u32, bool, Block),
    Braces(Block),
    Call(usize),
    Break,
    Continue,
    Return,
}

pub type Block = Vec<Statement>;

/// Functions call only earlier ones, and the last is the entry point's body.
pub struct Program(pub Vec<Block>);

impl Condition {
    fn wgsl(self, shared: &str) -> String {
        match self {
            Self::Own(modulus, bound) => format!("v % {modulus}u < {bound}u"),
            Self::Shared(modulus, bound) => format!("({shared}) % {modulus}u < {bound}u"),
            Self::Both(and, first, second) => {
                format!("v % {first}u == 0u {} v % {second}u == 1u", if and { "&&" } else { "||" })
            }
        }
    }

    fn holds(self, v: u32, shared: u32) -> bool {
        match self {
            Self::Own(modulus, bound) => v % modulus < bound,
            Self::Shared(modulus, bound) => shared % modulus < bound,
            Self::Both(true, first, second) => v.is_multiple_of(first) && v % second == 1,
            Self::Both(false, first, second) => v.is_multiple_of(first) || v % second == 1,
        }
    }
}

/// `shared` sums the workgroup's id and the counters of the open loops. `exit` is the function's way out.
fn write(text: &mut String, block: &Block, shared: &str, exit: &str) -> std::fmt::Result {
    for statement in block {
        let name = format!("n{}", text.len());
        match statement {
            Statement::Mix(term) => writeln!(text, "v = v * 5u + {term}u; x[at] = v;")?,
            Statement::Exchange(distance) => writeln!(
                text,
                "let {name} = v; w[lane] = v; workgroupBarrier();
                 let {name}b = w[(lane + {distance}u) % {LANES}u]; workgroupBarrier(); v = {name} + {name}b; x[at] = v;"
            )?,
            Statement::Broadcast => writeln!(text, "w[lane] = v; v += workgroupUniformLoad(&w[0]); x[at] = v;")?,
            Statement::If(condition, accept, reject) => {
                writeln!(text, "if {} {{", condition.wgsl(shared))?;
                write(text, accept, shared, exit)?;
                text.push_str("} else {\n");
                write(text, reject, shared, exit)?;
                text.push_str("}\n");
            }
            Statement::Switch(own, cases) => {
                writeln!(text, "switch ({}) % {}u {{", if *own { "v" } else { shared }, cases.len())?;
                for (case, body) in cases.iter().enumerate() {
                    writeln!(
                        text,
                        "case {case}u, {} {{",
                        if case == 0 { "default".into() } else { format!("9{case}u") }
                    )?;
                    write(text, body, shared, exit)?;
                    text.push_str("}\n");
                }
                text.push_str("}\n");
            }
            Statement::Loop(rounds, varies, body) => {
                let end = format!("{rounds}u{}", if *varies { " + group % 2u" } else { "" });
                let tests_first = rounds % 2 == 0;
                match tests_first {
                    true => writeln!(text, "for (var {name} = 0u; {name} < {end}; {name}++) {{")?,
                    false => writeln!(text, "var {name} = 0u; loop {{")?,
                }
                write(text, body, &format!("{shared} + {name}"), exit)?;
                if !tests_first {
                    writeln!(text, "continuing {{ {name}++; break if {name} >= {end}; }}")?;
                }
                text.push_str("}\n");
            }
            Statement::Braces(body) => {
                text.push_str("{\n");
                write(text, body, shared, exit)?;
                text.push_str("}\n");
            }
            Statement::Call(function) => writeln!(text, "let {name} = f{function}(&v); v += {name}; x[at] = v;")?,
            Statement::Break => text.push_str("break;\n"),
            Statement::Continue => text.push_str("continue;\n"),
            Statement::Return => text.push_str(exit),
        }
    }
    Ok(())
}

/// Sets of lanes, as bits.
#[derive(Default)]
struct Exits {
    broke: u32,
    continued: u32,
}

struct Workgroup<'a> {
    program: &'a Program,
    id: u32,
    v: &'a mut [u32],
    published: [u32; LANES],
}

fn each(lanes: u32) -> impl Iterator<Item = usize> {
    (0..LANES).filter(move |lane| lanes >> lane & 1 == 1)
}

impl Workgroup<'_> {
    fn those(&self, lanes: u32, test: impl Fn(u32) -> bool) -> u32 {
        each(lanes).filter(|&lane| test(self.v[lane])).map(|lane| 1 << lane).sum()
    }

    fn change(&mut self, lanes: u32, change: impl Fn(usize, u32) -> u32) {
        each(lanes).for_each(|lane| self.v[lane] = change(lane, self.v[lane]));
    }

    /// Runs the lanes in step, and returns those that reach the end.
    fn run(&mut self, block: &Block, mut lanes: u32, shared: u32, exits: &mut Exits) -> u32 {
        for statement in block {
            match *statement {
                Statement::Mix(term) => self.change(lanes, |_, v| v.wrapping_mul(5).wrapping_add(term)),
                Statement::Exchange(_) | Statement::Broadcast => {
                    each(lanes).for_each(|lane| self.published[lane] = self.v[lane]);
                    let published = self.published;
                    self.change(lanes, |lane, v| match *statement {
                        Statement::Exchange(distance) => v.wrapping_add(published[(lane + distance as usize) % LANES]),
                        _ => v.wrapping_add(published[0]),
                    });
                }
                Statement::If(condition, ref accept, ref reject) => {
                    let taken = self.those(lanes, |v| condition.holds(v, shared));
                    lanes = self.run(accept, taken, shared, exits) | self.run(reject, lanes & !taken, shared, exits);
                }
                Statement::Switch(own, ref cases) => {
                    let case_of = |v: u32| if own { v } else { shared } as usize % cases.len();
                    let taken = Vec::from_iter((0..cases.len()).map(|case| self.those(lanes, |v| case_of(v) == case)));
                    let mut inner = Exits::default();
                    lanes =
                        cases.iter().zip(taken).map(|(body, taken)| self.run(body, taken, shared, &mut inner)).sum();
                    lanes |= inner.broke;
                    exits.continued |= inner.continued;
                }
                Statement::Loop(rounds, varies, ref body) => {
                    let mut inner = Exits::default();
                    for round in 0..rounds + u32::from(varies) * (self.id % 2) {
                        lanes =
                            self.run(body, lanes, shared + round, &mut inner) | std::mem::take(&mut inner.continued);
                    }
                    lanes |= inner.broke;
                }
                Statement::Braces(ref body) => lanes = self.run(body, lanes, shared, exits),
                Statement::Call(function) => {
                    let finished = self.run(&self.program.0[function], lanes, self.id, &mut Exits::default());
                    self.change(lanes, |lane, v| v.wrapping_add(if finished >> lane & 1 == 1 { 7 } else { v >> 3 }));
                }
                Statement::Break => exits.broke |= std::mem::take(&mut lanes),
                Statement::Continue => exits.continued |= std::mem::take(&mut lanes),
                Statement::Return => lanes = 0,
            }
        }
        lanes
    }
}

impl Program {
    pub fn wgsl(&self) -> String {
        let mut text = format!(
            "@group(0) @binding(0) var<storage, read_write> x: array<u32>; var<workgroup> w: array<u32, {LANES}>;
             var<private> at: u32; var<private> lane: u32; var<private> group: u32;\n"
        );
        let (main, helpers) = self.0.split_last().expect("there is an entry point");
        for (function, body) in helpers.iter().enumerate() {
            let mut inner = String::new();
            write(&mut inner, body, "group", "return v >> 3u;\n").unwrap();
            let inner = inner.replace('v', "(*p)").replace("(*p)ar", "var");
            writeln!(text, "fn f{function}(p: ptr<function, u32>) -> u32 {{\n{inner}return 7u; }}").unwrap();
        }
        text += &format!(
            "@compute @workgroup_size({LANES}) fn main(@builtin(global_invocation_id) id: vec3u) {{
             at = id.x; lane = at % {LANES}u; group = at / {LANES}u; var v = x[at];\n"
        );
        write(&mut text, main, "group", "return;\n").unwrap();
        text + "}"
    }

    /// What whole workgroups make of `x`.
    pub fn run(&self, x: &[u32]) -> Vec<u32> {
        let mut x = x.to_vec();
        for (id, v) in (0..).zip(x.chunks_mut(LANES)) {
            let mut workgroup = Workgroup { program: self, id, v, published: [0; LANES] };
            workgroup.run(self.0.last().unwrap(), (1 << LANES) - 1, id, &mut Exits::default());
        }
        x
    }
}
