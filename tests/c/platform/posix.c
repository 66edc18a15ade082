/* platform.h for Linux and macOS. */
#define _GNU_SOURCE

#include "../platform.h"

#include <dlfcn.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>

bool run_copy(char **argv, FILE *output, struct ending *ending) {
    const pid_t child = fork();
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
#ifdef __APPLE__
        /* Apple's frameworks do not work in a forked child. */
        execvp(argv[0], argv);
        FAIL("cannot run %s", argv[0]);
#else
        /* Under qemu-user a program cannot start itself again. */
        (void)argv;
        return true;
#endif
    }
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    ending->status = WIFEXITED(status) ? WEXITSTATUS(status) : -1;
    snprintf(ending->cause, sizeof ending->cause, "%s", WIFEXITED(status) ? "" : strsignal(WTERMSIG(status)));
    return false;
}

void set_time_limit(unsigned seconds) { alarm(seconds); }

unsigned process_id(void) { return (unsigned)getpid(); }

void set_variable(const char *name, const char *value) {
    CHECK((value ? setenv(name, value, 1) : unsetenv(name)) == 0);
}

FILE *temporary_file(void) {
    FILE *file = tmpfile();
    CHECK(file);
    return file;
}

static double seconds_on(clockid_t clock) {
    struct timespec now;
    CHECK(clock_gettime(clock, &now) == 0);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

double seconds_now(void) { return seconds_on(CLOCK_MONOTONIC); }

double thread_cpu_seconds(void) { return seconds_on(CLOCK_THREAD_CPUTIME_ID); }

double process_cpu_seconds(void) { return seconds_on(CLOCK_PROCESS_CPUTIME_ID); }

void sleep_microseconds(unsigned count) { usleep(count); }

thread_handle start_thread(void *(*body)(void *), void *argument, size_t stack_bytes) {
    const long least = sysconf(_SC_THREAD_STACK_MIN);
    pthread_attr_t options;
    pthread_t thread;
    pthread_attr_init(&options);
    if (stack_bytes > 0) {
        CHECK(pthread_attr_setstacksize(&options, least > (long)stack_bytes ? (size_t)least : stack_bytes) == 0);
    }
    CHECK(pthread_create(&thread, &options, body, argument) == 0);
    pthread_attr_destroy(&options);
    return (thread_handle)thread;
}

void join_thread(thread_handle thread) { CHECK(pthread_join((pthread_t)thread, NULL) == 0); }

uintptr_t thread_id(void) { return (uintptr_t)pthread_self(); }

size_t page_bytes(void) { return (size_t)sysconf(_SC_PAGESIZE); }

void *map_pages(size_t bytes) {
    void *pages = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(pages != MAP_FAILED);
    return pages;
}

void forbid_writes(void *pages, size_t bytes) { CHECK(mprotect(pages, bytes, PROT_READ) == 0); }

void forbid_access(void *pages, size_t bytes) { CHECK(mprotect(pages, bytes, PROT_NONE) == 0); }

void unmap_pages(void *pages, size_t bytes) { CHECK(munmap(pages, bytes) == 0); }

size_t peak_resident_bytes(void) {
    struct rusage usage;
    CHECK(getrusage(RUSAGE_SELF, &usage) == 0);
#ifdef __APPLE__
    return (size_t)usage.ru_maxrss;
#else
    return (size_t)usage.ru_maxrss << 10;
#endif
}

void *load_library(const char *path) {
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!library) FAIL("%s", dlerror());
    return library;
}

any_function *find_function(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) FAIL("%s", dlerror());
    return (any_function *)symbol;
}

void unload_library(void *library) { CHECK(dlclose(library) == 0); }
