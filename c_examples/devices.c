// Lists the devices, and names the one that compute() uses. EMCOMPUTE_DEVICE picks another.
#include <emcompute.h>
#include <stdio.h>

static void require(emc_status status) {
    if (status != EMC_STATUS_OK) {
        fprintf(stderr, "%s\n", emc_last_error());
        exit(1);
    }
}

static void print(const emc_device_info *info) {
    const char *backends[] = {[vulkan] = "Vulkan", [opengl] = "OpenGL", [metal] = "Metal", [direct_x12] = "DirectX 12"};
    printf("%s, through %s%s\n", info->name, backends[info->backend], info->software ? " (software, not a GPU)" : "");
}

int main(void) {
    emc_device_info info = {.struct_size = sizeof info};
    uintptr_t count;
    require(emc_device_count(&count));
    for (uintptr_t index = 0; index < count; index++) {
        require(emc_device_describe(index, &info));
        printf("%zu: ", (size_t)index);
        print(&info);
    }
    require(emc_device_get_info((emc_device){0}, &info));
    printf("in use: ");
    print(&info);
    return 0;
}
