/*
 * emcompute: runs WGSL kernels on any GPU, over the caller's own memory.
 *
 * compute() does a whole job in one call. The emc_ functions keep kernels and data on a device.
 *
 * - Any function may be called from any thread. None prints, aborts or throws.
 * - A failure returns a status other than 0, and emc_last_error() then names its cause. The
 *   caller's memory is unchanged, unless the status is EMC_STATUS_PARTIAL_WRITE.
 * - A call is done with the memory that it was given when it returns, unless it makes an event.
 * - A handle is a value with an id that is never reused. Every _create pairs with a _destroy, and
 *   destroying a zero handle does nothing. An object keeps what it needs alive, so handles may be
 *   destroyed in any order, even while work on them is under way.
 * - A struct that starts with struct_size needs that set to its sizeof. Zero is the default for
 *   every other field. One from an older header always works, and one from a newer header works
 *   while its newer fields are zero. Other structs never change.
 *
 * Generated from the Rust source by scripts/update-header.
 */

#ifndef EMCOMPUTE_H
#define EMCOMPUTE_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

/* The version of this header. emc_version() gives that of the library. */
#define EMC_VERSION_MAJOR 7
#define EMC_VERSION_MINOR 1
#define EMC_VERSION_PATCH 0

/* One number for #if, such as 70100 for 7.1.0. The 7.0.0 header lacks it, so there it counts as 0. */
#define EMC_VERSION (EMC_VERSION_MAJOR * 10000 + EMC_VERSION_MINOR * 100 + EMC_VERSION_PATCH)

/* CUDA declares a function `all`, so under nvcc the backend of that name is all_backends. */
#ifdef __CUDACC__
#define all all_backends
#endif

/**
 * A timeout for emc_event_wait() that never passes.
 */
#define EMC_FOREVER -1

/**
 * For emc_sequence_set_parameter(): every launch that has the parameter.
 */
#define EMC_EVERY_STEP -1

/**
 * What went wrong, in as many kinds as a caller can act on.
 */
typedef enum emc_status {
  /**
   * The call succeeded.
   */
  EMC_STATUS_OK = 0,
  /**
   * An argument is NULL, unknown, missing, repeated or not allowed here.
   */
  EMC_STATUS_INVALID_ARGUMENT = 1,
  /**
   * A handle is destroyed, of the wrong kind or from another device.
   */
  EMC_STATUS_INVALID_HANDLE = 2,
  /**
   * The WGSL does not compile, or has no such entry point or constant.
   */
  EMC_STATUS_SHADER = 3,
  /**
   * The data's size or type does not fit what the WGSL declares.
   */
  EMC_STATUS_LAYOUT = 4,
  /**
   * An offset, a size or an index lies outside its object.
   */
  EMC_STATUS_OUT_OF_RANGE = 5,
  /**
   * The request is past a limit of the device or the library.
   */
  EMC_STATUS_UNSUPPORTED = 6,
  /**
   * No device can be used: no driver, no such backend, a forked child or an exiting process.
   */
  EMC_STATUS_NO_DEVICE = 7,
  /**
   * The device, or the budget set for it, has too little memory left.
   */
  EMC_STATUS_OUT_OF_MEMORY = 8,
  /**
   * The device stopped working. Its objects are dead; the default device reopens by itself.
   */
  EMC_STATUS_DEVICE_LOST = 9,
  /**
   * The kernel failed while it ran.
   */
  EMC_STATUS_KERNEL_FAULT = 10,
  /**
   * The call failed after it had begun to write results to the caller's memory.
   */
  EMC_STATUS_PARTIAL_WRITE = 11,
  /**
   * The time limit passed first. The work goes on.
   */
  EMC_STATUS_TIMEOUT = 12,
  /**
   * A callback asked for the call to stop.
   */
  EMC_STATUS_INTERRUPTED = 13,
  /**
   * A defect in the library or the driver.
   */
  EMC_STATUS_INTERNAL = 14,
} emc_status;

/**
 * How an array's elements are arranged.
 */
typedef enum emc_array_shape {
  /**
   * Width by height. Binds as `texture_2d`.
   */
  EMC_ARRAY_SHAPE_IMAGE = 0,
  /**
   * Width alone. Binds as `texture_1d`.
   */
  EMC_ARRAY_SHAPE_LINE = 1,
  /**
   * Width by height by depth. Binds as `texture_3d`.
   */
  EMC_ARRAY_SHAPE_VOLUME = 2,
  /**
   * `depth` layers of a width. Binds as a `texture_2d_array` of height 1.
   */
  EMC_ARRAY_SHAPE_LAYERED_LINE = 3,
  /**
   * `depth` layers of width by height. Binds as `texture_2d_array`.
   */
  EMC_ARRAY_SHAPE_LAYERED_IMAGE = 4,
  /**
   * Six square faces, in the order +x, -x, +y, -y, +z, -z. Binds as `texture_cube`.
   */
  EMC_ARRAY_SHAPE_CUBE = 5,
  /**
   * `depth / 6` cubes. Binds as `texture_cube_array`.
   */
  EMC_ARRAY_SHAPE_LAYERED_CUBE = 6,
} emc_array_shape;

/**
 * The type of each channel of an array's elements.
 */
typedef enum emc_channel {
  EMC_CHANNEL_F32 = 0,
  EMC_CHANNEL_F16 = 1,
  EMC_CHANNEL_U8 = 2,
  EMC_CHANNEL_I8 = 3,
  EMC_CHANNEL_U16 = 4,
  EMC_CHANNEL_I16 = 5,
  EMC_CHANNEL_U32 = 6,
  EMC_CHANNEL_I32 = 7,
  /**
   * 16 bits that stand for 0 to 1, for `texture_depth_*` and comparison samplers.
   */
  EMC_CHANNEL_DEPTH16 = 8,
} emc_channel;

/**
 * A type of number.
 */
typedef enum emc_scalar {
  EMC_SCALAR_F32 = 1,
  EMC_SCALAR_I32 = 2,
  EMC_SCALAR_U32 = 3,
  EMC_SCALAR_F16 = 4,
  EMC_SCALAR_F64 = 5,
  EMC_SCALAR_I64 = 6,
  EMC_SCALAR_U64 = 7,
  EMC_SCALAR_I16 = 8,
  EMC_SCALAR_U16 = 9,
} emc_scalar;

/**
 * What a chain makes of its elements.
 */
typedef enum emc_chain_ending {
  /**
   * The elements themselves.
   */
  EMC_CHAIN_ENDING_ELEMENTS = 0,
  /**
   * Their number, as one u32.
   */
  EMC_CHAIN_ENDING_COUNT = 1,
  /**
   * One result. With no elements and no initial value a sum is zero, and the others fail with
   * EMC_STATUS_OUT_OF_RANGE.
   */
  EMC_CHAIN_ENDING_REDUCE = 2,
  /**
   * For each element, the reduction of all up to and including it.
   */
  EMC_CHAIN_ENDING_SCAN = 3,
  /**
   * For each element, the reduction of all before it. An expression needs an initial value.
   */
  EMC_CHAIN_ENDING_EXCLUSIVE_SCAN = 4,
  /**
   * A stable sort in ascending order, with NaN last. It has to fit one buffer.
   */
  EMC_CHAIN_ENDING_SORT = 5,
} emc_chain_ending;

/**
 * How a reduction or a scan combines elements.
 */
typedef enum emc_chain_operation {
  /**
   * Integers wrap. Floats are added in a tree, in the same order on every run.
   */
  EMC_CHAIN_OPERATION_SUM = 0,
  /**
   * The lowest element, or NaN if there is one.
   */
  EMC_CHAIN_OPERATION_MIN = 1,
  /**
   * The highest element, or NaN if there is one.
   */
  EMC_CHAIN_OPERATION_MAX = 2,
  /**
   * The descriptor's `expression`.
   */
  EMC_CHAIN_OPERATION_EXPRESSION = 3,
  /**
   * A sum for a reduction, in which i32 gives i64 and u32 gives u64, on every device.
   */
  EMC_CHAIN_OPERATION_WIDE_SUM = 4,
} emc_chain_operation;

/**
 * The type of a tensor's elements. Each is stored as it is on the host.
 */
typedef enum emc_dtype {
  /**
   * One byte, which is 0 or 1.
   */
  EMC_DTYPE_BOOL = 1,
  /**
   * `int8_t`.
   */
  EMC_DTYPE_I8 = 2,
  /**
   * `uint8_t`.
   */
  EMC_DTYPE_U8 = 3,
  /**
   * `int16_t`.
   */
  EMC_DTYPE_I16 = 4,
  /**
   * `uint16_t`.
   */
  EMC_DTYPE_U16 = 5,
  /**
   * `int32_t`.
   */
  EMC_DTYPE_I32 = 6,
  /**
   * `uint32_t`.
   */
  EMC_DTYPE_U32 = 7,
  /**
   * `int64_t`, on a device with the feature `i64`.
   */
  EMC_DTYPE_I64 = 8,
  /**
   * `uint64_t`, on a device with the feature `i64`.
   */
  EMC_DTYPE_U64 = 9,
  /**
   * A 16-bit float, on every device.
   */
  EMC_DTYPE_F16 = 10,
  /**
   * `float`.
   */
  EMC_DTYPE_F32 = 11,
  /**
   * `double`, on a device with the feature `f64`.
   */
  EMC_DTYPE_F64 = 12,
  /**
   * Two `float`, the real part first.
   */
  EMC_DTYPE_C64 = 13,
  /**
   * Two `double`, on a device with the feature `f64`.
   */
  EMC_DTYPE_C128 = 14,
} emc_dtype;

/**
 * What the name of an array stands for in a chain's steps.
 */
typedef enum emc_chain_usage {
  /**
   * Its element at `i`.
   */
  EMC_CHAIN_USAGE_ELEMENTS = 0,
  /**
   * The whole array, of any length, which steps and helpers index. An index past its end gives
   * zero or another of its elements.
   */
  EMC_CHAIN_USAGE_TABLE = 1,
  /**
   * Its one element, or a vector of its two to four. They stay on the device, so a reduction's
   * result can be used with no wait.
   */
  EMC_CHAIN_USAGE_SCALAR = 2,
} emc_chain_usage;

/**
 * Where to look for a device.
 *
 */
typedef enum GPUComputingBackend {
  /**
   * The best device of any backend: hardware before software. The environment variable
   * `EMCOMPUTE_DEVICE`, an index or part of a name, picks one by hand.
   */
  all = 0,
  /**
   * The same as `all`.
   */
  default_backend = 1,
  /**
   * Vulkan.
   */
  vulkan = 2,
  /**
   * OpenGL 4.3 or OpenGL ES 3.1.
   */
  opengl = 3,
  /**
   * Metal.
   */
  metal = 4,
  /**
   * DirectX 12.
   */
  direct_x12 = 5,
  /**
   * Exists only in browsers, so it is always refused.
   */
  webgpu = 6,
  /**
   * Vulkan, Metal or DirectX 12.
   */
  highest_support = 7,
  /**
   * The same as `opengl`.
   */
  lowest_support = 8,
} GPUComputingBackend;

/**
 * Which kind of GPU to prefer.
 *
 */
typedef enum GPUPowerSettings {
  /**
   * The same as `HighPerformance`.
   */
  none = 0,
  /**
   * An integrated GPU before a discrete one.
   */
  LowPower = 1,
  /**
   * A discrete GPU before an integrated one.
   */
  HighPerformance = 2,
} GPUPowerSettings;

/**
 * Which limits and features a kernel may use. This does not change how fast it runs.
 *
 */
typedef enum GPUSpeedSettings {
  /**
   * Only what every device has, so that a kernel that runs here runs anywhere.
   */
  lowest_speed = 0,
  /**
   * The same as `lowest_speed`.
   */
  low_speed = 1,
  /**
   * All that the device has, with f16, f64, i64, subgroups and float atomics where it has them.
   */
  default_speed = 2,
  /**
   * The same as `lowest_speed`.
   */
  custom_speed = 3,
} GPUSpeedSettings;

/**
 * How much memory to keep for reuse.
 *
 */
typedef enum GPUMemorySettings {
  /**
   * Enough that repeated calls allocate nothing.
   */
  prefer_performance = 0,
  /**
   * At most 32 MiB on the device and 32 MiB on the host.
   */
  prefer_memory = 1,
  /**
   * The same as `prefer_memory`.
   */
  custom_memory = 3,
} GPUMemorySettings;

/**
 * Why a batch ran where it did.
 */
typedef enum emc_batch_reason {
  /**
   * The device was free.
   */
  EMC_BATCH_REASON_DEVICE_FREE = 0,
  /**
   * It is part of a batch that ran out of memory.
   */
  EMC_BATCH_REASON_HALVED = 1,
  /**
   * The device that had it, or the last device, was lost.
   */
  EMC_BATCH_REASON_DEVICE_LOST = 2,
  /**
   * The device that had it cannot run its kernel or reach its buffers.
   */
  EMC_BATCH_REASON_DEVICE_UNFIT = 3,
  /**
   * There is no device.
   */
  EMC_BATCH_REASON_NO_DEVICE = 4,
  /**
   * The job is too small to pay for a device.
   */
  EMC_BATCH_REASON_SMALL_JOB = 5,
  /**
   * The mode asks for the CPU.
   */
  EMC_BATCH_REASON_CPU_ONLY = 6,
} emc_batch_reason;

/**
 * Where a job may run.
 */
typedef enum emc_job_mode {
  /**
   * Prefers devices, but a job that is too small to pay for one goes to `cpu`.
   */
  EMC_JOB_MODE_AUTO = 0,
  /**
   * On devices, and on `cpu` when there are none left.
   */
  EMC_JOB_MODE_PREFER_GPU = 1,
  /**
   * Never on `cpu`.
   */
  EMC_JOB_MODE_GPU_ONLY = 2,
  /**
   * Only on `cpu`. No driver is loaded.
   */
  EMC_JOB_MODE_CPU_ONLY = 3,
} emc_job_mode;

/**
 * What a launch does with an argument in host memory.
 */
