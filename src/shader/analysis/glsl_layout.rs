//! Finds bindings that OpenGL would lay out differently from WGSL.
//!
//! naga writes structs to GLSL without their offsets, so `@align` and `@size` are lost there, and
//! uniforms follow std140.

use std::collections::HashMap;

use crate::error::{Result, error};
use crate::shader::reflect::{BindingKind, Reflection, Shape};

#[derive(Clone, Copy)]
struct Layout {
    alignment: u32,
    size: u32,
}

struct Rules<'a> {
    kernel: &'a Reflection,
    /// What arrays, structs and the columns of matrices are at least aligned to.
    floor: u32,
    known: HashMap<usize, Layout>,
}

impl Reflection {
    pub(crate) fn check_glsl_layout(&self) -> Result<()> {
        self.used().iter().try_for_each(|binding| {
            let floor = if binding.kind == BindingKind::Uniform { 16 } else { 1 };
            let outcome = Rules { kernel: self, floor, known: HashMap::new() }.layout(binding.ty);
            outcome.map(drop).map_err(|difference| {
                error!(
                    Unsupported,
                    "OpenGL cannot lay out {binding} as WGSL does: {difference}; use Vulkan, or pad with members in \
                     place of @align and @size, and keep two-row matrices out of uniforms"
                )
            })
        })
    }
}

impl Rules<'_> {
    fn layout(&mut self, ty: usize) -> Result<Layout, String> {
        if let Some(&known) = self.known.get(&ty) {
            return Ok(known);
        }
        let declared = &self.kernel.types[ty];
        let vector =
            |width: u32, count: u32| Layout { alignment: width * count.next_power_of_two(), size: width * count };
        let repeated = |floor: u32, item: Layout, count: Option<u32>, stride: u32| {
            let alignment = item.alignment.max(floor);
            let natural = item.size.next_multiple_of(alignment);
            let layout = Layout { alignment, size: natural.saturating_mul(count.unwrap_or(1)) };
            (natural == stride || count == Some(1))
                .then_some(layout)
                .ok_or_else(|| format!("the stride of {} would be {natural}, not {stride}", declared.name))
        };
        let layout = match declared.shape {
            Shape::Opaque => vector(1, 1),
            Shape::Scalar(scalar) => vector(scalar.size(), 1),
            Shape::Vector { scalar, count } => vector(scalar.size(), count),
            Shape::Matrix { scalar, columns, rows, stride } => {
                repeated(self.floor, vector(scalar.size(), rows), Some(columns), stride)?
            }
            Shape::Array { element, count, stride } => repeated(self.floor, self.layout(element)?, count, stride)?,
            Shape::Struct(ref members) => {
                let mut whole = Layout { alignment: self.floor, size: 0 };
                for member in members {
                    let Layout { alignment, size } = self.layout(member.ty)?;
                    let offset = whole.size.next_multiple_of(alignment);
                    if offset != member.offset {
                        return Err(format!(
                            "`{}` of {} would be at offset {offset}, not {}",
                            member.name, declared.name, member.offset
                        ));
                    }
                    whole = Layout { alignment: whole.alignment.max(alignment), size: offset + size };
                }
                Layout { size: whole.size.next_multiple_of(whole.alignment), ..whole }
            }
        };
        self.known.insert(ty, layout);
        Ok(layout)
    }
}
