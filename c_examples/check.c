// Tests the device in use against the CPU, and prints a form to paste into a bug report. EMCOMPUTE_DEVICE picks
// another device. The exit status is 1 if any part fails.
#include <emcompute.h>
#include <math.h>
#include <setjmp.h>
#include <stdio.h>
#include <string.h>
#ifdef _WIN32
#include <windows.h>
#else
#include <sys/utsname.h>
#include <time.h>
#endif

#define LENGTH(array) (sizeof(array) / sizeof *(array))
#define DEFAULT_DEVICE ((emc_device){0})

// The odd count leaves the last workgroup partly filled.
enum { COUNT = 100003, MOST_WORDS = 8 << 20, SIDE = 67, CELLS = SIDE * SIDE };

static uint32_t words[MOST_WORDS], results[MOST_WORDS];

// What the running part has to say: its times, or why it failed.
static char note[4096];
static jmp_buf end_of_part;

// A part that fails leaves its handles to the end of the process.
#define FAIL(...) (snprintf(note, sizeof note, __VA_ARGS__), longjmp(end_of_part, 1))

static void require(emc_status status) {
    if (status != EMC_STATUS_OK) FAIL("%s", emc_last_error());
}

static void compare(const char *what, size_t index, double got, double expected, double tolerance) {
    if (!(fabs(got - expected) <= tolerance)) {
        FAIL("%s: element %lu is %.10g, and %.10g on the CPU", what, (unsigned long)index, got, expected);
    }
}

static uint32_t scrambled(size_t index) { return (uint32_t)index * 2654435761u; }

static void fill_words(size_t count) {
    for (size_t i = 0; i < count; i++) words[i] = scrambled(i);
}

static emc_kernel compile(const char *source) {
    const emc_kernel_desc desc = {.struct_size = sizeof desc, .source = source};
    emc_kernel kernel;
    require(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel));
    return kernel;
}

static void launch(emc_kernel kernel, uint32_t x, uint32_t y, const emc_arg *args, size_t count) {
    const emc_launch_desc desc = {.struct_size = sizeof desc, .x = x, .y = y, .args = args, .arg_count = count};
    require(emc_kernel_launch(kernel, &desc));
}

static void run_once(const char *source, uint32_t x, uint32_t y, const emc_arg *args, size_t count) {
    const emc_kernel kernel = compile(source);
    launch(kernel, x, y, args, count);
    require(emc_kernel_destroy(kernel));
}

static void check_floats(void) {
    static float x[COUNT];
    for (int i = 0; i < COUNT; i++) x[i] = (float)i / 1024;
    const float scale = 0.25f;
    const emc_arg args[] = {{.name = "x", .data = x, .size = sizeof x},
                            {.name = "scale", .const_data = &scale, .size = sizeof scale}};
    run_once("var<storage, read_write> x: array<f32>;\n"
             "var<uniform> scale: f32;\n"
             "@compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {\n"
             "    x[id.x] = sin(x[id.x]) + scale * sqrt(x[id.x]);\n"
             "}",
             COUNT, 1, args, LENGTH(args));
    for (int i = 0; i < COUNT; i++) compare("floats", i, x[i], sin(i / 1024.0) + scale * sqrt(i / 1024.0), 1e-4);
}

static void check_atomics(void) {
    uint32_t bins[64] = {0}, expected[64] = {0};
    fill_words(COUNT);
    const emc_arg args[] = {{.name = "x", .const_data = words, .size = COUNT * sizeof *words},
                            {.name = "bins", .data = bins, .size = sizeof bins}};
    run_once("var<storage, read> x: array<u32>;\n"
             "var<storage, read_write> bins: array<atomic<u32>>;\n"
             "var<workgroup> counts: array<atomic<u32>, 64>;\n"
             "@compute @workgroup_size(64)\n"
             "fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {\n"
             "    if id.x < arrayLength(&x) { atomicAdd(&counts[x[id.x] >> 26], 1u); }\n"
             "    workgroupBarrier();\n"
             "    atomicAdd(&bins[lane], atomicLoad(&counts[lane]));\n"
             "}",
             (COUNT + 63) / 64 * 64, 1, args, LENGTH(args));
    for (size_t i = 0; i < COUNT; i++) expected[words[i] >> 26]++;
    for (size_t i = 0; i < LENGTH(bins); i++) compare("histogram", i, bins[i], expected[i], 0);
}

