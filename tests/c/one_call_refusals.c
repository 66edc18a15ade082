/* Bad input to compute(): a status, a message that names the cause, and no harm done. */
#include "support.h"

static uint32_t memory[100];

#define WHOLE(number) BINDER(number, memory, sizeof memory)

#define HARMLESS(call, status, word)     \
    do {                                 \
        count_up(memory, COUNT(memory)); \
        REFUSED(call, status, word);     \
        EACH(memory, COUNT(memory), i);  \
        check_compute_works();           \
    } while (0)

static int with_config(int backend, int power, int speed, int memory_setting) {
    CKernel kernel = one_call(TRIPLE, 1);
    kernel.config = (GPUComputingConfig){backend, power, speed, memory_setting};
    return COMPUTE(kernel, WHOLE(0));
}

static int with_source(const char *code, const char *entry_point) {
    CKernel kernel = one_call(code, 1);
    kernel.code_entry_point = entry_point;
    return COMPUTE(kernel, WHOLE(0));
}

/* `before`, then `count` copies of `byte`, then `after`. */
static char *repeated(const char *before, char byte, size_t count, const char *after) {
    char *text = malloc(strlen(before) + count + strlen(after) + 1), *middle = strcpy(text, before) + strlen(before);
    strcpy((char *)memset(middle, byte, count) + count, after);
    return text;
}

static void broken_wgsl(void) {
    HARMLESS(with_source(DATA MAIN " {\n  dara[0] = 1u; }", "main"), SHADER, ":3:3");
    CHECK(strstr(emc_last_error(), "dara"));
}

static void empty_source(void) { HARMLESS(with_source("", NULL), SHADER, "entry point"); }

static void null_source(void) { HARMLESS(with_source(NULL, "main"), INVALID_ARGUMENT, "code"); }

static void source_that_is_too_long(void) {
    char *code = repeated(TRIPLE, ' ', 32 << 20, "");
    HARMLESS(with_source(code, "main"), UNSUPPORTED, "limit");
    free(code);
}

static void source_that_nests_too_deep(void) {
    char *code = repeated(DATA MAIN "{ data[0] = ", '(', 50000, "1u");
    HARMLESS(with_source(code, "main"), UNSUPPORTED, "nest");
    free(code);
}

static void unknown_entry_point(void) {
    HARMLESS(with_source(TRIPLE, "start"), SHADER, "start");
    CHECK(strstr(emc_last_error(), "main"));
}

static void no_choice_among_entry_points(void) {
    HARMLESS(with_source(TRIPLE "@compute @workgroup_size(1) fn second() {}", NULL), SHADER, "second");
}

static void workgroup_that_is_too_large(void) {
    HARMLESS(with_source(DATA "@compute @workgroup_size(128, 128) fn main() { data[0] = 1u; }", NULL), UNSUPPORTED,
             "workgroup");
}

static void missing_binding(void) { HARMLESS(COMPUTE(one_call(ADD, 1), WHOLE(1), WHOLE(2)), INVALID_ARGUMENT, "left"); }

static void unknown_binding(void) {
    HARMLESS(COMPUTE(one_call(TRIPLE, 1), WHOLE(0), WHOLE(23)), INVALID_ARGUMENT, "23");
}

static void repeated_binding(void) {
    HARMLESS(COMPUTE(one_call(TRIPLE, 1), WHOLE(0), WHOLE(0)), INVALID_ARGUMENT, "twice");
}

static void empty_binding(void) { HARMLESS(COMPUTE(one_call(TRIPLE, 1), BINDER(0, memory, 0)), LAYOUT, "empty"); }

static void binding_that_is_too_short(void) {
    HARMLESS(with_source("@group(0) @binding(0) var<storage, read_write> table: array<u32, 101>;" MAIN
                         "{ table[id.x] = 0u; }",
                         NULL),
             LAYOUT, "404");
}

static void length_that_does_not_fit_the_stride(void) {
    HARMLESS(with_source("struct Item { at: vec3f, age: u32, mass: f32 }\n"
                         "@group(0) @binding(0) var<storage, read_write> items: array<Item>;" MAIN
                         "{ items[id.x].age = 0u; }",
                         NULL),
             LAYOUT, "32");
    CHECK(strstr(emc_last_error(), "items") && strstr(emc_last_error(), "mass"));
}

