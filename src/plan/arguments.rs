//! Matches arguments to bindings, and refuses those that do not fit.

use super::PerBinding;
use super::request::{Argument, Element, Key, Origin, Role};
use crate::error::{Result, ensure, error, list};
use crate::shader::reflect::{Binding, Reflection, Scalar, Shape, Tail};

/// A binding that the kernel uses, with its argument.
pub(super) struct Matched<'a> {
    pub binding: &'a Binding,
    pub argument: &'a Argument<'a>,
    pub position: usize,
    /// The bytes that the kernel sees. A fixed-size binding leaves out any surplus.
    pub len: u64,
    pub stores: bool,
}

impl Matched<'_> {
    pub fn overlaps(&self, other: &Self) -> bool {
        let (start, other_start) = (self.argument.start, other.argument.start);
        if let Origin::Array(_) = self.argument.origin {
            return self.argument.origin == other.argument.origin;
        }
        self.argument.shares_memory_with(other.argument)
            && start < other_start + other.len
            && other_start < start + self.len
    }
}

impl Scalar {
    /// Whether data of this type may be given for `wanted`. Signed and unsigned integers may stand for
    /// each other, as they share their bits wherever both can hold the value.
    pub(crate) fn stands_for(self, wanted: Self) -> bool {
        self.size() == wanted.size() && self.is_float() == wanted.is_float()
    }
}

impl Reflection {
    /// The rule for typed data in every language. `tests/element_types.txt` has its cases.
    pub(crate) fn check_element(&self, binding: &Binding, element: Element) -> Result<()> {
        let ty = binding.ty;
        if element.scalar.is_some_and(|given| given.size() == element.size && self.is_filled_by(ty, given)) {
            return Ok(());
        }
        check_element_size(self, binding, element.size)?;
        let (Some(given), Some(wanted)) = (element.scalar, self.only_scalar(ty)) else { return Ok(()) };
        let is_alike = given.stands_for(wanted);
        ensure!(is_alike, Layout, "{binding} is given {given} data, but in the WGSL it is made of {wanted}");
        Ok(())
    }

    /// Whether a type is nothing but numbers that `given` stands for, with no padding.
    fn is_filled_by(&self, ty: usize, given: Scalar) -> bool {
        let size = |ty: usize| self.types[ty].size;
        match &self.types[ty].shape {
            Shape::Scalar(scalar) | Shape::Vector { scalar, .. } => given.stands_for(*scalar),
            Shape::Matrix { scalar, rows, stride, .. } => given.stands_for(*scalar) && rows * scalar.size() == *stride,
            Shape::Array { element, stride, .. } => size(*element) == *stride && self.is_filled_by(*element, given),
            Shape::Struct(members) => {
                members.iter().map(|member| size(member.ty)).sum::<u32>() == size(ty)
                    && members.iter().all(|member| self.is_filled_by(member.ty, given))
            }
            Shape::Opaque => false,
        }
    }

    /// The members of a struct with several are not checked, as an array of words may hold their bits.
    fn only_scalar(&self, ty: usize) -> Option<Scalar> {
        match &self.types[ty].shape {
            Shape::Scalar(scalar) | Shape::Vector { scalar, .. } | Shape::Matrix { scalar, .. } => Some(*scalar),
            Shape::Array { element, .. } => self.only_scalar(*element),
            Shape::Struct(members) if members.len() == 1 => self.only_scalar(members[0].ty),
            Shape::Struct(_) | Shape::Opaque => None,
        }
    }

    /// The position in `bindings` of the one that `key` names.
    pub(crate) fn find(&self, key: Key<'_>) -> Result<usize> {
        // Entry points may share a slot between different variables; the used ones come first.
        let position = self.bindings.iter().position(|binding| match key {
            Key::Name(name) => binding.name == name,
            Key::Slot(group, number) => binding.slot == Some((group, number)),
        });
        position.ok_or_else(|| {
            let declared: Vec<String> = self.bindings.iter().map(ToString::to_string).collect();
            let declared = if declared.is_empty() { "none".into() } else { declared.join(", ") };
            error!(InvalidArgument, "the WGSL declares no binding {key}; it declares {declared}")
        })
    }
}

