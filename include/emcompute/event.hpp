// Points in a device's work.
#pragma once

#include <algorithm>
#include <chrono>

#include "error.hpp"
#include "handle.hpp"

namespace emc {

/// Finishes when some work, and all work before it on the same device, is done.
///
/// The destructor waits for work that uses host memory, so memory that was declared before the
/// event outlives the work.
class [[nodiscard]] event {
public:
    /// Takes over a handle of the C API.
    explicit event(emc_event handle) noexcept : handle_(handle) {}

    /// Waits for the work, and throws its failure.
    void wait() { finished_within(EMC_FOREVER); }

    /// Like wait(), but returns false if the time passes first.
    bool wait_for(std::chrono::duration<double, std::nano> timeout) {
        constexpr double centuries = 9e18;
        return finished_within(static_cast<std::int64_t>(std::min(std::max(0.0, timeout.count()), centuries)));
    }

    /// Like wait(), but returns false at once if the work is still going on.
    bool done() { return finished_within(0); }

    /// Waits for two timed events of one device, and gives the time from `start` to this one.
    std::chrono::nanoseconds since(const event &start) const {
        std::uint64_t nanoseconds = 0;
        check(emc_event_elapsed(start.handle(), handle(), &nanoseconds));
        return std::chrono::nanoseconds(nanoseconds);
    }

    emc_event handle() const noexcept { return handle_.get(); }

private:
    bool finished_within(std::int64_t nanoseconds) {
        const emc_status status = emc_event_wait(handle(), nanoseconds);
        if (status == EMC_STATUS_TIMEOUT) return false;
        check(status);
        return true;
    }

    detail::owner<emc_event, emc_event_destroy> handle_;
};

}  // namespace emc