typedef enum emc_role {
  /**
   * The kernel sees the contents, and they are read back if it can write to them.
   */
  EMC_ROLE_AUTO = 0,
  /**
   * The kernel sees the contents. Nothing is read back.
   */
  EMC_ROLE_INPUT = 1,
  /**
   * The kernel sees zeros, and the result is read back.
   */
  EMC_ROLE_OUTPUT = 2,
  /**
   * The kernel sees zeros. There is only a size, and no host memory.
   */
  EMC_ROLE_SCRATCH = 3,
} emc_role;

/**
 * What a coordinate outside 0 to 1 gives.
 */
typedef enum emc_address {
  /**
   * The nearest edge.
   */
  EMC_ADDRESS_CLAMP = 0,
  /**
   * The array, repeated.
   */
  EMC_ADDRESS_REPEAT = 1,
  /**
   * The array, repeated with every other copy flipped.
   */
  EMC_ADDRESS_MIRROR = 2,
} emc_address;

/**
 * How a comparison sampler tests the reference value against a depth. A pass gives 1.
 */
typedef enum emc_compare {
  /**
   * A plain sampler.
   */
  EMC_COMPARE_NONE = 0,
  EMC_COMPARE_LESS = 1,
  EMC_COMPARE_LESS_EQUAL = 2,
  EMC_COMPARE_GREATER = 3,
  EMC_COMPARE_GREATER_EQUAL = 4,
  EMC_COMPARE_EQUAL = 5,
  EMC_COMPARE_NOT_EQUAL = 6,
} emc_compare;

/**
 * How a launch's grid is given.
 */
typedef enum emc_grid {
  /**
   * `x`, `y` and `z` count invocations. Those that fill up the last workgroups do not run. In a kernel
   * with barriers or subgroup operations they do, but their stores at their own index are dropped.
   */
  EMC_GRID_THREADS = 0,
  /**
   * `x`, `y` and `z` count workgroups.
   */
  EMC_GRID_GROUPS = 1,
  /**
   * Three `uint32_t` in the buffer `indirect` count workgroups, and are read when the launch
   * runs. A grid past the device's limit for one dispatch is a deferred failure.
   */
  EMC_GRID_INDIRECT = 2,
} emc_grid;

/**
 * How much a log message matters.
 */
typedef enum emc_log_level {
  /**
   * Something failed.
   */
  EMC_LOG_LEVEL_ERROR = 1,
  /**
   * Something may be wrong.
   */
  EMC_LOG_LEVEL_WARN = 2,
  /**
   * Which device and which path are in use.
   */
  EMC_LOG_LEVEL_INFO = 3,
  /**
   * Detail, the driver's included.
   */
  EMC_LOG_LEVEL_DEBUG = 4,
} emc_log_level;

/**
 * What kind of variable a binding is.
 */
typedef enum emc_binding_kind {
  /**
   * `var<storage>`
   */
  EMC_BINDING_KIND_STORAGE = 0,
  /**
   * `var<uniform>`
   */
  EMC_BINDING_KIND_UNIFORM = 1,
  /**
   * `var<immediate>`
   */
  EMC_BINDING_KIND_IMMEDIATE = 2,
  /**
   * A texture that is loaded or sampled.
   */
  EMC_BINDING_KIND_TEXTURE = 3,
  /**
   * `texture_storage_*`
   */
  EMC_BINDING_KIND_STORAGE_TEXTURE = 4,
  /**
   * `sampler`
   */
  EMC_BINDING_KIND_SAMPLER = 5,
  /**
   * `sampler_comparison`
   */
  EMC_BINDING_KIND_COMPARISON_SAMPLER = 6,
} emc_binding_kind;

/**
 * What a kernel gets when it reads a texture.
 */
typedef enum emc_sample_type {
  EMC_SAMPLE_TYPE_F32 = 0,
  EMC_SAMPLE_TYPE_I32 = 1,
  EMC_SAMPLE_TYPE_U32 = 2,
  EMC_SAMPLE_TYPE_DEPTH = 3,
} emc_sample_type;

/**
 * The structure of a type.
 */
typedef enum emc_type_kind {
  /**
   * A type that has no layout in memory.
   */
  EMC_TYPE_KIND_OPAQUE = 0,
  /**
   * A number, atomic or not.
   */
  EMC_TYPE_KIND_SCALAR = 1,
  /**
   * `count` numbers.
   */
  EMC_TYPE_KIND_VECTOR = 2,
  /**
   * `count` columns of `rows` numbers, `stride` bytes apart.
   */
  EMC_TYPE_KIND_MATRIX = 3,
  /**
   * `count` elements, `stride` bytes apart. The count is zero if it is runtime-sized.
   */
  EMC_TYPE_KIND_ARRAY = 4,
  /**
   * `count` members.
   */
  EMC_TYPE_KIND_STRUCT = 5,
} emc_type_kind;

/**
 * An elementwise operation on the operands `a`, `b` and `c`. Its types and results are NumPy's.
 */
typedef enum emc_op {
  /**
   * `a + b`. For bools it is `a or b`.
   */
  EMC_OP_ADD = 1,
  /**
   * `a - b`.
   */
  EMC_OP_SUBTRACT = 2,
  /**
   * `a * b`.
   */
  EMC_OP_MULTIPLY = 3,
  /**
   * `a / b`, which is a float for integers too.
   */
  EMC_OP_DIVIDE = 4,
  /**
   * `a / b` rounded down. An integer divided by zero gives 0.
   */
  EMC_OP_FLOOR_DIVIDE = 5,
  /**
   * What is left by floor division, with the sign of `b`.
   */
  EMC_OP_REMAINDER = 6,
  /**
   * `a` to the power `b`.
   */
  EMC_OP_POWER = 7,
  /**
   * `-a`.
   */
  EMC_OP_NEGATIVE = 8,
  /**
   * `+a`.
   */
  EMC_OP_POSITIVE = 9,
  /**
   * The magnitude, which is real for a complex number.
   */
  EMC_OP_ABS = 10,
  /**
   * `a * a`.
   */
  EMC_OP_SQUARE = 11,
  /**
   * The square root.
   */
  EMC_OP_SQRT = 12,
  /**
   * The real part.
   */
  EMC_OP_REAL = 13,
  /**
   * The imaginary part.
   */
  EMC_OP_IMAG = 14,
  /**
   * The complex conjugate.
   */
  EMC_OP_CONJ = 15,
  /**
   * `a == b`.
   */
  EMC_OP_EQUAL = 16,
  /**
   * `a != b`.
   */
  EMC_OP_NOT_EQUAL = 17,
  /**
   * `a < b`. Complex numbers are ordered by their real parts first.
   */
  EMC_OP_LESS = 18,
  /**
   * `a <= b`.
   */
  EMC_OP_LESS_EQUAL = 19,
  /**
   * `a > b`.
   */
  EMC_OP_GREATER = 20,
  /**
   * `a >= b`.
   */
  EMC_OP_GREATER_EQUAL = 21,
  /**
   * The greater, or a NaN if either is one.
   */
  EMC_OP_MAXIMUM = 22,
  /**
   * The lesser, or a NaN if either is one.
   */
  EMC_OP_MINIMUM = 23,
  /**
   * Whether neither is zero.
   */
  EMC_OP_LOGICAL_AND = 24,
  /**
   * Whether either is not zero.
   */
  EMC_OP_LOGICAL_OR = 25,
  /**
   * Whether `a` is zero.
   */
  EMC_OP_LOGICAL_NOT = 26,
  /**
   * `b` where `a` is not zero, and `c` elsewhere.
   */
  EMC_OP_WHERE = 27,
  /**
   * `minimum(maximum(a, b), c)`.
   */
  EMC_OP_CLIP = 28,
  /**
   * The complex number with the real part `a` and the imaginary part `b`.
   */
  EMC_OP_COMPLEX = 29,
  /**
   * Whether `a`, or a part of it, is a NaN.
   */
  EMC_OP_IS_NAN = 30,
  /**
   * Whether `a`, or a part of it, is infinite.
   */
  EMC_OP_IS_INF = 31,
  /**
   * Whether `a` is neither infinite nor a NaN.
   */
  EMC_OP_IS_FINITE = 32,
  /**
   * Whether the sign is negative, as that of -0 is.
   */
  EMC_OP_SIGNBIT = 33,
  /**
   * Whether just one is zero.
   */
  EMC_OP_LOGICAL_XOR = 34,
  /**
   * `a & b`.
   */
  EMC_OP_BITWISE_AND = 35,
  /**
   * `a | b`.
   */
  EMC_OP_BITWISE_OR = 36,
  /**
   * `a ^ b`.
   */
  EMC_OP_BITWISE_XOR = 37,
  /**
   * `~a`. For a bool it is `not a`.
   */
  EMC_OP_BITWISE_INVERT = 38,
  /**
   * `a << b`. A count that is negative or past the width shifts every bit out.
   */
  EMC_OP_BITWISE_LEFT_SHIFT = 39,
  /**
   * `a >> b`, with the same rule for the count.
   */
  EMC_OP_BITWISE_RIGHT_SHIFT = 40,
  /**
   * Rounds down.
   */
  EMC_OP_FLOOR = 41,
  /**
   * Rounds up.
   */
  EMC_OP_CEIL = 42,
  /**
   * Rounds towards zero.
   */
  EMC_OP_TRUNC = 43,
  /**
   * Rounds to the nearest whole number, and a half to the even one.
   */
  EMC_OP_ROUND = 44,
  /**
   * The same, as a float.
   */
  EMC_OP_RINT = 45,
  /**
   * `a` divided by its magnitude, or 0.
   */
  EMC_OP_SIGN = 46,
  /**
   * The magnitude of `a` with the sign of `b`.
   */
  EMC_OP_COPYSIGN = 47,
  /**
   * The number next to `a` towards `b`.
   */
  EMC_OP_NEXTAFTER = 48,
  /**
   * `sqrt(a * a + b * b)`, with no overflow on the way.
   */
  EMC_OP_HYPOT = 49,
  /**
   * `1 / a`, in the type of `a`.
   */
  EMC_OP_RECIPROCAL = 50,
  /**
   * e to the power `a`.
   */
  EMC_OP_EXP = 51,
  /**
   * 2 to the power `a`.
   */
  EMC_OP_EXP2 = 52,
  /**
   * `exp(a) - 1`, precise near zero.
   */
  EMC_OP_EXPM1 = 53,
  /**
   * The natural logarithm.
   */
  EMC_OP_LOG = 54,
  /**
   * The logarithm to base 2.
   */
  EMC_OP_LOG2 = 55,
  /**
   * The logarithm to base 10.
   */
  EMC_OP_LOG10 = 56,
  /**
   * `log(1 + a)`, precise near zero.
   */
  EMC_OP_LOG1P = 57,
  /**
   * `log(exp(a) + exp(b))`, with no overflow on the way.
   */
  EMC_OP_LOGADDEXP = 58,
  /**
   * The same in base 2.
   */
  EMC_OP_LOGADDEXP2 = 59,
  /**
   * The sine.
   */
  EMC_OP_SIN = 60,
  /**
   * The cosine.
   */
  EMC_OP_COS = 61,
  /**
   * The tangent.
   */
  EMC_OP_TAN = 62,
  /**
   * The inverse sine.
   */
  EMC_OP_ASIN = 63,
  /**
   * The inverse cosine.
   */
  EMC_OP_ACOS = 64,
  /**
   * The inverse tangent.
   */
  EMC_OP_ATAN = 65,
  /**
   * The angle of the point whose y is `a` and whose x is `b`.
   */
  EMC_OP_ATAN2 = 66,
  /**
   * The hyperbolic sine.
   */
  EMC_OP_SINH = 67,
  /**
   * The hyperbolic cosine.
   */
  EMC_OP_COSH = 68,
  /**
   * The hyperbolic tangent.
   */
  EMC_OP_TANH = 69,
  /**
   * The inverse hyperbolic sine.
   */
  EMC_OP_ASINH = 70,
  /**
   * The inverse hyperbolic cosine.
   */
  EMC_OP_ACOSH = 71,
  /**
   * The inverse hyperbolic tangent.
   */
  EMC_OP_ATANH = 72,
  /**
   * The cube root.
   */
  EMC_OP_CBRT = 73,
  /**
   * The error function.
   */
  EMC_OP_ERF = 74,
  /**
   * `1 - erf(a)`, precise where that is small.
   */
  EMC_OP_ERFC = 75,
  /**
   * Converts radians to degrees.
   */
  EMC_OP_DEGREES = 76,
  /**
   * Converts degrees to radians.
   */
  EMC_OP_RADIANS = 77,
  /**
   * What is left by division that rounds towards zero, with the sign of `a`.
   */
  EMC_OP_FMOD = 78,
  /**
   * The greater, passing over a NaN.
   */
  EMC_OP_FMAX = 79,
  /**
   * The lesser, passing over a NaN.
   */
  EMC_OP_FMIN = 80,
  /**
   * The greatest common divisor.
   */
  EMC_OP_GCD = 81,
  /**
   * The least common multiple.
   */
  EMC_OP_LCM = 82,
} emc_op;

/**
 * Which fields of an `emc_number` hold it.
 */
typedef enum emc_number_kind {
  /**
   * `real`.
   */
  EMC_NUMBER_KIND_FLOAT = 0,
  /**
   * `integer`.
   */
  EMC_NUMBER_KIND_INT = 1,
  /**
   * The bits of `integer`, as a `uint64_t`.
   */
  EMC_NUMBER_KIND_UNSIGNED = 2,
  /**
   * Whether `integer` is other than zero.
   */
  EMC_NUMBER_KIND_BOOL = 3,
  /**
   * `real` and `imag`.
   */
  EMC_NUMBER_KIND_COMPLEX = 4,
} emc_number_kind;

/**
 * What a reduction gives. Types and results are NumPy's, and are the same on every run.
 */
