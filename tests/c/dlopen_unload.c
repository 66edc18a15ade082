/* Loads and unloads the library at run time. EMCOMPUTE_TEST_RUNS is how often each test runs. */
#define DEVICE_COUNT FIND(load(), emc_device_count)
#define FIND(library, function) ((__typeof__(&function))find_function(library, #function))

static void *load(void);

#include "runner.h"
#include "wgsl.h"

#include <stdatomic.h>

static atomic_bool has_called, is_unloaded;

static void *load(void) {
    /* For a build that has been moved to another machine. */
    const char *moved = getenv("EMCOMPUTE_LIBRARY");
    return load_library(moved ? moved : EMCOMPUTE_LIBRARY_PATH);
}

/* Large enough to start the threads that copy. */
static void check_calls(void *library) {
    const uint32_t n = 1 << 20;
    uint32_t *data = malloc(n * 4);
    for (uint32_t i = 0; i < n; i++) data[i] = i;
    CKernel kernel = {.x = n / 64, .y = 1, .z = 1, .code = TRIPLE};
    FIND(library, set_kernel_default_config)(&kernel);
    GroupOfBinders group = {0, &(DataBinder){0, n * 4, (uint8_t *)data}, 1};
    if (FIND(library, compute)(kernel, &group, 1) != 0) FAIL("%s", FIND(library, emc_last_error)());
    for (uint32_t i = 0; i < n; i++) EQUAL(data[i], i * 3 + 1);
    EQUAL(FIND(library, compute)(kernel, NULL, 1), EMC_STATUS_INVALID_ARGUMENT);
    free(data);
}

static void unloading_without_a_call(void) { unload_library(load()); }

static void loading_again_after_use(void) {
    for (int round = 0; round < 3; round++) {
        void *library = load();
        check_calls(library);
        unload_library(library);
    }
}

/* Its threads and the driver's go on running it. */
static void a_library_that_was_used_stays_loaded(void) {
    void *library = load();
    check_calls(library);
    const char *(*last_error)(void) = FIND(library, emc_last_error);
    unload_library(library);
    CHECK(strstr(last_error(), "NULL"));
}

static void unloading_with_work_under_way(void) {
    static uint32_t data[1 << 20];
    void *library = load();
    emc_buffer buffer;
    emc_event event;
    EQUAL(FIND(library, emc_buffer_create)((emc_device){0}, NULL, sizeof data, &buffer), 0);
    EQUAL(FIND(library, emc_buffer_read_async)(buffer, 0, data, sizeof data, &event), 0);
    unload_library(library);
    sleep_microseconds(test_run % 10 * 2000);
}

static void *call_and_linger(void *library) {
    check_calls(library);
    has_called = true;
    WAIT_UNTIL(is_unloaded);
    return NULL;
}

static void a_calling_thread_ends_after_the_unloading(void) {
    void *library = load();
    const thread_handle caller = start_thread(call_and_linger, library, 0);
    WAIT_UNTIL(has_called);
    unload_library(library);
    is_unloaded = true;
    join_thread(caller);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(unloading_without_a_call),
        TEST(loading_again_after_use),
        TEST(a_library_that_was_used_stays_loaded),
        TEST(unloading_with_work_under_way),
        TEST(a_calling_thread_ends_after_the_unloading),
    };
    return RUN_APART(tests, (int)setting("EMCOMPUTE_TEST_RUNS", 1));
}
