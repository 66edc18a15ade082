/* Loads and unloads the library at run time. EMCOMPUTE_TEST_RUNS is how often each test runs. */
#define DEVICE_COUNT FIND(load(), emc_device_count)
#define FIND(library, function) ((__typeof__(function) *)find(library, #function))

static void *load(void);
static void *find(void *library, const char *name);

#include "runner.h"
#include "wgsl.h"

#include <dlfcn.h>

static pthread_barrier_t turn;

static void *load(void) {
    /* For a build that has been moved to another machine. */
    const char *moved = getenv("EMCOMPUTE_LIBRARY");
    void *library = dlopen(moved ? moved : EMCOMPUTE_LIBRARY_PATH, RTLD_NOW | RTLD_LOCAL);
    if (!library) FAIL("%s", dlerror());
    return library;
}

static void *find(void *library, const char *name) {
    void *symbol = dlsym(library, name);
    if (!symbol) FAIL("%s", dlerror());
    return symbol;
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

static void unloading_without_a_call(void) { EQUAL(dlclose(load()), 0); }

static void loading_again_after_use(void) {
    for (int round = 0; round < 3; round++) {
        void *library = load();
        check_calls(library);
        EQUAL(dlclose(library), 0);
    }
}

static void unloading_with_work_under_way(void) {
    static uint32_t data[1 << 20];
    void *library = load();
    emc_buffer buffer;
    emc_event event;
    EQUAL(FIND(library, emc_buffer_create)((emc_device){0}, NULL, sizeof data, &buffer), 0);
    EQUAL(FIND(library, emc_buffer_read_async)(buffer, 0, data, sizeof data, &event), 0);
    EQUAL(dlclose(library), 0);
    usleep(test_run % 10 * 2000);
}

static void *call_and_linger(void *library) {
    check_calls(library);
    pthread_barrier_wait(&turn);
    pthread_barrier_wait(&turn);
    return NULL;
}

static void a_calling_thread_ends_after_the_unloading(void) {
    void *library = load();
    pthread_barrier_init(&turn, NULL, 2);
    const pthread_t caller = start_thread(call_and_linger, library);
    pthread_barrier_wait(&turn);
    EQUAL(dlclose(library), 0);
    pthread_barrier_wait(&turn);
    pthread_join(caller, NULL);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(unloading_without_a_call),
        TEST(loading_again_after_use),
        TEST(unloading_with_work_under_way),
        TEST(a_calling_thread_ends_after_the_unloading),
    };
    return RUN_APART(tests, (int)setting("EMCOMPUTE_TEST_RUNS", 1));
}
