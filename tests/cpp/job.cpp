// Batched jobs.
#include "support.hpp"

#include <numeric>

namespace {

constexpr std::size_t count = 1000;

// Adds each item's index to seven times that.
emc::job eightfold(words &totals) {
    emc::job job;
    job.item_count = count;
    job.item_size = 8;
    job.batch_bytes = 800;
    job.mode = EMC_JOB_MODE_PREFER_GPU;
    job.encode = [](emc::items span, emc::batch &batch) {
        const auto first = static_cast<std::uint32_t>(span.start);
        const auto left = batch.input<std::uint32_t>("left", span.size());
        std::iota(left.begin(), left.end(), first);
        batch.launch(ADD, span.size(),
                     {{"right", ramp(span.size(), 7 * first, 7)}, {"total", emc::result<std::uint32_t>(span.size())}});
    };
    job.decode = [&](emc::items span, const emc::outputs &outputs) {
        EQUAL(span.start, totals.size());
        for (const std::uint32_t total : outputs.get<std::uint32_t>("total")) totals.push_back(total);
    };
    job.cpu = [&](emc::items span) {
        for (const std::uint32_t total : ramp(span.size(), 8 * span.start, 8)) totals.push_back(total);
    };
    return job;
}

void two_devices_share_a_job() {
    words totals;
    emc::job job = eightfold(totals);
    const emc::device first, second = emc::device::open();
    job.devices = {first, second};
    const emc::job_report report = emc::run_job(job);
    CHECK(totals == ramp(count, 0, 8));
    CHECK(report.done.size() == count && report.left.size() == 0 && report.batches.size() == 10);
    int on_second = 0;
    for (const emc::batch_report &batch : report.batches) on_second += batch.device == 1;
    CHECK(on_second > 0 && on_second < 10);
    CHECK(report.batches[0].device_name.find(first.info().name) == 0);
}

void a_batch_with_no_room_is_halved() {
    words totals;
    emc::job job = eightfold(totals);
    job.item_size = 0;
    job.item_sizes.assign(count, 1);
    job.budget = 8000;
    EQUAL(emc::run_job(job).batches[0].reason, EMC_BATCH_REASON_HALVED);
    CHECK(totals == ramp(count, 0, 8));
    job.budget = 8;
    THROWS(OUT_OF_MEMORY, "no batch can hold item 0", emc::run_job(job));
}

void a_kernel_updates_staging_memory() {
    words results;
    const emc::kernel shift(SHIFT);
    emc::job job = eightfold(results);
    job.encode = [&](emc::items span, emc::batch &batch) {
        const auto data = batch.in_out<std::uint32_t>("data", span.size());
        for (std::size_t i = 0; i < data.size(); i++) data[i] = static_cast<std::uint32_t>(span.start + i);
        batch.launch(shift, span.size(), {{"amount", 5u}});
    };
    job.decode = [&](emc::items, const emc::outputs &outputs) {
        THROWS(INVALID_ARGUMENT, "amount", outputs.get<std::uint32_t>("amount"));
        THROWS(LAYOUT, "400 bytes", outputs.get<std::array<char, 7>>("data"));
        const auto data = outputs.get<std::uint32_t>("data");
        results.insert(results.end(), data.begin(), data.end());
    };
    emc::run_job(job);
    CHECK(results == ramp(count, 5));
}

void an_exception_from_any_callback_reaches_the_caller() {
    for (int failing = 0; failing < 4; failing++) {
        words totals;
        const emc::job sound = eightfold(totals);
        emc::job job = sound;
        const auto at = [&](int stage, emc::items span) {
            if (stage == failing && span.start == 900) throw 42;
        };
        job.encode = [&](emc::items span, emc::batch &batch) { at(0, span), sound.encode(span, batch); };
        job.decode = [&](emc::items span, const emc::outputs &outputs) { at(1, span), sound.decode(span, outputs); };
        job.cpu = [&](emc::items span) { at(2, span), sound.cpu(span); };
        job.progress = [&](const emc::batch_report &batch) { return at(3, batch.span), false; };
        if (failing == 2) job.mode = EMC_JOB_MODE_CPU_ONLY;
        emc::job_report report;
        try {
            emc::run_job(job, report);
            FAIL("callback %d did not end the job", failing);
        } catch (int thrown) {
            EQUAL(thrown, 42);
        }
        EQUAL(report.done.end, totals.size());
        job = sound;
        job.span = report.left;
        emc::run_job(job);
        CHECK(totals == ramp(count, 0, 8));
    }
}

void failures_are_errors() {
    words totals;
    emc::job job = eightfold(totals);
    job.progress = [](const emc::batch_report &batch) { return batch.span.end == 200; };
    THROWS(INTERRUPTED, "items 0..200 of 0..1000 done", emc::run_job(job));
    job.encode = [](emc::items, emc::batch &batch) { batch.launch("fn oops(", 1, {}); };
    THROWS(SHADER, "oops", emc::run_job(job));
    job.encode = [](emc::items, emc::batch &) { throw emc::error(EMC_STATUS_OUT_OF_MEMORY, "my own"); };
    THROWS(OUT_OF_MEMORY, "my own", emc::run_job(job));
    job.encode = nullptr;
    THROWS(INVALID_ARGUMENT, "encode", emc::run_job(job));
    job.item_sizes = {1, 2};
    THROWS(INVALID_ARGUMENT, "item_count", emc::run_job(job));
}

}  // namespace

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(two_devices_share_a_job),
        TEST(a_batch_with_no_room_is_halved),
        TEST(a_kernel_updates_staging_memory),
        TEST(an_exception_from_any_callback_reaches_the_caller),
        TEST(failures_are_errors),
    };
    return RUN_TOGETHER(tests);
}
