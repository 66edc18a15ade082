//! Cooperative matrices: the shapes that a device multiplies, and where a kernel's tiles may lie.

use std::fmt;

use naga::{
    AddressSpace, ArraySize, CooperativeRole, Expression, Function, MemoryDecorations, Module, ScalarKind, Statement,
    TypeInner,
};

use super::Shader;
use super::front::diagnostic::Diagnostic;
use super::front::includes::place::UNNAMED;
use super::ir::{functions, user_range};
use super::reflect::Scalar;
use super::rewrite::writer::Value;
use crate::error::{Error, Result, Status};

/// Vulkan wants each row or column of a tile to start at a multiple of this many bytes.
pub(crate) const ALIGNMENT: u32 = 16;

/// A product `A * B + C` that `coopMultiplyAdd` can compute. `A` is `m` by `k`, `B` is `k` by `n`, and `C` is `m` by `n`.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs, reason = "the sizes are explained above")]
pub struct MatrixShape {
    pub m: u32,
    pub n: u32,
    pub k: u32,
    /// The type of `A` and `B`.
    pub input: Scalar,
    /// The type of `C` and of the result.
    pub result: Scalar,
}

impl fmt::Display for MatrixShape {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { m, n, k, input, result } = self;
        write!(formatter, "{m}x{n}x{k} with {input} A and B and {result} C")
    }
}

#[derive(Clone, Copy, PartialEq)]
struct Matrix {
    rows: u32,
    columns: u32,
    scalar: Option<Scalar>,
    role: CooperativeRole,
}

impl Matrix {
    fn of(ty: &TypeInner) -> Option<Self> {
        let TypeInner::CooperativeMatrix { rows, columns, scalar, role } = *ty else { return None };
        Some(Self { rows: rows as u32, columns: columns as u32, scalar: Scalar::from_naga(scalar), role })
    }

    fn operands(&MatrixShape { m, n, k, input, result }: &MatrixShape) -> [Self; 3] {
        [(m, k, input, CooperativeRole::A), (k, n, input, CooperativeRole::B), (m, n, result, CooperativeRole::C)]
            .map(|(rows, columns, scalar, role)| Self { rows, columns, scalar: Some(scalar), role })
    }
}

impl fmt::Display for Matrix {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let scalar = self.scalar.map_or("bool".into(), |scalar| scalar.to_string());
        write!(formatter, "coop_mat{}x{}<{scalar}, {:?}>", self.columns, self.rows, self.role)
    }
}

/// The array that a tile lies in.
pub(super) struct TileArray {
    /// The pointer to it.
    pub pointer: Value,
    /// `None` if it is runtime-sized.
    pub length: Option<u32>,
    pub element_bytes: u32,
}

impl TileArray {
    /// `None` unless `first` points to an element of an array that a tile may lie in.
    pub fn of(module: &Module, function: &Function, first: Value) -> Option<Self> {
        let (Expression::Access { base: pointer, .. } | Expression::AccessIndex { base: pointer, .. }) =
            function.expressions[first]
        else {
            return None;
        };
        let TypeInner::Array { base, size, stride } = *aligned_part(module, function, pointer)? else { return None };
        let element = &module.types[base].inner;
        let is_packed = element.vector_size_and_scalar().is_some() && element.size(module.to_ctx()) == stride;
        let length = if let ArraySize::Constant(length) = size { Some(length.get()) } else { None };
        (is_packed && ALIGNMENT.is_multiple_of(stride)).then_some(Self { pointer, length, element_bytes: stride })
    }
}

/// The type of a storage or workgroup variable, or of a member of one that starts at a multiple of [`ALIGNMENT`].
fn aligned_part<'a>(module: &'a Module, function: &Function, pointer: Value) -> Option<&'a TypeInner> {
    let ty = match function.expressions[pointer] {
        Expression::GlobalVariable(variable) => {
            let variable = &module.global_variables[variable];
            matches!(variable.space, AddressSpace::Storage { .. } | AddressSpace::WorkGroup).then_some(variable.ty)?
        }
        Expression::AccessIndex { base, index } => {
            let TypeInner::Struct { members, .. } = aligned_part(module, function, base)? else { return None };
            Some(&members[index as usize]).filter(|member| member.offset.is_multiple_of(ALIGNMENT))?.ty
        }
        _ => return None,
    };
    Some(&module.types[ty].inner)
}

impl Shader {
    pub fn uses_matrices(&self) -> bool {
        let is_matrix = |ty: &TypeInner| Matrix::of(ty).is_some();
        self.module.types.iter().any(|(_, ty)| is_matrix(&ty.inner))
            || functions(&self.module, &self.info).any(|(function, _)| {
                function.expressions.iter().any(|(_, each)| matches!(each, Expression::CooperativeLoad { .. }))
            })
    }

