/* A kernel that runs for EMCOMPUTE_TEST_SECONDS. */
#include "support.h"

#include <stdatomic.h>

static atomic_bool has_ended;

static double length(void) { return setting("EMCOMPUTE_TEST_SECONDS", 1); }

/* A software device runs kernels on threads of this process, so there only the caller's thread counts. */
static double cpu_seconds(void) {
    return info_of(DEFAULT_DEVICE).software ? thread_cpu_seconds() : process_cpu_seconds();
}

/* Later versions of Mesa's software device make a compile wait for the kernel that is running. */
static bool driver_compiles_meanwhile(void) {
    const emc_device_info info = info_of(DEFAULT_DEVICE);
    return runs_in_the_background() && (!info.software || strstr(info.driver, "Mesa 22."));
}

static void it_finishes_without_burning_a_core(void) {
    const uint32_t groups = busy_groups(length());
    const double before = cpu_seconds(), taken = run_busy(groups), used = cpu_seconds() - before;
    if (used > 0.05 + taken / 10) FAIL("waiting %.2f s took %.2f s of CPU time", taken, used);
}

static void *run_long(void *groups) {
    run_busy(*(uint32_t *)groups);
    has_ended = true;
    return NULL;
}

static void other_threads_compile_meanwhile(void) {
    uint32_t groups = busy_groups(length());
    const thread_handle runner = start_thread(run_long, &groups, 0);
    const double start = seconds_now();
    double longest = 0;
    for (int round = 0; !has_ended; round++) {
        char code[sizeof TRIPLE + 40];
        snprintf(code, sizeof code, "%s const ROUND = %d;", TRIPLE, round);
        const double before = seconds_now();
        OK(emc_kernel_destroy(new_kernel(DEFAULT_DEVICE, code)));
        if (seconds_now() - before > longest) longest = seconds_now() - before;
        sleep_microseconds(20000);
    }
    join_thread(runner);
    const double taken = seconds_now() - start;
    if (driver_compiles_meanwhile() && longest > taken * 0.75) {
        FAIL("a compile took %.2f s of the kernel's %.2f s", longest, taken);
    }
}

static bool on_ask(void *asked) { return ++*(int *)asked >= 2; }

static void an_interrupt_ends_the_call_and_spares_the_memory(void) {
    if (!runs_in_the_background()) return;
    const uint32_t groups = busy_groups(0.5);
    uint32_t work[2] = {BUSY_ROUNDS, 0};
    int asked = 0;
    OK(emc_set_interrupt_callback(on_ask, &asked));
    REFUSED(COMPUTE(one_call(BUSY, groups), BINDER(0, work, sizeof work)), INTERRUPTED, "interrupted");
    OK(emc_set_interrupt_callback(NULL, NULL));
    OK(emc_device_wait(DEFAULT_DEVICE));
    CHECK(asked == 2 && work[1] == 0);
    check_compute_works();
}

static void a_wait_can_time_out_and_be_taken_up_again(void) {
    emc_event event;
    bool done = true;
    occupy_device();
    OK(emc_event_create(DEFAULT_DEVICE, &event));
    OK(emc_event_poll(event, &done));
    if (!submitting_can_block()) {
        CHECK(!done);
        REFUSED(emc_event_wait(event, 1000000), TIMEOUT, "time");
    }
    OK(emc_event_wait(event, EMC_FOREVER));
    OK(emc_event_poll(event, &done));
    CHECK(done);
    finish(event);
}

int main(int argc, char **argv) {
    test_seconds += (unsigned)(10 * length());
    const struct test tests[] = {
        TEST(it_finishes_without_burning_a_core),
        TEST(other_threads_compile_meanwhile),
        TEST(an_interrupt_ends_the_call_and_spares_the_memory),
        TEST(a_wait_can_time_out_and_be_taken_up_again),
    };
    return RUN_TOGETHER(tests);
}
