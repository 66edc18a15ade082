//! What a kernel asks of a driver once its calls are inlined, and the limits on that.
//!
//! Drivers inline every call and recurse over the result on stacks of their own, so a short
//! source can still exhaust them.

use naga::{AddressSpace, Block, Function, Module, Statement, TypeInner};

use crate::error::{Result, ensure};

const MAX_CALL_DEPTH: u64 = 128;
const MAX_INLINED_OPERATIONS: u64 = 1 << 19;
const MAX_TYPE_DEPTH: usize = 64;
const MAX_PRIVATE_BYTES: u64 = 256 << 10;

/// What the device has to offer for the kernel to run.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Demands {
    pub workgroup_bytes: u64,
    /// How deeply branches and loops nest, counting the code after an early exit as nested.
    pub branch_depth: u64,
}

#[derive(Clone, Copy, Default)]
struct Inlined {
    operations: u64,
    call_depth: u64,
    branch_depth: u64,
    local_bytes: u64,
}

pub(super) fn measure(module: &Module) -> Result<Demands> {
    // naga orders callees before their callers.
    let mut callees = Vec::new();
    for (_, function) in module.functions.iter() {
        callees.push(inline(module, function, &callees));
    }
    let Inlined { operations, call_depth, branch_depth, local_bytes } =
        inline(module, &module.entry_points[0].function, &callees);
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
        "each invocation needs {private_bytes} bytes of local and private variables; the limit is \
         {MAX_PRIVATE_BYTES}, so move large arrays to a storage binding"
    );
    Ok(Demands { workgroup_bytes: bytes_in(AddressSpace::WorkGroup, 16), branch_depth })
}

pub(super) fn check_type_depth(module: &Module) -> Result<()> {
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

fn inline(module: &Module, function: &Function, callees: &[Inlined]) -> Inlined {
    let mut total = Inlined { operations: function.expressions.len() as u64, ..Inlined::default() };
    naga::proc::any_statement(&function.body, &mut |statement| {
        if let Statement::Call { function, .. } = statement {
            let callee = callees[function.index()];
            total.operations = total.operations.saturating_add(callee.operations).saturating_add(1);
            total.call_depth = total.call_depth.max(callee.call_depth + 1);
            total.local_bytes = total.local_bytes.max(callee.local_bytes);
        }
        false
    });
    total.local_bytes += function.local_variables.iter().map(|(_, local)| size_of(module, local.ty)).sum::<u64>();
    total.branch_depth = branching(&function.body, callees).depth;
    total
}

#[derive(Default)]
struct Branching {
    depth: u64,
    returns: bool,
}

fn branching(block: &Block, callees: &[Inlined]) -> Branching {
    let mut total = Branching::default();
    let mut early_returns = 0;
    for statement in block {
        let (own_depth, children): (u64, Vec<&Block>) = match statement {
            Statement::Block(body) => (0, vec![body]),
            Statement::If { accept, reject, .. } => (1, vec![accept, reject]),
            Statement::Loop { body, continuing, .. } => (1, vec![body, continuing]),
            Statement::Switch { cases, .. } => (2, cases.iter().map(|case| &case.body).collect()),
            Statement::Call { function, .. } => (callees[function.index()].branch_depth, Vec::new()),
            _ => (0, Vec::new()),
        };
        let mut inner = Branching { depth: 0, returns: matches!(statement, Statement::Return { .. }) };
        for child in children {
            let child = branching(child, callees);
            inner = Branching { depth: inner.depth.max(child.depth), returns: inner.returns || child.returns };
        }
        total.depth = total.depth.max(early_returns + own_depth + inner.depth);
        total.returns |= inner.returns;
        early_returns += u64::from(inner.returns);
    }
    total
}
