/* Batched jobs. */
#include "support.h"

enum { ITEMS = 1000, PER_BATCH = 100 };

static const emc_kernel_desc add = {.struct_size = sizeof add, .source = ADD};

/* What the callbacks share. A job adds each item's index to seven times that. */
struct state {
    uint32_t indices[ITEMS], totals[ITEMS];
    size_t done, on_cpu, batches, cancel_after;
    /* Each callback returns this for the batch that starts at `fail_at`. */
    emc_status encode_status, decode_status, cpu_status;
    size_t fail_at;
    const emc_kernel_desc *source;
    emc_kernel kernel;
    emc_batch last_batch;
    uintptr_t thread;
};

static emc_status encode(emc_span span, emc_batch batch, void *user) {
    struct state *state = user;
    const size_t count = span.end - span.start;
    EQUAL(thread_id(), state->thread);
    if (span.start == state->fail_at && state->encode_status) return state->encode_status;
    state->last_batch = batch;
    void *memory;
    const emc_status status =
        emc_batch_stage(batch, &(emc_arg){.name = "left", .size = count * 4, .role = EMC_ROLE_INPUT}, &memory);
    if (status) return status;
    uint32_t *left = memory;
    EACH(left, count, 0);
    for (size_t i = 0; i < count; i++) left[i] = 7 * (uint32_t)(span.start + i);
    const emc_launch_desc *launch =
        THREADS((uint32_t)count, {.binding = 1, .const_data = state->indices + span.start, .size = count * 4},
                {.name = "total", .size = count * 4, .role = EMC_ROLE_OUTPUT});
    return state->kernel.id ? emc_batch_launch_kernel(batch, state->kernel, launch)
                            : emc_batch_launch(batch, state->source, launch);
}

static emc_status decode(emc_span span, const emc_output *outputs, uintptr_t count, void *user) {
    struct state *state = user;
    EQUAL(thread_id(), state->thread);
    if (span.start == state->fail_at && state->decode_status) return state->decode_status;
    EQUAL(span.start, state->done);
    CHECK(count == 1 && strcmp(outputs[0].name, "total") == 0);
    EQUAL(outputs[0].size, (span.end - span.start) * 4);
    memcpy(state->totals + span.start, outputs[0].data, outputs[0].size);
    state->done = span.end;
    return EMC_STATUS_OK;
}

static emc_status cpu(emc_span span, void *user) {
    struct state *state = user;
    if (span.start == state->fail_at && state->cpu_status) return state->cpu_status;
    EQUAL(span.start, state->done);
    for (size_t i = span.start; i < span.end; i++, state->on_cpu++) state->totals[i] = 8 * (uint32_t)i;
    state->done = span.end;
    return EMC_STATUS_OK;
}

static bool progress(const emc_batch_info *batch, void *user) {
    struct state *state = user;
    EQUAL(batch->span.end, state->done);
    EQUAL(batch->device < 0, strcmp(batch->device_name, "CPU") == 0);
    return ++state->batches == state->cancel_after;
}

static emc_job_desc new_job(struct state *state) {
    *state = (struct state){.source = &add, .thread = thread_id()};
    count_up(state->indices, ITEMS);
    return (emc_job_desc){.struct_size = sizeof(emc_job_desc),
                          .label = "eightfold",
                          .item_count = ITEMS,
                          .item_size = 8,
                          .encode = encode,
                          .decode = decode,
                          .cpu = cpu,
                          .progress = progress,
                          .user = state,
                          .mode = EMC_JOB_MODE_PREFER_GPU,
                          .batch_bytes = 8 * PER_BATCH};
}

static emc_batch_info batch_of(emc_job_report report, size_t index) {
    emc_batch_info info = {.struct_size = sizeof info};
    OK(emc_job_report_get_batch(report, index, &info));
    return info;
}

static emc_job_info whole_of(emc_job_report report) {
    emc_job_info info = {.struct_size = sizeof info};
    OK(emc_job_report_get_info(report, &info));
    return info;
}

