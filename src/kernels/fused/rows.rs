//! The kernel for a program that reduces rows.
//!
//! A team of invocations has one row. It passes over the row once for each reduction that needs an earlier one's
//! result, and once more if it stores a value for each column. Later passes find the row in registers or in the
//! cache. The size of a team and where its members lie are numbers of the launch, so a few kernels suit every shape.

use smallvec::SmallVec;

use super::map::{lanes, unrolling};
use super::program::{Program, StepKind, Store, Value};
use super::space::{COLUMNS, ROWS};
use super::writer::{Scope, Writer, word};
use crate::Device;
use crate::error::Result;

/// This many workgroups keep a large GPU busy.
const ENOUGH_GROUPS: usize = 512;
/// Rows are split to make about this many, so that the last to finish hold the GPU up only briefly.
const SPLIT_GROUPS: usize = 4096;
/// A member's share of a row. With less, combining the members' results would take much of the time.
const USUAL_SHARE: usize = 32;
/// Up to this share, a second launch would cost more than it saves.
const SHORT_SHARE: usize = 64;
/// A member adds its elements one after another, so more would cost a float sum its accuracy.
const LONGEST_SHARE: usize = 1024;
/// So many neighbouring lanes should read neighbouring memory.
const NEIGHBOURS: usize = 32;
/// From this many elements on, a kernel that is unrolled further is worth its longer compilation.
const LARGE: usize = 1 << 18;

/// How a member goes through its share of a row.
#[derive(Clone, Copy, Hash)]
struct Walk {
    /// The elements that it takes at a time.
    run: usize,
    /// That is all of them, so it keeps their values from one pass to the next.
    keeps_values: bool,
}

impl Walk {
    fn choose(program: &Program, lanes: usize, length: usize, is_column_major: bool) -> Self {
        let (cost, needed) = (program.cost(COLUMNS), passes_needed(program));
        let stores_columns = |store: &Store| {
            program.address(store.index).is_some_and(|at| at.groups(&program.space.axes) >> COLUMNS & 1 == 1)
        };
        let passes = needed.iter().max().unwrap_or(&0) + usize::from(stores_columns(&program.stores[0]));
        let is_large = program.space.count(ROWS).saturating_mul(program.space.count(COLUMNS)) >= LARGE;
        let kept = if cost < 150 { 16 } else { 8 };
        // A smaller team would read too little at a time.
        if is_large && passes > 1 && !is_column_major && cost < 400 && (4 * kept + 1..=lanes * kept).contains(&length) {
            return Self { run: kept, keeps_values: true };
        }
        Self { run: if is_large && cost < 25 && length >= 256 { 8 } else { unrolling(cost) }, keeps_values: false }
    }
}

/// Whether neighbours in memory belong to different rows, given the strides from row to row and those along a row.
pub(crate) fn is_column_major(across: impl Iterator<Item = isize>, along: impl Iterator<Item = isize>) -> bool {
    shortest_step(across).zip(shortest_step(along)).is_some_and(|(across, along)| across < along)
}

fn shortest_step(strides: impl Iterator<Item = isize>) -> Option<usize> {
    strides.map(isize::unsigned_abs).filter(|&step| step > 0).min()
}

/// The invocations in a team.
fn team_size(lanes: usize, rows: usize, columns: usize, is_column_major: bool) -> usize {
    let for_share = |share: usize| columns.div_ceil(share).next_power_of_two().min(lanes);
    let (usual, largest) = (for_share(USUAL_SHARE), for_share(4));
    if is_column_major {
        (lanes / rows.next_power_of_two().min(2 * NEIGHBOURS)).clamp(1, largest)
    } else if rows * usual < ENOUGH_GROUPS * lanes {
        largest
    } else {
        usual.max(largest.min(NEIGHBOURS))
    }
}

/// Into how many parts each row should be split. The parts' results then need a reduction of their own.
pub(crate) fn parts_for(device: &Device, rows: usize, columns: usize, is_column_major: bool) -> usize {
    let lanes = lanes(device) as usize;
    let team = team_size(lanes, rows, columns, is_column_major);
    let (groups, share) = (rows.div_ceil(lanes / team), columns.div_ceil(team));
    let for_speed = if groups < ENOUGH_GROUPS && share > SHORT_SHARE { SPLIT_GROUPS / groups } else { 1 };
    let parts = for_speed.min(share.div_ceil(USUAL_SHARE)).max(share.div_ceil(LONGEST_SHARE));
    // None is left empty by the rounding of their length.
    columns.div_ceil(part_length(columns, parts))
}

