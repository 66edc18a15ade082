/* What compute() does with good input. */
#include "support.h"

static void adds_arrays_given_in_any_order(void) {
    const size_t counts[] = {1, 777, 300007};
    for (size_t c = 0; c < COUNT(counts); c++) {
        const size_t n = counts[c];
        uint32_t *left = new_count(n), *right = new_count(n + 5), *total = new_count(n);
        OK(COMPUTE(one_call(ADD, (uint32_t)(n + 63) / 64), BINDER(2, total, n * 4), BINDER(1, right + 5, n * 4),
                   BINDER(0, left, n * 4)));
        EACH(total, n, 2 * i + 5);
        free(left), free(right), free(total);
    }
}

static void every_config_of_this_backend_works(void) {
    const bool is_gl = info_of(DEFAULT_DEVICE).backend == opengl;
    const GPUComputingBackend backends[] = {all, default_backend, info_of(DEFAULT_DEVICE).backend,
                                            is_gl ? lowest_support : highest_support};
    const GPUMemorySettings memories[] = {prefer_performance, prefer_memory, custom_memory};
    CKernel kernel = one_call(TRIPLE, 1);
    for (unsigned i = 0; i < 4 * 3 * 4 * 3; i++) {
        kernel.config = (GPUComputingConfig){backends[i % 4], i / 4 % 3, i / 12 % 4, memories[i / 48]};
        kernel.index = (uintptr_t)i * 0x9E3779B9u;
        check_triples(kernel, 70);
    }
}

static void groups_may_have_gaps_and_uniforms(void) {
    uint32_t data[64], line[2] = {5, 2};
    GroupOfBinders groups[] = {{3, &(DataBinder)BINDER(9, line, sizeof line), 1},
                               {0, &(DataBinder)BINDER(0, count_up(data, 64), sizeof data), 1}};
    OK(compute(one_call("@group(3) @binding(9) var<uniform> line: vec2u;" DATA MAIN
                        "{ data[id.x] = data[id.x] * line.x + line.y; }",
                        1),
               groups, 2));
    EACH(data, 64, i * 5 + 2);
}

static void an_unused_binding_is_optional(void) {
    const CKernel kernel = one_call("@group(0) @binding(4) var<storage, read_write> idle: array<u32>;" TRIPLE, 1);
    uint32_t data[8], idle[8];
    OK(COMPUTE(kernel, BINDER(0, count_up(data, 8), 32), BINDER(4, count_up(idle, 8), 32)));
    EACH(data, 8, i * 3 + 1);
    EACH(idle, 8, i);
    check_triples(kernel, 8);
}

static void inputs_may_be_write_protected(void) {
    uint32_t *frozen = map_pages(4096), total[1024] = {0};
    forbid_writes(count_up(frozen, 1024), 4096);
    OK(COMPUTE(one_call(ADD, 16), BINDER(0, frozen, 4096), BINDER(1, frozen, 4096), BINDER(2, total, 4096)));
    EACH(total, 1024, 2 * i);
    unmap_pages(frozen, 4096);
}

static void skipped_elements_keep_their_values(void) {
    for (uint32_t n = 128; n < 1 << 20; n *= 64) {
        uint32_t *data = new_count(n);
        OK(COMPUTE(one_call(DATA MAIN "{ if id.x % 3u == 1u { data[id.x] = 0u; } }", n / 64), BINDER(0, data, n * 4)));
        EACH(data, n, i % 3 == 1 ? 0 : i);
        free(data);
    }
}

static void array_length_follows_each_call(void) {
    static uint32_t data[2048];
    for (uint32_t n = 2048; n > 0; n = n * 2 / 3) {
        OK(COMPUTE(one_call(DATA MAIN "{ if id.x == 0u { data[0] = arrayLength(&data); } }", 1),
                   BINDER(0, data, n * 4)));
        EQUAL(data[0], n);
    }
}

static void the_cache_goes_by_text_and_not_by_pointer(void) {
    char code[] = DATA MAIN "{ data[id.x] = #u; }", *digit = strchr(code, '#');
    for (*digit = '1'; *digit < '4'; ++*digit) {
        uint32_t data[64] = {0};
        OK(COMPUTE(one_call(code, 1), BINDER(0, data, sizeof data)));
        EACH(data, 64, *digit - '0');
    }
}

static void an_entry_point_is_named_or_the_only_one(void) {
    CKernel kernel = one_call(TRIPLE "@compute @workgroup_size(1) fn mark() { data[0] = 99u; }", 1);
    check_triples(kernel, 64);
    uint32_t value = 0;
    kernel.code_entry_point = "mark";
    OK(COMPUTE(kernel, BINDER(0, &value, 4)));
    EQUAL(value, 99);
    kernel.code = TRIPLE;
    kernel.code_entry_point = NULL;
    check_triples(kernel, 64);
}

static void bytes_may_start_and_end_anywhere(void) {
    for (size_t start = 0; start < 4; start++) {
        for (size_t length = 1; length < 10; length++) {
            uint8_t bytes[16];
            memset(bytes, 0x0F, sizeof bytes);
            OK(COMPUTE(one_call(DATA MAIN "{ data[id.x] = ~data[id.x]; }", 1), BINDER(0, bytes + start, length)));
            EACH(bytes, 16, i >= start && i < start + length ? 0xF0 : 0x0F);
        }
    }
}

static void an_input_that_is_also_the_output_keeps_its_old_values(void) {
    uint32_t *data = new_count(8192);
    OK(COMPUTE(one_call(DATA "@group(0) @binding(1) var<storage, read> old: array<u32>;" MAIN
                             "{ data[id.x] = old[8191u - id.x]; }",
                        128),
               BINDER(0, data, 32768), BINDER(1, data, 32768)));
    EACH(data, 8192, 8191 - i);
    free(data);
}

