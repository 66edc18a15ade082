/* The table of typed data that every language runs. */
#include "support.h"

#include "element_types.h"

static bool is_taken(const struct type_case *row) {
    /* By their emc_scalar. */
    const char *const names[] = {"bytes", "f32", "i32", "u32", "f16", "f64", "i64", "u64", "i16", "u16"};
    emc_scalar scalar = 0;
    while (strcmp(names[scalar], row->number) != 0) CHECK(++scalar < COUNT(names));
    const emc_kernel kernel = new_kernel(DEFAULT_DEVICE, row->source);
    char data[96] = {0};
    const uint32_t size = row->count * (uint32_t)atoi(row->number + 1) / 8;
    const emc_status status = emc_kernel_launch(
        kernel, THREADS(0, {.name = "data", .data = data, .size = sizeof data, .element_size = size, .scalar = scalar}));
    OK(emc_kernel_destroy(kernel));
    CHECK(status == EMC_STATUS_OK || status == EMC_STATUS_LAYOUT);
    return status == EMC_STATUS_OK;
}

static void typed_data_is_taken_as_the_table_says(void) { run_type_cases(is_taken); }

int main(int argc, char **argv) {
    const struct test tests[] = {TEST(typed_data_is_taken_as_the_table_says)};
    return RUN_TOGETHER(tests);
}
