//! Gives the texture functions operands that drivers and naga's writers can take.

use naga::{Expression, Literal, Scalar, Statement};

use super::body::Body;
use super::operands;
use super::writer::{Value, Writer};
use crate::shader::front::texel_offsets::integers;

impl Body<'_> {
    /// What stands for an original load, sample or query.
    pub fn texture_call(&self, writer: &mut Writer<'_>, value: Value) -> Value {
        let mut call = self.original.expressions[value].clone();
        let offset = if let Expression::ImageSample { offset, .. } = &mut call { offset.take() } else { None };
        operands::of_expression(&mut call).into_iter().for_each(|operand| *operand = self.narrowed(writer, *operand));
        if let Expression::ImageSample { offset: plain, .. } = &mut call {
            *plain = offset.map(|offset| self.plain_offset(writer, offset));
        }
        self.walk.emit(writer, value, call)
    }

    /// What stands for an original store.
    pub fn texture_store(&self, writer: &mut Writer<'_>, original: &Statement) -> Statement {
        let mut store = original.clone();
        operands::of_statement(&mut store).into_iter().for_each(|operand| *operand = self.narrowed(writer, *operand));
        store
    }

    /// naga accepts numbers of any width, and a driver may abort the process over one that is not 32 bits.
    /// An integer saturates, so that one which is out of range stays so.
    fn narrowed(&self, writer: &mut Writer<'_>, original: Value) -> Value {
        let mut value = self.now(original);
        let shape = self.type_of(original).vector_size_and_scalar();
        let Some((size, scalar)) = shape.filter(|(_, scalar)| scalar.width != 4) else { return value };
        let bounds = match scalar {
            Scalar::I64 => Some([i32::MIN.into(), i32::MAX.into()].map(Literal::I64)),
            Scalar::U64 => Some([0, u32::MAX.into()].map(Literal::U64)),
            _ => None,
        };
        if let Some(bounds) = bounds {
            let [low, high] = bounds.map(|bound| writer.constant(size, bound));
            value = writer.clamp(value, low, high);
        }
        writer.convert(value, Scalar { width: 4, ..scalar })
    }

    /// An offset as a list of literals. naga's GLSL looks up the type of a splat there in the wrong table.
    fn plain_offset(&self, writer: &mut Writer<'_>, offset: Value) -> Value {
        let size = self.type_of(offset).vector_size_and_scalar().and_then(|(size, _)| size);
        let Some(numbers) = integers(self.module, &self.original.expressions, offset) else { return self.now(offset) };
        let components = Vec::from_iter(numbers.into_iter().map(|number| writer.constant(None, Literal::I32(number))));
        if size.is_none() {
            return components[0];
        }
        let ty = writer.numeric_type(size, Scalar::I32);
        writer.add(Expression::Compose { ty, components })
    }
}
