/* Pinned memory: allocated or registered. */
#include "support.h"

enum { N = 300000, GROUPS = 2 * N / 64 };

static uint32_t *new_pinned(size_t count) {
    void *memory;
    OK(emc_host_alloc(count * 4, &memory));
    return memory;
}

static uint32_t *new_pages(size_t count) { return count_up(map_pages(count * 4), count); }

static void allocated_memory_is_zero_and_aligned_to_a_page(void) {
    for (size_t count = 0; count < 1 << 21; count = count * 100 + 1) {
        uint32_t *memory = new_pinned(count);
        EQUAL((uintptr_t)memory % page_bytes(), 0);
        EACH(memory, count, 0);
        OK(emc_host_free(count_up(memory, count)));
    }
    void *memory = NULL;
    REFUSED(emc_host_alloc(SIZE_MAX, &memory), OUT_OF_MEMORY, "bytes");
}

static void any_part_of_it_serves_any_call_on_any_device(void) {
    uint32_t *memory = count_up(new_pinned(N), N);
    OK(COMPUTE(one_call(TRIPLE, GROUPS), BINDER(0, memory + 3, (N - 10) * 4)));
    EACH(memory, N, i >= 3 && i < N - 7 ? i * 3 + 1 : i);

    const emc_device device = new_device();
    const emc_buffer buffer = new_buffer(device, 1000);
    OK(emc_buffer_write(buffer, 0, count_up(memory, N) + 7, 4000));
    OK(emc_buffer_read(buffer, 0, memory + 2001, 4000));
    EACH(memory, N, i >= 2001 && i < 3001 ? i - 2001 + 7 : i);
    OK(emc_buffer_destroy(buffer));
    OK(emc_device_destroy(device));
    OK(emc_host_free(memory));
}

static void an_input_that_is_also_the_output_keeps_its_old_values(void) {
    uint32_t *memory = count_up(new_pinned(N + 64), N + 64);
    OK(COMPUTE(one_call(ADD, GROUPS), BINDER(0, memory, N * 4), BINDER(1, memory, N * 4),
               BINDER(2, memory + 64, N * 4)));
    EACH(memory, N + 64, i < 64 ? i : 2 * (i - 64));
    OK(emc_host_free(memory));
}

static void registered_memory_may_start_and_end_anywhere(void) {
    uint8_t *bytes = malloc(N + 64);
    const size_t starts[] = {0, 1, 4, 18};
    for (size_t s = 0; s < COUNT(starts); s++) {
        const size_t start = starts[s], length = N + s;
        memset(bytes, 0x0F, N + 64);
        OK(emc_host_register(bytes + start, length));
        OK(COMPUTE(one_call(DATA MAIN "{ data[id.x] = ~data[id.x]; }", N / 64), BINDER(0, bytes + start, length)));
        OK(emc_host_unregister(bytes + start));
        EACH(bytes, N + 64, i >= start && i < start + length ? 0xF0 : 0x0F);
    }
    free(bytes);
}

static void neighbours_in_one_page_are_registered_apart(void) {
    uint32_t *pages = new_pages(2 * N);
    OK(emc_host_register(pages, N * 4));
    OK(emc_host_register(pages + N, N * 4));
    OK(COMPUTE(one_call(ADD, GROUPS), BINDER(0, pages, N * 4), BINDER(1, pages, N * 4), BINDER(2, pages + N, N * 4)));
    /* This runs over the border between the two. */
    OK(COMPUTE(one_call(TRIPLE, GROUPS), BINDER(0, pages, 2 * N * 4)));
    OK(emc_host_unregister(pages));
    OK(COMPUTE(one_call(TRIPLE, GROUPS), BINDER(0, pages + N, N * 4)));
    OK(emc_host_unregister(pages + N));
    EACH(pages, 2 * N, i < N ? i * 3 + 1 : (i - N) * 18 + 4);
    unmap_pages(pages, 2 * N * 4);
}

static void write_protected_memory_serves_as_input(void) {
    uint32_t *frozen = new_pages(N), *total = new_count(N);
    forbid_writes(frozen, N * 4);
    OK(emc_host_register(frozen, N * 4));
    OK(COMPUTE(one_call(ADD, GROUPS), BINDER(0, frozen, N * 4), BINDER(1, frozen, N * 4), BINDER(2, total, N * 4)));
    OK(emc_host_unregister(frozen));
    EACH(total, N, 2 * i);
    unmap_pages(frozen, N * 4);
    free(total);
}

