//! Respells the operations that naga reads wrongly or not at all.
//!
//! In SPIR-V an operation says whether it is signed, and in naga's IR the operands' types do.

use naga::Scalar;
use naga::ScalarKind::{self, Sint, Uint};

use super::binary::Instruction;
use super::builder::Builder;
use super::codes::{SUBGROUP_SCOPE, glsl, group, op, semantics};
use crate::error::{Result, ensure};

impl Builder {
    /// Adds an instruction that does not branch. `glsl_set` is the id of GLSL.std.450.
    pub fn operation(&mut self, mut instruction: Instruction, glsl_set: u32) -> Result<()> {
        self.check_supported(&instruction, glsl_set)?;
        let (ty, id) = (instruction[0], instruction[1]);
        let kind = self.numeric(ty).map_or(Uint, |numeric| numeric.scalar.kind);
        match instruction.op {
            op::S_DIV | op::S_REM | op::S_MOD | op::S_CONVERT | op::CONVERT_S_TO_F | op::CONVERT_F_TO_S => {
                self.signed_as(Sint, instruction, 2..4);
            }
            op::S_NEGATE => self.signed_as(Sint, instruction, 2..3),
            op::U_DIV | op::U_MOD | op::U_CONVERT | op::CONVERT_U_TO_F => self.signed_as(Uint, instruction, 2..4),
            op::SHIFT_RIGHT_ARITHMETIC => self.shift(Sint, instruction),
            op::SHIFT_RIGHT_LOGICAL => self.shift(Uint, instruction),
            op::SHIFT_LEFT => self.shift(kind, instruction),
            op::BIT_FIELD_S_EXTRACT => self.signed_as(Sint, instruction, 2..3),
            op::BIT_FIELD_U_EXTRACT | op::BIT_COUNT => self.signed_as(Uint, instruction, 2..3),
            op::SUBGROUP_S_MIN | op::SUBGROUP_S_MAX => self.signed_as(Sint, instruction, 4..5),
            op::SUBGROUP_U_MIN | op::SUBGROUP_U_MAX => self.signed_as(Uint, instruction, 4..5),
            op::EXT_INST if instruction[2] == glsl_set => match instruction[3] {
                glsl::S_ABS | glsl::S_SIGN | glsl::S_MIN | glsl::S_MAX | glsl::S_CLAMP | glsl::FIND_S_MSB => {
                    self.signed_as(Sint, instruction, 4..7);
                }
                glsl::U_MIN | glsl::U_MAX | glsl::U_CLAMP | glsl::FIND_U_MSB | glsl::FIND_I_LSB => {
                    self.signed_as(Uint, instruction, 4..7);
                }
                _ => self.code.push(instruction),
            },
            // naga's comparisons are C's, where only `!=` is true of a NaN.
            op::F_UNORD_LESS => self.negated(op::F_ORD_GREATER_EQUAL, &instruction),
            op::F_UNORD_GREATER => self.negated(op::F_ORD_LESS_EQUAL, &instruction),
            op::F_UNORD_LESS_EQUAL => self.negated(op::F_ORD_GREATER, &instruction),
            op::F_UNORD_GREATER_EQUAL => self.negated(op::F_ORD_LESS, &instruction),
            op::F_ORD_NOT_EQUAL | op::F_UNORD_EQUAL => {
                let sides = [op::F_ORD_LESS, op::F_ORD_GREATER].map(|op| self.value(op, ty, instruction.rest(2)));
                let differ = self.value(op::LOGICAL_OR, ty, &sides);
                let last = if instruction.op == op::F_UNORD_EQUAL { op::LOGICAL_NOT } else { op::COPY_OBJECT };
                self.define(last, ty, id, &[differ]);
            }
            op::OUTER_PRODUCT => self.outer_product(ty, id, instruction[2], instruction[3]),
            // naga's IR for this one is not valid.
            op::UNDEF => {
                let zero = self.constant(op::CONSTANT_NULL, ty, &[]);
                self.define(op::COPY_OBJECT, ty, id, &[zero]);
            }
            op::COPY_LOGICAL => {
                self.spend(self.types.get(&ty).map_or(0, |ty| ty.parts))?;
                let copy = self.copy_as(ty, instruction[2])?;
                self.define(op::COPY_OBJECT, ty, id, &[copy]);
            }
            op::COMPOSITE_INSERT => {
                // naga takes the composite apart and puts it together again.
                let mut whole = ty;
                for &index in instruction.rest(4) {
                    self.spend(self.length(whole).unwrap_or(4).into())?;
                    whole = self.part(whole, index);
                }
                self.code.push(instruction);
            }
            op::CONTROL_BARRIER | op::MEMORY_BARRIER => self.barrier(instruction),
            op::ATOMIC_LOAD..=op::ATOMIC_XOR | op::ATOMIC_F_ADD => self.atomic(kind, instruction)?,
            op::LOAD | op::STORE => {
                const ALIGNED: u32 = 2;
                let mask = if instruction.op == op::LOAD { 3 } else { 2 };
                if instruction[mask] == ALIGNED {
                    instruction.operands.truncate(mask);
                }
                self.code.push(instruction);
            }
            _ => self.code.push(instruction),
        }
        Ok(())
    }

