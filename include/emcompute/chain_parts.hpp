// What a chain is made of, and how it is handed to the C interface.
#pragma once

#include <algorithm>
#include <array>
#include <cstring>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "buffer.hpp"
#include "tensor/tensor.hpp"

namespace emc {

namespace detail {

template <class T>
constexpr emc_scalar chain_type() {
    constexpr emc_scalar type = scalar_of<T>();
    static_assert(sizeof(T) == 2 ? type == EMC_SCALAR_F16 : std::is_arithmetic_v<T> && type != emc_scalar{},
                  "a chain works on float, double, _Float16, and integers of 32 and 64 bits");
    return type;
}

/// The type of an array's elements in memory.
template <class T>
constexpr emc_dtype chain_dtype() {
    static_assert(dtype_of<T> != emc_dtype{} && facts(dtype_of<T>).family != kind::complex,
                  "the arrays of a chain hold bools, integers, float, double or _Float16");
    return dtype_of<T>;
}

/// The type that steps see an element as, and that a sum of such has.
template <class T>
using widened = std::conditional_t<std::is_integral_v<T> && sizeof(T) < 4,
                                   std::conditional_t<std::is_signed_v<T>, std::int32_t, std::uint32_t>, T>;

struct chain_array {
    emc_chain_array raw{};
    emc_chain_array_options options{};
};

inline std::string chain_text(const std::string &text) { return whole_text(text, "a chain's text"); }

/// Owns the text and the values that an `emc_chain_desc` points to.
struct chain_parts {
    struct number {
        emc_scalar type;
        std::uint32_t components;
        std::array<unsigned char, 32> bytes;
    };

    emc_device device{};
    chain_array source;
    std::vector<std::pair<std::string, chain_array>> arrays;
    std::vector<std::pair<std::string, number>> scalars;
    std::string helpers;
    /// True for a filter.
    std::vector<std::pair<std::string, bool>> steps;
    emc_chain_ending ending = EMC_CHAIN_ENDING_ELEMENTS;
    emc_chain_operation operation = EMC_CHAIN_OPERATION_SUM;
    std::optional<std::string> expression, values;
    /// Empty if there is none.
    std::vector<unsigned char> initial;

    template <class T>
    static number number_of(const T *components, std::size_t count) {
        number made{chain_type<T>(), static_cast<std::uint32_t>(count), {}};
        std::memcpy(made.bytes.data(), components, count * sizeof(T));
        return made;
    }

    bool is_filtered() const {
        return std::any_of(steps.begin(), steps.end(), [](const auto &step) { return step.second; });
    }

    void run(emc_chain_output &results, emc_chain_output *keys = nullptr) const {
        std::vector<emc_chain_array> raw_arrays;
        std::vector<emc_chain_array_options> options{source.options};
        for (const auto &[name, array] : arrays) {
            raw_arrays.emplace_back(array.raw).name = name.c_str();
            options.push_back(array.options);
        }
        std::vector<emc_chain_scalar> raw_scalars;
        for (const auto &[name, value] : scalars) {
            raw_scalars.push_back({name.c_str(), value.type, value.bytes.data(), value.components});
        }
        std::vector<emc_chain_step> raw_steps;
        for (const auto &[text, is_filter] : steps) {
            emc_chain_step &step = raw_steps.emplace_back();
            (is_filter ? step.filter : step.map) = text.c_str();
        }
        auto desc = sized<emc_chain_desc>();
        desc.device = device;
        desc.source = source.raw;
        desc.arrays = raw_arrays.data();
        desc.array_count = raw_arrays.size();
        desc.array_options = options.data();
        desc.array_options_size = sizeof options[0];
        desc.scalars = raw_scalars.data();
        desc.scalar_count = raw_scalars.size();
        desc.helpers = helpers.c_str();
        desc.steps = raw_steps.data();
        desc.step_count = raw_steps.size();
        desc.ending = ending;
        desc.operation = operation;
        desc.expression = expression ? expression->c_str() : nullptr;
        desc.initial = initial.empty() ? nullptr : initial.data();
        desc.values = values ? values->c_str() : nullptr;
        check(emc_chain_run(&desc, &results, keys));
    }
};

template <class T>
emc_chain_output host_output(T *data, std::size_t capacity) {
    auto output = sized<emc_chain_output>();
    if constexpr (std::is_class_v<T>) {
        output.element_size = sizeof(T);
    } else {
        output.dtype = chain_dtype<T>();
    }
    output.data = data;
    output.capacity = capacity;
    return output;
}

/// Room for a chain's results, which then become a vector.
template <class T>
class room {
public:
    explicit room(const chain_parts &parts) {
        const bool is_single = parts.ending == EMC_CHAIN_ENDING_REDUCE;
        const std::size_t most = is_single ? 1 : parts.source.raw.count;
        // A vector would write to every page, of which a filter's results may need very few.
        // A vector of bools has no array of them at all.
        if constexpr (!std::is_same_v<T, bool>) {
            if (is_single || !parts.is_filtered()) {
                exact_.resize(most);
                output = host_output(exact_.data(), most);
                return;
            }
        }
        untouched_.reset(new T[most]);
        output = host_output(untouched_.get(), most);
    }

    std::vector<T> take() {
        if (untouched_) exact_.assign(untouched_.get(), untouched_.get() + output.count);
        return std::move(exact_);
    }

    emc_chain_output output;

private:
    std::vector<T> exact_;
    std::unique_ptr<T[]> untouched_;
};

template <class T>
emc_chain_output buffer_output() {
    auto output = host_output<T>(nullptr, 0);
    output.to_buffer = true;
    return output;
}

}  // namespace detail

}  // namespace emc
