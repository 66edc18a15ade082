//! Where an operand's elements lie, and how a kernel reads them.

use smallvec::SmallVec;

use crate::Buffer;
use crate::kernels::dtype::DType;
use crate::kernels::fused::{Access, Memory};
use crate::kernels::operations::cast;

/// A batch of matrices in a buffer. The offset and the strides count elements.
#[derive(Clone)]
pub(crate) struct Matrices {
    /// A whole allocation.
    pub buffer: Buffer,
    pub dtype: DType,
    pub offset: usize,
    pub batch: SmallVec<[isize; 4]>,
    /// The stride of the axis that the result keeps.
    pub outer: isize,
    /// The stride of the axis that is summed over.
    pub inner: isize,
}

/// All that a kernel's text knows of an operand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reader {
    pub dtype: DType,
    /// Neighbours in memory lie along the inner axis, and not along the outer one.
    pub is_along_inner: bool,
    /// How many of those neighbours one load takes.
    pub width: usize,
}

impl Matrices {
    /// For matrices of these extents, whose products are added up as `sum`.
    pub(super) fn reader(&self, outer: usize, inner: usize, sum: DType) -> Reader {
        let is_along_inner = outer == 1 || (inner > 1 && self.inner.abs() <= self.outer.abs());
        let mut reader = Reader { dtype: self.dtype, is_along_inner, width: 1 };
        if sum.size() == 4 && has_vectors(self.dtype) && self.is_aligned([outer, inner], Reader { width: 4, ..reader })
        {
            reader.width = 4;
        }
        reader
    }

    /// Whether every load of the reader's would be a whole, aligned vector.
    pub(super) fn is_aligned(&self, [outer, inner]: [usize; 2], reader: Reader) -> bool {
        let (length, step, pitch) =
            if reader.is_along_inner { (inner, self.inner, self.outer) } else { (outer, self.outer, self.inner) };
        let distances = [length as isize, self.offset as isize, pitch];
        step == 1 && distances.iter().chain(&self.batch).all(|distance| distance % reader.width as isize == 0)
    }
}

fn has_vectors(dtype: DType) -> bool {
    matches!(dtype, DType::F16 | DType::F32 | DType::I32 | DType::U32)
}

/// The WGSL type that holds `width` elements as they lie in memory, and its value for these elements.
pub(super) fn vector(dtype: DType, values: &[String]) -> (String, String) {
    let (scalar, words) = match dtype.is_narrow() {
        true => ("u32", Vec::from_iter(values.chunks(4 / dtype.size()).map(|word| Memory::packed(dtype, word)))),
        false => (dtype.wgsl(), values.to_vec()),
    };
    let ty = if words.len() == 1 { scalar.to_owned() } else { format!("vec{}<{scalar}>", words.len()) };
    let value = format!("{ty}({})", words.join(", "));
    (ty, value)
}

impl Reader {
    /// The part of an allocation that is whole loads.
    pub fn bindable(self, buffer: &Buffer) -> Buffer {
        buffer.whole_elements((self.width * self.dtype.size()).max(4) as u64)
    }

    /// The type of what one load gives.
    pub fn loaded_type(self) -> String {
        match self.width {
            1 => self.dtype.wgsl().to_owned(),
            width => vector(self.dtype, &vec![String::new(); width]).0,
        }
    }

    /// Declares the binding, `{name}_load(place)` and `{name}_place(matrix, outer, inner)`. Past the end of the outer
    /// axis, that gives the last place again.
    pub fn declare(self, name: &str) -> String {
        let (ty, outer) = (self.loaded_type(), format!("min(outer, product.{name}.last)"));
        let binding = match self.width {
            1 => Memory { name, dtype: self.dtype, access: Access::Read }.declare(),
            _ => format!("var<storage> {name}: array<{ty}>;\nfn {name}_load(i: u32) -> {ty} {{ return {name}[i]; }}\n"),
        };
        let across = match self.width {
            width @ 2.. if !self.is_along_inner => format!("{outer} / {width}u"),
            _ => format!("{outer} * product.{name}.outer_stride"),
        };
        let down = self.distance(name, "inner");
        let signature = format!("fn {name}_place(matrix: u32, outer: u32, inner: u32) -> u32");
        format!("{binding}{signature} {{ return matrix + {across} + {down}; }}\n")
    }

    /// How many loads lie between elements that are `steps` apart along the inner axis.
    pub fn distance(self, name: &str, steps: &str) -> String {
        match self.width {
            width @ 2.. if self.is_along_inner => format!("{steps} / {width}u"),
            _ => format!("{steps} * product.{name}.inner_stride"),
        }
    }

    /// One element of a load, as `sum`.
    pub fn element(self, load: &str, position: usize, sum: DType) -> String {
        let value = match (self.width, self.dtype) {
            (1, _) => load.to_owned(),
            (_, DType::F16) => format!("unpack2x16float({load}[{}])[{}]", position / 2, position % 2),
            _ => format!("{load}[{position}]"),
        };
        cast(self.dtype, sum, &value)
    }
}
