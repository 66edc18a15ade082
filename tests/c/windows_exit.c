/*
 * ExitProcess ends the other threads before any exit handler of a DLL runs. Programs leave that way when they are
 * written in Rust or Go, or have a C runtime of their own. EMCOMPUTE_TEST_RUNS is how often each test runs.
 */
#include "support.h"

#include <stdatomic.h>
#include <windows.h>

static atomic_bool is_in_a_call;
static emc_buffer kept;
static emc_event event;

static void exit_abruptly(void) {
    set_time_limit(PROMPT_EXIT_SECONDS);
    ExitProcess(0);
}

static void call_at_detach(void (*function)(void)) {
    ((void (*)(void (*)(void)))find_function(load_library("test_plugin.dll"), "call_at_detach"))(function);
}

static void stay_in_the_call(emc_log_level level, const char *message, void *user) {
    (void)level, (void)message, (void)user;
    is_in_a_call = true;
    Sleep(INFINITE);
}

static void *open_device(void *unused) {
    new_device();
    return unused;
}

static void stick_a_thread_in_a_call(void) {
    check_compute_works();
    OK(emc_set_log_callback(stay_in_the_call, EMC_LOG_LEVEL_INFO, NULL));
    start_thread(open_device, NULL, 0);
    WAIT_UNTIL(is_in_a_call);
}

static void it_does_not_wait_for_a_thread_that_was_in_a_call(void) {
    stick_a_thread_in_a_call();
    exit_abruptly();
}

/* A thread that loads a DLL is held up like this, by the lock that exit() holds. */
static void an_ordinary_exit_gives_up_on_a_call_soon(void) {
    stick_a_thread_in_a_call();
    set_time_limit(PROMPT_EXIT_SECONDS);
}

static void call_and_destroy(void) {
    uint32_t value = 5;
    const double start = seconds_now();
    REFUSED(COMPUTE(one_call(TRIPLE, 1), BINDER(0, &value, 4)), NO_DEVICE, "exiting");
    REFUSED(emc_buffer_read_async(kept, 0, &value, 4, &event), NO_DEVICE, "exiting");
    OK(emc_event_destroy(event));
    OK(emc_buffer_destroy(kept));
    CHECK(value == 5 && seconds_now() < start + 1);
}

static void a_dll_that_calls_as_it_is_detached_is_refused(void) {
    static uint32_t data[64];
    kept = new_buffer(DEFAULT_DEVICE, COUNT(data));
    OK(emc_buffer_read_async(kept, 0, data, sizeof data, &event));
    OK(emc_event_wait(event, EMC_FOREVER));
    call_at_detach(call_and_destroy);
    exit_abruptly();
}

/* The copy that this starts writes the trace. */
static void the_trace_is_completed(void) {
    if (getenv("EMCOMPUTE_PROFILE")) {
        check_compute_works();
        exit_abruptly();
    }
    struct ending ending;
    char trace_path[MAX_PATH + 32];
    snprintf(trace_path + GetTempPathA(MAX_PATH, trace_path), 32, "emcompute-%u.json", process_id());
    set_variable("EMCOMPUTE_PROFILE", trace_path);
    run_copy(NULL, temporary_file(), &ending);
    EQUAL(ending.status, 0);
    FILE *trace = fopen(trace_path, "rbD");
    CHECK(trace && fseek(trace, -2, SEEK_END) == 0 && fgetc(trace) == ']');
    fclose(trace);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(it_does_not_wait_for_a_thread_that_was_in_a_call),
        TEST(an_ordinary_exit_gives_up_on_a_call_soon),
        TEST(a_dll_that_calls_as_it_is_detached_is_refused),
        TEST(the_trace_is_completed),
    };
    return RUN_APART(tests, (int)setting("EMCOMPUTE_TEST_RUNS", 1));
}
