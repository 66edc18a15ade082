// Which C++ values count as host memory.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <iterator>
#include <memory>
#include <type_traits>
#include <utility>

#if __cplusplus >= 202002L
#include <ranges>
#endif

#include "../emcompute.h"

namespace emc {

/// Elements that something else owns: a pointer and a count.
template <class T>
class span {
public:
    span(T *data, std::size_t size) noexcept : data_(data), size_(size) {}

    T *data() const noexcept { return data_; }
    std::size_t size() const noexcept { return size_; }

private:
    T *data_;
    std::size_t size_;
};

/// True for a type that owns no host memory, so that what a temporary of it refers to lives on.
#if __cplusplus >= 202002L
template <class T>
inline constexpr bool is_view = std::ranges::enable_borrowed_range<T>;
#else
template <class T>
inline constexpr bool is_view = false;
#endif

template <class T>
inline constexpr bool is_view<span<T>> = true;

namespace detail {

template <class T>
using bare = std::remove_cv_t<std::remove_reference_t<T>>;

template <bool Condition>
using require = std::enable_if_t<Condition, int>;

/// Whether a device can use a copy of its bytes. WGSL has neither pointers nor `bool` in memory.
template <class T>
inline constexpr bool is_element =
    std::is_trivially_copyable_v<T> && !std::is_pointer_v<T> && !std::is_null_pointer_v<T> && !std::is_empty_v<T> &&
    !std::is_same_v<std::remove_cv_t<T>, bool> && !is_view<std::remove_cv_t<T>>;

/// Single bytes are raw memory, which may hold any WGSL type.
template <class T>
inline constexpr std::uint32_t element_size = sizeof(T) == 1 ? 0 : sizeof(T);

template <class T>
struct innermost {
    using type = T;
};

/// `T` without the C arrays and `std::array`s round it.
template <class T>
using number_in = typename innermost<std::remove_cv_t<std::remove_all_extents_t<T>>>::type;

template <class T, std::size_t Count>
struct innermost<std::array<T, Count>> {
    using type = number_in<T>;
};

/// Zero unless `T` is a number that WGSL has, or an array of them.
template <class T>
constexpr emc_scalar scalar_of() noexcept {
    using number = number_in<T>;
    constexpr bool is_signed = std::is_signed_v<number>;
    if (std::is_floating_point_v<number> && sizeof(number) == 4) return EMC_SCALAR_F32;
    if (std::is_floating_point_v<number> && sizeof(number) == 8) return EMC_SCALAR_F64;
#ifdef __FLT16_MAX__
    if (std::is_same_v<number, _Float16>) return EMC_SCALAR_F16;
#endif
    if (std::is_integral_v<number> && sizeof(number) == 2) return is_signed ? EMC_SCALAR_I16 : EMC_SCALAR_U16;
    if (std::is_integral_v<number> && sizeof(number) == 4) return is_signed ? EMC_SCALAR_I32 : EMC_SCALAR_U32;
    if (std::is_integral_v<number> && sizeof(number) == 8) return is_signed ? EMC_SCALAR_I64 : EMC_SCALAR_U64;
    return emc_scalar{};
}

/// Lets the library check `T` against the WGSL.
template <class T>
void describe_elements(emc_arg &raw) noexcept {
    raw.element_size = element_size<T>;
    raw.scalar = scalar_of<T>();
}

// Below, `Host` is what a forwarding reference deduces, so it tells a variable from a temporary.

template <class Host, class = void>
struct host_traits {
    static constexpr bool is_container = false;
    using element = std::remove_reference_t<Host>;
};

template <class Host>
struct host_traits<Host, std::void_t<decltype(std::data(std::declval<Host &>()) + std::size(std::declval<Host &>()))>> {
    static constexpr bool is_container = true;
    using element = std::remove_pointer_t<decltype(std::data(std::declval<Host &>()))>;
};

template <class Host>
inline constexpr bool is_container = host_traits<Host>::is_container;

/// Whether its memory outlives the expression that names it.
template <class Host>
inline constexpr bool lasts = std::is_lvalue_reference_v<Host> || is_view<bare<Host>>;

/// A temporary's elements are const, as a result stored there would be lost.
template <class Host>
using element_of =
    std::conditional_t<lasts<Host>, typename host_traits<Host>::element, const typename host_traits<Host>::element>;

/// A contiguous container of elements, or a single one.
template <class Host>
inline constexpr bool is_host = is_element<element_of<Host>>;

template <class Host, class T>
inline constexpr bool holds = is_container<Host> && std::is_same_v<std::remove_const_t<element_of<Host>>, T>;

template <class Host, class T>
inline constexpr bool takes = is_container<Host> && std::is_same_v<element_of<Host>, T>;

template <class Host>
span<element_of<Host>> elements(Host &&host) {
    if constexpr (is_container<Host>) {
        return {std::data(host), static_cast<std::size_t>(std::size(host))};
    } else {
        return {std::addressof(host), 1};
    }
}

}  // namespace detail
}  // namespace emc
