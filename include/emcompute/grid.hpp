// How many invocations a launch runs.
#pragma once

#include <string>
#include <vector>

#include "buffer.hpp"

namespace emc {

/// Counts threads, unless it comes from groups() or indirect(). Zero on any axis runs nothing.
class grid {
public:
    template <class X, class Y = int, class Z = int,
              detail::require<std::is_integral_v<X> && std::is_integral_v<Y> && std::is_integral_v<Z>> = 0>
    grid(X x, Y y = 1, Z z = 1) : raw_(detail::sized<emc_launch_desc>()) {
        raw_.x = axis(x);
        raw_.y = axis(y);
        raw_.z = axis(z);
        // To C a zero on a later axis means 1.
        if (raw_.y == 0 || raw_.z == 0) raw_.x = 0;
    }

    /// A launch with this grid and no arguments.
    const emc_launch_desc &raw() const noexcept { return raw_; }

private:
    template <class... Counts>
    friend grid groups(Counts... counts);
    friend grid indirect(const range<std::uint32_t> &counts);

    template <class Count>
    static std::uint32_t axis(Count count) {
        if (static_cast<std::uint64_t>(count) > UINT32_MAX) {
            throw error(EMC_STATUS_OUT_OF_RANGE,
                        "a grid's axis is " + std::to_string(count) + "; it must be from 0 to 4294967295");
        }
        return static_cast<std::uint32_t>(count);
    }

    emc_launch_desc raw_;
};

/// Counts workgroups along one to three axes.
template <class... Counts>
grid groups(Counts... counts) {
    grid made(counts...);
    made.raw_.grid = EMC_GRID_GROUPS;
    return made;
}

/// The first three elements count workgroups, and are read when the launch runs.
inline grid indirect(const range<std::uint32_t> &counts) {
    grid made(0);
    made.raw_.grid = EMC_GRID_INDIRECT;
    made.raw_.indirect = counts.handle();
    made.raw_.indirect_offset = counts.slice(0, 3).offset_bytes();
    return made;
}

namespace detail {

/// A grid and arguments as C takes them. The usual few arguments cost no allocation.
class launch_desc {
public:
    template <class Args>
    launch_desc(const grid &size, const Args &args) : raw_(size.raw()) {
        raw_.arg_count = std::size(args);
        if (raw_.arg_count > std::size(few_)) many_.resize(raw_.arg_count);
        emc_arg *next = many_.empty() ? few_ : many_.data();
        raw_.args = next;
        for (const auto &one : args) *next++ = one.raw();
    }

    launch_desc(const launch_desc &) = delete;
    launch_desc &operator=(const launch_desc &) = delete;

    const emc_launch_desc *get() const noexcept { return &raw_; }

private:
    emc_launch_desc raw_;
    emc_arg few_[12];
    std::vector<emc_arg> many_;
};

}  // namespace detail
}  // namespace emc
