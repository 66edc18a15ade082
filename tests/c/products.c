/* Products of the caller's own matrices, and of tensors. */
#include "support.h"

#define MATRIX(elements, height, width) ((emc_matrices){.data = elements, .rows = height, .columns = width})

static const float two_by_three[] = {1, 2, 3, 4, 5, 6};
static const float times_its_transpose[] = {14, 32, 32, 77};

static void one_call_multiplies_a_matrix_by_its_transpose(void) {
    emc_matrices transpose = MATRIX(two_by_three, 3, 2);
    transpose.column_major = true;
    float c[4];
    OK(emc_device_matmul(DEFAULT_DEVICE, EMC_DTYPE_F32, MATRIX(two_by_three, 2, 3), transpose, c, sizeof c));
    EACH(c, 4, times_its_transpose[i]);
}

static void the_result_may_take_the_place_of_an_operand(void) {
    /* The budget makes blocks, so later ones would read the results of earlier ones. */
    enum { N = 64 };
    emc_device device;
    const emc_device_desc small = {.struct_size = sizeof small, .memory_budget = 32 << 10};
    OK(emc_device_create(&small, &device));
    uint32_t *x = new_count(N * N), *expected = calloc(N * N, 4);
    CHECK(expected);
    for (size_t at = 0; at < N * N; at++) {
        for (size_t k = 0; k < N; k++) expected[at] += x[at / N * N + k] * x[k * N + at % N];
    }
    OK(emc_device_matmul(device, EMC_DTYPE_U32, MATRIX(x, N, N), MATRIX(x, N, N), x, N * N * 4));
    EACH(x, N * N, expected[i]);
    OK(emc_device_destroy(device));
    free(x);
    free(expected);
}

static void bad_matrices_are_refused(void) {
    const emc_matrices a = MATRIX(two_by_three, 2, 3), b = MATRIX(two_by_three, 3, 2);
    float c[4] = {0};
    REFUSED(emc_device_matmul(DEFAULT_DEVICE, EMC_DTYPE_F32, a, a, c, sizeof c), INVALID_ARGUMENT, "inner sizes");
    REFUSED(emc_device_matmul(DEFAULT_DEVICE, EMC_DTYPE_F32, a, b, c, 4), INVALID_ARGUMENT, "16 are needed");
    REFUSED(emc_device_matmul(DEFAULT_DEVICE, EMC_DTYPE_F32, a, MATRIX(NULL, 3, 2), c, sizeof c), INVALID_ARGUMENT,
            "b.data");
    REFUSED(emc_device_matmul(DEFAULT_DEVICE, (emc_dtype)0, a, b, c, sizeof c), INVALID_ARGUMENT, "dtype");
    EACH(c, 4, 0);
}

static void tensors_are_multiplied(void) {
    emc_tensor x, products[2];
    const size_t shape[] = {2, 3};
    OK(emc_tensor_create(DEFAULT_DEVICE, EMC_DTYPE_F32, shape, 2, two_by_three, sizeof two_by_three, &x));
    OK(emc_tensor_einsum("ik,jk", (emc_tensor[]){x, x}, 2, &products[0]));
    OK(emc_tensor_tensordot(x, x, (intptr_t[]){1}, (intptr_t[]){-1}, 1, &products[1]));
    for (size_t at = 0; at < COUNT(products); at++) {
        float c[4];
        OK(emc_tensor_read(products[at], c, sizeof c));
        EACH(c, 4, times_its_transpose[i]);
        OK(emc_tensor_destroy(products[at]));
    }
    REFUSED(emc_tensor_matmul(x, x, &products[0]), INVALID_ARGUMENT, "(2, 3) and (2, 3)");
    REFUSED(emc_tensor_einsum("", NULL, 0, &products[0]), INVALID_ARGUMENT, "1 operands");
    OK(emc_tensor_destroy(x));
}

static void a_slice_of_the_profile_ends_once(void) {
    OK(emc_profile_begin("solver"));
    OK(emc_profile_end());
    REFUSED(emc_profile_end(), INVALID_ARGUMENT, "emc_profile_begin");
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(one_call_multiplies_a_matrix_by_its_transpose),
        TEST(the_result_may_take_the_place_of_an_operand),
        TEST(bad_matrices_are_refused),
        TEST(tensors_are_multiplied),
        TEST(a_slice_of_the_profile_ends_once),
    };
    return RUN_TOGETHER(tests);
}
