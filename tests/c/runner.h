/*
 * Checks and a test runner for the C and C++ tests. Include it first.
 *
 * Tests run in child processes, once with each device as the default one, and the parent never
 * calls the library. A test fails if a check does, if it crashes or hangs, or if anything is
 * printed. A program's arguments pick tests by a part of their names; EMCOMPUTE_DEVICE picks a device.
 */
#pragma once

#include <emcompute.h>
#include <string.h>

#include "platform.h"

#define COUNT(array) (sizeof(array) / sizeof *(array))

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

#define WAIT_UNTIL(...) \
    while (!(__VA_ARGS__)) sleep_microseconds(100)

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

static inline uint32_t next_random(uint64_t *state) {
    *state = *state * 6364136223846793005u + 1442695040888963407u;
    return (uint32_t)(*state >> 33);
}

/* The text that was written to a file, which this closes. It lasts until the next call. */
static inline const char *take_text(FILE *file) {
    static char text[1 << 16];
    rewind(file);
    text[fread(text, 1, sizeof text - 1, file)] = '\0';
    fclose(file);
    return text;
}

static FILE *captured_stderr;
static int saved_stderr;

static inline void capture_stderr(void) {
    captured_stderr = temporary_file();
    saved_stderr = dup(fileno(stderr));
    dup2(fileno(captured_stderr), fileno(stderr));
}

/* Ends the capture, and gives what was printed. */
static inline const char *release_stderr(void) {
    fflush(stderr);
    dup2(saved_stderr, fileno(stderr));
    return take_text(captured_stderr);
}

/* A test that does not link the library defines this as its own way to reach the function. */
#ifndef DEVICE_COUNT
#define DEVICE_COUNT emc_device_count
#endif

struct suite {
    const struct test *tests;
    size_t count;
    int argc;
    char **argv;
};

/* Gives a child process its run and its range of tests. With an empty range it counts the devices. */
#define TASK_VARIABLE "EMCOMPUTE_TEST_TASK"
/* A child prints this as it begins a test, so that its parent knows which one failed. */
enum { TEST_MARK = '\1' };

static inline bool is_picked(const struct suite *suite, size_t at) {
    for (int i = 1; i < suite->argc; i++) {
        if (strstr(suite->tests[at].name, suite->argv[i])) return true;
    }
    return suite->argc == 1;
}

/* The whole life of a child process. */
static inline void do_task(const struct suite *suite) {
    size_t at, end;
    uintptr_t devices = 0;
    EQUAL(sscanf(getenv(TASK_VARIABLE), "%d %zu %zu", &test_run, &at, &end), 3);
    set_time_limit(test_seconds);
    if (at == end) _exit(DEVICE_COUNT(&devices) == EMC_STATUS_OK ? (int)devices : 0);
    for (long marks = 0; at < end && lseek(fileno(stdout), 0, SEEK_END) == marks; at++) {
        if (!is_picked(suite, at)) continue;
        putchar(TEST_MARK);
        marks++;
        fflush(NULL);
        set_time_limit(test_seconds);
        suite->tests[at].body();
        fflush(NULL);
    }
    exit(0);
}

/* Gives what the child printed. */
static inline const char *run_child(const struct suite *suite, size_t at, size_t end, struct ending *ending) {
    char task[64];
    snprintf(task, sizeof task, "%d %zu %zu", test_run, at, end);
    set_variable(TASK_VARIABLE, task);
    FILE *output = temporary_file();
    fflush(NULL);
    if (run_copy(suite->argv, output, ending)) do_task(suite);
    return take_text(output);
}

static inline int count_devices(const struct suite *suite) {
    struct ending ending;
    const char *printed = run_child(suite, 0, 0, &ending);
    if (ending.status <= 0) FAIL("there is no device to test on. %s", printed);
    return ending.status;
}

/* Runs tests from `*at` up to `end` in a child, and leaves `*at` at the last one that began. */
static inline bool passes_in_child(const struct suite *suite, size_t *at, size_t end) {
    struct ending ending;
    const char *printed = run_child(suite, *at, end, &ending);
    for (size_t next = *at; next < end && *printed == TEST_MARK; next++) {
        if (is_picked(suite, next)) *at = next, printed++;
    }
    if (ending.status == 0 && !*printed) return true;
    printf("FAILED %s on device %s, run %d: %s\n%s", suite->tests[*at].name, getenv("EMCOMPUTE_DEVICE"), test_run,
           ending.status < 0 ? ending.cause : "it printed this or gave a status other than 0", printed);
    return false;
}

static inline int run_tests(const struct test *tests, size_t count, int runs, int argc, char **argv) {
    const struct suite suite = {tests, count, argc, argv};
    if (getenv(TASK_VARIABLE)) do_task(&suite);
    /* Without it, Wayland's library complains on stderr when Mesa looks for a display. */
    if (!getenv("XDG_RUNTIME_DIR")) set_variable("XDG_RUNTIME_DIR", "/tmp");
    const bool is_chosen = getenv("EMCOMPUTE_DEVICE") != NULL;
    const int devices = is_chosen ? 1 : count_devices(&suite);
    int picked = 0, failures = 0;
    for (size_t at = 0; at < count; at++) picked += is_picked(&suite, at);
    for (int device = 0; device < devices; device++) {
        char index[16];
        snprintf(index, sizeof index, "%d", device);
        if (!is_chosen) set_variable("EMCOMPUTE_DEVICE", index);
        for (size_t at = 0; at < count; at++) {
            if (!is_picked(&suite, at)) continue;
            if (runs == 0) failures += !passes_in_child(&suite, &at, count);
            for (test_run = 0; test_run < runs; test_run++) failures += !passes_in_child(&suite, &at, at + 1);
        }
    }
    printf("%d tests on %d devices: %d failures\n", picked, devices, failures);
    return failures > 0 || picked == 0;
}
