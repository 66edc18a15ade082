/* Releases and waits from inside the interrupt, print and log callbacks. */
#include "support.h"

#include <stdatomic.h>

enum { LENGTH = 1024 };

static uint32_t *memory;
static emc_kernel kernel;
static emc_event event;
static atomic_int calls;

static bool unregister_and_stop(void *user) {
    (void)user;
    calls++;
    REFUSED(emc_host_unregister(memory), INVALID_ARGUMENT, "still uses");
    return true;
}

/* The launch waits behind other work, and so asks the callback while it holds the memory. */
static emc_status launch_behind_other_work(emc_interrupt_callback callback) {
    /* On a busy machine, compiling the kernel could outlast the other work. */
    OK(emc_kernel_launch(kernel, THREADS(LENGTH, {.name = "data", .data = memory, .size = LENGTH * 4})));
    occupy_device();
    OK(emc_set_interrupt_callback(callback, NULL));
    const emc_status status =
        emc_kernel_launch(kernel, THREADS(LENGTH, {.name = "data", .data = memory, .size = LENGTH * 4}));
    OK(emc_set_interrupt_callback(NULL, NULL));
    return status;
}

/* No callback is asked while a call is inside the driver. */
static bool waited_in_the_driver(void) { return calls == 0 && submitting_can_block(); }

static void memory_in_use_stays_registered(void) {
    kernel = new_kernel(DEFAULT_DEVICE, TRIPLE);
    memory = new_count(LENGTH);
    OK(emc_host_register(memory, LENGTH * 4));
    const emc_status status = launch_behind_other_work(unregister_and_stop);
    CHECK(waited_in_the_driver() ? status == EMC_STATUS_OK : calls == 1 && status != EMC_STATUS_OK);
    OK(emc_host_unregister(memory));
    free(memory);
}

static bool release_everything(void *user) {
    (void)user;
    if (calls++ == 0) {
        OK(emc_host_free(memory));
        OK(emc_kernel_destroy(kernel));
        OK(emc_trim());
    }
    return false;
}

static void memory_in_use_is_freed_as_the_call_returns(void) {
    kernel = new_kernel(DEFAULT_DEVICE, TRIPLE);
    OK(emc_host_alloc(LENGTH * 4, (void **)&memory));
    OK(launch_behind_other_work(release_everything));
    if (waited_in_the_driver()) return;
    REFUSED(emc_host_free(memory), INVALID_ARGUMENT, "allocated");
}

static atomic_bool event_is_made;

static void release_on_line(const char *line, void *idle) {
    (void)line;
    WAIT_UNTIL(event_is_made);
    REFUSED(emc_event_destroy(event), INVALID_ARGUMENT, "callback");
    REFUSED(emc_host_unregister(memory), INVALID_ARGUMENT, "still uses");
    OK(emc_host_unregister(idle));
    calls++;
}

static void the_print_callback_does_not_wait_for_its_own_kernel(void) {
    uint32_t *idle = new_count(LENGTH);
    kernel = new_kernel(DEFAULT_DEVICE, PRINTING);
    memory = new_count(LENGTH);
    OK(emc_host_register(idle, LENGTH * 4));
    OK(emc_host_register(memory, LENGTH * 4));
    OK(emc_set_print_callback(release_on_line, idle));
    OK(emc_kernel_launch_async(kernel, THREADS(LENGTH, {.name = "data", .data = memory, .size = LENGTH * 4}), &event));
    event_is_made = true;
    finish(event);
    EQUAL(calls, 1);
    EACH(memory, LENGTH, i + 1);
    OK(emc_host_unregister(memory));
    free(memory);
    free(idle);
}

static void unregister_on_message(emc_log_level level, const char *message, void *user) {
    (void)level, (void)message, (void)user;
    if (calls++ == 0) OK(emc_host_unregister(memory));
}

static void the_log_callback_unregisters_idle_memory(void) {
    kernel = new_kernel(DEFAULT_DEVICE, TRIPLE);
    memory = new_count(LENGTH);
    OK(emc_host_register(memory, LENGTH * 4));
    OK(emc_kernel_launch(kernel, THREADS(LENGTH, {.name = "data", .data = memory, .size = LENGTH * 4})));
    OK(emc_set_log_callback(unregister_on_message, EMC_LOG_LEVEL_DEBUG, NULL));
    OK(emc_device_destroy(new_device()));
    OK(emc_set_log_callback(NULL, 0, NULL));
    CHECK(calls > 0);
    REFUSED(emc_host_unregister(memory), INVALID_ARGUMENT, "registered");
    free(memory);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(memory_in_use_stays_registered),
        TEST(memory_in_use_is_freed_as_the_call_returns),
        TEST(the_print_callback_does_not_wait_for_its_own_kernel),
        TEST(the_log_callback_unregisters_idle_memory),
    };
    return RUN_APART(tests, 1);
}
