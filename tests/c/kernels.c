/* Compiling kernels, and their reflection. */
#include "support.h"

static emc_status compile(const emc_constant *constants, size_t count, emc_kernel *kernel) {
    const emc_kernel_desc desc = {
        .struct_size = sizeof desc,
        .source = DATA
        "override WIDTH: u32; @id(7) override FACTOR = 2u;\n"
        "@compute @workgroup_size(WIDTH) fn scale(@builtin(global_invocation_id) id: vec3u) {\n"
        "  data[id.x] *= FACTOR; }\n"
        "@compute @workgroup_size(1) fn other() {}",
        .entry_point = "scale",
        .constants = constants,
        .constant_count = count,
    };
    return emc_kernel_create(DEFAULT_DEVICE, &desc, kernel);
}

static emc_type_info type_of(emc_kernel kernel, uintptr_t index) {
    emc_type_info type = {.struct_size = sizeof type};
    OK(emc_kernel_get_type(kernel, index, &type));
    return type;
}

static void constants_set_values_and_the_workgroup_size(void) {
    for (uint32_t factor = 3; factor < 5; factor++) {
        emc_kernel kernel;
        emc_kernel_info info = {.struct_size = sizeof info};
        uint32_t data[20];
        OK(compile((emc_constant[]){{"WIDTH", 8}, {"7", factor}}, 2, &kernel));
        OK(emc_kernel_get_info(kernel, &info));
        CHECK(strcmp(info.entry_point, "scale") == 0 && info.workgroup_size[0] == 8 && info.workgroup_size[2] == 1);
        OK(emc_kernel_launch(kernel, THREADS(20, {.name = "data", .data = count_up(data, 20), .size = sizeof data})));
        EACH(data, 20, i * factor);
    }
}

static void bad_constants_are_refused(void) {
    emc_kernel kernel = {0};
    REFUSED(compile(NULL, 0, &kernel), SHADER, "WIDTH");
    REFUSED(compile((emc_constant[]){{"WIDTH", 8}, {"HEIGHT", 1}}, 2, &kernel), SHADER, "HEIGHT");
    REFUSED(compile((emc_constant[]){{"WIDTH", 8}, {"WIDTH", 4}}, 2, &kernel), INVALID_ARGUMENT, "twice");
    REFUSED(compile(&(emc_constant){"WIDTH", 2.5}, 1, &kernel), INVALID_ARGUMENT, "2.5");
    REFUSED(compile(&(emc_constant){"WIDTH", -1}, 1, &kernel), INVALID_ARGUMENT, "-1");
    REFUSED(compile(&(emc_constant){NULL, 8}, 1, &kernel), INVALID_ARGUMENT, "NULL");
    REFUSED(compile(NULL, 1, &kernel), INVALID_ARGUMENT, "constants");
    EQUAL(kernel.id, 0);
}

static void reflection_gives_bindings_types_and_members(void) {
    const emc_kernel kernel =
        new_kernel(DEFAULT_DEVICE,
                   "@group(0) @binding(0) var<uniform> idle: mat2x3f;\n"
                   "struct Item { age: u32, at: vec3f }\n"
                   "struct List { count: u32, items: array<Item> }\n"
                   "@group(1) @binding(4) var<storage, read_write> list: List;\n" MAIN "{ list.items[id.x].age++; }");
    emc_kernel_info info = {.struct_size = sizeof info};
    emc_binding_info list = {.struct_size = sizeof list}, idle = list;
    emc_member_info member = {.struct_size = sizeof member};
    OK(emc_kernel_get_info(kernel, &info));
    EQUAL(info.binding_count, 2);

    OK(emc_kernel_get_binding(kernel, 0, &list));
    CHECK(strcmp(list.name, "list") == 0 && list.group == 1 && list.binding == 4 && list.used && list.written);
    CHECK(list.kind == EMC_BINDING_KIND_STORAGE && list.array_offset == 16 && list.array_stride == 32);
    EQUAL(list.min_size, 48);
    OK(emc_kernel_get_member(kernel, list.type_index, 1, &member));
    const emc_type_info items = type_of(kernel, member.type_index), item = type_of(kernel, items.element_type_index);
    CHECK(items.kind == EMC_TYPE_KIND_ARRAY && items.count == 0 && items.stride == 32);
    CHECK(item.kind == EMC_TYPE_KIND_STRUCT && item.count == 2 && strcmp(item.name, "Item") == 0);
    OK(emc_kernel_get_member(kernel, items.element_type_index, 1, &member));
    const emc_type_info at = type_of(kernel, member.type_index);
    CHECK(strcmp(member.name, "at") == 0 && member.offset == 16);
    CHECK(at.kind == EMC_TYPE_KIND_VECTOR && at.scalar == EMC_SCALAR_F32 && at.count == 3 && at.size == 12);

    OK(emc_kernel_get_binding(kernel, 1, &idle));
    const emc_type_info matrix = type_of(kernel, idle.type_index);
    CHECK(idle.kind == EMC_BINDING_KIND_UNIFORM && !idle.used && !idle.written);
    CHECK(matrix.kind == EMC_TYPE_KIND_MATRIX && matrix.count == 2 && matrix.rows == 3 && matrix.stride == 16);

    REFUSED(emc_kernel_get_binding(kernel, 2, &idle), OUT_OF_RANGE, "2");
    REFUSED(emc_kernel_get_type(kernel, 999, &(emc_type_info){.struct_size = sizeof at}), OUT_OF_RANGE, "999");
    REFUSED(emc_kernel_get_member(kernel, list.type_index, 2, &member), OUT_OF_RANGE, "2");
    REFUSED(emc_kernel_get_member(kernel, idle.type_index, 0, &member), OUT_OF_RANGE, "member");
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(constants_set_values_and_the_workgroup_size),
        TEST(bad_constants_are_refused),
        TEST(reflection_gives_bindings_types_and_members),
    };
    return RUN_TOGETHER(tests);
}
