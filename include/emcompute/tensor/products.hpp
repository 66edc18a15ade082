// Products of tensors, and of matrices in ordinary memory.
#pragma once

#include "tensor.hpp"

namespace emc {

/// NumPy's `@`. The elementwise steps after it are fused into it.
template <class A, class B, detail::require_tensors<A, B> = 0>
auto matmul(A &&a, B &&b) {
    return detail::make<detail::common_of<A, B>>(emc_tensor_matmul, std::forward<A>(a), std::forward<B>(b));
}

/// The dot products of the vectors along an axis, with those of `a` conjugated.
template <class A, class B, detail::require_tensors<A, B> = 0>
auto vecdot(A &&a, B &&b, std::intptr_t axis = -1) {
    return detail::make<detail::common_of<A, B>>(emc_tensor_vecdot, std::forward<A>(a), std::forward<B>(b), axis);
}

/// The sum of products over pairs of axes. With `{}` for both, it is the outer product.
template <class A, class B, detail::require_tensors<A, B> = 0>
auto tensordot(A &&a, B &&b, const axes &of_a, const axes &of_b) {
    detail::check_paired(of_a, "axes of `a`", of_b, "of `b`");
    return detail::make<detail::common_of<A, B>>(emc_tensor_tensordot, std::forward<A>(a), std::forward<B>(b),
                                                 of_a.data(), of_b.data(), of_a.size());
}

/// A sum of products in Einstein's notation: `einsum("ij,jk->ik", a, b)`.
template <class... A, detail::require_tensors<A...> = 0>
auto einsum(const std::string &subscripts, A &&...operands) {
    const emc_tensor raw[] = {operands.handle()...};
    const char *text = detail::whole_text(subscripts, "the text of the subscripts").c_str();
    auto result = detail::make<detail::common_of<A...>>(emc_tensor_einsum, text, raw, sizeof...(A));
    (detail::release(std::forward<A>(operands)), ...);
    return result;
}

/// The vector norm over some axes. `power` is 2 for the Euclidean one, and INFINITY for the greatest magnitude.
template <class A, detail::require_tensors<A> = 0>
auto norm(A &&x, double power = 2, const axes &along = {}, dims kept = dims::drop) {
    return detail::make<typename detail::bare<A>::magnitude_type>(emc_tensor_norm, std::forward<A>(x), power,
                                                                  along.data(), along.size(), kept == dims::keep);
}

/// A container seen as one or more matrices in C order. It is not copied, so a temporary is refused.
template <class T>
class matrices {
public:
    template <class Host, detail::require<detail::holds_alike<Host, T> && detail::lasts<Host>> = 0>
    matrices(Host &&host, std::size_t rows, std::size_t columns) : raw{std::data(host), rows, columns, false, 0, 1} {
        const std::size_t size = std::size(host);
        const bool is_empty = rows == 0 || columns == 0;
        if (!is_empty) raw.count = size / rows / columns;
        if (raw.count == 0 || raw.count * rows * columns != size) {
            throw error(EMC_STATUS_INVALID_ARGUMENT, std::to_string(size) + " elements are no whole number of " +
                                                         std::to_string(rows) + " x " + std::to_string(columns) +
                                                         " matrices");
        }
    }

    /// The same memory, with rows for columns.
    matrices transpose() const noexcept {
        matrices turned = *this;
        std::swap(turned.raw.rows, turned.raw.columns);
        turned.raw.column_major = !raw.column_major;
        return turned;
    }

    emc_matrices raw;
};

template <class Host>
matrices(Host &&, std::size_t, std::size_t) -> matrices<detail::held_as<detail::element_of<Host>>>;

/// Multiplies matrices in ordinary memory, which may be larger than the device, and fills `result` in C order.
template <class T, class Host, detail::require<detail::fills<Host, T>> = 0>
void matmul(const device &on, const matrices<T> &a, const matrices<T> &b, Host &&result) {
    check(emc_device_matmul(on.handle(), dtype_of<T>, a.raw, b.raw, std::data(result), std::size(result) * sizeof(T)));
}

template <class T, class Host, detail::require<detail::fills<Host, T>> = 0>
void matmul(const matrices<T> &a, const matrices<T> &b, Host &&result) {
    matmul(device(), a, b, result);
}

}  // namespace emc
