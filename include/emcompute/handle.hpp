// Ownership of C handles, and set-up of C descriptors.
#pragma once

#include <cstdint>
#include <utility>

#include "../emcompute.h"

namespace emc::detail {

/// The id in an owner that holds nothing. The library refuses it, whereas zero would mean the
/// default device, or an argument that is no buffer.
inline constexpr std::uint64_t no_id = UINT64_MAX;

template <class Handle, emc_status (*Destroy)(Handle)>
class owner {
public:
    owner() = default;
    explicit owner(Handle handle) noexcept : handle_(handle) {}
    owner(owner &&other) noexcept : handle_(std::exchange(other.handle_, Handle{no_id})) {}

    owner &operator=(owner &&other) noexcept {
        owner taken(std::move(other));
        std::swap(handle_, taken.handle_);
        return *this;
    }

    ~owner() {
        if (*this) Destroy(handle_);
    }

    explicit operator bool() const noexcept { return handle_.id != no_id; }
    Handle get() const noexcept { return handle_; }

    /// Where a `_create` function stores its result. Only for an owner that holds nothing.
    Handle *out() noexcept { return &handle_; }

private:
    Handle handle_{no_id};
};

/// A zeroed C struct with its `struct_size` set.
template <class Struct>
Struct sized() noexcept {
    Struct value{};
    value.struct_size = sizeof value;
    return value;
}

}  // namespace emc::detail
