//! Writes the kernel of a pass.
//!
//! Stage `s` has the functions `load{s}`, `compute{s}` and `store{s}`, and `main` calls them for each of a
//! lane's butterflies. There are no loops, and every index into registers is a constant.

use std::fmt::Write;

use super::butterflies::{self, array};
use super::exchange::Exchange;
use super::plan::{Design, Reading};
use super::stages::{Room, Schedule, Stage, Work};
use super::{ends, tables};

const TABLES: &str = "@group(0) @binding(3) var<storage, read> twiddles: array<Complex>;
// The spectrum that Bluestein's method multiplies by, and then its chirp.
@group(0) @binding(4) var<storage, read> chirps: array<Complex>;
";

struct Generator<'a> {
    design: &'a Design,
    schedule: Schedule,
    /// The one after each stage but the last.
    exchanges: Vec<Exchange>,
}

pub(super) fn pass(design: &Design, room: Room, is_fused: bool) -> String {
    let schedule = Schedule::new(design, room);
    let pairs = schedule.stages.iter().zip(&schedule.stages[1..]);
    let exchanges = pairs.map(|(from, to)| Exchange::new(&schedule, [from, to], room)).collect();
    let generator = Generator { design, exchanges, schedule };

    let Schedule { stages, lines, .. } = &generator.schedule;
    let cells = generator.exchanges.iter().map(|exchange| exchange.pitch * lines).max().unwrap_or(1);
    let mut text = [
        butterflies::preamble(design.real),
        butterflies::progression(stages[0].radix),
        butterflies::transforms(stages.iter().map(|stage| stage.radix)),
        ends::lines(design),
        ends::reading(design, is_fused),
        ends::writing(design),
        format!("{TABLES}var<workgroup> cells: array<Real, {cells}>;\n"),
    ]
    .concat();
    let mut table_start = 0;
    for (number, stage) in stages.iter().enumerate() {
        text += &if number == 0 { generator.read(stage) } else { generator.load(number, stage) };
        text += &generator.compute(number, stage, table_start);
        text +=
            &if number + 1 == stages.len() { generator.write(number, stage) } else { generator.store(number, stage) };
        table_start += tables::twiddles_of(stage).count() as u32;
    }
    text + &generator.main()
}

