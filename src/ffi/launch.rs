//! Launches.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;

use smallvec::SmallVec;

use super::array::{emc_array, emc_sampler};
use super::buffer::emc_buffer;
use super::convert::{bytes, items, raw_enum, read_enum};
use super::event::{emc_event, store_event};
use super::growth::{Growable, descriptor};
use super::kernel::emc_kernel;
use super::status::export;
use crate::error::{Result, ensure, error};
use crate::{Arg, Buffer, Grid, Key, Role, Scalar, Status};

/// Most launches have so few that they need no allocation.
pub(super) type Args<'a> = SmallVec<[Arg<'a>; 8]>;

/// The data for one binding. Set one of `data`, `const_data`, `buffer`, `array` and `sampler`, or
/// none for scratch.
#[repr(C)]
pub struct emc_arg {
    /// The variable's name in the WGSL, or NULL to go by `group` and `binding`.
    pub name: *const c_char,
    pub group: u32,
    pub binding: u32,
    /// Host memory that may be written.
    pub data: *mut c_void,
    /// Host memory that may only be read.
    pub const_data: *const c_void,
    pub buffer: emc_buffer,
    /// Where the range of the buffer starts, in bytes, at any alignment.
    pub offset: u64,
    /// The size in bytes. For a buffer, zero means the rest of it.
    pub size: u64,
    /// If not zero, the size of the data's elements, which is checked against the WGSL.
    pub element_size: u32,
    /// If not zero, the type of number that the data is made of, which is checked against the WGSL.
    pub scalar: MaybeUninit<Scalar>,
    /// What the launch does with host memory.
    pub role: MaybeUninit<Role>,
    /// For a texture.
    pub array: emc_array,
    /// For a sampler. It is not kept.
    pub sampler: *const emc_sampler,
}

/// How a launch's grid is given.
#[repr(C)]
#[allow(dead_code, reason = "C makes the values, and Rust reads them as integers")]
pub enum emc_grid {
    /// `x`, `y` and `z` count invocations. Those that fill up the last workgroups do not run,
    /// unless the kernel has barriers or subgroup operations.
    Threads = 0,
    /// `x`, `y` and `z` count workgroups.
    Groups = 1,
    /// Three `uint32_t` in the buffer `indirect` count workgroups, and are read when the launch
    /// runs. A grid past the device's limit for one dispatch is a deferred failure.
    Indirect = 2,
}

/// A grid and arguments.
#[repr(C)]
pub struct emc_launch_desc {
    pub struct_size: usize,
    pub grid: MaybeUninit<emc_grid>,
    /// Zero runs nothing.
    pub x: u32,
    /// Zero means 1.
    pub y: u32,
    /// Zero means 1.
    pub z: u32,
    pub indirect: emc_buffer,
    pub indirect_offset: u64,
    pub args: *const emc_arg,
    pub arg_count: usize,
}

impl Growable for emc_launch_desc {}

impl emc_arg {
    /// # Safety
    /// The name is NULL or a string that lasts for `'a`.
    pub(super) unsafe fn key<'a>(&self) -> Result<Key<'a>> {
        if self.name.is_null() {
            return Ok(Key::Slot(self.group, self.binding));
        }
        // SAFETY: passed on from the caller.
        let name = unsafe { CStr::from_ptr(self.name) };
        name.to_str().map(Key::Name).map_err(|_| error!(InvalidArgument, "the argument name {name:?} is not UTF-8"))
    }

    pub(super) fn role(&self, key: Key<'_>) -> Result<Role> {
        read_enum(&self.role, [Role::Auto, Role::Input, Role::Output, Role::Scratch], format_args!("the role of {key}"))
    }

    pub(super) fn scalar(&self, key: Key<'_>) -> Result<Option<Scalar>> {
        let is_stated = raw_enum(&self.scalar) != 0;
        is_stated.then(|| read_enum(&self.scalar, Scalar::ALL, format_args!("the scalar of {key}"))).transpose()
    }

    pub(super) fn buffer_range(&self) -> Result<Buffer> {
        if self.size == 0 { self.buffer.get()?.slice(self.offset..) } else { self.buffer.range(self.offset, self.size) }
    }

