/* Handles that are stale, of the wrong kind, of another device, or destroyed during a call. */
#include "support.h"

#include <stdatomic.h>

static emc_device device;
static emc_kernel kernel;
static emc_buffer buffer;
static emc_event event;
static emc_sequence sequence;

static void create_all(void) {
    device = new_device();
    kernel = new_kernel(device, TRIPLE);
    buffer = new_buffer(device, 64);
    OK(emc_event_create(device, &event));
    OK(emc_sequence_create(device, &sequence));
}

static void destroy_all(void) {
    OK(emc_device_destroy(device));
    OK(emc_kernel_destroy(kernel));
    OK(emc_buffer_destroy(buffer));
    OK(emc_event_destroy(event));
    OK(emc_sequence_destroy(sequence));
}

#define BAD(call) REFUSED(call, INVALID_HANDLE, why)
#define ON(target) THREADS(64, {.name = "data", .buffer = target})
#define OUT(type) (&(type){.struct_size = sizeof(type)})

static void check_bad_device(emc_device bad, const char *why) {
    const emc_kernel_desc desc = {.struct_size = sizeof desc, .source = TRIPLE};
    BAD(emc_device_get_info(bad, OUT(emc_device_info)));
    BAD(emc_device_get_memory_use(bad, &(emc_memory_use){0}));
    BAD(emc_device_wait(bad));
    BAD(emc_kernel_create(bad, &desc, &kernel));
    BAD(emc_buffer_create(bad, NULL, 4, &buffer));
    BAD(emc_event_create(bad, &event));
    BAD(emc_sequence_create(bad, &sequence));
    BAD(emc_device_destroy(bad));
}

static void check_bad_kernel(emc_kernel bad, const char *why) {
    BAD(emc_kernel_launch(bad, ON(buffer)));
    BAD(emc_kernel_launch_async(bad, ON(buffer), &event));
    BAD(emc_sequence_add_launch(sequence, bad, ON(buffer)));
    BAD(emc_kernel_get_info(bad, OUT(emc_kernel_info)));
    BAD(emc_kernel_get_binding(bad, 0, OUT(emc_binding_info)));
    BAD(emc_kernel_get_type(bad, 0, OUT(emc_type_info)));
    BAD(emc_kernel_get_member(bad, 0, 0, OUT(emc_member_info)));
    if (bad.id != 0) BAD(emc_kernel_destroy(bad));
}

/* The calls that bring a buffer together with another object. */
static void check_bad_partner(emc_buffer bad, const char *why) {
    emc_launch_desc *indirect = ON(buffer);
    indirect->grid = EMC_GRID_INDIRECT;
    indirect->indirect = bad;
    BAD(emc_kernel_launch(kernel, indirect));
    BAD(emc_buffer_copy(bad, 0, buffer, 0, 4));
    BAD(emc_buffer_copy(buffer, 0, bad, 0, 4));
    BAD(emc_sequence_add_copy(sequence, bad, 0, buffer, 0, 4));
    BAD(emc_sequence_add_copy(sequence, buffer, 0, bad, 0, 4));
    /* In an argument, zero means that it is no buffer. */
    if (bad.id == 0) return;
    BAD(emc_kernel_launch(kernel, ON(bad)));
    BAD(emc_kernel_launch_async(kernel, ON(bad), &event));
    BAD(emc_sequence_add_launch(sequence, kernel, ON(bad)));
}

static void check_bad_buffer(emc_buffer bad, const char *why) {
    uint64_t word = 0;
    check_bad_partner(bad, why);
    BAD(emc_buffer_get_size(bad, &word));
    BAD(emc_buffer_clone(bad, &buffer));
    BAD(emc_buffer_read(bad, 0, &word, 8));
    BAD(emc_buffer_write(bad, 0, &word, 8));
    BAD(emc_buffer_read_async(bad, 0, &word, 8, &event));
    BAD(emc_buffer_write_async(bad, 0, &word, 8, &event));
    BAD(emc_buffer_fill(bad, 0, 8, &word, 8));
    if (bad.id != 0) BAD(emc_buffer_destroy(bad));
}

static void check_bad_event(emc_event bad, const char *why) {
    BAD(emc_event_wait(bad, 0));
    BAD(emc_event_poll(bad, &(bool){false}));
    if (bad.id != 0) BAD(emc_event_destroy(bad));
}

static void check_bad_sequence(emc_sequence bad, const char *why) {
    BAD(emc_sequence_add_launch(bad, kernel, ON(buffer)));
    BAD(emc_sequence_add_copy(bad, buffer, 0, buffer, 4, 4));
    BAD(emc_sequence_set_parameter(bad, 0, &(emc_arg){.name = "data", .data = &bad, .size = 4}));
    BAD(emc_sequence_run(bad, 1));
    if (bad.id != 0) BAD(emc_sequence_destroy(bad));
}

