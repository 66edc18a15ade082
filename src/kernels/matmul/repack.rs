//! Copies an operand so that its lines are whole, aligned vectors. They end in zeros, which add nothing to a sum.

use smallvec::SmallVec;

use super::operand::{Matrices, Reader, vector};
use crate::error::Result;
use crate::kernels::fused::{self, Access, Memory};
use crate::{Arg, Grid, Kernel};

impl Matrices {
    /// Replaces them with a copy, unless the reader can take them as they are.
    pub(super) fn make_fit(&mut self, batch: &[usize], [outer, inner]: [usize; 2], reader: Reader) -> Result<()> {
        if self.is_aligned([outer, inner], reader) {
            return Ok(());
        }
        let (width, device) = (reader.width, self.buffer.device().clone());
        let (mut along, mut across) = ((inner, &mut self.inner), (outer, &mut self.outer));
        if !reader.is_along_inner {
            std::mem::swap(&mut along, &mut across);
        }
        let vectors = along.0.div_ceil(width);
        let mut words = SmallVec::<[u32; 24]>::from_slice(&[0, self.offset as u32, 0, 0]);
        words.extend([vectors as u32, std::mem::replace(along.1, 1) as u32, along.0 as u32, 0]);
        let mut count = vectors * width;
        for (extent, stride) in [across].into_iter().chain(batch.iter().copied().zip(&mut self.batch).rev()) {
            // An axis that is broadcast stays so.
            if *stride != 0 {
                words.extend([extent as u32, std::mem::replace(stride, count as isize) as u32, 0, 0]);
                count *= extent;
            }
        }
        words[0] = (count / width) as u32;
        let (copy, axes) = (fused::allocate(&device, self.dtype, count)?, words.len() / 4 - 1);
        let kernel = Kernel::trusted(&device, ("matmul repack", self.dtype, width, axes), || source(reader, axes))?;
        let source = Reader { width: 1, ..reader }.bindable(&self.buffer);
        let numbers = Arg::untyped("copy", bytemuck::cast_slice(&words));
        let grid = Grid::Groups([words[0].div_ceil(THREADS), 1, 1]);
        kernel.launch(grid, &[numbers, Arg::buffer("source", &source), Arg::buffer("output", &copy)])?;
        (self.buffer, self.offset) = (copy, 0);
        Ok(())
    }
}

const THREADS: u32 = 128;

fn source(Reader { dtype, width, .. }: Reader, axes: usize) -> String {
    let values = Vec::from_iter((0..width).map(|position| format!("element(line, first + {position}u)")));
    let ((ty, value), element) = (vector(dtype, &values), dtype.wgsl());
    Memory { name: "source", dtype, access: Access::Read }.declare()
        + &format!(
            "// Each axis has its extent and its stride. The first counts vectors, and also has its elements.
struct Copy {{ vectors: u32, offset: u32, axes: array<vec4u, {axes}> }}
var<uniform> copy: Copy;
var<storage, read_write> output: array<{ty}>;

fn element(line: u32, index: u32) -> {element} {{
    let length = copy.axes[0].z;
    return select({element}(), source_load(line + min(index, length - 1u) * copy.axes[0].y), index < length);
}}

@compute @workgroup_size({THREADS})
fn matmul_repack(@builtin(global_invocation_id) id: vec3u) {{
    if id.x >= copy.vectors {{ return; }}
    let first = id.x % copy.axes[0].x * {width}u;
    var rest = id.x / copy.axes[0].x;
    var line = copy.offset;
    for (var axis = 1u; axis < {axes}u; axis++) {{
        line += rest % copy.axes[axis].x * copy.axes[axis].y;
        rest /= copy.axes[axis].x;
    }}
    output[id.x] = {value};
}}
"
        )
}
