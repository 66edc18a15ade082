/* Threads, fork and exit. EMCOMPUTE_TEST_RUNS is how often each test runs. */
#include "support.h"

#include <stdatomic.h>

#ifndef _WIN32
#include <sys/wait.h>
#endif

enum { FIRST_CALLERS = 16 };

/* How many threads have started, or how far the worker has come. */
static atomic_int progress;
static atomic_bool is_stopping;
static thread_handle worker;
static emc_buffer kept;

/* Differs from run to run, and is as likely to be short as long. */
static void random_delay(unsigned most_microseconds) {
    uint64_t state = (uint64_t)test_run * 7919 + 1;
    next_random(&state);
    const unsigned limit = most_microseconds >> next_random(&state) % 6;
    sleep_microseconds(next_random(&state) % limit);
}

static void *make_first_calls(void *number) {
    char name[32];
    snprintf(name, sizeof name, "thread_%d_", (int)(intptr_t)number);
    CKernel misnamed = one_call(TRIPLE, 1);
    misnamed.code_entry_point = name;
    progress++;
    WAIT_UNTIL(progress == FIRST_CALLERS);
    for (size_t round = 0; round < 4; round++) {
        check_triples(one_call(TRIPLE, 1), 50 + 1000 * round + (size_t)number);
        REFUSED(compute(misnamed, NULL, 0), SHADER, name);
    }
    return NULL;
}

static void many_first_calls_at_once(void) {
    thread_handle threads[FIRST_CALLERS];
    for (size_t i = 0; i < COUNT(threads); i++) threads[i] = start_thread(make_first_calls, (void *)i, 0);
    for (size_t i = 0; i < COUNT(threads); i++) join_thread(threads[i]);
}

static void *use_each_part(void *unused) {
    char nested[1024] = DATA MAIN "{ data[id.x] = 1u + 3u * ";
    for (int i = 0; i < 40; i++) strcat(nested, "max(0u, ");
    strcat(nested, "data[id.x]");
    for (int i = 0; i < 40; i++) strcat(nested, ")");
    strcat(nested, "; }");
    check_triples(one_call(nested, 1), 64);
    check_triples(one_call(TRIPLE, 1), 1 << 20);
    REFUSED(compute(one_call("fn (", 1), NULL, 0), SHADER, ":1:");

    const emc_device device = new_device();
    const emc_kernel kernel = new_kernel(device, TRIPLE);
    const emc_buffer buffer = new_buffer(device, 100);
    OK(emc_kernel_launch(kernel, THREADS(99, {.name = "data", .buffer = buffer, .offset = 4})));
    OK(emc_buffer_copy(buffer, 1, buffer, 397, 1));
    OK(emc_buffer_fill(buffer, 1, 1, "", 1));
    BUFFER_HOLDS(buffer, 100, i ? i * 3 + 1 : 0);
    OK(emc_kernel_destroy(kernel));
    OK(emc_buffer_destroy(buffer));
    OK(emc_device_destroy(device));
    OK(emc_trim());
    return unused;
}

static void a_caller_with_a_64_kib_stack(void) { join_thread(start_thread(use_each_part, NULL, 65536)); }

/* Calls until it is stopped or the process ends. Each result is right, or says that the process is exiting. */
static void *call_until_the_end(void *compiles) {
    static uint32_t data[1 << 19];
    char code[sizeof TRIPLE + 40];
    progress++;
    for (unsigned round = 0; !is_stopping; round++) {
        const uint32_t n = round % 4 == 3 ? COUNT(data) : 64;
        snprintf(code, sizeof code, "%s const ROUND = %u;", TRIPLE, compiles ? round : 0);
        const int status = COMPUTE(one_call(code, n / 64), BINDER(0, count_up(data, n), n * 4));
        if (status != 0) {
            if (!strstr(emc_last_error(), "exiting")) OK(status);
            break;
        }
        EACH(data, n, i * 3 + 1);
        progress++;
    }
    return NULL;
}

/* Returns once the worker has finished `calls`, or with 0 is about to make its first. */
static void start_worker(bool compiles, int calls) {
    worker = start_thread(call_until_the_end, compiles ? &worker : NULL, 0);
    WAIT_UNTIL(progress > calls);
}

static void on_exit_join_worker(void) {
    is_stopping = true;
    join_thread(worker);
}

#ifndef _WIN32
static void check_succeeds(pid_t child) {
    int status = 0;
    CHECK(child > 0 && waitpid(child, &status, 0) == child);
    EQUAL(status, 0);
}

static void a_forked_child_is_told_to_spawn(void) {
    kept = new_buffer(DEFAULT_DEVICE, 64);
    start_worker(false, 1);
    random_delay(5000);
    const pid_t child = fork();
    if (child == 0) {
        set_time_limit(10);
        uint32_t value = 5;
        REFUSED(COMPUTE(one_call(TRIPLE, 1), BINDER(0, &value, 4)), NO_DEVICE, "spawn");
        REFUSED(emc_buffer_read(kept, 0, &value, 4), NO_DEVICE, "fork");
        EQUAL(value, 5);
        OK(emc_buffer_destroy(kept));
#ifdef __SANITIZE_ADDRESS__
        /* The leak check cannot see the threads that the fork left behind. */
        _exit(0);
#endif
        exit(0);
    }
    check_succeeds(child);
    on_exit_join_worker();
    check_compute_works();
    BUFFER_HOLDS(kept, 64, i);
}
#endif