impl Generator<'_> {
    /// Declares the line in the workgroup, and the butterfly in the line, of the lane's butterfly `#`. Spare lanes
    /// repeat the last one. They are plain numbers, so that indices made from them can be proved to be in range.
    fn place(&self, stage: &Stage) -> String {
        let (Stage { span, .. }, Schedule { lines, lanes, .. }) = (stage, &self.schedule);
        let count = lines * span;
        let id = if count.is_multiple_of(*lanes) { "(@)".to_owned() } else { format!("min(@, {}u)", count - 1) };
        match stage.is_along_lines {
            true => format!("let row# = {id} / {span}u; let at# = {id} % {span}u;"),
            false => format!("let row# = {id} % {lines}u; let at# = {id} / {lines}u;"),
        }
    }

    /// The first stage's inputs, from device memory.
    fn read(&self, &Stage { radix, span, .. }: &Stage) -> String {
        let Design { follows, reading, length, .. } = *self.design;
        let turns = match (follows, reading) {
            (true, _) => {
                let circle = format!("Circle(parameters.done * {length}u, parameters.pass_angle)");
                format!("roots{radix}(line.turn * at, line.turn * {span}u, {circle})")
            }
            (_, Reading::Folded) => format!("roots{radix}(position, step, half_steps())"),
            _ => format!("array<Complex, {radix}>()"),
        };
        let values = array(radix, |index| {
            let value = format!("read_at(line.input, position + {index}u * step, turns[{index}])");
            if follows { format!("times({value}, turns[{index}])") } else { value }
        });
        format!(
            "fn load0(first_line: u32, row: u32, at: u32) -> array<Complex, {radix}> {{
    let line = line_at(first_line + row);
    let position = line.input_position + at * parts();
    let step = {span}u * parts();
    let turns = {turns};
    return {values};
}}\n"
        )
    }

    /// A later stage's inputs, from workgroup memory: one turn's, and then those of all turns put together.
    fn load(&self, number: usize, &Stage { radix, span, work, .. }: &Stage) -> String {
        let (exchange, length) = (self.exchanges[number - 1], self.design.length);
        let (Exchange { pitch, block, padding }, pieces) = (exchange, self.schedule.pieces);
        let count = radix / pieces;
        let values = match work {
            Work::Unfold => format!("array(cells[first], cells[row * {pitch}u + ({length}u - at) % {length}u])"),
            _ => array(count, |index| format!("cells[first + {}u]", exchange.cell(index * span))),
        };
        let joined = array(radix, |index| {
            let (piece, index) = (index / count, index % count);
            format!("Complex(turn{piece}[{index}], turn{}[{index}])", pieces + piece)
        });
        let turns = Vec::from_iter((0..2 * pieces).map(|turn| format!("turn{turn}: array<Real, {count}>"))).join(", ");
        format!(
            "fn load{number}(row: u32, at: u32) -> array<Real, {count}> {{
    let first = row * {pitch}u + at + at / {block}u * {padding}u;
    return {values};
}}
fn join{number}({turns}) -> array<Complex, {radix}> {{ return {joined}; }}\n"
        )
    }

    fn compute(&self, number: usize, stage: &Stage, table_start: u32) -> String {
        let Stage { radix, done, span, work, .. } = *stage;
        let mut body = String::new();
        let mut inputs = "x".to_owned();
        if work != Work::Unfold && done > 1 {
            let mut stored = 0;
            for power in 1..radix {
                let twiddle = if tables::is_stored(power) {
                    stored += 1;
                    format!("twiddles[{}u + at % {done}u]", table_start + (stored - 1) * done)
                } else {
                    format!("times(w{}, w{})", power / 4 * 4, power % 4)
                };
                let _ = writeln!(body, "    let w{power} = {twiddle};");
            }
            inputs =
                array(radix, |index| if index == 0 { "x[0]".into() } else { format!("times(x[{index}], w{index})") });
        }
        let result = match work {
            Work::Transform => format!("transform{radix}({inputs})"),
            Work::Unfold => format!("unfold(x[0], x[1], twiddles[{table_start}u + at])"),
            Work::Convolve => {
                let _ = writeln!(body, "    let y = transform{radix}({inputs});");
                let _ = writeln!(body, "    let first = line_at(first_line + row).input_position + at * parts();");
                let product =
                    |index| format!("conjugate(times(y[{index}], chirps[first + {}u * parts()]))", index * span);
                format!("transform{radix}({})", array(radix, product))
            }
        };
        let values = format!("array<Complex, {radix}>");
        format!(
            "fn compute{number}(first_line: u32, row: u32, at: u32, x: {values}) -> {values} {{\n{body}    return {result};\n}}\n"
        )
    }

    /// An earlier stage's outputs, to workgroup memory. All of a butterfly's are in one piece of the line.
    fn store(&self, number: usize, stage: &Stage) -> String {
        let (Exchange { pitch, block, padding }, pieces) = (self.exchanges[number], self.schedule.pieces);
        let (radix, step, in_piece) = (stage.radix, stage.output_step(), stage.span / pieces);
        let mut text = format!(
            "fn store{number}(row: u32, at: u32, y: array<Complex, {radix}>, turn: u32) {{
    if {pieces}u > 1u && at / {in_piece}u != turn % {pieces}u {{ return; }}
    let butterfly = at % {in_piece}u;
    let first = row * {pitch}u + butterfly / {step}u * {}u + butterfly % {step}u;
    let is_real = turn < {pieces}u;\n",
            block + padding
        );
        for index in 0..radix {
            let _ =
                writeln!(text, "    cells[first + {}u] = select(y[{index}].y, y[{index}].x, is_real);", index * step);
        }
        text + "}\n"
    }

    /// The last stage's outputs, to device memory.
    fn write(&self, number: usize, &Stage { radix, span, work, .. }: &Stage) -> String {
        let mut text = format!(
            "fn store{number}(first_line: u32, row: u32, at: u32, y: array<Complex, {radix}>) {{
    if row >= parameters.lines - first_line {{ return; }}
    let line = line_at(first_line + row);\n"
        );
        for index in 0..radix {
            let position = match (work, index) {
                (Work::Unfold, 1) => format!("{}u - at", self.design.length),
                _ => format!("line.output_position + (at + {}u) * line.output_step", index * span),
            };
            let _ = writeln!(text, "    write_at(line.output, {position}, y[{index}]);");
        }
        text + "}\n"
    }

    fn main(&self) -> String {
        let Schedule { stages, lines, lanes, pieces } = &self.schedule;
        let mut text = format!(
            "@compute @workgroup_size({lanes})
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {{
    let first_line = group.x * {lines}u;\n"
        );
        // Writes a statement for each of a lane's butterflies in a stage, with `#` for its suffix and `@` for its number.
        let each = |number: usize, is_store: bool, statement: &str| -> String {
            let count = lines * stages[number].span;
            let rounds = (0..self.schedule.rounds(&stages[number])).map(|round| {
                let (statement, left) = (statement.replace('#', &format!("{number}_{round}")), count - round * lanes);
                let statement = statement.replace('@', &format!("lane + {}u", round * lanes));
                if is_store && left < *lanes {
                    format!("    if lane < {left}u {{ {statement} }}\n")
                } else {
                    format!("    {statement}\n")
                }
            });
            rounds.collect()
        };
        const BARRIER: &str = "    workgroupBarrier();\n";
        for (number, stage) in stages.iter().enumerate() {
            text += &each(number, false, &self.place(stage));
            if let Some(before) = number.checked_sub(1) {
                for turn in 0..2 * pieces {
                    text += if before > 0 || turn > 0 { BARRIER } else { "" };
                    text += &(each(before, true, &format!("store{before}(row#, at#, y#, {turn}u);")) + BARRIER);
                    text += &each(number, false, &format!("let turn#_{turn} = load{number}(row#, at#);"));
                }
                let turns = Vec::from_iter((0..2 * pieces).map(|turn| format!("turn#_{turn}"))).join(", ");
                text += &each(number, false, &format!("let x# = join{number}({turns});"));
            } else {
                text += &each(number, false, "let x# = load0(first_line, row#, at#);");
            }
            text += &each(number, false, &format!("let y# = compute{number}(first_line, row#, at#, x#);"));
        }
        let last = stages.len() - 1;
        text + &each(last, true, &format!("store{last}(first_line, row#, at#, y#);")) + "}\n"
    }
}
