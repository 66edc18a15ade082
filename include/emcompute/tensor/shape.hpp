// Shapes and lists of axes.
#pragma once

#include <string>
#include <vector>

#include "../error.hpp"
#include "../host.hpp"

namespace emc {
namespace detail {

template <class T>
inline constexpr bool is_integer = std::is_integral_v<bare<T>> && !std::is_same_v<bare<T>, bool>;

template <class Host>
inline constexpr bool holds_integers = is_container<const Host &> && is_integer<element_of<const Host &>>;

/// Refuses a number that would change its value.
template <class To, class From>
To exactly(From number) {
    const auto converted = static_cast<To>(number);
    if (static_cast<From>(converted) != number || (converted > 0) != (number > 0)) {
        throw error(EMC_STATUS_OUT_OF_RANGE, std::to_string(number) + " is out of range for a size or an index");
    }
    return converted;
}

/// One integer, several in braces, or a container of them. They may be of any integer types.
template <class T>
class integers {
public:
    integers() = default;

    template <class... Given, require<(is_integer<Given> && ...)> = 0>
    integers(Given... given) : values_{exactly<T>(given)...}, is_given_(true) {}

    template <class Host, require<holds_integers<Host>> = 0>
    integers(const Host &host) : is_given_(true) {
        for (std::size_t at = 0; at < std::size(host); at++) values_.push_back(exactly<T>(std::data(host)[at]));
    }

    /// Null only for `{}`, which C then tells from an empty container.
    const T *data() const noexcept {
        static constexpr T none{};
        return !is_given_ ? nullptr : values_.empty() ? &none : values_.data();
    }

    std::size_t size() const noexcept { return values_.size(); }

private:
    std::vector<T> values_;
    bool is_given_ = false;
};

/// For two lists that C takes with one count.
template <class A, class B>
void check_paired(const integers<A> &a, const char *a_name, const integers<B> &b, const char *b_name) {
    if (a.size() != b.size()) {
        throw error(EMC_STATUS_INVALID_ARGUMENT, "there are " + std::to_string(a.size()) + " " + a_name + " and " +
                                                     std::to_string(b.size()) + " " + b_name + "; they go in pairs");
    }
}

}  // namespace detail

/// A shape: `n`, `{rows, columns}` or a container. `{}` is that of a scalar.
using sizes = detail::integers<std::uintptr_t>;

/// `1`, `{0, 2}` or a container. A negative axis counts from the end, and `{}` stands for all of them.
using axes = detail::integers<std::intptr_t>;

/// Whether reduced axes stay in the result, with a size of 1.
enum class dims { drop, keep };
inline constexpr dims keep_dims = dims::keep;

}  // namespace emc
