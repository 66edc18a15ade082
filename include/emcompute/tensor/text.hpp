// A tensor's elements as text.
#pragma once

#include <ostream>

#include "tensor.hpp"

namespace emc {
namespace detail {

/// As in NumPy, a tensor with more elements shows only the ends of each axis.
inline constexpr std::size_t most_printed = 1000, printed_at_each_end = 3;

template <class T>
void print_tensor(std::ostream &out, const tensor<T> &x, bool shortens, std::size_t depth) {
    if (x.ndim() == 0) {
        // A stream takes an 8-bit integer for a character.
        if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) out << +x.item();
        else if constexpr (std::is_same_v<T, float16>) out << x.template astype<float>().item();
        else out << x.item();
        return;
    }
    const std::size_t length = x.shape(0);
    const std::string separator = x.ndim() == 1 ? ", " : ",\n" + std::string(depth + 1, ' ');
    out << '[';
    for (std::size_t at = 0; at < length; at++) {
        if (at > 0) out << separator;
        if (shortens && at == printed_at_each_end && length > 2 * printed_at_each_end) {
            out << "..." << separator;
            at = length - printed_at_each_end;
        }
        print_tensor(out, x(at), shortens, depth + 1);
    }
    out << ']';
}

}  // namespace detail

/// Waits for the elements, and prints them in nested brackets, with the stream's own format for numbers.
template <class T>
std::ostream &operator<<(std::ostream &out, const tensor<T> &x) {
    if (x.size() == 0) return out << "[]";
    evaluate(x);
    detail::print_tensor(out, x, x.size() > detail::most_printed, 0);
    return out;
}

}  // namespace emc
