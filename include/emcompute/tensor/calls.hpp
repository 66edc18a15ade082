// Calls of the C functions that take and make tensors.
#pragma once

#include "../error.hpp"
#include "../handle.hpp"
#include "types.hpp"

namespace emc::detail {

using tensor_owner = owner<emc_tensor, emc_tensor_destroy>;

inline emc_tensor_info info_of(emc_tensor handle) {
    auto info = sized<emc_tensor_info>();
    check(emc_tensor_get_info(handle, &info));
    return info;
}

template <class Number>
emc_number number_of(Number value) {
    constexpr kind family = facts(dtype_of<Number>).family;
    if constexpr (family == kind::complex) {
        return {EMC_NUMBER_KIND_COMPLEX, value.real(), value.imag(), 0};
    } else if constexpr (family == kind::floating) {
        return {EMC_NUMBER_KIND_FLOAT, static_cast<double>(value), 0, 0};
    } else {
        constexpr auto integer = std::is_signed_v<Number> ? EMC_NUMBER_KIND_INT : EMC_NUMBER_KIND_UNSIGNED;
        return {family == kind::boolean ? EMC_NUMBER_KIND_BOOL : integer, 0, 0, static_cast<std::int64_t>(value)};
    }
}

template <class A>
emc_operand operand_of(const A &value) {
    if constexpr (is_tensor<A>) {
        return {value.handle(), {}};
    } else {
        return {{}, number_of(value)};
    }
}

/// A tensor's handle. Anything else stays as it is.
template <class A>
auto handle_of(const A &value) {
    if constexpr (is_tensor<A>) {
        return value.handle();
    } else {
        return value;
    }
}

/// Frees the handle if this is a temporary tensor. C++ would keep it to the end of the statement, and a read in that
/// statement would then store the step's values, where it could have fused it.
template <class A>
void release([[maybe_unused]] A &&used) noexcept {
    if constexpr (is_tensor<A> && std::is_same_v<A, bare<A>>) used = A();
}

/// Takes over a result, and converts it if the device's default type is not the one that C++ expects.
template <class T>
tensor<T> adopt(tensor_owner made) {
    if (info_of(made.get()).dtype == dtype_of<T>) return tensor<T>(std::move(made));
    emc_tensor converted{};
    check(emc_tensor_astype(made.get(), dtype_of<T>, &converted));
    return tensor<T>(tensor_owner(converted));
}

/// Calls a function whose last parameter takes a new tensor.
template <class T, class Function, class... Args>
tensor<T> make(Function function, Args &&...args) {
    emc_tensor made{};
    check(function(handle_of(args)..., &made));
    (release(std::forward<Args>(args)), ...);
    return adopt<T>(tensor_owner(made));
}

template <class T, class... A>
tensor<T> apply(emc_op op, A &&...operands) {
    const emc_operand raw[] = {operand_of(operands)...};
    tensor<T> result = make<T>(emc_tensor_apply, op, raw, std::size(raw));
    (release(std::forward<A>(operands)), ...);
    return result;
}

/// `target = op(target, value)`, in its memory.
template <class T, class A>
void update(const tensor<T> &target, emc_op op, A &&value) {
    const emc_operand raw[] = {operand_of(target), operand_of(value)};
    check(emc_tensor_assign_result(target.handle(), op, raw, std::size(raw)));
    release(std::forward<A>(value));
}

}  // namespace emc::detail