    /// Refuses the valid operations that naga would take for mistakes.
    fn check_supported(&self, instruction: &Instruction, glsl_set: u32) -> Result<()> {
        match (instruction.op, instruction[3]) {
            (op::SUBGROUP_I_ADD..=op::SUBGROUP_LOGICAL_XOR, kind) => {
                ensure!(
                    kind != group::CLUSTERED_REDUCE,
                    Unsupported,
                    "clustered subgroup operations are not supported; use `subgroupShuffleXor`"
                );
                // Sums and products have the lowest numbers.
                ensure!(
                    instruction.op < op::SUBGROUP_S_MIN
                        || !matches!(kind, group::INCLUSIVE_SCAN | group::EXCLUSIVE_SCAN),
                    Unsupported,
                    "a subgroup scan can only add or multiply; use `subgroupShuffleUp`"
                );
            }
            (op::EXT_INST, number) if instruction[2] == glsl_set => {
                ensure!(
                    !matches!(number, glsl::FREXP | glsl::FREXP_STRUCT),
                    Unsupported,
                    "`frexp` is not supported; take the exponent from the number's bits"
                );
                ensure!(
                    !matches!(number, glsl::NORMALIZE | glsl::REFRACT)
                        || self.declaration(instruction[0]).op != op::TYPE_FLOAT,
                    Unsupported,
                    "`normalize` and `refract` are not supported on scalars; use vectors whose other component is 0"
                );
            }
            _ => {}
        }
        Ok(())
    }

    /// The integer type that is like `ty` but of this kind, unless `ty` is that already or is no integer.
    fn other_sign(&mut self, ty: u32, kind: ScalarKind) -> Option<u32> {
        let numeric = self.numeric(ty).filter(|each| matches!(each.scalar.kind, Sint | Uint))?;
        (numeric.scalar.kind != kind).then(|| self.with_scalar(numeric, Scalar { kind, ..numeric.scalar }))
    }

    /// Runs an instruction with its result, and the integers among these operands, of one kind.
    fn signed_as(&mut self, kind: ScalarKind, mut instruction: Instruction, operands: std::ops::Range<usize>) {
        for operand in instruction.operands.iter_mut().take(operands.end).skip(operands.start) {
            if let Some(ty) = self.other_sign(self.type_of(*operand), kind) {
                *operand = self.value(op::BITCAST, ty, &[*operand]);
            }
        }
        let (declared, id) = (instruction[0], instruction[1]);
        let other = self.other_sign(declared, kind);
        let ty = other.unwrap_or(declared);
        let result = match instruction.op {
            op::S_MOD => self.floored_remainder(ty, instruction[2], instruction[3]),
            op => self.value(op, ty, instruction.rest(2)),
        };
        self.define(other.map_or(op::COPY_OBJECT, |_| op::BITCAST), declared, id, &[result]);
    }

    /// naga takes only a 32-bit amount.
    fn shift(&mut self, kind: ScalarKind, mut instruction: Instruction) {
        if let Some(amount) = self.numeric(self.type_of(instruction[3])).filter(|amount| amount.scalar.width != 4) {
            let ty = self.with_scalar(amount, Scalar::U32);
            instruction.operands[3] = self.value(op::U_CONVERT, ty, &[instruction[3]]);
        }
        self.signed_as(kind, instruction, 2..3);
    }