/// Parts start at round places, where loads are aligned.
fn part_length(columns: usize, parts: usize) -> usize {
    let length = columns.div_ceil(parts);
    length.next_multiple_of(1 << (length.ilog2().saturating_sub(2)).min(10))
}

pub(super) fn run(program: &Program, parts: usize) -> Result<()> {
    let (space, lanes) = (&program.space, lanes(&program.device));
    let (rows, columns) = (space.count(ROWS), space.count(COLUMNS));
    let is_column_major = program.main_load().is_some_and(|load| {
        let strides = |group| space.group(group).map(|axis| load.stride(axis));
        is_column_major(strides(ROWS), strides(COLUMNS))
    });
    let length = part_length(columns, parts).min(columns);
    let fewest = length.div_ceil(LONGEST_SHARE).next_power_of_two();
    let walk @ Walk { run, keeps_values } = Walk::choose(program, lanes as usize, length, is_column_major);
    let team = match keeps_values {
        true => length.div_ceil(run).next_power_of_two(),
        false => team_size(lanes as usize, rows, length, is_column_major).max(fewest).min(lanes as usize),
    } as u32;
    let teams = lanes / team;
    let [member_shift, row_shift] = if is_column_major { [teams.ilog2(), 0] } else { [0, team.ilog2()] };
    let launch = [team, teams, member_shift, row_shift, length as u32, length.div_ceil(team as usize * run) as u32];
    let groups = [(rows as u32).div_ceil(teams), parts as u32, 1];
    program.dispatch(("rows", walk), || text(program, lanes, walk), (groups, &launch), &[])
}

impl Program {
    /// Whether the device has the workgroup memory that its teams take: an array for each type of running result.
    pub fn fits_workgroup(&self) -> bool {
        let mut states = SmallVec::<[_; 4]>::new();
        for step in &self.steps {
            if let StepKind::Reduce(reducer, COLUMNS) = step.kind
                && !states.contains(&(step.dtype, reducer.is_search()))
            {
                states.push((step.dtype, reducer.is_search()));
            }
        }
        // A search's index is padded to the size of its value.
        let bytes: usize = states.iter().map(|&(dtype, is_search)| dtype.size().max(4) << u8::from(is_search)).sum();
        bytes as u32 * lanes(&self.device) <= self.device.info().limits.workgroup_bytes
    }
}

/// For each step, how many passes must have been made before it can be computed.
fn passes_needed(program: &Program) -> Vec<usize> {
    let mut needed = Vec::<usize>::new();
    for step in &program.steps {
        let before = step.inputs.iter().map(|&input| needed[usize::from(input)]).max().unwrap_or(0);
        needed.push(before + usize::from(matches!(step.kind, StepKind::Reduce(_, COLUMNS))));
    }
    needed
}

fn text(program: &Program, lanes: u32, walk: Walk) -> String {
    let mut writer = Writer::new(program);
    let [rows, columns] = [ROWS, COLUMNS].map(|group| word(program.count_word(group)));
    for (at, name) in ["team", "teams", "member_shift", "row_shift", "part_length", "rounds"].iter().enumerate() {
        writer.line(format!("let {name} = {};", word(at)));
    }
    writer.line("let member = (lane >> member_shift) & (team - 1u);");
    writer.line("let row = group.x * teams + ((lane >> row_shift) & (teams - 1u));");
    writer.line("let first = group.y * part_length;");
    writer.line(format!("let width = min(part_length, {columns} - first);"));
    let mut scope = writer.enter(&writer.empty_scope(), ROWS, &format!("min(row, {rows} - 1u)"));
    let needed = passes_needed(program);
    let (per_column, per_row): (Vec<Store>, Vec<Store>) =
        program.stores.iter().partition(|store| writer.varies_along(store.index, COLUMNS));
    let mut passes = Passes { writer: &mut writer, lanes, walk, places: Vec::new(), columns: Vec::new() };
    for made in 0..=needed.iter().copied().max().unwrap_or(0) {
        let is_due = |&value: &Value| {
            matches!(program.step(value).kind, StepKind::Reduce(_, COLUMNS)) && needed[usize::from(value)] == made + 1
        };
        let reductions = Vec::from_iter((0..needed.len() as Value).filter(is_due));
        let stores =
            Vec::from_iter(per_column.iter().copied().filter(|store| needed[usize::from(store.value)] == made));
        if !(reductions.is_empty() && stores.is_empty()) {
            passes.write(&mut scope, &reductions, &stores);
        }
    }
    writer.compute(&mut scope, &Vec::from_iter(per_row.iter().flat_map(|store| [store.index, store.value])));
    for store in per_row {
        let (index, value) = (scope.name(store.index), scope.name(store.value));
        let call = format!("emc_buffer{}_store({index} + group.y * {rows}, {value});", store.buffer);
        writer.line(format!("if (member == 0u) & (row < {rows}) {{ {call} }}"));
    }
    writer.into_kernel(lanes)
}

