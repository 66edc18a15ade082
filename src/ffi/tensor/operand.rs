//! Numbers and operands.

use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::emc_tensor;
use crate::error::error;
use crate::ffi::convert::{items, read_enum};
use crate::tensor::{Number, Operand};
use crate::{Result, Tensor};

/// Which fields of an `emc_number` hold it.
#[repr(C)]
#[derive(Clone, Copy)]
pub enum emc_number_kind {
    /// `real`.
    Float = 0,
    /// `integer`.
    Int = 1,
    /// The bits of `integer`, as a `uint64_t`.
    Unsigned = 2,
    /// Whether `integer` is other than zero.
    Bool = 3,
    /// `real` and `imag`.
    Complex = 4,
}

/// A number with no type of its own, like one of Python's. Beside a tensor it takes that tensor's
/// type, unless it is of a higher kind, as a float is beside integers.
#[repr(C)]
pub struct emc_number {
    pub kind: MaybeUninit<emc_number_kind>,
    pub real: f64,
    pub imag: f64,
    pub integer: i64,
}

/// A tensor or, where that is zero, a number: `{x}`, or `{.number.real = 0.5}`.
#[repr(C)]
pub struct emc_operand {
    pub tensor: emc_tensor,
    pub number: emc_number,
}

impl emc_number {
    pub(super) fn read(&self) -> Result<Number> {
        use emc_number_kind::{Bool, Complex, Float, Int, Unsigned};
        Ok(match read_enum(&self.kind, [Float, Int, Unsigned, Bool, Complex], "the kind of a number")? {
            Float => Number::Float(self.real),
            Int => self.integer.into(),
            Unsigned => self.integer.cast_unsigned().into(),
            Bool => Number::Bool(self.integer != 0),
            Complex => Number::Complex(self.real, self.imag),
        })
    }
}

/// An [`Operand`] that keeps its tensor alive.
pub(super) enum OwnedOperand {
    Tensor(Tensor),
    Number(Number),
}

impl OwnedOperand {
    pub(super) fn borrow(&self) -> Operand<'_> {
        match self {
            Self::Tensor(tensor) => Operand::Tensor(tensor),
            Self::Number(number) => Operand::Number(*number),
        }
    }
}

impl emc_operand {
    pub(super) fn read(&self) -> Result<OwnedOperand> {
        match self.tensor.id {
            0 => self.number.read().map(OwnedOperand::Number),
            _ => self.tensor.get().map(OwnedOperand::Tensor),
        }
    }
}

/// # Safety
/// The pointer is NULL or leads to a value that lasts for `'a`.
pub(super) unsafe fn one<'a, T>(pointer: *const T, name: &str) -> Result<&'a T> {
    let count = usize::from(!pointer.is_null());
    // SAFETY: a pointer that is not NULL leads to one value.
    unsafe { items(pointer, count, name) }?.first().ok_or_else(|| error!(InvalidArgument, "`{name}` is NULL"))
}

/// # Safety
/// The pointer is NULL or leads to `count` operands.
pub(super) unsafe fn with_operands<T>(
    operands: *const emc_operand,
    count: usize,
    body: impl FnOnce(&[Operand<'_>]) -> Result<T>,
) -> Result<T> {
    let mut owned = SmallVec::<[_; 3]>::new();
    // SAFETY: the pointer is NULL or leads to `count` operands.
    for operand in unsafe { items(operands, count, "operands") }? {
        owned.push(operand.read()?);
    }
    body(&SmallVec::<[_; 3]>::from_iter(owned.iter().map(OwnedOperand::borrow)))
}
