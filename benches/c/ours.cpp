// Runs a job through the C++ layer.
#include <emcompute.hpp>

#include "job.h"

namespace {

template <class Run>
void time_each(emc::span<double> times, Run run) {
    for (size_t repeat = 0; repeat < times.size(); repeat++) {
        const double start = now_us();
        run();
        times.data()[repeat] = now_us() - start;
    }
}

void run_kernel(const char *wgsl, emc::span<uint32_t> x, run_mode mode, int launches, emc::span<double> times) {
    const emc::device device;
    const emc::kernel kernel(wgsl);
    if (mode == HANDLE) return time_each(times, [&] { kernel(x.size(), {{"x", x}}); });
    emc::buffer<uint32_t> buffer(x);
    time_each(times, [&] {
        for (int i = 0; i < launches; i++) kernel(x.size(), {{"x", buffer}});
        device.wait();
    });
    buffer.read(x);
}

void run_on_buffer(emc::span<uint32_t> x, emc::span<uint32_t> result, run_mode mode, emc::span<double> times) {
    const emc::device device;
    emc::buffer<uint32_t> source(x), target(x.size());
    if (mode == READ) return time_each(times, [&] { source.read(result); });
    if (mode == SUM) return time_each(times, [&] { *result.data() = emc::chain(source).sum(); });
    time_each(times, [&] {
        if (mode == WRITE) {
            target.write(x);
        } else {
            target = emc::chain(source).map("x * 3u + 1u").to_buffer();
        }
        device.wait();
    });
    target.read(result);
}

}  // namespace

const char *run_job(const job *work, run_mode mode, int launches, int repeats, double *times) try {
    auto words = [&](int index) { return emc::span(static_cast<uint32_t *>(work->data[index]), work->size[index] / 4); };
    const emc::span<double> all_times(times, static_cast<size_t>(repeats));
    if (mode == HANDLE || mode == RESIDENT) {
        run_kernel(work->wgsl, words(0), mode, launches, all_times);
    } else if (mode >= WRITE) {
        run_on_buffer(words(0), words(1), mode, all_times);
    } else {
        return "the C++ half has no such mode";
    }
    return nullptr;
} catch (const emc::error &failure) {
    static std::string message;
    return (message = failure.what()).c_str();
}
