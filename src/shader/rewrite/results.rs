//! The values that a statement gives to those after it.

use naga::Statement;

use super::writer::Value;

pub(in crate::shader) fn results(statement: &Statement) -> Vec<Value> {
    use Statement as S;
    match *statement {
        S::Emit(ref range) => range.clone().collect(),
        S::Call { result, .. } | S::Atomic { result, .. } => Vec::from_iter(result),
        S::WorkGroupUniformLoad { result, .. }
        | S::SubgroupBallot { result, .. }
        | S::SubgroupGather { result, .. }
        | S::SubgroupCollectiveOperation { result, .. }
        | S::SubgroupBallotFindBit { result, .. } => vec![result],
        S::Block(_) | S::If { .. } | S::Switch { .. } | S::Loop { .. } => Vec::new(),
        S::Break | S::Continue | S::Return { .. } | S::Kill | S::ControlBarrier(_) | S::MemoryBarrier(_) => Vec::new(),
        S::Store { .. } | S::ImageStore { .. } | S::ImageAtomic { .. } | S::DebugPrintf { .. } => Vec::new(),
        S::RayQuery { .. } | S::RayPipelineFunction(_) | S::HitObject { .. } | S::CooperativeStore { .. } => Vec::new(),
    }
}
