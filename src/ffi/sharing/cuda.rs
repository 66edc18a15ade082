//! Our memory in CUDA, and CUDA's in kernels and tensors.

use std::mem::MaybeUninit;
use std::sync::Arc;

use crate::ffi::buffer::emc_buffer;
use crate::ffi::convert::{flag, items, optional_items, store};
use crate::ffi::device::emc_device;
use crate::ffi::growth::{Growable, descriptor};
use crate::ffi::handles::handle;
use crate::ffi::status::export;
use crate::ffi::tensor::{emc_tensor, export_tensor, read_dtype};
use crate::tensor::DType;
use crate::{CudaArray, CudaMapping, Status};

/// Lets CUDA use the memory of a buffer or a tensor, and keeps that alive.
///
/// Meanwhile CUDA and the device see each other's work on the memory in the order of the calls, on
/// every stream of the GPU's primary context, with no waits on the host.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_cuda_mapping {
    pub id: u64,
}

handle!(emc_cuda_mapping, Arc<CudaMapping>, "CUDA mapping");

/// Describes a strided array in CUDA's memory, and does not keep that alive.
///
/// Each use copies it on the GPU, in order with the work on every stream of the primary context.
/// The memory of an emc_cuda_mapping is used where it is.
#[repr(C)]
#[derive(Clone, Copy)]
pub struct emc_cuda_array {
    pub id: u64,
}

handle!(emc_cuda_array, CudaArray, "CUDA array");

/// Where the elements of an array lie in CUDA's memory.
#[repr(C)]
pub struct emc_cuda_array_desc {
    pub struct_size: usize,
    /// The CUdeviceptr of the first element.
    pub address: u64,
    /// Use EMC_DTYPE_U8 for structs, with their bytes as the last axis.
    pub dtype: MaybeUninit<DType>,
    /// Refuses a kernel that writes to it.
    pub read_only: MaybeUninit<bool>,
    pub shape: *const usize,
    pub ndim: usize,
    /// The step along each axis, or NULL for C order.
    pub byte_strides: *const isize,
}

impl Growable for emc_cuda_array_desc {}

/// Gives CUDA's number for the device's GPU, or fails if the two cannot share memory.
///
/// This and the other functions that name CUDA load its driver. Nothing else does.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_device_get_cuda_ordinal(device: emc_device, ordinal: *mut u32) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(ordinal, "ordinal", || device.or_default()?.cuda_ordinal()) })
}

/// Lets CUDA use a buffer's memory, with no copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_buffer_map_to_cuda(buffer: emc_buffer, mapping: *mut emc_cuda_mapping) -> Status {
    let make = || Ok(emc_cuda_mapping::new(buffer.get()?.map_to_cuda()?.into()));
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(mapping, "mapping", make) })
}

/// Lets CUDA use a tensor's memory, with no copy. emc_tensor_get_info() has the strides.
///
/// CUDA may then write at any time, so each operation that reads the memory runs at once, and is
/// not fused.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_tensor_map_to_cuda(tensor: emc_tensor, mapping: *mut emc_cuda_mapping) -> Status {
    let make = || Ok(emc_cuda_mapping::new(tensor.get()?.map_to_cuda()?.into()));
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(mapping, "mapping", make) })
}

/// Gives the CUdeviceptr of the buffer's first byte, or of the tensor's first element.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_cuda_mapping_get_address(mapping: emc_cuda_mapping, address: *mut u64) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(address, "address", || Ok(mapping.get()?.address())) })
}

/// Ends CUDA's use of the address. Work that it has been given still completes.
#[unsafe(no_mangle)]
pub extern "C" fn emc_cuda_mapping_destroy(mapping: emc_cuda_mapping) -> Status {
    mapping.destroy()
}

/// Describes an array that CUDA has allocated on the device's GPU.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_cuda_array_create(
    device: emc_device,
    desc: *const emc_cuda_array_desc,
    array: *mut emc_cuda_array,
) -> Status {
    // SAFETY: the caller passes a descriptor with `ndim` sizes and as many strides or NULL, and keeps the memory
    // allocated during each use.
    let make = || unsafe {
        let desc = descriptor(desc, "desc")?;
        let shape = items(desc.shape, desc.ndim, "shape")?;
        let strides = optional_items(desc.byte_strides, desc.ndim, "byte_strides")?;
        CudaArray::new(
            &device.or_default()?,
            desc.address,
            read_dtype(&desc.dtype)?,
            shape,
            strides,
            !flag(&desc.read_only),
        )
    };
    // SAFETY: the caller passes a writable handle.
    export(|| unsafe { store(array, "array", || make().map(emc_cuda_array::new)) })
}

/// Gives up the handle. Work that is under way still completes.
#[unsafe(no_mangle)]
pub extern "C" fn emc_cuda_array_destroy(array: emc_cuda_array) -> Status {
    array.destroy()
}

/// Gives what goes in `emc_arg.buffer` to pass a CUDA array to a kernel, for reading or writing. The
/// rules are those of emc_tensor_as_argument().
#[unsafe(no_mangle)]
pub extern "C" fn emc_cuda_array_as_argument(array: emc_cuda_array) -> emc_buffer {
    emc_buffer { id: array.id }
}

/// Says whether the array is memory of an emc_cuda_mapping, which takes no copy.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_cuda_array_is_mapped(array: emc_cuda_array, is_mapped: *mut bool) -> Status {
    // SAFETY: the caller passes a writable pointer.
    export(|| unsafe { store(is_mapped, "is_mapped", || Ok(array.get()?.is_mapped())) })
}

/// Makes a tensor with the array's present elements. It shares the memory only if that is mapped.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn emc_cuda_array_to_tensor(array: emc_cuda_array, result: *mut emc_tensor) -> Status {
    // SAFETY: the caller passes a writable handle.
    unsafe { export_tensor(result, || array.get()?.to_tensor()) }
}
