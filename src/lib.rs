//! Runs WGSL compute kernels on any GPU, over the caller's own memory.
//!
//! ```
//! use emcompute::{Arg, Config};
//!
//! let source = "
//!     @group(0) @binding(0) var<storage, read> a: array<f32>;
//!     @group(0) @binding(1) var<storage, read_write> b: array<f32>;
//!     @compute @workgroup_size(64)
//!     fn main(@builtin(global_invocation_id) id: vec3u) { b[id.x] += a[id.x]; }";
//! let a = [1.0_f32, 2.0, 3.0];
//! let mut b = [10.0_f32, 20.0, 30.0];
//! emcompute::compute(Config::default(), source, 3, &[Arg::input("a", &a), Arg::in_out("b", &mut b)])?;
//! assert_eq!(b, [11.0, 22.0, 33.0]);
//! # Ok::<(), emcompute::Error>(())
//! ```
//!
//! To keep data on the device between launches, see [`Kernel`], [`Buffer`] and [`Sequence`].

#![cfg_attr(not(feature = "c-api"), allow(dead_code, reason = "some internals serve only the C exports"))]

pub mod chain;
mod error;
#[cfg(feature = "c-api")]
mod ffi;
mod gpu;
mod host;
pub mod job;
mod kernels;
mod plan;
mod shader;
pub mod tensor;

pub use error::{Error, Result, Status};
pub use gpu::api::arg::{Arg, Grid};
pub use gpu::api::array::Array;
pub use gpu::api::buffer::Buffer;
pub use gpu::api::device::{Device, KernelCounts, MemoryUse};
pub use gpu::api::event::Event;
pub use gpu::api::kernel::{Kernel, compute};
pub use gpu::api::registry::{set_print_handler, trim};
pub use gpu::api::sequence::Sequence;
pub use gpu::api::sharing::cuda::CudaMapping;
pub use gpu::hal::choice::devices;
pub use gpu::hal::config::{Backend, Config, DeviceOptions};
pub use gpu::hal::info::{DeviceInfo, Features};
pub use gpu::hal::memory::ExportedMemory;
pub use gpu::hal::sampler::{Address, Compare, Sampler};
pub use gpu::memory::pinned::Pinned;
pub use host::deadline::set_interrupt_check;
pub use plan::limits::Limits;
pub use plan::request::{Key, Role};
pub use shader::front::definition::Source;
pub use shader::front::includes::files::Expanded;
pub use shader::matrices::MatrixShape;
pub use shader::reflect::{Binding, BindingKind, Member, Reflection, Scalar, Shape, Tail, Type};
pub use shader::texture::{ArrayShape, Channel, Format, SampleType, TextureDeclaration};
pub use tensor::cuda::CudaArray;
pub use tensor::handle::Tensor;
/// The version of wgpu that [`Device::from_wgpu`] takes.
pub use wgpu;
