//! Submits commands in order, each to the executor that runs it.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use parking_lot::Mutex;

use super::command::Command;
use super::context::Context;
use super::driver_object::DriverObject;
use super::fence::{Fence, FenceValue, InFlight, Receipt};
use super::vulkan::executor::Executor as VulkanExecutor;
use super::wgpu::executor::Executor as PortableExecutor;
use crate::error::Result;
use crate::host::{copy_threads, guard};

pub(crate) struct Queue {
    /// Held across a submission, as a Vulkan queue takes one at a time.
    executors: Mutex<Executors>,
    pub fence: Fence,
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

impl Queue {
    pub fn new(context: &Arc<Context>) -> Result<Self> {
        let vulkan = context.vulkan.as_ref().map(|_| VulkanExecutor::new(context)).transpose()?;
        let vulkan = vulkan.map(|executor| context.own(executor.into()));
        Ok(Self {
            executors: Executors { portable: PortableExecutor::new(context), vulkan }.into(),
            fence: Fence::new(context)?,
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
        let outcome = match &executors.vulkan {
            Some(vulkan) => self.submit_natively(&executors.portable, &mut vulkan.lock(), &commands, &mut submission),
            None => self.submit_to_wgpu(&executors.portable, &commands, &mut submission),
        };
        // After a failure, an earlier part of the commands may be running.
        let value = submission.value;
        submission.commands = commands;
        self.fence.add(submission);
        self.context.note_loss(outcome).map(|()| value)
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
        let timeline = self.fence.timeline.as_ref().expect("the Vulkan executor has a timeline");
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
        self.fence.has_reached(self.fence.last_submitted())?;
        let executors = self.executors.lock();
        executors.vulkan.iter().for_each(|vulkan| vulkan.lock().trim(self.fence.last_finished()));
        executors.portable.trim(&self.context)
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        guard::release((), |()| self.fence.drain());
    }
}
