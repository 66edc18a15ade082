// Running totals, counts by group, and the positions of elements.
#pragma once

#include "tensor.hpp"

namespace emc {
namespace detail {

template <class T, class A>
tensor<T> scan(A &&x, emc_op op, std::optional<std::intptr_t> axis) {
    const emc_scan_desc desc{sizeof desc, dtype_of<T>, false};
    if (axis) return make<T>(emc_tensor_scan, std::forward<A>(x), op, *axis, &desc);
    return make<T>(emc_tensor_scan, std::forward<A>(x).reshape(-1), op, 0, &desc);
}

/// Calls a function whose last parameter takes a tensor of indices for each of `count` axes.
template <class Function, class... Args>
std::vector<tensor<std::uint32_t>> make_indices(std::size_t count, Function function, Args &&...args) {
    std::vector<emc_tensor> raw(count);
    std::vector<tensor_owner> made(count);
    check(function(handle_of(args)..., raw.data()));
    for (std::size_t axis = 0; axis < count; axis++) made[axis] = tensor_owner(raw[axis]);
    (release(std::forward<Args>(args)), ...);
    std::vector<tensor<std::uint32_t>> indices;
    for (tensor_owner &along : made) indices.push_back(adopt<std::uint32_t>(std::move(along)));
    return indices;
}

template <class T, class A, class Weights>
tensor<T> histogram(A &&x, const std::vector<double> &edges, Weights &&weights) {
    const emc_histogram_axis axis{x.handle(), edges.data(), edges.size()};
    tensor<T> result = make<T>(emc_tensor_histogram, &axis, 1u, std::forward<Weights>(weights));
    release(std::forward<A>(x));
    return result;
}

}  // namespace detail

// Scans along an axis, or along all the elements in C order. `cumsum<U>(x)` and its like compute in `U`.
#define EMC_SCAN(name, op, result_of)                                                                         \
    template <class U = void, class A, detail::require_tensors<A> = 0>                                        \
    auto name(A &&x, std::optional<std::intptr_t> axis = {}) {                                                \
        return detail::scan<detail::or_else<U, detail::result_of<A>>>(std::forward<A>(x), EMC_OP_##op, axis); \
    }
EMC_SCAN(cumsum, ADD, total_of)
EMC_SCAN(cumprod, MULTIPLY, total_of)
EMC_SCAN(cummin, MINIMUM, value_of)
EMC_SCAN(cummax, MAXIMUM, value_of)
#undef EMC_SCAN

/// The indices along each axis of the elements that are not zero. Like the next two, it waits for the device.
template <class A, detail::require_tensors<A> = 0>
std::vector<tensor<std::uint32_t>> nonzero(A &&x) {
    return detail::make_indices(x.ndim(), emc_tensor_nonzero, std::forward<A>(x));
}

template <class A, detail::require_tensors<A> = 0>
tensor<std::uint32_t> flatnonzero(A &&x) {
    return detail::make<std::uint32_t>(emc_tensor_flat_nonzero, std::forward<A>(x));
}

template <class A, detail::require_tensors<A> = 0>
std::vector<tensor<std::uint32_t>> unravel_index(A &&flat, const sizes &shape) {
    return detail::make_indices(shape.size(), emc_tensor_unravel_index, std::forward<A>(flat), shape.data(),
                                shape.size());
}

/// Takes from each line along an axis the elements at that line's `positions`.
template <class A, class B, detail::require_tensors<A, B> = 0>
auto take_along_axis(A &&x, B &&positions, std::intptr_t axis = -1) {
    return detail::make<detail::value_of<A>>(emc_tensor_take_along_axis, std::forward<A>(x), std::forward<B>(positions),
                                             axis);
}

template <class T, class Position, class A, detail::require<detail::is_operand<A>> = 0>
void put_along_axis(tensor<T> &x, const tensor<Position> &positions, const A &value, std::intptr_t axis = -1) {
    const emc_operand raw = detail::operand_of(value);
    check(emc_tensor_put_along_axis(x.handle(), positions.handle(), axis, &raw));
}

/// How often each number occurs, or the sum of its weights. It waits for the device, to find the largest number.
template <class A, detail::require_tensors<A> = 0>
tensor<std::uint32_t> bincount(A &&x, std::size_t min_length = 0) {
    return detail::make<std::uint32_t>(emc_tensor_bincount, std::forward<A>(x), emc_tensor{}, min_length);
}

template <class A, class Weights, detail::require_tensors<A, Weights> = 0>
auto bincount(A &&x, Weights &&weights, std::size_t min_length = 0) {
    return detail::make<detail::float_of<Weights>>(emc_tensor_bincount, std::forward<A>(x),
                                                   std::forward<Weights>(weights), min_length);
}

/// How many elements lie in each bin, or the sum of their weights. A bin holds its lower edge, and the last holds both.
template <class A, detail::require_tensors<A> = 0>
tensor<std::uint32_t> histogram(A &&x, const std::vector<double> &edges) {
    return detail::histogram<std::uint32_t>(std::forward<A>(x), edges, emc_tensor{});
}

template <class A, class Weights, detail::require_tensors<A, Weights> = 0>
auto histogram(A &&x, const std::vector<double> &edges, Weights &&weights) {
    return detail::histogram<detail::value_of<Weights>>(std::forward<A>(x), edges, std::forward<Weights>(weights));
}

}  // namespace emc