typedef enum emc_reduction {
  /**
   * Bools and integers are added in the device's widest integer.
   */
  EMC_REDUCTION_SUM = 1,
  /**
   * Has the type that a sum has.
   */
  EMC_REDUCTION_PRODUCT = 2,
  /**
   * The lowest element, or a NaN if there is one.
   */
  EMC_REDUCTION_MIN = 3,
  /**
   * The highest element, or a NaN if there is one.
   */
  EMC_REDUCTION_MAX = 4,
  /**
   * Bools and integers give the device's widest float.
   */
  EMC_REDUCTION_MEAN = 5,
  /**
   * The mean squared distance from the mean.
   */
  EMC_REDUCTION_VAR = 6,
  /**
   * Whether any element is not zero.
   */
  EMC_REDUCTION_ANY = 7,
  /**
   * Whether no element is zero.
   */
  EMC_REDUCTION_ALL = 8,
  /**
   * The index of the first lowest element, or of the first NaN. Over several axes it counts in C order.
   */
  EMC_REDUCTION_ARG_MIN = 9,
  /**
   * The same for the highest element.
   */
  EMC_REDUCTION_ARG_MAX = 10,
} emc_reduction;

/**
 * What one item of an index does.
 */
typedef enum emc_index_kind {
  /**
   * Keeps a whole axis: Python's `:`.
   */
  EMC_INDEX_KIND_ALL = 0,
  /**
   * Takes the position `start`, and drops the axis.
   */
  EMC_INDEX_KIND_AT = 1,
  /**
   * Takes `start:stop:step`. A bound past an end of the axis, such as INTPTR_MAX, means that end.
   */
  EMC_INDEX_KIND_SLICE = 2,
  /**
   * Adds an axis of size 1.
   */
  EMC_INDEX_KIND_NEW_AXIS = 3,
  /**
   * Keeps the axes that the other items leave: Python's `...`.
   */
  EMC_INDEX_KIND_ELLIPSIS = 4,
  /**
   * Takes the positions that `tensor` holds or, if that is of bools, those where it is true.
   */
  EMC_INDEX_KIND_TENSOR = 5,
  /**
   * Takes the positions that `tensor` holds, modulo the axis's size.
   */
  EMC_INDEX_KIND_WRAPPED = 6,
  /**
   * Takes the positions that `tensor` holds, clamped to the axis, so that a negative one is 0.
   */
  EMC_INDEX_KIND_CLIPPED = 7,
  /**
   * Takes the positions in `integers`, which are checked at once.
   */
  EMC_INDEX_KIND_INTEGERS = 8,
} emc_index_kind;

/**
 * What emc_tensor_pad() puts beyond the ends of `a b c`.
 */
typedef enum emc_padding {
  /**
   * A number.
   */
  EMC_PADDING_CONSTANT = 0,
  /**
   * `a a | a b c | c c`
   */
  EMC_PADDING_EDGE = 1,
  /**
   * `b c | a b c | a b`
   */
  EMC_PADDING_WRAP = 2,
  /**
   * `c b | a b c | b a`
   */
  EMC_PADDING_REFLECT = 3,
  /**
   * `b a | a b c | c b`
   */
  EMC_PADDING_SYMMETRIC = 4,
} emc_padding;

/**
 * A standard distribution of floats.
 */
typedef enum emc_distribution {
  /**
   * From 0 up to, but not including, 1.
   */
  EMC_DISTRIBUTION_UNIFORM = 1,
  /**
   * With a mean of 0 and a variance of 1.
   */
  EMC_DISTRIBUTION_NORMAL = 2,
  /**
   * With a mean of 1.
   */
  EMC_DISTRIBUTION_EXPONENTIAL = 3,
} emc_distribution;

/**
 * A Fourier transform. Those with a real side hold only the first `n / 2 + 1` elements of the complex side along the
 * last of their axes, as the rest are their conjugates.
 */
typedef enum emc_fft_kind {
  /**
   * Complex to complex: NumPy's `fft`.
   */
  EMC_FFT_KIND_FORWARD = 1,
  /**
   * Complex to complex: `ifft`.
   */
  EMC_FFT_KIND_INVERSE = 2,
  /**
   * Real to complex: `rfft`.
   */
  EMC_FFT_KIND_REAL_FORWARD = 3,
  /**
   * Complex to real: `irfft`.
   */
  EMC_FFT_KIND_REAL_INVERSE = 4,
  /**
   * Complex to real: `hfft`.
   */
  EMC_FFT_KIND_HERMITIAN_FORWARD = 5,
  /**
   * Real to complex: `ihfft`.
   */
  EMC_FFT_KIND_HERMITIAN_INVERSE = 6,
} emc_fft_kind;

/**
 * Which direction of a transform is divided by its length.
 */
typedef enum emc_fft_norm {
  /**
   * The inverse.
   */
  EMC_FFT_NORM_BACKWARD = 0,
  /**
   * Both, by the length's square root.
   */
  EMC_FFT_NORM_ORTHO = 1,
  /**
   * The forward one.
   */
  EMC_FFT_NORM_FORWARD = 2,
} emc_fft_norm;

/**
 * Which part of a convolution or a correlation is wanted.
 */
typedef enum emc_convolve_mode {
  /**
   * Every position at which the operands overlap.
   */
  EMC_CONVOLVE_MODE_FULL = 1,
  /**
   * The middle. In one dimension it is as long as the longer operand, and in two it has the first one's shape.
   */
  EMC_CONVOLVE_MODE_SAME = 2,
  /**
   * The positions at which one operand lies wholly within the other.
   */
  EMC_CONVOLVE_MODE_VALID = 3,
} emc_convolve_mode;

/**
 * A device. Zero is the default device, which compute() uses under the default config.
 *
 * Work on a device runs in the order of the calls. A call that needs no host memory afterwards
 * returns before its work is done. A failure of such work is returned once, by the next wait for
 * the device. Reads of what it should have written fail too, until that is overwritten whole.
 */
typedef struct emc_device {
  uint64_t id;
} emc_device;

/**
 * What array to make.
 */
typedef struct emc_array_desc {
  uintptr_t struct_size;
  enum emc_array_shape shape;
  uint32_t width;
  /**
   * May be zero for the 1D shapes.
   */
  uint32_t height;
  /**
   * Slices, layers or faces. May be zero where the shape fixes it.
   */
  uint32_t depth;
  enum emc_channel channel;
  /**
   * 1 to 4. Zero means 1. Kernels see three as four, with a fourth that starts as 1.
   */
  uint32_t channels;
  /**
   * Kernels see 8- or 16-bit integers as floats from 0 to 1, or -1 to 1 if they are signed.
   */
  bool normalized;
} emc_array_desc;

/**
 * A texture: data that kernels load, sample, gather and store through the texture units.
 *
 * In host memory and buffers, elements run along x, rows along y, and layers, faces or slices
 * along z. A `row_pitch` is the bytes from one row to the next, or zero if there are no gaps. A
 * `size` is that of all the rows, with or without the gap after the last.
 */
typedef struct emc_array {
  uint64_t id;
} emc_array;

/**
 * A description of an array.
 */
typedef struct emc_array_info {
  uintptr_t struct_size;
  enum emc_array_shape shape;
  uint32_t width;
  uint32_t height;
  /**
   * Slices, layers or faces.
   */
  uint32_t depth;
  enum emc_channel channel;
  uint32_t channels;
  bool normalized;
  /**
   * Whether its device can sample it with a linear sampler.
   */
  bool can_filter;
  /**
   * Whether its device can write to it as a storage texture.
   */
  bool can_store;
  /**
   * The bytes in one element, with all its channels.
   */
  uint32_t element_size;
  uint64_t element_count;
} emc_array_info;

/**
 * A box of an array's elements. Where a function takes one, NULL means the whole array.
 */
typedef struct emc_region {
  uint32_t x;
  uint32_t y;
  uint32_t z;
  uint32_t width;
  uint32_t height;
  uint32_t depth;
} emc_region;

/**
 * Finishes when some work, and all work before it on the same device, is done.
 */
typedef struct emc_event {
  uint64_t id;
} emc_event;

/**
 * Bytes on a device. Offsets and sizes are in bytes, and need no alignment.
 */
typedef struct emc_buffer {
  uint64_t id;
} emc_buffer;

/**
 * An array that a chain reads. Set one of `data`, `buffer` and `indices`, or its options' `tensor`.
 */
typedef struct emc_chain_array {
  /**
   * What steps call its element at `i`. Not read for the source, which is `x`.
   */
  const char *name;
  /**
   * f32, i32 or u32, or f16, f64, i64 or u64 where the device has them. Zero if its options
   * give the type.
   */
  enum emc_scalar type;
  /**
   * Host memory, at any alignment.
   */
  const void *data;
  struct emc_buffer buffer;
  /**
   * Where it starts in the buffer, in bytes.
   */
  uint64_t offset;
  /**
   * Its elements are their own indices, of an integer type, and take no memory.
   */
  bool indices;
  /**
   * How many elements it has: at most 2^32 - 1, and the source's number unless it is a table or
   * a scalar.
   */
  uint64_t count;
} emc_chain_array;

/**
 * A named number or vector. Another value of the same type compiles nothing.
 */
typedef struct emc_chain_scalar {
  const char *name;
  enum emc_scalar type;
  const void *value;
  /**
   * 2 to 4 for a vector. Zero means 1.
   */
  uint32_t components;
} emc_chain_scalar;

/**
 * Does on the CPU what a step does for one element. A filter's result is a `bool`. Named arrays
 * and scalars are the caller's own to reach, through `user` and `i`.
 */
typedef void (*emc_chain_step_function)(const void *x, uint32_t i, void *result, void *user);

/**
 * One WGSL expression in `x`, the running value, and `i`, its index in the source. Set one of
 * `map` and `filter`.
 */
typedef struct emc_chain_step {
  /**
   * Replaces `x`, and may change its type.
   */
  const char *map;
  /**
   * Keeps the elements for which it is true, in their order.
   */
  const char *filter;
  /**
   * May be NULL.
   */
  emc_chain_step_function cpu;
  void *user;
  /**
   * If not zero, the type that a map's `cpu` writes, which is checked against the WGSL.
   */
  enum emc_scalar cpu_type;
} emc_chain_step;

/**
 * Does on the CPU what an operation's expression does.
 */
typedef void (*emc_chain_operation_function)(const void *a, const void *b, void *result, void *user);

/**
 * A typed, strided view of memory on a device, or an expression that will fill some.
 *
 * Results are NumPy's. A call that makes a tensor returns at once, and its work runs, fused with
 * later steps, when the values are needed. Destroy a step's handle once you are done with it, so
 * that its values need not be stored. A negative axis counts from the end.
 */
typedef struct emc_tensor {
  uint64_t id;
} emc_tensor;

/**
 * More about an emc_chain_array, which cannot itself grow.
 */
typedef struct emc_chain_array_options {
  /**
   * With `indices`, the first element.
   */
  int64_t start;
  /**
   * With `indices`, what each element adds to the one before. Zero means 1.
   */
  int64_t step;
  /**
   * A tensor of any layout, whose elements are taken in C order. The array then needs only a name.
   */
  struct emc_tensor tensor;
  /**
   * In place of `type`, any type but the complex ones. Steps see integers of 8 and 16 bits as i32
   * or u32. With `tensor` it is zero or is checked.
   */
  enum emc_dtype dtype;
  enum emc_chain_usage usage;
} emc_chain_array_options;

/**
 * A whole chain. Nothing in it is kept after a call.
 */
typedef struct emc_chain_desc {
  uintptr_t struct_size;
  /**
   * Zero for the device of the chain's buffers, or else the default one.
   */
  struct emc_device device;
  struct emc_chain_array source;
  const struct emc_chain_array *arrays;
  uintptr_t array_count;
  const struct emc_chain_scalar *scalars;
  uintptr_t scalar_count;
  /**
   * WGSL functions, constants and structs that the expressions may use, or NULL.
   */
  const char *helpers;
  const struct emc_chain_step *steps;
  uintptr_t step_count;
  enum emc_chain_ending ending;
  enum emc_chain_operation operation;
  /**
   * For EMC_CHAIN_OPERATION_EXPRESSION: associative WGSL in `a`, the earlier operand, and `b`.
   */
  const char *expression;
  /**
   * The same on the CPU, or NULL.
   */
  emc_chain_operation_function expression_cpu;
  void *expression_user;
  /**
   * NULL, or a value of the output's type that goes before the first element, once.
   */
  const void *initial;
  /**
   * For a sort: NULL, or the name of an array whose elements are the results, in the order
   * that sorts the chain's own. "i" gives their indices in the source, as u32.
   */
  const char *values;
  /**
   * NULL, or the options of the source and then of each of `arrays`. Since 7.1.
   */
  const struct emc_chain_array_options *array_options;
  /**
   * Set it to the sizeof one of those.
   */
  uintptr_t array_options_size;
} emc_chain_desc;

/**
 * Where a chain's results go, and what came of it. Set at most one of `data`, `to_buffer`,
 * `new_tensor`, `target` and `target_tensor`.
 */
typedef struct emc_chain_output {
  uintptr_t struct_size;
  /**
   * The type that the caller expects, which is checked. See emc_chain_get_info(). Zero if
   * `dtype`, `element_size` or `target_tensor` gives it.
   */
  enum emc_scalar type;
  /**
   * Host memory for the results. It may start where an input with elements of the same size
   * does, and must not overlap an input in any other way.
   */
  void *data;
  /**
   * How many results `data` or `target` has room for. If there are more, the call fails and writes none.
   */
  uint64_t capacity;
  /**
   * Leave the results in a new buffer, in place of `data`.
   */
  bool to_buffer;
  /**
   * Set by the call to that buffer, which the caller destroys.
   */
  struct emc_buffer buffer;
  /**
   * Set by the call to the number of results.
   */
  uint64_t count;
  /**
   * Set by the call if the CPU functions ran, because no device could be opened.
   */
  bool on_cpu;
  /**
   * An existing buffer for the results, which may be one of the inputs. Since 7.1, as are the
   * fields after it.
   */
  struct emc_buffer target;
  /**
   * Where they start in it, in bytes.
   */
  uint64_t target_offset;
  /**
   * An existing tensor of any layout, whose first elements in C order take the results.
   */
  struct emc_tensor target_tensor;
  /**
   * Takes the handle of a new tensor with the results, which the caller destroys. Maps of a tensor
   * keep its shape, and a reduction of numbers has no axes.
   */
  struct emc_tensor *new_tensor;
  /**
   * In place of `type`. Results that are i32 or u32 may be taken as 8 or 16 bits with the same
   * signedness, and then wrap.
   */
  enum emc_dtype dtype;
  /**
   * In place of `type`, the size of the vector or the struct that a reduction gives. A tensor
   * takes a vector by the type of its components.
   */
  uint32_t element_size;
} emc_chain_output;

