//! An index loses its guard only if it cannot stray, in generated kernels that index close to the edge.

use emcompute::{Arg, Kernel};

use crate::common::{Random, assert_same, each_device, seeds};

const LENGTH: usize = 16;
const INVOCATIONS: usize = 64;
/// Ends every loop, whatever its body does to the counter.
const FUEL: u32 = 60;

/// Each starts with a variable, so that none is folded, or refused, while it is compiled.
enum Expression {
    Variable(usize),
    Number(u32),
    Binary(Box<Self>, &'static str, Box<Self>),
}

struct Condition(usize, &'static str, Expression);

enum Statement {
    /// Adds to the invocation's own row, directly or through a helper.
    Mark(Expression, bool),
    Assign(usize, Expression),
    AddThroughPointer(usize),
    If(Condition, Vec<Self>, Vec<Self>),
    Switch(usize, Vec<Self>, Vec<Self>),
    /// Steps the condition's variable up or down.
    For(Condition, u32, Vec<Self>),
    Break,
    Continue,
}

fn expression(random: &mut Random, depth: u32) -> Expression {
    if depth == 0 || random.one_in(3) {
        return Expression::Variable(random.below(4));
    }
    let operator = random.pick(&["+", "+", "-", "*", "/", "%", "&", "<<", ">>", "min"]);
    let right = match operator {
        "<<" | ">>" => Expression::Number(random.pick(&[1, 2, 28])),
        _ if random.one_in(3) => expression(random, depth - 1),
        _ => Expression::Number(random.pick(&[1, 1, 2, 3, 8, 15, 16, 17])),
    };
    Expression::Binary(expression(random, depth - 1).into(), operator, right.into())
}

fn value(random: &mut Random) -> Expression {
    if random.one_in(3) { expression(random, 2) } else { Expression::Number(random.pick(&[0, 1, 8, 14, 15, 16, 17])) }
}

fn block(random: &mut Random, depth: u32, in_loop: bool) -> Vec<Statement> {
    let mut statements = Vec::new();
    for _ in 0..2 + random.below(2) {
        let (variable, kind) = (random.below(3), random.below(6));
        let condition = Condition(variable, random.pick(&["<", "<", "<=", ">", ">="]), value(random));
        let mut inner = |in_loop| {
            let mut inner = block(random, depth - 1, in_loop);
            inner.insert(random.below(2), Statement::Mark(Expression::Variable(variable), false));
            inner
        };
        statements.push(match (depth, kind) {
            (1.., 0) => Statement::If(condition, inner(in_loop), inner(in_loop)),
            (1.., 1) => Statement::Switch(variable, inner(in_loop), inner(in_loop)),
            (1.., 2 | 3) => {
                let step = if condition.1.starts_with('<') { 1 } else { u32::MAX };
                Statement::For(condition, step, inner(true))
            }
            _ => match random.below(8) {
                0 => Statement::AddThroughPointer(2),
                1 if in_loop => Statement::If(condition, vec![Statement::Break], Vec::new()),
                2 if in_loop => Statement::If(condition, vec![Statement::Continue], Vec::new()),
                3 | 4 => Statement::Assign(variable, value(random)),
                _ => Statement::Mark(expression(random, 2), random.one_in(4)),
            },
        });
    }
    statements
}

impl Expression {
    fn text(&self) -> String {
        match self {
            Self::Variable(3) => "T(lane.x)".into(),
            Self::Variable(variable) => format!("v{variable}"),
            Self::Number(number) => number.to_string(),
            Self::Binary(left, "min", right) => format!("min({}, {})", left.text(), right.text()),
            Self::Binary(left, operator, right) => format!("({} {operator} {})", left.text(), right.text()),
        }
    }
}

impl Condition {
    fn text(&self) -> String {
        format!("(v{}) {} ({})", self.0, self.1, self.2.text())
    }
}

fn text(block: &[Statement]) -> String {
    let lines = block.iter().map(|statement| match statement {
        Statement::Mark(index, false) => format!("rows[id.x][{}] += 1u;", index.text()),
        Statement::Mark(index, true) => format!("mark(id.x, {});", index.text()),
        Statement::Assign(variable, value) => format!("v{variable} = {};", value.text()),
        Statement::AddThroughPointer(variable) => format!("add(&v{variable});"),
        Statement::If(condition, held, failed) => {
            format!("if {} {{\n{}}} else {{\n{}}}", condition.text(), text(held), text(failed))
        }
        Statement::Switch(variable, some, rest) => {
            format!("switch v{variable} {{ case 0, 1, 15 {{\n{}}} default {{\n{}}} }}", text(some), text(rest))
        }
        Statement::For(condition, step, body) => format!(
            "for (; {}; v{}{}) {{ if fuel == 0u {{ break; }} fuel--;\n{}}}",
            condition.text(),
            condition.0,
            if *step == 1 { "++" } else { "--" },
            text(body)
        ),
        Statement::Break => "break;".into(),
        Statement::Continue => "continue;".into(),
    });
    lines.map(|line| line + "\n").collect()
}

struct Invocation {
    is_signed: bool,
    /// The last is the lane.
    variables: [u32; 4],
    fuel: u32,
    row: [u32; LENGTH],
}

#[derive(PartialEq)]
enum Exit {
    End,
    Break,
    Continue,
}

impl Invocation {
    fn evaluate(&self, expression: &Expression) -> i64 {
        let bits = match expression {
            Expression::Variable(variable) => self.variables[*variable],
            Expression::Number(number) => *number,
            Expression::Binary(left, operator, right) => {
                let (left, right) = (self.evaluate(left), self.evaluate(right));
                (match *operator {
                    "+" => left + right,
                    "-" => left - right,
                    "*" => left.wrapping_mul(right),
                    "/" => left.checked_div(right).unwrap_or(left),
                    "%" => left.checked_rem(right).unwrap_or(0),
                    "&" => left & right,
                    "<<" => left << right,
                    ">>" => left >> right,
                    _ => left.min(right),
                }) as u32
            }
        };
        if self.is_signed { bits.cast_signed().into() } else { bits.into() }
    }

    fn holds(&self, Condition(variable, operator, bound): &Condition) -> bool {
        let (left, right) = (self.evaluate(&Expression::Variable(*variable)), self.evaluate(bound));
        (operator.contains('<') && left < right)
            || (operator.contains('>') && left > right)
            || (operator.contains('=') && left == right)
    }

    fn add(&mut self, variable: usize, amount: u32) {
        self.variables[variable] = self.variables[variable].wrapping_add(amount);
    }

    fn run(&mut self, block: &[Statement]) -> Exit {
        block.iter().map(|statement| self.step(statement)).find(|exit| *exit != Exit::End).unwrap_or(Exit::End)
    }

    fn step(&mut self, statement: &Statement) -> Exit {
        match statement {
            Statement::Mark(index, _) => {
                let index = self.evaluate(index) as usize;
                if let Some(element) = self.row.get_mut(index) {
                    *element += 1;
                }
            }
            Statement::Assign(variable, value) => self.variables[*variable] = self.evaluate(value) as u32,
            Statement::AddThroughPointer(variable) => self.add(*variable, 9),
            Statement::If(condition, held, failed) => {
                return self.run(if self.holds(condition) { held } else { failed });
            }
            Statement::Switch(variable, some, rest) => {
                if self.run(if [0, 1, 15].contains(&self.variables[*variable]) { some } else { rest }) == Exit::Continue
                {
                    return Exit::Continue;
                }
            }
            Statement::For(condition, step, body) => {
                while self.holds(condition) && self.fuel > 0 {
                    self.fuel -= 1;
                    if self.run(body) == Exit::Break {
                        break;
                    }
                    self.add(condition.0, *step);
                }
            }
            Statement::Break => return Exit::Break,
            Statement::Continue => return Exit::Continue,
        }
        Exit::End
    }
}

/// A write past a row is dropped by its guard alone: without one it lands in the next row.
#[test]
fn generated_indices_stay_in_their_row() {
    each_device(|device| {
        for seed in seeds(20) {
            let (body, is_signed) = (block(&mut Random(seed), 2, false), seed % 2 == 1);
            let source = format!(
                "alias T = {};
                 @group(0) @binding(0) var<storage, read_write> rows: array<array<u32, {LENGTH}>>;
                 fn mark(row: u32, index: T) {{ rows[row][index] += 1u; }}
                 fn add(value: ptr<function, T>) {{ *value += 9; }}
                 @compute @workgroup_size(16)
                 fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_id) lane: vec3u) {{
                     var v0: T; var v1 = T(lane.x); var v2 = T(id.x) - 20; var fuel = {FUEL}u;
                     {} rows[id.x][0] += fuel;
                 }}",
                if is_signed { "i32" } else { "u32" },
                text(&body)
            );
            let expected: [_; INVOCATIONS] = std::array::from_fn(|id| {
                let (id, lane) = (id as u32, id as u32 % 16);
                let variables = [0, lane, id.wrapping_sub(20), lane];
                let mut invocation = Invocation { is_signed, variables, fuel: FUEL, row: [0; LENGTH] };
                invocation.run(&body);
                invocation.row[0] += invocation.fuel;
                invocation.row
            });
            let mut rows = [[0_u32; LENGTH]; INVOCATIONS];
            let kernel = Kernel::new(device, &source).unwrap_or_else(|error| panic!("{error}\n{source}"));
            kernel.launch(INVOCATIONS as u32, &[Arg::in_out("rows", &mut rows)]).unwrap();
            assert_same(&rows, &expected, format_args!("seed {seed}\n{source}"));
        }
    });
}
