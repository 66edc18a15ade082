// Batched jobs: work that does not fit at once, on several devices or the CPU.
#pragma once

#include <cstring>
#include <exception>
#include <functional>
#include <optional>
#include <string>
#include <typeinfo>
#include <vector>

#include "kernel.hpp"

namespace emc {

/// The items of a job from `start` up to, but not including, `end`.
struct items {
    std::size_t start = 0, end = 0;

    std::size_t size() const noexcept { return end - start; }
};

/// Memory of a batch, which lasts until the callback returns.
template <class T>
class staged : public span<T> {
public:
    using span<T>::span;

    T *begin() const noexcept { return this->data(); }
    T *end() const noexcept { return this->data() + this->size(); }
    T &operator[](std::size_t index) const noexcept { return this->data()[index]; }
};

template <class T>
inline constexpr bool is_view<staged<T>> = true;

/// What a job's `encode` fills in. When it has no room left it throws: let that pass, and the job
/// tries again with half the items.
class batch {
public:
    explicit batch(emc_batch handle) noexcept : handle_(handle) {}
    batch(const batch &) = delete;
    batch &operator=(const batch &) = delete;

    /// `count` zeroed elements of staging memory to fill, which the kernel reads.
    template <class T, detail::require<detail::is_element<T>> = 0>
    staged<T> input(key name, std::size_t count) {
        return stage<T>(name, count, EMC_ROLE_INPUT);
    }

    /// Like input(), but the kernel updates it, and it is among the outputs.
    template <class T, detail::require<detail::is_element<T>> = 0>
    staged<T> in_out(key name, std::size_t count) {
        return stage<T>(name, count, EMC_ROLE_AUTO);
    }

    /// Sets the WGSL, the grid and the other bindings, which are copied now. Each device compiles a source once.
    template <class Args = std::initializer_list<call_arg>>
    void launch(const std::string &source, const grid &size, const Args &args) {
        const emc_kernel_desc desc = detail::kernel_desc(source);
        check(emc_batch_launch(handle_, &desc, detail::launch_desc(size, args).get()));
    }

    /// The same, with the source, entry point and constants of a kernel from any device.
    template <class Args = std::initializer_list<call_arg>>
    void launch(const kernel &compiled, const grid &size, const Args &args) {
        check(emc_batch_launch_kernel(handle_, compiled.handle(), detail::launch_desc(size, args).get()));
    }

    emc_batch handle() const noexcept { return handle_; }

private:
    template <class T>
    staged<T> stage(key name, std::size_t count, emc_role role) {
        static_assert(alignof(T) <= 16, "staging memory is aligned to 16 bytes");
        emc_arg raw = detail::make_arg(name, scratch<T>(count));
        raw.role = role;
        void *memory = nullptr;
        check(emc_batch_stage(handle_, &raw, &memory));
        return {static_cast<T *>(memory), count};
    }

    emc_batch handle_;
};

/// In a batch, `count` elements that the kernel sees as zeros, and that `decode` gets.
template <class T, detail::require<detail::is_element<T>> = 0>
detail::with_role<true> result(std::size_t count) {
    return {detail::make_arg(slot{}, span<T>(nullptr, count)), EMC_ROLE_OUTPUT};
}

/// The results of one batch.
class outputs {
public:
    outputs(const emc_output *list, std::size_t count) noexcept : list_(list, count) {}
    outputs(const outputs &) = delete;
    outputs &operator=(const outputs &) = delete;

    template <class T, detail::require<detail::is_element<T>> = 0>
    staged<const T> get(const std::string &name) const {
        static_assert(alignof(T) <= 16, "results are aligned to 16 bytes");
        for (const emc_output &one : list_) {
            if (name != one.name) continue;
            if (one.size % sizeof(T) == 0) return {static_cast<const T *>(one.data), one.size / sizeof(T)};
            throw error(EMC_STATUS_LAYOUT, "`" + name + "` has " + std::to_string(one.size) + " bytes, which are no " +
                                               std::to_string(sizeof(T)) + "-byte elements");
        }
        throw error(EMC_STATUS_INVALID_ARGUMENT, "the batch has no output `" + name + "`");
    }

private:
    staged<const emc_output> list_;
};

/// One finished batch, as in `emc_batch_info`.
struct batch_report {
    explicit batch_report(const emc_batch_info &raw)
        : span{raw.span.start, raw.span.end}, device(raw.device), device_name(raw.device_name), reason(raw.reason),
          bytes(raw.bytes), started(raw.started), encode(raw.encode), run(raw.run), decode(raw.decode) {}

