// Standardises the columns of a table, and turns each row into probabilities with a softmax. It has no kernel of its
// own: the steps are tensors, which the library fuses.
#include <emcompute.h>
#include <math.h>
#include <stdio.h>

enum { ROWS = 1000, COLUMNS = 8, MOST_STEPS = 16 };

// The handles of a calculation's steps. After the first failure, the later steps do nothing.
typedef struct {
    emc_tensor handles[MOST_STEPS];
    int count;
    bool failed;
} Steps;

static bool succeeds(emc_status status) {
    if (status != EMC_STATUS_OK) fprintf(stderr, "softmax: %s\n", emc_last_error());
    return status == EMC_STATUS_OK;
}

static emc_tensor keep(Steps *steps, emc_status status, const emc_tensor *made) {
    steps->failed = !succeeds(status);
    if (!steps->failed) steps->handles[steps->count++] = *made;
    return *made;
}

// An operation on `a`, or on `a` and `b` if that is not NULL.
static emc_tensor apply(Steps *steps, emc_op op, emc_tensor a, const emc_tensor *b) {
    const emc_operand operands[] = {{.tensor = a}, {.tensor = b ? *b : a}};
    emc_tensor made = {0};
    return steps->failed ? made : keep(steps, emc_tensor_apply(op, operands, b ? 2 : 1, &made), &made);
}

// The axis stays, with a size of 1, so that the result broadcasts against `x`.
static emc_tensor reduce(Steps *steps, emc_reduction how, emc_tensor x, intptr_t axis) {
    const emc_reduce_desc along = {.struct_size = sizeof along, .axes = &axis, .axis_count = 1, .keep_dims = true};
    emc_tensor made = {0};
    return steps->failed ? made : keep(steps, emc_tensor_reduce(x, how, &along, &made), &made);
}

static emc_tensor standardise(Steps *steps, emc_tensor x) {
    const emc_tensor mean = reduce(steps, EMC_REDUCTION_MEAN, x, 0);
    const emc_tensor spread = apply(steps, EMC_OP_SQRT, reduce(steps, EMC_REDUCTION_VAR, x, 0), NULL);
    return apply(steps, EMC_OP_DIVIDE, apply(steps, EMC_OP_SUBTRACT, x, &mean), &spread);
}

static emc_tensor softmax(Steps *steps, emc_tensor x) {
    const emc_tensor highest = reduce(steps, EMC_REDUCTION_MAX, x, 1);
    const emc_tensor weights = apply(steps, EMC_OP_EXP, apply(steps, EMC_OP_SUBTRACT, x, &highest), NULL);
    const emc_tensor total = reduce(steps, EMC_REDUCTION_SUM, weights, 1);
    return apply(steps, EMC_OP_DIVIDE, weights, &total);
}

static bool on_device(const float *table, float *results) {
    const uintptr_t shape[] = {ROWS, COLUMNS}, size = ROWS * COLUMNS * sizeof(float);
    Steps steps = {0};
    emc_tensor x = {0};
    keep(&steps, emc_tensor_create((emc_device){0}, EMC_DTYPE_F32, shape, 2, table, size, &x), &x);
    const emc_tensor result = softmax(&steps, standardise(&steps, x));

    // Nothing has run yet. The values of a step whose handle is gone before the read need never be stored.
    for (int i = 0; i < steps.count; i++) {
        if (steps.handles[i].id != result.id) emc_tensor_destroy(steps.handles[i]);
    }
    if (steps.failed) return false;
    const bool is_read = succeeds(emc_tensor_read(result, results, size));
    emc_tensor_destroy(result);
    return is_read;
}

static void on_cpu(const float *table, double *results) {
    for (int column = 0; column < COLUMNS; column++) {
        double mean = 0, variance = 0;
        for (int i = column; i < ROWS * COLUMNS; i += COLUMNS) mean += (double)table[i] / ROWS;
        for (int i = column; i < ROWS * COLUMNS; i += COLUMNS) variance += pow(table[i] - mean, 2) / ROWS;
        for (int i = column; i < ROWS * COLUMNS; i += COLUMNS) results[i] = exp((table[i] - mean) / sqrt(variance));
    }
    for (double *row = results; row < results + ROWS * COLUMNS; row += COLUMNS) {
        double total = 0;
        for (int column = 0; column < COLUMNS; column++) total += row[column];
        for (int column = 0; column < COLUMNS; column++) row[column] /= total;
    }
}

int main(void) {
    static float table[ROWS * COLUMNS], got[ROWS * COLUMNS];
    static double expected[ROWS * COLUMNS];
    for (int i = 0; i < ROWS * COLUMNS; i++) table[i] = (float)((1 + i % COLUMNS) * (5 + sin(i * (double)i)));

    if (!on_device(table, got)) return 1;
    on_cpu(table, expected);
    for (int i = 0; i < ROWS * COLUMNS; i++) {
        if (!(fabs(got[i] - expected[i]) < 1e-5)) {
            fprintf(stderr, "softmax: element %d is %g, and %g on the CPU\n", i, got[i], expected[i]);
            return 1;
        }
    }
    printf("the softmax of a standardised %d x %d table matches the CPU\n", ROWS, COLUMNS);
    return 0;
}
