// Points in a device's work.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>

#include "error.hpp"
#include "handle.hpp"

namespace emc {
namespace detail {

/// A failure that an event's destructor met and could not throw. It is plain data, as static
/// destructors run after a thread's own.
inline thread_local struct {
    emc_status status;
    char message[1024];
} unseen_failure;

/// Comes before each call that can hand results to the caller.
inline void throw_unseen_failure() {
    const emc_status status = std::exchange(unseen_failure.status, EMC_STATUS_OK);
    if (status != EMC_STATUS_OK) throw error(status, unseen_failure.message);
}

}  // namespace detail

/// Finishes when some work, and all work before it on the same device, is done.
///
/// The destructor waits, so host memory that was declared before the event outlives the work.
class [[nodiscard]] event {
public:
    /// Takes over a handle of the C API.
    explicit event(emc_event handle) noexcept : handle_(handle) {}
    event(event &&) = default;

    event &operator=(event other) noexcept {
        std::swap(handle_, other.handle_);
        std::swap(is_settled_, other.is_settled_);
        return *this;
    }

    ~event() {
        if (!handle_ || is_settled_) return;
        emc_status status;
        do status = emc_event_wait(handle(), EMC_FOREVER);
        while (status == EMC_STATUS_INTERRUPTED);
        // The library hands out a failure only once, so dropping it here would let stale data through.
        if (status != EMC_STATUS_OK && detail::unseen_failure.status == EMC_STATUS_OK) {
            detail::unseen_failure.status = status;
            std::snprintf(detail::unseen_failure.message, sizeof detail::unseen_failure.message,
                          "the work of an event that was never waited for failed: %s", emc_last_error());
        }
    }

    /// Waits for the work, and throws its failure.
    void wait() { finished_within(EMC_FOREVER); }

    /// Like wait(), but returns false if the time passes first.
    bool wait_for(std::chrono::duration<double, std::nano> timeout) {
        constexpr double centuries = 9e18;
        return finished_within(static_cast<std::int64_t>(std::min(std::max(0.0, timeout.count()), centuries)));
    }

    /// Like wait(), but returns false at once if the work is still going on.
    bool done() { return finished_within(0); }

    emc_event handle() const noexcept { return handle_.get(); }

private:
    bool finished_within(std::int64_t nanoseconds) {
        detail::throw_unseen_failure();
        const emc_status status = emc_event_wait(handle(), nanoseconds);
        if (status == EMC_STATUS_TIMEOUT) return false;
        is_settled_ = is_settled_ || status != EMC_STATUS_INTERRUPTED;
        check(status);
        return true;
    }

    detail::owner<emc_event, emc_event_destroy> handle_;
    bool is_settled_ = false;
};

}  // namespace emc
