//! A GPU's primary CUDA context, which PyTorch, CuPy, JAX and CUDA's runtime all use, and memory in it.

use std::ffi::c_int;
use std::sync::Arc;

use super::driver::{self, Code, Driver, Import, Opaque, Parameters};
use crate::error::{Result, ensure, error};
use crate::host::exit;

pub(crate) struct Cuda {
    pub(super) driver: &'static Driver,
    pub(super) context: Opaque,
    device: c_int,
    /// CUDA's number for the GPU, as in `cuda:0`.
    pub ordinal: u32,
}

/// Vulkan memory as CUDA reaches it.
pub(crate) struct ImportedMemory {
    pub address: u64,
    memory: Opaque,
    cuda: Arc<Cuda>,
}

/// The value that a call gives through a pointer.
pub(super) fn output<T: Default>(call: impl FnOnce(*mut T) -> Code) -> Result<T> {
    let mut value = T::default();
    call(&raw mut value).check().map(|()| value)
}

impl Cuda {
    /// Of the GPU that Vulkan knows by this UUID.
    pub fn open(uuid: [u8; 16]) -> Result<Arc<Self>> {
        let driver = Driver::get()?;
        // SAFETY: each call gets a place for its result, and an ordinal or a device that the driver has listed.
        unsafe {
            for ordinal in 0..output(|count| (driver.count_devices)(count))? {
                let device = output(|device| (driver.get_device)(device, ordinal))?;
                if output(|found| (driver.get_uuid)(found, device))? == uuid {
                    let context = output(|context| (driver.retain_context)(context, device))?;
                    exit::precede_driver();
                    return Ok(Arc::new(Self { driver, context, device, ordinal: ordinal as u32 }));
                }
            }
        }
        Err(error!(Unsupported, "CUDA does not list this GPU; see whether CUDA_VISIBLE_DEVICES hides it"))
    }

    /// Runs calls in the context, and leaves the thread with the one that it had.
    pub(super) fn enter<T>(&self, calls: impl FnOnce(&Driver) -> Result<T>) -> Result<T> {
        // SAFETY: the context is retained.
        unsafe { (self.driver.push_context)(self.context) }.check()?;
        let outcome = calls(self.driver);
        // SAFETY: this undoes the push.
        output(|popped| unsafe { (self.driver.pop_context)(popped) }).and(outcome)
    }

    /// Has `take` hand a file descriptor to CUDA, which owns it only if that succeeds.
    pub(super) fn import(
        &self,
        import: &Import,
        take: unsafe extern "C" fn(*mut Opaque, *const Import) -> Code,
    ) -> Result<Opaque> {
        // SAFETY: both functions that import read one such description, and give a handle.
        let imported = self.enter(|_| output(|handle| unsafe { take(handle, import) }));
        // SAFETY: nothing else has the descriptor.
        imported.inspect_err(|_| _ = unsafe { libc::close(import.fd) })
    }

    /// Takes over the descriptor of a Vulkan allocation of `size` bytes.
    pub fn import_memory(self: &Arc<Self>, fd: c_int, size: u64, is_dedicated: bool) -> Result<ImportedMemory> {
        let mut request = Import::new(driver::OPAQUE_FD_MEMORY, fd, size);
        request.flags = if is_dedicated { driver::DEDICATED_MEMORY } else { 0 };
        let memory = self.import(&request, self.driver.import_memory)?;
        let (mut imported, mut range) =
            (ImportedMemory { address: 0, memory, cuda: Arc::clone(self) }, Parameters::default());
        range[1] = size;
        // SAFETY: the range is all of the memory.
        imported.address =
            self.enter(|cuda| output(|address| unsafe { (cuda.map_memory)(address, memory, &raw const range) }))?;
        Ok(imported)
    }

    /// Refuses a range that does not start and end in this context's memory on this GPU.
    pub fn check_range(&self, address: u64, len: u64) -> Result<()> {
        let foreign =
            || error!(InvalidArgument, "the {len} bytes at {address:#x} are not memory that CUDA has allocated");
        let ends = [address, address.checked_add(len - 1).ok_or_else(foreign)?];
        self.enter(|cuda| {
            for end in ends {
                // SAFETY: the driver only looks the address up, and each attribute has the type that is read.
                let (ordinal, context) = unsafe {
                    (
                        output::<u32>(|ordinal| (cuda.get_pointer_attribute)(ordinal.cast(), driver::POINTER_ORDINAL, end)),
                        output::<Opaque>(|context| (cuda.get_pointer_attribute)(context.cast(), driver::POINTER_CONTEXT, end)),
                    )
                };
                let (found, own) = (ordinal.map_err(|_| foreign())?, self.ordinal);
                ensure!(
                    found == own,
                    InvalidArgument,
                    "the memory is on CUDA's GPU {found}, and the device is its GPU {own}; move it, or use a device on that GPU"
                );
                // Memory from a stream's pool belongs to no context.
                ensure!(
                    [self.context, Opaque::default()].contains(&context.unwrap_or_default()),
                    Unsupported,
                    "the memory belongs to a CUDA context other than the GPU's primary one, so its work cannot be waited for"
                );
            }
            Ok(())
        })
    }
}

impl Drop for Cuda {
    fn drop(&mut self) {
        // SAFETY: this undoes the retaining, and all that was made in the context holds this.
        let _ = unsafe { (self.driver.release_context)(self.device) };
    }
}

impl Drop for ImportedMemory {
    fn drop(&mut self) {
        // SAFETY: nobody may start work on the memory any more, and work that was started is waited for. An address of
        // zero was never mapped, and is ignored.
        let released = self.cuda.enter(|cuda| unsafe {
            [(cuda.finish_context)(), (cuda.unmap_memory)(self.address), (cuda.destroy_memory)(self.memory)]
                .into_iter()
                .try_for_each(Code::check)
        });
        released.unwrap_or_else(|cause| log::warn!("shared memory was not released: {cause}"));
    }
}
