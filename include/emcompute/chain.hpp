// Map, filter, reduce, scan and sort from WGSL expressions.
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

namespace emc {

namespace detail {

template <class T>
constexpr emc_scalar chain_type() {
    constexpr emc_scalar type = scalar_of<T>();
    static_assert(sizeof(T) == 2 ? type == EMC_SCALAR_F16 : std::is_arithmetic_v<T> && type != emc_scalar{},
                  "a chain works on float, double, _Float16, and integers of 32 and 64 bits");
    return type;
}

inline std::string chain_text(const std::string &text) { return whole_text(text, "a chain's text"); }

/// Owns the text and the values that an `emc_chain_desc` points to.
struct chain_parts {
    struct number {
        emc_scalar type;
        std::uint32_t components;
        std::array<unsigned char, 32> bytes;
    };

    emc_device device{};
    emc_chain_array source{};
    std::vector<std::pair<std::string, emc_chain_array>> arrays;
    std::vector<std::pair<std::string, number>> scalars;
    std::string helpers;
    /// True for a filter.
    std::vector<std::pair<std::string, bool>> steps;
    emc_chain_ending ending = EMC_CHAIN_ENDING_ELEMENTS;
    emc_chain_operation operation = EMC_CHAIN_OPERATION_SUM;
    std::optional<std::string> expression, values;
    std::optional<number> initial;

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
        for (const auto &[name, array] : arrays) raw_arrays.emplace_back(array).name = name.c_str();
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
        desc.source = source;
        desc.arrays = raw_arrays.data();
        desc.array_count = raw_arrays.size();
        desc.scalars = raw_scalars.data();
        desc.scalar_count = raw_scalars.size();
        desc.helpers = helpers.c_str();
        desc.steps = raw_steps.data();
        desc.step_count = raw_steps.size();
        desc.ending = ending;
        desc.operation = operation;
        desc.expression = expression ? expression->c_str() : nullptr;
        desc.initial = initial ? initial->bytes.data() : nullptr;
        desc.values = values ? values->c_str() : nullptr;
        check(emc_chain_run(&desc, &results, keys));
    }
};

template <class T>
emc_chain_output host_output(T *data, std::size_t capacity) {
    auto output = sized<emc_chain_output>();
    output.type = chain_type<T>();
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
        const std::size_t most = is_single ? 1 : parts.source.count;
        // A vector would write to every page, of which a filter's results may need very few.
        if (!is_single && parts.is_filtered()) {
            untouched_.reset(new T[most]);
        } else {
            exact_.resize(most);
        }
        output = host_output(untouched_ ? untouched_.get() : exact_.data(), most);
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

/// The `std::uint32_t` values from 0 up to `count`, as an array that takes no memory.
struct indices {
    std::uint32_t count;
};

/// An array that a chain reads. It is not copied, so a temporary container is refused.
template <class T>
class chain_input {
public:
    template <class Host, detail::require<detail::holds<Host, T> && detail::lasts<Host>> = 0>
    chain_input(Host &&host) : chain_input(std::size(host), 0) {
        raw.data = std::data(host);
    }

    chain_input(const range<T> &part) : chain_input(part.size(), part.offset_bytes()) { raw.buffer = part.handle(); }
    chain_input(buffer<T> &&) = delete;

    template <class U = T, detail::require<std::is_same_v<U, std::uint32_t>> = 0>
    chain_input(indices all) : chain_input(all.count, 0) {
        raw.indices = true;
    }

    emc_chain_array raw{};

private:
    chain_input(std::size_t count, std::uint64_t offset) {
        raw.type = detail::chain_type<T>();
        raw.count = count;
        raw.offset = offset;
    }
};

template <class Host, detail::require<detail::is_container<Host>> = 0>
chain_input(Host &&) -> chain_input<detail::bare<detail::element_of<Host>>>;
template <class T>
chain_input(const range<T> &) -> chain_input<T>;
chain_input(indices) -> chain_input<std::uint32_t>;

/// How a reduction or a scan combines elements: a built-in way, or associative WGSL in `a` and `b`.
class operation {
public:
    operation(emc_chain_operation built_in) : kind_(built_in) {}
    operation(const std::string &expression) : expression_(detail::chain_text(expression)) {}
    operation(const char *expression) : operation(std::string(expression)) {}

    static constexpr auto sum = EMC_CHAIN_OPERATION_SUM, min = EMC_CHAIN_OPERATION_MIN, max = EMC_CHAIN_OPERATION_MAX;

private:
    template <class>
    friend class chain;

    emc_chain_operation kind_ = EMC_CHAIN_OPERATION_EXPRESSION;
    std::optional<std::string> expression_;
};

/// A chain with its ending. Each call runs it anew.
template <class T>
class chain_results {
public:
    explicit chain_results(detail::chain_parts parts) : parts_(std::move(parts)) {}

    /// A move copies too, since a chain that had lost its steps would still run.
    chain_results(const chain_results &) = default;
    chain_results &operator=(const chain_results &) = default;

    /// Writes the results to the start of a container that has room for them, and gives their number.
    template <class Host, detail::require<detail::takes<Host, T>> = 0>
    std::size_t write(Host &&host) const {
        auto output = detail::host_output<T>(std::data(host), std::size(host));
        parts_.run(output);
        return output.count;
    }

    std::vector<T> to_vector() const {
        detail::room<T> results(parts_);
        parts_.run(results.output);
        return results.take();
    }

    /// Like a launch, this may return before the device is done.
    buffer<T> to_buffer() const {
        auto output = detail::buffer_output<T>();
        parts_.run(output);
        return buffer<T>(output.buffer);
    }

protected:
    detail::chain_parts parts_;
};

/// The values of a sort, which can also give its keys.
template <class Key, class T>
class sorted_values : public chain_results<T> {
public:
    using chain_results<T>::chain_results;

    std::pair<std::vector<Key>, std::vector<T>> to_vectors() const {
        detail::room<Key> keys(this->parts_);
        detail::room<T> values(this->parts_);
        this->parts_.run(values.output, &keys.output);
        return {keys.take(), values.take()};
    }

    std::pair<buffer<Key>, buffer<T>> to_buffers() const {
        auto keys = detail::buffer_output<Key>(), values = detail::buffer_output<T>();
        this->parts_.run(values, &keys);
        return {buffer<Key>(keys.buffer), buffer<T>(values.buffer)};
    }
};

/// Steps over an array, whose elements are of type `T` so far. Adding one gives a new chain.
///
/// In a step `x` is the running value and `i` its index. Arrays and the device must outlive the chain.
template <class T>
class chain : public chain_results<T> {
public:
    explicit chain(const chain_input<T> &source) : chain_results<T>({}) { this->parts_.source = source.raw; }

    /// The default is the device of the chain's buffers, or else the default one.
    chain on(const device &chosen) const {
        return with([&](auto &parts) { parts.device = chosen.handle(); });
    }

    /// Names another array of the same length. In a step the name stands for its element at `i`.
    template <class Array, class Input = decltype(chain_input(std::declval<Array>()))>
    chain array(std::string name, Array &&elements) const {
        const Input input(std::forward<Array>(elements));
        return with([&](auto &parts) { parts.arrays.emplace_back(detail::chain_text(name), input.raw); });
    }

    /// Names a number, or a vector of two to four. Other values of the same type compile nothing.
    template <class U, class... More>
    chain scalar(std::string name, U first, More... more) const {
        static_assert(sizeof...(More) < 4 && (std::is_same_v<U, More> && ...), "a vector is up to 4 numbers of a type");
        const U components[] = {first, more...};
        const auto value = detail::chain_parts::number_of(components, std::size(components));
        return with([&](auto &parts) { parts.scalars.emplace_back(detail::chain_text(name), value); });
    }

    /// WGSL functions, constants and structs that the expressions may use.
    chain helpers(std::string source) const {
        return with([&](auto &parts) { parts.helpers = detail::chain_text(source); });
    }

    /// Replaces `x`. Name the new type if it changes; that of the last map is checked against the WGSL.
    template <class U = T>
    chain<U> map(std::string expression) const {
        return with<chain<U>>([&](auto &parts) { parts.steps.emplace_back(detail::chain_text(expression), false); });
    }

    /// Keeps the elements for which an expression is true, in their order.
    chain filter(std::string expression) const {
        return with([&](auto &parts) { parts.steps.emplace_back(detail::chain_text(expression), true); });
    }

    /// As reduce(), but not yet run, so that its one result can stay in a buffer.
    chain_results<T> reduction(const operation &how, std::optional<T> initial = {}) const {
        return combine(EMC_CHAIN_ENDING_REDUCE, how, initial);
    }

    /// `initial` goes before the first element, once. With neither it nor elements, all but a sum throw.
    T reduce(const operation &how, std::optional<T> initial = {}) const {
        return reduction(how, initial).to_vector()[0];
    }

    /// Integers wrap. Floats are added pairwise, in the same order on every run.
    /// `sum<std::int64_t>()` and `sum<std::uint64_t>()` give the exact sum of 32-bit integers, on every device.
    template <class Total = T>
    Total sum() const {
        static_assert(std::is_same_v<Total, T> || (std::is_integral_v<T> && std::is_integral_v<Total> &&
                                                   sizeof(Total) == 8 && std::is_signed_v<Total> == std::is_signed_v<T>),
                      "a sum has the elements' type, or is the 64-bit integer with their signedness");
        const auto how = sizeof(Total) > sizeof(T) ? EMC_CHAIN_OPERATION_WIDE_SUM : operation::sum;
        return chain<Total>(this->parts_).reduce(how);
    }

    T min() const { return reduce(operation::min); }
    T max() const { return reduce(operation::max); }

    /// How many elements its filters keep.
    std::size_t count() const {
        std::uint32_t kept = 0;
        with<chain_results<std::uint32_t>>([](auto &parts) { parts.ending = EMC_CHAIN_ENDING_COUNT; })
            .write(span(&kept, 1));
        return kept;
    }

    chain_results<T> scan(const operation &how = operation::sum, std::optional<T> initial = {}) const {
        return combine(EMC_CHAIN_ENDING_SCAN, how, initial);
    }

    /// An expression needs an initial value, which is the first result.
    chain_results<T> exclusive_scan(const operation &how = operation::sum, std::optional<T> initial = {}) const {
        return combine(EMC_CHAIN_ENDING_EXCLUSIVE_SCAN, how, initial);
    }

    /// Stable and ascending, with NaN last.
    chain_results<T> sort() const {
        return with<chain_results<T>>([](auto &parts) { parts.ending = EMC_CHAIN_ENDING_SORT; });
    }

    /// The elements of a named array of `U`, in the order that sorts the chain's own.
    template <class U>
    sorted_values<T, U> sort_values(std::string name) const {
        return with<sorted_values<T, U>>([&](auto &parts) {
            parts.ending = EMC_CHAIN_ENDING_SORT;
            parts.values = detail::chain_text(name);
        });
    }

    /// The indices in the source of the sorted elements.
    sorted_values<T, std::uint32_t> argsort() const { return sort_values<std::uint32_t>("i"); }

private:
    template <class>
    friend class chain;

    explicit chain(detail::chain_parts parts) : chain_results<T>(std::move(parts)) {}

    template <class Result = chain, class Change>
    Result with(Change change) const {
        detail::chain_parts parts = this->parts_;
        change(parts);
        return Result(std::move(parts));
    }

    chain_results<T> combine(emc_chain_ending ending, const operation &how, const std::optional<T> &initial) const {
        return with<chain_results<T>>([&](auto &parts) {
            parts.ending = ending;
            parts.operation = how.kind_;
            parts.expression = how.expression_;
            if (initial) parts.initial = detail::chain_parts::number_of(&*initial, 1);
        });
    }
};

template <class Host, detail::require<detail::is_container<Host>> = 0>
chain(Host &&) -> chain<detail::bare<detail::element_of<Host>>>;
template <class T>
chain(const range<T> &) -> chain<T>;
chain(indices) -> chain<std::uint32_t>;

}  // namespace emc
