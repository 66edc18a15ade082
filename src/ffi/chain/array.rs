//! The arrays in a chain's descriptor, and the types of their elements.

use std::ffi::{c_char, c_void};
use std::mem::{MaybeUninit, offset_of};

use crate::Scalar;
use crate::error::{Result, ensure, error};
use crate::ffi::buffer::emc_buffer;
use crate::ffi::convert::{bytes, flag, raw_enum};
use crate::ffi::growth::Growable;
use crate::ffi::tensor::{emc_tensor, optional_dtype};
use crate::kernels::chains::input::Input;
use crate::kernels::chains::recipe;
use crate::kernels::chains::sink::Format;
use crate::kernels::dtype::DType;
use crate::kernels::number;

/// An array that a chain reads. Set one of `data`, `buffer` and `indices`, or its options' `tensor`.
#[repr(C)]
pub struct emc_chain_array {
    /// What steps call its element at `i`. Not read for the source, which is `x`.
    pub name: *const c_char,
    /// f32, i32 or u32, or f16, f64, i64 or u64 where the device has them. Zero if its options
    /// give the type.
    pub r#type: MaybeUninit<Scalar>,
    /// Host memory, at any alignment.
    pub data: *const c_void,
    pub buffer: emc_buffer,
    /// Where it starts in the buffer, in bytes.
    pub offset: u64,
    /// Its elements are their own indices, of an integer type, and take no memory.
    pub indices: MaybeUninit<bool>,
    /// How many elements it has: at most 2^32 - 1, and the source's number unless it is a table or
    /// a scalar.
    pub count: u64,
}

/// What the name of an array stands for in a chain's steps.
#[repr(C)]
#[derive(Clone, Copy, PartialEq)]
pub enum emc_chain_usage {
    /// Its element at `i`.
    Elements = 0,
    /// The whole array, of any length, which steps and helpers index. An index past its end gives
    /// zero or another of its elements.
    Table = 1,
    /// Its one element, or a vector of its two to four. They stay on the device, so a reduction's
    /// result can be used with no wait.
    Scalar = 2,
}

/// More about an emc_chain_array, which cannot itself grow.
#[repr(C)]
pub struct emc_chain_array_options {
    /// With `indices`, the first element.
    pub start: i64,
    /// With `indices`, what each element adds to the one before. Zero means 1.
    pub step: i64,
    /// A tensor of any layout, whose elements are taken in C order. The array then needs only a name.
    pub tensor: emc_tensor,
    /// In place of `type`, any type but the complex ones. Steps see integers of 8 and 16 bits as i32
    /// or u32. With `tensor` it is zero or is checked.
    pub dtype: MaybeUninit<DType>,
    pub usage: MaybeUninit<emc_chain_usage>,
}

impl Default for emc_chain_array_options {
    fn default() -> Self {
        let (dtype, usage) = (MaybeUninit::zeroed(), MaybeUninit::zeroed());
        Self { start: 0, step: 0, tensor: emc_tensor { id: 0 }, dtype, usage }
    }
}

impl Growable for emc_chain_array_options {
    const FIRST_SIZE: usize = offset_of!(Self, tensor);
}

pub(super) fn element_type(value: &MaybeUninit<Scalar>, owner: &str) -> Result<Scalar> {
    let raw = raw_enum(value);
    number::TYPES.into_iter().find(|&ty| ty as i32 == raw).ok_or_else(|| {
        error!(InvalidArgument, "the type of `{owner}` is {raw}; a chain takes f16, f32, f64, i32, u32, i64 and u64")
    })
}

/// The type that a struct gives in one of its two fields for that.
pub(super) fn stored_type(ty: &MaybeUninit<Scalar>, dtype: &MaybeUninit<DType>, owner: &str) -> Result<DType> {
    let Some(dtype) = optional_dtype(dtype)? else { return element_type(ty, owner).map(number::stored_as) };
    ensure!(raw_enum(ty) == 0, InvalidArgument, "`{owner}` sets both `type` and `dtype`");
    number::check_is_real(dtype, owner).map(|()| dtype)
}

pub(super) fn element_bytes(data: *const c_void, count: u64, format: Format, name: &str) -> Result<*mut [u8]> {
    bytes(data, count.saturating_mul(format.size()), format_args!("the data of `{name}`"))
}

impl emc_chain_array {
    /// # Safety
    /// Its host memory is readable for `'a`.
    pub(super) unsafe fn read<'a>(&self, name: &str, options: &emc_chain_array_options) -> Result<Input<'a>> {
        let &emc_chain_array_options { start, step, tensor, .. } = options;
        let (has_buffer, is_indices) = (self.buffer.id != 0, flag(&self.indices));
        ensure!(
            [!self.data.is_null(), has_buffer, is_indices, tensor.id != 0].into_iter().filter(|&is| is).count() <= 1,
            InvalidArgument,
            "`{name}` sets more than one of `data`, `buffer`, `indices` and `tensor`"
        );
        ensure!(has_buffer || self.offset == 0, InvalidArgument, "`{name}` has an offset, which only a buffer takes");
        ensure!(is_indices || start | step == 0, InvalidArgument, "`{name}` has a start or a step, but no `indices`");
        let stated = || stored_type(&self.r#type, &options.dtype, name);
        if tensor.id != 0 {
            let tensor = tensor.get()?;
            let is_untyped = raw_enum(&self.r#type) | raw_enum(&options.dtype) == 0;
            let is_alike =
                (is_untyped || stated()? == tensor.dtype()) && [0, tensor.size() as u64].contains(&self.count);
            ensure!(is_alike, Layout, "`{name}` is {tensor:?}, but another type or count is set for it");
            return Ok((&tensor).into());
        }
        let (dtype, count) = (stated()?, recipe::check_count(self.count)?);
        if is_indices {
            Input::range(name, dtype, start, if step == 0 { 1 } else { step }, count)
        } else if has_buffer {
            Ok(Input::from_buffer(dtype, self.buffer.range(self.offset, self.count * dtype.size() as u64)?))
        } else {
            // SAFETY: `data` holds `count` elements, which stay readable for `'a`.
            Ok(unsafe { Input::from_raw(dtype, element_bytes(self.data, self.count, dtype.into(), name)?) })
        }
    }
}
