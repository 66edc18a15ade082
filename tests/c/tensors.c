/* Tensors: what the exports add to the Rust interface, which is how they read their arguments. */
#include "support.h"

/* A pointer to some values of a type, and their count. */
#define LIST(type, ...) (type[]){__VA_ARGS__}, COUNT(((type[]){__VA_ARGS__}))

#define TENSOR_HOLDS(tensor, count, wanted)                     \
    do {                                                        \
        uint32_t elements[count];                               \
        OK(emc_tensor_read(tensor, elements, sizeof elements)); \
        EACH(elements, count, wanted);                          \
    } while (0)

/* Holds 0 to 11 in three rows. */
static emc_tensor new_matrix(void) {
    uint32_t data[12];
    emc_tensor matrix;
    OK(emc_tensor_create(DEFAULT_DEVICE, EMC_DTYPE_U32, LIST(uintptr_t, 3, 4), count_up(data, 12), 48, &matrix));
    return matrix;
}

static void steps_outlive_their_handles_and_become_one_kernel(void) {
    const emc_tensor matrix = new_matrix();
    const emc_number three = {.kind = EMC_NUMBER_KIND_INT, .integer = 3};
    const emc_reduce_desc rows = {
        .struct_size = sizeof rows, .axes = (intptr_t[]){-1}, .axis_count = 1, .dtype = EMC_DTYPE_U32};
    emc_tensor scaled, sums;
    emc_kernel_counts before, after;
    OK(emc_device_get_kernel_counts(DEFAULT_DEVICE, &before));
    OK(emc_tensor_apply(EMC_OP_MULTIPLY, LIST(emc_operand, {.tensor = matrix}, {.number = three}), &scaled));
    OK(emc_tensor_reduce(scaled, EMC_REDUCTION_SUM, &rows, &sums));
    OK(emc_tensor_destroy(matrix));
    OK(emc_tensor_destroy(scaled));
    OK(emc_tensor_evaluate(&sums, 1));
    TENSOR_HOLDS(sums, 3, 3 * (16 * i + 6));
    OK(emc_device_get_kernel_counts(DEFAULT_DEVICE, &after));
    EQUAL(after.launched - before.launched, 1);
}

static void a_kernel_writes_through_a_view(void) {
    const emc_tensor matrix = new_matrix();
    const emc_index upwards = {.kind = EMC_INDEX_KIND_SLICE, .start = -1, .stop = INTPTR_MIN, .step = -1};
    emc_tensor column;
    emc_tensor_info info = {.struct_size = sizeof info};
    OK(emc_tensor_index(matrix, LIST(emc_index, upwards, {.kind = EMC_INDEX_KIND_AT, .start = 1}), &column));
    OK(emc_tensor_get_info(column, &info));
    CHECK(info.dtype == EMC_DTYPE_U32 && info.ndim == 1 && info.shape[0] == 3 && info.strides[0] == -4);
    CHECK(!info.contiguous);

    const emc_kernel triple = new_kernel(DEFAULT_DEVICE, TRIPLE);
    const emc_buffer argument = emc_tensor_as_argument(column);
    OK(emc_kernel_launch(triple, THREADS(3, {.buffer = argument})));
    TENSOR_HOLDS(matrix, 12, i % 4 == 1 ? i * 3 + 1 : i);
    REFUSED(emc_kernel_launch(triple, THREADS(2, {.buffer = argument, .offset = 4})), INVALID_ARGUMENT, "view");
    REFUSED(emc_buffer_destroy(argument), INVALID_HANDLE, "tensor");
}

static void a_member_of_structs_shares_their_memory(void) {
    const emc_buffer pairs = new_buffer(DEFAULT_DEVICE, 8);
    emc_tensor seconds;
    OK(emc_tensor_from_buffer(pairs, EMC_DTYPE_U32, LIST(uintptr_t, 4), (intptr_t[]){8}, 4, &seconds));
    OK(emc_tensor_assign_result(seconds, EMC_OP_SQUARE, &(emc_operand){.tensor = seconds}, 1));
    BUFFER_HOLDS(pairs, 8, i % 2 ? i * i : i);
    OK(emc_tensor_assign(seconds, &(emc_operand){.number.real = 7.5}));
    BUFFER_HOLDS(pairs, 8, i % 2 ? 7 : i);
}