/**
 * What a chain gives.
 */
typedef struct emc_chain_info {
  uintptr_t struct_size;
  /**
   * The results' own type. For a vector or a struct it is that of the first number.
   */
  enum emc_dtype dtype;
  /**
   * The same for the elements after the last step, which are the keys of a sort.
   */
  enum emc_dtype element_dtype;
  /**
   * The bytes in one result.
   */
  uint32_t size;
  /**
   * Zero for numbers. A vector has one member, with an empty name.
   */
  uint32_t member_count;
} emc_chain_info;

/**
 * A number or a vector within the result of a reduction.
 */
typedef struct emc_chain_member {
  uintptr_t struct_size;
  /**
   * It lasts until this thread's next call of emc_chain_get_member().
   */
  const char *name;
  enum emc_dtype dtype;
  /**
   * 1 for a number.
   */
  uint32_t components;
  /**
   * Where it starts, in bytes.
   */
  uint64_t offset;
} emc_chain_member;

/**
 * Takes one line that a kernel printed, as UTF-8 without its line break, which lasts until it
 * returns. It may run on any thread, on several at once, and must not call the library.
 */
typedef void (*emc_print_callback)(const char *line, void *user);

/**
 * Optional WGSL features.
 */
typedef struct emc_features {
  /**
   * `f16`, after `enable f16;`.
   */
  bool f16;
  /**
   * `f64`.
   */
  bool f64;
  /**
   * `i64` and `u64`.
   */
  bool i64;
  /**
   * Subgroup operations.
   */
  bool subgroups;
  /**
   * `atomic<f32>`.
   */
  bool float_atomics;
  /**
   * `atomic<i64>` and `atomic<u64>`.
   */
  bool i64_atomics;
} emc_features;

/**
 * The limits of a device. There is none on the size of a grid.
 */
typedef struct emc_limits {
  /**
   * The largest buffer, in bytes.
   */
  uint64_t buffer_bytes;
  /**
   * The largest storage binding, in bytes. A larger runtime-sized array is streamed, or bound in parts.
   */
  uint64_t storage_binding_bytes;
  /**
   * The largest uniform binding, in bytes.
   */
  uint64_t uniform_binding_bytes;
  /**
   * The most storage bindings that a kernel may use.
   */
  uint32_t storage_bindings;
  /**
   * The most uniform bindings that a kernel may use.
   */
  uint32_t uniform_bindings;
  /**
   * The most `var<workgroup>` memory, in bytes.
   */
  uint32_t workgroup_bytes;
  /**
   * The most invocations in a workgroup.
   */
  uint32_t workgroup_invocations;
  /**
   * The largest workgroup along x, y and z.
   */
  uint32_t workgroup_size[3];
  /**
   * The most loaded or sampled textures that a kernel may use.
   */
  uint32_t texture_bindings;
  /**
   * The most storage textures that a kernel may use.
   */
  uint32_t storage_texture_bindings;
  /**
   * The most samplers that a kernel may use.
   */
  uint32_t sampler_bindings;
  /**
   * The longest 1D array.
   */
  uint32_t array_extent_1d;
  /**
   * The longest side of a 2D, layered or cube array.
   */
  uint32_t array_extent_2d;
  /**
   * The longest side of a 3D array.
   */
  uint32_t array_extent_3d;
  /**
   * The most layers or faces in an array.
   */
  uint32_t array_layers;
} emc_limits;

/**
 * A product `A * B + C` that `coopMultiplyAdd` can compute. `A` is `m` by `k`, `B` is `k` by `n`, and `C` is `m` by `n`.
 */
typedef struct emc_matrix_shape {
  uint32_t m;
  uint32_t n;
  uint32_t k;
  /**
   * The type of `A` and `B`.
   */
  enum emc_scalar input;
  /**
   * The type of `C` and of the result.
   */
  enum emc_scalar result;
} emc_matrix_shape;

/**
 * A description of a device.
 */
typedef struct emc_device_info {
  uintptr_t struct_size;
  /**
   * The name that the driver gives it.
   */
  char name[256];
  /**
   * The driver's own name and version.
   */
  char driver[256];
  /**
   * `vulkan`, `opengl`, `metal` or `direct_x12`.
   */
  enum GPUComputingBackend backend;
  /**
   * Whether it is a CPU that acts as a GPU.
   */
  bool software;
  struct emc_features features;
  struct emc_limits limits;
  /**
   * How many of `matrix_shapes` are set. Zero if it has no cooperative matrices.
   */
  uintptr_t matrix_shape_count;
  /**
   * The products that cooperative matrices can compute.
   */
  struct emc_matrix_shape matrix_shapes[16];
} emc_device_info;

/**
 * Which device to use, and how. All zeros is valid.
 */
typedef struct GPUComputingConfig {
  enum GPUComputingBackend backend;
  enum GPUPowerSettings power;
  enum GPUSpeedSettings speed;
  enum GPUMemorySettings memory;
} GPUComputingConfig;

/**
 * How to open a device.
 */
typedef struct emc_device_desc {
  uintptr_t struct_size;
  /**
   * NULL for the default config.
   */
  const struct GPUComputingConfig *config;
  /**
   * Open the device at `index`, whatever the config's backend and power.
   */
  bool by_index;
  /**
   * A position below emc_device_count().
   */
  uintptr_t index;
  /**
   * Limits in place of the config's, up to the device's own. A zero field keeps the config's.
   */
  struct emc_limits limits;
  /**
   * The most device memory to hold at once, in bytes.
   */
  uint64_t memory_budget;
} emc_device_desc;

/**
 * The memory that a device holds, in bytes.
 */
typedef struct emc_memory_use {
  /**
   * Device memory in buffers and arrays, and kept for reuse. A memory budget bounds this.
   */
  uint64_t device_bytes;
  /**
   * Host memory that transfers pass through, at most 256 MiB.
   */
  uint64_t staging_bytes;
} emc_memory_use;

/**
 * How many kernels a device has been given since it was opened, the library's own for tensors and chains included.
 */
typedef struct emc_kernel_counts {
  /**
   * Launches.
   */
  uint64_t launched;
  /**
   * Kernels that were not in a cache.
   */
  uint64_t compiled;
} emc_kernel_counts;

/**
 * Returns true to stop the call that asks. It must not give work to a device or wait for one. What
 * it destroys or frees is released as that call returns.
 */
typedef bool (*emc_interrupt_callback)(void *user);

/**
 * The items from `start` up to, but not including, `end`.
 */
typedef struct emc_span {
  uintptr_t start;
  uintptr_t end;
} emc_span;

/**
 * The kernel, grid and bindings of one batch of a job. It lasts until `encode` returns.
 *
 * A call on it gives EMC_STATUS_OUT_OF_MEMORY when the batch has no room left. Return that from
 * `encode`, and the job tries again with half the items.
 */
typedef struct emc_batch {
  uint64_t id;
} emc_batch;

/**
 * Gives `batch` the kernel, the grid and the bindings for a span. It runs ahead of `decode`, and
 * again for items whose batch has to be halved or moved.
 */
typedef enum emc_status (*emc_encode_callback)(struct emc_span span,
                                               struct emc_batch batch,
                                               void *user);

/**
 * One result of a batch. It lasts until the callback returns.
 */
typedef struct emc_output {
  /**
   * The variable's name in the WGSL.
   */
  const char *name;
  /**
   * Aligned to 16 bytes.
   */
  const void *data;
  /**
   * The size in bytes.
   */
  uintptr_t size;
} emc_output;

/**
 * Takes a batch's results, in the order that `encode` gave them. Between them, this and `cpu` get
 * each item once, in order.
 */
typedef enum emc_status (*emc_decode_callback)(struct emc_span span,
                                               const struct emc_output *outputs,
                                               uintptr_t output_count,
                                               void *user);

/**
 * Does the work of `encode`, the kernel and `decode` for a span.
 */
typedef enum emc_status (*emc_cpu_callback)(struct emc_span span, void *user);

/**
 * One finished batch. Its times are in seconds.
 */
typedef struct emc_batch_info {
  uintptr_t struct_size;
  struct emc_span span;
  /**
   * A position among the job's devices, or -1 for the CPU.
   */
  int32_t device;
  /**
   * The device and its backend, or "CPU". It lasts as long as the report, or the callback.
   */
  const char *device_name;
  enum emc_batch_reason reason;
  /**
   * The size of its bindings. Zero on the CPU.
   */
  uint64_t bytes;
  /**
   * When it began, from the start of the job.
   */
  double started;
  /**
   * The time in `encode`.
   */
  double encode;
  /**
   * The time in `cpu`, or on the device: transfers, the kernel, and waiting behind other work.
   */
  double run;
  /**
   * The time in `decode`.
   */
  double decode;
} emc_batch_info;

/**
 * Is called for each batch that is done, in order. Returns true to cancel the rest.
 */
typedef bool (*emc_progress_callback)(const struct emc_batch_info *batch, void *user);

/**
 * Items of known sizes, and how to process a span of them.
 *
 * The callbacks run on the thread that runs the job, one at a time, and may call the library. A
 * status other than 0 from one ends the job with that status. They must not throw or `longjmp`.
 */
typedef struct emc_job_desc {
  uintptr_t struct_size;
  /**
   * The name that errors give it, or NULL.
   */
  const char *label;
  uintptr_t item_count;
  /**
   * The bytes of input that each item has, by which batches are cut. NULL to use `item_size`.
   */
  const uint64_t *item_sizes;
  /**
   * The bytes of every item, if they are all alike.
   */
  uint64_t item_size;
  emc_encode_callback encode;
  emc_decode_callback decode;
  /**
   * May be NULL.
   */
  emc_cpu_callback cpu;
  /**
   * May be NULL.
   */
  emc_progress_callback progress;
  /**
   * Passed to each callback.
   */
  void *user;
  enum emc_job_mode mode;
  /**
   * The most bytes that its batches hold at once, on the host and on each device.
   */
  uint64_t budget;
  /**
   * The devices that share it. With none, the default device and the GPUs of its kind.
   */
  const struct emc_device *devices;
  uintptr_t device_count;
  /**
   * The items to run, or NULL for all.
   */
  const struct emc_span *span;
  /**
   * The most bytes of items in a batch, in place of the library's choice.
   */
  uint64_t batch_bytes;
  /**
   * In AUTO mode, a job of fewer bytes is too small for a device. The default is 256 KiB.
   */
  uint64_t min_gpu_bytes;
} emc_job_desc;

/**
 * The batches that a job has finished.
 */
typedef struct emc_job_report {
  uint64_t id;
} emc_job_report;

/**
 * The value for a `sampler` or `sampler_comparison` binding. All zeros is nearest and clamped.
 */
typedef struct emc_sampler {
  /**
   * Blend the neighbouring elements, instead of taking the nearest.
   */
  bool linear;
  enum emc_address address_x;
  enum emc_address address_y;
  enum emc_address address_z;
  /**
   * Set for a `sampler_comparison`.
   */
  enum emc_compare compare;
} emc_sampler;

/**
 * The data for one binding. Set one of `data`, `const_data`, `buffer`, `array` and `sampler`, or
 * none for scratch.
 */
typedef struct emc_arg {
  /**
   * The variable's name in the WGSL, or NULL to go by `group` and `binding`.
   */
  const char *name;
  uint32_t group;
  uint32_t binding;
  /**
   * Host memory that may be written.
   */
  void *data;
  /**
   * Host memory that may only be read.
   */
  const void *const_data;
  /**
   * A buffer, or what emc_tensor_as_argument() or emc_cuda_array_as_argument() gives.
   */
  struct emc_buffer buffer;
  /**
   * Where the range of the buffer starts, in bytes, at any alignment.
   */
  uint64_t offset;
  /**
   * The size in bytes. For a buffer, zero means the rest of it.
   */
  uint64_t size;
  /**
   * If not zero, the size of the data's elements, which is checked against the WGSL.
   */
  uint32_t element_size;
  /**
   * If not zero, the type of number that the data is made of, which is checked against the WGSL.
   */
  enum emc_scalar scalar;
  /**
   * What the launch does with host memory.
   */
  enum emc_role role;
  /**
   * For a texture.
   */
  struct emc_array array;
  /**
   * For a sampler. It is not kept.
   */
  const struct emc_sampler *sampler;
} emc_arg;

/**
 * A value for an `override` constant.
 */
typedef struct emc_constant {
  /**
   * Its name, or its `@id` in decimal.
   */
  const char *name;
  /**
   * Refused if the constant's type cannot hold it. A `bool` takes 0 or 1.
   */
  double value;
} emc_constant;

/**
 * A source that `#include "name"` finds.
 */
typedef struct emc_named_source {
  const char *name;
  /**
   * Its WGSL.
   */
  const char *source;
} emc_named_source;

/**
 * What to compile.
 */
typedef struct emc_kernel_desc {
  uintptr_t struct_size;
  /**
   * The WGSL, or NULL to read it from `path` or to give `spirv`.
   */
  const char *source;
  /**
   * NULL if the source has only one.
   */
  const char *entry_point;
  const struct emc_constant *constants;
  uintptr_t constant_count;
  /**
   * Fail a launch that indexes out of range or divides an integer by zero, as `EMCOMPUTE_CHECK=1`
   * does for every kernel.
   */
  bool checked;
  /**
   * What messages call the source. If NULL, that is its path, or "wgsl".
   */
  const char *name;
  /**
   * The WGSL's file. `#include "..."` looks beside it. If NULL, no file is read.
   */
  const char *path;
  /**
   * Sources that `#include "..."` finds by name.
   */
  const struct emc_named_source *includes;
  uintptr_t include_count;
  /**
   * A SPIR-V module, in place of `source`. A `path` that ends in ".spv" gives one too.
   */
  const void *spirv;
  /**
   * In bytes.
   */
  uintptr_t spirv_size;
} emc_kernel_desc;

/**
 * A grid and arguments.
 */
