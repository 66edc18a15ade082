/* Includes, and the headers that emcompute_embed() writes. */
#include "support.h"

#include <stddef.h>

#include "layouts.wgsl.h"

/* These have no C form, so their names are free. */
enum { OnlyItems, Flagged };

static_assert(offsetof(Aligned, wide) == 40 && sizeof(Aligned) == 256 && sizeof(Outer) == 288, "as WGSL lays them out");
static_assert(offsetof(WideListing, items) == 12, "as WGSL lays it out");

static const char STEPS[] = "#include \"step.wgsl\"\nvar<storage, read_write> x: array<u32>;\n"
                           "@compute @workgroup_size(1) fn main() { x[0] += STEP; }";

static void named_sources_are_included(void) {
    emc_named_source step = {"step.wgsl", "const STEP = 5u;"};
    const emc_kernel_desc desc = {
        .struct_size = sizeof desc, .source = STEPS, .name = "main.wgsl", .includes = &step, .include_count = 1};
    emc_kernel kernel;
    uint32_t x = 1;
    OK(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel));
    OK(emc_kernel_launch(kernel, THREADS(1, {.name = "x", .data = &x, .size = 4})));
    OK(emc_kernel_destroy(kernel));
    EQUAL(x, 6);
    step.source = "\nconst STEP = five;";
    REFUSED(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel), SHADER, "step.wgsl:2:14:");
    step.name = "other.wgsl";
    REFUSED(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel), SHADER, "main.wgsl:1:1: cannot include");
    step.source = NULL;
    REFUSED(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel), INVALID_ARGUMENT, "`include.source` is NULL");
}

static void an_older_descriptor_ends_before_the_name(void) {
    const emc_kernel_desc desc = {.struct_size = offsetof(emc_kernel_desc, name), .source = "oops", .name = "unread"};
    emc_kernel kernel;
    REFUSED(emc_kernel_create(DEFAULT_DEVICE, &desc, &kernel), SHADER, "wgsl:1:1:");
}

static void a_source_lists_its_files(void) {
    emc_kernel_desc desc = {.struct_size = sizeof desc, .path = "tests/consumers/embedding/kernels/momentum.wgsl"};
    emc_source source;
    emc_source_info info = {.struct_size = sizeof info};
    const char *path;
    OK(emc_source_create(&desc, &source));
    OK(emc_source_get_info(source, &info));
    CHECK(info.file_count == 2 && strstr(info.text, "struct Particle"));
    OK(emc_source_get_file(source, 1, &path));
#ifdef _WIN32
    CHECK(strstr(path, "\\tests\\consumers\\embedding\\kernels\\parts\\particle.wgsl") != NULL);
#else
    CHECK(strstr(path, "/tests/consumers/embedding/kernels/parts/particle.wgsl") != NULL);
#endif
    REFUSED(emc_source_get_file(source, 2, &path), OUT_OF_RANGE, "no file 2");
    OK(emc_source_destroy(source));
    REFUSED(emc_source_get_structs(source, &path), INVALID_HANDLE, "destroyed");
    desc.path = "absent.wgsl";
    REFUSED(emc_source_create(&desc, &source), INVALID_ARGUMENT, "absent.wgsl");
}

static void a_kernel_sees_the_members_that_c_sets(void) {
    Mixed mixed = {.float_ = 1, .pair = {0, 20}, .count = 7};
    mixed.points[1][2] = 300;
    mixed.matrix[1][1] = 4000;
    mixed.Inner[2][1].point[1] = 60;
    const size_t size = offsetof(Listing, items) + 3 * sizeof(uint32_t);
    Listing *listing = calloc(1, size);
    const emc_kernel kernel = new_kernel(DEFAULT_DEVICE, layouts_wgsl);
    OK(emc_kernel_launch(kernel, THREADS(1, {.name = "mixed", .data = &mixed, .size = sizeof mixed},
                                         {.name = "listing", .data = listing, .size = size})));
    CHECK(listing->count == 67 && listing->items[1] == 4321);
    OK(emc_kernel_destroy(kernel));
    free(listing);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(named_sources_are_included),
        TEST(an_older_descriptor_ends_before_the_name),
        TEST(a_source_lists_its_files),
        TEST(a_kernel_sees_the_members_that_c_sets),
    };
    return RUN_TOGETHER(tests);
}
