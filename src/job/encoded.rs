//! A batch that owns all that it needs, from the end of `encode` to the end of `decode`.

use std::collections::VecDeque;
use std::fmt::Display;

use bytemuck::Pod;
use naga::valid::Capabilities;
use parking_lot::Mutex;

use super::host_pool::HostBuffer;
use crate::error::{Result, ensure, error, list};
use crate::host::threads;
use crate::plan::request::Element;
use crate::shader::Shader;
use crate::shader::front::definition::OwnedSource;
use crate::shader::front::source;
use crate::{Arg, Buffer, Device, Grid, Kernel, Key, Reflection, Role, Tail};

pub(super) enum Code {
    Source(OwnedSource),
    Kernel(Kernel),
}

pub(super) enum OwnedKey {
    Name(String),
    Slot(u32, u32),
}

pub(super) enum Storage {
    /// Memory that `encode` was handed as zeros.
    Staged(HostBuffer),
    Host(HostBuffer),
    Scratch,
    Buffer(Buffer),
}

/// An [`Arg`] that owns its name and its memory.
pub(super) struct Binding {
    pub key: OwnedKey,
    pub role: Role,
    pub element: Element,
    pub len: u64,
    pub storage: Storage,
}

pub(super) struct Encoded {
    pub code: Code,
    pub grid: Grid,
    pub bindings: Vec<Binding>,
    /// Of all bindings but buffers.
    pub bytes: u64,
}

/// The results of one batch.
pub struct Outputs {
    kernel: Kernel,
    /// With their positions in the kernel's reflection, in the order that `encode` gave them.
    results: Vec<(usize, HostBuffer, usize)>,
}

impl OwnedKey {
    pub fn new(key: Key<'_>) -> Self {
        match key {
            Key::Name(name) => Self::Name(name.into()),
            Key::Slot(group, binding) => Self::Slot(group, binding),
        }
    }

    fn get(&self) -> Key<'_> {
        match *self {
            Self::Name(ref name) => Key::Name(name),
            Self::Slot(group, binding) => Key::Slot(group, binding),
        }
    }
}

impl Code {
    /// Finds errors in the WGSL without a device.
    pub fn check(&self) -> Result<()> {
        /// Recent sources, as checking takes longer than a small job's items do.
        static CHECKED: Mutex<VecDeque<OwnedSource>> = Mutex::new(VecDeque::new());
        const KEPT: usize = 8;
        let Self::Source(owned) = self else { return Ok(()) };
        owned.lend(|source| {
            if CHECKED.lock().iter().any(|checked| checked.is(source)) {
                return Ok(());
            }
            let compile = || Shader::compile(source, Capabilities::all());
            threads::on_large_stack(source::stack_size(source.length()), || compile().map(drop))?;
            let mut checked = CHECKED.lock();
            checked.push_front(owned.clone());
            checked.truncate(KEPT);
            Ok(())
        })
    }
}

impl Binding {
    fn arg(&mut self, kernel: &Reflection) -> Result<Arg<'_>> {
        let key = self.key.get();
        let declared = &kernel.bindings[kernel.find(key)?];
        // A launch checks this only for the bindings that the kernel uses.
        ensure!(
            self.role != Role::Output || declared.written,
            InvalidArgument,
            "{declared} is given as an output, but the kernel never writes to it"
        );
        // A span may have only empty items. A binding cannot be empty, so it is padded to one element.
        let padded_len =
            declared.tail.filter(|tail| self.len == u64::from(tail.offset)).map(|Tail { offset, stride, .. }| {
                u64::from(offset) + u64::from(declared.min_size - offset).next_multiple_of(stride.into())
            });
        let len = padded_len.unwrap_or(self.len);
        let arg = match &mut self.storage {
            Storage::Scratch => Arg::scratch(key, len),
            _ if self.len == 0 && padded_len.is_some() => Arg::scratch(key, len),
            Storage::Buffer(buffer) => {
                ensure!(
                    !declared.written,
                    InvalidArgument,
                    "the kernel writes to the buffer {declared}, but a batch may run twice; make it an output"
                );
                Arg::buffer(key, buffer).role(self.role)
            }
            Storage::Staged(memory) | Storage::Host(memory) => {
                let bytes = memory.at_least(len.next_multiple_of(4) as usize)?;
                let len = match declared.tail {
                    // A device reaches only whole words directly, and the launch would pad these too.
                    Some(tail) if tail.offset == 0 && kernel.takes_any_length(tail) => bytes.len(),
                    // The launch leaves alone what lies past a fixed size, which may be an earlier batch's.
                    None if self.role == Role::Output => {
                        bytes.get_mut(declared.min_size as usize..).unwrap_or_default().fill(0);
                        len as usize
                    }
                    _ => len as usize,
                };
                Arg::in_out(key, &mut bytes[..len]).role(self.role)
            }
        };
        Ok(arg.element_size(self.element.size).scalar(self.element.scalar))
    }
}

impl Encoded {
    /// Its kernel on a device. A failure is the device's, unless its status is `Shader`.
    pub fn kernel_on(&self, device: &Device) -> Result<Kernel> {
        let check = |what: &dyn Display, buffer: &Buffer| {
            let owner = buffer.device();
            ensure!(owner == device, InvalidHandle, "{what} is a buffer of another device, opened on {}", owner.info());
            Ok(())
        };
        if let Grid::Indirect(buffer) = &self.grid {
            check(&"the indirect grid", buffer)?;
        }
        for binding in &self.bindings {
            if let Storage::Buffer(buffer) = &binding.storage {
                check(&binding.key.get(), buffer)?;
            }
        }
        match &self.code {
            Code::Source(source) => source.lend(|source| Kernel::cached(device, source)),
            Code::Kernel(kernel) => kernel.on(device),
        }
    }

    /// Runs it, and gives back all memory but that of the results.
    pub fn launch(mut self, kernel: Kernel) -> Result<Outputs> {
        let reflection = kernel.reflection();
        let args = self.bindings.iter_mut().map(|binding| binding.arg(reflection)).collect::<Result<Vec<_>>>()?;
        kernel.launch_and_wait(&self.grid, &args)?;
        let mut results = Vec::new();
        for Binding { key, role, len, storage, .. } in self.bindings {
            let position = reflection.find(key.get())?;
            let is_result = role != Role::Input && reflection.bindings[position].written;
            match storage {
                Storage::Staged(memory) | Storage::Host(memory) if is_result => {
                    results.push((position, memory, len as usize))
                }
                // Zeroing it now saves the thread that encodes from doing so.
                Storage::Staged(mut memory) => memory.wipe(),
                _ => {}
            }
        }
        Ok(Outputs { kernel, results })
    }
}

impl Outputs {
    /// One result, as elements of `T`.
    pub fn get<'a, T: Pod>(&self, key: impl Into<Key<'a>>) -> Result<&[T]> {
        let key = key.into();
        let wanted = self.kernel.reflection().find(key)?;
        let (_, memory, len) = self.results.iter().find(|(position, ..)| *position == wanted).ok_or_else(|| {
            error!(InvalidArgument, "{key} is no output; the batch has {}", list(self.iter().map(|(name, _)| name)))
        })?;
        bytemuck::try_cast_slice(&memory.bytes()[..*len])
            .map_err(|_| error!(Layout, "{key} has {len} bytes, which are no {}-byte elements", size_of::<T>()))
    }

    /// The name and the bytes of each result, in the order that `encode` gave them.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &[u8])> {
        let declared = &self.kernel.reflection().bindings;
        self.results.iter().map(|(position, memory, len)| (declared[*position].name.as_str(), &memory.bytes()[..*len]))
    }
}