/// `runs` is false for an empty grid.
pub(super) fn check<'a>(
    kernel: &'a Reflection,
    arguments: &'a [Argument<'a>],
    runs: bool,
) -> Result<PerBinding<Matched<'a>>> {
    let mut given: PerBinding<Option<usize>> = smallvec::smallvec![None; kernel.bindings.len()];
    for (position, argument) in arguments.iter().enumerate() {
        let binding = kernel.find(argument.key)?;
        let is_new = given[binding].replace(position).is_none();
        ensure!(is_new, InvalidArgument, "{} is given twice", kernel.bindings[binding]);
    }
    let mut matched = PerBinding::<Matched<'a>>::new();
    for (binding, position) in kernel.used().iter().zip(given) {
        let position = position.ok_or_else(|| match binding.slot {
            Some(_) => error!(InvalidArgument, "the kernel uses {binding}, but no data was given for it"),
            None => {
                error!(InvalidArgument, "the kernel uses the immediate {binding}, which a launch must give by name")
            }
        })?;
        let argument = &arguments[position];
        super::textures::check(kernel, binding, argument)?;
        check_role(binding, argument)?;
        kernel.check_element(binding, argument.element)?;
        let len = if !binding.kind.is_memory() || (argument.len == 0 && !runs) {
            0
        } else {
            visible_len(kernel, binding, argument.len)?
        };
        let stores = binding.written && matches!(argument.role, Role::Auto | Role::Output);
        let this = Matched { binding, argument, position, len, stores };
        if let Some(other) = matched.iter().find(|other| stores && other.stores && this.overlaps(other)) {
            let names = list([&other.binding.name, &binding.name]);
            return Err(error!(InvalidArgument, "the kernel writes to both of {names}, and their memory overlaps"));
        }
        matched.push(this);
    }
    Ok(matched)
}

fn check_role(binding: &Binding, argument: &Argument<'_>) -> Result<()> {
    let role = argument.role;
    ensure!(
        role == Role::Auto || !argument.is_buffer(),
        InvalidArgument,
        "{binding} is a buffer, and only host memory takes a role"
    );
    ensure!(
        role != Role::Output || binding.written,
        InvalidArgument,
        "{binding} is given as an output, but the kernel never writes to it"
    );
    ensure!(
        argument.writable || !binding.written || matches!(role, Role::Input | Role::Scratch),
        InvalidArgument,
        "the kernel writes to {binding}, but its memory is read-only; pass writable memory, or give it the input role"
    );
    Ok(())
}

/// Typed data must be made of the binding's elements, or of the numbers that fill them with no gaps.
fn check_element_size(kernel: &Reflection, binding: &Binding, given: u32) -> Result<()> {
    if given == 0 {
        return Ok(());
    }
    let (mut ty, mut stride) = (binding.ty, binding.min_size);
    if let Some(tail) = binding.tail {
        (ty, stride) = (tail.element, tail.stride);
    }
    let wanted = (ty, stride);
    while stride != given {
        let inner = match &kernel.types[ty].shape {
            Shape::Array { element, stride, .. } => Some((*element, *stride)),
            Shape::Struct(members) if members.len() == 1 && kernel.types[members[0].ty].size == stride => {
                Some((members[0].ty, stride))
            }
            Shape::Vector { scalar, count } if scalar.size() == given && given * count == stride => return Ok(()),
            Shape::Matrix { scalar, rows, stride, .. }
                if *stride == given || (scalar.size() == given && given * rows == *stride) =>
            {
                return Ok(());
            }
            _ => None,
        };
        (ty, stride) = inner.ok_or_else(|| {
            let (element, size) = (kernel.describe(wanted.0), wanted.1);
            error!(
                Layout,
                "{binding} is given elements of {given} bytes, but in the WGSL each takes {size} bytes: {element}"
            )
        })?;
    }
    Ok(())
}

fn visible_len(kernel: &Reflection, binding: &Binding, len: u64) -> Result<u64> {
    ensure!(len > 0, Layout, "the kernel uses {binding}, but its data is empty: its size is 0 bytes");
    let is_long_enough = |len: u64| {
        let (needed, layout) = (binding.min_size, binding.ty);
        ensure!(
            len >= needed.into(),
            Layout,
            "{binding} is too short: it has {len} bytes and needs {needed} for {}",
            kernel.describe(layout)
        );
        Ok(())
    };
    let Some(tail @ Tail { offset, stride, element }) = binding.tail else {
        return is_long_enough(len).map(|()| binding.min_size.into());
    };
    let padded = if kernel.takes_any_length(tail) { len.next_multiple_of(4) } else { len };
    let array_bytes = padded.saturating_sub(offset.into());
    ensure!(
        array_bytes.is_multiple_of(stride.into()),
        Layout,
        "{binding} has {array_bytes} bytes{}, which is no whole number of its {stride}-byte elements: {}; \
         pad the host's type to match",
        if offset == 0 { String::new() } else { format!(" after its {offset}-byte header") },
        kernel.describe(element)
    );
    is_long_enough(padded)?;
    let elements = array_bytes / u64::from(stride);
    ensure!(
        elements <= u32::MAX.into(),
        Unsupported,
        "{binding} has {elements} elements ({len} bytes); the limit is {}",
        u32::MAX
    );
    Ok(len)
}
