//! A new entry point that shows the old one the whole grid and checks on it afterwards.

use naga::BinaryOperator::{Add, And, Divide, Equal, GreaterEqual, InclusiveOr, Modulo, Multiply, NotEqual, Subtract};
use naga::{
    Binding, Block, BuiltIn, Expression, Function, FunctionArgument, GlobalVariable, Handle, Module, Span, Statement,
    Type, TypeInner, VectorSize,
};

use super::writer::{VEC3U, Value, WORD, Writer, add_type};
use super::{Hidden, Variant, marking, zeroing};
use crate::shader::normalise::subgroups::needs_flattening;
use crate::shader::{control, report};

pub(super) fn wrap(
    module: &mut Module,
    variant: Variant,
    hidden: &Hidden,
    checks_loops: bool,
    zeroed: &[zeroing::Variable],
) {
    let flattens = needs_flattening(module, &module.entry_points[0]);
    let entry = &mut module.entry_points[0];
    let mut body = std::mem::take(&mut entry.function);
    let parameters: Vec<_> = body.arguments.iter_mut().map(|argument| (argument.binding.take(), argument.ty)).collect();
    entry.function = Function { name: body.name.replace("emcompute_body".into()), ..Function::default() };
    let body = module.functions.append(body, Span::UNDEFINED);

    let mut inputs = Inputs {
        writer: Writer::new(&mut module.types, &mut entry.function),
        known: Vec::new(),
        invocations: entry.workgroup_size.iter().product(),
    };
    if flattens {
        inputs.unflatten(entry.workgroup_size);
    }
    if !zeroed.is_empty() {
        let word = add_type(inputs.writer.types, WORD);
        let lane = inputs.built_in(BuiltIn::LocalInvocationIndex, word);
        let team = zeroing::Team { lane, size: entry.workgroup_size.iter().product() };
        zeroing::zero_all(&mut inputs.writer, zeroed, team);
    }
    let control = hidden.control.filter(|_| variant.split || variant.trimmed || variant.skewed);
    let surplus =
        control.and_then(|control| inputs.show_whole_grid(control, entry.workgroup_size, variant, hidden.past_count));
    if let Some(invocation) = hidden.report.as_ref().and_then(|report| report.invocation) {
        let vec3u = add_type(inputs.writer.types, VEC3U);
        let (id, pointer) = (
            inputs.built_in(BuiltIn::GlobalInvocationId, vec3u),
            inputs.writer.add(Expression::GlobalVariable(invocation)),
        );
        inputs.writer.store(pointer, id);
    }
    let arguments = parameters.into_iter().map(|(binding, ty)| inputs.parameter(binding, ty)).collect();
    let mut writer = inputs.writer;
    let call = writer.nested(|writer| writer.push(Statement::Call { function: body, arguments, result: None }));
    writer.push(match surplus {
        Some(condition) => Statement::If { condition, accept: Block::new(), reject: call },
        None => Statement::Block(call),
    });
    if let Some((seen, report)) = hidden.marker_seen.zip(hidden.report.as_ref()) {
        marking::report(&mut writer, seen, report.block);
    }
    if let Some(report) = hidden.report.as_ref().filter(|_| checks_loops) {
        report_cut_loops(&mut writer, report.block);
    }
    writer.finish();
    if flattens {
        entry.workgroup_size = [entry.workgroup_size.iter().product(), 1, 1];
    }
}

struct Inputs<'a> {
    writer: Writer<'a>,
    /// What each built-in reads as. The latest entry counts.
    known: Vec<(BuiltIn, Value)>,
    /// How many a workgroup has.
    invocations: u32,
}

