/* Sequences: recording, replaying and changing parameters. */
#include "support.h"

#define AMOUNT(value) {.name = "amount", .const_data = &(uint32_t){value}, .size = 4}

static emc_buffer data, copy;

/* Adds 1 and then 10 to `data`, and copies all but its first element to `copy`. */
static emc_sequence record(void) {
    const emc_kernel shift = new_kernel(DEFAULT_DEVICE, SHIFT);
    emc_sequence sequence;
    data = new_buffer(DEFAULT_DEVICE, 100), copy = new_buffer(DEFAULT_DEVICE, 99);
    OK(emc_sequence_create(DEFAULT_DEVICE, &sequence));
    OK(emc_sequence_run(sequence, 5));
    OK(emc_sequence_add_launch(sequence, shift, THREADS(100, {.name = "data", .buffer = data}, AMOUNT(1))));
    OK(emc_sequence_add_launch(sequence, shift, THREADS(100, {.name = "data", .buffer = data}, AMOUNT(10))));
    OK(emc_sequence_add_copy(sequence, copy, 0, data, 4, 99 * 4));
    OK(emc_kernel_destroy(shift));
    return sequence;
}

static void nothing_runs_until_asked(void) {
    const emc_sequence sequence = record();
    OK(emc_sequence_run(sequence, 0));
    BUFFER_HOLDS(data, 100, i);
}

static void a_run_outlives_the_handles_that_it_uses(void) {
    const emc_sequence sequence = record();
    OK(emc_buffer_destroy(data));
    OK(emc_sequence_run(sequence, 300));
    OK(emc_sequence_destroy(sequence));
    BUFFER_HOLDS(copy, 99, i + 1 + 3300);
}

static void a_new_parameter_holds_for_later_runs_only(void) {
    const emc_sequence sequence = record();
    OK(emc_sequence_run(sequence, 2));
    OK(emc_sequence_set_parameter(sequence, 1, &(emc_arg)AMOUNT(100)));
    OK(emc_sequence_run(sequence, 3));
    OK(emc_sequence_set_parameter(sequence, EMC_EVERY_STEP, &(emc_arg)AMOUNT(1000)));
    OK(emc_sequence_run(sequence, 1));
    BUFFER_HOLDS(data, 100, i + 22 + 303 + 2000);
}

static void a_refusal_leaves_the_sequence_as_it_was(void) {
    const emc_sequence sequence = record();
    uint32_t host[4] = {0};
    const emc_arg in_host = {.name = "data", .data = host, .size = sizeof host};
    REFUSED(emc_sequence_add_launch(sequence, new_kernel(DEFAULT_DEVICE, TRIPLE), THREADS(4, in_host)),
            INVALID_ARGUMENT, "pass a buffer");
    REFUSED(emc_sequence_add_copy(sequence, copy, 0, data, 0, 400), OUT_OF_RANGE, "396");
    REFUSED(emc_sequence_set_parameter(sequence, 3, &(emc_arg)AMOUNT(0)), OUT_OF_RANGE, "step 3");
    REFUSED(emc_sequence_set_parameter(sequence, 2, &(emc_arg)AMOUNT(0)), INVALID_ARGUMENT, "amount");
    REFUSED(emc_sequence_set_parameter(sequence, 0, &in_host), INVALID_ARGUMENT, "data");
    REFUSED(emc_sequence_set_parameter(sequence, 0, &(emc_arg){.name = "amount", .data = host, .size = 2}), LAYOUT,
            "2");
    OK(emc_sequence_run(sequence, 1));
    BUFFER_HOLDS(copy, 99, i + 12);
}

static void a_new_parameter_of_another_type_is_refused(void) {
    const emc_arg wide = {.name = "amount", .const_data = &(double){2}, .size = 8, .element_size = 8};
    REFUSED(emc_sequence_set_parameter(record(), 0, &wide), LAYOUT, "8");
}

static void a_recording_is_one_step_that_runs_with_the_others(void) {
    const emc_sequence sequence = record();
    const emc_kernel shift = new_kernel(DEFAULT_DEVICE, SHIFT);
    uint32_t word;
    REFUSED(emc_sequence_end_recording(sequence), INVALID_ARGUMENT, "not recording");
    OK(emc_sequence_begin_recording(sequence));
    OK(emc_buffer_fill(data, 0, 400, &(uint32_t){9}, 4));
    OK(emc_sequence_cancel_recording(sequence));
    OK(emc_sequence_begin_recording(sequence));
    REFUSED(emc_sequence_begin_recording(sequence), INVALID_ARGUMENT, "already");
    OK(emc_kernel_launch(shift, THREADS(100, {.name = "data", .buffer = data}, AMOUNT(100))));
    REFUSED(emc_buffer_read(data, 0, &word, 4), INVALID_ARGUMENT, "recording");
    REFUSED(emc_device_wait(DEFAULT_DEVICE), INVALID_ARGUMENT, "recording");
    OK(emc_sequence_end_recording(sequence));
    OK(emc_sequence_add_fill(sequence, copy, 0, 99 * 4, &(uint32_t){7}, 4));
    REFUSED(emc_sequence_set_parameter(sequence, 3, &(emc_arg)AMOUNT(0)), INVALID_ARGUMENT, "amount");
    REFUSED(emc_sequence_set_parameter(sequence, 5, &(emc_arg)AMOUNT(0)), OUT_OF_RANGE, "has 5");
    BUFFER_HOLDS(data, 100, i);
    OK(emc_sequence_run(sequence, 2));
    BUFFER_HOLDS(data, 100, i + 222);
    BUFFER_HOLDS(copy, 99, 7);

    OK(emc_sequence_begin_recording(sequence));
    OK(emc_sequence_destroy(sequence));
    OK(emc_buffer_read(data, 0, &word, 4));
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(nothing_runs_until_asked),
        TEST(a_run_outlives_the_handles_that_it_uses),
        TEST(a_new_parameter_holds_for_later_runs_only),
        TEST(a_recording_is_one_step_that_runs_with_the_others),
        TEST(a_refusal_leaves_the_sequence_as_it_was),
        TEST(a_new_parameter_of_another_type_is_refused),
    };
    return RUN_TOGETHER(tests);
}
