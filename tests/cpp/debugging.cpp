// Checked kernels, printing and timed events.
#include "support.hpp"

#include <thread>

using namespace std::chrono_literals;

static const char *const SETS_SEVEN = R"(override BY = 0u;
    @group(0) @binding(0) var<storage, read_write> x: array<u32>;
    @compute @workgroup_size(8) fn main(@builtin(global_invocation_id) id: vec3u) { x[id.x + BY] = 7; })";

static const char *const SAYS_N = R"(@group(0) @binding(0) var<uniform> n: u32;
    @compute @workgroup_size(1) fn main() { debugPrintf("n = %u", n); })";

static void a_checked_kernel_throws_its_fault() {
    words x = ramp(4);
    THROWS(KERNEL_FAULT, "`x`: index 4, length 4", emc::kernel::checked(SETS_SEVEN, {{"BY", 1}})(4, {{"x", x}}));
    THROWS(KERNEL_FAULT, "wgsl:3:", emc::kernel::checked(emc::device::open(), SETS_SEVEN, {}, "main")(5, {{"x", x}}));
    CHECK(x == ramp(4));
    emc::kernel(SETS_SEVEN, {{"BY", 1}})(emc::groups(1), {{"x", x}});
    CHECK(x == words{0, 7, 7, 7});
}

static void lines_go_to_the_latest_callback() {
    const emc::kernel counting(SAYS_N);
    const auto first = std::make_shared<std::string>(), second = std::make_shared<std::string>();
    emc::set_print_callback([first](std::string_view line) { *first += line; });
    counting(1, {{"n", 1u}});
    emc::set_print_callback([second](std::string_view line) { *second += line; });
    counting(1, {{"n", 2u}});
    emc::set_print_callback(nullptr);
    CHECK(*first == "n = 1" && *second == "n = 2" && first.use_count() == 1 && second.use_count() == 1);
}

static void an_exception_from_the_callback_is_shown_and_goes_no_further() {
    const emc::kernel counting(SAYS_N);
    emc::set_print_callback([](std::string_view) { throw std::runtime_error("planted"); });
    capture_stderr();
    counting(1, {{"n", 3u}});
    const char *text = release_stderr();
    emc::set_print_callback(nullptr);
    CHECK(strstr(text, "planted") && strstr(text, "n = 3"));
}

static void timed_events_follow_the_hosts_clock() {
    const emc::device device;
    const auto before = std::chrono::steady_clock::now();
    emc::event start = device.mark_timed();
    start.wait();
    std::this_thread::sleep_for(50ms);
    const std::chrono::nanoseconds taken = device.mark_timed().since(start);
    CHECK(taken > 45ms && taken < (std::chrono::steady_clock::now() - before) * 1.05);
    THROWS(INVALID_ARGUMENT, "timed", device.mark().since(start));
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(a_checked_kernel_throws_its_fault),
        TEST(lines_go_to_the_latest_callback),
        TEST(an_exception_from_the_callback_is_shown_and_goes_no_further),
        TEST(timed_events_follow_the_hosts_clock),
    };
    return RUN_TOGETHER(tests);
}
