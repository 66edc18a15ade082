//! Submits commands in order, each to the executor that runs it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use once_cell::sync::OnceCell;
use parking_lot::Mutex;

use super::command::{Command, Direction};
use super::context::Context;
use super::cuda::context::Cuda;
use super::cuda::exchange;
use super::cuda::link::Link;
use super::driver_object::DriverObject;
use super::fence::{Fence, FenceValue, InFlight, Receipt};
use super::memory::Allocation;
use super::vulkan::executor::Executor as VulkanExecutor;
use super::vulkan::timeline::Timeline;
use super::vulkan::transfer::Executor as TransferExecutor;
use super::wgpu::executor::Executor as PortableExecutor;
use crate::error::Result;
use crate::host::deadline::Deadline;
use crate::host::{copy_threads, guard};
use crate::plan::runs::Runs;

pub(crate) struct Queue {
    /// Held across a submission, as a Vulkan queue takes one at a time.
    executors: Mutex<Executors>,
    pub fence: Fence,
    /// By direction, and made on first need.
    transfers: [OnceCell<TransferQueue>; 2],
    /// The submission at which a test has asked for the device to be lost.
    pub planted_loss: AtomicU64,
    /// The submission that a test has asked the driver to skip.
    pub planted_drop: AtomicU64,
    context: Arc<Context>,
}

struct Executors {
    portable: PortableExecutor,
    vulkan: Option<DriverObject<Mutex<VulkanExecutor>>>,
}

struct TransferQueue {
    executor: DriverObject<Mutex<TransferExecutor>>,
    fence: Fence,
}

