/* NULL pointers, enums out of range and wrong struct sizes in the handle API. */
#include "support.h"

#include <stddef.h>

#define NO(call, name) REFUSED(call, INVALID_ARGUMENT, name)

static void on_message(emc_log_level level, const char *message, void *user) {
    FAIL("a refused callback was called with %d, %s and %p", level, message, user);
}

static void null_pointers_are_named(void) {
    emc_kernel kernel = new_kernel(DEFAULT_DEVICE, SHIFT);
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 4);
    const emc_kernel_desc source = {.struct_size = sizeof source, .source = TRIPLE};
    emc_event event;
    emc_sequence sequence;
    uint32_t word = 9;
    emc_launch_desc *launch =
        THREADS(4, {.name = "data", .buffer = buffer}, {.name = "amount", .data = &word, .size = 4});
    OK(emc_event_create(DEFAULT_DEVICE, &event));
    OK(emc_sequence_create(DEFAULT_DEVICE, &sequence));

    NO(emc_device_count(NULL), "`count` is NULL");
    NO(emc_device_describe(0, NULL), "`info` is NULL");
    NO(emc_device_create(NULL, NULL), "`device` is NULL");
    NO(emc_device_get_info(DEFAULT_DEVICE, NULL), "`info` is NULL");
    NO(emc_device_get_memory_use(DEFAULT_DEVICE, NULL), "`memory` is NULL");
    NO(emc_buffer_create(DEFAULT_DEVICE, NULL, 4, NULL), "`buffer` is NULL");
    NO(emc_buffer_clone(buffer, NULL), "`clone` is NULL");
    NO(emc_buffer_get_size(buffer, NULL), "`size` is NULL");
    NO(emc_buffer_read(buffer, 0, NULL, 4), "`data` is NULL");
    NO(emc_buffer_write(buffer, 0, NULL, 4), "`data` is NULL");
    NO(emc_buffer_read_async(buffer, 0, NULL, 4, &event), "`data` is NULL");
    NO(emc_buffer_write_async(buffer, 0, NULL, 4, &event), "`data` is NULL");
    NO(emc_buffer_read_async(buffer, 0, &word, 4, NULL), "`event` is NULL");
    NO(emc_buffer_write_async(buffer, 0, &word, 4, NULL), "`event` is NULL");
    NO(emc_buffer_fill(buffer, 0, 4, NULL, 4), "`value` is NULL");
    NO(emc_event_create(DEFAULT_DEVICE, NULL), "`event` is NULL");
    NO(emc_event_poll(event, NULL), "`done` is NULL");
    NO(emc_host_alloc(4, NULL), "`memory` is NULL");
    NO(emc_host_register(NULL, 4), "`memory` is NULL");
    NO(emc_kernel_create(DEFAULT_DEVICE, NULL, &kernel), "`desc` is NULL");
    NO(emc_kernel_create(DEFAULT_DEVICE, &(emc_kernel_desc){.struct_size = sizeof source}, &kernel), "source` is NULL");
    NO(emc_kernel_create(DEFAULT_DEVICE, &source, NULL), "`kernel` is NULL");
    NO(emc_kernel_get_info(kernel, NULL), "`info` is NULL");
    NO(emc_kernel_get_binding(kernel, 0, NULL), "`info` is NULL");
    NO(emc_kernel_get_type(kernel, 0, NULL), "`info` is NULL");
    NO(emc_kernel_get_member(kernel, 0, 0, NULL), "`info` is NULL");
    NO(emc_kernel_launch(kernel, NULL), "`desc` is NULL");
    NO(emc_kernel_launch_async(kernel, NULL, &event), "`desc` is NULL");
    NO(emc_kernel_launch_async(kernel, launch, NULL), "`event` is NULL");
    NO(emc_sequence_create(DEFAULT_DEVICE, NULL), "`sequence` is NULL");
    NO(emc_sequence_add_launch(sequence, kernel, NULL), "`desc` is NULL");
    NO(emc_sequence_set_parameter(sequence, 0, NULL), "`parameter` is NULL");
    launch->args = NULL;
    NO(emc_kernel_launch(kernel, launch), "`args` is NULL");

    /* No refused call has started its work. */
    BUFFER_HOLDS(buffer, 4, i);
    EQUAL(word, 9);
}

static void enums_out_of_range_are_named(void) {
    const emc_kernel kernel = new_kernel(DEFAULT_DEVICE, TRIPLE);
    const int values[] = {-1, 77, INT32_MAX};
    for (size_t i = 0; i < COUNT(values); i++) {
        uint32_t word = 9;
        emc_device device;
        const emc_device_desc desc = {.struct_size = sizeof desc, .config = &(GPUComputingConfig){.power = values[i]}};
        NO(emc_device_create(&desc, &device), "power");
        NO(emc_kernel_launch(kernel, THREADS(1, {.name = "data", .data = &word, .size = 4, .role = values[i]})),
           "role");
        emc_launch_desc *launch = THREADS(1, {.name = "data", .data = &word, .size = 4});
        launch->grid = values[i];
        NO(emc_kernel_launch(kernel, launch), "grid");
        NO(emc_set_log_callback(on_message, values[i], NULL), "emc_log_level");
        EQUAL(word, 9);
    }
}

/* Other languages store their own true, such as -1. */
static void any_byte_but_zero_is_true(void) {
    for (int byte = 1; byte < 256; byte++) {
        emc_kernel kernel;
        emc_kernel_desc source = {.struct_size = sizeof source, .source = TRIPLE};
        emc_device device;
        emc_device_desc desc = {.struct_size = sizeof desc, .index = 1000};
        emc_array array;
        emc_array_desc image = {.struct_size = sizeof image, .width = 1, .height = 1};
        memset(&source.checked, byte, 1), memset(&desc.by_index, byte, 1), memset(&image.normalized, byte, 1);
        OK(emc_kernel_create(DEFAULT_DEVICE, &source, &kernel));
        OK(emc_kernel_destroy(kernel));
        CHECK(emc_device_create(&desc, &device) != 0 && strstr(emc_last_error(), "1000"));
        NO(emc_array_create(DEFAULT_DEVICE, &image, &array), "normalized");
    }
}

