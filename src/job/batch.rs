//! What `encode` fills in.

use std::sync::Arc;

use bytemuck::{NoUninit, Pod};
use parking_lot::{MappedMutexGuard, Mutex, MutexGuard};

use super::encoded::{Binding, Code, Encoded, OwnedKey, Storage};
use super::host_pool::{ALIGNMENT, HostBuffer, HostPool};
use crate::error::{Error, Result, ensure, error};
use crate::gpu::api::arg::Operand;
use crate::host::copy::{self, Transfer};
use crate::host::slice::HostSlice;
use crate::shader::front::definition::OwnedSource;
use crate::{Arg, Buffer, Device, Grid, Kernel, Key, Role, Source};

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
pub(super) struct Allowance {
    pub host_pool: Arc<HostPool>,
    pub bytes: u64,
    pub may_pin: bool,
}

struct Draft {
    allowance: Allowance,
    binding_limit: u64,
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

#[allow(clippy::mut_from_ref, reason = "each call hands out memory of its own, as an arena does")]
impl Batch {
    /// Has `encode` fill a batch for a device.
    pub(super) fn encode(
        device: Option<&Device>,
        allowance: Allowance,
        encode: impl FnOnce(&Self) -> Result<()>,
    ) -> Outcome {
        let binding_limit = device.map_or(i32::MAX as u64, |device| device.info().limits.storage_binding_bytes);
        let draft = Draft { allowance, binding_limit, launch: None, bindings: Vec::new(), bytes: 0, shortage: None };
        let batch = Self { draft: Arc::new(Some(draft).into()), device: device.cloned() };
        let returned = encode(&batch);
        let Draft { launch, bindings, bytes, shortage, .. } = batch.draft.lock().take().expect("only this takes it");
        match (shortage, returned, launch) {
            // A binding is missing even if `encode` ignored the error.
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
        source.into().as_text(|source| self.set_launch(Code::Source(OwnedSource::new(source)), grid.into()))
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
        self.stage(key.into(), len, Role::Input)
    }

    /// Like [`input`](Self::input), but the kernel updates it, and it is among the outputs.
    pub fn in_out<'a, T: Pod>(&self, key: impl Into<Key<'a>>, len: usize) -> Result<&mut [T]> {
        self.stage(key.into(), len, Role::Auto)
    }

    /// A copy of `data`, which the kernel reads.
    pub fn input_from<'a, T: NoUninit>(&self, key: impl Into<Key<'a>>, data: &[T]) -> Result<()> {
        self.add(&Arg::input(key.into(), data)).map(drop)
    }

    /// A copy of one value that the kernel reads, such as a uniform struct.
    pub fn metadata<'a, T: NoUninit>(&self, key: impl Into<Key<'a>>, value: &T) -> Result<()> {
        self.add(&Arg::value(key.into(), value)).map(drop)
    }

    /// `len` elements that the kernel sees as zeros, and that `decode` gets.
    pub fn output<'a, T: Pod>(&self, key: impl Into<Key<'a>>, len: usize) -> Result<()> {
        self.add(&Arg::sized::<T>(key, len, Role::Output)).map(drop)
    }

    /// Zeroed device memory that lasts for the batch.
    pub fn scratch<'a>(&self, key: impl Into<Key<'a>>, bytes: u64) -> Result<()> {
        self.add(&Arg::scratch(key, bytes)).map(drop)
    }

    /// A buffer on the batch's [device](Self::device), which the kernel only reads.
    pub fn buffer<'a>(&self, key: impl Into<Key<'a>>, buffer: &Buffer) -> Result<()> {
        self.add(&Arg::buffer(key, buffer)).map(drop)
    }

    fn stage<T: Pod>(&self, key: Key<'_>, len: usize, role: Role) -> Result<&mut [T]> {
        const { assert!(align_of::<T>() <= ALIGNMENT && size_of::<T>() > 0) };
        let start = self.add(&Arg::sized::<T>(key, len, role))?;
        // SAFETY: the memory is aligned, zeroed and handed out only here. It stays where it is,
        // untouched, until `encode` has returned, and users borrow `self` only for that long.
        Ok(unsafe { std::slice::from_raw_parts_mut(start.cast(), len) })
    }

    /// Adds a launch's argument, with a copy of its host memory. An input that has only a size gets
    /// zeroed memory for `encode` to fill, whose address is returned.
    pub(crate) fn add(&self, arg: &Arg<'_>) -> Result<*mut u8> {
        let (mut draft, mut staged, &Arg { key, role, element, .. }) = (self.draft()?, std::ptr::null_mut(), arg);
        let (len, storage) = match (&arg.data, role) {
            (Operand::Array(_) | Operand::Sampler(_), _) => {
                return Err(error!(Unsupported, "{key} is an array or a sampler, which a job's batch does not take"));
            }
            (&Operand::Scratch(len), Role::Scratch) => (len, draft.charge(key, len).map(|()| Storage::Scratch)?),
            (&Operand::Scratch(len), Role::Output) => (len, Storage::Host(draft.allocate(key, len)?)),
            (&Operand::Scratch(len), _) => {
                let mut memory = draft.allocate(key, len)?;
                memory.wipe();
                staged = memory.bytes_mut().as_mut_ptr();
                (len, Storage::Staged(memory))
            }
            (_, Role::Output | Role::Scratch) => {
                let reason = "which in a batch has only a size; `decode` gets the results";
                return Err(error!(InvalidArgument, "{key} is an output or scratch, {reason}"));
            }
            (Operand::Buffer(buffer), _) => (buffer.len(), Storage::Buffer(buffer.clone())),
            (Operand::Indirect(data), _) => data.share().map(|buffer| (buffer.len(), Storage::Buffer(buffer)))?,
            (&Operand::Host(given), _) => {
                let len = given.len();
                let mut memory = draft.allocate(key, len)?;
                let (bytes, padding) = memory.bytes_mut().split_at_mut(len as usize);
                // SAFETY: `bytes` is borrowed for longer than the copy.
                copy::run(&[Transfer::new(Some(given), unsafe { HostSlice::new(std::ptr::from_mut(bytes), true) })]);
                padding.fill(0);
                (len, Storage::Host(memory))
            }
        };
        draft.bindings.push(Binding { key: OwnedKey::new(key), role, element, len, storage });
        Ok(staged)
    }

    fn draft(&self) -> Result<MappedMutexGuard<'_, Draft>> {
        MutexGuard::try_map(self.draft.lock(), Option::as_mut)
            .map_err(|_| error!(InvalidHandle, "the batch can be used only until `encode` returns"))
    }
}

impl Draft {
    fn charge(&mut self, key: Key<'_>, len: u64) -> Result<()> {
        let (limit, total) = (self.binding_limit, self.bytes.saturating_add(len));
        let shortage = if len > limit {
            error!(OutOfMemory, "{key} has {len} bytes, past the device's limit of {limit} for one binding")
        } else if total > self.allowance.bytes {
            error!(OutOfMemory, "{key} brings the batch to {total} bytes, and its budget is {}", self.allowance.bytes)
        } else {
            self.bytes = total;
            return Ok(());
        };
        Err(self.shortage.get_or_insert(shortage).clone())
    }

    fn allocate(&mut self, key: Key<'_>, len: u64) -> Result<HostBuffer> {
        self.charge(key, len)?;
        let memory = self.allowance.host_pool.take(len.next_multiple_of(4) as usize, self.allowance.may_pin);
        memory.inspect_err(|cause| self.shortage = Some(cause.clone()))
    }
}
