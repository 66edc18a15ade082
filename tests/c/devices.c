/* Listing and opening devices. */
#include "support.h"

static emc_status open_with(emc_device_desc desc, emc_device *device) {
    desc.struct_size = sizeof desc;
    return emc_device_create(&desc, device);
}

static void each_listed_device_opens_as_described(void) {
    uintptr_t count;
    emc_device device;
    emc_device_info listed = {.struct_size = sizeof listed};
    OK(emc_device_count(&count));
    for (uintptr_t i = 0; i < count; i++) {
        OK(emc_device_describe(i, &listed));
        OK(open_with((emc_device_desc){.by_index = true, .index = i}, &device));
        const emc_device_info opened = info_of(device);
        CHECK(listed.name[0] && strcmp(opened.name, listed.name) == 0 && opened.backend == listed.backend);
        EQUAL(opened.limits.storage_binding_bytes, listed.limits.storage_binding_bytes);
        OK(emc_device_destroy(device));
    }
    REFUSED(emc_device_describe(count, &listed), OUT_OF_RANGE, "no device");
    REFUSED(open_with((emc_device_desc){.by_index = true, .index = count}, &device), OUT_OF_RANGE, "no device");
}

static void the_lowest_config_has_no_optional_features(void) {
    emc_device device;
    OK(open_with((emc_device_desc){.config = &(GPUComputingConfig){.speed = lowest_speed}}, &device));
    const emc_device_info info = info_of(device);
    CHECK(!info.features.f64 && !info.features.i64 && !info.features.subgroups);
    EQUAL(info.limits.workgroup_invocations, 256);
    OK(emc_device_destroy(device));
}

static void custom_limits_hold(void) {
    emc_device device;
    emc_buffer buffer;
    OK(open_with((emc_device_desc){.limits = {.buffer_bytes = 1 << 22, .storage_binding_bytes = 1 << 16}}, &device));
    EQUAL(info_of(device).limits.storage_binding_bytes, 1 << 16);
    REFUSED(emc_buffer_create(device, NULL, (1 << 22) + 4, &buffer), UNSUPPORTED, "4194304");

    const emc_kernel elementwise = new_kernel(device, TRIPLE);
    const emc_kernel scattering = new_kernel(device, DATA MAIN "{ data[data[33333] - 1u] += 1u; }");
    buffer = new_buffer(device, 100000);
    OK(emc_kernel_launch(elementwise, THREADS(100000, {.name = "data", .buffer = buffer})));
    /* One word holds the array's length, so this changes the last. */
    OK(emc_kernel_launch(scattering, THREADS(1, {.name = "data", .buffer = buffer})));
    BUFFER_HOLDS(buffer, 100000, i * 3 + 1 + (i == 99999));
    OK(emc_device_destroy(device));
}

static void a_limit_past_the_devices_own_is_refused(void) {
    emc_device device;
    REFUSED(open_with((emc_device_desc){.limits.workgroup_bytes = 1 << 30}, &device), UNSUPPORTED, "1073741824");
}

static void a_full_budget_fails_the_call_and_not_the_next(void) {
    emc_device device;
    emc_buffer first, second;
    emc_memory_use use;
    OK(open_with((emc_device_desc){.memory_budget = 8 << 20}, &device));
    OK(emc_buffer_create(device, NULL, 6 << 20, &first));
    REFUSED(emc_buffer_create(device, NULL, 4 << 20, &second), OUT_OF_MEMORY, "budget");
    OK(emc_buffer_destroy(first));
    second = new_buffer(device, 1 << 20);
    BUFFER_HOLDS(second, 1 << 20, i);
    OK(emc_device_get_memory_use(device, &use));
    CHECK(use.device_bytes >= 4 << 20 && use.device_bytes <= 8 << 20);
    OK(emc_buffer_destroy(second));
    OK(emc_device_destroy(device));
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(each_listed_device_opens_as_described),
        TEST(the_lowest_config_has_no_optional_features),
        TEST(custom_limits_hold),
        TEST(a_limit_past_the_devices_own_is_refused),
        TEST(a_full_budget_fails_the_call_and_not_the_next),
    };
    return RUN_TOGETHER(tests);
}
