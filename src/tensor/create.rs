//! New tensors: from host memory, over buffers, and from numbers.

use std::any::Any;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use smallvec::smallvec;

use super::graph::bounds::with_graph;
use super::graph::evaluate;
use super::graph::expression::{Input, Kind, Producer, Source};
use super::graph::node::{Contents, Node};
use super::handle::Tensor;
use super::layout::{self, Layout, Shape, Tuple};
use crate::error::{Result, ensure};
use crate::kernels::constant::Number;
use crate::kernels::dtype::{self, DType, Element};
use crate::kernels::fused;
use crate::kernels::operations::Op;
use crate::{Buffer, Device};

impl Tensor {
    /// A tensor that holds a copy of `data`, which is in C order.
    pub fn from_slice<T: Element>(device: &Device, shape: &[usize], data: &[T]) -> Result<Self> {
        Self::from_bytes(device, T::DTYPE, shape, bytemuck::cast_slice(data))
    }

    /// Like [`from_slice`](Self::from_slice), for elements of any type.
    pub fn from_bytes(device: &Device, dtype: DType, shape: &[usize], data: &[u8]) -> Result<Self> {
        let (size, given) = (layout::checked_size(shape)?, data.len());
        let needed = size * dtype.size();
        ensure!(
            given == needed,
            InvalidArgument,
            "{dtype} of shape {} takes {needed} bytes, and the data has {given}",
            Tuple(shape)
        );
        dtype.check_on(device.info().features)?;
        let buffer = with_graph(device, |_| fused::allocate(device, dtype, size))?;
        buffer.slice(..given as u64)?.write(data)?;
        Ok(Self::from_result(buffer, dtype, shape))
    }

    /// Takes over a new buffer, which nobody else has, with elements in C order from its start.
    pub(crate) fn from_result(buffer: Buffer, dtype: DType, shape: &[usize]) -> Self {
        Self::of(Node::new(&buffer.device().clone(), dtype, shape.into(), Contents::Stored(buffer)))
    }

    /// A view of a buffer's memory. Writes to either show in the other.
    ///
    /// The strides and the offset are in bytes, so it can be one member of an array of structs. They must be multiples
    /// of the type's size. With no strides it is in C order.
    pub fn from_buffer(
        buffer: &Buffer,
        dtype: DType,
        shape: &[usize],
        byte_strides: Option<&[isize]>,
        byte_offset: u64,
    ) -> Result<Self> {
        let (count, size, len) = (layout::checked_size(shape)?, dtype.size() as isize, buffer.len());
        dtype.check_on(buffer.device().info().features)?;
        let offset = byte_offset.min(isize::MAX as u64) as isize;
        let bytes = Layout { offset, ..Layout::in_bytes(shape, dtype.size(), byte_strides) };
        let view = || {
            format!("{dtype} of shape {} with strides {} at byte {byte_offset}", Tuple(shape), Tuple(&bytes.strides))
        };
        ensure!(bytes.strides.len() == shape.len(), InvalidArgument, "{} needs one stride for each axis", view());
        let [low, high] = bytes.bounds();
        let is_inside = count == 0 || (low >= 0 && high as u64 + size as u64 <= len);
        ensure!(is_inside, OutOfRange, "{} lies outside a buffer of {len} bytes", view());
        let mut layout = Layout::contiguous(shape);
        if count > 0 {
            let start = bytes.offset + buffer.offset() as isize;
            let steps = bytes.strides.iter().zip(shape).map(|(&stride, &extent)| if extent == 1 { 0 } else { stride });
            let is_aligned = steps.clone().chain([start]).all(|place| place % size == 0);
            ensure!(is_aligned, InvalidArgument, "{} is not aligned to its elements of {size} bytes", view());
            let last = (high + buffer.offset() as isize) / size;
            ensure!(
                last < u32::MAX as isize,
                Unsupported,
                "{} reaches element {last}; the limit is {}",
                view(),
                u32::MAX - 1
            );
            (layout.offset, layout.strides) = (start / size, steps.map(|stride| stride / size).collect());
        }
        // All the tensors over one allocation have one node, which so knows all that reads it.
        with_graph(buffer.device(), |graph| {
            let watcher: Arc<dyn Any + Send + Sync> = buffer.watcher(|| {
                let whole = buffer.whole_elements(1);
                Node::new(graph.device, DType::U8, smallvec![whole.len() as usize], Contents::Stored(whole))
            });
            let node = watcher.downcast::<Node>().expect("only nodes watch buffers");
            node.is_shared.store(true, Ordering::Relaxed);
            Ok(Self { layout, dtype, ..Self::of(node) })
        })
    }

