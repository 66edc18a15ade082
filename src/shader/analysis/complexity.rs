//! What a kernel asks of a driver once its calls are inlined, and the limits on that.
//!
//! Drivers inline every call and recurse over the result on stacks of their own, so a short
//! source can still exhaust them.

use naga::valid::{FunctionInfo, ModuleInfo};
use naga::{AddressSpace, Function, Module, Statement, TypeInner};

use super::nesting;
use crate::error::{Result, ensure};

pub(crate) const MAX_CALL_DEPTH: u64 = 128;
pub(crate) const MAX_INLINED_OPERATIONS: u64 = 1 << 19;
pub(crate) const MAX_TYPE_DEPTH: usize = 64;
const MAX_PRIVATE_BYTES: u64 = 256 << 10;

/// What the device has to offer for the kernel to run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demands {
    pub workgroup_bytes: u64,
    /// How deeply branches and loops nest, counting the code after an early exit as nested.
    pub branch_depth: u64,
    /// An array or a struct in workgroup memory holds a `bool`.
    pub lays_out_workgroup_bools: bool,
}

#[derive(Clone, Copy, Default)]
struct Inlined {
    operations: u64,
    call_depth: u64,
    local_bytes: u64,
}

pub(crate) fn measure(module: &Module, info: &ModuleInfo) -> Result<Demands> {
    let (mut inlined, mut depths) = (Vec::new(), Vec::new());
    for (function, info) in crate::shader::ir::functions(module, info) {
        inlined.push(inline(module, function, info, &inlined));
        depths.push(nesting::depth(module, function, &depths));
    }
    let Inlined { operations, call_depth, local_bytes } = inlined.pop().expect("there is an entry point");
    let bytes_in = |space: AddressSpace, alignment: u64| -> u64 {
        let variables = module.global_variables.iter().filter(|(_, variable)| variable.space == space);
        variables.map(|(_, variable)| size_of(module, variable.ty).next_multiple_of(alignment)).sum()
    };
    let private_bytes = local_bytes.saturating_add(bytes_in(AddressSpace::Private, 1));
    ensure!(call_depth <= MAX_CALL_DEPTH, Unsupported, "calls nest {call_depth} deep; the limit is {MAX_CALL_DEPTH}");
    ensure!(
        operations <= MAX_INLINED_OPERATIONS,
        Unsupported,
        "with its calls inlined the kernel has {operations} operations; the limit is {MAX_INLINED_OPERATIONS}"
    );
    ensure!(
        private_bytes <= MAX_PRIVATE_BYTES,
        Unsupported,
        "each invocation needs {private_bytes} bytes for its variables and values; the limit is \
         {MAX_PRIVATE_BYTES}, so move large arrays to a storage binding"
    );
    let holds_bools = holds_bools(module);
    Ok(Demands {
        workgroup_bytes: bytes_in(AddressSpace::WorkGroup, 16),
        branch_depth: depths[module.functions.len()].unrolled,
        lays_out_workgroup_bools: module.global_variables.iter().any(|(_, variable)| {
            let is_compound = module.types[variable.ty].inner.scalar().is_none();
            variable.space == AddressSpace::WorkGroup && is_compound && holds_bools[variable.ty.index()]
        }),
    })
}

/// The answer for each of the module's types.
fn holds_bools(module: &Module) -> Vec<bool> {
    let mut answers: Vec<bool> = Vec::with_capacity(module.types.len());
    for (_, ty) in module.types.iter() {
        answers.push(match &ty.inner {
            TypeInner::Array { base, .. } => answers[base.index()],
            TypeInner::Struct { members, .. } => members.iter().any(|member| answers[member.ty.index()]),
            other => other.scalar_kind() == Some(naga::ScalarKind::Bool),
        });
    }
    answers
}

pub(crate) fn check_type_depth(module: &Module) -> Result<()> {
    let mut depths: Vec<usize> = Vec::with_capacity(module.types.len());
    for (_, ty) in module.types.iter() {
        let depth = 1 + match &ty.inner {
            TypeInner::Array { base, .. } => depths[base.index()],
            TypeInner::Struct { members, .. } => {
                members.iter().map(|member| depths[member.ty.index()]).max().unwrap_or(0)
            }
            _ => 0,
        };
        ensure!(depth <= MAX_TYPE_DEPTH, Unsupported, "types nest deeper than the limit of {MAX_TYPE_DEPTH}");
        depths.push(depth);
    }
    Ok(())
}

fn size_of(module: &Module, ty: naga::Handle<naga::Type>) -> u64 {
    module.types[ty].inner.try_size(module.to_ctx()).unwrap_or(u32::MAX).into()
}

fn inline(module: &Module, function: &Function, info: &FunctionInfo, callees: &[Inlined]) -> Inlined {
    // A driver handles an array or a struct as a value one vector at a time.
    let sizes = function.expressions.iter().filter_map(|(handle, _)| info[handle].ty.handle()).map(|ty| {
        match module.types[ty].inner {
            TypeInner::Array { .. } | TypeInner::Struct { .. } => size_of(module, ty),
            _ => 0,
        }
    });
    let (vectors, largest_value) =
        sizes.fold((0, 0), |(vectors, largest), size| (vectors + size / 16, size.max(largest)));
    let operations = (function.expressions.len() + function.local_variables.len()) as u64 + vectors;
    let mut total = Inlined { operations, ..Inlined::default() };
    naga::proc::any_statement(&function.body, &mut |statement| {
        total.operations = total.operations.saturating_add(1);
        if let Statement::Call { function, .. } = statement {
            let callee = callees[function.index()];
            total.operations = total.operations.saturating_add(callee.operations);
            total.call_depth = total.call_depth.max(callee.call_depth + 1);
            total.local_bytes = total.local_bytes.max(callee.local_bytes);
        }
        false
    });
    total.local_bytes += function.local_variables.iter().map(|(_, local)| size_of(module, local.ty)).sum::<u64>();
    total.local_bytes = total.local_bytes.max(largest_value);
    total
}
