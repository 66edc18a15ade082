//! Fixes the specialisation constants, which naga cannot use as sizes or compute with, and sets aside the constants
//! that naga cannot hold.

use foldhash::{HashMap, HashSet};
use naga::common::wgsl::TryToWgsl;
use naga::{Scalar, ScalarKind};

use super::binary::Instruction;
use super::builder::Builder;
use super::codes::op;
use crate::error::{Result, ensure, error, list};
use crate::shader::front::constants::MAX_PARTS;
use crate::shader::front::overrides::{EXACT_INTEGERS, fits};

#[derive(Default)]
pub(super) struct Constants {
    /// The name and the value that the caller gave, by id.
    given: HashMap<u32, (String, f64)>,
    composites: HashMap<u32, Vec<u32>>,
    /// Code for the constants that each function computes for itself, in order.
    deferred: Vec<Instruction>,
    deferred_ids: HashSet<u32>,
}

/// A specialisation constant.
pub(super) struct Declared<'a> {
    pub id: u32,
    pub number: u32,
    pub name: Option<&'a str>,
}

impl Constants {
    pub fn new(declared: &[Declared<'_>], values: &[(&str, f64)]) -> Result<Self> {
        let mut given = HashMap::default();
        for &(name, value) in values {
            let named = declared.iter().find(|constant| constant.name == Some(name));
            let number = named.map(|constant| constant.number).or(name.parse().ok());
            // A workgroup's size may be a second constant with the same number.
            let found = Vec::from_iter(declared.iter().filter(|constant| Some(constant.number) == number));
            let spelled = declared.iter().map(|each| each.name.map_or(each.number.to_string(), Into::into));
            ensure!(
                !found.is_empty(),
                Shader,
                "the SPIR-V has no specialisation constant `{name}`; it has {}",
                list(spelled)
            );
            for constant in found {
                let is_repeated = given.insert(constant.id, (name.to_owned(), value)).is_some();
                ensure!(!is_repeated, InvalidArgument, "the constant `{name}` is given twice");
            }
        }
        Ok(Self { given, ..Self::default() })
    }

    pub fn components(&self, id: u32) -> &[u32] {
        self.composites.get(&id).map_or(&[], Vec::as_slice)
    }

    pub fn is_deferred(&self, id: u32) -> bool {
        self.deferred_ids.contains(&id)
    }

    /// The code for the deferred constants that `function` may use.
    pub fn needed_by(&self, function: &[Instruction]) -> Vec<Instruction> {
        if self.deferred.is_empty() {
            return Vec::new();
        }
        let mut needed = HashSet::from_iter(function.iter().flat_map(|instruction| instruction.rest(0)).copied());
        let mut code = Vec::new();
        for instruction in self.deferred.iter().rev() {
            if needed.contains(&instruction[1]) {
                needed.extend(instruction.rest(2));
                code.push(instruction.clone());
            }
        }
        code.reverse();
        code
    }

    pub fn declare(&mut self, builder: &mut Builder, constant: &Instruction) -> Result<()> {
        let (ty, id) = (constant[0], constant[1]);
        let is_new = builder.value_types.insert(id, ty).is_none();
        ensure!(is_new, Shader, "the SPIR-V is damaged: it defines %{id} twice");
        match constant.op {
            op::CONSTANT_TRUE | op::SPEC_CONSTANT_TRUE => self.scalar(builder, ty, id, 1),
            op::CONSTANT_FALSE | op::SPEC_CONSTANT_FALSE => self.scalar(builder, ty, id, 0),
            op::CONSTANT | op::SPEC_CONSTANT => {
                self.scalar(builder, ty, id, u64::from(constant[3]) << 32 | u64::from(constant[2]))
            }
            op::SPEC_CONSTANT_OP => match self.fold(builder, constant[2], constant.rest(3)) {
                Some(word) if builder.numeric(ty).is_some_and(|numeric| is_word(numeric.scalar)) => {
                    self.scalar(builder, ty, id, word.into())
                }
                _ => self.defer(constant[2] & 0xffff, ty, id, constant.rest(3)),
            },
            op::CONSTANT_COMPOSITE | op::SPEC_CONSTANT_COMPOSITE => {
                let (parts, components) = (builder.types.get(&ty).map_or(0, |ty| ty.parts), constant.rest(2));
                ensure!(parts <= MAX_PARTS, Unsupported, "a constant has {parts} parts; the limit is {MAX_PARTS}");
                self.composites.insert(id, components.to_vec());
                if components.iter().any(|&component| self.is_deferred(component)) {
                    return self.defer(op::COMPOSITE_CONSTRUCT, ty, id, components);
                }
                builder.declarations.push(Instruction::new(op::CONSTANT_COMPOSITE, constant.rest(0)));
                Ok(())
            }
            _ => {
                builder.declarations.push(constant.clone());
                Ok(())
            }
        }
    }

    fn defer(&mut self, op: u32, ty: u32, id: u32, operands: &[u32]) -> Result<()> {
        ensure!(op != op::FUNCTION, Shader, "the SPIR-V is damaged: the constant %{id} is a function");
        self.deferred.push(Instruction::new(op, &[&[ty, id], operands].concat()));
        self.deferred_ids.insert(id);
        Ok(())
    }

    fn scalar(&mut self, builder: &mut Builder, ty: u32, id: u32, mut bits: u64) -> Result<()> {
        let numeric = builder.numeric(ty);
        let scalar = numeric.ok_or_else(|| error!(Shader, "the SPIR-V is damaged: %{id} is not a number"))?.scalar;
        if let Some((name, value)) = self.given.get(&id) {
            let spelled = scalar.try_to_wgsl().unwrap_or_default();
            ensure!(fits(scalar, *value), InvalidArgument, "{value} does not fit the constant `{name}: {spelled}`");
            ensure!(
                scalar.kind == ScalarKind::Float || value.abs() < EXACT_INTEGERS,
                InvalidArgument,
                "the constant `{name}`, about {value}, may have been rounded; keep it below 2^53, or use a uniform"
            );
            bits = bits_of(scalar, *value);
        }
        let words = [bits as u32, (bits >> 32) as u32];
        let is_finite = match scalar {
            Scalar::F16 => half::f16::from_bits(bits as u16).is_finite(),
            Scalar::F32 => f32::from_bits(words[0]).is_finite(),
            Scalar::F64 => f64::from_bits(bits).is_finite(),
            _ => true,
        };
        // naga refuses a literal that is not finite, and reads no 16-bit integer.
        let (op, source) = match scalar {
            Scalar::F64 if !is_finite => {
                let (word, halves) = (builder.scalar_type(Scalar::U32), words.map(|word| builder.word(word)));
                let pair = builder.add_type(op::TYPE_VECTOR, &[word, 2]);
                (op::BITCAST, builder.constant(op::CONSTANT_COMPOSITE, pair, &halves))
            }
            Scalar::F32 if !is_finite => (op::BITCAST, builder.word(words[0])),
            Scalar::F16 if !is_finite => {
                let (float, wide) = (builder.add_type(op::TYPE_FLOAT, &[32]), builder.id());
                self.scalar(builder, float, wide, half::f16::from_bits(bits as u16).to_f32().to_bits().into())?;
                (op::F_CONVERT, wide)
            }
            Scalar::I16 | Scalar::U16 => (op::U_CONVERT, builder.word(words[0] & 0xffff)),
            _ => {
                let (op, length) = match (scalar.kind, bits) {
                    (ScalarKind::Bool, 0) => (op::CONSTANT_FALSE, 0),
                    (ScalarKind::Bool, _) => (op::CONSTANT_TRUE, 0),
                    _ => (op::CONSTANT, if scalar.width == 8 { 2 } else { 1 }),
                };
                builder.words.extend(is_word(scalar).then_some((id, words[0])));
                builder.declarations.push(Instruction::new(op, &[&[ty, id], &words[..length]].concat()));
                return Ok(());
            }
        };
        self.defer(op, ty, id, &[source])
    }

    /// Works out an operation on 32-bit integers and Booleans.
    fn fold(&self, builder: &Builder, op: u32, operands: &[u32]) -> Option<u32> {
        let word = |id: &u32| builder.words.get(id).copied();
        if let (op::COMPOSITE_EXTRACT, &[composite, index]) = (op, operands) {
            return word(self.components(composite).get(index as usize)?);
        }
        let words: Vec<u32> = operands.iter().map(word).collect::<Option<_>>()?;
        let (a, b) = (*words.first()?, words.get(1).copied().unwrap_or(0));
        let (i, j) = (a.cast_signed(), b.cast_signed());
        Some(match op {
            op::S_NEGATE => a.wrapping_neg(),
            op::NOT => !a,
            op::LOGICAL_NOT => a ^ 1,
            op::I_ADD => a.wrapping_add(b),
            op::I_SUB => a.wrapping_sub(b),
            op::I_MUL => a.wrapping_mul(b),
            op::U_DIV => a.checked_div(b)?,
            op::U_MOD => a.checked_rem(b)?,
            op::S_DIV => i.checked_div(j)?.cast_unsigned(),
            op::S_REM | op::S_MOD if i >= 0 && j > 0 => a % b,
            op::SHIFT_LEFT => a.checked_shl(b)?,
            op::SHIFT_RIGHT_LOGICAL => a.checked_shr(b)?,
            op::SHIFT_RIGHT_ARITHMETIC => i.checked_shr(b)?.cast_unsigned(),
            op::BITWISE_OR | op::LOGICAL_OR => a | b,
            op::BITWISE_AND | op::LOGICAL_AND => a & b,
            op::BITWISE_XOR => a ^ b,
            op::SELECT => *words.get(if a == 0 { 2 } else { 1 })?,
            op::I_EQUAL => (a == b).into(),
            op::I_NOT_EQUAL => (a != b).into(),
            op::U_GREATER => (a > b).into(),
            op::S_GREATER => (i > j).into(),
            op::U_GREATER_EQUAL => (a >= b).into(),
            op::S_GREATER_EQUAL => (i >= j).into(),
            op::U_LESS => (a < b).into(),
            op::S_LESS => (i < j).into(),
            op::U_LESS_EQUAL => (a <= b).into(),
            op::S_LESS_EQUAL => (i <= j).into(),
            _ => return None,
        })
    }
}

fn is_word(scalar: Scalar) -> bool {
    matches!(scalar, Scalar::BOOL | Scalar::I32 | Scalar::U32)
}

fn bits_of(scalar: Scalar, value: f64) -> u64 {
    match scalar {
        Scalar::F16 => half::f16::from_f64(value).to_bits().into(),
        Scalar::F32 => (value as f32).to_bits().into(),
        Scalar::F64 => value.to_bits(),
        _ => value as i128 as u64,
    }
}
