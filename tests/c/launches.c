/* Launches: arguments, roles, grids, order and deferred failures. */
#include "support.h"

#define HOST(binding_name, array, ...) {.name = binding_name, .data = array, .size = sizeof array, __VA_ARGS__}

static uint32_t tally(emc_launch_desc grid) {
    uint32_t counter = 0;
    grid.struct_size = sizeof grid;
    grid.args = &(emc_arg){.name = "counter", .data = &counter, .size = 4};
    grid.arg_count = 1;
    OK(emc_kernel_launch(new_kernel(DEFAULT_DEVICE, TALLY), &grid));
    return counter;
}

/* Returns a buffer that the failed launch should have written. */
static emc_buffer fail_later(void) {
    emc_buffer counts, counter = new_buffer(DEFAULT_DEVICE, 1);
    OK(emc_buffer_create(DEFAULT_DEVICE, (uint32_t[]){1, TOO_MANY_GROUPS, 1}, 12, &counts));
    emc_launch_desc *launch = THREADS(0, {.name = "counter", .buffer = counter});
    launch->grid = EMC_GRID_INDIRECT;
    launch->indirect = counts;
    OK(emc_kernel_launch(new_kernel(DEFAULT_DEVICE, TALLY), launch));
    return counter;
}

static void host_memory_and_unaligned_ranges_mix(void) {
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 300);
    uint32_t left[100];
    OK(emc_kernel_launch(new_kernel(DEFAULT_DEVICE, ADD),
                         THREADS(100, {.name = "left", .const_data = count_up(left, 100), .size = sizeof left},
                                 {.binding = 1, .buffer = buffer, .offset = 4, .size = 400},
                                 {.name = "total", .buffer = buffer, .offset = 4 * 51, .size = 400})));
    BUFFER_HOLDS(buffer, 300, i >= 51 && i < 151 ? 2 * (i - 51) + 1 : i);
}

static void roles_decide_what_moves(void) {
    const emc_kernel triple = new_kernel(DEFAULT_DEVICE, TRIPLE);
    uint32_t data[70];
    count_up(data, 70);
    OK(emc_kernel_launch(triple, THREADS(70, HOST("data", data, .role = EMC_ROLE_INPUT))));
    EACH(data, 70, i);
    OK(emc_kernel_launch(triple, THREADS(60, HOST("data", data, .role = EMC_ROLE_OUTPUT))));
    EACH(data, 70, i < 60);
    OK(emc_kernel_launch(new_kernel(DEFAULT_DEVICE, ADD),
                         THREADS(70, {.name = "left", .size = sizeof data, .role = EMC_ROLE_SCRATCH},
                                 {.name = "right", .buffer = new_buffer(DEFAULT_DEVICE, 70)}, HOST("total", data))));
    EACH(data, 70, i);
}

static void bad_arguments_are_refused(void) {
    const emc_kernel kernel = new_kernel(DEFAULT_DEVICE, TRIPLE);
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 16);
    uint32_t data[16];
    count_up(data, 16);
#define WITH(...) emc_kernel_launch(kernel, THREADS(16, __VA_ARGS__))
    REFUSED(WITH(HOST("date", data)), INVALID_ARGUMENT, "date");
    REFUSED(WITH(HOST("\xFF", data)), INVALID_ARGUMENT, "UTF-8");
    REFUSED(WITH(HOST("data", data), HOST(NULL, data)), INVALID_ARGUMENT, "twice");
    REFUSED(WITH(HOST("data", data, .element_size = 8)), LAYOUT, "8 bytes");
    REFUSED(WITH(HOST("data", data, .scalar = EMC_SCALAR_F32)), LAYOUT, "f32");
    REFUSED(WITH(HOST("data", data, .scalar = 77)), INVALID_ARGUMENT, "77");
    REFUSED(WITH(HOST("data", data, .offset = 4)), INVALID_ARGUMENT, "offset");
    REFUSED(WITH(HOST("data", data, .buffer = buffer)), INVALID_ARGUMENT, "more than one");
    REFUSED(WITH(HOST("data", data, .role = EMC_ROLE_SCRATCH)), INVALID_ARGUMENT, "scratch");
    REFUSED(WITH({.name = "data", .const_data = data, .size = 64}), INVALID_ARGUMENT, "read-only");
    REFUSED(WITH({.name = "data", .size = 64}), INVALID_ARGUMENT, "NULL");
    REFUSED(WITH({.name = "data", .buffer = buffer, .role = EMC_ROLE_OUTPUT}), INVALID_ARGUMENT, "role");
    REFUSED(WITH({.name = "data", .buffer = buffer, .offset = 8, .size = 64}), OUT_OF_RANGE, "72");
    REFUSED(WITH({.name = "data", .buffer = buffer, .offset = 68}), OUT_OF_RANGE, "68");
    EACH(data, 16, i);
    BUFFER_HOLDS(buffer, 16, i);
}

