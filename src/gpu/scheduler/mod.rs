//! Runs a device's operations in call order: batched, blocking, or on its worker thread.

mod batch;
pub(crate) mod completion;
mod worker;

use std::collections::{BTreeMap, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Weak};

use parking_lot::{Mutex, MutexGuard, RwLock};

use crate::error::{Error, Hint, Result};
use crate::gpu::memory::pinned;
use crate::gpu::memory::pool::Lease;
use crate::gpu::ops::operation::Operation;
use crate::gpu::ops::ranges::{BufferRange, WeakStorage};
use crate::gpu::stream::Stream;
use crate::gpu::stream::engine::Engine;
use crate::gpu::stream::failure::Effects;
use crate::gpu::stream::recorder::Recorder;
use crate::host::deadline::Deadline;
use crate::host::{callback, fresh_pages, guard, unique_id};
use crate::plan::pacing::BLOCKING_DEPTH;
use batch::Batch;
use completion::{Completion, Point, Scope};
use worker::Worker;

pub(crate) struct Scheduler {
    worker: Worker,
    pub batch: Batch,
    /// Set once a kernel that prints has been launched.
    pub may_print: AtomicBool,
    /// Held by the one caller whose transfers overlap its launches. Nobody waits for it.
    pub right_to_overlap: Mutex<()>,
    /// Shared by blocking operations on buffers, so that none of those moves under them.
    staying: RwLock<()>,
    /// Held while a buffer is exported or mapped to CUDA. Either can move its contents, so they must not overlap.
    sharing: Mutex<()>,
    /// The buffers that CUDA can reach, by the address that it has for each.
    pub mapped_to_cuda: Mutex<BTreeMap<u64, BufferRange>>,
    /// The buffers that the application has too, by a hash of wgpu's handle.
    pub shared_with_wgpu: Mutex<HashMap<u64, WeakStorage>>,
    pub engine: Arc<Engine>,
}

impl Scheduler {
    pub fn new(engine: Engine) -> Arc<Self> {
        let engine = Arc::new(engine);
        Arc::new_cyclic(|this: &Weak<Self>| {
            let this = Weak::clone(this);
            // A failure to submit goes to the data of the batch's operations.
            let submit_batch = move || drop(guard::call(|| this.upgrade().map_or(Ok(()), |this| this.submit_batch())));
            let (worker, batch) = (Worker::new(submit_batch), Batch::new(&engine));
            let (may_print, right_to_overlap, staying, sharing, mapped_to_cuda, shared_with_wgpu) = Default::default();
            Self {
                worker,
                batch,
                may_print,
                right_to_overlap,
                staying,
                sharing,
                mapped_to_cuda,
                shared_with_wgpu,
                engine,
            }
        })
    }

    fn submit_batch(&self) -> Result<()> {
        self.batch.submit(&mut Deadline::new(None))
    }

    /// As [`Engine::allocate`].
    pub fn allocate<T>(&self, allocate: impl Fn() -> Result<T>) -> Result<T> {
        callback::forbid_reentry()?;
        self.engine.allocate(allocate, || self.submit_batch())
    }

    /// Waits for all work so far, and reports no failure of it.
    pub fn wait_for_all(&self, deadline: &mut Deadline) -> Result<()> {
        callback::forbid_reentry()?;
        self.worker.wait_for_earlier(deadline)?;
        self.batch.complete_all(deadline)
    }

    /// Returns once the operation is done with its host memory.
    pub fn run(self: &Arc<Self>, mut operation: Operation) -> Result<()> {
        callback::forbid_reentry()?;
        if !operation.is_batched() {
            self.run_to_end(&operation)
        } else if self.is_urgent(std::slice::from_ref(&operation)) {
            self.submit_now(std::slice::from_ref(&operation), 1)
        } else if self.worker.is_busy() {
            operation.own_parameters();
            self.replay(&vec![operation].into(), 1)
        } else {
            self.add_to_batch(std::slice::from_ref(&operation), 1)
        }
    }

