// Sorts, and what is found by sorting.
#pragma once

#include "tensor.hpp"

namespace emc {

/// Equal elements keep their order, and NaN comes last, in either direction.
enum class order { ascending, descending };

/// Before or after any equal elements.
enum class side { left, right };

template <class T>
struct top_elements {
    tensor<T> values;
    tensor<std::uint32_t> indices;
};

template <class T>
struct unique_elements {
    /// In ascending order.
    tensor<T> values;
    /// Where each value first occurs in C order, which value each element is, and how often each value occurs.
    tensor<std::uint32_t> indices, inverse, counts;
};

template <class A, detail::require_tensors<A> = 0>
auto sort(A &&x, std::intptr_t axis = -1, order how = order::ascending) {
    const auto values = [=](emc_tensor source, emc_tensor *result) {
        return emc_tensor_sort(source, axis, how == order::descending, result, nullptr);
    };
    return detail::make<detail::value_of<A>>(values, std::forward<A>(x));
}

template <class A, detail::require_tensors<A> = 0>
tensor<std::uint32_t> argsort(A &&x, std::intptr_t axis = -1, order how = order::ascending) {
    return detail::make<std::uint32_t>(emc_tensor_sort, std::forward<A>(x), axis, how == order::descending, nullptr);
}

/// The first `k` of a sort, which are the greatest unless `how` says otherwise.
template <class A, detail::require_tensors<A> = 0, class T = detail::value_of<A>>
top_elements<T> top_k(A &&x, std::size_t k, std::intptr_t axis = -1, order how = order::descending) {
    detail::tensor_owner values, indices;
    check(emc_tensor_top_k(x.handle(), k, axis, how == order::descending, values.out(), indices.out()));
    detail::release(std::forward<A>(x));
    return {detail::adopt<T>(std::move(values)), detail::adopt<std::uint32_t>(std::move(indices))};
}

/// The different values in ascending order, with one NaN at most. It waits for the device.
template <class A, detail::require_tensors<A> = 0>
auto unique(A &&x) {
    const auto values = [](emc_tensor source, emc_tensor *result) {
        return emc_tensor_unique(source, true, result, nullptr, nullptr, nullptr);
    };
    return detail::make<detail::value_of<A>>(values, std::forward<A>(x));
}

/// As in NumPy, each NaN is a value of its own here.
template <class A, detail::require_tensors<A> = 0, class T = detail::value_of<A>>
unique_elements<T> unique_all(A &&x) {
    detail::tensor_owner values, indices, inverse, counts;
    check(emc_tensor_unique(x.handle(), false, values.out(), indices.out(), inverse.out(), counts.out()));
    detail::release(std::forward<A>(x));
    return {detail::adopt<T>(std::move(values)), detail::adopt<std::uint32_t>(std::move(indices)),
            detail::adopt<std::uint32_t>(std::move(inverse)), detail::adopt<std::uint32_t>(std::move(counts))};
}

/// Where each of `values` would go in `sorted`, which has one axis and is in ascending order.
template <class A, class B, detail::require_tensors<A, B> = 0>
tensor<std::uint32_t> searchsorted(A &&sorted, B &&values, side at = side::left) {
    return detail::make<std::uint32_t>(emc_tensor_searchsorted, std::forward<A>(sorted), std::forward<B>(values),
                                       at == side::right, emc_tensor{});
}

}  // namespace emc