static void a_reshape_says_when_it_would_copy(void) {
    emc_tensor turned, flat;
    OK(emc_tensor_move_axis(new_matrix(), 0, -1, &turned));
    OK(emc_tensor_reshape_view(turned, LIST(intptr_t, -1), &flat));
    EQUAL(flat.id, 0);
    OK(emc_tensor_reshape(turned, LIST(intptr_t, -1), &flat));
    TENSOR_HOLDS(flat, 12, i % 3 * 4 + i / 3);
}

static void operations_have_names(void) {
    const char *name;
    OK(emc_op_get_name(EMC_OP_FLOOR_DIVIDE, &name));
    CHECK(strcmp(name, "floor_divide") == 0);
    REFUSED(emc_op_get_name((emc_op)0, &name), INVALID_ARGUMENT, "op");
}

static void bad_arguments_are_refused(void) {
    const emc_tensor matrix = new_matrix();
    const emc_operand operand = {.tensor = matrix};
    const emc_number zero = {.real = 0};
    emc_tensor result = {0};
    uint32_t data[2] = {0};
    REFUSED(emc_tensor_create(DEFAULT_DEVICE, EMC_DTYPE_U32, LIST(uintptr_t, 3), data, 8, &result), INVALID_ARGUMENT,
            "8");
    REFUSED(emc_tensor_read(matrix, data, sizeof data), INVALID_ARGUMENT, "48");
    REFUSED(emc_tensor_full(DEFAULT_DEVICE, (emc_dtype)0, NULL, 0, &zero, &result), INVALID_ARGUMENT, "dtype");
    REFUSED(emc_tensor_full(DEFAULT_DEVICE, EMC_DTYPE_U8, NULL, 2, &zero, &result), INVALID_ARGUMENT, "shape");
    REFUSED(emc_tensor_full(DEFAULT_DEVICE, EMC_DTYPE_U8, NULL, 0, NULL, &result), INVALID_ARGUMENT, "value");
    REFUSED(emc_tensor_apply((emc_op)999, &operand, 1, &result), INVALID_ARGUMENT, "999");
    REFUSED(emc_tensor_apply(EMC_OP_ADD, &operand, 1, &result), INVALID_ARGUMENT, "add");
    REFUSED(emc_tensor_apply(EMC_OP_ABS, &(emc_operand){.number = zero}, 1, &result), INVALID_ARGUMENT, "tensor");
    REFUSED(emc_tensor_assign(matrix, &(emc_operand){.number.kind = (emc_number_kind)9}), INVALID_ARGUMENT, "kind");
    REFUSED(emc_tensor_assign(matrix, &(emc_operand){.number.real = -1}), LAYOUT, "uint32");
    REFUSED(emc_tensor_index(matrix, &(emc_index){.kind = (emc_index_kind)9}, 1, &result), INVALID_ARGUMENT, "kind");
    REFUSED(emc_tensor_reduce(matrix, EMC_REDUCTION_SUM, &(emc_reduce_desc){0}, &result), INVALID_ARGUMENT,
            "struct_size");
    REFUSED(emc_tensor_permute(matrix, LIST(intptr_t, 0, 2), &result), OUT_OF_RANGE, "axis 2");
    REFUSED(emc_tensor_copy(matrix, NULL), INVALID_ARGUMENT, "result");
    REFUSED(emc_tensor_copy((emc_tensor){0}, &result), INVALID_HANDLE, "zero");
    EQUAL(result.id, 0);
    TENSOR_HOLDS(matrix, 12, i);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(steps_outlive_their_handles_and_become_one_kernel),
        TEST(a_kernel_writes_through_a_view),
        TEST(a_member_of_structs_shares_their_memory),
        TEST(a_reshape_says_when_it_would_copy),
        TEST(operations_have_names),
        TEST(bad_arguments_are_refused),
    };
    return RUN_TOGETHER(tests);
}