    /// Runs batched operations that own their parameters, `times` over.
    pub fn replay(self: &Arc<Self>, operations: &Arc<Vec<Operation>>, times: u64) -> Result<()> {
        callback::forbid_reentry()?;
        if self.is_urgent(operations) {
            return self.submit_now(operations, times);
        } else if !self.worker.is_busy() {
            return self.add_to_batch(operations, times);
        }
        let operations = Arc::clone(operations);
        self.defer(move |this| {
            let added = guard::call(|| this.add_to_batch(&operations, times));
            added.or_else(|error| this.fail(&Operation::effects(&operations), error))
        })
    }

    fn is_urgent(&self, operations: &[Operation]) -> bool {
        self.engine.context.has_shared.load(Ordering::SeqCst) && operations.iter().any(Operation::is_urgent)
    }

    /// The caller may next give work on the same memory to CUDA or to its own queue.
    fn submit_now(&self, operations: &[Operation], times: u64) -> Result<()> {
        self.worker.wait_for_earlier(&mut Deadline::new(None))?;
        let added = self.add_to_batch(operations, times);
        added.and(self.submit_batch())
    }

    fn add_to_batch(&self, operations: &[Operation], times: u64) -> Result<()> {
        self.engine.context.check_not_lost()?;
        let (is_alone, mut deadline) = (times == 1 && operations.len() == 1, Deadline::new(None));
        (0..times)
            .flat_map(|_| operations)
            .try_for_each(|operation| self.batch.add(operation, is_alone, &mut deadline).map(drop))?;
        if self.batch.is_open() { self.worker.submit_batch_soon() } else { Ok(()) }
    }

    /// Returns once the device has finished the operation.
    pub fn run_to_end(self: &Arc<Self>, operation: &Operation) -> Result<()> {
        self.worker.wait_for_earlier(&mut Deadline::new(None))?;
        let (effects, mut has_started) = (Operation::effects(std::slice::from_ref(operation)), false);
        let Err(error) = self.run_blocking(operation, &effects, &mut has_started) else { return Ok(()) };
        if has_started && !effects.is_empty() && error.hint() != Some(Hint::KernelFinished) {
            // The worker marks the data, so that an interrupted caller is not kept waiting. That caller is told
            // now, so the failure counts as reported.
            let cause = error.clone();
            drop(self.defer(move |this| this.fail(&effects, cause).and_then(|()| effects.report_outcome())));
        }
        Err(error)
    }

