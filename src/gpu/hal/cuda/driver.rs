//! The part of CUDA's driver API that sharing takes, loaded at run time.

use std::ffi::{CStr, c_char, c_int, c_uint, c_void};

use once_cell::sync::OnceCell;

use crate::error::{Result, error};

pub(super) const LEGACY_STREAM: Opaque = Opaque(1);
pub(super) const NON_BLOCKING_STREAM: c_uint = 1;
pub(super) const UNTIMED_EVENT: c_uint = 2;
pub(super) const OPAQUE_FD_MEMORY: c_uint = 1;
pub(super) const DEDICATED_MEMORY: c_uint = 1;
pub(super) const TIMELINE_FD_SEMAPHORE: c_uint = 9;
pub(super) const POINTER_CONTEXT: c_uint = 1;
pub(super) const POINTER_ORDINAL: c_uint = 9;
const OUT_OF_MEMORY: Code = Code(2);
pub(super) const NOT_READY: Code = Code(600);

/// `CUresult`.
#[repr(transparent)]
#[derive(Clone, Copy, PartialEq, Eq)]
#[must_use]
pub(super) struct Code(c_uint);

/// Any of CUDA's opaque pointers, all of which may be used from any thread.
#[repr(transparent)]
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) struct Opaque(usize);

/// `CUDA_EXTERNAL_MEMORY_HANDLE_DESC`. With a size of zero it is a `CUDA_EXTERNAL_SEMAPHORE_HANDLE_DESC` too, which
/// has only flags and reserved words in that place.
#[repr(C)]
#[derive(Default)]
pub(super) struct Import {
    pub kind: c_uint,
    _padding: c_uint,
    pub fd: c_int,
    _rest_of_handle: [c_uint; 3],
    pub size: u64,
    pub flags: c_uint,
    _reserved: [c_uint; 17],
}

/// `CUDA_EXTERNAL_MEMORY_BUFFER_DESC` is an offset and a size, and the parameters of a signal or a wait start with the
/// value. All the rest of each is zero.
pub(super) type Parameters = [u64; 18];

/// `CUDA_MEMCPY2D`: the source, the target, and then the width in bytes and the height.
#[repr(C)]
pub(super) struct RowCopy([[u64; 7]; 2], [u64; 2]);

impl RowCopy {
    /// Both sides have the same pitch.
    pub fn new([to, from]: [u64; 2], pitch: u64, row_bytes: u64, rows: u64) -> Self {
        const UNIFIED_ADDRESS: u64 = 4;
        Self([from, to].map(|address| [0, 0, UNIFIED_ADDRESS, 0, address, 0, pitch]), [row_bytes, rows])
    }
}

impl Import {
    pub fn new(kind: c_uint, fd: c_int, size: u64) -> Self {
        Self { kind, fd, size, ..Self::default() }
    }
}

macro_rules! driver {
    ($($name:ident = $symbol:literal ($($parameter:ty),*);)+) => {
        pub(super) struct Driver {
            $(pub $name: unsafe extern "C" fn($($parameter),*) -> Code,)+
            /// Records all of a context's work in an event, and has all its later work wait for one. These came with
            /// driver 555.
            pub context_events: Option<[unsafe extern "C" fn(Opaque, Opaque) -> Code; 2]>,
        }

        impl Driver {
            fn load() -> Result<Self, libloading::Error> {
                // SAFETY: the library is NVIDIA's driver, each symbol has the type that `cuda.h` gives it, and the
                // library is never unloaded.
                unsafe {
                    let library = Box::leak(Box::new(libloading::Library::new("libcuda.so.1")?));
                    let [record, wait] = [b"cuCtxRecordEvent".as_slice(), b"cuCtxWaitEvent"].map(|name| library.get(name).ok());
                    Ok(Self {
                        $($name: *library.get($symbol.as_bytes())?,)+
                        context_events: record.zip(wait).map(|(record, wait)| [*record, *wait]),
                    })
                }
            }
        }
    };
}

driver! {
    init = "cuInit"(c_uint);
    describe_error = "cuGetErrorString"(Code, *mut *const c_char);
    count_devices = "cuDeviceGetCount"(*mut c_int);
    get_device = "cuDeviceGet"(*mut c_int, c_int);
    get_uuid = "cuDeviceGetUuid_v2"(*mut [u8; 16], c_int);
    retain_context = "cuDevicePrimaryCtxRetain"(*mut Opaque, c_int);
    release_context = "cuDevicePrimaryCtxRelease_v2"(c_int);
    push_context = "cuCtxPushCurrent_v2"(Opaque);
    pop_context = "cuCtxPopCurrent_v2"(*mut Opaque);
    finish_context = "cuCtxSynchronize"();
    create_stream = "cuStreamCreate"(*mut Opaque, c_uint);
    destroy_stream = "cuStreamDestroy_v2"(Opaque);
    query_stream = "cuStreamQuery"(Opaque);
    finish_stream = "cuStreamSynchronize"(Opaque);
    wait_for_event = "cuStreamWaitEvent"(Opaque, Opaque, c_uint);
    create_event = "cuEventCreate"(*mut Opaque, c_uint);
    destroy_event = "cuEventDestroy_v2"(Opaque);
    record_event = "cuEventRecord"(Opaque, Opaque);
    import_memory = "cuImportExternalMemory"(*mut Opaque, *const Import);
    map_memory = "cuExternalMemoryGetMappedBuffer"(*mut u64, Opaque, *const Parameters);
    unmap_memory = "cuMemFree_v2"(u64);
    destroy_memory = "cuDestroyExternalMemory"(Opaque);
    import_semaphore = "cuImportExternalSemaphore"(*mut Opaque, *const Import);
    destroy_semaphore = "cuDestroyExternalSemaphore"(Opaque);
    signal_semaphores = "cuSignalExternalSemaphoresAsync"(*const Opaque, *const Parameters, c_uint, Opaque);
    wait_for_semaphores = "cuWaitExternalSemaphoresAsync"(*const Opaque, *const Parameters, c_uint, Opaque);
    copy = "cuMemcpyDtoDAsync_v2"(u64, u64, usize, Opaque);
    copy_rows = "cuMemcpy2DAsync_v2"(*const RowCopy, Opaque);
    get_pointer_attribute = "cuPointerGetAttribute"(*mut c_void, c_uint, u64);
}

static DRIVER: OnceCell<Driver> = OnceCell::new();

impl Driver {
    pub fn get() -> Result<&'static Self> {
        let load = || Self::load().map_err(|cause| error!(Unsupported, "CUDA's driver cannot be loaded: {cause}"));
        let driver = DRIVER.get_or_try_init(load)?;
        // SAFETY: it takes no flags, and may be called any number of times.
        unsafe { (driver.init)(0) }.check().map(|()| driver)
    }
}

impl Code {
    pub fn check(self) -> Result<()> {
        let (Self(code @ 1..), Some(driver)) = (self, DRIVER.get()) else { return Ok(()) };
        let mut text = std::ptr::null();
        // SAFETY: on success the driver gives a string that it keeps for ever.
        let text = unsafe { ((driver.describe_error)(self, &raw mut text) == Self(0)).then(|| CStr::from_ptr(text)) };
        let text = text.unwrap_or_default().to_string_lossy();
        Err(match self {
            OUT_OF_MEMORY => error!(OutOfMemory, "CUDA is out of memory"),
            _ => error!(Unsupported, "CUDA failed with error {code}: {text}"),
        })
    }
}