    /// Refuses what a device with these shapes cannot run. naga checks none of it.
    pub fn check_matrices(&self, shapes: &[MatrixShape], subgroup_size: u32) -> Result<()> {
        let problem = self.unknown_shape(shapes).or_else(|| self.misplaced_tile()).or_else(|| {
            let width = self.reflection.workgroup_size[0];
            let message = format!(
                "cooperative matrices need whole subgroups: the workgroup's size along x is {width}, and must be a \
                 multiple of {subgroup_size} on this device"
            );
            (!width.is_multiple_of(subgroup_size)).then(|| Diagnostic::at(None, message))
        });
        problem.map_or(Ok(()), |problem| Err(Error::new(Status::Unsupported, problem.render(UNNAMED, &self.text))))
    }

    fn unknown_shape(&self, shapes: &[MatrixShape]) -> Option<Diagnostic> {
        let refuse = |span, what: String| {
            let listed = Vec::from_iter(shapes.iter().map(ToString::to_string)).join("; ");
            let message = match shapes {
                [] => format!("{what} needs cooperative matrices, and this device has no `matrix_shapes`"),
                _ => format!("this device has no {what}; its `matrix_shapes` are {listed}"),
            };
            Some(Diagnostic::at(user_range(span), message))
        };
        let known = Vec::from_iter(shapes.iter().map(Matrix::operands));
        let is_unknown = |matrix: &Matrix| !known.as_flattened().contains(matrix);
        for (function, info) in functions(&self.module, &self.info) {
            let matrix = |value: Value| Matrix::of(info[value].ty.inner_with(&self.module.types));
            for (value, expression) in function.expressions.iter() {
                let span = function.expressions.get_span(value);
                if let Some(matrix) = matrix(value).filter(is_unknown) {
                    let is_load = matches!(expression, Expression::CooperativeLoad { .. });
                    return refuse(
                        span,
                        format!("{matrix}{}", if is_load { " (an array gives its type)" } else { "" }),
                    );
                }
                if let Expression::CooperativeMultiplyAdd { a, b, c } = *expression
                    && let [Some(a), Some(b), Some(c)] = [a, b, c].map(matrix)
                    && !known.contains(&[a, b, c])
                {
                    return refuse(span, format!("product {a} * {b} + {c}"));
                }
            }
        }
        let types = &self.module.types;
        types
            .iter()
            .find_map(|(ty, each)| refuse(types.get_span(ty), Matrix::of(&each.inner).filter(is_unknown)?.to_string()))
    }

    fn misplaced_tile(&self) -> Option<Diagnostic> {
        let module = &self.module;
        let mut holds_matrix: Vec<bool> = Vec::new();
        for (_, ty) in module.types.iter() {
            holds_matrix.push(match &ty.inner {
                TypeInner::Array { base, .. } => holds_matrix[base.index()],
                TypeInner::Struct { members, .. } => members.iter().any(|member| holds_matrix[member.ty.index()]),
                other => Matrix::of(other).is_some(),
            });
        }
        for (handle, variable) in module.global_variables.iter() {
            let message = if holds_matrix[variable.ty.index()] && variable.space != AddressSpace::Private {
                "a cooperative matrix has no layout in memory; declare an array of numbers, and use `coopStore`"
            } else if variable.memory_decorations != MemoryDecorations::empty() {
                "a kernel with cooperative matrices cannot use `@coherent` or `@volatile`; use atomics"
            } else {
                continue;
            };
            return Some(Diagnostic::at(user_range(module.global_variables.get_span(handle)), message.into()));
        }
        functions(module, &self.info).find_map(|(function, info)| {
            let mut tiles =
                Vec::from_iter(function.expressions.iter().filter_map(|(_, expression)| match *expression {
                    Expression::CooperativeLoad { data, .. } => Some(data),
                    _ => None,
                }));
            naga::proc::any_statement(&function.body, &mut |statement| {
                if let Statement::CooperativeStore { data, .. } = *statement {
                    tiles.push(data);
                }
                false
            });
            tiles.into_iter().find_map(|tile| {
                let is_integer = matches!(
                    info[tile.stride].ty.inner_with(&module.types),
                    TypeInner::Scalar(naga::Scalar { kind: ScalarKind::Sint | ScalarKind::Uint, .. })
                );
                let (at, message) = match TileArray::of(module, function, tile.pointer) {
                    Some(_) if is_integer => return None,
                    Some(_) => (tile.stride, "a tile's stride must be an integer"),
                    None => (
                        tile.pointer,
                        "a tile must start at `&x[i]`, where `x` is an array of numbers, `vec2`s or `vec4`s in storage \
                         or workgroup memory: a variable, or a member of one at a multiple of 16 bytes",
                    ),
                };
                Some(Diagnostic::at(user_range(function.expressions.get_span(at)), message.into()))
            })
        })
    }
}