static void a_struct_size_that_was_never_set_is_refused(void) {
    emc_kernel kernel = new_kernel(DEFAULT_DEVICE, TRIPLE);
    const size_t sizes[] = {0, sizeof(size_t), SIZE_MAX};
    emc_device device;
    for (size_t i = 0; i < COUNT(sizes); i++) {
#define SIZED(type) (&(type){.struct_size = sizes[i]})
        NO(emc_device_create(SIZED(emc_device_desc), &device), "struct_size");
        NO(emc_device_describe(0, SIZED(emc_device_info)), "struct_size");
        NO(emc_device_get_info(DEFAULT_DEVICE, SIZED(emc_device_info)), "struct_size");
        NO(emc_kernel_create(DEFAULT_DEVICE, SIZED(emc_kernel_desc), &kernel), "struct_size");
        NO(emc_kernel_launch(kernel, SIZED(emc_launch_desc)), "struct_size");
        NO(emc_kernel_get_info(kernel, SIZED(emc_kernel_info)), "struct_size");
        NO(emc_kernel_get_binding(kernel, 0, SIZED(emc_binding_info)), "struct_size");
        NO(emc_kernel_get_type(kernel, 0, SIZED(emc_type_info)), "struct_size");
        NO(emc_kernel_get_member(kernel, 0, 0, SIZED(emc_member_info)), "struct_size");
    }
}

static void a_struct_from_a_newer_header_works_unless_it_uses_new_fields(void) {
    struct {
        emc_kernel_desc known;
        uint64_t newer;
    } desc = {{.struct_size = sizeof desc, .source = TRIPLE}, 0};
    struct {
        emc_kernel_info known;
        uint64_t newer;
    } info = {{.struct_size = sizeof info}, 5};
    emc_kernel kernel;
    OK(emc_kernel_create(DEFAULT_DEVICE, &desc.known, &kernel));
    OK(emc_kernel_get_info(kernel, &info.known));
    CHECK(info.known.struct_size == sizeof info && info.known.binding_count == 1 && info.newer == 0);
    desc.newer = 1;
    REFUSED(emc_kernel_create(DEFAULT_DEVICE, &desc.known, &kernel), UNSUPPORTED, "version");
}

/* It ends where readable memory does, and its padding is not zero. */
static void a_struct_from_an_older_header_is_read_only_to_its_end(void) {
    const size_t page = page_bytes(), size = offsetof(emc_chain_desc, array_options);
    char *pages = map_pages(2 * page);
    forbid_access(pages + page, page);
    emc_chain_desc desc = {.struct_size = size, .source = {.type = EMC_SCALAR_U32, .indices = true, .count = 4}};
    memset((char *)&desc.source.indices + 1, 0xff, 7);
    const emc_chain_desc *old = memcpy(pages + page - size, &desc, size);
    uint32_t x[4];
    emc_chain_output output = {.struct_size = sizeof output, .type = EMC_SCALAR_U32, .data = x, .capacity = 4};
    OK(emc_chain_run(old, &output, NULL));
    EACH(x, 4, i);
    unmap_pages(pages, 2 * page);
    desc.struct_size = size - 8;
    NO(emc_chain_run(&desc, &output, NULL), "struct_size");
    desc.struct_size = size + 1;
    NO(emc_chain_run(&desc, &output, NULL), "struct_size");
}

static void options_from_a_newer_header_work_unless_they_use_new_fields(void) {
    struct {
        emc_chain_array_options known;
        uint64_t newer;
    } options[2] = {{{.start = 10}, 0}, {{.step = 100}, 0}};
    const emc_chain_array indices = {"y", EMC_SCALAR_U32, .indices = true, .count = 4};
    emc_chain_desc desc = {.struct_size = sizeof desc, .source = indices, .arrays = &indices, .array_count = 1};
    desc.steps = &(emc_chain_step){.map = "x + y"}, desc.step_count = 1;
    desc.array_options = &options[0].known;
    uint32_t x[4];
    emc_chain_output output = {.struct_size = sizeof output, .type = EMC_SCALAR_U32, .data = x, .capacity = 4};
    NO(emc_chain_run(&desc, &output, NULL), "array_options_size");
    desc.array_options_size = sizeof *options;
    OK(emc_chain_run(&desc, &output, NULL));
    EACH(x, 4, 10 + 101 * i);
    options[1].newer = 1;
    REFUSED(emc_chain_run(&desc, &output, NULL), UNSUPPORTED, "version");
}

static void the_header_has_the_version_of_the_library(void) {
    int major, minor, patch;
    EQUAL(sscanf(emc_version(), "%d.%d.%d", &major, &minor, &patch), 3);
    EQUAL(EMC_VERSION, major * 10000 + minor * 100 + patch);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(null_pointers_are_named),
        TEST(enums_out_of_range_are_named),
        TEST(any_byte_but_zero_is_true),
        TEST(a_struct_size_that_was_never_set_is_refused),
        TEST(a_struct_from_a_newer_header_works_unless_it_uses_new_fields),
        TEST(a_struct_from_an_older_header_is_read_only_to_its_end),
        TEST(options_from_a_newer_header_work_unless_they_use_new_fields),
        TEST(the_header_has_the_version_of_the_library),
    };
    return RUN_TOGETHER(tests);
}
