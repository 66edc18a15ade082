//! How kernels load and store elements of each type. Narrow ones are packed into words, as they are on the host.

use crate::error::{Result, ensure};
use crate::kernels::dtype::{DType, Kind};
use crate::{Buffer, Device};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Access {
    Read,
    /// A narrow type has no `_store`. Its words are written whole, from [`Memory::packed`].
    Write,
    /// Any invocation may store any element, so narrow ones are stored with atomics.
    Shared,
}

/// A binding that holds elements.
pub(crate) struct Memory<'a> {
    pub name: &'a str,
    pub dtype: DType,
    pub access: Access,
}

impl Memory<'_> {
    /// Declares the binding, at the lowest free number of group 0, with `{name}_load(i)` and `{name}_store(i, v)`.
    pub fn declare(&self) -> String {
        self.declare_with("")
    }

    pub(super) fn declare_with(&self, attributes: &str) -> String {
        let Self { name, dtype, access } = *self;
        let (ty, size, count) = (dtype.wgsl(), dtype.size(), 4 / dtype.size());
        let place = format!("{name}[i / {count}u]");
        let shift = format!("i % {count}u * {}u", 8 * size);
        let (element, load, store) = match (dtype.is_narrow(), access) {
            (false, _) => (ty, format!("{name}[i]"), format!("{name}[i] = v;")),
            (true, Access::Shared) => (
                "atomic<u32>",
                Self::unpacked(dtype, &format!("(atomicLoad(&{place}) >> ({shift}))")),
                // Neither step touches the word's other elements, or a bit that already has its new value.
                format!(
                    "let bits = {}; atomicAnd(&{place}, ~((bits ^ {}u) << ({shift}))); atomicOr(&{place}, bits << ({shift}));",
                    to_bits(dtype, "v"),
                    mask(dtype)
                ),
            ),
            (true, _) => ("u32", Self::unpacked(dtype, &format!("({place} >> ({shift}))")), String::new()),
        };
        let mode = if access == Access::Read { "read" } else { "read_write" };
        let mut text = format!(
            "{attributes}var<storage, {mode}> {name}: array<{element}>;\nfn {name}_load(i: u32) -> {ty} {{ return {load}; }}\n"
        );
        if access != Access::Read && !store.is_empty() {
            text += &format!("fn {name}_store(i: u32, v: {ty}) {{ {store} }}\n");
        }
        text
    }

    /// The value of a narrow type in the low bits of a word.
    pub fn unpacked(dtype: DType, word: &str) -> String {
        let unused = 32 - 8 * dtype.size();
        match dtype.kind() {
            Kind::Bool => format!("(({word} & 0xffu) != 0u)"),
            Kind::Unsigned => format!("({word} & {}u)", mask(dtype)),
            Kind::Signed => format!("(bitcast<i32>({word} << {unused}u) >> {unused}u)"),
            Kind::Float | Kind::Complex => format!("unpack2x16float({word}).x"),
        }
    }

    /// The word that holds these consecutive values of a narrow type.
    pub fn packed(dtype: DType, values: &[impl AsRef<str>]) -> String {
        let fields = values.iter().enumerate();
        let fields =
            fields.map(|(at, value)| format!("({} << {}u)", to_bits(dtype, value.as_ref()), at * 8 * dtype.size()));
        Vec::from_iter(fields).join(" | ")
    }
}

fn mask(dtype: DType) -> u32 {
    (1 << (8 * dtype.size())) - 1
}

fn to_bits(dtype: DType, value: &str) -> String {
    match dtype.kind() {
        Kind::Bool | Kind::Unsigned => format!("u32({value})"),
        Kind::Signed => format!("(bitcast<u32>({value}) & {}u)", mask(dtype)),
        Kind::Float | Kind::Complex => format!("pack2x16float(vec2({value}, 0.0))"),
    }
}

/// Room for `count` elements, in whole words, with undefined contents.
pub(crate) fn allocate(device: &Device, dtype: DType, count: usize) -> Result<Buffer> {
    ensure!(
        u32::try_from(count).is_ok(),
        Unsupported,
        "cannot store {count} elements of {dtype}; a stored tensor has at most {}",
        u32::MAX
    );
    let (bytes, limit) = ((count as u64 * dtype.size() as u64).next_multiple_of(4), device.info().limits.buffer_bytes);
    ensure!(
        bytes <= limit,
        OutOfMemory,
        "{count} elements of {dtype} take {bytes} bytes, and this device's buffers hold at most {limit}"
    );
    Buffer::unwritten(device, bytes)
}
