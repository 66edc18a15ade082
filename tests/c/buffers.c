/* Buffers: any range of bytes. */
#include "support.h"

static void a_new_buffer_is_zero_even_in_reused_memory(void) {
    OK(emc_buffer_destroy(new_buffer(DEFAULT_DEVICE, 1000)));
    emc_buffer buffer;
    uint64_t size;
    OK(emc_buffer_create(DEFAULT_DEVICE, NULL, 4000, &buffer));
    OK(emc_buffer_get_size(buffer, &size));
    EQUAL(size, 4000);
    BUFFER_HOLDS(buffer, 1000, 0);
}

static void a_clone_goes_its_own_way(void) {
    emc_buffer original = new_buffer(DEFAULT_DEVICE, 50), clone;
    OK(emc_buffer_clone(original, &clone));
    OK(emc_buffer_fill(original, 0, 200, &(uint32_t){9}, 4));
    BUFFER_HOLDS(clone, 50, i);
    BUFFER_HOLDS(original, 50, 9);
}

static void an_empty_buffer_takes_empty_transfers(void) {
    emc_buffer empty, clone;
    OK(emc_buffer_create(DEFAULT_DEVICE, NULL, 0, &empty));
    OK(emc_buffer_clone(empty, &clone));
    OK(emc_buffer_write(empty, 0, NULL, 0));
    OK(emc_buffer_copy(clone, 0, empty, 0, 0));
    OK(emc_buffer_read(clone, 0, NULL, 0));
    REFUSED(emc_buffer_read(clone, 0, &empty, 1), OUT_OF_RANGE, "0 bytes");
}

static void a_range_outside_the_buffer_is_refused_with_both_sizes(void) {
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 25);
    uint32_t host[2] = {0, 1};
    emc_event event;
    REFUSED(emc_buffer_read(buffer, 95, host, 8), OUT_OF_RANGE, "103");
    CHECK(strstr(emc_last_error(), "100"));
    REFUSED(emc_buffer_write(buffer, 93, host, 8), OUT_OF_RANGE, "101");
    REFUSED(emc_buffer_write(buffer, UINT64_MAX - 3, host, 8), OUT_OF_RANGE, "100");
    REFUSED(emc_buffer_read_async(buffer, 96, host, 8, &event), OUT_OF_RANGE, "104");
    REFUSED(emc_buffer_write_async(buffer, 96, host, 8, &event), OUT_OF_RANGE, "104");
    REFUSED(emc_buffer_fill(buffer, 4, 100, host, 4), OUT_OF_RANGE, "104");
    REFUSED(emc_buffer_copy(buffer, 60, buffer, 0, 50), OUT_OF_RANGE, "110");
    REFUSED(emc_buffer_copy(buffer, 0, buffer, 70, 50), OUT_OF_RANGE, "120");
    EACH(host, 2, i);
    BUFFER_HOLDS(buffer, 25, i);
}

static void a_fill_takes_whole_values(void) {
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 2000);
    static const char value[4097];
    REFUSED(emc_buffer_fill(buffer, 0, 10, value, 4), LAYOUT, "10");
    REFUSED(emc_buffer_fill(buffer, 0, 8, value, 0), INVALID_ARGUMENT, "4096");
    REFUSED(emc_buffer_fill(buffer, 0, 4097, value, 4097), INVALID_ARGUMENT, "4097");
    BUFFER_HOLDS(buffer, 2000, i);
}

/* tests/sharing/export.rs imports such memory, and says which devices have it. */
static void an_export_gives_a_descriptor_or_says_why_not(void) {
    const emc_buffer buffer = new_buffer(DEFAULT_DEVICE, 1000);
    emc_exported_memory memory = {.struct_size = sizeof memory, .fd = -1};
    REFUSED(emc_buffer_export(buffer, NULL), INVALID_ARGUMENT, "memory");
    if (emc_buffer_export(buffer, &memory) == EMC_STATUS_OK) {
        CHECK(memory.allocation_size >= memory.offset + 4000);
        EQUAL(close(memory.fd), 0);
    } else {
        REFUSED(emc_buffer_export(buffer, &memory), UNSUPPORTED, "cannot export");
        CHECK(memory.fd == -1);
    }
    BUFFER_HOLDS(buffer, 1000, i);
}

static void a_buffer_past_the_limit_is_refused(void) {
    emc_buffer buffer;
    REFUSED(emc_buffer_create(DEFAULT_DEVICE, NULL, UINT64_MAX, &buffer), UNSUPPORTED, "limit");
}

static void random_operations_match_plain_memory(void) {
    enum { SIZE = 1021 };
    uint8_t model[2][SIZE] = {{0}}, bytes[SIZE];
    emc_buffer buffers[2];
    emc_event event;
    uint64_t seed = 4;
    for (int i = 0; i < 2; i++) OK(emc_buffer_create(DEFAULT_DEVICE, NULL, SIZE, &buffers[i]));
    for (int step = 0; step < 600; step++) {
        const uint32_t a = next_random(&seed) % 2, b = next_random(&seed) % 2, size = next_random(&seed) % SIZE;
        const uint32_t at = next_random(&seed) % (SIZE - size + 1), from = next_random(&seed) % (SIZE - size + 1);
        const uint32_t width = 1 + next_random(&seed) % 13, filled = size / width * width;
        for (size_t i = 0; i < SIZE; i++) bytes[i] = (uint8_t)next_random(&seed);
        switch (next_random(&seed) % 6) {
        case 0:
            OK(emc_buffer_write(buffers[a], at, bytes + from, size));
            memcpy(model[a] + at, bytes + from, size);
            break;
        case 1:
            OK(emc_buffer_write_async(buffers[a], at, bytes, size, &event));
            finish(event);
            memcpy(model[a] + at, bytes, size);
            break;
        case 2:
            OK(emc_buffer_fill(buffers[a], at, filled, bytes, width));
            for (size_t i = 0; i < filled; i++) model[a][at + i] = bytes[i % width];
            break;
        case 3:
            OK(emc_buffer_copy(buffers[a], at, buffers[b], from, size));
            memmove(model[a] + at, model[b] + from, size);
            break;
        case 4:
            OK(emc_buffer_read_async(buffers[a], at, bytes, size, &event));
            finish(event);
            EACH(bytes, size, model[a][at + i]);
            break;
        default:
            OK(emc_buffer_read(buffers[a], 0, bytes, SIZE));
            EACH(bytes, SIZE, model[a][i]);
        }
    }
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(a_new_buffer_is_zero_even_in_reused_memory),
        TEST(a_clone_goes_its_own_way),
        TEST(an_empty_buffer_takes_empty_transfers),
        TEST(a_range_outside_the_buffer_is_refused_with_both_sizes),
        TEST(a_fill_takes_whole_values),
        TEST(an_export_gives_a_descriptor_or_says_why_not),
        TEST(a_buffer_past_the_limit_is_refused),
        TEST(random_operations_match_plain_memory),
    };
    return RUN_TOGETHER(tests);
}