    /// A tensor with one value throughout. It takes no memory until it is stored or written to.
    pub fn full(device: &Device, dtype: DType, shape: &[usize], value: impl Into<Number>) -> Result<Self> {
        let input = layout::checked_size(shape).and(value.into().to_constant(dtype)).map(Input::constant)?;
        with_graph(device, |graph| graph.defer(dtype, shape.into(), Kind::Copy, smallvec![input]).map(Self::of))
    }

    /// `count` numbers that are `step` apart. Like [`full`](Self::full), it takes no memory.
    pub fn arange(device: &Device, dtype: DType, count: usize, start: Number, step: Number) -> Result<Self> {
        ensure!(count <= u32::MAX as usize, Unsupported, "the range has {count} elements; the limit is {}", u32::MAX);
        ensure!(dtype != DType::Bool, InvalidArgument, "a range cannot be of bool");
        let ([start_real, start_imaginary], [real, imaginary]) = (start.parts(), step.parts());
        let step = match (dtype.kind(), step) {
            // Integers wrap, so a step down is a long step up.
            (dtype::Kind::Signed | dtype::Kind::Unsigned, _) => {
                let whole = if let Number::Int(whole) = step {
                    whole
                } else {
                    (start_real + real) as i128 - start_real as i128
                };
                let (unused, is_signed) = (128 - 8 * dtype.size(), dtype.kind() == dtype::Kind::Signed);
                let top = whole << unused;
                Number::Int(if is_signed { top >> unused } else { (top.cast_unsigned() >> unused).cast_signed() })
            }
            // NumPy's step is the distance between its first two elements, as their type rounds them.
            (dtype::Kind::Float, _) if dtype.size() <= 4 => {
                Number::Float(f64::from((start_real + real) as f32 - start_real as f32))
            }
            (dtype::Kind::Float, _) => Number::Float((start_real + real) - start_real),
            _ => Number::Complex((start_real + real) - start_real, (start_imaginary + imaginary) - start_imaginary),
        };
        let working = if dtype == DType::F16 { DType::F32 } else { dtype };
        let step = if count > 1 { step } else { Number::Int(0) };
        with_graph(device, |graph| {
            let index = Input::new(Source::Index, DType::U32, 0, smallvec![1]).cast_to(working);
            let mut last = index;
            for (op, number) in [(Op::Multiply, step), (Op::Add, start)] {
                let inputs = smallvec![last, Input::constant(number.to_constant(working)?)];
                last = Input::whole(&graph.defer(working, smallvec![count], Kind::Apply(op), inputs)?);
            }
            Self::of(Arc::clone(last.node().expect("it is the sum"))).converted(dtype)
        })
    }

    /// The `u32` values of `offset` plus each coordinate times its stride, which wrap. They take no memory.
    pub(crate) fn indices(device: &Device, shape: &[usize], offset: isize, strides: &[isize]) -> Result<Self> {
        let input =
            layout::checked_size(shape).map(|_| Input::new(Source::Index, DType::U32, offset, strides.into()))?;
        with_graph(device, |graph| graph.defer(DType::U32, shape.into(), Kind::Copy, smallvec![input]).map(Self::of))
    }

    /// What a producer will compute from some tensors, which are stored now. It is not run for an empty result.
    pub(crate) fn produced(
        producer: impl Producer + 'static,
        inputs: &[&Self],
        dtype: DType,
        shape: &[usize],
    ) -> Result<Self> {
        layout::checked_size(shape)?;
        with_graph(inputs[0].device(), |graph| {
            evaluate::store_all(inputs.iter().map(|input| input.node(graph)).collect::<Result<_>>()?)?;
            let kind =
                Kind::Produce(Arc::new(producer), inputs.iter().map(|input| Shape::from(input.shape())).collect());
            let inputs = inputs.iter().map(|input| input.input(graph, input.shape())).collect::<Result<_>>()?;
            graph.defer(dtype, shape.into(), kind, inputs).map(Self::of)
        })
    }
}
