//! Writes the WGSL that joins a chain's expressions to the kernels.
//!
//! Each expression becomes the body of a function of its own, exactly as it was given, so steps
//! share nothing but their results.

use std::collections::HashSet;
use std::fmt::Write;

use super::input::Input;
use super::recipe::{Recipe, StepKind, Value};
use super::{packing, text};
use crate::Scalar;
use crate::kernels::dtype::DType;
use crate::kernels::number::{self, Bits};

pub(crate) const DIRECTIVES: &str = "enable f16;\n";
/// These give a fault in checked mode its line in the helpers, or say that it lies elsewhere.
const AROUND_HELPERS: [&str; 2] = ["#line 1 \"helpers\"\n", "\n#line 1 \"chain\"\n"];
/// Where the user's text starts in [`helpers`].
pub(crate) const HELPERS_START: usize = DIRECTIVES.len() + AROUND_HELPERS[0].len();
/// The kernels' own bindings are in group 0.
const ARRAY_GROUP: u32 = 1;

/// The helpers, and then the tables, which they may use too.
pub(crate) fn helpers(recipe: &Recipe<'_>) -> String {
    let mut code = match recipe.helpers() {
        "" => DIRECTIVES.into(),
        helpers => [DIRECTIVES, AROUND_HELPERS[0], helpers, AROUND_HELPERS[1]].concat(),
    };
    // The slot after the arrays is for the values of a sort.
    for (binding, (name, table)) in (recipe.arrays.len() + 1..).zip(&recipe.tables) {
        let ty = table.ty();
        let _ = writeln!(code, "@group({ARRAY_GROUP}) @binding({binding}) var<storage, read> {name}: array<{ty}>;");
    }
    code
}

/// A value as steps see it, from the number that kernels hold.
fn seen(held: String, dtype: DType) -> String {
    if dtype == DType::Bool { format!("bool({held})") } else { held }
}

/// A named array or scalar.
pub(crate) struct Name<'a> {
    name: &'a str,
    ty: String,
    /// How `emc_evaluate` reaches it.
    value: String,
}

fn element(recipe: &Recipe<'_>, position: usize) -> String {
    let input = &recipe.arrays[position].1;
    if input.takes_memory() {
        seen(format!("emc_quad.array{position}[emc_member]"), input.dtype)
    } else if input.progression().is_some() {
        format!("(emc_scalars.range{position}.x + emc_scalars.range{position}.y * {}(emc_i))", input.ty())
    } else {
        "emc_i".into()
    }
}

fn scalars<'a>(recipe: &'a Recipe<'_>) -> impl Iterator<Item = Name<'a>> {
    recipe.constants.iter().enumerate().map(|(position, constant)| {
        let (count, ty) = (constant.components(), number::seen_as(constant.dtype()));
        let ty = if count == 1 { ty.into() } else { format!("vec{count}<{ty}>") };
        let value = format!("{ty}(emc_scalars.scalar{position}.{})", &"xyzw"[..count]);
        Name { name: &constant.name, ty, value }
    })
}

/// What an operation may name: the scalars that its operands do not hide.
pub(crate) fn operation_names<'a>(recipe: &'a Recipe<'_>) -> Vec<Name<'a>> {
    scalars(recipe).filter(|scalar| !matches!(scalar.name, "a" | "b")).collect()
}

/// What a step may name: the arrays after the source, then the scalars.
pub(crate) fn step_names<'a>(recipe: &'a Recipe<'_>) -> Vec<Name<'a>> {
    let arrays = recipe.arrays.iter().enumerate().skip(1).map(|(position, (name, input))| Name {
        name,
        ty: number::seen_as(input.dtype).into(),
        value: element(recipe, position),
    });
    arrays.chain(scalars(recipe)).collect()
}

/// The position, type, start and step of each range. They follow the scalars, so other values compile nothing.
fn ranges(recipe: &Recipe<'_>) -> impl Iterator<Item = (usize, Scalar, [Bits; 2])> {
    let inputs = recipe.arrays.iter().enumerate();
    inputs.filter_map(|(position, (_, input))| Some((position, input.ty(), input.progression()?)))
}

/// The contents of `emc_scalars`, and where in them go the scalars that are on a device. Each member is a whole
/// `vec4`, which every backend lays out alike.
pub(crate) fn scalar_bytes<'a>(recipe: &'a Recipe<'a>) -> (Vec<u8>, Vec<(u64, &'a Input<'a>)>) {
    let (mut bytes, mut resident) = (Vec::new(), Vec::new());
    let mut add = |ty: Scalar, member: &[u8]| {
        let start = bytes.len().next_multiple_of(4 * ty.size() as usize);
        bytes.resize(start, 0);
        bytes.extend(member);
        bytes.resize(start + 4 * ty.size() as usize, 0);
        start as u64
    };
    for constant in &recipe.constants {
        match &constant.value {
            Value::Given(ty, given) => _ = add(*ty, given),
            Value::Read(input) if input.device().is_some() => resident.push((add(input.ty(), &[]), input)),
            Value::Read(input) => {
                let elements = (0..input.count() as u32).flat_map(|at| input.element(at).bytes(input.ty()).to_vec());
                add(input.ty(), &Vec::from_iter(elements));
            }
        }
    }
    ranges(recipe).for_each(|(_, ty, [start, step])| _ = add(ty, &[start.bytes(ty), step.bytes(ty)].concat()));
    bytes.resize(bytes.len().next_multiple_of(32), 0);
    (bytes, resident)
}

