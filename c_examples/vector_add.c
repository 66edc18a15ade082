#include <emcompute.h>
#include <stdio.h>

int main(void) {
    float a[] = {1, 2, 3, 4}, b[] = {10, 20, 30, 40};
    /* x, y and z count workgroups, and a zero in any of them runs nothing. */
    CKernel kernel = {.x = 1, .y = 1, .z = 1, .code =
        "@group(0) @binding(0) var<storage, read_write> a: array<f32>;\n"
        "@group(0) @binding(1) var<storage, read> b: array<f32>;\n"
        "@compute @workgroup_size(64)\n"
        "fn add(@builtin(global_invocation_id) id: vec3<u32>) {\n"
        "    if id.x < arrayLength(&a) { a[id.x] += b[id.x]; }\n"
        "}"};
    set_kernel_default_config(&kernel);
    /* The binding, its size in bytes, and the memory. */
    DataBinder binders[] = {{0, sizeof a, (uint8_t *)a}, {1, sizeof b, (uint8_t *)b}};
    GroupOfBinders group = {.group = 0, .datas = binders, .datas_len = 2};

    if (compute(kernel, &group, 1) != 0) {
        fprintf(stderr, "%s\n", emc_last_error());
        return 1;
    }
    printf("%g %g %g %g\n", a[0], a[1], a[2], a[3]);
    for (int i = 0; i < 4; i++)
        if (a[i] != (i + 1) + b[i]) return 1;
    return 0;
}
