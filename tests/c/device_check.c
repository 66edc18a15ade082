/* c_examples/check.c reports a device that gives wrong results. It is compiled here over calls that spoil them. */
#include <emcompute.h>
#include <stdio.h>
#include <string.h>

static const char *spoiled_call = "";

/* The fourth byte holds the high bits of a word or a float, so the change is beyond any tolerance. */
static emc_status spoil(const char *call, emc_status status, void *data) {
    if (data && !strcmp(call, spoiled_call)) ((uint8_t *)data)[3] ^= 0x40;
    return status;
}

static emc_status spoil_launch(emc_kernel kernel, const emc_launch_desc *desc) {
    const emc_status status = emc_kernel_launch(kernel, desc);
    /* Repeated launches would undo a flipped bit. */
    if (desc->args[0].data && !strcmp(spoiled_call, "launch")) memset(desc->args[0].data, 0x41, 4);
    return status;
}

#define emc_kernel_launch spoil_launch
#define emc_buffer_read(buffer, offset, data, size) spoil("buffer", emc_buffer_read(buffer, offset, data, size), data)
#define emc_chain_run(chain, out, keys) spoil("chain", emc_chain_run(chain, out, keys), (out)->data)
#define emc_tensor_read(tensor, data, size) spoil("tensor", emc_tensor_read(tensor, data, size), data)
#define emc_array_read(array, region, data, size, pitch) \
    spoil("array", emc_array_read(array, region, data, size, pitch), data)
#define main check_device
#include "../../c_examples/check.c"
#undef main

int main(void) {
    const char *calls[LENGTH(PARTS)] = {"launch", "buffer", "chain", "tensor", "array", "launch"};
    for (size_t i = 0; i < LENGTH(PARTS); i++) {
        spoiled_call = calls[i];
        if (passes(&PARTS[i]) || !strstr(note, "on the CPU")) {
            fprintf(stderr, "the part \"%s\" missed a wrong result\n", PARTS[i].name);
            return 1;
        }
    }

    /* The round trip comes last, and leaves its times in the note. */
    spoiled_call = "buffer";
    if (check_device() != 1 || !strstr(note, "KiB in")) {
        fprintf(stderr, "the check must go on after a failed part, and then fail\n");
        return 1;
    }
    return 0;
}
