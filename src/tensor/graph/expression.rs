//! What a pending node computes: an operation, and its views of other nodes.

use std::sync::Arc;

use smallvec::SmallVec;

use super::node::Node;
use crate::Buffer;
use crate::error::Result;
use crate::kernels::constant::Constant;
use crate::kernels::dtype::DType;
use crate::kernels::fused::{Function, Program, Reducer, Strides};
use crate::kernels::operations::Op;
use crate::tensor::layout::{Layout, Shape};

/// A view of a whole allocation, for a kernel that addresses memory itself. The offset and strides count elements.
#[derive(Clone)]
pub(crate) struct Stored {
    pub buffer: Buffer,
    pub dtype: DType,
    pub shape: Shape,
    pub strides: Strides,
    pub offset: usize,
}

impl Stored {
    pub(in crate::tensor) fn new(buffer: &Buffer, dtype: DType, layout: Layout) -> Self {
        let Layout { shape, strides, offset } = layout;
        Self { buffer: buffer.whole_elements(dtype.size() as u64), dtype, shape, strides, offset: offset as usize }
    }
}

/// A kernel of its own kind, such as a matrix product, that the elementwise steps after it can be fused into.
pub(crate) trait Producer: Send + Sync {
    /// Passes each of its results through `epilogue`, and stores what that gives in `output`, in C order.
    fn run(&self, inputs: &[Stored], epilogue: &Program, output: &Buffer) -> Result<()>;
}

#[derive(Clone)]
pub(in crate::tensor) enum Source {
    Constant(Constant),
    /// The place itself, as a `u32`.
    Index,
    Node(Arc<Node>),
}

/// An operand. The offset and strides say where in the source each element of the expression finds its own.
#[derive(Clone)]
pub(in crate::tensor) struct Input {
    pub source: Source,
    pub offset: isize,
    pub strides: Strides,
    /// The type of the source's elements. It differs from a node's own only if that is stored.
    pub dtype: DType,
    /// The type that the expression takes them as.
    pub cast: DType,
}

impl Input {
    pub fn new(source: Source, dtype: DType, offset: isize, strides: Strides) -> Self {
        Self { source, offset, strides, dtype, cast: dtype }
    }

    pub fn constant(constant: Constant) -> Self {
        Self::new(Source::Constant(constant), constant.dtype, 0, Strides::new())
    }

    /// All of a node, in its own order.
    pub fn whole(node: &Arc<Node>) -> Self {
        Self::new(Source::Node(Arc::clone(node)), node.dtype, 0, Layout::contiguous(&node.shape).strides)
    }

    pub fn cast_to(self, cast: DType) -> Self {
        Self { cast, ..self }
    }

    pub fn node(&self) -> Option<&Arc<Node>> {
        if let Source::Node(node) = &self.source { Some(node) } else { None }
    }
}

#[derive(Clone)]
pub(in crate::tensor) enum Kind {
    /// The one input, cast.
    Copy,
    Apply(Op),
    Call(&'static Function),
    /// The first input, which is stored, with each later one times its stride added to the place.
    Gather(Strides),
    /// The last input within a box, and the one before it elsewhere. The earlier inputs come in pairs, one for each
    /// axis that the box does not fill: the distance from its start, and its extent.
    Patch,
    /// The inputs have these axes after the node's own. A search has indices as its second, and gives one of them.
    Reduce {
        reducer: Reducer,
        extents: Shape,
        parts: usize,
    },
    /// The inputs are stored, and have these shapes.
    Produce(Arc<dyn Producer>, Vec<Shape>),
}

#[derive(Clone)]
pub(in crate::tensor) struct Expression {
    pub kind: Kind,
    pub inputs: SmallVec<[Input; 2]>,
}

impl Expression {
    /// About the instructions for one element, or for one term of a reduction.
    pub fn cost(&self) -> u32 {
        match self.kind {
            Kind::Copy | Kind::Produce(..) => 0,
            Kind::Apply(op) => op.cost(self.inputs[0].cast),
            Kind::Call(function) => function.cost,
            Kind::Gather(_) | Kind::Patch | Kind::Reduce { .. } => 4,
        }
    }

    /// Each node that it reads, once.
    pub fn nodes(&self) -> impl Iterator<Item = &Arc<Node>> {
        let all = || self.inputs.iter().filter_map(Input::node);
        all()
            .enumerate()
            .filter(move |(at, node)| !all().take(*at).any(|other| other.id == node.id))
            .map(|(_, node)| node)
    }
}
