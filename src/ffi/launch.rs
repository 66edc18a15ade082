//! Launches.

use std::ffi::{CStr, c_char, c_void};
use std::mem::MaybeUninit;
use std::ops::Bound::{Excluded, Included, Unbounded};

use smallvec::SmallVec;

use super::array::{emc_array, emc_sampler};
use super::buffer::emc_buffer;
use super::convert::{bytes, items, raw_enum, read_enum};
use super::event::{emc_event, store_event};
use super::growth::{Growable, descriptor};
use super::handles;
use super::kernel::emc_kernel;
use super::status::export;
use crate::error::{Result, ensure, error};
use crate::{Arg, CudaArray, Grid, Key, Role, Scalar, Status, Tensor};

pub(super) const ROLES: [Role; 4] = [Role::Auto, Role::Input, Role::Output, Role::Scratch];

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
    /// A buffer, or what emc_tensor_as_argument() or emc_cuda_array_as_argument() gives.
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
#[derive(Clone, Copy)]
pub enum emc_grid {
    /// `x`, `y` and `z` count invocations. Those that fill up the last workgroups do not run. In a kernel
    /// with barriers or subgroup operations they do, but their stores at their own index are dropped.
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
    /// How many of the fields that say where its data is are set.
    pub(super) fn sources(&self) -> usize {
        let pointers = [self.data.cast_const(), self.const_data, self.sampler.cast()].map(|pointer| !pointer.is_null());
        pointers.into_iter().chain([self.buffer.id != 0, self.array.id != 0]).filter(|&is_set| is_set).count()
    }

    fn read_buffer<'a>(&self, key: Key<'a>) -> Result<Arg<'a>> {
        let tensor = handles::find::<Tensor>(self.buffer.id).map(|tensor| Arg::tensor(key, &tensor));
        if let Some(arg) =
            tensor.or_else(|| handles::find::<CudaArray>(self.buffer.id).map(|array| Arg::cuda(key, &array)))
        {
            let is_whole = self.offset == 0 && self.size == 0;
            ensure!(
                is_whole,
                InvalidArgument,
                "{key} is a tensor or a CUDA array, which takes no offset or size; pass a view of it"
            );
            return Ok(arg);
        }
        let end = if self.size == 0 { Unbounded } else { Excluded(self.offset.saturating_add(self.size)) };
        Ok(Arg::buffer(key, &self.buffer.get()?.slice((Included(self.offset), end))?))
    }

    /// With one of `sized_roles` an argument may have a size and no memory.
    ///
    /// # Safety
    /// Its name, sampler and host memory are NULL or last for `'a`, the last as [`Arg::from_raw`] asks.
    pub(super) unsafe fn read<'a>(&self, sized_roles: &[Role]) -> Result<Arg<'a>> {
        let key = if self.name.is_null() {
            Key::Slot(self.group, self.binding)
        } else {
            // SAFETY: a name that is not NULL is a string that lasts for `'a`.
            let name = unsafe { CStr::from_ptr(self.name) };
            Key::Name(name.to_str().map_err(|_| error!(InvalidArgument, "the argument name {name:?} is not UTF-8"))?)
        };
        let role = read_enum(&self.role, ROLES, format_args!("the role of {key}"))?;
        let is_typed = raw_enum(&self.scalar) != 0;
        let scalar =
            is_typed.then(|| read_enum(&self.scalar, Scalar::ALL, format_args!("the scalar of {key}"))).transpose()?;
        let fields = "`data`, `const_data`, `buffer`, `array` and `sampler`";
        ensure!(self.sources() <= 1, InvalidArgument, "{key} sets more than one of {fields}");
        let arg = if self.buffer.id != 0 {
            self.read_buffer(key)?
        } else if self.array.id != 0 {
            return Ok(Arg::array(key, &self.array.get()?).role(role));
        } else if !self.sampler.is_null() {
            // SAFETY: a sampler that is not NULL is readable, and any bytes are valid in one.
            return Ok(Arg::sampler(key, unsafe { self.sampler.read_unaligned() }.read()?).role(role));
        } else if self.sources() == 0 && sized_roles.contains(&role) {
            Arg::scratch(key, self.size)
        } else {
            let advice = "which only a buffer takes; add it to the pointer";
            ensure!(self.offset == 0, InvalidArgument, "{key} has an offset, {advice}");
            let data = if self.data.is_null() { self.const_data } else { self.data };
            let data = bytes(data, self.size, format_args!("the data for {key}"))?;
            // SAFETY: the caller lends the memory for `'a`, and it is written only if it came as `data`.
            unsafe { Arg::from_raw(key, data.cast(), data.len(), self.const_data.is_null()) }
        };
        // A tensor has a type of its own, which is checked unless the caller names another.
        let is_described = self.element_size != 0 || is_typed;
        Ok(if is_described { arg.element_size(self.element_size).scalar(scalar) } else { arg }.role(role))
    }
}

/// # Safety
/// The descriptor and its list last for the call. Names and host memory last for `'a`.
pub(super) unsafe fn read_launch<'a>(desc: *const emc_launch_desc, sized_roles: &[Role]) -> Result<(Grid, Args<'a>)> {
    // SAFETY: the descriptor is NULL or readable during this call.
    let desc = unsafe { descriptor(desc, "desc") }?;
    let counts = [desc.x, desc.y.max(1), desc.z.max(1)];
    let grid = match read_enum(&desc.grid, [emc_grid::Threads, emc_grid::Groups, emc_grid::Indirect], "`grid`")? {
        emc_grid::Indirect => Grid::Indirect(desc.indirect.get()?.slice(desc.indirect_offset..)?),
        _ if desc.indirect.id != 0 => {
            return Err(error!(InvalidArgument, "`indirect` is set, but `grid` is not EMC_GRID_INDIRECT"));
        }
        emc_grid::Threads => Grid::Threads(counts),
        emc_grid::Groups => Grid::Groups(counts),
    };
    let mut args = Args::new();
    // SAFETY: the list is readable during this call.
    for arg in unsafe { items(desc.args, desc.arg_count, "args") }? {
        // SAFETY: what the argument points to lasts for `'a`.
        args.push(unsafe { arg.read(sized_roles) }?);
    }
    Ok((grid, args))
}

/// Runs a kernel. Its arguments follow the rules of compute(), and may mix host memory and buffers.
///
/// If it has buffers, and its host arguments are all read-only and at most 4 KiB each, they are
/// copied and the call returns at once. Otherwise it returns when the results are in host memory.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_kernel_launch(kernel: emc_kernel, desc: *const emc_launch_desc) -> Status {
    export(|| {
        // SAFETY: the caller lends us all that the descriptor points to, for the call.
        let (grid, args) = unsafe { read_launch(desc, &[Role::Scratch]) }?;
        kernel.get()?.object.launch(grid, &args)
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
        let (grid, args) = read_launch(desc, &[Role::Scratch])?;
        store_event(event, || kernel.get()?.object.launch_async(grid, &args))
    })
}
