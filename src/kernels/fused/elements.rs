//! Offers a program's values to a kernel from elsewhere, which computes each as it reads it.

use std::fmt::Write;
use std::hash::Hash;

use super::program::{Program, StepKind, Value};
use super::space::ROWS;
use super::writer::Writer;
use crate::error::Result;
use crate::kernels::dtype::DType;
use crate::{Arg, Buffer};

impl Program {
    /// The storage bindings that a program leaves to such a kernel.
    pub(crate) const SPARE_BINDINGS: u64 = 4;

    /// Ends a program that has no stores, and whose reductions are all plain loops.
    pub fn offering(mut self, results: &[Value]) -> Self {
        self.results = results.into();
        self.arrange(false);
        self
    }

    /// The number of elements.
    pub fn count(&self) -> u32 {
        self.space.count(ROWS) as u32
    }

    pub fn result_type(&self, result: usize) -> DType {
        self.step(self.results[result]).dtype
    }

    /// Whether computing an element takes a loop.
    pub fn has_loops(&self) -> bool {
        self.steps.iter().any(|step| matches!(step.kind, StepKind::Reduce(..)))
    }

    /// The memory of its result, if that is just the first elements of a buffer.
    pub fn stored_result(&self) -> Option<Buffer> {
        let step = self.step(self.results[0]);
        let StepKind::Load(buffer) = step.kind else { return None };
        let address = self.address(step.inputs[0])?;
        let bytes = u64::from(self.count()) * step.dtype.size() as u64;
        let is_plain = address.offset == 0 && address.strides[..] == [1];
        is_plain.then(|| self.buffers[usize::from(buffer)].buffer.slice(..bytes).ok()).flatten()
    }

    /// Launches a kernel that has one entry point, and its own bindings in group 0. It is [trusted](crate::Kernel::trusted).
    ///
    /// For each result `k` the text can use the type `emc_Value{k}` and the function `emc_value{k}(index)`, which
    /// gives the element at an index in C order. The index must be in range. If the program has a given value, the
    /// function takes that too. `key` starts with a name of its own, and holds all that `text` depends on.
    pub fn launch(
        &self,
        key: impl Hash,
        text: impl FnOnce() -> String,
        groups: [u32; 3],
        args: &[Arg<'_>],
    ) -> Result<()> {
        self.dispatch(key, || self.with_functions(text()), (groups, &[]), args)
    }

    fn with_functions(&self, mut text: String) -> String {
        let given = self.steps.iter().find(|step| step.kind == StepKind::Given);
        let given = given.map_or(String::new(), |step| format!(", given: {}", step.dtype.wgsl()));
        let mut writer = Writer::new(self);
        for (k, &result) in self.results.iter().enumerate() {
            let mut scope = writer.enter(&writer.empty_scope(), ROWS, "index");
            writer.compute(&mut scope, &[result]);
            let (ty, body, name) = (self.result_type(k).wgsl(), std::mem::take(&mut writer.body), scope.name(result));
            let _ = writeln!(text, "\nalias emc_Value{k} = {ty};");
            let _ = writeln!(text, "fn emc_value{k}(index: u32{given}) -> {ty} {{\n{body}    return {name};\n}}");
        }
        writer.module(&text)
    }
}