    /// naga works this out in floats, which is wrong past 2²⁴.
    fn floored_remainder(&mut self, ty: u32, dividend: u32, divisor: u32) -> u32 {
        let test = self.numeric(ty).map_or(0, |numeric| self.with_scalar(numeric, Scalar::BOOL));
        let zero = self.constant(op::CONSTANT_NULL, ty, &[]);
        let remainder = self.value(op::S_REM, ty, &[dividend, divisor]);
        let signs = self.value(op::BITWISE_XOR, ty, &[remainder, divisor]);
        let tests = [(op::S_LESS, signs), (op::I_NOT_EQUAL, remainder)].map(|(op, x)| self.value(op, test, &[x, zero]));
        let is_short = self.value(op::LOGICAL_AND, test, &tests);
        let moved = self.value(op::I_ADD, ty, &[remainder, divisor]);
        self.value(op::SELECT, ty, &[is_short, moved, remainder])
    }

    /// naga swaps the rows and the columns in the type of the result.
    fn outer_product(&mut self, ty: u32, id: u32, column: u32, row: u32) {
        let column_type = self.part(ty, 0);
        // naga refuses the type of a matrix with more columns.
        let columns = Vec::from_iter((0..self.declaration(ty)[2].min(4)).map(|index| {
            let factor = self.value(op::COMPOSITE_EXTRACT, self.part(column_type, 0), &[row, index]);
            self.value(op::VECTOR_TIMES_SCALAR, column_type, &[column, factor])
        }));
        self.define(op::COMPOSITE_CONSTRUCT, ty, id, &columns);
    }

    fn negated(&mut self, opposite: u32, comparison: &Instruction) {
        let holds = self.value(opposite, comparison[0], comparison.rest(2));
        self.define(op::LOGICAL_NOT, comparison[0], comparison[1], &[holds]);
    }

    /// Copies a value, part by part, to a type that differs only in its layout.
    fn copy_as(&mut self, ty: u32, value: u32) -> Result<u32> {
        const MAX_OPERANDS: u32 = 0xfff0;
        let from = self.type_of(value);
        let Some(length) = self.length(ty).filter(|_| from != ty) else { return Ok(value) };
        ensure!(length <= MAX_OPERANDS, Unsupported, "the kernel copies {length} elements at once; use a loop");
        self.spend(length.into())?;
        let mut parts = Vec::new();
        for index in 0..length {
            let part = self.value(op::COMPOSITE_EXTRACT, self.part(from, index), &[value, index]);
            parts.push(self.copy_as(self.part(ty, index), part)?);
        }
        Ok(self.value(op::COMPOSITE_CONSTRUCT, ty, &parts))
    }

    /// naga tells who waits at a barrier from the memory that it orders, and not from its scope.
    fn barrier(&mut self, mut barrier: Instruction) {
        let is_control = barrier.op == op::CONTROL_BARRIER;
        let position = if is_control { 2 } else { 1 };
        if let Some(&bits) = self.words.get(&barrier[position]) {
            let is_subgroup = is_control && self.words.get(&barrier[0]) == Some(&SUBGROUP_SCOPE);
            let bits = if is_subgroup { bits | semantics::SUBGROUP_MEMORY } else { bits & !semantics::SUBGROUP_MEMORY };
            let word = self.word(bits);
            barrier.operands.truncate(position);
            barrier.operands.push(word);
        }
        self.code.push(barrier);
    }

    fn atomic(&mut self, kind: ScalarKind, mut atomic: Instruction) -> Result<()> {
        let order = self.words.get(&atomic[if atomic.op == op::ATOMIC_STORE { 2 } else { 4 }]);
        ensure!(
            order.is_none_or(|bits| bits & semantics::ORDERS == 0),
            Unsupported,
            "atomics cannot acquire or release; use a relaxed one beside a memory barrier"
        );
        ensure!(
            !matches!(
                (atomic.op, kind),
                (op::ATOMIC_S_MIN | op::ATOMIC_S_MAX, Uint) | (op::ATOMIC_U_MIN | op::ATOMIC_U_MAX, Sint)
            ),
            Unsupported,
            "an atomic minimum or maximum must have the sign of its variable; declare the variable with that sign"
        );
        // naga loses an operand that was computed in another block, but not a copy of it.
        if let (op::ATOMIC_EXCHANGE | op::ATOMIC_I_ADD.., Some(&value)) = (atomic.op, atomic.operands.get(5)) {
            atomic.operands[5] = self.value(op::COPY_OBJECT, atomic[0], &[value]);
        }
        self.code.push(atomic);
        Ok(())
    }
}