static void two_devices_share_a_job(void) {
    struct state state;
    emc_job_desc job = new_job(&state);
    const emc_device team[] = {DEFAULT_DEVICE, new_device()};
    job.devices = team;
    job.device_count = 2;
    state.kernel = new_kernel(team[1], ADD);
    emc_job_report report;
    OK(emc_job_run(&job, &report));
    EACH(state.totals, ITEMS, 8 * i);
    const emc_job_info whole = whole_of(report);
    CHECK(whole.done.end == ITEMS && whole.left.start == ITEMS && whole.batch_count == 10 && !*whole.device_errors);
    const emc_batch_info second = batch_of(report, 1);
    CHECK(batch_of(report, 0).device == 0 && second.span.start == PER_BATCH && second.bytes == 12 * PER_BATCH);
    CHECK(second.reason == EMC_BATCH_REASON_DEVICE_FREE && second.run > 0 && second.run < whole.elapsed);
    CHECK(strstr(second.device_name, info_of(team[1]).name));
    int on_second = 0;
    for (size_t i = 0; i < whole.batch_count; i++) on_second += batch_of(report, i).device == 1;
    CHECK(on_second > 0);
    REFUSED(emc_job_report_get_batch(report, 10, &(emc_batch_info){.struct_size = sizeof second}), OUT_OF_RANGE, "10");
    REFUSED(emc_batch_launch(state.last_batch, &add, THREADS(1, {.name = "left"})), INVALID_HANDLE, "batch");
    OK(emc_job_report_destroy(report));
    OK(emc_kernel_destroy(state.kernel));
    OK(emc_device_destroy(team[1]));
}

static void a_budget_halves_batches(void) {
    struct state state;
    emc_job_desc job = new_job(&state);
    /* Each item binds 12 bytes, far more than it says. */
    uint64_t sizes[ITEMS] = {0};
    job.item_sizes = sizes;
    job.item_size = 0;
    job.budget = 8000;
    emc_job_report report;
    OK(emc_job_run(&job, &report));
    EACH(state.totals, ITEMS, 8 * i);
    EQUAL(batch_of(report, 0).reason, EMC_BATCH_REASON_HALVED);
    OK(emc_job_report_destroy(report));
}

static void a_small_job_goes_to_the_cpu_unless_its_wgsl_is_wrong(void) {
    struct state state;
    emc_job_desc job = new_job(&state);
    job.mode = EMC_JOB_MODE_AUTO;
    state.source = &(emc_kernel_desc){.struct_size = sizeof add, .source = "fn oops("};
    REFUSED(emc_job_run(&job, NULL), SHADER, "oops");
    state.source = &add;
    OK(emc_job_run(&job, NULL));
    EQUAL(state.on_cpu, ITEMS);
    EACH(state.totals, ITEMS, 8 * i);
}

static void a_failed_job_says_what_is_done_and_can_go_on(void) {
    struct state state;
    emc_job_desc job = new_job(&state);
    state.fail_at = 300;
    state.decode_status = EMC_STATUS_LAYOUT;
    emc_job_report report;
    REFUSED(emc_job_run(&job, &report), LAYOUT,
            "job `eightfold` ended with items 0..300 of 0..1000 done: "
            "`decode` failed for items 300..400: it returned 4");
    const emc_span left = whole_of(report).left;
    OK(emc_job_report_destroy(report));
    job.span = &left;
    state.encode_status = (emc_status)-5;
    REFUSED(emc_job_run(&job, NULL), INTERRUPTED, "`encode` failed for items 300..400: it returned -5");
    job.mode = EMC_JOB_MODE_CPU_ONLY;
    state.cpu_status = EMC_STATUS_INTERNAL;
    REFUSED(emc_job_run(&job, NULL), INTERNAL, "`cpu`");
    state.cpu_status = EMC_STATUS_OK;
    state.cancel_after = 5;
    REFUSED(emc_job_run(&job, NULL), INTERRUPTED, "items 300..500 of 300..1000 done");
    job.span = &(emc_span){500, ITEMS};
    OK(emc_job_run(&job, NULL));
    EACH(state.totals, ITEMS, 8 * i);
}