static void outputs_that_overlap(void) {
    const CKernel kernel = one_call(DATA "@group(0) @binding(1) var<storage, read_write> more: array<u32>;" MAIN
                                         "{ data[id.x] = 0u; more[id.x] = 0u; }",
                                    1);
    HARMLESS(COMPUTE(kernel, BINDER(0, memory, 204), BINDER(1, memory + 50, 200)), INVALID_ARGUMENT, "overlap");
}

static void null_groups(void) { HARMLESS(compute(one_call(TRIPLE, 1), NULL, 1), INVALID_ARGUMENT, "groups"); }

static void null_binders(void) {
    HARMLESS(compute(one_call(TRIPLE, 1), &(GroupOfBinders){0, NULL, 1}, 1), INVALID_ARGUMENT, "datas");
}

static void null_data(void) { HARMLESS(COMPUTE(one_call(TRIPLE, 1), BINDER(0, NULL, 4)), INVALID_ARGUMENT, "NULL"); }

static void list_length_that_was_never_set(void) {
    GroupOfBinders group = {0, &(DataBinder)WHOLE(0), SIZE_MAX};
    HARMLESS(compute(one_call(TRIPLE, 1), &group, 1), UNSUPPORTED, "datas");
    HARMLESS(compute(one_call(TRIPLE, 1), &group, SIZE_MAX), UNSUPPORTED, "groups");
}

static void length_that_no_memory_has(void) {
    HARMLESS(COMPUTE(one_call(TRIPLE, 1), BINDER(0, memory, SIZE_MAX - 3)), INVALID_ARGUMENT, "length");
}

static void too_many_elements(void) {
    HARMLESS(COMPUTE(one_call(TRIPLE, 1), BINDER(0, memory, 4ull << 32)), UNSUPPORTED, "4294967295");
}

static void backend_of_another_platform(void) { HARMLESS(with_config(direct_x12, 0, 2, 0), NO_DEVICE, "DirectX"); }

static void browser_backend(void) { HARMLESS(with_config(webgpu, 0, 2, 0), NO_DEVICE, "browser"); }

static void backend_out_of_range(void) { HARMLESS(with_config(9, 0, 2, 0), INVALID_ARGUMENT, "backend"); }

static void power_out_of_range(void) { HARMLESS(with_config(0, -1, 2, 0), INVALID_ARGUMENT, "power"); }

static void speed_out_of_range(void) { HARMLESS(with_config(0, 0, 4, 0), INVALID_ARGUMENT, "speed"); }

static void memory_in_the_gap_of_its_enum(void) { HARMLESS(with_config(0, 0, 2, 2), INVALID_ARGUMENT, "memory"); }

static void feature_outside_the_lowest_config(void) {
    CKernel kernel = one_call(DATA MAIN "{ data[id.x] = u32(f64(data[id.x]) * 2.0); }", 1);
    kernel.config.speed = lowest_speed;
    HARMLESS(COMPUTE(kernel, WHOLE(0)), UNSUPPORTED, "f64");
}

static void limit_outside_the_lowest_config(void) {
    CKernel kernel = one_call(DATA "@compute @workgroup_size(512) fn main() { data[0] = 1u; }", 1);
    kernel.config.speed = lowest_speed;
    /* The refusal names another config only if that would help. */
    const bool could = info_of(DEFAULT_DEVICE).limits.workgroup_size[0] >= 512;
    HARMLESS(COMPUTE(kernel, WHOLE(0)), UNSUPPORTED, could ? "default_speed" : "256");
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(broken_wgsl),
        TEST(empty_source),
        TEST(null_source),
        TEST(source_that_is_too_long),
        TEST(source_that_nests_too_deep),
        TEST(unknown_entry_point),
        TEST(no_choice_among_entry_points),
        TEST(workgroup_that_is_too_large),
        TEST(missing_binding),
        TEST(unknown_binding),
        TEST(repeated_binding),
        TEST(empty_binding),
        TEST(binding_that_is_too_short),
        TEST(length_that_does_not_fit_the_stride),
        TEST(outputs_that_overlap),
        TEST(null_groups),
        TEST(null_binders),
        TEST(null_data),
        TEST(list_length_that_was_never_set),
        TEST(length_that_no_memory_has),
        TEST(too_many_elements),
        TEST(backend_of_another_platform),
        TEST(browser_backend),
        TEST(backend_out_of_range),
        TEST(power_out_of_range),
        TEST(speed_out_of_range),
        TEST(memory_in_the_gap_of_its_enum),
        TEST(feature_outside_the_lowest_config),
        TEST(limit_outside_the_lowest_config),
    };
    return RUN_TOGETHER(tests);
}
