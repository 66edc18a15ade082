/* Short forms of the C API for the tests. Include it first. */
#pragma once

#include "runner.h"
#include "wgsl.h"

#define DEFAULT_DEVICE ((emc_device){0})

/* Exit would wait ten seconds for a thread that it thought was in the library. */
enum { PROMPT_EXIT_SECONDS = 8 };

#define BINDER(number, memory, bytes) {.bind = number, .data_len = bytes, .data = (uint8_t *)(memory)}

/* compute() with binders of group 0. */
#define COMPUTE(kernel, ...) \
    compute(kernel, &(GroupOfBinders){0, (DataBinder[]){__VA_ARGS__}, COUNT(((DataBinder[]){__VA_ARGS__}))}, 1)

/* A pointer to a launch of `threads` with the given arguments. */
#define THREADS(threads, ...)                                   \
    (&(emc_launch_desc){.struct_size = sizeof(emc_launch_desc), \
                        .x = threads,                           \
                        .args = (emc_arg[]){__VA_ARGS__},       \
                        .arg_count = COUNT(((emc_arg[]){__VA_ARGS__}))})

/* Every one of the first `count` elements equals an expression of `i`. */
#define EACH(array, count, wanted)                                                                 \
    do {                                                                                           \
        for (size_t i = 0; i < (size_t)(count); i++) {                                             \
            const uint32_t got_ = (array)[i], wanted_ = (uint32_t)(wanted);                        \
            if (got_ != wanted_) FAIL("%s[%zu] is %u and should be %u", #array, i, got_, wanted_); \
        }                                                                                          \
    } while (0)

static inline uint32_t *count_up(uint32_t *data, size_t count) {
    CHECK(data);
    for (size_t i = 0; i < count; i++) data[i] = (uint32_t)i;
    return data;
}

static inline uint32_t *new_count(size_t count) {
    CHECK(count <= UINT32_MAX);
    return count_up(malloc(count * 4), count);
}

static inline CKernel one_call(const char *code, uint32_t groups) {
    CKernel kernel = {.x = groups, .y = 1, .z = 1, .code = code, .code_entry_point = "main"};
    set_kernel_default_config(&kernel);
    return kernel;
}

/* The kernel acts as TRIPLE does. */
static inline void check_triples(CKernel kernel, size_t count) {
    uint32_t *data = new_count(count);
    kernel.x = (uint32_t)((count + 63) / 64);
    OK(COMPUTE(kernel, BINDER(0, data, count * 4)));
    EACH(data, count, i * 3 + 1);
    free(data);
}

static inline void check_compute_works(void) { check_triples(one_call(TRIPLE, 1), 100); }

static inline emc_device new_device(void) {
    emc_device device;
    OK(emc_device_create(NULL, &device));
    return device;
}

static inline emc_device_info info_of(emc_device device) {
    emc_device_info info = {.struct_size = sizeof info};
    OK(emc_device_get_info(device, &info));
    return info;
}

static inline emc_kernel new_kernel(emc_device device, const char *source) {
    emc_kernel kernel;
    OK(emc_kernel_create(device, &(emc_kernel_desc){.struct_size = sizeof(emc_kernel_desc), .source = source},
                         &kernel));
    return kernel;
}

/* Holds 0, 1, 2 and so on. */
static inline emc_buffer new_buffer(emc_device device, size_t count) {
    uint32_t *data = new_count(count);
    emc_buffer buffer;
    OK(emc_buffer_create(device, data, count * 4, &buffer));
    free(data);
    return buffer;
}

#define BUFFER_HOLDS(buffer, count, wanted)                            \
    do {                                                               \
        uint32_t *contents = new_count(count);                         \
        OK(emc_buffer_read(buffer, 0, contents, (size_t)(count) * 4)); \
        EACH(contents, count, wanted);                                 \
        free(contents);                                                \
    } while (0)

static inline void finish(emc_event event) {
    OK(emc_event_wait(event, EMC_FOREVER));
    OK(emc_event_destroy(event));
}

/* Runs BUSY to its end, and returns how long that took. */
static inline double run_busy(uint32_t groups) {
    uint32_t work[2] = {BUSY_ROUNDS, 0};
    const double start = seconds_now();
    OK(COMPUTE(one_call(BUSY, groups), BINDER(0, work, sizeof work)));
    const double taken = seconds_now() - start;
    EQUAL(work[1], busy_sum(groups));
    return taken;
}

/* The grid on which BUSY takes about this long. The fastest of three runs counts, as others share the machine. */
static inline uint32_t busy_groups(double seconds) {
    uint32_t groups = 16;
    double taken = run_busy(groups);
    do {
        groups *= 2;
        taken = run_busy(groups);
        for (int again = 0; again < 2 && taken >= 0.03; again++) {
            const double repeated = run_busy(groups);
            if (repeated < taken) taken = repeated;
        }
    } while (taken < 0.03);
    return (uint32_t)(groups * seconds / taken) + 1;
}

/* Software OpenGL runs a kernel inside the call that submits it, and its one context does nothing else meanwhile. */
static inline bool runs_in_the_background(void) {
    const emc_device_info info = info_of(DEFAULT_DEVICE);
    return !info.software || info.backend != opengl;
}

/* Whether a submission can block inside the driver until earlier work is done. Mesa's software Vulkan waits there for
 * the semaphore by which wgpu orders its submissions. */
static inline bool submitting_can_block(void) {
    const emc_device_info info = info_of(DEFAULT_DEVICE);
    const bool is_through_wgpu = getenv("EMCOMPUTE_PORTABLE") || getenv("EMCOMPUTE_IMITATE");
    return !runs_in_the_background() || (info.software && strstr(info.driver, "Mesa") && is_through_wgpu);
}

/* Starts work that keeps the default device busy for a while. */
static inline void occupy_device(void) {
    static uint32_t groups;
    if (groups == 0) groups = busy_groups(0.3);
    const emc_kernel busy = new_kernel(DEFAULT_DEVICE, BUSY);
    emc_buffer work;
    OK(emc_buffer_create(DEFAULT_DEVICE, (uint32_t[]){BUSY_ROUNDS, 0}, 8, &work));
    emc_launch_desc *launch = THREADS(groups, {.name = "work", .buffer = work});
    launch->grid = EMC_GRID_GROUPS;
    OK(emc_kernel_launch(busy, launch));
    OK(emc_buffer_destroy(work));
    OK(emc_kernel_destroy(busy));
}
