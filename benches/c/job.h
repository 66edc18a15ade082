/* The interface that ours.c and cuda.cu both implement. */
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
    RESIDENT,   /* launches on device memory, then one wait */
    REPLAYED    /* the same, recorded beforehand */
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