struct Passes<'w, 'p> {
    writer: &'w mut Writer<'p>,
    lanes: u32,
    walk: Walk,
    /// Where in the row the elements in hand lie, and what is known of each.
    places: Vec<String>,
    columns: Vec<Scope>,
}

impl Passes<'_, '_> {
    fn write(&mut self, row: &mut Scope, reductions: &[Value], stores: &[Store]) {
        let (program, writer) = (self.writer.program, &mut *self.writer);
        let terms = reductions.iter().flat_map(|&reduction| program.step(reduction).inputs.clone());
        let wanted = Vec::from_iter(terms.chain(stores.iter().flat_map(|store| [store.index, store.value])));
        writer.compute(row, &wanted);
        let states = Vec::from_iter(reductions.iter().map(|&reduction| writer.start_reduction(row, reduction)));
        let Walk { run, keeps_values } = self.walk;
        if !keeps_values {
            writer.line("for (var turn = 0u; turn < rounds; turn++) {");
            self.columns.clear();
        }
        if self.columns.is_empty() {
            let turn = if keeps_values { "0u" } else { "turn" };
            self.places =
                (0..run).map(|k| writer.local("let", format!("({turn} * {run}u + {k}u) * team + member"))).collect();
            let indices = self.places.iter().map(|place| format!("first + min({place}, width - 1u)"));
            self.columns = indices.map(|index| writer.enter(row, COLUMNS, &index)).collect();
        }
        self.columns.iter_mut().for_each(|column| column.catch_up_with(row));
        writer.compute_each(&mut self.columns, &wanted);
        let (scopes, places) = (&self.columns, &self.places);
        for (&reduction, state) in reductions.iter().zip(&states) {
            let (combine, identity) = (writer.combiner(reduction), row.name(program.step(reduction).inputs[0]));
            let mut terms = Vec::from_iter(scopes.iter().zip(places).map(|(scope, place)| {
                let term = writer.term(scope, reduction);
                let counts_repeats = writer.reducer(reduction).counts_repeats();
                if counts_repeats { format!("select({identity}, {term}, {place} < width)") } else { term }
            }));
            while terms.len() > 1 {
                terms = terms.chunks(2).map(|pair| format!("{combine}({})", pair.join(", "))).collect();
            }
            writer.line(format!("{state} = {combine}({state}, {});", terms[0]));
        }
        let rows = word(program.count_word(ROWS));
        for &store in stores {
            for (scope, place) in scopes.iter().zip(places) {
                writer.store(scope, store, &format!("({place} < width) & (row < {rows})"));
            }
        }
        if !keeps_values {
            writer.line("}");
        }
        reductions.iter().zip(&states).for_each(|(&reduction, state)| self.share(row, reduction, state));
    }

    /// Combines the members' results in a tree, and gives every member the team's.
    fn share(&mut self, row: &mut Scope, reduction: Value, state: &str) {
        let writer = &mut *self.writer;
        let (combine, ty) =
            (writer.combiner(reduction), writer.reducer(reduction).state(writer.program.step(reduction).dtype));
        // NVIDIA's Vulkan driver gives wrong values from an array of bools in workgroup memory.
        let (cell, to_cell, from_cell) = if ty == "bool" { ("u32", "u32", "bool") } else { (&*ty, "", "") };
        let shared = format!("emc_shared_{}", cell.replace(['<', '>'], "_"));
        writer.declare(format!("var<workgroup> {shared}: array<{cell}, {}>;\n", self.lanes));
        writer.line(format!(
            "if team > 1u {{
        workgroupBarrier();
        {shared}[lane] = {to_cell}({state});
        workgroupBarrier();
        for (var half = team >> 1u; half > 0u; half >>= 1u) {{
            if member < half {{
                {state} = {combine}({state}, {from_cell}({shared}[lane + (half << member_shift)]));
                {shared}[lane] = {to_cell}({state});
            }}
            workgroupBarrier();
        }}
        {state} = {from_cell}({shared}[lane - (member << member_shift)]);
    }}"
        ));
        writer.finish_reduction(row, reduction, state);
    }
}
