/* The names, values and layouts that compiled callers of compute() depend on. */
#include "support.h"

#include <stddef.h>

#define HAS_TYPE(value, type) _Static_assert(_Generic(value, type: 1, default: 0), #value " has the type " #type)
#define SAME_TYPE(a, b) HAS_TYPE((a *)0, b *)
#define FIELD(owner, field, type, offset)   \
    HAS_TYPE(&((owner *)0)->field, type *); \
    _Static_assert(offsetof(owner, field) == (offset), #owner "." #field " has moved")

enum { WORD = sizeof(void *), CODE = (12 + WORD - 1) / WORD * WORD };

_Static_assert(all == 0 && default_backend == 1 && vulkan == 2 && opengl == 3 && metal == 4 && direct_x12 == 5 &&
                   webgpu == 6 && highest_support == 7 && lowest_support == 8,
               "GPUComputingBackend");
_Static_assert(none == 0 && LowPower == 1 && HighPerformance == 2, "GPUPowerSettings");
_Static_assert(lowest_speed == 0 && low_speed == 1 && default_speed == 2 && custom_speed == 3, "GPUSpeedSettings");
_Static_assert(prefer_performance == 0 && prefer_memory == 1 && custom_memory == 3, "GPUMemorySettings");

SAME_TYPE(enum GPUComputingBackend, GPUComputingBackend);
SAME_TYPE(enum GPUPowerSettings, GPUPowerSettings);
SAME_TYPE(enum GPUSpeedSettings, GPUSpeedSettings);
SAME_TYPE(enum GPUMemorySettings, GPUMemorySettings);
SAME_TYPE(struct GPUComputingConfig, GPUComputingConfig);
SAME_TYPE(struct CKernel, CKernel);
SAME_TYPE(struct DataBinder, DataBinder);
SAME_TYPE(struct GroupOfBinders, GroupOfBinders);

FIELD(GPUComputingConfig, backend, GPUComputingBackend, 0);
FIELD(GPUComputingConfig, power, GPUPowerSettings, 4);
FIELD(GPUComputingConfig, speed, GPUSpeedSettings, 8);
FIELD(GPUComputingConfig, memory, GPUMemorySettings, 12);
_Static_assert(sizeof(GPUComputingConfig) == 16, "GPUComputingConfig");

FIELD(CKernel, x, uint32_t, 0);
FIELD(CKernel, y, uint32_t, 4);
FIELD(CKernel, z, uint32_t, 8);
FIELD(CKernel, code, const char *, CODE);
FIELD(CKernel, code_entry_point, const char *, CODE + WORD);
FIELD(CKernel, config, GPUComputingConfig, CODE + 2 * WORD);
FIELD(CKernel, index, uintptr_t, CODE + 2 * WORD + 16);
_Static_assert(sizeof(CKernel) == CODE + 3 * WORD + 16, "CKernel");

FIELD(DataBinder, bind, uint32_t, 0);
FIELD(DataBinder, data_len, uintptr_t, WORD);
FIELD(DataBinder, data, uint8_t *, 2 * WORD);
_Static_assert(sizeof(DataBinder) == 3 * WORD, "DataBinder");

FIELD(GroupOfBinders, group, uint32_t, 0);
FIELD(GroupOfBinders, datas, DataBinder *, WORD);
FIELD(GroupOfBinders, datas_len, uintptr_t, 2 * WORD);
_Static_assert(sizeof(GroupOfBinders) == 3 * WORD, "GroupOfBinders");

HAS_TYPE(&compute, int32_t (*)(CKernel, GroupOfBinders *, uintptr_t));
HAS_TYPE(&set_kernel_default_config, void (*)(CKernel *));
HAS_TYPE(&emc_last_error, const char *(*)(void));

#ifndef EMCOMPUTE_H
#error "the header's guard has changed"
#endif

static void the_default_config_changes_only_the_config(void) {
    CKernel kernel, wanted;
    memset(&kernel, 0xAB, sizeof kernel);
    memset(&wanted, 0xAB, sizeof wanted);
    wanted.config = (GPUComputingConfig){all, HighPerformance, default_speed, prefer_performance};
    set_kernel_default_config(&kernel);
    CHECK(memcmp(&kernel, &wanted, sizeof kernel) == 0);
    set_kernel_default_config(NULL);
}

static void the_library_reads_fields_in_the_same_order(void) {
    uint32_t data[3] = {0};
    CKernel kernel = {2,
                      3,
                      5,
                      "@group(1) @binding(7) var<storage, read_write> data: array<u32>;\n"
                      "@compute @workgroup_size(1) fn go(@builtin(num_workgroups) n: vec3u) {\n"
                      "  data[0] = n.x; data[1] = n.y; data[2] = n.z; }",
                      "go",
                      {all, none, lowest_speed, prefer_performance},
                      UINTPTR_MAX};
    OK(compute(kernel, &(GroupOfBinders){1, &(DataBinder){7, sizeof data, (uint8_t *)data}, 1}, 1));
    CHECK(data[0] == 2 && data[1] == 3 && data[2] == 5);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(the_default_config_changes_only_the_config),
        TEST(the_library_reads_fields_in_the_same_order),
    };
    return RUN_TOGETHER(tests);
}
