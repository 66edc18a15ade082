/* What the tests need from the system. platform/ has it for POSIX and for Windows. A failure ends the test. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#ifdef _WIN32
#include <io.h>
#else
#include <unistd.h>
#endif

#ifdef __cplusplus
extern "C" {
#endif

#define FAIL(...)                                       \
    do {                                                \
        fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
        fprintf(stderr, __VA_ARGS__);                   \
        fputc('\n', stderr);                            \
        fflush(stderr);                                 \
        _exit(1);                                       \
    } while (0)

#define CHECK(...)                                                  \
    do {                                                            \
        if (!(__VA_ARGS__)) FAIL("%s does not hold", #__VA_ARGS__); \
    } while (0)

struct ending {
    /* Negative if the process crashed or ran out of time. */
    int status;
    char cause[64];
};

/*
 * Runs a copy of this program, which prints to `output`, and waits for its end. Where the copy is forked, this returns
 * true in it. Elsewhere the copy starts from main().
 */
bool run_copy(char **argv, FILE *output, struct ending *ending);
/* A copy ends as a failure after this long, even if it is exiting. Replaces the earlier limit. */
void set_time_limit(unsigned seconds);
unsigned process_id(void);
/* NULL removes the variable. */
void set_variable(const char *name, const char *value);
/* Goes away when it is closed. */
FILE *temporary_file(void);

double seconds_now(void);
double thread_cpu_seconds(void);
double process_cpu_seconds(void);
void sleep_microseconds(unsigned count);

typedef struct thread *thread_handle;
/* The stack is as near to `stack_bytes` as the system allows, or of the usual size for 0. */
thread_handle start_thread(void *(*body)(void *), void *argument, size_t stack_bytes);
void join_thread(thread_handle thread);
uintptr_t thread_id(void);

size_t page_bytes(void);
void *map_pages(size_t bytes);
void forbid_writes(void *pages, size_t bytes);
void forbid_access(void *pages, size_t bytes);
void unmap_pages(void *pages, size_t bytes);
size_t peak_resident_bytes(void);

typedef void any_function(void);
void *load_library(const char *path);
any_function *find_function(void *library, const char *name);
void unload_library(void *library);

#ifdef __cplusplus
}
#endif