fn timeline(fence: &Fence) -> &Timeline {
    fence.timeline.as_ref().expect("the Vulkan executor has a timeline")
}

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let vulkan = context.vulkan.as_ref().map(|_| VulkanExecutor::new(context)).transpose()?;
        let vulkan = vulkan.map(|executor| context.own(executor.into()));
        Ok(Self {
            executors: Executors { portable: PortableExecutor::new(context), vulkan }.into(),
            fence: Fence::new(context)?,
            transfers: Default::default(),
            planted_loss: AtomicU64::new(u64::MAX),
            planted_drop: AtomicU64::new(u64::MAX),
            context: Arc::clone(context),
        })
    }

    pub fn submit(&self, commands: Vec<Command>) -> Result<FenceValue> {
        if self.context.capabilities.uses_host_cores {
            copy_threads::stop_spinning();
        }
        let executors = self.executors.lock();
        let mut submission = InFlight { value: self.fence.last_submitted(), ..InFlight::default() };
        if submission.value >= self.planted_loss.load(Ordering::Relaxed) {
            self.context.mark_lost("a test asked for it");
        }
        self.context.check_not_lost()?;
        let mut submit = || match &executors.vulkan {
            Some(vulkan) => self.submit_natively(&executors.portable, &mut vulkan.lock(), &commands, &mut submission),
            None => self.submit_to_wgpu(&executors.portable, &commands, &mut submission),
        };
        let outcome = match self.fence.cuda.get() {
            Some(link) => exchange::around(link, &commands, submit),
            None => submit(),
        };
        // After a failure, an earlier part of the commands may be running.
        let value = submission.value;
        submission.commands = commands;
        self.fence.add(submission);
        self.context.note_loss(outcome).map(|()| value)
    }

    /// Gives copies to a transfer queue, where they wait for the main queue to reach `awaited` and for nothing else.
    /// The value is that of the transfer queue's own fence.
    pub fn transfer(&self, direction: Direction, commands: Vec<Command>, awaited: FenceValue) -> Result<FenceValue> {
        let TransferQueue { executor, fence } = self.transfers[direction as usize].get_or_try_init(|| {
            let executor = self.context.own(TransferExecutor::new(&self.context, direction)?.into());
            Fence::new(&self.context).map(|fence| TransferQueue { executor, fence })
        })?;
        let _executors = self.executors.lock();
        self.context.check_not_lost()?;
        let (value, is_copy) =
            (fence.last_submitted() + 1, |command: &Command| matches!(command, Command::Copy { .. }));
        assert!(awaited <= self.fence.last_submitted() && commands.iter().all(is_copy));
        let timelines = [(timeline(&self.fence), awaited), (timeline(fence), value)];
        // SAFETY: fence values only grow, under the executors' lock, and the fence keeps the commands.
        let receipt =
            self.context.note_loss(unsafe { executor.lock().submit(&commands, timelines, fence.last_finished()) })?;
        fence.add(InFlight { value, index: None, receipts: [Receipt::Transfer(receipt)].into(), commands });
        Ok(value)
    }

    /// The fence of a transfer queue that has been used.
    pub fn transfer_fence(&self, direction: Direction) -> Option<&Fence> {
        self.transfers[direction as usize].get().map(|queue| &queue.fence)
    }

    /// Has later submissions wait for an upload that was given to [`transfer`](Self::transfer).
    pub fn follow_upload(&self, value: FenceValue) -> Result<()> {
        let (uploads, _executors) = (self.transfer_fence(Direction::In).expect("it was used"), self.executors.lock());
        // SAFETY: the lock keeps others from the queue.
        self.context.note_loss(unsafe { timeline(uploads).wait_in_queue(value) })
    }

    /// The main queue's is first, as only it notices when work of CUDA that the others wait for has failed.
    fn fences(&self) -> impl Iterator<Item = &Fence> {
        std::iter::once(&self.fence).chain(self.transfers.iter().filter_map(|queue| Some(&queue.get()?.fence)))
    }

    pub fn wait_for_all(&self, deadline: &mut Deadline) -> Result<()> {
        self.fences().try_for_each(|fence| fence.wait(fence.last_submitted(), deadline))
    }

    /// Waits out all work, even on a lost device, and lets go of its objects.
    pub fn drain(&self) {
        self.fences().for_each(Fence::drain);
    }

    /// The GPU's CUDA context. The first call loads CUDA.
    pub fn cuda(&self) -> Result<Arc<Cuda>> {
        let link = self.fence.cuda.get_or_try_init(|| {
            // A link that is half made waits for the queue when it goes.
            let _executors = self.executors.lock();
            exchange::open_link(&self.context).map(|link| Box::new(self.context.own(link)))
        })?;
        Ok(Arc::clone(&link.lock().cuda))
    }

    /// Has CUDA's later work wait for all that has been submitted.
    pub fn precede_cuda(&self) -> Result<()> {
        self.with_link(|link, is_busy| if is_busy { link.precede_cuda() } else { Ok(()) })
    }

    /// Has CUDA copy the runs to the first address from the second, in order with the work of both sides. One of the
    /// two lies in `own`.
    ///
    /// # Safety
    /// CUDA has allocated the other range, and may write to it if it is the first.
    pub unsafe fn copy_in_cuda(&self, ends: [u64; 2], runs: &Runs, own: &Allocation) -> Result<()> {
        self.context.has_shared.store(true, Ordering::SeqCst);
        self.with_link(|link, is_busy| {
            own.sharing.cuda_may_be_busy.store(true, Ordering::SeqCst);
            // SAFETY: the caller vouches for one range. Later commands on the other wait for CUDA, and so does its end.
            unsafe { link.copy(ends, runs, is_busy) }
        })
    }

    /// Gives `body` the queue to itself, and tells it whether the device has work left.
    fn with_link(&self, body: impl FnOnce(&mut Link, bool) -> Result<()>) -> Result<()> {
        let is_busy = !self.fence.has_reached(self.fence.last_submitted())?;
        let (link, _executors) = (self.fence.cuda.get().expect("CUDA was loaded"), self.executors.lock());
        self.context.note_loss(body(&mut link.lock(), is_busy))
    }

    fn is_dropped(&self, submission: &InFlight) -> bool {
        submission.value == self.planted_drop.load(Ordering::Relaxed)
    }

    fn submit_to_wgpu(
        &self,
        portable: &PortableExecutor,
        commands: &[Command],
        submission: &mut InFlight,
    ) -> Result<()> {
        let (index, receipt) = portable.submit(&self.context, commands, self.is_dropped(submission))?;
        submission.receipts.push(Receipt::Portable(receipt));
        submission.index = Some(index);
        submission.value += 1;
        Ok(())
    }

    /// Hands to wgpu just the commands that need it. The last part is always ours, as wgpu
    /// does not know that the host reads the memory.
    fn submit_natively(
        &self,
        portable: &PortableExecutor,
        vulkan: &mut VulkanExecutor,
        mut commands: &[Command],
        submission: &mut InFlight,
    ) -> Result<()> {
        let timeline = timeline(&self.fence);
        loop {
            let (foreign, rest) = commands.split_at(commands.iter().take_while(|command| command.needs_wgpu()).count());
            let (own, rest) = rest.split_at(rest.iter().take_while(|command| !command.needs_wgpu()).count());
            if !foreign.is_empty() {
                let value = submission.value + 1;
                let submit = || self.submit_to_wgpu(portable, foreign, submission);
                self.context.with_wgpu(|_, queue| timeline.around_wgpu(queue, value, submit))?;
            }
            let finished = self.fence.last_finished();
            let (value, is_dropped) = (submission.value + 1, self.is_dropped(submission));
            // SAFETY: fence values only grow, under the executor's lock, and the fence keeps the
            // commands until the last of them is reached.
            let receipt = unsafe { vulkan.submit(own, !foreign.is_empty(), timeline, finished, value, is_dropped) }?;
            submission.receipts.push(Receipt::Vulkan(receipt));
            submission.value = value;
            if rest.is_empty() {
                return Ok(());
            }
            commands = rest;
        }
    }

    pub fn trim(&self) -> Result<()> {
        self.fences().try_for_each(|fence| fence.has_reached(fence.last_submitted()).map(drop))?;
        let executors = self.executors.lock();
        executors.vulkan.iter().for_each(|vulkan| vulkan.lock().trim(self.fence.last_finished()));
        executors.portable.trim(&self.context)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        guard::release((), |()| self.drain());
    }
}