typedef struct emc_launch_desc {
  uintptr_t struct_size;
  enum emc_grid grid;
  /**
   * Zero runs nothing.
   */
  uint32_t x;
  /**
   * Zero means 1.
   */
  uint32_t y;
  /**
   * Zero means 1.
   */
  uint32_t z;
  struct emc_buffer indirect;
  uint64_t indirect_offset;
  const struct emc_arg *args;
  uintptr_t arg_count;
} emc_launch_desc;

/**
 * One entry point of a WGSL module, compiled for a device.
 */
typedef struct emc_kernel {
  uint64_t id;
} emc_kernel;

/**
 * A job as a whole.
 */
typedef struct emc_job_info {
  uintptr_t struct_size;
  /**
   * The items that `decode` or `cpu` has finished.
   */
  struct emc_span done;
  /**
   * The other items.
   */
  struct emc_span left;
  uintptr_t batch_count;
  /**
   * Why there was no device, or why one dropped out, a line each. It lasts as long as the report.
   */
  const char *device_errors;
  /**
   * The job's time in seconds.
   */
  double elapsed;
} emc_job_info;

/**
 * Takes one message, as UTF-8 that lasts until it returns. It may run on any thread, on several
 * at once. It may destroy handles and free memory; any other call that it makes is refused.
 */
typedef void (*emc_log_callback)(enum emc_log_level level, const char *message, void *user);

/**
 * A kernel, its grid and its device.
 */
typedef struct CKernel {
  /**
   * Workgroups along x. There is no limit of 65,535, and 0 on any axis runs nothing.
   */
  uint32_t x;
  /**
   * Workgroups along y.
   */
  uint32_t y;
  /**
   * Workgroups along z.
   */
  uint32_t z;
  /**
   * The WGSL source. Compiled kernels are cached by this text.
   */
  const char *code;
  /**
   * The entry point's name, or NULL if the source has only one.
   */
  const char *code_entry_point;
  /**
   * See set_kernel_default_config().
   */
  struct GPUComputingConfig config;
  /**
   * Not read.
   */
  uintptr_t index;
} CKernel;

/**
 * The memory for one binding.
 */
typedef struct DataBinder {
  /**
   * Its `@binding` in the WGSL.
   */
  uint32_t bind;
  /**
   * Its length in bytes: a whole number of the array's elements, or any length for an array of
   * scalars up to four bytes wide.
   */
  uintptr_t data_len;
  /**
   * The memory, at any alignment. It is written only if the kernel can write to the binding.
   */
  uint8_t *data;
} DataBinder;

/**
 * The bindings of one group.
 */
typedef struct GroupOfBinders {
  /**
   * Its `@group` in the WGSL.
   */
  uint32_t group;
  /**
   * Its bindings, in any order.
   */
  struct DataBinder *datas;
  /**
   * How many there are.
   */
  uintptr_t datas_len;
} GroupOfBinders;

/**
 * A kernel's interface. Its strings, like all in the reflection, last until the kernel's handle
 * is destroyed.
 */
typedef struct emc_kernel_info {
  uintptr_t struct_size;
  const char *entry_point;
  /**
   * Invocations per workgroup along x, y and z.
   */
  uint32_t workgroup_size[3];
  /**
   * How many bindings the WGSL declares. Those that the entry point uses come first.
   */
  uintptr_t binding_count;
} emc_kernel_info;

/**
 * A variable that a launch supplies.
 */
typedef struct emc_binding_info {
  uintptr_t struct_size;
  const char *name;
  /**
   * Its `@group`. Zero for an immediate, which is bound by name.
   */
  uint32_t group;
  /**
   * Its `@binding`. Zero for an immediate.
   */
  uint32_t binding;
  enum emc_binding_kind kind;
  /**
   * Whether the entry point refers to it. If not, a launch may leave it out.
   */
  bool used;
  /**
   * Whether the entry point can write to it.
   */
  bool written;
  /**
   * Its type, for emc_kernel_get_type().
   */
  uintptr_t type_index;
  /**
   * The fewest bytes that it takes.
   */
  uint32_t min_size;
  /**
   * The stride of the runtime-sized array that it is or ends with, or zero if it has none.
   */
  uint32_t array_stride;
  /**
   * The bytes before that array.
   */
  uint32_t array_offset;
  /**
   * For a texture, the shape of array that it takes.
   */
  enum emc_array_shape texture_shape;
  /**
   * For a texture, what reading it gives.
   */
  enum emc_sample_type sample_type;
  /**
   * For a storage texture, the format of array that it takes. Else `channels` is zero.
   */
  enum emc_channel channel;
  uint32_t channels;
  bool normalized;
  /**
   * False only for a `write` storage texture.
   */
  bool readable;
} emc_binding_info;

/**
 * A WGSL type with its memory layout.
 */
typedef struct emc_type_info {
  uintptr_t struct_size;
  /**
   * As WGSL spells it.
   */
  const char *name;
  enum emc_type_kind kind;
  /**
   * Its size in bytes, counting one element of a runtime-sized array.
   */
  uint32_t size;
  /**
   * The type of number in a scalar, vector or matrix.
   */
  enum emc_scalar scalar;
  uint32_t count;
  uint32_t rows;
  uint32_t stride;
  /**
   * The type of an array's elements.
   */
  uintptr_t element_type_index;
} emc_type_info;

/**
 * A member of a struct.
 */
typedef struct emc_member_info {
  uintptr_t struct_size;
  const char *name;
  /**
   * Bytes from the start of the struct.
   */
  uint32_t offset;
  uintptr_t type_index;
} emc_member_info;

/**
 * Launches, copies, fills and recordings of other work. Its steps count from 0 in the order they
 * were added.
 */
typedef struct emc_sequence {
  uint64_t id;
} emc_sequence;

/**
 * Lets CUDA use the memory of a buffer or a tensor, and keeps that alive.
 *
 * Meanwhile CUDA and the device see each other's work on the memory in the order of the calls, on
 * every stream of the GPU's primary context, with no waits on the host.
 */
typedef struct emc_cuda_mapping {
  uint64_t id;
} emc_cuda_mapping;

/**
 * Where the elements of an array lie in CUDA's memory.
 */
typedef struct emc_cuda_array_desc {
  uintptr_t struct_size;
  /**
   * The CUdeviceptr of the first element.
   */
  uint64_t address;
  /**
   * Use EMC_DTYPE_U8 for structs, with their bytes as the last axis.
   */
  enum emc_dtype dtype;
  /**
   * Refuses a kernel that writes to it.
   */
  bool read_only;
  const uintptr_t *shape;
  uintptr_t ndim;
  /**
   * The step along each axis, or NULL for C order.
   */
  const intptr_t *byte_strides;
} emc_cuda_array_desc;

/**
 * Describes a strided array in CUDA's memory, and does not keep that alive.
 *
 * Each use copies it on the GPU, in order with the work on every stream of the primary context.
 * The memory of an emc_cuda_mapping is used where it is.
 */
typedef struct emc_cuda_array {
  uint64_t id;
} emc_cuda_array;

/**
 * A buffer's memory, with what Vulkan or OpenGL asks for when it imports that.
 */
typedef struct emc_exported_memory {
  uintptr_t struct_size;
  /**
   * The size of the whole allocation, which is not a dedicated one.
   */
  uint64_t allocation_size;
  /**
   * Where the buffer starts in the allocation.
   */
  uint64_t offset;
  /**
   * An opaque file descriptor. Close it, unless an import has taken it over.
   */
  int fd;
  /**
   * Vulkan's index of the allocation's type of memory.
   */
  uint32_t memory_type_index;
  /**
   * The importer must have the same GPU.
   */
  uint8_t device_uuid[16];
  /**
   * The importer must have the same driver.
   */
  uint8_t driver_uuid[16];
} emc_exported_memory;

/**
 * WGSL that has been joined with the files that it includes.
 */
typedef struct emc_source {
  uint64_t id;
} emc_source;

/**
 * What a source holds.
 */
typedef struct emc_source_info {
  uintptr_t struct_size;
  /**
   * WGSL that needs no file, for any call that takes WGSL. Messages about it still name the files
   * and their lines. It lasts as long as the source.
   */
  const char *text;
  /**
   * How many files went into it.
   */
  uintptr_t file_count;
} emc_source_info;

/**
 * A description of a tensor.
 */
typedef struct emc_tensor_info {
  uintptr_t struct_size;
  enum emc_dtype dtype;
  /**
   * Whether its elements follow each other in C order.
   */
  bool contiguous;
  /**
   * The number of elements.
   */
  uintptr_t size;
  /**
   * The number of axes, which is at most 32.
   */
  uintptr_t ndim;
  uintptr_t shape[32];
  /**
   * The steps along the axes, in elements.
   */
  intptr_t strides[32];
} emc_tensor_info;

/**
 * A number with no type of its own, like one of Python's. Beside a tensor it takes that tensor's
 * type, unless it is of a higher kind, as a float is beside integers.
 */
typedef struct emc_number {
  enum emc_number_kind kind;
  double real;
  double imag;
  int64_t integer;
} emc_number;

/**
 * A tensor or, where that is zero, a number: `{x}`, or `{.number.real = 0.5}`.
 */
typedef struct emc_operand {
  struct emc_tensor tensor;
  struct emc_number number;
} emc_operand;

/**
 * The options of a reduction.
 */
typedef struct emc_reduce_desc {
  uintptr_t struct_size;
  /**
   * The axes to reduce, or NULL for all.
   */
  const intptr_t *axes;
  uintptr_t axis_count;
  /**
   * Keep those axes, with a size of 1.
   */
  bool keep_dims;
  /**
   * The type to compute in and to give, or zero for NumPy's choice.
   */
  enum emc_dtype dtype;
  /**
   * What a variance takes from the count before it divides: 1 for that of a sample.
   */
  double correction;
} emc_reduce_desc;

/**
 * One axis of a histogram's grid.
 */
typedef struct emc_histogram_axis {
  /**
   * Each point's coordinate along it.
   */
  struct emc_tensor values;
  /**
   * The edges of its bins, in rising order. A bin holds its lower edge, and the last holds both.
   */
  const double *edges;
  /**
   * One more than the number of bins.
   */
  uintptr_t edge_count;
} emc_histogram_axis;

/**
 * One item of an index. A negative position counts from the end.
 */
typedef struct emc_index {
  enum emc_index_kind kind;
  intptr_t start;
  intptr_t stop;
  /**
   * Zero means 1.
   */
  intptr_t step;
  struct emc_tensor tensor;
  /**
   * In C order, with the `ndim` sizes in `shape`.
   */
  const int64_t *integers;
  const uintptr_t *shape;
  uintptr_t ndim;
} emc_index;

/**
 * One or more matrices of one shape in the caller's memory.
 */
typedef struct emc_matrices {
  /**
   * The first element, at any alignment.
   */
  const void *data;
  uintptr_t rows;
  uintptr_t columns;
  /**
   * Whether the elements of a column are neighbours, and not those of a row. To pass a
   * transpose, set this and swap `rows` and `columns`.
   */
  bool column_major;
  /**
   * The elements from one row to the next, or from one column if `column_major`. Zero means
   * that there is no gap.
   */
  uintptr_t pitch;
  /**
   * How many matrices follow each other at that pitch. Zero means one.
   */
  uintptr_t count;
} emc_matrices;

/**
 * Picks a sequence of random numbers, from Philox4x32-10. Give each tensor its own stream.
 */
typedef struct emc_random_key {
  /**
   * The same seed and stream give the same numbers.
   */
  uint64_t seed;
  /**
   * The streams of a seed do not overlap.
   */
  uint64_t stream;
} emc_random_key;

/**
 * How to scan a tensor.
 */
typedef struct emc_scan_desc {
  uintptr_t struct_size;
  /**
   * If not zero, the elements are converted to this first. Otherwise a sum or a product of bools
   * or integers has the device's widest integer type.
   */
  enum emc_dtype dtype;
  /**
   * The axis gains a first element: 0 for a sum, 1 for a product, and the type's highest or
   * lowest value for a minimum or a maximum.
   */
  bool include_initial;
} emc_scan_desc;

/**
 * The options of a Fourier transform.
 */
typedef struct emc_fft_desc {
  uintptr_t struct_size;
  /**
   * The axes to transform. NULL stands for the last `axis_count`, or for all if that is zero.
   */
  const intptr_t *axes;
  /**
   * The transform's length along each, to which the input is cut, or padded with zeros. NULL
   * stands for the input's own, but 2 * (m - 1) where m complex numbers become real ones.
   */
  const uintptr_t *lengths;
  /**
   * How many axes there are.
   */
  uintptr_t axis_count;
  enum emc_fft_norm norm;
} emc_fft_desc;











