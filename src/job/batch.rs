//! What `encode` fills in.

use std::sync::Arc;

use bytemuck::{NoUninit, Pod};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::encoded::{Binding, Code, Data, Encoded, OwnedKey};
use super::store::{ALIGNMENT, Block, Store};
use crate::error::{Error, Result, ensure, error};
use crate::gpu::arg::element_of;
use crate::gpu::copier;
use crate::plan::request::Element;
use crate::shader::definition::OwnedSource;
use crate::{Buffer, Device, Grid, Kernel, Key, Role, Scalar, Source};

/// The kernel, grid and bindings of one batch.
///
/// A method fails when the batch has no room left. Return that error from `encode`, and the job
/// tries again with half the items.
pub struct Batch {
    /// `None` once `encode` has returned.
    draft: Arc<Mutex<Option<Draft>>>,
    device: Option<Device>,
}

/// The memory that a batch may take.
#[derive(Clone)]
pub(super) struct Room {
    pub store: Arc<Store>,
    pub bytes: u64,
    pub may_pin: bool,
}

struct Draft {
    room: Room,
    launch: Option<(Code, Grid)>,
    bindings: Vec<Binding>,
    bytes: u64,
    shortage: Option<Error>,
}

/// How `encode` left a batch.
pub(super) enum Outcome {
    Encoded(Encoded),
    TooLarge(Error),
    Failed(Error),
}

/// All about a binding but its data.
#[derive(Clone, Copy)]
pub(crate) struct Usage<'a> {
    pub key: Key<'a>,
    pub role: Role,
    element: Element,
}

impl<'a> Usage<'a> {
    pub fn new(key: Key<'a>, role: Role, element_size: u32, scalar: Option<Scalar>) -> Self {
        Self { key, role, element: Element { size: element_size, scalar } }
    }

    /// WGSL has no bytes, so those may stand for any type.
    fn of<T: 'static>(key: impl Into<Key<'a>>, role: Role) -> Self {
        Self { key: key.into(), role, element: element_of::<T>() }
    }
}

fn bytes_of<T>(len: usize) -> u64 {
    (len as u64).saturating_mul(size_of::<T>() as u64)
}

#[allow(clippy::mut_from_ref, reason = "each call hands out memory of its own, as an arena does")]
impl Batch {
    /// Has `encode` fill a batch for a device.
    pub(super) fn encode(device: Option<&Device>, room: Room, encode: impl FnOnce(&Self) -> Result<()>) -> Outcome {
        let draft = Draft { room, launch: None, bindings: Vec::new(), bytes: 0, shortage: None };
        let batch = Self { draft: Arc::new(Some(draft).into()), device: device.cloned() };
        let returned = encode(&batch);
        let Draft { launch, bindings, bytes, shortage, .. } = batch.draft.lock().take().expect("only this takes it");
        match (shortage, returned, launch) {
            // Whatever `encode` made of the refusal, a binding is missing.
            (Some(shortage), ..) => Outcome::TooLarge(shortage),
            (_, Err(error), _) => Outcome::Failed(error),
            (_, _, None) => Outcome::Failed(error!(InvalidArgument, "it returned without giving a kernel and a grid")),
            (_, _, Some((code, grid))) => Outcome::Encoded(Encoded { code, grid, bindings, bytes }),
        }
    }

    /// Another reference to the batch, for a C handle. Memory from it lasts until `encode` returns.
    pub(crate) fn share(&self) -> Self {
        Self { draft: Arc::clone(&self.draft), device: self.device.clone() }
    }

    /// The device that will run it.
    ///
    /// There is none when `encode` is called only to check the WGSL of a job that goes to the CPU.
    /// Return the error, and the job carries on.
    pub fn device(&self) -> Result<&Device> {
        self.device.as_ref().ok_or_else(|| error!(NoDevice, "the batch has no device"))
    }

