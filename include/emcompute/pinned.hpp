// Host memory that devices reach without a copy.
#pragma once

#include <algorithm>
#include <memory>
#include <vector>

#include "argument.hpp"

namespace emc {

/// Each allocation takes whole pages, so it suits a few large arrays.
template <class T>
struct pinned_allocator {
    using value_type = T;

    pinned_allocator() = default;

    template <class Other>
    pinned_allocator(const pinned_allocator<Other> &) noexcept {}

    T *allocate(std::size_t count) {
        void *memory = nullptr;
        check(emc_host_alloc(std::min<std::uint64_t>(detail::bytes_of<T>(count), SIZE_MAX), &memory));
        return static_cast<T *>(memory);
    }

    void deallocate(T *memory, std::size_t) noexcept { emc_host_free(memory); }

    friend bool operator==(pinned_allocator, pinned_allocator) noexcept { return true; }
    friend bool operator!=(pinned_allocator, pinned_allocator) noexcept { return false; }
};

template <class T>
using pinned = std::vector<T, pinned_allocator<T>>;

/// Pins a container's memory for as long as this lives. The container must not be resized or
/// destroyed before it.
class [[nodiscard]] registration {
public:
    template <class Host, detail::require<detail::is_container<Host> && detail::is_host<Host> &&
                                          !std::is_const_v<detail::element_of<Host>>> = 0>
    explicit registration(Host &&host) {
        if (std::size(host) == 0) return;
        check(emc_host_register(std::data(host), detail::bytes_of<detail::element_of<Host>>(std::size(host))));
        memory_.reset(std::data(host));
    }

private:
    struct unregister {
        void operator()(void *memory) const noexcept { emc_host_unregister(memory); }
    };

    std::unique_ptr<void, unregister> memory_;
};

}  // namespace emc