static void zero_on_any_axis_runs_nothing(void) {
    uint32_t data[4];
    for (int axis = 0; axis < 3; axis++) {
        CKernel kernel = one_call(TRIPLE, axis != 0);
        kernel.y = axis != 1, kernel.z = axis != 2;
        OK(COMPUTE(kernel, BINDER(0, count_up(data, 4), sizeof data)));
        EACH(data, 4, i);
        OK(COMPUTE(kernel, BINDER(0, NULL, 0)));
    }
}

static void wide_types_work_exactly_where_the_device_lists_them(void) {
    const emc_features features = info_of(DEFAULT_DEVICE).features;
    double real = 1 + 0x1p-45;
    int64_t whole = 3ll << 40;
#define TWICE(type) \
    "@group(0) @binding(0) var<storage, read_write> x: " type "; @compute @workgroup_size(1) fn main() { x += x; }"
    EQUAL(COMPUTE(one_call(TWICE("f64"), 1), BINDER(0, &real, 8)) == 0, features.f64);
    EQUAL(COMPUTE(one_call(TWICE("i64"), 1), BINDER(0, &whole, 8)) == 0, features.i64);
    CHECK(real == (1 + 0x1p-45) * (1 + features.f64) && whole == (3ll << 40) * (1 + features.i64));
}

static void source_may_have_a_bom_crlf_or_latin_1(void) {
    check_triples(one_call("\xEF\xBB\xBF// saved on Windows\r\n" TRIPLE "\r\n", 1), 64);
    check_triples(one_call("// 20 \xB0 C\n" TRIPLE, 1), 64);
}

static void a_grid_may_pass_65535_on_any_axis(void) {
    const uint32_t grids[][3] = {{65537, 1, 1}, {1, 65536, 1}, {1, 1, 65540}};
    CKernel kernel = one_call(DATA
                              "@compute @workgroup_size(1)\n"
                              "fn main(@builtin(workgroup_id) at: vec3u, @builtin(num_workgroups) n: vec3u) {\n"
                              "  data[(at.z * n.y + at.y) * n.x + at.x] += n.x + n.y + n.z; }",
                              1);
    for (size_t g = 0; g < COUNT(grids); g++) {
        kernel.x = grids[g][0], kernel.y = grids[g][1], kernel.z = grids[g][2];
        const size_t n = kernel.x * kernel.y * kernel.z;
        uint32_t *data = new_count(n);
        OK(COMPUTE(kernel, BINDER(0, data, n * 4)));
        EACH(data, n, i + kernel.x + kernel.y + kernel.z);
        free(data);
    }
}

static void an_elementwise_kernel_may_pass_the_binding_limit(void) {
    /* Wide elements keep the grid small, and with it a software device quick. */
    const uint32_t rows = (128 << 20) / 256 + 333, n = rows * 64;
    CKernel kernel = one_call("@group(0) @binding(0) var<storage, read_write> rows: array<array<u32, 64>>;" MAIN
                              "{ rows[id.x][63] += id.x; }",
                              rows / 64 + 1);
    /* This config binds at most 128 MiB on every device. */
    kernel.config.speed = lowest_speed;
    uint32_t *data = new_count(n);
    OK(COMPUTE(kernel, BINDER(0, data, n * 4)));
    EACH(data, n, i % 64 == 63 ? i + i / 64 : i);
    free(data);
}

static void a_long_loop_is_right_or_refused(void) {
    uint32_t data[2] = {90000, 7}, wanted = 7;
    for (uint32_t i = 0; i < data[0]; i++) wanted = wanted * 5 ^ i;
    const int status = COMPUTE(one_call(DATA "@compute @workgroup_size(1) fn main() {\n"
                                             "  for (var i = 0u; i < data[0]; i++) { data[1] = (data[1] * 5u) ^ i; } }",
                                        1),
                               BINDER(0, data, sizeof data));
    if (status != 0) {
        REFUSED(status, KERNEL_FAULT, "loop");
        CHECK(info_of(DEFAULT_DEVICE).software);
    }
    EQUAL(data[1], status == 0 ? wanted : 7);
}

static void a_write_past_the_end_changes_nothing(void) {
    uint32_t data[64] = {0};
    OK(COMPUTE(one_call(DATA MAIN "{ data[id.x] = id.x + 1u; }", 500), BINDER(0, data, 37 * 4)));
    EACH(data, 64, i < 37 ? i + 1 : 0);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(adds_arrays_given_in_any_order),
        TEST(every_config_of_this_backend_works),
        TEST(groups_may_have_gaps_and_uniforms),
        TEST(an_unused_binding_is_optional),
        TEST(inputs_may_be_write_protected),
        TEST(skipped_elements_keep_their_values),
        TEST(array_length_follows_each_call),
        TEST(the_cache_goes_by_text_and_not_by_pointer),
        TEST(an_entry_point_is_named_or_the_only_one),
        TEST(bytes_may_start_and_end_anywhere),
        TEST(an_input_that_is_also_the_output_keeps_its_old_values),
        TEST(zero_on_any_axis_runs_nothing),
        TEST(wide_types_work_exactly_where_the_device_lists_them),
        TEST(source_may_have_a_bom_crlf_or_latin_1),
        TEST(a_grid_may_pass_65535_on_any_axis),
        TEST(an_elementwise_kernel_may_pass_the_binding_limit),
        TEST(a_long_loop_is_right_or_refused),
        TEST(a_write_past_the_end_changes_nothing),
    };
    return RUN_TOGETHER(tests);
}
