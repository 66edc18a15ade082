/* Times a job that hashes lines, and each of its stages alone on the same batches. */
#include <emcompute.h>
#include <string.h>
#include <time.h>

#define TRY(call)                          \
    do {                                   \
        const emc_status status_ = (call); \
        if (status_) return status_;       \
    } while (0)

enum { DIGEST_BYTES = 32 };

/* Line i is the bytes of `text` from starts[i] up to starts[i + 1]. */
struct lines {
    const char *wgsl;
    const uint8_t *text;
    const uint64_t *starts, *sizes;
    size_t count;
    uint8_t *digests;
};

/* In seconds. */
struct times {
    double job, callbacks_in_job, encode, device, decode, batches;
};

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static size_t text_bytes(const struct lines *lines, emc_span span) {
    return lines->starts[span.end] - lines->starts[span.start];
}

static void pack(const struct lines *lines, emc_span span, uint8_t *text, uint32_t *spans) {
    const uint64_t first = lines->starts[span.start];
    memcpy(text, lines->text + first, text_bytes(lines, span));
    for (size_t line = span.start; line < span.end; line++) {
        *spans++ = (uint32_t)(lines->starts[line] - first);
        *spans++ = (uint32_t)(lines->starts[line + 1] - first);
    }
}

static void unpack(const struct lines *lines, emc_span span, const void *digests) {
    memcpy(lines->digests + span.start * DIGEST_BYTES, digests, (span.end - span.start) * DIGEST_BYTES);
}

static emc_kernel_desc source_of(const struct lines *lines) {
    return (emc_kernel_desc){.struct_size = sizeof(emc_kernel_desc), .source = lines->wgsl};
}

static emc_launch_desc launch_of(size_t count, const emc_arg *args, size_t arg_count) {
    return (emc_launch_desc){
        .struct_size = sizeof(emc_launch_desc), .x = (uint32_t)count, .args = args, .arg_count = arg_count};
}

static emc_status encode(emc_span span, emc_batch batch, void *lines) {
    const size_t count = span.end - span.start;
    void *text, *spans;
    TRY(emc_batch_stage(batch, &(emc_arg){.name = "text", .size = text_bytes(lines, span)}, &text));
    TRY(emc_batch_stage(batch, &(emc_arg){.name = "spans", .size = count * 8}, &spans));
    pack(lines, span, text, spans);
    const emc_arg digests = {.name = "digests", .size = count * DIGEST_BYTES, .role = EMC_ROLE_OUTPUT};
    const emc_kernel_desc source = source_of(lines);
    const emc_launch_desc launch = launch_of(count, &digests, 1);
    return emc_batch_launch(batch, &source, &launch);
}

static emc_status decode(emc_span span, const emc_output *outputs, uintptr_t count, void *lines) {
    (void)count;
    unpack(lines, span, outputs[0].data);
    return EMC_STATUS_OK;
}

/* Runs the job's batches one stage at a time, through pinned memory that is ready beforehand. */
static emc_status time_stages(struct lines *lines, emc_job_report report, struct times *times) {
    enum { ROOM = 64 << 20 };
    static void *text, *spans, *digests;
    if (!digests) {
        TRY(emc_host_alloc(ROOM, &text));
        TRY(emc_host_alloc(ROOM, &spans));
        TRY(emc_host_alloc(ROOM, &digests));
    }
    const emc_kernel_desc source = source_of(lines);
    emc_kernel kernel;
    TRY(emc_kernel_create((emc_device){0}, &source, &kernel));
    for (size_t index = 0; index < times->batches; index++) {
        emc_batch_info batch = {.struct_size = sizeof batch};
        TRY(emc_job_report_get_batch(report, index, &batch));
        if (batch.bytes > ROOM) return EMC_STATUS_UNSUPPORTED;
        times->callbacks_in_job += batch.encode + batch.decode;
        const size_t count = batch.span.end - batch.span.start;
        const emc_arg args[] = {
            {.name = "text", .const_data = text, .size = text_bytes(lines, batch.span) / 4 * 4 + 4},
            {.name = "spans", .const_data = spans, .size = count * 8},
            {.name = "digests", .data = digests, .size = count * DIGEST_BYTES, .role = EMC_ROLE_OUTPUT},
        };
        const emc_launch_desc launch = launch_of(count, args, 3);
        const double start = now();
        pack(lines, batch.span, text, spans);
        const double packed = now();
        TRY(emc_kernel_launch(kernel, &launch));
        const double launched = now();
        unpack(lines, batch.span, digests);
        times->decode += now() - launched;
        times->device += launched - packed;
        times->encode += packed - start;
    }
    return emc_kernel_destroy(kernel);
}

static emc_status time_all(struct lines *lines, uint8_t *staged_digests, struct times *times) {
    const emc_device device = {0};
    const emc_job_desc job = {.struct_size = sizeof job,
                              .item_count = lines->count,
                              .item_sizes = lines->sizes,
                              .encode = encode,
                              .decode = decode,
                              .user = lines,
                              .devices = &device,
                              .device_count = 1};
    emc_job_report report;
    const double start = now();
    TRY(emc_job_run(&job, &report));
    *times = (struct times){.job = now() - start};
    emc_job_info info = {.struct_size = sizeof info};
    TRY(emc_job_report_get_info(report, &info));
    times->batches = (double)info.batch_count;
    struct lines by_stages = *lines;
    by_stages.digests = staged_digests;
    TRY(time_stages(&by_stages, report, times));
    return emc_job_report_destroy(report);
}

/* Returns NULL, or why it failed. The stages alone leave their digests in `staged_digests`. */
const char *time_job(struct lines *lines, uint8_t *staged_digests, struct times *times) {
    return time_all(lines, staged_digests, times) ? emc_last_error() : NULL;
}
