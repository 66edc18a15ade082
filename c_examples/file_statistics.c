// Statistics of the bytes of a file, from chains and with no kernel. With no device it runs on the CPU.
//
//   file_statistics [FILE]     "-" is standard input; the default is this program's own file
#include <emcompute.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <string.h>

#ifdef _WIN32
#include <fcntl.h>
#include <io.h>
#endif

static bool on_cpu;

static void fail(const char *what, const char *cause) {
    fprintf(stderr, "%s: %s\n", what, cause);
    exit(1);
}

// WGSL has no 8-bit numbers, so each byte becomes a u32.
static emc_chain_array read_bytes(const char *path) {
#ifdef _WIN32
    // As text, standard input would lose its carriage returns and end at the first Ctrl-Z.
    _setmode(_fileno(stdin), _O_BINARY);
#endif
    FILE *file = strcmp(path, "-") == 0 ? stdin : fopen(path, "rb");
    if (!file) fail(path, strerror(errno));
    uint32_t *values = NULL;
    size_t count = 0, room = 0;
    for (int byte; (byte = getc(file)) != EOF; values[count++] = (uint32_t)byte) {
        if (count == UINT32_MAX) fail(path, "a chain takes at most 4294967295 elements");
        if (count == room && !(values = realloc(values, (room = 2 * room + 4096) * sizeof *values))) {
            fail(path, "it does not fit in memory");
        }
    }
    if (ferror(file)) fail(path, strerror(errno));
    fclose(file);
    return (emc_chain_array){.type = EMC_SCALAR_U32, .data = values, .count = count};
}

// Runs a chain that has one result.
static void run(emc_chain_desc chain, emc_scalar type, void *result) {
    chain.struct_size = sizeof chain;
    emc_chain_output output = {.struct_size = sizeof output, .type = type, .data = result, .capacity = 1};
    if (emc_chain_run(&chain, &output, NULL) != EMC_STATUS_OK) fail("the chain failed", emc_last_error());
    on_cpu = output.on_cpu;
}

static uint32_t extreme(emc_chain_array bytes, emc_chain_operation operation) {
    uint32_t found;
    run((emc_chain_desc){.source = bytes, .ending = EMC_CHAIN_ENDING_REDUCE, .operation = operation}, EMC_SCALAR_U32,
        &found);
    return found;
}

static void offset(const void *x, uint32_t i, void *result, void *centre) {
    (void)i;
    *(float *)result = (float)*(const uint32_t *)x - *(float *)centre;
}

static void square(const void *x, uint32_t i, void *result, void *user) {
    (void)i, (void)user;
    *(float *)result = *(const float *)x * *(const float *)x;
}

// The mean of (x - centre) to the power 1 or 2. The steps fuse with the sum, and store nothing.
static double moment(emc_chain_array bytes, float centre, size_t power) {
    const emc_chain_step steps[] = {{.map = "f32(x) - centre", .cpu = offset, .user = &centre},
                                    {.map = "x * x", .cpu = square}};
    const emc_chain_scalar scalar = {.name = "centre", .type = EMC_SCALAR_F32, .value = &centre};
    float sum;
    run((emc_chain_desc){.source = bytes, .scalars = &scalar, .scalar_count = 1, .steps = steps, .step_count = power,
                         .ending = EMC_CHAIN_ENDING_REDUCE},
        EMC_SCALAR_F32, &sum);
    return sum / (double)bytes.count;
}

static void is_below(const void *x, uint32_t i, void *result, void *limit) {
    (void)i;
    *(bool *)result = *(const uint32_t *)x < *(uint32_t *)limit;
}

// The lower median, a bit at a time. A new limit compiles nothing, and unlike a sort this streams.
static uint32_t median(emc_chain_array bytes) {
    uint32_t found = 0, limit, below;
    const emc_chain_step step = {.filter = "x < limit", .cpu = is_below, .user = &limit};
    const emc_chain_scalar scalar = {.name = "limit", .type = EMC_SCALAR_U32, .value = &limit};
    for (uint32_t bit = 128; bit > 0; bit /= 2) {
        limit = found + bit;
        run((emc_chain_desc){.source = bytes, .scalars = &scalar, .scalar_count = 1, .steps = &step, .step_count = 1,
                             .ending = EMC_CHAIN_ENDING_COUNT},
            EMC_SCALAR_U32, &below);
        if (below <= (bytes.count - 1) / 2) found = limit;
    }
    return found;
}

struct statistics {
    uint32_t lowest, median, highest;
    double mean, deviation;
};

static struct statistics from_histogram(emc_chain_array bytes) {
    uint64_t counts[256] = {0}, below = 0;
    for (size_t i = 0; i < bytes.count; i++) counts[((const uint32_t *)bytes.data)[i]]++;
    struct statistics all = {0};
    double variance = 0;
    for (uint32_t value = 0; value < 256; below += counts[value++]) {
        if (below == 0) all.lowest = value;
        if (below <= (bytes.count - 1) / 2) all.median = value;
        if (below < bytes.count) all.highest = value;
        all.mean += (double)(value * counts[value]) / (double)bytes.count;
    }
    for (int value = 0; value < 256; value++) variance += pow(value - all.mean, 2) * (double)counts[value];
    all.deviation = sqrt(variance / (double)bytes.count);
    return all;
}

int main(int argc, char **argv) {
    if (argc > 2) {
        fprintf(stderr, "usage: %s [FILE]\n", argv[0]);
        return 2;
    }
    const emc_chain_array bytes = read_bytes(argv[argc - 1]);
    printf("%s: %" PRIu64 " bytes\n", argv[argc - 1], bytes.count);
    if (bytes.count == 0) return 0;

    const double mean = moment(bytes, 0, 1), deviation = sqrt(moment(bytes, (float)mean, 2));
    const struct statistics found = {extreme(bytes, EMC_CHAIN_OPERATION_MIN), median(bytes),
                                     extreme(bytes, EMC_CHAIN_OPERATION_MAX), mean, deviation};
    const struct statistics expected = from_histogram(bytes);
    free((void *)bytes.data);
    if (found.lowest != expected.lowest || found.median != expected.median || found.highest != expected.highest ||
        !(fabs(found.mean - expected.mean) < 1e-3 && fabs(found.deviation - expected.deviation) < 1e-3)) {
        fail(argv[argc - 1], "the chains' statistics differ from those of a histogram");
    }
    printf("lowest %" PRIu32 ", median %" PRIu32 ", highest %" PRIu32 ", mean %.3f, standard deviation %.3f\n",
           found.lowest, found.median, found.highest, found.mean, found.deviation);
    printf("the chains ran on %s, and a histogram agrees\n", on_cpu ? "the CPU" : "a device");
    return 0;
}
