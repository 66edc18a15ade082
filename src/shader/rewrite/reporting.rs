//! Code that writes faults and printed lines to the report block.

use naga::BinaryOperator::{Add, Equal, Less, ShiftRight};
use naga::{
    AtomicFunction, Block, Expression, GlobalVariable, Handle, Scalar, Statement, TypeInner, UnaryOperator, VectorSize,
};

use super::writer::{Value, WORD, Writer, add_type};
use crate::shader::index_faults::IndexFault;
use crate::shader::printing::Line;
use crate::shader::reflect;
use crate::shader::report::{self, Fault, ReportSchema};

pub(super) struct Reporter {
    pub block: Handle<GlobalVariable>,
    /// In a kernel that can fault, the private variable that holds `global_invocation_id`.
    pub invocation: Option<Handle<GlobalVariable>>,
    pub schema: ReportSchema,
}

impl Reporter {
    /// Adds to a word of the block, and gives its earlier value.
    fn add(&self, writer: &mut Writer<'_>, word: u32, amount: u32) -> Value {
        let (pointer, value) = (writer.element(self.block, word), writer.word(amount));
        let ty = add_type(writer.types, WORD);
        let result = writer
            .function
            .expressions
            .append(Expression::AtomicResult { ty, comparison: false }, naga::Span::UNDEFINED);
        writer.push(Statement::Atomic { pointer, fun: AtomicFunction::Add, value, result: Some(result) });
        result
    }

    /// Counts a fault unless `is_fine`, and describes it if it is the first.
    pub fn require(&mut self, writer: &mut Writer<'_>, is_fine: Value, fault: Fault, [index, length]: [Value; 2]) {
        let invocation = self.invocation.expect("a kernel with faults keeps its id");
        let site = self.schema.faults.len() as u32;
        self.schema.faults.push(fault);
        let failed = writer.add(Expression::Unary { op: UnaryOperator::LogicalNot, expr: is_fine });
        writer.when(failed, |writer| {
            self.count_and_describe(writer, report::FAULT_COUNT, |writer| {
                let [x, y, z] = [0, 1, 2].map(|axis| writer.load_element(invocation, axis));
                vec![writer.word(self.schema.tag), writer.word(site), index, length, x, y, z]
            });
        });
    }

    /// Adds one to the word `count`. The first invocation to do so stores its details in the words after it.
    fn count_and_describe(
        &self,
        writer: &mut Writer<'_>,
        count: u32,
        details: impl FnOnce(&mut Writer<'_>) -> Vec<Value>,
    ) {
        let (earlier, zero) = (self.add(writer, count, 1), writer.word(0));
        let is_first = writer.binary(earlier, Equal, zero);
        writer.when(is_first, |writer| {
            for (word, value) in (count + 1..).zip(details(writer)) {
                let pointer = writer.element(self.block, word);
                writer.store(pointer, value);
            }
        });
    }

    pub fn print(&mut self, writer: &mut Writer<'_>, format: &str, arguments: &[(Value, Scalar)]) {
        if let Some(fault) = IndexFault::with_format(format) {
            let details = arguments.iter().map(|&(value, _)| value).collect();
            return self.count_and_describe(writer, report::index_fault(fault), |_| details);
        }
        let mut record = vec![writer.word(self.schema.tag), writer.word(self.schema.lines.len() as u32)];
        let stored = arguments.iter().map(|&(value, scalar)| append_words(writer, value, scalar, &mut record));
        self.schema.lines.push(Line::new(format, stored.collect()));

        // Looking before claiming keeps the count from wrapping round.
        let room = writer.word(report::PRINT_ROOM);
        let word = add_type(writer.types, WORD);
        let (start, claimed) = (writer.local(word), writer.load_element(self.block, report::PRINTED_WORDS));
        writer.store(start, claimed);
        let may_fit = writer.binary(claimed, Less, room);
        writer.when(may_fit, |writer| {
            let claimed = self.add(writer, report::PRINTED_WORDS, record.len() as u32);
            writer.store(start, claimed);
        });
        let start = writer.load(start);
        let condition = writer.binary(start, Less, room);
        let accept: Block = writer.nested(|writer| {
            for (offset, value) in (report::RECORDS..).zip(record) {
                let (base, offset) = (writer.add(Expression::GlobalVariable(self.block)), writer.word(offset));
                let index = writer.binary(start, Add, offset);
                let pointer = writer.add(Expression::Access { base, index });
                writer.store(pointer, value);
            }
        });
        let reject = writer.nested(|writer| {
            self.add(writer, report::DROPPED_LINES, 1);
        });
        writer.push(Statement::If { condition, accept, reject });
    }
}

/// Appends a number's bits, the low word first. Returns the type that they are of.
fn append_words(writer: &mut Writer<'_>, expr: Value, scalar: Scalar, words: &mut Vec<Value>) -> reflect::Scalar {
    let low_word = |writer: &mut Writer<'_>, expr| writer.add(Expression::As { expr, target: Scalar::U32 });
    match scalar {
        Scalar::F16 => {
            let widened = writer.add(Expression::As { expr, target: Scalar::F32 });
            return append_words(writer, widened, Scalar::F32, words);
        }
        Scalar::F32 => {
            let ty = add_type(writer.types, WORD);
            words.push(writer.add(Expression::Bitcast { expr, ty }));
        }
        Scalar::F64 => {
            let ty = add_type(writer.types, TypeInner::Vector { size: VectorSize::Bi, scalar: Scalar::U32 });
            let halves = writer.add(Expression::Bitcast { expr, ty });
            words.extend([0, 1].map(|half| writer.member(halves, half)));
        }
        Scalar::I64 | Scalar::U64 => {
            let bits = writer.word(32);
            let high = writer.binary(expr, ShiftRight, bits);
            words.extend([expr, high].map(|half| low_word(writer, half)));
        }
        _ => words.push(low_word(writer, expr)),
    }
    reflect::Scalar::from_naga(scalar).expect("naga lets only numbers be printed")
}