#ifdef __cplusplus
extern "C" {
#endif // __cplusplus

/**
 * Makes an array of zeros.
 */
enum emc_status emc_array_create(struct emc_device device,
                                 const struct emc_array_desc *desc,
                                 struct emc_array *array);

/**
 * Gives up the handle. Work that is under way still completes.
 */
enum emc_status emc_array_destroy(struct emc_array array);

/**
 * Describes an array. Set `info->struct_size` first.
 */
enum emc_status emc_array_get_info(struct emc_array array, struct emc_array_info *info);

/**
 * Copies `data` into a region.
 */
enum emc_status emc_array_write(struct emc_array array,
                                const struct emc_region *region,
                                const void *data,
                                uintptr_t size,
                                uint64_t row_pitch);

/**
 * Copies a region to `data`, once earlier work is done. The gaps between rows are left alone.
 */
enum emc_status emc_array_read(struct emc_array array,
                               const struct emc_region *region,
                               void *data,
                               uintptr_t size,
                               uint64_t row_pitch);

/**
 * Like emc_array_write(), but returns at once. `data` must stay valid and unchanged until the
 * event has finished.
 */
enum emc_status emc_array_write_async(struct emc_array array,
                                      const struct emc_region *region,
                                      const void *data,
                                      uintptr_t size,
                                      uint64_t row_pitch,
                                      struct emc_event *event);

/**
 * Like emc_array_read(), but returns at once. `data` must stay valid, and must not be used, until
 * the event has finished.
 */
enum emc_status emc_array_read_async(struct emc_array array,
                                     const struct emc_region *region,
                                     void *data,
                                     uintptr_t size,
                                     uint64_t row_pitch,
                                     struct emc_event *event);

/**
 * Copies `size` bytes at `offset` in a buffer into a region. Returns at once.
 */
enum emc_status emc_array_copy_from_buffer(struct emc_array array,
                                           const struct emc_region *region,
                                           struct emc_buffer buffer,
                                           uint64_t offset,
                                           uint64_t size,
                                           uint64_t row_pitch);

/**
 * Copies a region to `size` bytes at `offset` in a buffer. Returns at once.
 */
enum emc_status emc_array_copy_to_buffer(struct emc_array array,
                                         const struct emc_region *region,
                                         struct emc_buffer buffer,
                                         uint64_t offset,
                                         uint64_t size,
                                         uint64_t row_pitch);

/**
 * Copies the bytes of one region to another with the same extent and size of element. They may
 * overlap. Returns at once.
 */
enum emc_status emc_array_copy(struct emc_array target,
                               const struct emc_region *target_region,
                               struct emc_array source,
                               const struct emc_region *source_region);

/**
 * Sets every element of a region to `value`, which has the size of one. Returns at once.
 */
enum emc_status emc_array_fill(struct emc_array array,
                               const struct emc_region *region,
                               const void *value,
                               uintptr_t value_size);

/**
 * Makes a buffer that holds a copy of `size` bytes of `data`, or zeros if that is NULL.
 */
enum emc_status emc_buffer_create(struct emc_device device,
                                  const void *data,
                                  uint64_t size,
                                  struct emc_buffer *buffer);

/**
 * Makes a new buffer that holds a copy of this one.
 */
enum emc_status emc_buffer_clone(struct emc_buffer buffer, struct emc_buffer *clone);

/**
 * Gives up the handle. Work that is under way still completes.
 */
enum emc_status emc_buffer_destroy(struct emc_buffer buffer);

/**
 * Gives a buffer's size.
 */
enum emc_status emc_buffer_get_size(struct emc_buffer buffer, uint64_t *size);

/**
 * Copies `size` bytes from `data` into the buffer at `offset`.
 */
enum emc_status emc_buffer_write(struct emc_buffer buffer,
                                 uint64_t offset,
                                 const void *data,
                                 uintptr_t size);

/**
 * Copies `size` bytes at `offset` in the buffer to `data`, once earlier work is done.
 */
enum emc_status emc_buffer_read(struct emc_buffer buffer,
                                uint64_t offset,
                                void *data,
                                uintptr_t size);

/**
 * Like emc_buffer_write(), but returns at once. `data` must stay valid and unchanged until the
 * event has finished.
 */
enum emc_status emc_buffer_write_async(struct emc_buffer buffer,
                                       uint64_t offset,
                                       const void *data,
                                       uintptr_t size,
                                       struct emc_event *event);

/**
 * Like emc_buffer_read(), but returns at once. `data` must stay valid, and must not be used,
 * until the event has finished.
 */
enum emc_status emc_buffer_read_async(struct emc_buffer buffer,
                                      uint64_t offset,
                                      void *data,
                                      uintptr_t size,
                                      struct emc_event *event);

/**
 * Repeats a value of 1 to 4096 bytes over `size` bytes at `offset`, which must be a whole number
 * of values. Returns at once.
 */
enum emc_status emc_buffer_fill(struct emc_buffer buffer,
                                uint64_t offset,
                                uint64_t size,
                                const void *value,
                                uintptr_t value_size);

/**
 * Copies `size` bytes between buffers of one device. The ranges may overlap. Returns at once.
 */
enum emc_status emc_buffer_copy(struct emc_buffer target,
                                uint64_t target_offset,
                                struct emc_buffer source,
                                uint64_t source_offset,
                                uint64_t size);

/**
 * Checks a chain's inputs and steps, and gives the type of `x` after the last. Opens no device,
 * and does not look at the ending. A bool or a narrow integer is given as i32 or u32.
 */
enum emc_status emc_chain_get_type(const struct emc_chain_desc *desc, enum emc_scalar *type);

/**
 * Runs a chain, and returns when its results are in host memory. With results on the device it may
 * return before the device is done, as a launch does.
 *
 * `keys` is NULL, except to get the sorted elements too from a sort with `values`. If no device
 * can be opened, the results go to the host, and every expression has a CPU function, then those
 * run instead, on the calling thread. The WGSL is checked either way.
 */
enum emc_status emc_chain_run(const struct emc_chain_desc *desc,
                              struct emc_chain_output *results,
                              struct emc_chain_output *keys);

/**
 * Checks a chain with its ending, and describes its results. Opens no device, and does not read
 * the initial value. Set `info->struct_size` first.
 */
enum emc_status emc_chain_get_info(const struct emc_chain_desc *desc, struct emc_chain_info *info);

/**
 * Describes a member of the vector or the struct that a reduction gives. Set `member->struct_size` first.
 */
enum emc_status emc_chain_get_member(const struct emc_chain_desc *desc,
                                     uint32_t index,
                                     struct emc_chain_member *member);

/**
 * Sends what kernels print with `debugPrintf` to `callback`, for the whole process. NULL restores
 * the default, which is standard error.
 *
 * A kernel's lines arrive at the latest when a call that waits for it returns. The earlier
 * callback is not called once this has returned.
 */
enum emc_status emc_set_print_callback(emc_print_callback callback, void *user);

/**
 * Like emc_event_create(), and also reads the device's clock at that point.
 */
enum emc_status emc_event_create_timed(struct emc_device device, struct emc_event *event);

/**
 * Waits for two timed events of one device, and gives the time between them by its clock.
 */
enum emc_status emc_event_elapsed(struct emc_event start,
                                  struct emc_event end,
                                  uint64_t *nanoseconds);

/**
 * Starts a slice of this thread's track in the profile, for work of the caller's own on the host.
 *
 * The slice is called `host NAME`, and lasts until emc_profile_end(). Slices may nest.
 */
enum emc_status emc_profile_begin(const char *name);

/**
 * Ends the slice that this thread began last.
 */
enum emc_status emc_profile_end(void);

/**
 * Counts the devices that can run kernels. A GPU counts once for each backend that reaches it.
 */
enum emc_status emc_device_count(uintptr_t *count);

/**
 * Describes the device at `index` without opening it. Set `info->struct_size` first.
 */
enum emc_status emc_device_describe(uintptr_t index, struct emc_device_info *info);

/**
 * Opens a device that is not shared with any other caller. `desc` may be NULL.
 */
enum emc_status emc_device_create(const struct emc_device_desc *desc, struct emc_device *device);

/**
 * Gives up the handle. The device closes, after its work, when its last object is gone.
 */
enum emc_status emc_device_destroy(struct emc_device device);

/**
 * Describes a device as it was opened. Set `info->struct_size` first.
 */
enum emc_status emc_device_get_info(struct emc_device device, struct emc_device_info *info);

/**
 * Gives the memory that a device holds now.
 */
enum emc_status emc_device_get_memory_use(struct emc_device device, struct emc_memory_use *memory);

/**
 * Gives how many kernels a device has launched and compiled so far.
 */
enum emc_status emc_device_get_kernel_counts(struct emc_device device,
                                             struct emc_kernel_counts *counts);

/**
 * Waits for all work on a device so far.
 */
enum emc_status emc_device_wait(struct emc_device device);

/**
 * Gives back the memory and compiled kernels that every device keeps for reuse.
 */
enum emc_status emc_trim(void);

/**
 * Sets a callback that the calling thread's long calls ask about every 20 ms. NULL removes it.
 *
 * When it returns true the call ends with EMC_STATUS_INTERRUPTED, or EMC_STATUS_PARTIAL_WRITE,
 * and touches the caller's memory no more. Work that the device has begun still runs. A call
 * that has the device working in pinned memory first waits for that work.
 */
enum emc_status emc_set_interrupt_callback(emc_interrupt_callback callback, void *user);

/**
 * Makes an event that finishes when all work on the device so far has.
 */
enum emc_status emc_event_create(struct emc_device device, struct emc_event *event);

/**
 * Gives up the handle. If the work uses host memory, this first waits until it is done with it. A
 * failure that was not reported goes to the next call that waits for the device.
 *
 * An interrupt, print or log callback cannot wait, so there such a call is refused.
 */
enum emc_status emc_event_destroy(struct emc_event event);

/**
 * Sets `*uses` to whether the work may still read or write the host memory that it was given. This neither waits
 * nor reports a failure, so it tells when an event that nobody waits for can be destroyed at no cost.
 */
enum emc_status emc_event_uses_memory(struct emc_event event,
                                      bool *uses);

/**
 * Sets `*done` without waiting, or returns the failure of work that is done.
 */
enum emc_status emc_event_poll(struct emc_event event, bool *done);

/**
 * Waits at most `timeout_ns` nanoseconds, or for ever if that is negative, and returns the work's
 * status. After EMC_STATUS_TIMEOUT or EMC_STATUS_INTERRUPTED the work is still going on.
 */
enum emc_status emc_event_wait(struct emc_event event, int64_t timeout_ns);

/**
 * Allocates `size` zeroed bytes of pinned memory, aligned to a page.
 *
 * compute(), launches, reads and writes recognise any pointer into it, on every device, and let
 * the GPU reach it without a copy. A device pins it on first use; one that cannot, copies as usual.
 */
enum emc_status emc_host_alloc(uintptr_t size, void **memory);

/**
 * Frees memory from emc_host_alloc(), once no device uses it. NULL does nothing.
 */
enum emc_status emc_host_free(void *memory);

/**
 * Pins the caller's own memory, so that it acts like that of emc_host_alloc().
 *
 * It must not overlap other pinned memory, and must not be freed or unmapped before
 * emc_host_unregister(). Pinning is slower than one copy, so it pays only for memory that is reused.
 */
enum emc_status emc_host_register(void *memory,
                                  uintptr_t size);

/**
 * Undoes emc_host_register(), and returns once no device uses the memory. NULL does nothing.
 *
 * An interrupt, print or log callback cannot wait. There the call is refused while work uses the
 * memory, which stays registered.
 */
enum emc_status emc_host_unregister(void *memory);

/**
 * Runs every item of a job. On failure the message, like the report, says which items are done.
 *
 * `report` may be NULL. If not, destroy what is stored there whatever the status: it is a zero
 * handle only if the descriptor itself was refused.
 */
enum emc_status emc_job_run(const struct emc_job_desc *desc, struct emc_job_report *report);

/**
 * Binds `arg->size` zeroed bytes of staging memory, aligned to 16, for `encode` to fill before it
 * returns. That saves the copy that emc_batch_launch() makes.
 *
 * `arg` has no memory of its own. Its role is INPUT, or AUTO to have it read back if written.
 */
enum emc_status emc_batch_stage(struct emc_batch batch, const struct emc_arg *arg, void **memory);

/**
 * Gives a batch its WGSL, its grid and the bindings that are not staged. Call it once.
 *
 * Each device compiles a source once. Host arguments are copied now, and never written: `decode`
 * gets the results, of those with the role AUTO too. An output or scratch has only a size. A
 * buffer must be on the batch's device, and the kernel may only read it.
 */
enum emc_status emc_batch_launch(struct emc_batch batch,
                                 const struct emc_kernel_desc *source,
                                 const struct emc_launch_desc *desc);

/**
 * Like emc_batch_launch(), with the source of a kernel from any device.
 */
enum emc_status emc_batch_launch_kernel(struct emc_batch batch,
                                        struct emc_kernel kernel,
                                        const struct emc_launch_desc *desc);

/**
 * Describes the job as a whole. Set `info->struct_size` first.
 */
enum emc_status emc_job_report_get_info(struct emc_job_report report, struct emc_job_info *info);

/**
 * Describes one of the batches, which are in order and have no gaps. Set `info->struct_size` first.
 */
enum emc_status emc_job_report_get_batch(struct emc_job_report report,
                                         uintptr_t index,
                                         struct emc_batch_info *info);

/**
 * Gives up the handle, and its strings.
 */
enum emc_status emc_job_report_destroy(struct emc_job_report report);

/**
 * Compiles a kernel. An error in the WGSL is reported with its file, line and column.
 */
enum emc_status emc_kernel_create(struct emc_device device,
                                  const struct emc_kernel_desc *desc,
                                  struct emc_kernel *kernel);

/**
 * Gives up the handle, and the strings of its reflection. Work that is under way still completes.
 */
enum emc_status emc_kernel_destroy(struct emc_kernel kernel);

/**
 * Runs a kernel. Its arguments follow the rules of compute(), and may mix host memory and buffers.
 *
 * If it has buffers, and its host arguments are all read-only and at most 4 KiB each, they are
 * copied and the call returns at once. Otherwise it returns when the results are in host memory.
 */
enum emc_status emc_kernel_launch(struct emc_kernel kernel, const struct emc_launch_desc *desc);

/**
 * Like emc_kernel_launch(), but always returns at once.
 *
 * The arguments' host memory must stay valid until the event has finished. Until then the caller
 * must not write to it, nor read what the kernel writes. The descriptor, its list and the names
 * are not kept.
 */
enum emc_status emc_kernel_launch_async(struct emc_kernel kernel,
                                        const struct emc_launch_desc *desc,
                                        struct emc_event *event);

/**
 * Sends messages of `level` and above to `callback`, for the whole process.
 *
 * NULL restores the default: silence, or standard error if `EMCOMPUTE_LOG` is `error`, `warn`,
 * `info` or `debug`. The earlier callback is not called once this has returned.
 */
enum emc_status emc_set_log_callback(emc_log_callback callback,
                                     enum emc_log_level level,
                                     void *user);

/**
 * Sets `kernel->config` to `all`, `HighPerformance`, `default_speed` and `prefer_performance`.
 *
 * Leaves the other fields alone, opens no device, and does nothing if `kernel` is NULL.
 */
void set_kernel_default_config(struct CKernel *kernel);

/**
 * Runs a kernel over the memory in `len` groups, and returns when the results are in that memory.
 *
 * Every binding that the entry point uses must be given once; others that the WGSL declares may
 * be. Bindings that the kernel writes must not overlap each other. An input that overlaps an
 * output is read as it was before the call.
 *
 * Returns 0, or an emc_status that emc_last_error() explains.
 */
int32_t compute(struct CKernel kernel, struct GroupOfBinders *groups, uintptr_t len);

/**
 * Describes a kernel. Set `info->struct_size` first.
 */
enum emc_status emc_kernel_get_info(struct emc_kernel kernel, struct emc_kernel_info *info);

/**
 * Describes one of a kernel's bindings. Set `info->struct_size` first.
 */
enum emc_status emc_kernel_get_binding(struct emc_kernel kernel,
                                       uintptr_t index,
                                       struct emc_binding_info *info);

/**
 * Describes a type that a binding, an array or a member names. Set `info->struct_size` first.
 */
enum emc_status emc_kernel_get_type(struct emc_kernel kernel,
                                    uintptr_t type_index,
                                    struct emc_type_info *info);

/**
 * Describes one member of a struct type. Set `info->struct_size` first.
 */
enum emc_status emc_kernel_get_member(struct emc_kernel kernel,
                                      uintptr_t type_index,
                                      uintptr_t index,
                                      struct emc_member_info *info);

/**
 * Whether data of the type `given` passes the check of an emc_arg's `scalar`, where the WGSL has
 * `wanted`. It is for bindings of other languages, which refuse data in their own words.
 */
bool emc_scalar_stands_for(enum emc_scalar given, enum emc_scalar wanted);

/**
 * Makes an empty sequence.
 */
enum emc_status emc_sequence_create(struct emc_device device, struct emc_sequence *sequence);

/**
 * Gives up the handle. Runs that are under way still complete, and a recording that this thread
 * has open in it is cancelled.
 */
enum emc_status emc_sequence_destroy(struct emc_sequence sequence);

/**
 * Checks a launch and adds it. Its host arguments are parameters: read-only, at most 4 KiB each,
 * and copied now.
 */
enum emc_status emc_sequence_add_launch(struct emc_sequence sequence,
                                        struct emc_kernel kernel,
                                        const struct emc_launch_desc *desc);

/**
 * Adds a copy, as emc_buffer_copy() makes.
 */
enum emc_status emc_sequence_add_copy(struct emc_sequence sequence,
                                      struct emc_buffer target,
                                      uint64_t target_offset,
                                      struct emc_buffer source,
                                      uint64_t source_offset,
                                      uint64_t size);

/**
 * Adds a fill, as emc_buffer_fill() makes.
 */
enum emc_status emc_sequence_add_fill(struct emc_sequence sequence,
                                      struct emc_buffer buffer,
                                      uint64_t offset,
                                      uint64_t size,
                                      const void *value,
                                      uintptr_t value_size);

/**
 * From now on this thread's work on the sequence's device is kept and not run: launches, copies,
 * fills, chains and operations on tensors.
 *
 * A call that would wait, read results or take more than 4 KiB of host memory is refused, and the
 * recording goes on. Buffers and tensors that are made meanwhile have values once it has run.
 */
enum emc_status emc_sequence_begin_recording(struct emc_sequence sequence);

/**
 * Adds what this thread has recorded as one step. Its tensors that still have handles are computed
 * by each run, so destroy the others first. If that fails, the recording is cancelled.
 */
enum emc_status emc_sequence_end_recording(struct emc_sequence sequence);

/**
 * Drops what this thread has recorded for the sequence, if anything. The buffers and tensors that
 * were made meanwhile never get values.
 */
enum emc_status emc_sequence_cancel_recording(struct emc_sequence sequence);

/**
 * Gives a parameter a new value of the same size for later runs: in the launch at `step`, or in
 * every launch that has it if `step` is negative. `parameter` names it and points to the value.
 * Launches within a recording keep their values.
 */
enum emc_status emc_sequence_set_parameter(struct emc_sequence sequence,
                                           int64_t step,
                                           const struct emc_arg *parameter);

/**
 * Runs the sequence `times` over. Like a launch on buffers, this waits only while the device's
 * queue is full.
 */
enum emc_status emc_sequence_run(struct emc_sequence sequence, uint64_t times);

/**
 * Gives CUDA's number for the device's GPU, or fails if the two cannot share memory.
 *
 * This and the other functions that name CUDA load its driver. Nothing else does.
 */
enum emc_status emc_device_get_cuda_ordinal(struct emc_device device, uint32_t *ordinal);

/**
 * Lets CUDA use a buffer's memory, with no copy.
 */
enum emc_status emc_buffer_map_to_cuda(struct emc_buffer buffer, struct emc_cuda_mapping *mapping);

/**
 * Lets CUDA use a tensor's memory, with no copy. emc_tensor_get_info() has the strides.
 *
 * CUDA may then write at any time, so each operation that reads the memory runs at once, and is
 * not fused.
 */
enum emc_status emc_tensor_map_to_cuda(struct emc_tensor tensor, struct emc_cuda_mapping *mapping);

/**
 * Gives the CUdeviceptr of the buffer's first byte, or of the tensor's first element.
 */
enum emc_status emc_cuda_mapping_get_address(struct emc_cuda_mapping mapping, uint64_t *address);

/**
 * Ends CUDA's use of the address. Work that it has been given still completes.
 */
enum emc_status emc_cuda_mapping_destroy(struct emc_cuda_mapping mapping);

/**
 * Describes an array that CUDA has allocated on the device's GPU.
 */
enum emc_status emc_cuda_array_create(struct emc_device device,
                                      const struct emc_cuda_array_desc *desc,
                                      struct emc_cuda_array *array);

/**
 * Gives up the handle. Work that is under way still completes.
 */
enum emc_status emc_cuda_array_destroy(struct emc_cuda_array array);

/**
 * Gives what goes in `emc_arg.buffer` to pass a CUDA array to a kernel, for reading or writing. The
 * rules are those of emc_tensor_as_argument().
 */
struct emc_buffer emc_cuda_array_as_argument(struct emc_cuda_array array);

/**
 * Says whether the array is memory of an emc_cuda_mapping, which takes no copy.
 */
enum emc_status emc_cuda_array_is_mapped(struct emc_cuda_array array, bool *is_mapped);

/**
 * Makes a tensor with the array's present elements. It shares the memory only if that is mapped.
 */
enum emc_status emc_cuda_array_to_tensor(struct emc_cuda_array array, struct emc_tensor *result);

/**
 * Gives a buffer's memory to a Vulkan or OpenGL renderer on the same GPU. This needs Vulkan on
 * Linux. Set `memory->struct_size` first.
 *
 * The memory lasts as long as either side has it. The two take turns through the host: wait for
 * the device or an event before the renderer uses it, and for the renderer before a launch does.
 * The first export moves the contents, and so fails while CUDA has them.
 */
enum emc_status emc_buffer_export(struct emc_buffer buffer, struct emc_exported_memory *memory);

/**
 * Reads the WGSL that a descriptor gives, and all that it includes. Needs no device, and compiles
 * nothing.
 */
enum emc_status emc_source_create(const struct emc_kernel_desc *desc, struct emc_source *source);

/**
 * Gives up the handle, and the strings that came from it.
 */
enum emc_status emc_source_destroy(struct emc_source source);

/**
 * Fills `info`, whose `struct_size` is set.
 */
enum emc_status emc_source_get_info(struct emc_source source, struct emc_source_info *info);

/**
 * The absolute path of one of the files, for a build system to watch. It lasts as long as the source.
 */
enum emc_status emc_source_get_file(struct emc_source source,
                                    uintptr_t index,
                                    const char **path);

/**
 * A header for C11 and C++ that declares the source's structs, with their padding, and asserts their
 * layouts. It lasts as long as the source. Needs no device.
 */
enum emc_status emc_source_get_structs(struct emc_source source,
                                       const char **header);

/**
 * The cause of this thread's last failed call, as UTF-8, or "" if none has failed.
 *
 * Never NULL. The library owns the text, which lasts until this thread's next failure. A
 * successful call does not clear it.
 */
const char *emc_last_error(void);

/**
 * The library's version, such as "7.1.0". The text lasts for ever.
 */
const char *emc_version(void);

/**
 * Gives up the handle. Views of the tensor, and results made from it, go on working.
 */
enum emc_status emc_tensor_destroy(struct emc_tensor tensor);

/**
 * Describes a tensor, and runs nothing. Set `info->struct_size` first.
 */
enum emc_status emc_tensor_get_info(struct emc_tensor tensor, struct emc_tensor_info *info);

/**
 * Says whether a write to one tensor may change the other.
 */
enum emc_status emc_tensor_shares_memory(struct emc_tensor tensor,
                                         struct emc_tensor other,
                                         bool *shares);

/**
 * Starts the work that some tensors still need, and does not wait. No result depends on this call.
 */
enum emc_status emc_tensor_evaluate(const struct emc_tensor *tensors, uintptr_t count);

/**
 * Waits for a tensor's elements, and copies them to `data` in C order. `size` is their size in bytes.
 */
enum emc_status emc_tensor_read(struct emc_tensor tensor,
                                void *data,
                                uintptr_t size);

/**
 * Makes a buffer that shares the memory of a contiguous tensor.
 */
enum emc_status emc_tensor_to_buffer(struct emc_tensor tensor, struct emc_buffer *buffer);

/**
 * Gives what goes in `emc_arg.buffer` to pass a tensor to a kernel, for reading or writing.
 *
 * The kernel sees the elements in C order, whatever the strides. `offset` and `size` stay zero.
 * The result is no new handle: it lasts as long as `tensor`, and is good for nothing else.
 */
struct emc_buffer emc_tensor_as_argument(struct emc_tensor tensor);

/**
 * Gives an operation's name, such as "floor_divide". The text lasts for ever.
 */
enum emc_status emc_op_get_name(enum emc_op op, const char **name);

/**
 * Applies an operation to each element of the operands, which are broadcast to one shape.
 *
 * At least one of them must be a tensor.
 */
enum emc_status emc_tensor_apply(enum emc_op op,
                                 const struct emc_operand *operands,
                                 uintptr_t count,
                                 struct emc_tensor *result);

/**
 * Makes a copy with the elements converted to another type.
 */
enum emc_status emc_tensor_astype(struct emc_tensor tensor,
                                  enum emc_dtype dtype,
                                  struct emc_tensor *result);

/**
 * Makes a copy, in C order.
 */
enum emc_status emc_tensor_copy(struct emc_tensor tensor, struct emc_tensor *result);

/**
 * Overwrites a tensor's elements with `value`, which is broadcast and converted.
 *
 * Where the two overlap, the old elements are read.
 */
enum emc_status emc_tensor_assign(struct emc_tensor tensor, const struct emc_operand *value);

/**
 * Like emc_tensor_apply(), but overwrites `tensor` with the result, as `+=` does.
 *
 * The result is converted, unless that would lower its kind, as from floats to integers.
 */
enum emc_status emc_tensor_assign_result(struct emc_tensor tensor,
                                         enum emc_op op,
                                         const struct emc_operand *operands,
                                         uintptr_t count);

/**
 * Reduces a tensor along some axes. `desc` may be NULL.
 */
enum emc_status emc_tensor_reduce(struct emc_tensor tensor,
                                  enum emc_reduction reduction,
                                  const struct emc_reduce_desc *desc,
                                  struct emc_tensor *result);

/**
 * Gives the type in which a device combines some operands.
 *
 * For a number alone, that is the device's default for its kind.
 */
enum emc_status emc_device_get_result_type(struct emc_device device,
                                           const struct emc_operand *operands,
                                           uintptr_t count,
                                           enum emc_dtype *dtype);

/**
 * Counts how often each number occurs in a tensor of integers or, if `weights` is not zero, sums its weights.
 *
 * The call waits for the device, to find the largest number. The result has at least `min_length` elements.
 */
enum emc_status emc_tensor_bincount(struct emc_tensor tensor,
                                    struct emc_tensor weights,
                                    uintptr_t min_length,
                                    struct emc_tensor *result);

/**
 * Counts the points in each bin of a grid or, if `weights` is not zero, sums their weights.
 */
enum emc_status emc_tensor_histogram(const struct emc_histogram_axis *axes,
                                     uintptr_t count,
                                     struct emc_tensor weights,
                                     struct emc_tensor *result);

/**
 * Makes a tensor that holds a copy of the `size` bytes of `data`, which are its elements in C order.
 */
enum emc_status emc_tensor_create(struct emc_device device,
                                  enum emc_dtype dtype,
                                  const uintptr_t *shape,
                                  uintptr_t ndim,
                                  const void *data,
                                  uintptr_t size,
                                  struct emc_tensor *result);

/**
 * Makes a tensor that shares a buffer's memory, such as one member of each of its structs.
 *
 * Its first element is `offset` bytes into the buffer. `byte_strides` has the step along each
 * axis, or is NULL for C order.
 */
enum emc_status emc_tensor_from_buffer(struct emc_buffer buffer,
                                       enum emc_dtype dtype,
                                       const uintptr_t *shape,
                                       uintptr_t ndim,
                                       const intptr_t *byte_strides,
                                       uint64_t offset,
                                       struct emc_tensor *result);

/**
 * Makes a tensor whose elements are all `value`.
 */
enum emc_status emc_tensor_full(struct emc_device device,
                                enum emc_dtype dtype,
                                const uintptr_t *shape,
                                uintptr_t ndim,
                                const struct emc_number *value,
                                struct emc_tensor *result);

/**
 * Makes a tensor of the `count` numbers `start`, `start + step`, `start + 2 * step` and so on.
 */
enum emc_status emc_tensor_arange(struct emc_device device,
                                  enum emc_dtype dtype,
                                  uintptr_t count,
                                  const struct emc_number *start,
                                  const struct emc_number *step,
                                  struct emc_tensor *result);

/**
 * Gives what NumPy's `tensor[index]` does: a view, or a copy if the index holds an array.
 *
 * A mask waits for the device. If a position in a tensor is out of bounds, every read of the result,
 * or of what is computed from it, fails with EMC_STATUS_OUT_OF_RANGE.
 */
enum emc_status emc_tensor_index(struct emc_tensor tensor,
                                 const struct emc_index *index,
                                 uintptr_t count,
                                 struct emc_tensor *result);

/**
 * Does NumPy's `tensor[index] = value`. Where a position is repeated, its last value stays.
 *
 * A write whose position in a tensor is out of bounds is dropped. The next read of `tensor`, or
 * else the next wait, then fails once with EMC_STATUS_OUT_OF_RANGE.
 */
enum emc_status emc_tensor_set(struct emc_tensor tensor,
                               const struct emc_index *index,
                               uintptr_t count,
                               const struct emc_operand *value);

/**
 * Like emc_tensor_set(), but combines each value with its element, as NumPy's `add.at` does.
 *
 * `op` is EMC_OP_ADD, EMC_OP_SUBTRACT, EMC_OP_MAXIMUM or EMC_OP_MINIMUM.
 */
enum emc_status emc_tensor_scatter(struct emc_tensor tensor,
                                   const struct emc_index *index,
                                   uintptr_t count,
                                   enum emc_op op,
                                   const struct emc_operand *value);

/**
 * Takes from each line along an axis the elements at that line's `indices`.
 */
enum emc_status emc_tensor_take_along_axis(struct emc_tensor tensor,
                                           struct emc_tensor indices,
                                           intptr_t axis,
                                           struct emc_tensor *result);

/**
 * Sets the elements that emc_tensor_take_along_axis() gives.
 */
enum emc_status emc_tensor_put_along_axis(struct emc_tensor tensor,
                                          struct emc_tensor indices,
                                          intptr_t axis,
                                          const struct emc_operand *value);

/**
 * Waits for the device, and gives the indices of the elements that are not zero.
 *
 * `results` has room for a tensor for each axis.
 */
enum emc_status emc_tensor_nonzero(struct emc_tensor tensor, struct emc_tensor *results);

/**
 * Turns C-order indices into `ndim` tensors of indices, one for each axis of `shape`.
 *
 * The call waits for the device, to check them.
 */
enum emc_status emc_tensor_unravel_index(struct emc_tensor indices,
                                         const uintptr_t *shape,
                                         uintptr_t ndim,
                                         struct emc_tensor *results);

/**
 * Joins tensors along an axis that they have. Their other axes are equal, and their types are promoted.
 */
enum emc_status emc_tensor_concatenate(const struct emc_tensor *tensors,
                                       uintptr_t count,
                                       intptr_t axis,
                                       struct emc_tensor *result);

/**
 * Joins tensors of one shape along a new axis.
 */
enum emc_status emc_tensor_stack(const struct emc_tensor *tensors,
                                 uintptr_t count,
                                 intptr_t axis,
                                 struct emc_tensor *result);

/**
 * Moves the elements along `axes[i]` by `shifts[i]`. Those that pass one end come back at the other.
 */
enum emc_status emc_tensor_roll(struct emc_tensor tensor,
                                const intptr_t *axes,
                                const intptr_t *shifts,
                                uintptr_t count,
                                struct emc_tensor *result);

/**
 * Adds `widths[2 * i]` elements before axis `i`, and `widths[2 * i + 1]` after it.
 *
 * `constant` is read only for EMC_PADDING_CONSTANT, and NULL means zero.
 */
enum emc_status emc_tensor_pad(struct emc_tensor tensor,
                               const uintptr_t *widths,
                               uintptr_t ndim,
                               enum emc_padding padding,
                               const struct emc_number *constant,
                               struct emc_tensor *result);

/**
 * Lays `counts[i]` copies side by side along each axis. The shape and the counts are lined up at their ends.
 */
enum emc_status emc_tensor_tile(struct emc_tensor tensor,
                                const uintptr_t *counts,
                                uintptr_t ndim,
                                struct emc_tensor *result);

/**
 * Repeats each element along an axis. `counts` is an integer, or a tensor with one for each element.
 *
 * With a tensor the call waits for the device, as the result's shape depends on it.
 */
enum emc_status emc_tensor_repeat(struct emc_tensor tensor,
                                  const struct emc_operand *counts,
                                  intptr_t axis,
                                  struct emc_tensor *result);

/**
 * Multiplies matrices in the caller's memory, and returns when the products are in `result`.
 *
 * `a` and `b` have the same count, or one of them has one matrix. `result` takes the products
 * in C order, has `size` bytes, and may overlap the operands. All three have the type `dtype`, and
 * may be larger than the device. A zero `device` is the default one.
 */
enum emc_status emc_device_matmul(struct emc_device device,
                                  enum emc_dtype dtype,
                                  struct emc_matrices a,
                                  struct emc_matrices b,
                                  void *result,
                                  uintptr_t size);

/**
 * The matrix product over the last two axes, as NumPy's `@`.
 *
 * The other axes broadcast, and an operand with one axis is a vector. The elementwise steps
 * after the product are fused into it.
 */
enum emc_status emc_tensor_matmul(struct emc_tensor a,
                                  struct emc_tensor b,
                                  struct emc_tensor *result);

/**
 * The dot products of the vectors along an axis, with those of `a` conjugated.
 */
enum emc_status emc_tensor_vecdot(struct emc_tensor a,
                                  struct emc_tensor b,
                                  intptr_t axis,
                                  struct emc_tensor *result);

/**
 * The sum of products over `count` pairs of axes. The result has the other axes of `a`, and then of `b`.
 */
enum emc_status emc_tensor_tensordot(struct emc_tensor a,
                                     struct emc_tensor b,
                                     const intptr_t *a_axes,
                                     const intptr_t *b_axes,
                                     uintptr_t count,
                                     struct emc_tensor *result);

/**
 * A sum of products in Einstein's notation, as NumPy's: `"ij,jk->ik"` is a matrix product.
 */
enum emc_status emc_tensor_einsum(const char *subscripts,
                                  const struct emc_tensor *tensors,
                                  uintptr_t count,
                                  struct emc_tensor *result);

/**
 * The norm over `count` axes, or over all if `axes` is NULL.
 *
 * Order 2 is the Euclidean one, an infinity gives the greatest or the least magnitude, and 0
 * counts the elements that are not zero. With `keep_dims` the axes stay, with one element each.
 */
enum emc_status emc_tensor_norm(struct emc_tensor tensor,
                                double order,
                                const intptr_t *axes,
                                uintptr_t count,
                                bool keep_dims,
                                struct emc_tensor *result);

/**
 * Makes a tensor of random floats. An element depends only on `key` and on its place in C order.
 */
enum emc_status emc_tensor_random(struct emc_device device,
                                  enum emc_dtype dtype,
                                  const uintptr_t *shape,
                                  uintptr_t ndim,
                                  enum emc_distribution distribution,
                                  struct emc_random_key key,
                                  struct emc_tensor *result);

/**
 * Makes a tensor of random integers from `low` up to `high`, which is included if `endpoint` is set.
 *
 * A bound that is a tensor is broadcast to the shape, and the call then waits to check it.
 */
enum emc_status emc_tensor_random_integers(struct emc_device device,
                                           enum emc_dtype dtype,
                                           const uintptr_t *shape,
                                           uintptr_t ndim,
                                           const struct emc_operand *low,
                                           const struct emc_operand *high,
                                           bool endpoint,
                                           struct emc_random_key key,
                                           struct emc_tensor *result);

/**
 * Makes a tensor of the first `count` of the numbers under `population` in a random order.
 */
enum emc_status emc_tensor_random_permutation(struct emc_device device,
                                              enum emc_dtype dtype,
                                              uintptr_t population,
                                              uintptr_t count,
                                              struct emc_random_key key,
                                              struct emc_tensor *result);

/**
 * Gives each element's combination with all before it along an axis. `desc` may be NULL.
 *
 * `op` is associative, such as EMC_OP_ADD, EMC_OP_MULTIPLY, EMC_OP_MINIMUM or EMC_OP_MAXIMUM.
 */
enum emc_status emc_tensor_scan(struct emc_tensor tensor,
                                enum emc_op op,
                                intptr_t axis,
                                const struct emc_scan_desc *desc,
                                struct emc_tensor *result);

/**
 * Gives the uint32 indices, in C order, of the elements that are not zero. It waits for their number.
 */
enum emc_status emc_tensor_flat_nonzero(struct emc_tensor tensor,
                                        struct emc_tensor *result);

/**
 * Makes the Fourier transform of a tensor, of any length. With a NULL `desc` it is along all axes.
 */
enum emc_status emc_tensor_fft(struct emc_tensor tensor,
                               enum emc_fft_kind kind,
                               const struct emc_fft_desc *desc,
                               struct emc_tensor *result);

/**
 * Transforms an array in ordinary memory, and returns when the result is in `output`.
 *
 * A zero `device` is the default one, and with a NULL `desc` all axes are transformed. `dtype` and
 * `shape` are the input's, which is in C order and holds floats or complex numbers of 32 or 64
 * bits a part. The output has the same precision. Their sizes are in bytes, and they may overlap.
 * They may be larger than the device's memory, as long as one line along each axis fits.
 */
enum emc_status emc_device_fft(struct emc_device device,
                               enum emc_fft_kind kind,
                               const struct emc_fft_desc *desc,
                               enum emc_dtype dtype,
                               const uintptr_t *shape,
                               uintptr_t ndim,
                               const void *input,
                               uintptr_t input_size,
                               void *output,
                               uintptr_t output_size);

/**
 * Convolves two vectors, as NumPy's `convolve` does, or two matrices, as SciPy's `convolve2d` does.
 */
enum emc_status emc_tensor_convolve(struct emc_tensor tensor,
                                    struct emc_tensor other,
                                    enum emc_convolve_mode mode,
                                    struct emc_tensor *result);

/**
 * Like emc_tensor_convolve(), with `other` reversed and conjugated.
 */
enum emc_status emc_tensor_correlate(struct emc_tensor tensor,
                                     struct emc_tensor other,
                                     enum emc_convolve_mode mode,
                                     struct emc_tensor *result);

/**
 * Sorts along an axis. Equal elements keep their order, and NaN comes last, in either direction.
 *
 * It makes the sorted elements, and the indices along the axis that they came from. Either output
 * may be NULL. Indices are `int64_t` on a device that has it, and otherwise `int32_t`.
 */
enum emc_status emc_tensor_sort(struct emc_tensor tensor,
                                intptr_t axis,
                                bool descending,
                                struct emc_tensor *values,
                                struct emc_tensor *indices);

/**
 * Makes the first `k` along the axis of what emc_tensor_sort() makes, and is far quicker if they are few.
 */
enum emc_status emc_tensor_top_k(struct emc_tensor tensor,
                                 uintptr_t k,
                                 intptr_t axis,
                                 bool descending,
                                 struct emc_tensor *values,
                                 struct emc_tensor *indices);

/**
 * Finds the different values among all the elements, and waits for the device.
 *
 * It makes those values in ascending order, the C-order index at which each first occurs, the
 * index among them of each element, and how often each occurs. Pass NULL for what you do not
 * need. Without `merge_nans`, each NaN is a value of its own.
 */
enum emc_status emc_tensor_unique(struct emc_tensor tensor,
                                  bool merge_nans,
                                  struct emc_tensor *values,
                                  struct emc_tensor *indices,
                                  struct emc_tensor *inverse,
                                  struct emc_tensor *counts);

/**
 * Finds where each of `values` would go in `sorted`, which has one axis and is in ascending order.
 *
 * That is before any equal elements, or with `right` after them. `sorter` is a zero handle, or
 * holds the indices that put `sorted` in order.
 */
enum emc_status emc_tensor_searchsorted(struct emc_tensor sorted,
                                        struct emc_tensor values,
                                        bool right,
                                        struct emc_tensor sorter,
                                        struct emc_tensor *result);

/**
 * Makes a view whose axis `i` is the tensor's axis `axes[i]`.
 */
enum emc_status emc_tensor_permute(struct emc_tensor tensor,
                                   const intptr_t *axes,
                                   uintptr_t count,
                                   struct emc_tensor *result);

/**
 * Makes a view with one axis moved, and the others in their order.
 */
enum emc_status emc_tensor_move_axis(struct emc_tensor tensor,
                                     intptr_t source,
                                     intptr_t destination,
                                     struct emc_tensor *result);

/**
 * Gives the elements another shape, in which one size may be -1 for what is left.
 *
 * The result is a view where the strides allow that, and otherwise a copy.
 */
enum emc_status emc_tensor_reshape(struct emc_tensor tensor,
                                   const intptr_t *shape,
                                   uintptr_t ndim,
                                   struct emc_tensor *result);

/**
 * Like emc_tensor_reshape(), but gives a zero handle in place of a copy.
 */
enum emc_status emc_tensor_reshape_view(struct emc_tensor tensor,
                                        const intptr_t *shape,
                                        uintptr_t ndim,
                                        struct emc_tensor *result);

/**
 * Makes a view that repeats the tensor along new first axes, and along those of size 1.
 */
enum emc_status emc_tensor_broadcast_to(struct emc_tensor tensor,
                                        const uintptr_t *shape,
                                        uintptr_t ndim,
                                        struct emc_tensor *result);

/**
 * Makes a view of the elements whose index along `axis2` is that along `axis1` plus `offset`.
 *
 * A new last axis takes the place of those two.
 */
enum emc_status emc_tensor_diagonal(struct emc_tensor tensor,
                                    intptr_t offset,
                                    intptr_t axis1,
                                    intptr_t axis2,
                                    struct emc_tensor *result);

/**
 * Makes a view of every run of `length` elements along an axis. A new last axis goes along each run.
 */
enum emc_status emc_tensor_windows(struct emc_tensor tensor,
                                   intptr_t axis,
                                   uintptr_t length,
                                   struct emc_tensor *result);

/**
 * Makes a view of the same bytes as another type. The last axis grows or shrinks to match.
 */
enum emc_status emc_tensor_view(struct emc_tensor tensor,
                                enum emc_dtype dtype,
                                struct emc_tensor *result);

/**
 * Makes a view of the real parts.
 */
enum emc_status emc_tensor_real(struct emc_tensor tensor, struct emc_tensor *result);

/**
 * Makes a view of the imaginary parts, or zeros if the tensor is not complex.
 */
enum emc_status emc_tensor_imag(struct emc_tensor tensor, struct emc_tensor *result);

#ifdef __cplusplus
}  // extern "C"
#endif  // __cplusplus

#endif  /* EMCOMPUTE_H */

#ifdef __CUDACC__
#undef all
#endif
