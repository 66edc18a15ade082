// Owners and calls in static and thread-local destructors. EMCOMPUTE_TEST_RUNS is how often each test runs.
#include "support.hpp"

#include <optional>
#include <thread>

struct owners {
    emc::device device = emc::device::open();
    emc::kernel triple{device, TRIPLE};
    emc::buffer<std::uint32_t> data{device, 1 << 18};
    emc::pinned<std::uint32_t> pinned = emc::pinned<std::uint32_t>(1 << 18);
    words plain = ramp(1 << 18);
    emc::registration registration{plain};
    emc::sequence sequence{device};
    emc::event on_pinned = triple.async(pinned.size(), {{"data", pinned}});
    emc::event on_plain = data.read_async(plain);
};

// Its call either works, or says that the process is exiting.
struct last_caller {
    bool may_be_too_late;

    ~last_caller() {
        words data = ramp(100);
        try {
            emc::kernel(TRIPLE)(100, {{"data", data}});
            CHECK(data == ramp(100, 1, 3));
        } catch (const emc::error &error) {
            if (!may_be_too_late || error.status() != EMC_STATUS_NO_DEVICE) FAIL("%s", error.what());
            CHECK(data == ramp(100));
        }
    }
};

// Constructed before the library's first call, so destroyed after the drivers have shut down.
static std::optional<owners> global_owners;

static void global_owners_with_work_under_way() { global_owners.emplace(); }

static void local_static_owners_with_work_under_way() { static owners local; }

static void a_call_from_a_destructor_that_runs_after_the_drivers() {
    static last_caller caller{true};
    (void)last_caller{false};
}

static void a_call_from_a_destructor_that_runs_before_the_drivers() {
    (void)last_caller{false};
    static last_caller caller{true};
}

static void thread_local_owners_and_calls() {
    std::thread([] {
        thread_local last_caller caller{false};
        thread_local owners local;
        THROWS(SHADER, ":1:", emc::kernel("fn ("));
    }).join();
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(global_owners_with_work_under_way),
        TEST(local_static_owners_with_work_under_way),
        TEST(a_call_from_a_destructor_that_runs_after_the_drivers),
        TEST(a_call_from_a_destructor_that_runs_before_the_drivers),
        TEST(thread_local_owners_and_calls),
    };
    return RUN_APART(tests, static_cast<int>(setting("EMCOMPUTE_TEST_RUNS", 1)));
}
