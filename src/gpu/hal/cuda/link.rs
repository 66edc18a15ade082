//! Orders a Vulkan queue's work with all the work of a CUDA context, through two shared semaphores.
//!
//! It goes by the whole context and not by streams. A consumer may move memory to any stream, and may destroy one
//! without telling us. The GPU takes turns between CUDA and Vulkan anyway, so no overlap is lost.

use std::sync::Arc;

use super::context::{Cuda, output};
use super::driver::{self, Code, Driver, Import, Opaque, Parameters, RowCopy};
use crate::error::Result;
use crate::gpu::hal::vulkan::external::SharedSemaphore;
use crate::plan::runs::Runs;

/// The caller keeps all other use of the Vulkan queue away while it calls this.
pub(crate) struct Link {
    pub cuda: Arc<Cuda>,
    /// Our signals, waits and copies run on this, in order.
    stream: Opaque,
    event: Opaque,
    from_cuda: Semaphore,
    to_cuda: Semaphore,
}

struct Semaphore {
    vulkan: SharedSemaphore,
    imported: Opaque,
    /// The last value whose signal is queued. No wait is queued before its signal, so neither side can block the other.
    value: u64,
}

impl Semaphore {
    fn parameters(value: u64) -> Parameters {
        std::array::from_fn(|position| if position == 0 { value } else { 0 })
    }
}

impl Link {
    pub fn new(cuda: Arc<Cuda>, semaphores: [SharedSemaphore; 2]) -> Result<Self> {
        let none = Opaque::default();
        let [from_cuda, to_cuda] = semaphores.map(|vulkan| Semaphore { vulkan, imported: none, value: 0 });
        let mut link = Self { cuda: Arc::clone(&cuda), stream: none, event: none, from_cuda, to_cuda };
        for semaphore in [&mut link.from_cuda, &mut link.to_cuda] {
            let import = Import::new(driver::TIMELINE_FD_SEMAPHORE, semaphore.vulkan.export()?, 0);
            semaphore.imported = cuda.import(&import, cuda.driver.import_semaphore)?;
        }
        // SAFETY: each call gets a place for its result.
        cuda.enter(|cuda| unsafe {
            link.stream = output(|stream| (cuda.create_stream)(stream, driver::NON_BLOCKING_STREAM))?;
            link.event = output(|event| (cuda.create_event)(event, driver::UNTIMED_EVENT))?;
            Ok(())
        })?;
        Ok(link)
    }

    /// Has later Vulkan work wait for all that CUDA has been given.
    pub fn follow_cuda(&mut self) -> Result<()> {
        let value = self.from_cuda.value + 1;
        self.cuda.enter(|cuda| {
            self.wait_for_context(cuda)?;
            // SAFETY: there is one semaphore with one value, which is above the earlier ones.
            unsafe {
                (cuda.signal_semaphores)(
                    &raw const self.from_cuda.imported,
                    &Semaphore::parameters(value),
                    1,
                    self.stream,
                )
            }
            .check()
        })?;
        self.from_cuda.value = value;
        self.from_cuda.vulkan.wait_in_queue(value)
    }

    /// Has later CUDA work wait for all that Vulkan has been given.
    pub fn precede_cuda(&mut self) -> Result<()> {
        self.wait_for_vulkan()?;
        self.cuda.enter(|cuda| self.hold_context(cuda))
    }

    /// Copies the runs, after all of CUDA's earlier work and before all its later work. With `follows_vulkan` it waits for
    /// Vulkan's earlier work too.
    ///
    /// # Safety
    /// Both ranges are CUDA's to use until the copy has run.
    pub unsafe fn copy(&mut self, ends: [u64; 2], runs: &Runs, follows_vulkan: bool) -> Result<()> {
        if follows_vulkan {
            self.wait_for_vulkan()?;
        }
        self.cuda.enter(|cuda| {
            self.wait_for_context(cuda)?;
            let copied = runs.blocks().try_for_each(|offset| {
                let (&Runs { len, count, pitch, .. }, [to, from]) = (runs, ends.map(|end| end + offset));
                // SAFETY: the caller vouches for the ranges.
                unsafe {
                    match count {
                        1 => (cuda.copy)(to, from, len as usize, self.stream),
                        _ => (cuda.copy_rows)(&RowCopy::new([to, from], pitch, len, count), self.stream),
                    }
                }
                .check()
            });
            copied.and(self.hold_context(cuda))
        })
    }

    /// A fault in any CUDA kernel ends all of the context's work, so a signal that Vulkan waits for may never come. In
    /// that case this sends it from the host, and gives the fault.
    pub fn check_awaited_work(&self) -> Result<()> {
        if self.from_cuda.vulkan.reached()? >= self.from_cuda.value {
            return Ok(());
        }
        // SAFETY: the stream is alive.
        let state = self.cuda.enter(|cuda| match unsafe { (cuda.query_stream)(self.stream) } {
            driver::NOT_READY => Ok(()),
            other => other.check(),
        });
        state.inspect_err(|_| drop(self.from_cuda.vulkan.signal_from_host(self.from_cuda.value)))
    }

    fn wait_for_vulkan(&mut self) -> Result<()> {
        self.to_cuda.vulkan.signal_in_queue(self.to_cuda.value + 1)?;
        self.to_cuda.value += 1;
        let (semaphore, value) = (&raw const self.to_cuda.imported, Semaphore::parameters(self.to_cuda.value));
        // A stream that waits for Vulkan itself gives up the GPU at once, while one that waits for our stream keeps it
        // for a time slice of about 2 ms. So the stream that most programs use gets a wait of its own.
        self.cuda.enter(|cuda| {
            // SAFETY: there is one semaphore with one value.
            let wait = |stream| unsafe { (cuda.wait_for_semaphores)(semaphore, &value, 1, stream) }.check();
            [self.stream, driver::LEGACY_STREAM].into_iter().try_for_each(wait)
        })
    }

    /// Has our stream wait for all the others. With an older driver the host waits instead.
    fn wait_for_context(&self, cuda: &Driver) -> Result<()> {
        // SAFETY: the context is current, and the stream and the event are alive in it.
        unsafe {
            let Some([record, _]) = cuda.context_events else { return (cuda.finish_context)().check() };
            record(self.cuda.context, self.event).check()?;
            (cuda.wait_for_event)(self.stream, self.event, 0).check()
        }
    }

    /// Has all the other streams wait for ours. With an older driver the host waits instead.
    fn hold_context(&self, cuda: &Driver) -> Result<()> {
        // SAFETY: as above.
        unsafe {
            let Some([_, wait]) = cuda.context_events else { return (cuda.finish_stream)(self.stream).check() };
            (cuda.record_event)(self.event, self.stream).check()?;
            wait(self.cuda.context, self.event).check()
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        // SAFETY: every stream has finished with the others before they go. CUDA refuses a handle that is still zero.
        let released = self.cuda.enter(|cuda| unsafe {
            let codes = [
                (cuda.finish_context)(),
                (cuda.destroy_stream)(self.stream),
                (cuda.destroy_event)(self.event),
                (cuda.destroy_semaphore)(self.from_cuda.imported),
                (cuda.destroy_semaphore)(self.to_cuda.imported),
            ];
            codes.into_iter().try_for_each(Code::check)
        });
        released.unwrap_or_else(|cause| log::warn!("the link to CUDA was not released: {cause}"));
    }
}
