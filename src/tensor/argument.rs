//! Tensors as the arguments of users' kernels.

use std::sync::Arc;

use super::graph::expression::Stored;
use super::handle::Tensor;
use crate::error::Result;
use crate::gpu::api::arg::{Indirect, Operand};
use crate::kernels::dtype::DType;
use crate::kernels::number;
use crate::{Arg, Buffer, Key, Role};

impl<'a> Arg<'a> {
    /// A tensor's elements, in C order. If they do not lie so, the kernel works on a copy, and its writes are copied
    /// back. A sequence or a job takes only a contiguous tensor, and ties it to its memory as
    /// [`Tensor::to_buffer`] does.
    pub fn tensor(key: impl Into<Key<'a>>, tensor: &Tensor) -> Self {
        Self::elements(key, Operand::Indirect(Arc::new(tensor.clone())), tensor.dtype)
    }

    pub(super) fn elements(key: impl Into<Key<'a>>, data: Operand, dtype: DType) -> Self {
        let part = dtype.real();
        // Narrow types may be taken as words.
        let scalar = (!part.is_narrow()).then(|| number::held_as(part));
        let size = scalar.map_or(0, |_| part.size() as u32);
        Self::new(key, data, Role::Auto).element_size(size).scalar(scalar)
    }
}

impl Indirect for Tensor {
    fn open(&self, is_written: bool) -> Result<(Buffer, bool)> {
        if is_written && self.is_contiguous() {
            return Ok((self.write_in_place(Stored::bytes)?, false));
        } else if is_written {
            self.check_writable()?;
        }
        Ok((self.contiguous()?.stored()?.bytes()?, !self.is_contiguous()))
    }

    fn write_back(&self, copy: Buffer) -> Result<()> {
        self.assign(&Self::from_result(copy, self.dtype, self.shape()))
    }

    fn share(&self) -> Result<Buffer> {
        self.to_buffer()
    }
}
