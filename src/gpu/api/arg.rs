//! The arguments and the grid of a launch.

use std::any::type_name;
use std::fmt::Debug;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::Arc;

use bytemuck::{NoUninit, Pod};

use super::array::Array;
use super::buffer::Buffer;
use crate::error::Result;
use crate::gpu::hal::sampler::Sampler;
use crate::host::slice::HostSlice;
use crate::plan::request::{Element, Key, Role};
use crate::shader::reflect::Scalar;

/// How many invocations a launch runs. There is no limit per axis below 2³².
#[derive(Clone, Debug)]
pub enum Grid {
    /// Workgroups along x, y and z.
    Groups([u32; 3]),
    /// Invocations along x, y and z. Those that fill up the last workgroups do not run or, if
    /// the kernel has barriers or subgroup operations, drop their stores at their own index.
    Threads([u32; 3]),
    /// Workgroups as three `u32` at the start of a buffer, read when the launch runs.
    Indirect(Buffer),
    /// What `From` makes of a count that is negative or past `u32::MAX`. A launch refuses it.
    #[doc(hidden)]
    Invalid(i128),
}

macro_rules! grid_from {
    ($($count:ty),+) => {$(
        /// A number of invocations along x.
        impl From<$count> for Grid {
            fn from(threads: $count) -> Self {
                let threads = threads as i128;
                u32::try_from(threads).map_or(Self::Invalid(threads), |threads| Self::Threads([threads, 1, 1]))
            }
        }
    )+};
}
// Where several types would do, a plain literal is an `i32`.
grid_from!(u32, usize, i32);

/// The data for one binding.
#[derive(Debug)]
pub struct Arg<'a> {
    pub(crate) key: Key<'a>,
    pub(crate) data: Operand,
    pub(crate) role: Role,
    pub(crate) element: Element,
    borrow: PhantomData<&'a mut [u8]>,
}

/// Data that must be brought into a buffer before a launch, as a tensor may have to be computed or gathered.
pub(crate) trait Indirect: Debug + Send + Sync {
    /// A buffer with its elements, and whether that is a copy, which must be given to `write_back` if it changes.
    fn open(&self, is_written: bool) -> Result<(Buffer, bool)>;

    fn write_back(&self, copy: Buffer) -> Result<()>;

    /// A buffer that stays its memory, for launches that run later.
    fn share(&self) -> Result<Buffer>;

    /// The addresses that it fills in CUDA. A launch sees only a copy, and so cannot tell what else lies there.
    fn foreign_addresses(&self) -> Option<Range<u64>> {
        None
    }
}

#[derive(Clone, Debug)]
pub(crate) enum Operand {
    Indirect(Arc<dyn Indirect>),
    Host(HostSlice),
    Buffer(Buffer),
    Scratch(u64),
    Array(Array),
    Sampler(Sampler),
}

impl<'a> Arg<'a> {
    pub(crate) fn new(key: impl Into<Key<'a>>, data: Operand, role: Role) -> Self {
        Self { key: key.into(), data, role, element: Element::default(), borrow: PhantomData }
    }

    /// The same argument with other data.
    pub(super) fn with_data(&self, data: Operand) -> Self {
        Self { data, ..*self }
    }

    /// Both may write to the same host memory, so only one of them may be used.
    pub(crate) fn duplicate(&self) -> Self {
        self.with_data(self.data.clone())
    }

    /// Bytes of any layout that the kernel reads.
    pub(crate) fn untyped(key: impl Into<Key<'a>>, bytes: &'a [u8]) -> Self {
        // SAFETY: the bytes are borrowed for `'a`.
        unsafe { Self::from_raw(key, bytes.as_ptr(), bytes.len(), false) }.role(Role::Input)
    }

    /// Host memory that the kernel reads. If it writes too, it writes to a copy.
    pub fn input<T: NoUninit>(key: impl Into<Key<'a>>, data: &'a [T]) -> Self {
        // SAFETY: the argument borrows the data, and a launch that outlives it has terms of its own.
        let data = Operand::Host(unsafe { HostSlice::new(bytes_of(data), false) });
        Self { element: element_of::<T>(), ..Self::new(key, data, Role::Input) }
    }

    /// One value that the kernel reads, such as a uniform struct.
    pub fn value<T: NoUninit>(key: impl Into<Key<'a>>, value: &'a T) -> Self {
        let arg = Self::input(key, std::slice::from_ref(value));
        // A struct or an array may be padded past the size of its binding.
        let Element { size, scalar } = arg.element;
        if scalar.is_some_and(|scalar| scalar.size() == size) { arg } else { arg.element_size(0).scalar(scalar) }
    }

