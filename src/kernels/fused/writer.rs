//! Writes a program's steps as WGSL.
//!
//! Each step is written in the outermost scope that knows all the coordinates which it depends on. So a row's values
//! are computed once for the row, and not once for each of its elements.

use std::fmt::Write;

use super::divisor::Divisor;
use super::launch::BINDING_GROUP;
use super::memory::Memory;
use super::program::{Program, Step, StepKind, Store, Value};
use super::reducer::Reducer;
use super::space::COLUMNS;
use crate::Features;
use crate::kernels::operations;

/// The name of an entry point lists at most this many operations.
const NAMED_OPERATIONS: usize = 6;

/// What is known at some place in a function.
#[derive(Clone)]
pub(super) struct Scope {
    /// Empty for a step that is not computed here.
    names: Vec<String>,
    /// A bit for each group whose index is known.
    open: u64,
    /// By group, and by axis.
    indices: Vec<String>,
    coordinates: Vec<String>,
}

impl Scope {
    pub fn name(&self, value: Value) -> &str {
        &self.names[usize::from(value)]
    }

    /// Learns the values that an outer scope has computed since this one was entered.
    pub fn catch_up_with(&mut self, outer: &Self) {
        self.names
            .iter_mut()
            .zip(&outer.names)
            .filter(|(own, _)| own.is_empty())
            .for_each(|(own, name)| own.clone_from(name));
    }

    fn set_name(&mut self, value: Value, name: String) {
        self.names[usize::from(value)] = name;
    }
}

pub(super) struct Writer<'a> {
    pub program: &'a Program,
    features: Features,
    /// For each step, a bit for each group along which it changes.
    groups: Vec<u64>,
    declarations: Vec<String>,
    pub body: String,
    names_made: usize,
}

/// One of the words of `emc_numbers`.
pub(super) fn word(at: usize) -> String {
    format!("emc_numbers.words[{}].{}", at / 4, ["x", "y", "z", "w"][at % 4])
}

impl<'a> Writer<'a> {
    pub fn new(program: &'a Program) -> Self {
        let (groups, features) = (program.step_groups().into_vec(), program.device.info().features);
        Self { program, features, groups, declarations: Vec::new(), body: String::new(), names_made: 0 }
    }

    pub fn empty_scope(&self) -> Scope {
        let blanks = |count: usize| vec![String::new(); count];
        Scope {
            names: blanks(self.program.steps.len()),
            open: 0,
            indices: blanks(self.program.group_count().into()),
            coordinates: blanks(self.program.space.axes.len()),
        }
    }

    pub fn varies_along(&self, value: Value, group: u8) -> bool {
        self.groups[usize::from(value)] >> group & 1 == 1
    }

    pub fn line(&mut self, text: impl AsRef<str>) {
        let _ = writeln!(self.body, "    {}", text.as_ref());
    }

    /// Adds a declaration to the module, once.
    pub fn declare(&mut self, text: String) {
        if !self.declarations.contains(&text) {
            self.declarations.push(text);
        }
    }

    /// Declares a `let` or a `var`, and gives its name.
    pub fn local(&mut self, keyword: &str, expression: impl AsRef<str>) -> String {
        self.names_made += 1;
        let name = format!("v{}", self.names_made);
        self.line(format!("{keyword} {name} = {};", expression.as_ref()));
        name
    }

    /// A scope within `outer` in which a group's index is known. The index must be in range.
    pub fn enter(&mut self, outer: &Scope, group: u8, index: &str) -> Scope {
        let (program, mut scope) = (self.program, outer.clone());
        let mut rest = self.local("let", index);
        scope.open |= 1 << group;
        scope.indices[usize::from(group)] = rest.clone();
        let axes = Vec::from_iter(program.space.group(group));
        for &axis in axes.iter().skip(1).rev() {
            let [extent, multiplier, shift] = [0, 1, 2].map(|at| word(program.axis_word(axis) + at));
            let quotient = self.local("let", format!("emc_divide({rest}, {multiplier}, {shift})"));
            scope.coordinates[axis] = self.local("let", format!("{rest} - {quotient} * {extent}"));
            rest = quotient;
        }
        if let Some(&outermost) = axes.first() {
            scope.coordinates[outermost] = rest;
        }
        scope
    }

