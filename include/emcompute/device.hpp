// Listing, opening and waiting for devices.
#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "error.hpp"
#include "event.hpp"
#include "handle.hpp"

namespace emc {

/// The devices that can run kernels, in the order that `device_options::index` counts them.
inline std::vector<emc_device_info> devices() {
    std::uintptr_t count = 0;
    check(emc_device_count(&count));
    std::vector<emc_device_info> list(count, detail::sized<emc_device_info>());
    for (std::size_t index = 0; index < count; index++) check(emc_device_describe(index, &list[index]));
    return list;
}

/// Gives back the memory and compiled kernels that every device keeps for reuse.
inline void trim() { check(emc_trim()); }

/// As in `emc_device_desc`.
struct device_options {
    /// For `index`: go by the config.
    static constexpr std::size_t best = SIZE_MAX;

    std::size_t index = best;
    std::optional<GPUComputingConfig> config{};
    emc_limits limits{};
    std::uint64_t memory_budget = 0;
};

class device {
public:
    /// The default device, which the whole process shares. It opens on first use.
    device() noexcept : handle_(emc_device{0}) {}

    /// Opens a device that is shared with no other caller.
    static device open(const device_options &options = {}) {
        auto desc = detail::sized<emc_device_desc>();
        desc.config = options.config ? &*options.config : nullptr;
        desc.by_index = options.index != device_options::best;
        desc.index = desc.by_index ? options.index : 0;
        desc.limits = options.limits;
        desc.memory_budget = options.memory_budget;
        device opened;
        check(emc_device_create(&desc, opened.handle_.out()));
        return opened;
    }

    emc_device_info info() const {
        auto info = detail::sized<emc_device_info>();
        check(emc_device_get_info(handle(), &info));
        return info;
    }

    emc_memory_use memory_use() const {
        emc_memory_use use{};
        check(emc_device_get_memory_use(handle(), &use));
        return use;
    }

    /// Waits for all work so far, and throws its failure.
    void wait() const { check(emc_device_wait(handle())); }

    /// An event that finishes when all work so far has.
    event mark() const {
        emc_event marked{};
        check(emc_event_create(handle(), &marked));
        return event(marked);
    }

    /// Like mark(), and also reads the device's clock, for event::since().
    event mark_timed() const {
        emc_event marked{};
        check(emc_event_create_timed(handle(), &marked));
        return event(marked);
    }

    emc_device handle() const noexcept { return handle_.get(); }

private:
    detail::owner<emc_device, emc_device_destroy> handle_;
};

}  // namespace emc
