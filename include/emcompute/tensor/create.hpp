// Tensors of one value, of evenly spaced values, and of random ones. They take no memory until they are needed.
#pragma once

#include <cmath>

#include "tensor.hpp"

namespace emc {

template <class T, class Number, detail::require<detail::is_number<Number>> = 0>
tensor<T> full(const device &on, const sizes &shape, Number value) {
    const emc_number raw = detail::number_of(value);
    return detail::make<T>(emc_tensor_full, on.handle(), dtype_of<T>, shape.data(), shape.size(), &raw);
}

template <class T, class Number, detail::require<detail::is_number<Number>> = 0>
tensor<T> full(const sizes &shape, Number value) {
    return full<T>(device(), shape, value);
}

template <class T>
tensor<T> zeros(const device &on, const sizes &shape) {
    return full<T>(on, shape, 0);
}

template <class T>
tensor<T> zeros(const sizes &shape) {
    return full<T>(shape, 0);
}

template <class T>
tensor<T> ones(const device &on, const sizes &shape) {
    return full<T>(on, shape, 1);
}

template <class T>
tensor<T> ones(const sizes &shape) {
    return full<T>(shape, 1);
}

namespace detail {

template <class T>
using bound_of = std::conditional_t<std::is_integral_v<T>, std::int64_t, double>;

/// How many of `start`, `start + step` and so on come before `stop`.
template <class Bound>
std::uintptr_t count_steps(Bound start, Bound stop, Bound step) {
    const double steps = step == 0 ? NAN : std::ceil((double(stop) - double(start)) / double(step));
    if (!(steps < 0x1p63)) {
        throw error(EMC_STATUS_INVALID_ARGUMENT, "arange cannot go from " + std::to_string(start) + " to " +
                                                     std::to_string(stop) + " in steps of " + std::to_string(step));
    }
    if (step > 0 ? stop <= start : stop >= start) return 0;
    if constexpr (std::is_integral_v<Bound>) {
        // Doubles would round large bounds.
        const auto from = std::uint64_t(start), to = std::uint64_t(stop), by = std::uint64_t(step);
        return exactly<std::uintptr_t>((step > 0 ? (to - from - 1) / by : (from - to - 1) / (0 - by)) + 1);
    } else {
        return exactly<std::uintptr_t>(static_cast<std::uint64_t>(steps));
    }
}

}  // namespace detail

/// From `start`, or from zero, up to but not including `stop`.
template <class T>
tensor<T> arange(const device &on, detail::bound_of<T> start, detail::bound_of<T> stop, detail::bound_of<T> step = 1) {
    const emc_number first = detail::number_of(start), by = detail::number_of(step);
    const std::uintptr_t count = detail::count_steps(start, stop, step);
    return detail::make<T>(emc_tensor_arange, on.handle(), dtype_of<T>, count, &first, &by);
}

template <class T>
tensor<T> arange(const device &on, detail::bound_of<T> stop) {
    return arange<T>(on, 0, stop);
}

template <class T>
tensor<T> arange(detail::bound_of<T> start, detail::bound_of<T> stop, detail::bound_of<T> step = 1) {
    return arange<T>(device(), start, stop, step);
}

template <class T>
tensor<T> arange(detail::bound_of<T> stop) {
    return arange<T>(device(), 0, stop);
}

/// A source of random tensors. They depend only on the seed and on the order of the calls.
class generator {
public:
    explicit generator(std::uint64_t seed) noexcept : key_{seed, 0} {}

    /// The device must outlive it.
    generator(const device &on, std::uint64_t seed) noexcept : device_(on.handle()), key_{seed, 0} {}
    generator(device &&, std::uint64_t) = delete;

    /// From 0 up to but not including 1.
    template <class T = float>
    tensor<T> uniform(const sizes &shape) {
        return draw<T>(shape, EMC_DISTRIBUTION_UNIFORM);
    }

    template <class T = float>
    tensor<T> normal(const sizes &shape) {
        return draw<T>(shape, EMC_DISTRIBUTION_NORMAL);
    }

    template <class T = float>
    tensor<T> exponential(const sizes &shape) {
        return draw<T>(shape, EMC_DISTRIBUTION_EXPONENTIAL);
    }

    /// From `low` up to but not including `high`, which are numbers or tensors.
    template <class T = std::int32_t, class Low, class High,
              detail::require<detail::is_operand<Low> && detail::is_operand<High>> = 0>
    tensor<T> integers(const Low &low, const High &high, const sizes &shape) {
        const emc_operand from = detail::operand_of(low), to = detail::operand_of(high);
        return detail::make<T>(emc_tensor_random_integers, device_, dtype_of<T>, shape.data(), shape.size(), &from, &to,
                               false, next_key());
    }

    /// The numbers under `population` in a random order, or the first `count` of them.
    template <class T = std::uint32_t>
    tensor<T> permutation(std::size_t population, std::optional<std::size_t> count = {}) {
        return detail::make<T>(emc_tensor_random_permutation, device_, dtype_of<T>, population,
                               count.value_or(population), next_key());
    }

private:
    emc_random_key next_key() noexcept { return {key_.seed, key_.stream++}; }

    template <class T>
    tensor<T> draw(const sizes &shape, emc_distribution from) {
        return detail::make<T>(emc_tensor_random, device_, dtype_of<T>, shape.data(), shape.size(), from, next_key());
    }

    emc_device device_{};
    emc_random_key key_;
};

}  // namespace emc
