/* Chains through their descriptor. */
#include "support.h"

#include <stddef.h>

#define ARRAY(kind, memory, length) .type = EMC_SCALAR_##kind, .data = memory, .count = length
#define STEPS(...) .steps = (emc_chain_step[]){__VA_ARGS__}, .step_count = COUNT(((emc_chain_step[]){__VA_ARGS__}))
#define CHAIN(...) (&(emc_chain_desc){.struct_size = sizeof(emc_chain_desc), __VA_ARGS__})
#define OUTPUT(kind, ...) \
    (&(emc_chain_output){.struct_size = sizeof(emc_chain_output), .type = EMC_SCALAR_##kind, __VA_ARGS__})

static void steps_read_host_memory_buffers_and_scalars(void) {
    const uint32_t x[5] = {5, 6, 7, 8, 9};
    const emc_buffer y = new_buffer(DEFAULT_DEVICE, 7);
    const emc_chain_desc *chain =
        CHAIN(.source = {ARRAY(U32, x, 5)}, STEPS({.map = "f32(v.y * x + y)"}, {.filter = "i != 1u"}),
              .arrays = &(emc_chain_array){"y", EMC_SCALAR_U32, .buffer = y, .offset = 8, .count = 5}, .array_count = 1,
              .scalars = &(emc_chain_scalar){"v", EMC_SCALAR_U32, (uint32_t[]){0, 10}, 2}, .scalar_count = 1);
    emc_scalar type;
    OK(emc_chain_get_type(chain, &type));
    EQUAL(type, EMC_SCALAR_F32);
    float results[4];
    emc_chain_output *output = OUTPUT(F32, .data = results, .capacity = 4);
    OK(emc_chain_run(chain, output, NULL));
    CHECK(output->count == 4 && !output->on_cpu && output->buffer.id == 0);
    CHECK(results[0] == 52 && results[1] == 74 && results[2] == 85 && results[3] == 96);
    OK(emc_buffer_destroy(y));
}

static void a_wide_sum_of_a_range_is_exact(void) {
    int64_t total;
    emc_chain_array_options options = {.start = -2000000000, .step = 3};
    emc_chain_desc *chain = CHAIN(.source = {.type = EMC_SCALAR_I32, .indices = true, .count = 1001},
                                  .array_options = &options, .array_options_size = sizeof options,
                                  .ending = EMC_CHAIN_ENDING_REDUCE, .operation = EMC_CHAIN_OPERATION_WIDE_SUM,
                                  .initial = &(int64_t){1ll << 33});
    emc_chain_output *output = OUTPUT(I64, .data = &total, .capacity = 1);
    OK(emc_chain_run(chain, output, NULL));
    EQUAL(total, (1ll << 33) + 1001 * (-2000000000ll + 1500));
    options.step = -1000000;
    REFUSED(emc_chain_run(chain, output, NULL), OUT_OF_RANGE, "-3000000000");
    /* A program that was built for 7.0 has no options, whatever follows its descriptor. */
    chain->struct_size = offsetof(emc_chain_desc, array_options);
    OK(emc_chain_run(chain, output, NULL));
    EQUAL(total, (1ll << 33) + 1001 * 500);
    chain->ending = EMC_CHAIN_ENDING_SCAN;
    REFUSED(emc_chain_run(chain, output, NULL), UNSUPPORTED, "only for reductions");
}

static void results_replace_their_source_at_any_alignment(void) {
    enum { LENGTH = 100001 };
    uint32_t *aligned = new_count(LENGTH);
    char *memory = malloc(4 * LENGTH + 1), *x = memcpy(memory + 1, aligned, 4 * LENGTH);
    emc_chain_output *same = OUTPUT(U32, .data = x, .capacity = LENGTH);
    OK(emc_chain_run(CHAIN(.source = {ARRAY(U32, x, LENGTH)}, STEPS({.map = "2u * x + 1u"})), same, NULL));
    OK(emc_chain_run(CHAIN(.source = {ARRAY(U32, x, LENGTH)}, .ending = EMC_CHAIN_ENDING_EXCLUSIVE_SCAN), same, NULL));
    memcpy(aligned, x, 4 * LENGTH);
    EACH(aligned, LENGTH, i * i);
    REFUSED(emc_chain_run(CHAIN(.source = {ARRAY(U32, x + 4, 9)}), same, NULL), INVALID_ARGUMENT, "overlaps `x`");
    free(memory);
    free(aligned);
}

static void a_sort_gives_keys_and_values_in_either_kind_of_memory(void) {
    uint32_t keys[100];
    emc_chain_output *order = OUTPUT(U32, .to_buffer = true);
    OK(emc_chain_run(CHAIN(.source = {.type = EMC_SCALAR_U32, .indices = true, .count = 100},
                           STEPS({.map = "1u - x / 50u"}), .ending = EMC_CHAIN_ENDING_SORT, .values = "i"),
                     order, OUTPUT(U32, .data = keys, .capacity = 100)));
    EACH(keys, 100, i / 50);
    BUFFER_HOLDS(order->buffer, 100, (i + 50) % 100);
    OK(emc_buffer_destroy(order->buffer));
}

static void scale(const void *x, uint32_t i, void *result, void *factor) {
    *(uint32_t *)result = *(const uint32_t *)x * *(uint32_t *)factor + i;
}

static void is_odd(const void *x, uint32_t i, void *result, void *user) {
    (void)i, (void)user;
    *(bool *)result = *(const uint32_t *)x % 2;
}

static void multiply(const void *a, const void *b, void *result, void *user) {
    (void)user;
    *(uint32_t *)result = *(const uint32_t *)a * *(const uint32_t *)b;
}

static void check_product(bool on_cpu) {
    uint32_t x[4] = {1, 2, 3, 4}, two = 2, product = 0;
    emc_chain_step steps[] = {{.map = "x * 2u + i", .cpu = scale, .user = &two, .cpu_type = EMC_SCALAR_U32},
                              {.filter = "x % 2u == 1u", .cpu = is_odd}};
    const emc_chain_desc *chain = CHAIN(.source = {ARRAY(U32, x, 4)}, .steps = steps, .step_count = 2,
                                        .ending = EMC_CHAIN_ENDING_REDUCE, .operation = EMC_CHAIN_OPERATION_EXPRESSION,
                                        .expression = "a * b", .expression_cpu = multiply, .initial = &two);
    emc_chain_output *output = OUTPUT(U32, .data = &product, .capacity = 1);
    OK(emc_chain_run(chain, output, NULL));
    CHECK(product == 2 * 5 * 11 && output->on_cpu == on_cpu);
    steps[0].cpu_type = EMC_SCALAR_F32;
    REFUSED(emc_chain_run(chain, output, NULL), LAYOUT, "CPU function gives f32");
    steps[0].map = "x * 2u +";
    REFUSED(emc_chain_run(chain, output, NULL), SHADER, "step 1 (map):1:9");
}

static void cpu_functions_rest_while_there_is_a_device(void) { check_product(false); }

static void cpu_functions_run_without_a_device(void) {
    set_variable("EMCOMPUTE_DEVICE", "no such device");
    check_product(true);
}

static void fields_that_the_call_sets_need_no_value(void) {
    for (int garbage = 0; garbage < 256; garbage++) {
        uint32_t x[2] = {1, 2};
        emc_chain_output output = {0};
        memset(&output, garbage, offsetof(emc_chain_output, target));
        output.struct_size = sizeof output, output.type = EMC_SCALAR_U32;
        output.data = x, output.capacity = 2, output.to_buffer = false;
        OK(emc_chain_run(CHAIN(.source = {ARRAY(U32, x, 2)}, STEPS({.map = "x + 1u"})), &output, NULL));
        CHECK(x[0] == 2 && x[1] == 3 && output.count == 2 && !output.on_cpu && output.buffer.id == 0);
    }
}

static void descriptors_are_checked(void) {
    uint32_t x[2] = {1, 2}, y[2] = {7, 7};
    emc_chain_output *output = OUTPUT(U32, .data = y, .capacity = 2);
#define WITH(...) emc_chain_run(CHAIN(.source = {ARRAY(U32, x, 2)}, __VA_ARGS__), output, NULL)
#define FROM(...) emc_chain_run(CHAIN(.source = {__VA_ARGS__}), output, NULL)
    REFUSED(emc_chain_run(NULL, output, NULL), INVALID_ARGUMENT, "`desc` is NULL");
    REFUSED(emc_chain_run(CHAIN(.helpers = NULL), NULL, NULL), INVALID_ARGUMENT, "`results` is NULL");
    REFUSED(FROM(.data = x, .count = 2), INVALID_ARGUMENT, "type of `source`");
    REFUSED(FROM(ARRAY(U32, NULL, 2)), INVALID_ARGUMENT, "NULL");
    REFUSED(FROM(ARRAY(U32, x, 1ull << 32)), UNSUPPORTED, "4294967295");
    REFUSED(FROM(ARRAY(U32, x, 2), .indices = true), INVALID_ARGUMENT, "more than one");
    REFUSED(FROM(ARRAY(U32, NULL, 2), .buffer = {12345}), INVALID_HANDLE, "12345");
    REFUSED(FROM(ARRAY(I32, x, 2)), LAYOUT, "gives i32");
    REFUSED(WITH(STEPS({.map = "x", .filter = "true"})), INVALID_ARGUMENT, "step 1 must set one");
    REFUSED(WITH(.ending = (emc_chain_ending)99), INVALID_ARGUMENT, "99");
    REFUSED(WITH(.ending = EMC_CHAIN_ENDING_SCAN, .expression = "a * b"), INVALID_ARGUMENT, "`operation`");
    REFUSED(WITH(.operation = EMC_CHAIN_OPERATION_MAX), INVALID_ARGUMENT, "no reduction or scan");
    REFUSED(WITH(.values = "i"), INVALID_ARGUMENT, "no sort");
    EACH(y, 2, 7);
}

static void options_give_tables_scalars_and_narrow_types(void) {
    const uint8_t x[3] = {2, 0, 1};
    const int16_t table[3] = {-5, 6, 300};
    const emc_buffer numbers = new_buffer(DEFAULT_DEVICE, 4);
    emc_chain_array arrays[] = {{"t", .data = table, .count = 3},
                                {"k", EMC_SCALAR_U32, .buffer = numbers, .offset = 12, .count = 1}};
    emc_chain_array_options options[] = {{.dtype = EMC_DTYPE_U8},
                                         {.dtype = EMC_DTYPE_I16, .usage = EMC_CHAIN_USAGE_TABLE},
                                         {.usage = EMC_CHAIN_USAGE_SCALAR}};
    emc_chain_desc *chain = CHAIN(.source = {.data = x, .count = 3}, .arrays = arrays, .array_count = 2,
                                  .array_options = options, .array_options_size = sizeof options[0],
                                  STEPS({.map = "t[x] * i32(k)"}));
    emc_tensor tensor;
    emc_chain_output output = {.struct_size = sizeof output, .dtype = EMC_DTYPE_I16, .new_tensor = &tensor};
    OK(emc_chain_run(chain, &output, NULL));
    int16_t results[3];
    OK(emc_tensor_read(tensor, results, sizeof results));
    CHECK(results[0] == 900 && results[1] == -15 && results[2] == 18);
    OK(emc_tensor_destroy(tensor));
    output.target = numbers;
    REFUSED(emc_chain_run(chain, &output, NULL), INVALID_ARGUMENT, "more than one");
    OK(emc_chain_run(chain, OUTPUT(I32, .target = numbers, .target_offset = 4, .capacity = 3), NULL));
    BUFFER_HOLDS(numbers, 4, i ? (uint32_t)results[i - 1] : 0);
    options[0].usage = EMC_CHAIN_USAGE_TABLE;
    REFUSED(emc_chain_run(chain, OUTPUT(I32, .to_buffer = true), NULL), INVALID_ARGUMENT, "source");
    OK(emc_buffer_destroy(numbers));
}

static void a_struct_is_described_and_reduced(void) {
    const float x[3] = {1, -2, 4};
    const emc_chain_desc *chain = CHAIN(.source = {ARRAY(F32, x, 3)}, .helpers = "struct S { n: u32, v: vec2f }",
                                        STEPS({.map = "S(1u, vec2(x, x * x))"}), .ending = EMC_CHAIN_ENDING_REDUCE);
    emc_chain_info info = {.struct_size = sizeof info};
    emc_chain_member member = {.struct_size = sizeof member};
    OK(emc_chain_get_info(chain, &info));
    OK(emc_chain_get_member(chain, 1, &member));
    CHECK(info.size == 16 && info.member_count == 2);
    CHECK(!strcmp(member.name, "v") && member.offset == 8 && member.components == 2 && member.dtype == EMC_DTYPE_F32);
    REFUSED(emc_chain_get_member(chain, 2, &member), OUT_OF_RANGE, "member 2");
    struct {
        uint32_t n, padding;
        float v[2];
    } total;
    emc_chain_output output = {.struct_size = sizeof output, .element_size = 12, .data = &total, .capacity = 1};
    REFUSED(emc_chain_run(chain, &output, NULL), LAYOUT, "16 bytes");
    output.element_size = sizeof total;
    OK(emc_chain_run(chain, &output, NULL));
    CHECK(total.n == 3 && total.v[0] == 3 && total.v[1] == 21);
}

static void an_output_from_the_first_header_is_not_written_past_its_end(void) {
    uint32_t total;
    emc_chain_output output;
    memset(&output, 0xff, sizeof output);
    memcpy(&output, OUTPUT(U32, .data = &total, .capacity = 1), offsetof(emc_chain_output, target));
    output.struct_size = offsetof(emc_chain_output, target);
    OK(emc_chain_run(CHAIN(.source = {.type = EMC_SCALAR_U32, .indices = true, .count = 4},
                           .ending = EMC_CHAIN_ENDING_REDUCE),
                     &output, NULL));
    CHECK(total == 6 && output.target.id == UINT64_MAX);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(steps_read_host_memory_buffers_and_scalars),
        TEST(a_wide_sum_of_a_range_is_exact),
        TEST(results_replace_their_source_at_any_alignment),
        TEST(a_sort_gives_keys_and_values_in_either_kind_of_memory),
        TEST(cpu_functions_rest_while_there_is_a_device),
        TEST(cpu_functions_run_without_a_device),
        TEST(fields_that_the_call_sets_need_no_value),
        TEST(descriptors_are_checked),
        TEST(options_give_tables_scalars_and_narrow_types),
        TEST(a_struct_is_described_and_reduced),
        TEST(an_output_from_the_first_header_is_not_written_past_its_end),
    };
    return RUN_APART(tests, 1);
}