static void check_kernels(void) {
    check_floats();
    check_atomics();
}

static void check_transfers(void) {
    fill_words(MOST_WORDS);
    emc_buffer first, second;
    require(emc_buffer_create(DEFAULT_DEVICE, words, sizeof words, &first));
    require(emc_buffer_clone(first, &second));

    // These ranges start and end inside words, and `words` gets the same changes.
    uint8_t *bytes = (uint8_t *)words, value = 0xa5;
    require(emc_buffer_copy(second, 1, first, 2000002, 1000001));
    memcpy(bytes + 1, bytes + 2000002, 1000001);
    require(emc_buffer_fill(second, 4000003, 70001, &value, 1));
    memset(bytes + 4000003, value, 70001);
    require(emc_buffer_write(second, 5000001, bytes, 333));
    memcpy(bytes + 5000001, bytes, 333);

    require(emc_buffer_read(second, 0, results, sizeof results));
    require(emc_buffer_destroy(first));
    require(emc_buffer_destroy(second));
    for (size_t i = 0; i < MOST_WORDS; i++) compare("buffer", i, results[i], words[i], 0);
}

// Runs a map and a filter over `words` into `results`, and gives the number of results.
static size_t run_chain(emc_chain_ending ending) {
    const emc_chain_step steps[] = {{.map = "x >> 8u"}, {.filter = "x % 3u != 0u"}};
    const emc_chain_desc chain = {.struct_size = sizeof chain,
                                  .source = {.type = EMC_SCALAR_U32, .data = words, .count = COUNT},
                                  .steps = steps,
                                  .step_count = LENGTH(steps),
                                  .ending = ending};
    emc_chain_output out = {.struct_size = sizeof out, .type = EMC_SCALAR_U32, .data = results, .capacity = COUNT};
    require(emc_chain_run(&chain, &out, NULL));
    return (size_t)out.count;
}

static int order_words(const void *a, const void *b) {
    const uint32_t left = *(const uint32_t *)a, right = *(const uint32_t *)b;
    return (left > right) - (left < right);
}

static void check_chains(void) {
    static uint32_t kept[COUNT];
    size_t count = 0;
    fill_words(COUNT);
    for (size_t i = 0; i < COUNT; i++) {
        if ((words[i] >> 8) % 3 != 0) kept[count++] = words[i] >> 8;
    }

    uint32_t total = 0;
    compare("the scan's length", 0, (double)run_chain(EMC_CHAIN_ENDING_SCAN), (double)count, 0);
    for (size_t i = 0; i < count; i++) compare("scan", i, results[i], total += kept[i], 0);

    run_chain(EMC_CHAIN_ENDING_REDUCE);
    compare("sum", 0, results[0], total, 0);

    qsort(kept, count, sizeof *kept, order_words);
    compare("the sort's length", 0, (double)run_chain(EMC_CHAIN_ENDING_SORT), (double)count, 0);
    for (size_t i = 0; i < count; i++) compare("sort", i, results[i], kept[i], 0);
}

