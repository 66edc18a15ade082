/*
 * Checks and a test runner for the C and C++ tests. Include it first.
 *
 * Tests run in child processes, once with each device as the default one, and the parent never
 * calls the library. A test fails if a check does, if it crashes or hangs, or if anything is
 * printed. A program's arguments pick tests by a part of their names; EMCOMPUTE_DEVICE picks a device.
 */
#pragma once

#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif

#include <emcompute.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define COUNT(array) (sizeof(array) / sizeof *(array))

#define FAIL(...)                                       \
    do {                                                \
        fprintf(stderr, "%s:%d: ", __FILE__, __LINE__); \
        fprintf(stderr, __VA_ARGS__);                   \
        fputc('\n', stderr);                            \
        _exit(1);                                       \
    } while (0)

#define CHECK(...)                                                  \
    do {                                                            \
        if (!(__VA_ARGS__)) FAIL("%s does not hold", #__VA_ARGS__); \
    } while (0)

#define EQUAL(got, wanted)                                                               \
    do {                                                                                 \
        const long long got_ = (long long)(got), wanted_ = (long long)(wanted);          \
        if (got_ != wanted_) FAIL("%s is %lld and should be %lld", #got, got_, wanted_); \
    } while (0)

#define OK(...)                                                                                \
    do {                                                                                       \
        const int status_ = (__VA_ARGS__);                                                     \
        if (status_ != 0) FAIL("%s failed (%d): %s", #__VA_ARGS__, status_, emc_last_error()); \
    } while (0)

/* The call gives EMC_STATUS_`status`, with `word` in its message. */
#define REFUSED(call, status, word)                                                              \
    do {                                                                                         \
        const int status_ = (call);                                                              \
        if (status_ != EMC_STATUS_##status || !strstr(emc_last_error(), word)) {                 \
            FAIL("%s should give %s and \"%s\", but gave %d: %s", #call, #status, word, status_, \
                 status_ ? emc_last_error() : "");                                               \
        }                                                                                        \
    } while (0)

struct test {
    const char *name;
    void (*body)(void);
};

#define TEST(body) {#body, body}

/* The tests share one process for each device. */
#define RUN_TOGETHER(tests) run_tests(tests, COUNT(tests), 0, argc, argv)
/* Each test gets a fresh process, `runs` times over. */
#define RUN_APART(tests, runs) run_tests(tests, COUNT(tests), runs, argc, argv)

/* Which run this is, from 0, and how long a test may take. */
static int test_run;
static unsigned test_seconds = 120;

static inline double setting(const char *variable, double otherwise) {
    const char *text = getenv(variable);
    return text ? atof(text) : otherwise;
}

static inline double seconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

static inline pthread_t start_thread(void *(*body)(void *), void *argument) {
    pthread_t thread;
    EQUAL(pthread_create(&thread, NULL, body, argument), 0);
    return thread;
}

static inline int wait_for_child(pid_t child) {
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    return status;
}

/* A test that does not link the library defines this as its own way to reach the function. */
#ifndef DEVICE_COUNT
#define DEVICE_COUNT emc_device_count
#endif

static inline int count_devices(void) {
    const pid_t child = fork();
    if (child == 0) {
        uintptr_t count = 0;
        alarm(test_seconds);
        _exit(DEVICE_COUNT(&count) == EMC_STATUS_OK ? (int)count : 0);
    }
    const int status = wait_for_child(child);
    if (!WIFEXITED(status) || WEXITSTATUS(status) == 0) FAIL("there is no device to test on");
    return WEXITSTATUS(status);
}

static inline bool is_picked(const struct test *test, int argc, char **argv) {
    for (int i = 1; i < argc; i++) {
        if (strstr(test->name, argv[i])) return true;
    }
    return argc == 1;
}

/* Runs tests from `*at` up to `end` in a child, and leaves `*at` at the last one that began. */
static inline bool passes_in_child(const struct test *tests, size_t *at, size_t end, int argc, char **argv) {
    FILE *output = tmpfile();
    CHECK(output);
    fflush(NULL);
    const pid_t child = fork();
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        dup2(fileno(output), STDERR_FILENO);
        for (size_t i = *at; i < end && lseek(STDERR_FILENO, 0, SEEK_END) == 0; i++) {
            if (!is_picked(&tests[i], argc, argv)) continue;
            *at = i;
            alarm(test_seconds);
            tests[i].body();
            fflush(NULL);
        }
        exit(0);
    }
    const int status = wait_for_child(child);
    const bool passed = status == 0 && lseek(fileno(output), 0, SEEK_END) == 0;
    if (!passed) {
        printf("FAILED %s on device %s, run %d: %s\n", tests[*at].name, getenv("EMCOMPUTE_DEVICE"), test_run,
               WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "it printed this or gave a status other than 0");
        rewind(output);
        for (int byte; (byte = fgetc(output)) != EOF;) putchar(byte);
    }
    fclose(output);
    return passed;
}

static inline int run_tests(const struct test *tests, size_t count, int runs, int argc, char **argv) {
    /* Without it, Wayland's library complains on stderr when Mesa looks for a display. */
    setenv("XDG_RUNTIME_DIR", "/tmp", 0);
    size_t *at = (size_t *)mmap(NULL, sizeof *at, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    CHECK(at != MAP_FAILED);
    const bool is_chosen = getenv("EMCOMPUTE_DEVICE") != NULL;
    const int devices = is_chosen ? 1 : count_devices();
    int picked = 0, failures = 0;
    for (size_t i = 0; i < count; i++) picked += is_picked(&tests[i], argc, argv);
    for (int device = 0; device < devices; device++) {
        char index[16];
        snprintf(index, sizeof index, "%d", device);
        if (!is_chosen) setenv("EMCOMPUTE_DEVICE", index, 1);
        for (*at = 0; *at < count; ++*at) {
            if (!is_picked(&tests[*at], argc, argv)) continue;
            if (runs == 0) failures += !passes_in_child(tests, at, count, argc, argv);
            for (test_run = 0; test_run < runs; test_run++) {
                failures += !passes_in_child(tests, at, *at + 1, argc, argv);
            }
        }
    }
    printf("%d tests on %d devices: %d failures\n", picked, devices, failures);
    return failures > 0 || picked == 0;
}
