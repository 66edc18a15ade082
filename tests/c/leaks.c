/* Memory, descriptors and threads level off over EMCOMPUTE_TEST_CALLS calls and EMCOMPUTE_TEST_KERNELS kernels. */
#include "support.h"

#include <glob.h>
#include <malloc.h>

#ifdef __SANITIZE_ADDRESS__
/* The sanitizer holds freed memory back, so its count of live bytes stands in for the resident size. */
size_t __sanitizer_get_current_allocated_bytes(void);
static double mebibytes(void) { return (double)__sanitizer_get_current_allocated_bytes() / (1 << 20); }
#else
static double mebibytes(void) {
    long pages = 0;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1);
    fclose(file);
    return (double)pages * (double)page_bytes() / (1 << 20);
}
#endif

/* The allocator keeps what a driver's threads have freed, and takes dozens of devices to level off. */
static double mebibytes_in_use(void) {
    malloc_trim(0);
    return mebibytes();
}

static size_t entries(const char *pattern) {
    glob_t found;
    EQUAL(glob(pattern, 0, NULL, &found), 0);
    const size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

/* Takes `warm_up` steps to fill the caches, and then `count` that must leave little behind. */
static void check_levels_off(void (*step)(unsigned), unsigned warm_up, unsigned count) {
    for (unsigned i = 0; i < warm_up; i++) step(i);
    const double memory = mebibytes_in_use();
    const size_t descriptors = entries("/proc/self/fd/*"), threads = entries("/proc/self/task/*");
    for (unsigned i = 0; i < count; i++) step(warm_up + i);
    /* A closed device's threads end in their own time. */
    for (int patience = 0; patience < 200 && entries("/proc/self/task/*") > threads; patience++) {
        sleep_microseconds(10000);
    }
    CHECK(entries("/proc/self/task/*") <= threads);
    CHECK(entries("/proc/self/fd/*") <= descriptors);
    const double after = mebibytes_in_use();
    if (after > memory + 8) FAIL("memory grew from %.1f to %.1f MiB in %u steps", memory, after, count);
}

static unsigned calls(void) { return (unsigned)setting("EMCOMPUTE_TEST_CALLS", 1000); }

static void call(unsigned i) {
    check_triples(one_call(TRIPLE, 1), 1 + i * 37 % 1000);
    if (i % 8 == 0) REFUSED(compute(one_call(TRIPLE, 1), NULL, 0), INVALID_ARGUMENT, "data");
}

static void over_calls_of_many_sizes(void) { check_levels_off(call, 200, calls()); }

static void compile(unsigned i) {
    char code[sizeof TRIPLE + 40];
    snprintf(code, sizeof code, "%s const UNIQUE = %u;", TRIPLE, i);
    check_triples(one_call(code, 1), 64);
}

static void over_distinct_kernels(void) {
    check_levels_off(compile, 130, (unsigned)setting("EMCOMPUTE_TEST_KERNELS", 60));
}

static void use_handles(unsigned i) {
    static emc_kernel kernel;
    if (i == 0) kernel = new_kernel(DEFAULT_DEVICE, SHIFT);
    const uint32_t n = 1 + i * 37 % 1000;
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, n);
    emc_sequence sequence;
    emc_event event;
    void *pinned;
    OK(emc_host_alloc(n * 4, &pinned));
    OK(emc_sequence_create(DEFAULT_DEVICE, &sequence));
    OK(emc_sequence_add_launch(
        sequence, kernel, THREADS(n, {.name = "data", .buffer = buffer}, {.name = "amount", .data = &i, .size = 4})));
    OK(emc_sequence_run(sequence, 2));
    OK(emc_buffer_read_async(buffer, 0, pinned, n * 4, &event));
    finish(event);
    EQUAL(((uint32_t *)pinned)[n - 1], n - 1 + 2 * i);
    OK(emc_sequence_destroy(sequence));
    OK(emc_buffer_destroy(buffer));
    OK(emc_host_free(pinned));
}

static void over_objects_of_every_kind(void) { check_levels_off(use_handles, 100, calls() / 10); }

static void use_device(unsigned i) {
    const emc_device device = new_device();
    const emc_buffer buffer = new_buffer(device, 1 << 18);
    emc_event event;
    OK(emc_buffer_write_async(buffer, 0, &i, 4, &event));
    OK(emc_device_destroy(device));
    finish(event);
    OK(emc_buffer_destroy(buffer));
    /* A device that has not closed yet would count towards the level. */
    sleep_microseconds(20000);
}

/* On SwiftShader the level rises over the first ten. */
static void over_devices(void) { check_levels_off(use_device, 12, 4 + calls() / 2000); }

static void trim_gives_memory_back(void) {
    emc_memory_use held, trimmed;
    OK(emc_buffer_destroy(new_buffer(DEFAULT_DEVICE, 64)));
    /* A driver loads its compiler when a kernel first misses its cache on disk, and keeps it. */
    check_triples(one_call(TRIPLE, 1), 1 << 20);
    OK(emc_trim());
    const double before = mebibytes();
    check_triples(one_call(TRIPLE, 1), 1 << 20);
    OK(emc_buffer_destroy(new_buffer(DEFAULT_DEVICE, 12 << 20)));
    OK(emc_device_wait(DEFAULT_DEVICE));
    OK(emc_device_get_memory_use(DEFAULT_DEVICE, &held));
    OK(emc_trim());
    OK(emc_device_get_memory_use(DEFAULT_DEVICE, &trimmed));
    CHECK(held.device_bytes >= 48 << 20 && held.staging_bytes > 0 && held.staging_bytes <= 256 << 20);
    CHECK(trimmed.device_bytes + trimmed.staging_bytes < 1 << 20);
    if (mebibytes() > before + 16) FAIL("%.1f MiB are held after trimming, and %.1f before use", mebibytes(), before);
    check_compute_works();
}

int main(int argc, char **argv) {
    test_seconds = 1800;
    /* Copying threads start as they are needed, which on many cores outlasts the warm-up. */
    set_variable("EMCOMPUTE_THREADS", "2");
    const struct test tests[] = {
        TEST(over_calls_of_many_sizes),   TEST(over_distinct_kernels),
        TEST(over_objects_of_every_kind), TEST(over_devices),
        TEST(trim_gives_memory_back),
    };
    return RUN_APART(tests, 1);
}
