//! Writes a module's structs as C declarations with the same layout.

use std::fmt::Write;

use naga::valid::Capabilities;

use super::front::definition::Source;
use super::front::includes::place::UNNAMED;
use super::front::{includes, lexing, source};
use super::reflect::{Member, Scalar, Shape, Type};
use super::reflecting::reflect_type;
use crate::error::Result;
use crate::host::{guard, threads};

/// Keywords and standard macros of C and C++ that WGSL allows as names.
const C_WORDS: &str = "and and_eq bitand bitor bool char char8_t char16_t char32_t compl double errno float int linux \
    long not not_eq NULL or or_eq private short signed stderr stdin stdout typeof_unqual unix unsigned void wchar_t xor \
    xor_eq";
/// A longer gap is a named array, to keep the header short.
const LONGEST_UNNAMED_GAP: u32 = 28;

const OPENING: &str = "#include <assert.h>\n#include <stddef.h>\n#include <stdint.h>\n";
/// An array with no length is standard in C, and an extension that every C++ compiler has.
const ALLOW_TAIL: [&str; 2] = [
    "#ifdef __GNUC__\n#pragma GCC diagnostic push\n#pragma GCC diagnostic ignored \"-Wpedantic\"\n\
     #elif defined _MSC_VER\n#pragma warning(push)\n#pragma warning(disable : 4200)\n#endif\n",
    "#ifdef __GNUC__\n#pragma GCC diagnostic pop\n#elif defined _MSC_VER\n#pragma warning(pop)\n#endif\n",
];

impl Source<'_> {
    /// A header for C11 and C++ that declares the source's structs, with their padding, and asserts their layouts.
    /// Needs no device.
    ///
    /// Structs that no binding can hold, such as those with a `bool`, are left out.
    pub fn c_structs(self) -> Result<String> {
        let write = |text: &str| threads::on_large_stack(source::stack_size(text.len()), || header(text));
        guard::call(|| self.check_is_wgsl().and_then(|()| self.as_text(|source| write(source.text))))
    }
}

fn header(text: &str) -> Result<String> {
    let whole = includes::with_library(UNNAMED, lexing::unmarked(text))?;
    let text = source::checked(&whole)?;
    let module = super::parsing::parse(text).map_err(|problem| problem.refusal(UNNAMED, text))?;
    super::analysis::complexity::check_type_depth(&module)?;
    super::validation::validate(&module, Capabilities::all()).map_err(|problem| problem.refusal(UNNAMED, text))?;
    let types = Vec::from_iter(module.types.iter().map(|(handle, _)| reflect_type(&module, handle)));
    let mut header = OPENING.to_owned();
    let mut has_layout = Vec::new();
    // A type comes after those that it holds.
    for ty in &types {
        has_layout.push(match &ty.shape {
            Shape::Scalar(_) | Shape::Vector { .. } | Shape::Matrix { .. } => true,
            Shape::Array { element, .. } => has_layout[*element],
            // The results of built-in functions are structs too, which WGSL cannot name.
            Shape::Struct(members) => !ty.name.starts_with("__") && members.iter().all(|member| has_layout[member.ty]),
            Shape::Opaque => false,
        });
        if let (Shape::Struct(members), Some(true)) = (&ty.shape, has_layout.last()) {
            header += &declare_struct(&types, ty, members);
        }
    }
    Ok(header)
}

fn declare_struct(types: &[Type], ty: &Type, members: &[Member]) -> String {
    let is_tail = |member: &Member| matches!(types[member.ty].shape, Shape::Array { count: None, .. });
    // C has no struct that holds only an array with no length.
    if members.iter().all(is_tail) {
        return String::new();
    }
    let name = c_name(&ty.name);
    let (mut fields, mut assertions, mut end) = (String::new(), String::new(), 0);
    let mut assert = |what: String, bytes: u32| {
        let _ = writeln!(assertions, "static_assert({what} == {bytes}, \"{name} must be laid out as in the WGSL\");");
    };
    for member in members {
        let (field, held) = (c_name(&member.name), &types[member.ty]);
        let (base, lengths) = spell(types, held, held.size);
        let _ = writeln!(fields, "{}    {base} {field}{lengths}; /* {} */", padding(end, member.offset), held.name);
        assert(format!("offsetof({name}, {field})"), member.offset);
        end = member.offset + held.size;
    }
    let has_tail = members.last().is_some_and(is_tail);
    if !has_tail {
        fields += &padding(end, ty.size);
        assert(format!("sizeof({name})"), ty.size);
    }
    let [before, after] = if has_tail { ALLOW_TAIL } else { [""; 2] };
    // Two headers may declare a struct from one file. Structs that only share a name get different guards, and clash.
    let guard = format!("EMC_STRUCT_{name}_{:08X}", fnv1a(&fields));
    format!(
        "\n#ifndef {guard}\n#define {guard}\n{before}typedef struct {name} {{\n{fields}}} {name};\n{after}{assertions}#endif\n"
    )
}

/// The C type's name and its array lengths. A vector that has `room` for a fourth component gets one.
fn spell(types: &[Type], ty: &Type, room: u32) -> (String, String) {
    match ty.shape {
        Shape::Scalar(scalar) => (c_scalar(scalar).into(), String::new()),
        Shape::Vector { scalar, .. } => (c_scalar(scalar).into(), format!("[{}]", room / scalar.size())),
        Shape::Matrix { scalar, columns, stride, .. } => {
            (c_scalar(scalar).into(), format!("[{columns}][{}]", stride / scalar.size()))
        }
        Shape::Array { element, count, stride } => {
            let (base, inner) = spell(types, &types[element], stride);
            (base, format!("[{}]{inner}", count.map(|count| count.to_string()).unwrap_or_default()))
        }
        Shape::Struct(_) => (format!("struct {}", c_name(&ty.name)), String::new()),
        Shape::Opaque => unreachable!("a struct that holds one is left out"),
    }
}

fn c_scalar(scalar: Scalar) -> &'static str {
    match scalar {
        Scalar::F32 => "float",
        Scalar::F64 => "double",
        Scalar::I16 => "int16_t",
        // C has no portable 16-bit float, so this holds the bits.
        Scalar::U16 | Scalar::F16 => "uint16_t",
        Scalar::I32 => "int32_t",
        Scalar::U32 => "uint32_t",
        Scalar::I64 => "int64_t",
        Scalar::U64 => "uint64_t",
    }
}

fn c_name(name: &str) -> String {
    let suffix = if C_WORDS.split(' ').any(|word| word == name) { "_" } else { "" };
    format!("{name}{suffix}")
}

/// Initialisers skip unnamed bit-fields, so `{a, b}` sets the members that it seems to.
fn padding(start: u32, end: u32) -> String {
    if end - start > LONGEST_UNNAMED_GAP {
        return format!("    uint8_t emc_padding_at_{start}[{}];\n", end - start);
    }
    let (mut lines, mut at) = (String::new(), start);
    while at < end {
        let bits = if at.is_multiple_of(4) && end - at >= 4 { 32 } else { 16 };
        let _ = writeln!(lines, "    uint{bits}_t : {bits};");
        at += bits / 8;
    }
    lines
}

/// A hash that is the same on every machine and in every version.
fn fnv1a(text: &str) -> u32 {
    text.bytes().fold(0x811C_9DC5, |hash, byte| (hash ^ u32::from(byte)).wrapping_mul(0x0100_0193))
}