    /// The steps that `wanted` depend on, with those themselves, that are still to be computed and can be here.
    pub fn available(&self, scope: &Scope, wanted: &[Value]) -> Vec<Value> {
        let (mut is_needed, mut found) = (vec![false; self.groups.len()], Vec::new());
        wanted.iter().for_each(|&value| is_needed[usize::from(value)] = true);
        for value in (0..is_needed.len()).rev() {
            if is_needed[value] && scope.names[value].is_empty() {
                self.program.steps[value].inputs.iter().for_each(|&input| is_needed[usize::from(input)] = true);
                found.extend((self.groups[value] & !scope.open == 0).then_some(value as Value));
            }
        }
        found.reverse();
        found
    }

    /// Computes as much of `wanted` as can be known here. Reductions over columns must have been computed.
    pub fn compute(&mut self, scope: &mut Scope, wanted: &[Value]) {
        self.available(scope, wanted).into_iter().for_each(|value| self.step(scope, value));
    }

    /// Computes `wanted` in several scopes of one group. All the loads go first, so that they are in flight together.
    pub fn compute_each(&mut self, scopes: &mut [Scope], wanted: &[Value]) {
        let program = self.program;
        let is_direct_load = |&value: &Value| {
            let step = program.step(value);
            matches!(step.kind, StepKind::Load(_)) && program.address(step.inputs[0]).is_some()
        };
        let loads = Vec::from_iter(self.available(&scopes[0], wanted).into_iter().filter(is_direct_load));
        for values in [&loads, wanted] {
            scopes.iter_mut().for_each(|scope| self.compute(scope, values));
        }
    }

    fn step(&mut self, scope: &mut Scope, value: Value) {
        let Step { kind, dtype, ref inputs } = *self.program.step(value);
        let arguments = Vec::from_iter(inputs.iter().map(|&input| scope.name(input)));
        let types = Vec::from_iter(inputs.iter().map(|&input| self.program.step(input).dtype));
        let expression = match kind {
            StepKind::Constant(at) if dtype.is_narrow() => Memory::unpacked(dtype, &format!("emc_numbers.at{at}")),
            StepKind::Constant(at) => format!("emc_numbers.at{at}"),
            StepKind::Index(address) => self.index(scope, address.into()),
            StepKind::Offset => format!("{} + {} * {}", arguments[0], arguments[1], arguments[2]),
            StepKind::Load(buffer) if arguments.len() == 1 => format!("emc_buffer{buffer}_load({})", arguments[0]),
            StepKind::Load(buffer) => format!("emc_buffer{buffer}_load(min({}))", arguments.join(", ")),
            StepKind::Cast => operations::cast(types[0], dtype, arguments[0]),
            StepKind::Apply(op) => op.wgsl(&types, dtype, &arguments),
            StepKind::Call(function) => {
                let name =
                    types.iter().fold(format!("emc_{}_{dtype}", function.name), |name, ty| format!("{name}_{ty}"));
                self.declare((function.define)(&name, &types, dtype));
                format!("{name}({})", arguments.join(", "))
            }
            StepKind::Given => "given".into(),
            StepKind::Reduce(_, group) => {
                assert!(group != COLUMNS, "a team's reduction is written with its pass");
                let state = self.reduce_in_loop(scope, value, group);
                return self.finish_reduction(scope, value, &state);
            }
            StepKind::Found => format!("{}_index", arguments[0]),
        };
        let name = self.local("let", expression);
        scope.set_name(value, name);
    }

    fn index(&self, scope: &Scope, position: usize) -> String {
        let (space, first) = (&self.program.space, self.program.address_word(position));
        let (address, mut sum) = (&space.addresses[position], word(first));
        for group in (0..self.program.group_count()).filter(|group| address.groups(&space.axes) >> group & 1 == 1) {
            if space.is_flat(address, group) {
                let _ = write!(sum, " + {}", scope.indices[usize::from(group)]);
                continue;
            }
            for axis in space.group(group) {
                let _ = match address.stride(axis) {
                    0 => Ok(()),
                    1 => write!(sum, " + {}", scope.coordinates[axis]),
                    _ => write!(sum, " + {} * {}", scope.coordinates[axis], word(first + 1 + axis)),
                };
            }
        }
        sum
    }

    pub fn reducer(&self, reduction: Value) -> Reducer {
        let StepKind::Reduce(reducer, _) = self.program.step(reduction).kind else { unreachable!("it is a reduction") };
        reducer
    }

    /// The function that combines two running results of a reduction.
    pub fn combiner(&mut self, reduction: Value) -> String {
        let (name, declarations) = self.reducer(reduction).combiner(self.program.step(reduction).dtype);
        declarations.into_iter().for_each(|text| self.declare(text));
        name
    }

