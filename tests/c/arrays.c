/* Arrays and samplers. */
#include "support.h"

#define DESC(...) (&(emc_array_desc){.struct_size = sizeof(emc_array_desc), __VA_ARGS__})

/* 10 by 10 words that count up. */
static emc_array new_image(void) {
    emc_array array;
    uint32_t words[100];
    OK(emc_array_create(DEFAULT_DEVICE, DESC(.width = 10, .height = 10, .channel = EMC_CHANNEL_U32), &array));
    OK(emc_array_write(array, NULL, count_up(words, 100), sizeof words, 0));
    return array;
}

#define IMAGE_HOLDS(array, wanted)                                   \
    do {                                                             \
        uint32_t contents[100];                                      \
        OK(emc_array_read(array, NULL, contents, sizeof contents, 0)); \
        EACH(contents, 100, wanted);                                 \
    } while (0)

static void an_array_describes_itself(void) {
    emc_array array;
    OK(emc_array_create(DEFAULT_DEVICE,
                        DESC(.shape = EMC_ARRAY_SHAPE_CUBE, .width = 5, .height = 5, .channel = EMC_CHANNEL_U8,
                             .channels = 4, .normalized = true),
                        &array));
    emc_array_info info = {.struct_size = sizeof info};
    OK(emc_array_get_info(array, &info));
    CHECK(info.shape == EMC_ARRAY_SHAPE_CUBE && info.width == 5 && info.height == 5 && info.depth == 6);
    CHECK(info.channel == EMC_CHANNEL_U8 && info.channels == 4 && info.normalized && info.can_filter && info.can_store);
    CHECK(info.element_size == 4 && info.element_count == 150);
    OK(emc_array_destroy(array));
    REFUSED(emc_array_get_info(array, &info), INVALID_HANDLE, "array");
    OK(emc_array_destroy((emc_array){0}));
}

static void regions_and_pitches_reach_just_their_own_bytes(void) {
    const emc_array array = new_image();
    uint32_t host[100];
    const emc_region left = {0, 0, 0, 3, 10, 1}, right = {7, 0, 0, 3, 10, 1};
    OK(emc_array_read(array, &right, count_up(host, 100), 372, 40));
    EACH(host, 100, i % 10 < 3 ? i + 7 : i);
    OK(emc_array_write(array, &left, host, 400, 40));
    OK(emc_array_fill(array, &right, &(uint32_t){5}, 4));
    IMAGE_HOLDS(array, i % 10 < 3 ? i + 7 : i % 10 < 7 ? i : 5);
}

static void copies_stay_on_the_device(void) {
    const emc_array array = new_image(), other = new_image();
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 110);
    OK(emc_array_copy_from_buffer(other, NULL, buffer, 40, 400, 0));
    OK(emc_array_copy(array, &(emc_region){0, 0, 0, 10, 5, 1}, other, &(emc_region){0, 5, 0, 10, 5, 1}));
    OK(emc_array_copy_to_buffer(array, NULL, buffer, 4, 400, 0));
    BUFFER_HOLDS(buffer, 110, i == 0 || i > 100 ? i : i <= 50 ? i + 59 : i - 1);
}

static void asynchronous_transfers_keep_their_order(void) {
    const emc_array array = new_image();
    uint32_t zeros[50] = {0}, back[100];
    emc_event written, read;
    OK(emc_array_write_async(array, &(emc_region){0, 5, 0, 10, 5, 1}, zeros, sizeof zeros, 0, &written));
    OK(emc_array_read_async(array, NULL, back, sizeof back, 0, &read));
    OK(emc_array_destroy(array));
    finish(read);
    finish(written);
    EACH(back, 100, i < 50 ? i : 0);
}

static void a_kernel_gathers_and_stores(void) {
    const emc_kernel shift =
        new_kernel(DEFAULT_DEVICE,
                   "@group(0) @binding(0) var before: texture_2d<u32>;\n"
                   "@group(0) @binding(1) var how: sampler;\n"
                   "@group(0) @binding(2) var after: texture_storage_2d<r32uint, write>;\n"
                   "@compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) {\n"
                   "    let at = vec2(id.x % 10, id.x / 10);\n"
                   "    textureStore(after, at, textureGather(0, before, how, (vec2f(at) + 1) / 10).yyyy);\n"
                   "}");
    emc_binding_info after = {.struct_size = sizeof after};
    OK(emc_kernel_get_binding(shift, 2, &after));
    CHECK(after.kind == EMC_BINDING_KIND_STORAGE_TEXTURE && after.texture_shape == EMC_ARRAY_SHAPE_IMAGE);
    CHECK(after.channel == EMC_CHANNEL_U32 && after.channels == 1 && after.written && !after.readable);

    const emc_array array = new_image();
    emc_sampler how = {.address_x = EMC_ADDRESS_REPEAT};
    const emc_launch_desc *launch = THREADS(100, {.name = "before", .array = array}, {.name = "how", .sampler = &how},
                                            {.name = "after", .array = array});
    OK(emc_kernel_launch(shift, launch));
    IMAGE_HOLDS(array, (i < 90 ? i / 10 + 1 : 9) * 10 + (i + 1) % 10);
    how.address_y = (emc_address)3;
    REFUSED(emc_kernel_launch(shift, launch), INVALID_ARGUMENT, "address");
}

static void bad_arguments_change_nothing(void) {
    emc_array array = new_image(), made;
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 100);
    uint32_t host[100] = {0};
    REFUSED(emc_array_create(DEFAULT_DEVICE, NULL, &made), INVALID_ARGUMENT, "desc");
    REFUSED(emc_array_create(DEFAULT_DEVICE, DESC(.width = 1, .height = 1), NULL), INVALID_ARGUMENT, "array");
    REFUSED(emc_array_create(DEFAULT_DEVICE, DESC(.shape = (emc_array_shape)7), &made), INVALID_ARGUMENT, "shape");
    REFUSED(emc_array_create(DEFAULT_DEVICE, DESC(.channel = (emc_channel)9), &made), INVALID_ARGUMENT, "channel");
    REFUSED(emc_array_write(array, NULL, NULL, 400, 0), INVALID_ARGUMENT, "data");
    REFUSED(emc_array_write(array, NULL, host, 396, 0), LAYOUT, "400");
    REFUSED(emc_array_write(array, NULL, host + 90, 400, (uint64_t)-40), LAYOUT, "400");
    REFUSED(emc_array_write_async(array, NULL, host, 400, 0, NULL), INVALID_ARGUMENT, "event");
    REFUSED(emc_array_fill(array, &(emc_region){1, 0, 0, 10, 1, 1}, host, 4), OUT_OF_RANGE, "outside");
    REFUSED(emc_array_copy_from_buffer(array, NULL, buffer, 4, 400, 0), OUT_OF_RANGE, "404");
    REFUSED(emc_array_copy(array, NULL, (emc_array){buffer.id}, NULL), INVALID_HANDLE, "array");
    IMAGE_HOLDS(array, i);
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(an_array_describes_itself),
        TEST(regions_and_pitches_reach_just_their_own_bytes),
        TEST(copies_stay_on_the_device),
        TEST(asynchronous_transfers_keep_their_order),
        TEST(a_kernel_gathers_and_stores),
        TEST(bad_arguments_change_nothing),
    };
    return RUN_TOGETHER(tests);
}