    /// Waits until no other thread is exporting a buffer or mapping one to CUDA.
    pub fn turn_to_share(&self) -> Result<MutexGuard<'_, ()>> {
        callback::forbid_reentry()?;
        Deadline::new(None).retry(|timeout| self.sharing.try_lock_for(timeout))
    }

    /// Moves a buffer's contents to exportable memory, in call order. The caller has the turn to share.
    pub fn make_exportable(&self, buffer: &BufferRange, new: Lease) -> Result<()> {
        let (mut deadline, mut old) = (Deadline::new(None), None);
        self.worker.wait_for_earlier(&mut deadline)?;
        let _moving = deadline.retry(|timeout| self.staying.try_write_for(timeout))?;
        let copy = Operation::Copy { from: buffer.whole(), to: buffer.whole_in(new.memory()) };
        self.batch.add_and(&copy, false, &mut deadline, || old = Some(buffer.replace_memory(new)))?;
        self.submit_batch()
    }

    /// Lets commands that have these effects go to the queue next. It fails if they would read bad data.
    pub fn submit_earlier_work(&self, effects: &Effects) -> Result<()> {
        let mut deadline = Deadline::new(None);
        self.worker.wait_for_earlier(&mut deadline)?;
        self.batch.submit(&mut deadline)?;
        self.batch.learn_failures(&mut deadline)?;
        effects.check_inputs()
    }

    /// Sets `has_started` if it may have changed buffers or arrays.
    fn run_blocking(&self, operation: &Operation, effects: &Effects, has_started: &mut bool) -> Result<()> {
        let (_span, submit_batch) = (operation.span(), || self.submit_batch());
        let stay = || Deadline::new(None).retry(|timeout| self.staying.try_read_for(timeout));
        let _staying = (!effects.is_empty()).then(stay).transpose()?;
        submit_batch()?;
        operation.host_outputs().into_iter().try_for_each(fresh_pages::prepare)?;
        if !effects.is_empty() {
            self.batch.learn_failures(&mut Deadline::new(None))?;
            effects.check_inputs()?;
        }
        operation.with_retries(|operation| {
            let staging_bytes = operation.staging_bytes(&self.engine.context.capabilities.pacing);
            let mut stream = Stream::new(&self.engine, staging_bytes, BLOCKING_DEPTH);
            let mut recorder = Recorder::new(&self.engine, &mut stream, Some(&submit_batch));
            // A panic, as in a callback, must not skip the wait for work in the caller's pinned memory.
            let outcome = guard::call(|| operation.record(&mut recorder).and_then(|()| recorder.stream.finish()));
            *has_started |= recorder.stream.has_submitted;
            match (&outcome, operation) {
                (Ok(()), Operation::Launch(launch)) => launch.zero_unreached_outputs(),
                (Err(_), _) if operation.uses_pinned() => self.engine.queue.drain(),
                _ => {}
            }
            outcome.map_err(|error| recorder.stream.explain(error))
        })?;
        self.engine.failures.apply(effects, None);
        Ok(())
    }

    /// Gives a failure that arose outside the batch to the data, behind the effects of all earlier work.
    fn fail(&self, effects: &Effects, error: Error) -> Result<()> {
        self.batch.complete_all(&mut Deadline::uninterrupted(None)).map_err(|_| error.clone())?;
        self.engine.failures.apply(effects, Some(error));
        Ok(())
    }

    /// Returns at once. The operation uses its host memory until the completion says otherwise.
    pub fn start(self: &Arc<Self>, mut operation: Operation) -> Result<Arc<Completion>> {
        let is_batched = operation.is_batched();
        if is_batched {
            operation.own_parameters();
        }
        let is_urgent = self.is_urgent(std::slice::from_ref(&operation));
        self.in_order(is_batched, is_urgent, move |this, is_deferred| {
            let effects = Arc::new(Operation::effects(std::slice::from_ref(&operation)));
            let done = Point { value: None, scope: Scope::Operation(Arc::clone(&effects)) };
            let outcome = guard::call(|| {
                if is_batched {
                    this.submitted(Scope::Operation(this.batch.add(&operation, true, &mut Deadline::new(None))?))
                } else {
                    this.run_blocking(&operation, &effects, &mut false).map(|()| done.clone())
                }
            });
            outcome.or_else(|error| if is_deferred { this.fail(&effects, error).map(|()| done) } else { Err(error) })
        })
    }

    /// The completion of all work so far.
    pub fn mark(self: &Arc<Self>) -> Result<Arc<Completion>> {
        self.in_order(true, false, |this, _| this.submitted(Scope::Before(unique_id())))
    }

    fn submitted(&self, scope: Scope) -> Result<Point> {
        self.submit_batch()?;
        Ok(Point { value: Some(self.engine.queue.fence.last_submitted()), scope })
    }

    /// Submits work now if that is quick and the worker has none before it. Otherwise the worker does, and says so.
    /// Urgent work is always submitted now.
    fn in_order(
        self: &Arc<Self>,
        is_quick: bool,
        is_urgent: bool,
        submit: impl FnOnce(&Self, bool) -> Result<Point> + Send + 'static,
    ) -> Result<Arc<Completion>> {
        callback::forbid_reentry()?;
        let completion = Arc::new(Completion::default());
        if is_urgent {
            self.worker.wait_for_earlier(&mut Deadline::new(None))?;
        }
        if is_urgent || (is_quick && !self.worker.is_busy()) {
            completion.set(Ok(submit(self, false)?));
        } else {
            let (this, pending) = (Arc::clone(self), Arc::clone(&completion));
            self.worker.push(move || pending.set(guard::call(|| submit(&this, true))))?;
        }
        Ok(completion)
    }

    /// Only a lost device or an exit keeps the task from its end, and then every later call fails.
    fn defer(self: &Arc<Self>, task: impl FnOnce(&Self) -> Result<()> + Send + 'static) -> Result<()> {
        let this = Arc::clone(self);
        self.worker.push(move || drop(guard::call(|| task(&this))))
    }
}

impl Drop for Scheduler {
    /// Each of the worker's tasks holds the scheduler, so none is left.
    fn drop(&mut self) {
        guard::release((), |()| {
            if self.may_print.load(Ordering::Relaxed) && callback::current().is_none() {
                drop(self.batch.complete_all(&mut Deadline::uninterrupted(None)));
            }
            pinned::forget_device(&self.engine.context);
        });
    }
}