    /// Declares a reduction's running result.
    pub fn start_reduction(&mut self, scope: &Scope, reduction: Value) -> String {
        let (reducer, step) = (self.reducer(reduction), self.program.step(reduction));
        let identity = scope.name(step.inputs[0]);
        let search = format!("{}({identity}, 0xffffffffu)", reducer.state(step.dtype));
        self.local("var", if reducer.is_search() { &search } else { identity })
    }

    /// What one element adds to a reduction.
    pub fn term(&self, scope: &Scope, reduction: Value) -> String {
        let step = self.program.step(reduction);
        match step.inputs[1..] {
            [element, index] => {
                format!("{}({}, {})", self.reducer(reduction).state(step.dtype), scope.name(element), scope.name(index))
            }
            _ => scope.name(step.inputs[1]).into(),
        }
    }

    pub fn finish_reduction(&mut self, scope: &mut Scope, reduction: Value, state: &str) {
        let is_search = self.reducer(reduction).is_search();
        let name = self.local("let", [state, if is_search { ".value" } else { "" }].concat());
        if is_search {
            self.line(format!("let {name}_index = {state}.index;"));
        }
        scope.set_name(reduction, name);
    }

    fn reduce_in_loop(&mut self, outer: &Scope, reduction: Value, group: u8) -> String {
        let (state, combine) = (self.start_reduction(outer, reduction), self.combiner(reduction));
        let count = word(self.program.count_word(group));
        self.line(format!("for (var {state}_at = 0u; {state}_at < {count}; {state}_at++) {{"));
        let mut scope = self.enter(outer, group, &format!("{state}_at"));
        self.compute(&mut scope, &self.program.step(reduction).inputs);
        self.line(format!("{state} = {combine}({state}, {});", self.term(&scope, reduction)));
        self.line("}");
        state
    }

    pub fn store(&mut self, scope: &Scope, store: Store, condition: &str) {
        let (index, value) = (scope.name(store.index), scope.name(store.value));
        self.line(format!("if {condition} {{ emc_buffer{}_store({index}, {value}); }}", store.buffer));
    }

    /// The operations in the program, for the profile.
    fn operations(&self) -> Vec<&'static str> {
        let mut names = Vec::new();
        for step in &self.program.steps {
            let name = match step.kind {
                StepKind::Apply(op) => op.name(),
                StepKind::Call(function) => function.name,
                StepKind::Reduce(reducer, _) => reducer.name(),
                StepKind::Cast => "astype",
                StepKind::Offset => "gather",
                _ => continue,
            };
            names.extend((!names.contains(&name)).then_some(name));
        }
        if names.is_empty() { vec!["copy"] } else { names }
    }

    /// The whole text of a kernel whose entry point has the body that was written.
    pub fn into_kernel(self, lanes: u32) -> String {
        let name = Vec::from_iter(self.operations().into_iter().take(NAMED_OPERATIONS)).join("_");
        self.module(&format!(
            "@compute @workgroup_size({lanes})
fn fused_{name}(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {{\n{}}}\n",
            self.body
        ))
    }

    /// `own`, which may start with directives, and then all that the steps need. The profile shows the name of the
    /// file, so that lists the operations.
    pub fn module(&self, own: &str) -> String {
        let (operations, rows) = (self.operations().join(", "), self.program.word_count() / 4);
        let mut text = format!(
            "#line 1 \"{operations}\"\n{}{own}\n{}\n{}@group({BINDING_GROUP}) @binding(0) var<uniform> emc_numbers: emc_Numbers;\n",
            if self.features.f16 { "enable f16;\n" } else { "" },
            operations::INCLUDES,
            Divisor::source(self.features),
        );
        let _ = write!(text, "struct emc_Numbers {{ words: array<vec4u, {rows}>");
        for Step { kind, dtype, .. } in &self.program.steps {
            if let StepKind::Constant(at) = kind {
                let _ = write!(text, ", at{at}: {}", if dtype.is_narrow() { "u32" } else { dtype.wgsl() });
            }
        }
        text += " }\n";
        for (position, bound) in self.program.buffers.iter().enumerate() {
            let memory = Memory { name: &format!("emc_buffer{position}"), dtype: bound.dtype, access: bound.access };
            text += &memory.declare_with(&format!("@group({BINDING_GROUP}) @binding({}) ", position + 1));
        }
        text + &self.declarations.concat()
    }
}