impl Inputs<'_> {
    fn built_in(&mut self, built_in: BuiltIn, ty: Handle<Type>) -> Value {
        if let Some(&(_, value)) = self.known.iter().rfind(|(known, _)| *known == built_in) {
            return value;
        }
        let arguments = &mut self.writer.function.arguments;
        let position = arguments.len() as u32;
        arguments.push(FunctionArgument { name: None, ty, binding: Some(Binding::BuiltIn(built_in)) });
        let value = self.writer.add(Expression::FunctionArgument(position));
        self.known.push((built_in, value));
        value
    }

    fn parameter(&mut self, binding: Option<Binding>, ty: Handle<Type>) -> Value {
        match (binding, self.writer.types[ty].inner.clone()) {
            // Mesa 22 does not count a last subgroup that is partly filled.
            (Some(Binding::BuiltIn(BuiltIn::NumSubgroups)), _) => {
                let [count, size] = [BuiltIn::NumSubgroups, BuiltIn::SubgroupSize].map(|id| self.built_in(id, ty));
                let [last, one] = [self.invocations - 1, 1].map(|number| self.writer.word(number));
                let whole = self.writer.binary(last, Divide, size);
                let fewest = self.writer.binary(whole, Add, one);
                self.writer.math(naga::MathFunction::Max, &[count, fewest])
            }
            (Some(Binding::BuiltIn(built_in)), _) => self.built_in(built_in, ty),
            (_, TypeInner::Struct { members, .. }) => {
                let components = members.into_iter().map(|member| self.parameter(member.binding, member.ty)).collect();
                self.writer.add(Expression::Compose { ty, components })
            }
            _ => unreachable!("a compute entry point takes only built-ins"),
        }
    }

    /// Gives the ids of a workgroup of this size to one that runs along x alone.
    fn unflatten(&mut self, size: [u32; 3]) {
        let (word, vec3u) = (add_type(self.writer.types, WORD), add_type(self.writer.types, VEC3U));
        let (index, group) =
            (self.built_in(BuiltIn::LocalInvocationIndex, word), self.built_in(BuiltIn::WorkGroupId, vec3u));
        let writer = &mut self.writer;
        let (strides, size) = (writer.vec3u([1, size[0], size[0] * size[1]]), writer.vec3u(size));
        let index = writer.splat(Some(VectorSize::Tri), index);
        let steps = writer.binary(index, Divide, strides);
        let (lane, origin) = (writer.binary(steps, Modulo, size), writer.binary(group, Multiply, size));
        self.known.extend([
            (BuiltIn::LocalInvocationId, lane),
            (BuiltIn::GlobalInvocationId, writer.binary(origin, Add, lane)),
        ]);
    }

    /// Replaces the ids. Returns whether this invocation is surplus, if any can be. With `past_count`, one
    /// that is past the thread count runs all the same, and that variable says along which axes it is.
    fn show_whole_grid(
        &mut self,
        block: Handle<GlobalVariable>,
        size: [u32; 3],
        variant: Variant,
        past_count: Option<Handle<GlobalVariable>>,
    ) -> Option<Value> {
        let vec3u = add_type(self.writer.types, VEC3U);
        let mut dispatched = self.built_in(BuiltIn::WorkGroupId, vec3u);
        let mut lane = self.built_in(BuiltIn::LocalInvocationId, vec3u);
        let writer = &mut self.writer;
        let is_outside = variant.skewed.then(|| {
            let row = writer.load_element(block, control::SKEW);
            let [skipped, running, group_x, lane_x] =
                [(row, 0), (row, 1), (dispatched, 0), (lane, 0)].map(|(vector, axis)| writer.member(vector, axis));
            let (width, zero) = (writer.word(size[0]), writer.word(0));
            let origin = writer.binary(group_x, Multiply, width);
            let physical = writer.binary(origin, Add, lane_x);
            let logical = writer.binary(physical, Subtract, skipped);
            let [group_x, lane_x] = [Divide, Modulo].map(|operator| writer.binary(logical, operator, width));
            [dispatched, lane] = [group_x, lane_x]
                .map(|x| writer.add(Expression::Compose { ty: vec3u, components: vec![x, zero, zero] }));
            self.known.push((BuiltIn::LocalInvocationIndex, lane_x));
            writer.binary(logical, GreaterEqual, running)
        });
        let [first, groups, last_lanes] = [control::FIRST_GROUP, control::GROUPS, control::LAST_LANES].map(|row| {
            let row = writer.load_element(block, row);
            writer.xyz(row)
        });
        let group = writer.binary(first, Add, dispatched);
        let size = writer.vec3u(size);
        let origin = writer.binary(group, Multiply, size);
        self.known.extend([
            (BuiltIn::GlobalInvocationId, writer.binary(origin, Add, lane)),
            (BuiltIn::LocalInvocationId, lane),
            (BuiltIn::WorkGroupId, group),
            (BuiltIn::NumWorkGroups, groups),
        ]);
        // Compares lanes, as a global id can wrap round at 2³².
        let is_trimmed = variant.trimmed.then(|| {
            let one = writer.vec3u([1; 3]);
            let next = writer.binary(group, Add, one);
            let is_last = writer.binary(next, Equal, groups);
            let is_past = writer.binary(lane, GreaterEqual, last_lanes);
            let is_surplus = writer.binary(is_last, And, is_past);
            let Some(past_count) = past_count else { return Some(writer.any(Some(VectorSize::Tri), is_surplus)) };
            let pointer = writer.add(Expression::GlobalVariable(past_count));
            writer.store(pointer, is_surplus);
            None
        });
        is_outside
            .into_iter()
            .chain(is_trimmed.flatten())
            .reduce(|first, second| writer.binary(first, InclusiveOr, second))
    }
}

/// Once Mesa's iteration count is spent every loop runs once, so a short loop comes up short.
fn report_cut_loops(writer: &mut Writer<'_>, block: Handle<GlobalVariable>) {
    let (one, two) = (writer.word(1), writer.word(2));
    let zero = writer.load_element(block, report::ZERO);
    let rounds = writer.binary(zero, Add, two);
    let word = add_type(writer.types, WORD);
    let counter = writer.local(word);
    let body = writer.nested(|writer| {
        let count = writer.load(counter);
        let is_done = writer.binary(count, GreaterEqual, rounds);
        writer.when(is_done, |writer| writer.push(Statement::Break));
        let next = writer.binary(count, Add, one);
        writer.store(counter, next);
    });
    writer.push(Statement::Loop { body, continuing: Block::new(), break_if: None });
    let count = writer.load(counter);
    let was_cut = writer.binary(count, NotEqual, rounds);
    writer.when(was_cut, |writer| {
        let flag = writer.element(block, report::LOOP_CUT);
        writer.store(flag, one);
    });
}