    /// Sets the WGSL and the grid. Each device compiles a source once.
    pub fn launch<'a>(&self, source: impl Into<Source<'a>>, grid: impl Into<Grid>) -> Result<()> {
        self.set_launch(Code::Source(OwnedSource::new(source.into())), grid.into())
    }

    /// Like [`launch`](Self::launch), with the source of a kernel from any device.
    pub fn launch_kernel(&self, kernel: &Kernel, grid: impl Into<Grid>) -> Result<()> {
        self.set_launch(Code::Kernel(kernel.clone()), grid.into())
    }

    fn set_launch(&self, code: Code, grid: Grid) -> Result<()> {
        let mut draft = self.draft()?;
        ensure!(draft.launch.is_none(), InvalidArgument, "the batch already has its kernel, and takes only one");
        draft.launch = Some((code, grid));
        Ok(())
    }

    /// `len` zeroed elements of staging memory to fill, which the kernel reads.
    pub fn input<'a, T: Pod>(&self, key: impl Into<Key<'a>>, len: usize) -> Result<&mut [T]> {
        self.stage_elements(Usage::of::<T>(key, Role::Input), len)
    }

    /// Like [`input`](Self::input), but the kernel updates it, and it is among the outputs.
    pub fn in_out<'a, T: Pod>(&self, key: impl Into<Key<'a>>, len: usize) -> Result<&mut [T]> {
        self.stage_elements(Usage::of::<T>(key, Role::Auto), len)
    }

    /// A copy of `data`, which the kernel reads.
    pub fn input_from<'a, T: NoUninit>(&self, key: impl Into<Key<'a>>, data: &[T]) -> Result<()> {
        self.copy(Usage::of::<T>(key, Role::Input), bytemuck::cast_slice(data))
    }

    /// A copy of one value that the kernel reads, such as a uniform struct.
    pub fn metadata<'a, T: NoUninit>(&self, key: impl Into<Key<'a>>, value: &T) -> Result<()> {
        let usage = Usage::of::<T>(key, Role::Input);
        // A struct may be padded past the size of its binding.
        let element = if usage.element.scalar.is_some() { usage.element } else { Element::default() };
        self.copy(Usage { element, ..usage }, bytemuck::bytes_of(value))
    }

    /// `len` elements that the kernel sees as zeros, and that `decode` gets.
    pub fn output<'a, T: Pod>(&self, key: impl Into<Key<'a>>, len: usize) -> Result<()> {
        self.reserve(Usage::of::<T>(key, Role::Output), bytes_of::<T>(len))
    }

    /// Zeroed device memory that lasts for the batch.
    pub fn scratch<'a>(&self, key: impl Into<Key<'a>>, bytes: u64) -> Result<()> {
        self.reserve(Usage::of::<u8>(key, Role::Scratch), bytes)
    }

    /// A buffer on the batch's [device](Self::device), which the kernel only reads.
    pub fn buffer<'a>(&self, key: impl Into<Key<'a>>, buffer: &Buffer) -> Result<()> {
        self.share_buffer(Usage::of::<u8>(key, Role::Auto), buffer)
    }

    pub(crate) fn share_buffer(&self, usage: Usage<'_>, buffer: &Buffer) -> Result<()> {
        self.draft()?.push(usage, buffer.len(), Data::Buffer(buffer.clone()));
        Ok(())
    }

    fn stage_elements<T: Pod>(&self, usage: Usage<'_>, len: usize) -> Result<&mut [T]> {
        const { assert!(align_of::<T>() <= ALIGNMENT && size_of::<T>() > 0) };
        let start = self.stage(usage, bytes_of::<T>(len))?;
        // SAFETY: the block is aligned, zeroed and handed out only here. It stays where it is,
        // untouched, until `encode` has returned, and users borrow `self` only for that long.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), len) })
    }

    /// The address of `len` zeroed bytes.
    pub(crate) fn stage(&self, usage: Usage<'_>, len: u64) -> Result<*mut u8> {
        let mut draft = self.draft()?;
        let mut block = draft.allocate(self.device.as_ref(), usage, len)?;
        block.wipe();
        let start = block.bytes_mut().as_mut_ptr();
        draft.push(usage, len, Data::Staged(block));
        Ok(start)
    }

    pub(crate) fn copy(&self, usage: Usage<'_>, data: &[u8]) -> Result<()> {
        let mut draft = self.draft()?;
        let mut block = draft.allocate(self.device.as_ref(), usage, data.len() as u64)?;
        let (bytes, padding) = block.bytes_mut().split_at_mut(data.len());
        copier::copy(data, bytes);
        padding.fill(0);
        draft.push(usage, data.len() as u64, Data::Host(block));
        Ok(())
    }

    /// Adds an output or scratch.
    pub(crate) fn reserve(&self, usage: Usage<'_>, len: u64) -> Result<()> {
        let mut draft = self.draft()?;
        let data = match usage.role {
            Role::Scratch => draft.charge(self.device.as_ref(), usage, len).map(|()| Data::Scratch),
            _ => draft.allocate(self.device.as_ref(), usage, len).map(Data::Host),
        }?;
        draft.push(usage, len, data);
        Ok(())
    }

    fn draft(&self) -> Result<MappedMutexGuard<'_, Draft>> {
        MutexGuard::try_map(self.draft.lock(), Option::as_mut)
            .map_err(|_| error!(InvalidHandle, "the batch can be used only until `encode` returns"))
    }
}

impl Draft {
    fn charge(&mut self, device: Option<&Device>, usage: Usage<'_>, len: u64) -> Result<()> {
        let (key, total) = (usage.key, self.bytes.saturating_add(len));
        let limit = device.map_or(i32::MAX as u64, |device| device.info().limits.storage_binding_bytes);
        let shortage = if len > limit {
            error!(OutOfMemory, "{key} has {len} bytes, past the device's limit of {limit} for one binding")
        } else if total > self.room.bytes {
            error!(OutOfMemory, "{key} brings the batch to {total} bytes, and its budget is {}", self.room.bytes)
        } else {
            self.bytes = total;
            return Ok(());
        };
        Err(self.shortage.get_or_insert(shortage).clone())
    }

    fn allocate(&mut self, device: Option<&Device>, usage: Usage<'_>, len: u64) -> Result<Block> {
        self.charge(device, usage, len)?;
        let block = self.room.store.take(len.next_multiple_of(4) as usize, self.room.may_pin);
        block.inspect_err(|cause| self.shortage = Some(cause.clone()))
    }

    fn push(&mut self, usage: Usage<'_>, len: u64, data: Data) {
        let Usage { key, role, element } = usage;
        self.bindings.push(Binding { key: OwnedKey::new(key), role, element, len, data });
    }
}