    items span;
    int device;
    std::string device_name;
    emc_batch_reason reason;
    std::uint64_t bytes;
    double started, encode, run, decode;
};

/// What a job did, as in `emc_job_info`.
struct job_report {
    items done, left;
    std::vector<batch_report> batches;
    std::string device_errors;
    double elapsed = 0;
};

/// As in `emc_job_desc`. The callbacks run on the thread that runs the job.
struct job {
    std::string label;
    /// The bytes of input that each item has. If they are all alike, set `item_count` and `item_size` instead.
    std::vector<std::uint64_t> item_sizes;
    std::size_t item_count = 0;
    std::uint64_t item_size = 0;
    std::function<void(items, batch &)> encode;
    std::function<void(items, const outputs &)> decode;
    std::function<void(items)> cpu;
    /// Returns true to cancel the rest.
    std::function<bool(const batch_report &)> progress;
    emc_job_mode mode = EMC_JOB_MODE_AUTO;
    std::uint64_t budget = 0;
    std::vector<std::reference_wrapper<const device>> devices;
    std::optional<items> span;
    std::uint64_t batch_bytes = 0;
    std::uint64_t min_gpu_bytes = 0;
};

namespace detail {

/// Keeps an exception from unwinding through the library.
struct job_callbacks {
    const job &work;
    std::exception_ptr thrown;

    template <class Body>
    static emc_status call(void *user, Body body) noexcept {
        auto &self = *static_cast<job_callbacks *>(user);
        try {
            if (!self.thrown) {
                body(self.work);
                return EMC_STATUS_OK;
            }
        } catch (const error &failure) {
            // The library's own failures go back to it, as it may mend them or add what is done.
            if (typeid(failure) == typeid(error) && std::strcmp(failure.what(), emc_last_error()) == 0) {
                return failure.status();
            }
            self.thrown = std::current_exception();
        } catch (...) {
            self.thrown = std::current_exception();
        }
        return EMC_STATUS_INTERRUPTED;
    }

    static emc_status encode(emc_span span, emc_batch handle, void *user) noexcept {
        batch filled(handle);
        return call(user, [&](const job &work) { work.encode({span.start, span.end}, filled); });
    }

    static emc_status decode(emc_span span, const emc_output *list, std::uintptr_t count, void *user) noexcept {
        return call(user, [&](const job &work) { work.decode({span.start, span.end}, outputs(list, count)); });
    }

    static emc_status cpu(emc_span span, void *user) noexcept {
        return call(user, [&](const job &work) { work.cpu({span.start, span.end}); });
    }

    static bool progress(const emc_batch_info *info, void *user) noexcept {
        auto &self = *static_cast<job_callbacks *>(user);
        try {
            return self.work.progress(batch_report(*info));
        } catch (...) {
            self.thrown = std::current_exception();
            return true;
        }
    }
};

inline job_report read_report(emc_job_report handle) {
    auto info = sized<emc_job_info>();
    check(emc_job_report_get_info(handle, &info));
    const items done{info.done.start, info.done.end}, left{info.left.start, info.left.end};
    job_report report{done, left, {}, info.device_errors, info.elapsed};
    for (std::size_t index = 0; index < info.batch_count; index++) {
        auto one = sized<emc_batch_info>();
        check(emc_job_report_get_batch(handle, index, &one));
        report.batches.emplace_back(one);
    }
    return report;
}

}  // namespace detail

/// Runs every item of a job, or throws: what a callback threw, or else emc::error. `report` is
/// filled either way.
inline void run_job(const job &work, job_report &report) {
    using callbacks = detail::job_callbacks;
    report = {};
    if (!work.item_sizes.empty() && work.item_count != 0 && work.item_count != work.item_sizes.size()) {
        throw error(EMC_STATUS_INVALID_ARGUMENT, "`item_count` differs from the length of `item_sizes`");
    }
    callbacks state{work, nullptr};
    std::vector<emc_device> devices;
    for (const device &one : work.devices) devices.push_back(one.handle());
    const emc_span span = work.span ? emc_span{work.span->start, work.span->end} : emc_span{};

    auto desc = detail::sized<emc_job_desc>();
    desc.label = detail::whole_text(work.label, "the label").c_str();
    desc.item_count = work.item_sizes.empty() ? work.item_count : work.item_sizes.size();
    desc.item_sizes = work.item_sizes.empty() ? nullptr : work.item_sizes.data();
    desc.item_size = work.item_size;
    if (work.encode) desc.encode = callbacks::encode;
    if (work.decode) desc.decode = callbacks::decode;
    if (work.cpu) desc.cpu = callbacks::cpu;
    if (work.progress) desc.progress = callbacks::progress;
    desc.user = &state;
    desc.mode = work.mode;
    desc.budget = work.budget;
    desc.devices = devices.data();
    desc.device_count = devices.size();
    desc.span = work.span ? &span : nullptr;
    desc.batch_bytes = work.batch_bytes;
    desc.min_gpu_bytes = work.min_gpu_bytes;

    detail::owner<emc_job_report, emc_job_report_destroy> handle;
    const emc_status status = emc_job_run(&desc, handle.out());
    if (handle.get().id != 0) report = detail::read_report(handle.get());
    if (state.thrown) std::rethrow_exception(state.thrown);
    check(status);
}

inline job_report run_job(const job &work) {
    job_report report;
    run_job(work, report);
    return report;
}

}  // namespace emc
