/* The interface that ours.c, cuda.cu and the halves in other languages implement. Those others
 * have only HANDLE, RESIDENT and the modes after REPLAYED, and run a thread for each word of `x`. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

enum { MAX_ARRAYS = 8 };

typedef enum {
    ROUND_TRIP, /* from ordinary memory and back */
    PINNED,     /* on memory that the library allocated pinned */
    REGISTERED, /* on the caller's memory, pinned beforehand */
    HANDLE,     /* ROUND_TRIP through a kernel handle, with a thread for each word of the first array */
    RESIDENT,   /* launches on device memory, then one wait */
    REPLAYED,   /* the same, recorded beforehand */
    /* These run no kernel of the job's. They go from the first array to the second, both of u32. */
    WRITE,      /* from ordinary memory to the device */
    READ,       /* from the device to ordinary memory */
    SUM,        /* a chain, from the device to one word of ordinary memory */
    MAP         /* the chain `x * 3 + 1`, from the device to a new buffer */
} run_mode;

typedef struct {
    const char *name;
    const char *wgsl;
    uint32_t groups[2];
    int count;
    void *data[MAX_ARRAYS];
    size_t size[MAX_ARRAYS];
    bool is_read[MAX_ARRAYS];
    bool is_written[MAX_ARRAYS];
} job;

#ifdef __cplusplus
extern "C"
#endif
/* Times each of `repeats` runs in microseconds, with all set-up done ahead, and leaves the results
 * in the job's arrays. Returns NULL, or what went wrong. */
const char *run_job(const job *work, run_mode mode, int launches, int repeats, double *times);

static inline double now_us(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}