pub(crate) fn used_arrays(recipe: &Recipe<'_>) -> Vec<usize> {
    let mentioned: HashSet<&str> =
        recipe.steps.iter().flat_map(|step| text::mentions(step.expression.wgsl())).collect();
    let arrays = recipe.arrays.iter().enumerate();
    let used = arrays
        .filter(|(position, (name, input))| input.takes_memory() && (*position == 0 || mentioned.contains(&**name)));
    used.map(|(position, _)| position).collect()
}

pub(crate) fn array_slot(position: usize) -> (u32, u32) {
    (ARRAY_GROUP, position as u32)
}

/// Declares an array, and gives an expression for its vector at an index.
pub(crate) fn declare_array(code: &mut String, position: usize, dtype: DType, index: &str) -> String {
    let (name, ty) = (format!("emc_array{position}"), packing::quad_type(dtype));
    let _ = writeln!(code, "@group({ARRAY_GROUP}) @binding({position}) var<storage, read> {name}: array<{ty}>;");
    code.push_str(&packing::unpacking(&format!("{name}_unpack"), dtype));
    format!("{name}_unpack({name}[{index}])")
}

pub(crate) fn parameters<'a>(own: &str, names: impl IntoIterator<Item = &'a Name<'a>>) -> String {
    names.into_iter().fold(own.into(), |all, Name { name, ty, .. }| format!("{all}, {name}: {ty}"))
}

/// Declares `function` for an expression, and returns the arguments that it takes after `own`.
fn function(code: &mut String, function: &str, own: &str, names: &[Name<'_>], text: &str, gives: &str) -> String {
    let mentioned: HashSet<&str> = text::mentions(text).collect();
    let names = names.iter().filter(|name| mentioned.contains(name.name));
    let parameters = parameters(own, names.clone());
    let _ = writeln!(code, "fn {function}({parameters}) -> {gives} {{ return ({text}\n); }}");
    names.flat_map(|name| [", ", &name.value]).collect()
}

/// `result` is the type of the elements after the last step. Kernels hold a bool as a `u32`.
pub(crate) fn declarations(recipe: &Recipe<'_>, result: &str) -> String {
    let mut code = helpers(recipe);
    let _ = writeln!(code, "alias emc_Value = {};", if result == "bool" { "u32" } else { result });
    let scalars = recipe.constants.iter().enumerate().map(|(position, constant)| ("scalar", position, constant.ty()));
    let members: String = (scalars.chain(ranges(recipe).map(|(position, ty, _)| ("range", position, ty))))
        .map(|(kind, position, ty)| format!(" {kind}{position}: vec4<{ty}>,"))
        .collect();
    if !members.is_empty() {
        let _ = writeln!(code, "struct emc_Scalars {{{members} }}");
        code.push_str("@group(0) @binding(1) var<uniform> emc_scalars: emc_Scalars;\n");
    }
    if let Some(operation) = recipe.custom_operation() {
        let (names, own) = (operation_names(recipe), format!("a: {result}, b: {result}"));
        let rest = function(&mut code, "emc_operation", &own, &names, operation.wgsl(), result);
        let call = match result {
            "bool" => format!("u32(emc_operation(bool(a), bool(b){rest}))"),
            _ => format!("emc_operation(a, b{rest})"),
        };
        let _ = writeln!(code, "fn emc_custom(a: emc_Value, b: emc_Value) -> emc_Value {{ return {call}; }}");
    }
    code
}

pub(crate) fn steps(recipe: &Recipe<'_>, types: &[String], used_arrays: &[usize]) -> String {
    let (mut code, mut members, mut reads) = (String::new(), String::new(), String::new());
    for &position in used_arrays {
        let input = &recipe.arrays[position].1;
        let _ = write!(members, ", array{position}: vec4<{}>", input.ty());
        let _ = write!(reads, ", {}", declare_array(&mut code, position, input.dtype, "at"));
    }
    let names = step_names(recipe);
    let mut body = String::new();
    let mut x = element(recipe, 0);
    // A step may loop on its input, so it never runs on an element that is dropped or past the end.
    for (position, step) in recipe.steps.iter().enumerate() {
        let (name, own) = (format!("emc_step{position}"), format!("x: {}, i: u32", types[position]));
        let gives = if step.kind == StepKind::Map { &types[position + 1] } else { "bool" };
        let rest = function(&mut code, &name, &own, &names, step.expression.wgsl(), gives);
        let call = format!("{name}({x}, emc_i{rest})");
        if step.kind == StepKind::Map {
            x = format!("emc_x{position}");
            let _ = writeln!(body, "    var {x}: {gives}; if emc_keeps {{ {x} = {call}; }}");
        } else {
            let _ = writeln!(body, "    if emc_keeps {{ emc_keeps = {call}; }}");
        }
    }
    if types.last().is_some_and(|result| result == "bool") {
        x = format!("u32({x})");
    }
    // The body spells the user's types, so none of its names may hide one.
    let _ = write!(
        code,
        "struct emc_Element {{ value: emc_Value, is_kept: bool }}
struct emc_Quad {{ at: u32{members} }}
fn emc_read(at: u32) -> emc_Quad {{ return emc_Quad(at{reads}); }}
fn emc_evaluate(emc_quad: emc_Quad, emc_member: u32, emc_at: u32) -> emc_Element {{
    let emc_i = emc_chunk.first + emc_at;
    var emc_keeps = emc_at < emc_chunk.count;
{body}    return emc_Element({x}, emc_keeps);
}}
"
    );
    code
}
