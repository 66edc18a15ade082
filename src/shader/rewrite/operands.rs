//! The operands of naga's expressions and statements, which naga offers no way to visit.
//!
//! The matches name every variant, so that a new one in naga fails to compile here. Ray tracing
//! is a capability that no device is opened with.

use naga::{AtomicFunction, Expression, GatherMode, ImageQuery, SampleLevel, Statement};

use super::writer::Value;

pub(in crate::shader) fn of_expression(expression: &mut Expression) -> Vec<&mut Value> {
    use Expression as E;
    match expression {
        E::Compose { components, .. } => components.iter_mut().collect(),
        E::Access { base: first, index: second } | E::Binary { left: first, right: second, .. } => vec![first, second],
        E::AccessIndex { base: only, .. }
        | E::Splat { value: only, .. }
        | E::Swizzle { vector: only, .. }
        | E::Load { pointer: only }
        | E::Unary { expr: only, .. }
        | E::Derivative { expr: only, .. }
        | E::Relational { argument: only, .. }
        | E::As { expr: only, .. }
        | E::Bitcast { expr: only, .. }
        | E::ArrayLength(only) => vec![only],
        E::Select { condition, accept, reject } => vec![condition, accept, reject],
        E::Math { arg, arg1, arg2, arg3, .. } => with([arg], [arg1, arg2, arg3]),
        E::ImageSample { image, sampler, coordinate, array_index, offset, level, depth_ref, .. } => {
            let mut operands = with([image, sampler, coordinate], [array_index, offset, depth_ref]);
            match level {
                SampleLevel::Auto | SampleLevel::Zero => {}
                SampleLevel::Exact(level) | SampleLevel::Bias(level) => operands.push(level),
                SampleLevel::Gradient { x, y } => operands.extend([x, y]),
            }
            operands
        }
        E::ImageLoad { image, coordinate, array_index, sample, level } => {
            with([image, coordinate], [array_index, sample, level])
        }
        E::ImageQuery { image, query: ImageQuery::Size { level } } => with([image], [level]),
        E::ImageQuery { image, .. } => vec![image],
        E::CooperativeLoad { data, .. } => vec![&mut data.pointer, &mut data.stride],
        E::CooperativeMultiplyAdd { a, b, c } => vec![a, b, c],
        E::Literal(_)
        | E::Constant(_)
        | E::Override(_)
        | E::ZeroValue(_)
        | E::FunctionArgument(_)
        | E::GlobalVariable(_)
        | E::LocalVariable(_)
        | E::CallResult(_)
        | E::AtomicResult { .. }
        | E::WorkGroupUniformLoadResult { .. }
        | E::SubgroupBallotResult
        | E::SubgroupOperationResult { .. } => Vec::new(),
        E::RayQueryVertexPositions { .. }
        | E::RayQueryProceedResult
        | E::RayQueryGetIntersection { .. }
        | E::HitObjectQuery { .. } => unreachable!("validation refuses this capability"),
    }
}

/// The operands of a statement that holds no block.
pub(in crate::shader) fn of_statement(statement: &mut Statement) -> Vec<&mut Value> {
    use Statement as S;
    match statement {
        S::Return { value } => with([], [value]),
        S::Store { pointer, value } => vec![pointer, value],
        S::ImageStore { image, coordinate, array_index, value }
        | S::ImageAtomic { image, coordinate, array_index, value, .. } => {
            with([image, coordinate, value], [array_index])
        }
        S::Atomic { pointer, value, fun: AtomicFunction::Exchange { compare }, .. } => {
            with([pointer, value], [compare])
        }
        S::Atomic { pointer, value, .. } => vec![pointer, value],
        S::WorkGroupUniformLoad { pointer, .. } => vec![pointer],
        S::Call { arguments, .. } | S::DebugPrintf { arguments, .. } => arguments.iter_mut().collect(),
        S::SubgroupBallot { predicate, .. } => with([], [predicate]),
        S::SubgroupGather { mode, argument, .. } => match mode {
            GatherMode::BroadcastFirst | GatherMode::QuadSwap(_) => vec![argument],
            GatherMode::Broadcast(lane)
            | GatherMode::Shuffle(lane)
            | GatherMode::ShuffleDown(lane)
            | GatherMode::ShuffleUp(lane)
            | GatherMode::ShuffleXor(lane)
            | GatherMode::QuadBroadcast(lane) => vec![argument, lane],
        },
        S::SubgroupCollectiveOperation { argument, .. } | S::SubgroupBallotFindBit { argument, .. } => vec![argument],
        S::CooperativeStore { target, data } => vec![target, &mut data.pointer, &mut data.stride],
        S::Break | S::Continue | S::Kill | S::ControlBarrier(_) | S::MemoryBarrier(_) => Vec::new(),
        S::Emit(_) | S::Block(_) | S::If { .. } | S::Switch { .. } | S::Loop { .. } => {
            unreachable!("the caller walks blocks")
        }
        S::RayQuery { .. } | S::RayPipelineFunction(_) | S::HitObject { .. } => {
            unreachable!("validation refuses this capability")
        }
    }
}

fn with<'a, const N: usize, const M: usize>(
    required: [&'a mut Value; N],
    optional: [&'a mut Option<Value>; M],
) -> Vec<&'a mut Value> {
    required.into_iter().chain(optional.into_iter().flatten()).collect()
}
