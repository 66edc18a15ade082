/* Loads one half of the benchmark, gets one checked result from it, and prints the clock. */
#include <dlfcn.h>
#include <stdio.h>

#include "job.h"

int main(int count, char **arguments) {
    void *library = count == 3 ? dlopen(arguments[1], RTLD_NOW) : NULL;
    if (!library) return 2;
    __typeof__(run_job) *run = dlsym(library, "run_job");
    uint32_t x = 2;
    double unused;
    job work = {"affine", arguments[2], {1, 1}, 1, {&x}, {sizeof x}, {true}, {true}};
    if (run(&work, ROUND_TRIP, 1, 1, &unused) || x != 7) return 1;
    printf("%f\n", now_us());
    return 0;
}
