// Takes the spectra of some signals in two ways, each one call on ordinary memory: with an FFT, and as the product
// with a matrix of waves. Both are checked on the CPU.
#include <emcompute.h>
#include <math.h>
#include <stdio.h>

// A real signal's spectrum has this many complex numbers, which are pairs of floats.
enum { SIGNALS = 32, LENGTH = 240, FREQUENCIES = LENGTH / 2 + 1, PARTS = 2 * FREQUENCIES };

static float signals[SIGNALS][LENGTH], waves[LENGTH][PARTS], by_fft[SIGNALS][PARTS], by_product[SIGNALS][PARTS];

static emc_status transform(void) {
    const uintptr_t shape[] = {SIGNALS, LENGTH};
    const emc_fft_desc last_axis = {.struct_size = sizeof last_axis, .axis_count = 1};
    return emc_device_fft((emc_device){0}, EMC_FFT_KIND_REAL_FORWARD, &last_axis, EMC_DTYPE_F32, shape, 2, signals,
                          sizeof signals, by_fft, sizeof by_fft);
}

static emc_status multiply(void) {
    const emc_matrices a = {.data = signals, .rows = SIGNALS, .columns = LENGTH};
    const emc_matrices b = {.data = waves, .rows = LENGTH, .columns = PARTS};
    return emc_device_matmul((emc_device){0}, EMC_DTYPE_F32, a, b, by_product, sizeof by_product);
}

int main(void) {
    const double turn = 2 * acos(-1);
    for (int time = 0; time < LENGTH; time++) {
        for (int row = 0; row < SIGNALS; row++) signals[row][time] = (float)sin((row + 1) * time / 11.0);
        for (int frequency = 0; frequency < FREQUENCIES; frequency++) {
            waves[time][2 * frequency] = (float)cos(turn * frequency * time / LENGTH);
            waves[time][2 * frequency + 1] = (float)-sin(turn * frequency * time / LENGTH);
        }
    }

    if (transform() != EMC_STATUS_OK || multiply() != EMC_STATUS_OK) {
        fprintf(stderr, "spectra: %s\n", emc_last_error());
        return 1;
    }

    for (int row = 0; row < SIGNALS; row++) {
        for (int part = 0; part < PARTS; part++) {
            double expected = 0;
            for (int time = 0; time < LENGTH; time++) expected += (double)signals[row][time] * waves[time][part];
            if (!(fabs(by_fft[row][part] - expected) < 1e-3 && fabs(by_product[row][part] - expected) < 1e-3)) {
                fprintf(stderr, "spectra: signal %d has %g and %g where the CPU has %g\n", row, by_fft[row][part],
                        by_product[row][part], expected);
                return 1;
            }
        }
    }
    printf("the spectra of %d signals, by FFT and by a matrix product, match the CPU\n", SIGNALS);
    return 0;
}
