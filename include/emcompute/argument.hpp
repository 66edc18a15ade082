// The arguments of a launch.
#pragma once

#include <string>

#include "error.hpp"
#include "host.hpp"

namespace emc {

/// A binding's `@group` and `@binding`.
struct slot {
    std::uint32_t group, binding;
};

/// A binding's name in the WGSL, or its slot. The name is not copied.
class key {
public:
    key(const char *name) noexcept : name_(name) {}
    key(const std::string &name) noexcept : name_(name.c_str()) {}
    key(const std::string &&) = delete;
    key(slot where) noexcept : slot_(where) {}

    /// An argument with this key and no data.
    emc_arg raw() const noexcept {
        emc_arg raw{};
        raw.name = name_;
        raw.group = slot_.group;
        raw.binding = slot_.binding;
        return raw;
    }

private:
    const char *name_ = nullptr;
    slot slot_{};
};

namespace detail {

/// Any type becomes an argument by having a member `void bind_to(emc_arg &) const`.
template <class T, class = void>
inline constexpr bool binds_itself = false;

template <class T>
inline constexpr bool binds_itself<T, std::void_t<decltype(std::declval<T &>().bind_to(std::declval<emc_arg &>()))>> =
    true;

template <class Value>
inline constexpr bool is_argument = binds_itself<Value> || is_host<Value>;

/// Saturates, so that the library refuses an absurd count and never sees a wrapped one.
template <class T>
constexpr std::uint64_t bytes_of(std::uint64_t count) noexcept {
    return count > UINT64_MAX / sizeof(T) ? UINT64_MAX : count * sizeof(T);
}

template <class Value>
emc_arg make_arg(key name, Value &&value) {
    emc_arg raw = name.raw();
    if constexpr (binds_itself<Value>) {
        value.bind_to(raw);
    } else {
        const auto host = elements(std::forward<Value>(value));
        if constexpr (std::is_const_v<element_of<Value>>) {
            raw.const_data = host.data();
        } else {
            raw.data = host.data();
        }
        raw.size = bytes_of<element_of<Value>>(host.size());
        describe_elements<element_of<Value>>(raw);
    }
    return raw;
}

/// `Lasts` carries on whether the memory is a temporary's.
template <bool Lasts>
struct with_role {
    emc_arg host;
    emc_role role;

    void bind_to(emc_arg &raw) const noexcept {
        raw.data = host.data;
        raw.const_data = host.const_data;
        raw.size = host.size;
        raw.element_size = host.element_size;
        raw.scalar = host.scalar;
        raw.role = role;
    }
};

}  // namespace detail

template <>
inline constexpr bool is_view<detail::with_role<true>> = true;

/// Host memory that the kernel sees and that is never read back.
template <class Host, detail::require<detail::is_host<Host> && !detail::binds_itself<Host>> = 0>
detail::with_role<detail::lasts<Host>> input(Host &&host) {
    return {detail::make_arg(slot{}, std::forward<Host>(host)), EMC_ROLE_INPUT};
}

/// Host memory that is not uploaded: the kernel sees zeros, and the result is read back.
template <class Host, detail::require<detail::is_host<Host> && !detail::binds_itself<Host> &&
                                      !std::is_const_v<detail::element_of<Host>>> = 0>
detail::with_role<true> output(Host &&host) {
    return {detail::make_arg(slot{}, std::forward<Host>(host)), EMC_ROLE_OUTPUT};
}

/// `count` zeroed elements that exist only on the device, for one launch.
template <class T, detail::require<detail::is_element<T>> = 0>
detail::with_role<true> scratch(std::size_t count) {
    emc_arg sizes{};
    sizes.size = detail::bytes_of<T>(count);
    detail::describe_elements<T>(sizes);
    return {sizes, EMC_ROLE_SCRATCH};
}

/// A key and its data, which may be used after the expression that made it. So it takes no temporary.
class arg {
public:
    template <class Value, detail::require<detail::is_argument<Value> && detail::lasts<Value>> = 0>
    arg(key name, Value &&value) : raw_(detail::make_arg(name, std::forward<Value>(value))) {}

    /// Asynchronous work and stored arguments would outlive a temporary: put it in a variable.
    template <class Value, detail::require<detail::is_argument<Value> && !detail::lasts<Value>> = 0>
    arg(key name, Value &&temporary) = delete;

    const emc_arg &raw() const noexcept { return raw_; }

private:
    emc_arg raw_;
};

/// A key and its data in the braces of a blocking call. It takes temporaries, so it cannot be copied.
class call_arg {
public:
    template <class Value, detail::require<detail::is_argument<Value>> = 0>
    call_arg(key name, Value &&value) : raw_(detail::make_arg(name, std::forward<Value>(value))) {}
    call_arg(const arg &stored) noexcept : raw_(stored.raw()) {}
    call_arg(const call_arg &) = delete;
    call_arg &operator=(const call_arg &) = delete;

    const emc_arg &raw() const noexcept { return raw_; }

private:
    emc_arg raw_;
};

}  // namespace emc
