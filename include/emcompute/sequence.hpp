// Work that is recorded once and run many times.
#pragma once

#include "kernel.hpp"

namespace emc {

/// Launches, copies, fills and recordings of other work. It keeps their kernels and buffers alive.
class sequence {
public:
    explicit sequence(const device &on = {}) { check(emc_sequence_create(on.handle(), handle_.out())); }

    /// Adds a launch and returns its step. Host arguments are parameters, and are copied now.
    template <class Args = std::initializer_list<call_arg>>
    std::size_t add(const kernel &launched, const grid &size, const Args &args) {
        check(emc_sequence_add_launch(handle(), launched.handle(), detail::launch_desc(size, args).get()));
        return steps_++;
    }

    /// Adds a copy between ranges of one size, and returns its step.
    template <class T>
    std::size_t add_copy(const range<T> &target, const range<T> &source) {
        target.check_size(source.size());
        check(emc_sequence_add_copy(handle(), target.handle(), target.offset_bytes(), source.handle(),
                                    source.offset_bytes(), source.size_bytes()));
        return steps_++;
    }

    /// Adds a fill of every element with `value`, and returns its step.
    template <class T>
    std::size_t add_fill(const range<T> &target, const std::common_type_t<T> &value) {
        check(emc_sequence_add_fill(handle(), target.handle(), target.offset_bytes(), target.size_bytes(), &value,
                                    sizeof value));
        return steps_++;
    }

    /// Adds all that `work()` gives the device on this thread as one step, and runs none of it. A call
    /// that would wait or read results throws. If `work` throws, nothing is added.
    template <class Work>
    std::size_t record(Work &&work) {
        check(emc_sequence_begin_recording(handle()));
        struct cancel_on_exit {
            emc_sequence recorded;
            ~cancel_on_exit() { emc_sequence_cancel_recording(recorded); }
        } const guard{handle()};
        work();
        check(emc_sequence_end_recording(guard.recorded));
        return steps_++;
    }

    /// Gives a parameter a new value for later runs, in every launch that has it.
    void set(const call_arg &parameter) {
        check(emc_sequence_set_parameter(handle(), EMC_EVERY_STEP, &parameter.raw()));
    }

    /// The same, in one launch.
    void set(std::size_t step, const call_arg &parameter) {
        // To C a negative step means all of them.
        const auto index = static_cast<std::int64_t>(std::min<std::uint64_t>(step, INT64_MAX));
        check(emc_sequence_set_parameter(handle(), index, &parameter.raw()));
    }

    /// Returns before the work is done.
    void run(std::uint64_t times = 1) const { check(emc_sequence_run(handle(), times)); }

    emc_sequence handle() const noexcept { return handle_.get(); }

private:
    detail::owner<emc_sequence, emc_sequence_destroy> handle_;
    std::size_t steps_ = 0;
};

}  // namespace emc