static emc_status encode_badly(emc_span span, emc_batch batch, void *user) {
    void *memory;
    (void)span;
    REFUSED(emc_batch_stage(batch, NULL, &memory), INVALID_ARGUMENT, "arg");
    REFUSED(emc_batch_stage(batch, &(emc_arg){.name = "left", .size = 4}, NULL), INVALID_ARGUMENT, "memory");
    REFUSED(emc_batch_stage(batch, &(emc_arg){.data = user, .size = 4}, &memory), INVALID_ARGUMENT, "no memory");
    REFUSED(emc_batch_launch(batch, NULL, THREADS(1, {.name = "left"})), INVALID_ARGUMENT, "NULL");
    REFUSED(emc_batch_launch(batch, &add, THREADS(1, {.name = "left", .size = 4})), INVALID_ARGUMENT, "NULL");
    const emc_launch_desc *launch = THREADS(1, {.name = "total", .data = user, .size = 4, .role = EMC_ROLE_OUTPUT});
    return emc_batch_launch(batch, &add, launch);
}

/* The job with one field changed is refused. */
#define REFUSED_WITH(field, value, status, word)                \
    do {                                                        \
        emc_job_desc changed = new_job(&state);                 \
        emc_job_report report = {99};                           \
        changed.field = value;                                  \
        REFUSED(emc_job_run(&changed, &report), status, word);  \
        OK(emc_job_report_destroy(report));                     \
        EQUAL(state.done, 0);                                   \
    } while (0)

static void bad_descriptors_are_refused(void) {
    struct state state;
    const emc_span outside = {1, ITEMS + 1};
    REFUSED(emc_job_run(NULL, NULL), INVALID_ARGUMENT, "desc");
    REFUSED_WITH(struct_size, 0, INVALID_ARGUMENT, "struct_size");
    REFUSED_WITH(encode, NULL, INVALID_ARGUMENT, "encode");
    REFUSED_WITH(decode, NULL, INVALID_ARGUMENT, "decode");
    REFUSED_WITH(item_size, 0, INVALID_ARGUMENT, "item_size");
    REFUSED_WITH(item_count, SIZE_MAX, INVALID_ARGUMENT, "item_count");
    REFUSED_WITH(item_size, UINT64_MAX, UNSUPPORTED, "item 0");
    REFUSED_WITH(mode, (emc_job_mode)9, INVALID_ARGUMENT, "mode");
    REFUSED_WITH(device_count, 1, INVALID_ARGUMENT, "devices");
    REFUSED_WITH(span, &outside, OUT_OF_RANGE, "1..1001");
    REFUSED_WITH(budget, 7, UNSUPPORTED, "budget");
    REFUSED_WITH(encode, encode_badly, INVALID_ARGUMENT, "`encode` failed for items 0..100: `total` is an output");
}

static void with_no_device_the_cpu_runs_it(void) {
    struct state state;
    emc_job_desc job = new_job(&state);
    emc_job_report report;
    set_variable("EMCOMPUTE_DEVICE", "no such device");
    OK(emc_job_run(&job, &report));
    EQUAL(state.on_cpu, ITEMS);
    EQUAL(batch_of(report, 9).reason, EMC_BATCH_REASON_NO_DEVICE);
    CHECK(strstr(whole_of(report).device_errors, "matches no device"));
    OK(emc_job_report_destroy(report));
    job.cpu = NULL;
    REFUSED(emc_job_run(&job, NULL), NO_DEVICE, "no items done");
}

static bool leave(const emc_batch_info *batch, void *user) {
    (void)batch, (void)user;
    set_time_limit(PROMPT_EXIT_SECONDS);
    exit(0);
}

static void *run_until_exit(void *unused) {
    struct state state;
    emc_job_desc job = new_job(&state);
    job.progress = leave;
    emc_job_run(&job, NULL);
    FAIL("the job returned");
    return unused;
}

static void a_callback_may_exit(void) { join_thread(start_thread(run_until_exit, NULL, 0)); }

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(two_devices_share_a_job),
        TEST(a_budget_halves_batches),
        TEST(a_small_job_goes_to_the_cpu_unless_its_wgsl_is_wrong),
        TEST(a_failed_job_says_what_is_done_and_can_go_on),
        TEST(bad_descriptors_are_refused),
        TEST(with_no_device_the_cpu_runs_it),
        TEST(a_callback_may_exit),
    };
    return RUN_APART(tests, 1);
}