static void a_grid_counts_threads_groups_or_what_a_buffer_holds(void) {
    EQUAL(tally((emc_launch_desc){.x = 0}), 0);
    EQUAL(tally((emc_launch_desc){.x = 65}), 65);
    EQUAL(tally((emc_launch_desc){.x = 70, .y = 3, .z = 2}), 420);
    EQUAL(tally((emc_launch_desc){.grid = EMC_GRID_GROUPS, .x = 2, .z = 3}), 384);
    const emc_buffer counts = new_buffer(DEFAULT_DEVICE, 5);
    EQUAL(tally((emc_launch_desc){.grid = EMC_GRID_INDIRECT, .indirect = counts, .indirect_offset = 8}), 24 * 64);
    EQUAL(tally((emc_launch_desc){.grid = EMC_GRID_INDIRECT, .indirect = counts}), 0);
}

static void a_bad_indirect_grid_is_refused(void) {
    const emc_kernel kernel = new_kernel(DEFAULT_DEVICE, TALLY);
    emc_launch_desc *launch = THREADS(1, {.name = "counter", .buffer = new_buffer(DEFAULT_DEVICE, 1)});
    launch->indirect = new_buffer(DEFAULT_DEVICE, 2);
    REFUSED(emc_kernel_launch(kernel, launch), INVALID_ARGUMENT, "EMC_GRID_INDIRECT");
    launch->grid = EMC_GRID_INDIRECT;
    REFUSED(emc_kernel_launch(kernel, launch), OUT_OF_RANGE, "12");
}

static void a_parameter_is_copied_by_each_launch(void) {
    const emc_kernel shift = new_kernel(DEFAULT_DEVICE, SHIFT);
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 64);
    for (uint32_t amount = 1; amount <= 1000; amount++) {
        OK(emc_kernel_launch(shift, THREADS(64, {.name = "data", .buffer = buffer},
                                            {.name = "amount", .const_data = &amount, .size = 4})));
    }
    BUFFER_HOLDS(buffer, 64, i + 500500);
}

static void blocking_and_asynchronous_calls_run_in_call_order(void) {
    const emc_kernel triple = new_kernel(DEFAULT_DEVICE, TRIPLE);
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 5000);
    static uint32_t ones[5000], middle[5000];
    emc_event events[4];
    for (size_t i = 0; i < 5000; i++) ones[i] = 1;
    OK(emc_buffer_write_async(buffer, 0, ones, sizeof ones, &events[0]));
    OK(emc_kernel_launch(triple, THREADS(5000, {.name = "data", .buffer = buffer})));
    OK(emc_buffer_read_async(buffer, 0, middle, sizeof middle, &events[1]));
    OK(emc_kernel_launch_async(triple, THREADS(5000, {.name = "data", .buffer = buffer}), &events[2]));
    OK(emc_event_create(DEFAULT_DEVICE, &events[3]));
    BUFFER_HOLDS(buffer, 5000, 13);
    finish(events[3]);
    EACH(middle, 5000, 4);
    for (int i = 0; i < 3; i++) {
        bool done = false;
        OK(emc_event_poll(events[i], &done));
        CHECK(done);
        finish(events[i]);
    }
}

static void a_deferred_failure_stays_with_its_buffer(void) {
    uint32_t value = 77;
    const emc_buffer counter = fail_later();
    REFUSED(emc_buffer_read(counter, 0, &value, 4), KERNEL_FAULT, "indirect");
    REFUSED(emc_device_wait(DEFAULT_DEVICE), KERNEL_FAULT, "indirect");
    OK(emc_device_wait(DEFAULT_DEVICE));
    REFUSED(emc_buffer_read(counter, 0, &value, 4), KERNEL_FAULT, "not valid");
    EQUAL(value, 77);
    OK(emc_buffer_write(counter, 0, &value, 4));
    OK(emc_buffer_read(counter, 0, &value, 4));
}

static void a_deferred_failure_reaches_a_wait_or_an_event(void) {
    fail_later();
    REFUSED(emc_device_wait(DEFAULT_DEVICE), KERNEL_FAULT, "indirect");
    emc_event event;
    fail_later();
    OK(emc_event_create(DEFAULT_DEVICE, &event));
    REFUSED(emc_event_wait(event, EMC_FOREVER), KERNEL_FAULT, "indirect");
    REFUSED(emc_event_poll(event, &(bool){false}), KERNEL_FAULT, "indirect");
    OK(emc_device_wait(DEFAULT_DEVICE));
}

static void a_deferred_failure_outlasts_an_event_that_nobody_asked(void) {
    static uint32_t value = 77;
    emc_event event;
    OK(emc_buffer_read_async(fail_later(), 0, &value, 4, &event));
    OK(emc_event_destroy(event));
    REFUSED(emc_device_wait(DEFAULT_DEVICE), KERNEL_FAULT, "indirect");
    EQUAL(value, 77);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(host_memory_and_unaligned_ranges_mix),
        TEST(roles_decide_what_moves),
        TEST(bad_arguments_are_refused),
        TEST(a_grid_counts_threads_groups_or_what_a_buffer_holds),
        TEST(a_bad_indirect_grid_is_refused),
        TEST(a_parameter_is_copied_by_each_launch),
        TEST(blocking_and_asynchronous_calls_run_in_call_order),
        TEST(a_deferred_failure_stays_with_its_buffer),
        TEST(a_deferred_failure_reaches_a_wait_or_an_event),
        TEST(a_deferred_failure_outlasts_an_event_that_nobody_asked),
    };
    return RUN_TOGETHER(tests);
}