static void new_memory_at_an_old_address_is_not_mistaken_for_the_old(void) {
    for (int round = 0; round < 3; round++) {
        uint32_t *pages = new_pages(N);
        OK(emc_host_register(pages, N * 4));
        OK(COMPUTE(one_call(TRIPLE, GROUPS), BINDER(0, pages, N * 4)));
        EACH(pages, N, i * 3 + 1);
        OK(emc_host_unregister(pages));
        unmap_pages(pages, N * 4);
    }
}

static void misuse_is_refused(void) {
    uint32_t *pinned = new_pinned(64), own[64];
    OK(emc_host_register(own, sizeof own));
    REFUSED(emc_host_register(own + 63, 4), INVALID_ARGUMENT, "overlap");
    REFUSED(emc_host_register(pinned, 4), INVALID_ARGUMENT, "overlap");
    REFUSED(emc_host_register(&pinned, 0), INVALID_ARGUMENT, "0 bytes");
    REFUSED(emc_host_register(&pinned, SIZE_MAX), INVALID_ARGUMENT, "length");
    REFUSED(emc_host_free(own), INVALID_ARGUMENT, "allocated");
    REFUSED(emc_host_free(pinned + 1), INVALID_ARGUMENT, "start");
    REFUSED(emc_host_unregister(pinned), INVALID_ARGUMENT, "registered");
    OK(emc_host_free(pinned));
    OK(emc_host_unregister(own));
    REFUSED(emc_host_free(pinned), INVALID_ARGUMENT, "allocated");
    REFUSED(emc_host_unregister(own), INVALID_ARGUMENT, "registered");
    OK(emc_host_free(NULL));
    OK(emc_host_unregister(NULL));
}

static void unregistering_waits_for_asynchronous_work(void) {
    const emc_kernel triple = new_kernel(DEFAULT_DEVICE, TRIPLE);
    uint32_t *pages = new_pages(N);
    emc_event event;
    OK(emc_host_register(pages, N * 4));
    occupy_device();
    OK(emc_kernel_launch_async(triple, THREADS(N, {.name = "data", .data = pages, .size = N * 4}), &event));
    OK(emc_host_unregister(pages));
    EACH(pages, N, i * 3 + 1);
    unmap_pages(pages, N * 4);
    finish(event);
}

static void freeing_waits_for_asynchronous_work(void) {
    /* No device can reach an odd address, so that case is copied. */
    for (size_t start = 0; start < 2; start++) {
        uint32_t first;
        uint8_t *pinned = (uint8_t *)new_pinned(N + 1);
        emc_buffer buffer;
        emc_event earlier, event;
        OK(emc_buffer_create(DEFAULT_DEVICE, NULL, N * 4, &buffer));
        occupy_device();
        /* The write queues behind this, and so has not begun when the memory is freed. */
        OK(emc_buffer_read_async(buffer, 0, &first, 4, &earlier));
        OK(emc_buffer_write_async(buffer, 0, memset(pinned + start, 1, N * 4), N * 4, &event));
        OK(emc_host_free(pinned));
        uint32_t *successor = new_pinned(N + 1);
        finish(earlier);
        finish(event);
        BUFFER_HOLDS(buffer, N, 0x01010101);
        OK(emc_host_free(successor));
        OK(emc_buffer_destroy(buffer));
    }
}

int main(int argc, char **argv) {
    const struct test tests[] = {
        TEST(allocated_memory_is_zero_and_aligned_to_a_page),
        TEST(any_part_of_it_serves_any_call_on_any_device),
        TEST(an_input_that_is_also_the_output_keeps_its_old_values),
        TEST(registered_memory_may_start_and_end_anywhere),
        TEST(neighbours_in_one_page_are_registered_apart),
        TEST(write_protected_memory_serves_as_input),
        TEST(new_memory_at_an_old_address_is_not_mistaken_for_the_old),
        TEST(misuse_is_refused),
        TEST(unregistering_waits_for_asynchronous_work),
        TEST(freeing_waits_for_asynchronous_work),
    };
    return RUN_TOGETHER(tests);
}