    pub(super) fn host(&self, key: Key<'_>) -> Result<*mut [u8]> {
        ensure!(
            self.offset == 0,
            InvalidArgument,
            "{key} has an offset, which only a buffer takes; add it to the pointer"
        );
        let data = if self.data.is_null() { self.const_data } else { self.data };
        bytes(data, self.size.try_into().unwrap_or(usize::MAX), format_args!("the data for {key}"))
    }

    /// # Safety
    /// The name and the host memory are as [`Arg::from_raw`] asks, for `'a`.
    pub(super) unsafe fn read<'a>(&self) -> Result<Arg<'a>> {
        // SAFETY: passed on from the caller.
        let key = unsafe { self.key() }?;
        let role = self.role(key)?;
        let scalar = self.scalar(key)?;
        let is_set = [
            !self.data.is_null(),
            !self.const_data.is_null(),
            self.buffer.id != 0,
            self.array.id != 0,
            !self.sampler.is_null(),
        ];
        let is_one = is_set.into_iter().filter(|&is_set| is_set).count() <= 1;
        ensure!(
            is_one,
            InvalidArgument,
            "{key} sets more than one of `data`, `const_data`, `buffer`, `array` and `sampler`"
        );
        let arg = match is_set {
            [_, _, true, ..] => Arg::buffer(key, &self.buffer_range()?),
            [.., true, _] => return Ok(Arg::array(key, &self.array.get()?).role(role)),
            // SAFETY: the caller passes a readable sampler.
            [.., true] => return Ok(Arg::sampler(key, unsafe { self.sampler.read_unaligned() }.read()?).role(role)),
            [false, false, ..] if role == Role::Scratch => Arg::scratch(key, self.size),
            [_, is_const, ..] => {
                let data = self.host(key)?;
                // SAFETY: passed on from the caller.
                unsafe { Arg::from_raw(key, data.cast(), data.len(), !is_const) }
            }
        };
        Ok(arg.role(role).element_size(self.element_size).scalar(scalar))
    }
}

impl emc_launch_desc {
    pub(super) fn grid(&self) -> Result<Grid> {
        let counts = [self.x, self.y.max(1), self.z.max(1)];
        match raw_enum(&self.grid) {
            0 | 1 if self.indirect.id != 0 => {
                Err(error!(InvalidArgument, "`indirect` is set, but `grid` is not EMC_GRID_INDIRECT"))
            }
            0 => Ok(Grid::Threads(counts)),
            1 => Ok(Grid::Groups(counts)),
            2 => self.indirect.get()?.slice(self.indirect_offset..).map(Grid::Indirect),
            other => Err(error!(InvalidArgument, "`grid` is {other}, which is no emc_grid")),
        }
    }
}

/// # Safety
/// The descriptor and its list last for the call. Names and host memory last for `'a`.
pub(super) unsafe fn read_launch<'a>(desc: *const emc_launch_desc) -> Result<(Grid, Args<'a>)> {
    // SAFETY: passed on from the caller.
    unsafe {
        let desc = descriptor(desc, "desc")?;
        let grid = desc.grid()?;
        let mut args = Args::new();
        for arg in items(desc.args, desc.arg_count, "args")? {
            args.push(arg.read()?);
        }
        Ok((grid, args))
    }
}

/// Runs a kernel. Its arguments follow the rules of compute(), and may mix host memory and buffers.
///
/// If it has buffers, and its host arguments are all read-only and at most 4 KiB each, they are
/// copied and the call returns at once. Otherwise it returns when the results are in host memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_launch(kernel: emc_kernel, desc: *const emc_launch_desc) -> Status {
    export(|| {
        // SAFETY: the caller lends us all that the descriptor points to, for the call.
        let (grid, args) = unsafe { read_launch(desc) }?;
        kernel.get()?.kernel.launch(grid, &args)
    })
}

/// Like emc_kernel_launch(), but always returns at once.
///
/// The arguments' host memory must stay valid until the event has finished. Until then the caller
/// must not write to it, nor read what the kernel writes. The descriptor, its list and the names
/// are not kept.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_launch_async(
    kernel: emc_kernel,
    desc: *const emc_launch_desc,
    event: *mut emc_event,
) -> Status {
    // SAFETY: the caller passes a writable handle, and keeps the memory as the comment asks.
    export(|| unsafe {
        let (grid, args) = read_launch(desc)?;
        store_event(event, || kernel.get()?.kernel.launch_async(grid, &args))
    })
}