    /// Host memory that the kernel updates in place.
    pub fn in_out<T: Pod>(key: impl Into<Key<'a>>, data: &'a mut [T]) -> Self {
        // SAFETY: as in `input`, and any bytes are valid in the data.
        let data = Operand::Host(unsafe { HostSlice::new(bytes_of(data as *mut [T]), true) });
        Self { element: element_of::<T>(), ..Self::new(key, data, Role::Auto) }
    }

    /// Host memory that takes a result. The kernel sees zeros, and nothing is uploaded.
    pub fn output<T: Pod>(key: impl Into<Key<'a>>, data: &'a mut [T]) -> Self {
        Self { role: Role::Output, ..Self::in_out(key, data) }
    }

    /// Zeroed device memory that lasts for one launch.
    pub fn scratch(key: impl Into<Key<'a>>, bytes: u64) -> Self {
        Self::new(key, Operand::Scratch(bytes), Role::Scratch)
    }

    /// `len` elements that have no memory yet, for a job's batch to provide.
    pub(crate) fn sized<T>(key: impl Into<Key<'a>>, len: usize, role: Role) -> Self {
        let bytes = (len as u64).saturating_mul(size_of::<T>() as u64);
        Self { element: element_of::<T>(), ..Self::new(key, Operand::Scratch(bytes), role) }
    }

    /// A buffer, or a [slice](Buffer::slice) of one.
    pub fn buffer(key: impl Into<Key<'a>>, buffer: &Buffer) -> Self {
        Self::new(key, Operand::Buffer(buffer.clone()), Role::Auto)
    }

    /// A whole array, for a texture.
    pub fn array(key: impl Into<Key<'a>>, array: &Array) -> Self {
        Self::new(key, Operand::Array(array.clone()), Role::Auto)
    }

    /// A sampler.
    pub fn sampler(key: impl Into<Key<'a>>, sampler: Sampler) -> Self {
        Self::new(key, Operand::Sampler(sampler), Role::Auto)
    }

    /// Host memory by address. Arguments made this way may overlap.
    ///
    /// # Safety
    /// For `'a`, the `len` bytes at `start` are readable, and writable if `writable` says so, and
    /// nothing outside the launch writes to them, or reads them if the kernel writes.
    pub unsafe fn from_raw(key: impl Into<Key<'a>>, start: *const u8, len: usize, writable: bool) -> Self {
        // SAFETY: this function asks for the same terms.
        let bytes = unsafe { HostSlice::new(std::ptr::slice_from_raw_parts(start, len), writable) };
        Self::new(key, Operand::Host(bytes), Role::Auto)
    }

    /// Sets what the launch does with host memory.
    #[must_use]
    pub fn role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    /// Sets the size of the data's elements, which is checked against the WGSL, and forgets their
    /// type. Zero means bytes of any layout.
    #[must_use]
    pub fn element_size(self, bytes: u32) -> Self {
        Self { element: Element { size: bytes, scalar: None }, ..self }
    }

    /// Sets the type of number that the data is made of, which is checked against the WGSL.
    #[must_use]
    pub fn scalar(self, scalar: Option<Scalar>) -> Self {
        Self { element: Element { scalar, ..self.element }, ..self }
    }
}

pub(super) fn bytes_of<T>(data: *const [T]) -> *const [u8] {
    std::ptr::slice_from_raw_parts(data.cast(), data.len() * size_of::<T>())
}

/// Single bytes are raw memory, which may hold any WGSL type.
fn element_of<T>() -> Element {
    // Only its name tells what an array of any length and depth is made of. Were names to change
    // their form, the type of number would go unchecked.
    let name = type_name::<T>().trim_start_matches('[');
    let scalar = match name.split_once(';').map_or(name, |(innermost, _)| innermost) {
        "f32" => Some(Scalar::F32),
        "f64" => Some(Scalar::F64),
        "i16" => Some(Scalar::I16),
        "u16" => Some(Scalar::U16),
        "i32" => Some(Scalar::I32),
        "u32" => Some(Scalar::U32),
        "i64" => Some(Scalar::I64),
        "u64" => Some(Scalar::U64),
        other => (other == type_name::<half::f16>()).then_some(Scalar::F16),
    };
    Element { size: if size_of::<T>() == 1 { 0 } else { size_of::<T>() as u32 }, scalar }
}
