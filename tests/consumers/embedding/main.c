/* Runs an embedded kernel on a struct that the WGSL declares. */
#include <emcompute.h>
#include <stdio.h>

/* Both declare Particle. */
#include "momentum.wgsl.h"
#include "particle.wgsl.h"

int main(void) {
    Particle particle = {3, {5, 7, 11}};
    float result = 0;
    DataBinder binders[] = {{0, sizeof particle, (uint8_t *)&particle}, {1, sizeof result, (uint8_t *)&result}};
    GroupOfBinders group = {0, binders, 2};
    if (compute((CKernel){.x = 1, .y = 1, .z = 1, .code = momentum_wgsl}, &group, 1) != 0) {
        fprintf(stderr, "%s\n", emc_last_error());
        return 1;
    }
    printf("%g\n", result);
    return 0;
}
