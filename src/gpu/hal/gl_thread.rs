//! Confines OpenGL to one thread of our own.
//!
//! On a caller's thread wgpu would unbind the caller's own context, and with several threads its
//! context lock panics once a kernel has held it for six seconds.

use std::cell::Cell;
use std::sync::mpsc;

use once_cell::sync::OnceCell;

use crate::error::Result;
use crate::host::{guard, threads};
use crate::shader::front::source;

type Task<'a> = Box<dyn FnOnce() + Send + 'a>;

thread_local!(static IS_GL_THREAD: Cell<bool> = const { Cell::new(false) });

/// Runs `body` where the backend needs it to run.
pub(crate) fn confine<T: Send>(backend: wgpu::Backend, body: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    static TASKS: OnceCell<mpsc::Sender<Task<'static>>> = OnceCell::new();
    if backend != wgpu::Backend::Gl || IS_GL_THREAD.get() {
        return body();
    }
    let tasks = TASKS.get_or_try_init(start)?;
    let (reply, outcome) = mpsc::sync_channel(1);
    let task: Task<'_> = Box::new(move || drop(reply.send(guard::on_behalf_of_caller(body))));
    // SAFETY: `recv` returns only once `body` has run or been dropped, so its borrows outlive it.
    let task = unsafe { std::mem::transmute::<Task<'_>, Task<'static>>(task) };
    drop(tasks.send(task));
    outcome.recv().expect("the OpenGL thread never ends")
}

fn start() -> Result<mpsc::Sender<Task<'static>>> {
    let (tasks, inbox) = mpsc::channel::<Task<'static>>();
    let started = threads::spawn("gl", source::stack_size(source::MAX_LENGTH), move || {
        IS_GL_THREAD.set(true);
        inbox.into_iter().for_each(|task| task());
    });
    started.map(|()| tasks)
}