/* Apple's frameworks work in no forked child. */
#ifdef __linux__
static void a_child_forked_before_any_device_works(void) {
    REFUSED(emc_device_count(NULL), INVALID_ARGUMENT, "NULL");
    const pid_t child = fork();
    check_triples(one_call(TRIPLE, 1), 100);
    if (child == 0) exit(0);
    check_succeeds(child);
}
#endif

static void exit_with_live_objects_and_work_under_way(void) {
    const size_t n = 1 << 18;
    const emc_device device = test_run % 2 ? new_device() : DEFAULT_DEVICE;
    const emc_kernel kernel = new_kernel(device, TRIPLE);
    static void *pinned;
    emc_event event;
    kept = new_buffer(device, n);
    OK(emc_host_alloc(n * 4, &pinned));
    for (int i = 0; i < 20; i++) OK(emc_kernel_launch(kernel, THREADS(n, {.name = "data", .buffer = kept})));
    OK(emc_kernel_launch_async(kernel, THREADS(n, {.name = "data", .data = pinned, .size = n * 4}), &event));
    random_delay(10000);
}

/* Mesa compiles a kernel on a thread of its own when it first runs, and registers exit handlers as it goes. */
static void exit_while_the_driver_compiles(void) {
    set_variable("MESA_SHADER_CACHE_DISABLE", "true");
    const emc_kernel kernel = new_kernel(DEFAULT_DEVICE, TRIPLE);
    OK(emc_buffer_create(DEFAULT_DEVICE, NULL, 256, &kept));
    OK(emc_kernel_launch(kernel, THREADS(64, {.name = "data", .buffer = kept})));
    random_delay(10000);
}

static void exit_during_calls_on_another_thread(void) {
    start_worker(false, 1);
    random_delay(30000);
    set_time_limit(PROMPT_EXIT_SECONDS);
}

static void exit_during_compiles_on_another_thread(void) {
    start_worker(true, 1);
    random_delay(30000);
}

static void exit_during_the_first_call_on_another_thread(void) {
    start_worker(false, 0);
    random_delay(500000);
}

/* Waits out the first call: only the main thread's exit can be held back while a driver loads. */
static void *exit_soon(void *unused) {
    WAIT_UNTIL(progress > 1);
    random_delay(30000);
    exit(0);
    return unused;
}

static void exit_on_another_thread_during_the_main_threads_calls(void) {
    start_thread(exit_soon, NULL, 0);
    call_until_the_end(NULL);
    for (;;) sleep_microseconds(100000);
}

static void an_exit_handler_joins_a_thread_that_is_in_a_call(void) {
    atexit(on_exit_join_worker);
    start_worker(false, 1);
    random_delay(30000);
}

static void on_exit_call_and_destroy(void) {
    uint32_t value = 5;
    const int status = COMPUTE(one_call(TRIPLE, 1), BINDER(0, &value, 4));
    if (status != 0) REFUSED(status, NO_DEVICE, "exiting");
    EQUAL(value, status == 0 ? 16 : 5);
    OK(emc_buffer_destroy(kept));
}

static void an_exit_handler_that_runs_after_the_drivers(void) {
    atexit(on_exit_call_and_destroy);
    kept = new_buffer(DEFAULT_DEVICE, 64);
    check_compute_works();
}

static void an_exit_handler_that_runs_before_the_drivers(void) {
    kept = new_buffer(DEFAULT_DEVICE, 64);
    check_compute_works();
    atexit(on_exit_call_and_destroy);
}

static void an_exit_handler_that_makes_the_first_call(void) { atexit(on_exit_call_and_destroy); }

static void on_exit_check_message(void) { REFUSED(emc_buffer_get_size(kept, NULL), INVALID_ARGUMENT, "NULL"); }

static void an_exit_handler_still_gets_messages(void) {
    REFUSED(emc_device_count(NULL), INVALID_ARGUMENT, "count");
    atexit(on_exit_check_message);
}

static void count_line(const char *line, void *user) {
    (void)line, (void)user;
    progress++;
}

static void on_exit_check_lines(void) { EQUAL(progress, 1); }

static void exit_delivers_the_lines_that_nobody_waited_for(void) {
    atexit(on_exit_check_lines);
    OK(emc_set_print_callback(count_line, NULL));
    const emc_kernel kernel = new_kernel(DEFAULT_DEVICE, PRINTING);
    kept = new_buffer(DEFAULT_DEVICE, 64);
    occupy_device();
    OK(emc_kernel_launch(kernel, THREADS(64, {.name = "data", .buffer = kept})));
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(many_first_calls_at_once),
        TEST(a_caller_with_a_64_kib_stack),
#ifndef _WIN32
        TEST(a_forked_child_is_told_to_spawn),
#endif
#ifdef __linux__
        TEST(a_child_forked_before_any_device_works),
#endif
        TEST(exit_with_live_objects_and_work_under_way),
        TEST(exit_while_the_driver_compiles),
        TEST(exit_during_calls_on_another_thread),
        TEST(exit_during_compiles_on_another_thread),
        TEST(exit_during_the_first_call_on_another_thread),
        TEST(exit_on_another_thread_during_the_main_threads_calls),
        TEST(an_exit_handler_joins_a_thread_that_is_in_a_call),
        TEST(an_exit_handler_that_runs_after_the_drivers),
        TEST(an_exit_handler_that_runs_before_the_drivers),
        TEST(an_exit_handler_that_makes_the_first_call),
        TEST(an_exit_handler_still_gets_messages),
        TEST(exit_delivers_the_lines_that_nobody_waited_for),
    };
    return RUN_APART(tests, (int)setting("EMCOMPUTE_TEST_RUNS", 1));
}