/* The ids go in the order of the variables above. Afterwards the good handles still work. */
static void check_all_bad(const uint64_t ids[5], const char *why) {
    if (ids[0] != 0) check_bad_device((emc_device){ids[0]}, why);
    check_bad_kernel((emc_kernel){ids[1]}, why);
    check_bad_buffer((emc_buffer){ids[2]}, why);
    check_bad_event((emc_event){ids[3]}, why);
    check_bad_sequence((emc_sequence){ids[4]}, why);
    OK(emc_sequence_run(sequence, 1));
    BUFFER_HOLDS(buffer, 64, i);
    destroy_all();
}

static void destroyed_handles_stay_dead_when_new_ones_are_made(void) {
    create_all();
    const uint64_t old[] = {device.id, kernel.id, buffer.id, event.id, sequence.id};
    destroy_all();
    create_all();
    check_all_bad(old, "destroyed");
}

static void handles_that_were_never_made(void) {
    create_all();
    check_all_bad((uint64_t[]){UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX, UINT64_MAX}, "never created");
}

static void handles_of_the_wrong_kind(void) {
    create_all();
    check_all_bad((uint64_t[]){kernel.id, buffer.id, event.id, sequence.id, device.id}, "instead");
}

static void zero_handles_can_only_be_destroyed(void) {
    create_all();
    check_all_bad((uint64_t[5]){0}, "zero");
    device.id = kernel.id = buffer.id = event.id = sequence.id = 0;
    destroy_all();
    check_compute_works();
}

static void handles_of_another_device(void) {
    const char *why = "another device";
    create_all();
    const emc_buffer foreign = new_buffer(DEFAULT_DEVICE, 64);
    check_bad_partner(foreign, why);
    BAD(emc_sequence_add_launch(sequence, new_kernel(DEFAULT_DEVICE, TRIPLE), ON(foreign)));
    BAD(emc_sequence_add_copy(sequence, foreign, 0, foreign, 4, 4));
    BUFFER_HOLDS(foreign, 64, i);
    destroy_all();
}

static void objects_outlive_their_devices_handle(void) {
    create_all();
    OK(emc_device_destroy(device));
    OK(emc_kernel_launch(kernel, ON(buffer)));
    OK(emc_event_wait(event, EMC_FOREVER));
    BUFFER_HOLDS(buffer, 64, i * 3 + 1);
    device.id = 0;
    destroy_all();
}

static atomic_int rounds;

static bool went_through(emc_status status) {
    if (status != EMC_STATUS_OK) REFUSED(status, INVALID_HANDLE, "destroyed");
    return status == EMC_STATUS_OK;
}

static void *use_until_destroyed(void *unused) {
    for (bool is_alive = true; is_alive; rounds++) {
        uint32_t own[2000], shared[64];
        const emc_arg data = {.name = "data", .data = count_up(own, 2000), .size = sizeof own};
        is_alive = went_through(emc_kernel_launch(kernel, THREADS(2000, data)));
        EACH(own, 2000, is_alive ? i * 3 + 1 : i);
        is_alive |= went_through(emc_sequence_run(sequence, 3));
        if (went_through(emc_buffer_read(buffer, 0, shared, sizeof shared))) EACH(shared, 64, i % 32);
        is_alive |= went_through(emc_event_wait(event, EMC_FOREVER));
        is_alive |= went_through(emc_device_wait(device));
    }
    return unused;
}

static void handles_destroyed_by_another_thread_during_calls(void) {
    uint64_t seed = 1;
    for (int attempt = 0; attempt < 6; attempt++) {
        create_all();
        OK(emc_sequence_add_copy(sequence, buffer, 128, buffer, 0, 128));
        OK(emc_sequence_run(sequence, 1));
        rounds = 0;
        thread_handle users[3];
        for (size_t i = 0; i < COUNT(users); i++) users[i] = start_thread(use_until_destroyed, NULL, 0);
        WAIT_UNTIL(rounds >= attempt);
        sleep_microseconds(next_random(&seed) % 2000);
        destroy_all();
        for (size_t i = 0; i < COUNT(users); i++) join_thread(users[i]);
    }
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(destroyed_handles_stay_dead_when_new_ones_are_made),
        TEST(handles_that_were_never_made),
        TEST(handles_of_the_wrong_kind),
        TEST(zero_handles_can_only_be_destroyed),
        TEST(handles_of_another_device),
        TEST(objects_outlive_their_devices_handle),
        TEST(handles_destroyed_by_another_thread_during_calls),
    };
    return RUN_TOGETHER(tests);
}