static void check_tensors(void) {
    static float x[CELLS], product[CELLS], sums[SIDE];
    for (int i = 0; i < CELLS; i++) x[i] = (float)sin(i);

    const uintptr_t shape[] = {SIDE, SIDE};
    const intptr_t swapped[] = {1, 0}, last_axis = 1;
    const emc_reduce_desc along_rows = {.struct_size = sizeof along_rows, .axes = &last_axis, .axis_count = 1};
    enum { INPUT, TRANSPOSED, PRODUCT, POWERS, SUMS, TENSORS };
    emc_tensor t[TENSORS];
    require(emc_tensor_create(DEFAULT_DEVICE, EMC_DTYPE_F32, shape, 2, x, sizeof x, &t[INPUT]));
    require(emc_tensor_permute(t[INPUT], swapped, 2, &t[TRANSPOSED]));
    require(emc_tensor_matmul(t[INPUT], t[TRANSPOSED], &t[PRODUCT]));
    require(emc_tensor_apply(EMC_OP_EXP, &(emc_operand){.tensor = t[INPUT]}, 1, &t[POWERS]));
    require(emc_tensor_reduce(t[POWERS], EMC_REDUCTION_SUM, &along_rows, &t[SUMS]));
    require(emc_tensor_read(t[PRODUCT], product, sizeof product));
    require(emc_tensor_read(t[SUMS], sums, sizeof sums));
    for (int i = 0; i < TENSORS; i++) require(emc_tensor_destroy(t[i]));

    for (int row = 0; row < SIDE; row++) {
        double sum = 0;
        for (int column = 0; column < SIDE; column++) {
            double dot = 0;
            for (int k = 0; k < SIDE; k++) dot += (double)x[row * SIDE + k] * x[column * SIDE + k];
            compare("matrix product", row * SIDE + column, product[row * SIDE + column], dot, 1e-3);
            sum += exp(x[row * SIDE + column]);
        }
        compare("sums of rows", row, sums[row], sum, 1e-3);
    }
}

// Samples an image midway between each pixel and the next in its row.
static void check_textures(void) {
    const emc_array_desc rgba = {.struct_size = sizeof rgba, .width = SIDE, .height = SIDE,
                                 .channel = EMC_CHANNEL_U8, .channels = 4, .normalized = true};
    const emc_sampler blend = {.linear = true, .address_x = EMC_ADDRESS_REPEAT};
    emc_array image, blurred;
    fill_words(CELLS);
    require(emc_array_create(DEFAULT_DEVICE, &rgba, &image));
    require(emc_array_create(DEFAULT_DEVICE, &rgba, &blurred));
    require(emc_array_write(image, NULL, words, CELLS * sizeof *words, 0));
    const emc_arg args[] = {
        {.name = "image", .array = image}, {.name = "blend", .sampler = &blend}, {.name = "blurred", .array = blurred}};
    run_once("var image: texture_2d<f32>;\n"
             "var blend: sampler;\n"
             "var blurred: texture_storage_2d<rgba8unorm, write>;\n"
             "@compute @workgroup_size(8, 8) fn main(@builtin(global_invocation_id) id: vec3u) {\n"
             "    let at = (vec2f(id.xy) + vec2f(1.0, 0.5)) / vec2f(textureDimensions(blurred));\n"
             "    textureStore(blurred, id.xy, textureSampleLevel(image, blend, at, 0.0));\n"
             "}",
             SIDE, SIDE, args, LENGTH(args));
    require(emc_array_read(blurred, NULL, results, CELLS * sizeof *results, 0));
    require(emc_array_destroy(image));
    require(emc_array_destroy(blurred));

    // GPUs filter with 8-bit weights, and the store rounds again.
    const uint8_t *before = (const uint8_t *)words, *after = (const uint8_t *)results;
    for (size_t i = 0, row_size = 4 * SIDE; i < 4 * CELLS; i++) {
        const size_t next = i - i % row_size + (i + 4) % row_size;
        compare("filtered image", i, after[i], (before[i] + before[next]) / 2.0, 2);
    }
}

static double seconds(void) {
#ifdef _WIN32
    LARGE_INTEGER ticks, rate;
    QueryPerformanceCounter(&ticks);
    QueryPerformanceFrequency(&rate);
    return (double)ticks.QuadPart / (double)rate.QuadPart;
#else
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
#endif
}

static int order_times(const void *a, const void *b) {
    const double left = *(const double *)a, right = *(const double *)b;
    return (left > right) - (left < right);
}

// Times a launch on ordinary memory: the upload, the kernel and the download.
static void check_round_trip(void) {
    const emc_kernel kernel =
        compile("var<storage, read_write> x: array<u32>;\n"
                "@compute @workgroup_size(256) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x] += 1u; }");
    const uint32_t counts[] = {1 << 10, 1 << 18, MOST_WORDS};
    for (size_t size = 0; size < LENGTH(counts); size++) {
        const uint32_t count = counts[size];
        const emc_arg x = {.name = "x", .data = words, .size = count * sizeof *words};
        fill_words(count);
        double times[200];
        uint32_t runs = 0;
        for (const double end = seconds() + 0.25; runs < LENGTH(times) && (runs < 3 || seconds() < end); runs++) {
            const double start = seconds();
            launch(kernel, count, 1, &x, 1);
            times[runs] = seconds() - start;
        }
        for (size_t i = 0; i < count; i++) compare("round trip", i, words[i], scrambled(i) + runs, 0);
        qsort(times, runs, sizeof *times, order_times);
        const size_t used = strlen(note);
        snprintf(note + used, sizeof note - used, "%s%u KiB in %.3f ms", used ? ", " : "", (unsigned)(x.size >> 10),
                 times[runs / 2] * 1e3);
    }
    require(emc_kernel_destroy(kernel));
}

