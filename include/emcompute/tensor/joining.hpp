// Tensors that are put together from others.
#pragma once

#include "tensor.hpp"

namespace emc {
namespace detail {

template <class T>
std::vector<emc_tensor> handles_of(const std::vector<tensor<T>> &tensors) {
    std::vector<emc_tensor> raw;
    for (const tensor<T> &one : tensors) raw.push_back(one.handle());
    return raw;
}

}  // namespace detail

// `concatenate(axis, a, b, ...)` joins along an axis that they have, and `stack` along a new one. Both also take a
// vector of tensors.
#define EMC_JOIN(name)                                                                                   \
    template <class... A, detail::require_tensors<A...> = 0>                                             \
    auto name(std::intptr_t axis, A &&...parts) {                                                        \
        const emc_tensor raw[] = {parts.handle()...};                                                    \
        auto result = detail::make<detail::common_of<A...>>(emc_tensor_##name, raw, sizeof...(A), axis); \
        (detail::release(std::forward<A>(parts)), ...);                                                  \
        return result;                                                                                   \
    }                                                                                                    \
    template <class T>                                                                                   \
    tensor<T> name(std::intptr_t axis, const std::vector<tensor<T>> &parts) {                            \
        return detail::make<T>(emc_tensor_##name, detail::handles_of(parts).data(), parts.size(), axis); \
    }
EMC_JOIN(concatenate)
EMC_JOIN(stack)
#undef EMC_JOIN

/// Moves the elements along each axis by its shift. Those that pass one end come back at the other.
template <class A, detail::require_tensors<A> = 0>
auto roll(A &&x, const detail::integers<std::intptr_t> &shifts, const axes &along) {
    detail::check_paired(shifts, "shifts", along, "axes");
    return detail::make<detail::value_of<A>>(emc_tensor_roll, std::forward<A>(x), along.data(), shifts.data(),
                                             along.size());
}

/// How many elements go before and after one axis.
struct pad_width {
    std::uintptr_t before, after;
};

/// Widens each axis: `pad(image, {{1, 1}, {2, 2}}, EMC_PADDING_EDGE)`. Only the default mode reads `value`.
template <class A, class Number = int, detail::require<detail::is_tensor<A> && detail::is_number<Number>> = 0>
auto pad(A &&x, std::initializer_list<pad_width> widths, emc_padding mode = EMC_PADDING_CONSTANT, Number value = 0) {
    std::vector<std::uintptr_t> flat;
    for (const pad_width &width : widths) flat.insert(flat.end(), {width.before, width.after});
    const emc_number raw = detail::number_of(value);
    return detail::make<detail::value_of<A>>(emc_tensor_pad, std::forward<A>(x), flat.data(), widths.size(), mode,
                                             &raw);
}

/// Lays copies side by side. The shape and the counts are lined up at their ends.
template <class A, detail::require_tensors<A> = 0>
auto tile(A &&x, const sizes &counts) {
    return detail::make<detail::value_of<A>>(emc_tensor_tile, std::forward<A>(x), counts.data(), counts.size());
}

/// Repeats each element along an axis. With a tensor of counts, one for each element, it waits for the device.
template <class A, class Counts, detail::require<detail::is_tensor<A> && detail::is_operand<Counts>> = 0>
auto repeat(A &&x, const Counts &counts, std::intptr_t axis) {
    const emc_operand raw = detail::operand_of(counts);
    return detail::make<detail::value_of<A>>(emc_tensor_repeat, std::forward<A>(x), &raw, axis);
}

}  // namespace emc
