// Devices, buffers, pinned memory and events.
#include "support.hpp"

using namespace std::chrono_literals;

static void objects_go_on_the_device_that_they_are_given() {
    const std::vector<emc_device_info> listed = emc::devices();
    emc::device device = emc::device::open({listed.size() - 1, {}, {}, 1 << 20});
    CHECK(device.info().backend == listed.back().backend);
    const emc::kernel triple(device, TRIPLE);
    const emc::buffer data(device, ramp(8));
    CHECK(device.memory_use().device_bytes >= 32);
    THROWS(OUT_OF_MEMORY, "budget", emc::buffer<float>(device, 1 << 20));
    THROWS(INVALID_HANDLE, "another device", triple(8, {{"data", emc::buffer(ramp(8))}}));
    THROWS(OUT_OF_RANGE, "no device", emc::device::open({listed.size()}));
    device = emc::device();
    triple(8, {{"data", data}});
    emc::trim();
    CHECK(data.read() == ramp(8, 1, 3));
}

static void buffers_count_in_elements() {
    emc::buffer<std::uint32_t> data(8);
    data.slice(1, 2).write({7, 8});
    data.slice(6).fill(3);
    data.set(0, data.get(2));
    const emc::buffer earlier = data.clone();
    data.slice(3, 3).copy_from(data.slice(1, 3));
    CHECK(earlier.read() == words{8, 7, 8, 0, 0, 0, 3, 3} && data.read() == words{8, 7, 8, 7, 8, 0, 3, 3});
    std::uint32_t pair[2];
    data.slice(2).slice(2, 2).read(pair);
    CHECK(pair[0] == 8 && pair[1] == 0 && data.size_bytes() == 32);
}

static void sizes_that_do_not_fit_throw() {
    emc::buffer data(ramp(8));
    words three(3);
    THROWS(OUT_OF_RANGE, "in 8", data.get(8));
    THROWS(OUT_OF_RANGE, "in 4", data.slice(0, 4).slice(2, 3));
    THROWS(OUT_OF_RANGE, "in 8", data.slice(9));
    THROWS(OUT_OF_RANGE, "in 8", data.slice(2, SIZE_MAX));
    THROWS(OUT_OF_RANGE, "3 elements", data.read(three));
    THROWS(OUT_OF_RANGE, "3 elements", data.write_async(three));
    THROWS(OUT_OF_RANGE, "3 elements", data.copy_from(data.slice(5)));
    THROWS(UNSUPPORTED, "limit", emc::buffer<std::uint32_t>(SIZE_MAX / 4 + 2));
    CHECK(data.read() == ramp(8));
}

static void an_empty_range_is_not_the_rest_of_the_buffer() {
    const emc::buffer data(ramp(8));
    THROWS(LAYOUT, "empty", emc::kernel(TRIPLE)(8, {{"data", data.slice(2, 0)}}));
    CHECK(data.read() == ramp(8) && emc::buffer(words{}).read().empty());
}

static void what_was_moved_from_or_destroyed_throws() {
    emc::device device = emc::device::open(), new_device = std::move(device);
    emc::kernel kernel(TRIPLE), new_kernel = std::move(kernel);
    emc::buffer<std::uint32_t> data(4), new_data = std::move(data);
    emc::event event = new_device.mark(), new_event = std::move(event);
    THROWS(INVALID_HANDLE, "device", device.wait());
    THROWS(INVALID_HANDLE, "kernel", kernel(4, {{"data", new_data}}));
    THROWS(INVALID_HANDLE, "buffer", new_kernel(4, {{"data", data}}));
    THROWS(INVALID_HANDLE, "event", event.wait());
    const emc::range<std::uint32_t> part = new_data.slice(1);
    data = std::move(new_data);
    CHECK(part.read() == words(3));
    data = {};
    THROWS(INVALID_HANDLE, "destroyed", part.read());
}

static void pinned_vectors_and_registrations() {
    const emc::kernel triple(TRIPLE);
    emc::pinned<std::uint32_t> pinned(50000, 2);
    pinned.push_back(3);
    THROWS(INVALID_ARGUMENT, "overlap", emc::registration(pinned));
    triple(pinned.size(), {{"data", pinned}});
    CHECK(pinned.front() == 7 && pinned.back() == 10);

    words own = ramp(50000);
    for (int round = 0; round < 2; round++) {
        emc::registration first(own);
        const emc::registration moved = std::move(first);
        THROWS(INVALID_ARGUMENT, "overlap", emc::registration(own));
        triple(own.size(), {{"data", own}});
    }
    CHECK(own == ramp(50000, 4, 9));
}

static void events_are_polled_or_waited_for() {
    emc::buffer<std::uint32_t> data(5000);
    const words in = ramp(5000);
    words out(5000);
    std::vector<emc::event> events;
    events.push_back(data.write_async(in));
    events.push_back(emc::kernel(TRIPLE).async(5000, {{"data", data.slice(0)}}));
    events.push_back(data.read_async(out));
    CHECK(events[2].wait_for(std::chrono::hours::max()));
    CHECK(events[0].done() && events[1].wait_for(-1s) && out == ramp(5000, 1, 3));
}

static void an_events_destructor_waits_when_the_stack_unwinds() {
    words data = ramp(1 << 20);
    const emc::kernel triple(TRIPLE);
    try {
        emc::event event = triple.async(data.size(), {{"data", data}});
        event = triple.async(data.size(), {{"data", data}});
        throw std::exception();
    } catch (const std::exception &) {
        CHECK(data.back() == ((1u << 20) - 1) * 9 + 4);
    }
}

static void a_failure_is_thrown_once_even_if_its_event_is_dropped() {
    const emc::kernel tally(TALLY);
    const emc::buffer counts(words{1, TOO_MANY_GROUPS, 1}), counter(words{0});
    THROWS(KERNEL_FAULT, "indirect", tally.async(emc::indirect(counts), {{"counter", counter}}).wait());
    emc::device().wait();
    (void)tally.async(emc::indirect(counts), {{"counter", counter}});
    THROWS(KERNEL_FAULT, "indirect", counter.read());
    THROWS(KERNEL_FAULT, "indirect", emc::device().wait());
    emc::device().wait();
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(objects_go_on_the_device_that_they_are_given),
        TEST(buffers_count_in_elements),
        TEST(sizes_that_do_not_fit_throw),
        TEST(an_empty_range_is_not_the_rest_of_the_buffer),
        TEST(what_was_moved_from_or_destroyed_throws),
        TEST(pinned_vectors_and_registrations),
        TEST(events_are_polled_or_waited_for),
        TEST(an_events_destructor_waits_when_the_stack_unwinds),
        TEST(a_failure_is_thrown_once_even_if_its_event_is_dropped),
    };
    return RUN_TOGETHER(tests);
}
