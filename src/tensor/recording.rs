//! Records work, that on tensors included, in a sequence.
//!
//! A run repeats the launches on the memory that they were recorded with. So a tensor from before the recording is
//! tied to its memory when the recording first uses it, and so is each one that the recording leaves behind.

use super::graph::bounds::with_graph;
use super::graph::evaluate;
use super::handle::MADE;
use crate::Sequence;
use crate::error::Result;
use crate::gpu::api::recording::Recording;
use crate::host::guard;

impl Sequence {
    /// Adds all that `work` gives this thread's device as one step, and runs none of it: launches, copies, fills,
    /// chains and operations on tensors. Each run then does that work again, on the values of that time.
    ///
    /// ```
    /// use emcompute::tensor::{DType, Op};
    /// use emcompute::{Config, Device, Sequence, Tensor};
    ///
    /// let device = Device::shared(Config::default())?;
    /// let x = Tensor::full(&device, DType::I32, &[2], 1)?;
    /// let mut sequence = Sequence::new(&device);
    /// sequence.record(|| x.assign_result(Op::Multiply, &[(&x).into(), 2.into()]))?;
    /// sequence.run(10)?;
    /// assert_eq!(x.to_vec::<i32>()?, [1024, 1024]);
    /// # Ok::<(), emcompute::Error>(())
    /// ```
    ///
    /// A call that would wait, read results or take more than 4 KiB of host memory is refused. Buffers and tensors
    /// that `work` makes have values once the sequence has run. If `work` fails, nothing is added.
    pub fn record<T>(&mut self, work: impl FnOnce() -> Result<T>) -> Result<T> {
        struct Cancel;
        impl Drop for Cancel {
            fn drop(&mut self) {
                Sequence::cancel_recording();
            }
        }
        guard::call(|| Recording::begin(self.device()))?;
        let _cancel = Cancel;
        let result = work()?;
        self.end_recording().map(|()| result)
    }

    /// Adds what this thread has recorded on the sequence's device. The recording is over even if this fails.
    pub(crate) fn end_recording(&mut self) -> Result<()> {
        let mut made = MADE.take();
        let stored = with_graph(self.device(), |graph| {
            let storages = made.alive();
            evaluate::store_all(storages.iter().map(|storage| storage.node(graph)).collect::<Result<_>>()?)?;
            storages.iter().try_for_each(|storage| storage.share(graph).map(drop))?;
            made.keep();
            Ok(())
        });
        let recording = Recording::end().expect("the thread is recording");
        stored.map(|()| self.add_recording(recording))
    }

    /// Drops what this thread has recorded, if anything.
    pub(crate) fn cancel_recording() {
        guard::release((MADE.take(), Recording::end()), drop);
    }
}