static void print_system(void) {
    printf("emcompute   %s, from C with the header of %d.%d.%d\n", emc_version(), EMC_VERSION_MAJOR, EMC_VERSION_MINOR,
           EMC_VERSION_PATCH);
#ifdef _WIN32
    const char *processor = getenv("PROCESSOR_IDENTIFIER");
    printf("system      Windows, %s\n", processor ? processor : "unknown processor");
#else
    struct utsname host;
    if (uname(&host) >= 0) printf("system      %s %s, %s\n", host.sysname, host.release, host.machine);
#endif
    const char *settings[] = {"EMCOMPUTE_CHECK", "EMCOMPUTE_DEVICE", "EMCOMPUTE_PORTABLE", "EMCOMPUTE_THREADS"};
    for (size_t i = 0; i < LENGTH(settings); i++) {
        const char *value = getenv(settings[i]);
        if (value) printf("setting     %s=%s\n", settings[i], value);
    }
}

static void print_device(const emc_device_info *info) {
    const char *backends[] = {[vulkan] = "Vulkan", [opengl] = "OpenGL", [metal] = "Metal", [direct_x12] = "DirectX 12"};
    printf("%s (%s%s); driver: %s\n", info->name, backends[info->backend], info->software ? ", software" : "",
           info->driver);
}

static bool print_devices(void) {
    if (setjmp(end_of_part)) {
        printf("device      FAILED %s\n", note);
        return false;
    }
    emc_device_info info = {.struct_size = sizeof info};
    uintptr_t count;
    require(emc_device_count(&count));
    for (uintptr_t index = 0; index < count; index++) {
        require(emc_device_describe(index, &info));
        printf("device %-4u ", (unsigned)index);
        print_device(&info);
    }
    require(emc_device_get_info(DEFAULT_DEVICE, &info));
    printf("tested      ");
    print_device(&info);
    const emc_features has = info.features;
    printf("features    f16=%d f64=%d i64=%d subgroups=%d float_atomics=%d i64_atomics=%d\n", has.f16, has.f64, has.i64,
           has.subgroups, has.float_atomics, has.i64_atomics);
    printf("limits      %u storage bindings of %lu MiB, workgroups of %u invocations and %u KiB\n\n",
           info.limits.storage_bindings, (unsigned long)(info.limits.storage_binding_bytes >> 20),
           info.limits.workgroup_invocations, info.limits.workgroup_bytes >> 10);
    return true;
}

typedef struct {
    const char *name;
    void (*check)(void);
} Part;

static const Part PARTS[] = {
    {"kernels", check_kernels}, {"transfers", check_transfers}, {"chains", check_chains},
    {"tensors", check_tensors}, {"textures", check_textures},   {"round trip", check_round_trip},
};

static bool passes(const Part *part) {
    // If a driver crashes or hangs, the last line says where.
    printf("%-11s ", part->name);
    fflush(stdout);
    note[0] = '\0';
    const double start = seconds();
    if (setjmp(end_of_part)) {
        printf("FAILED %s\n", note);
        return false;
    }
    part->check();
    printf("ok %5.1f s%s%s\n", seconds() - start, note[0] ? "  " : "", note);
    return true;
}

int main(void) {
    print_system();
    if (!print_devices()) return 1;
    int failures = 0;
    for (size_t i = 0; i < LENGTH(PARTS); i++) failures += !passes(&PARTS[i]);
    printf("\n%d of %d parts passed\n", (int)LENGTH(PARTS) - failures, (int)LENGTH(PARTS));
    return failures > 0;
}
