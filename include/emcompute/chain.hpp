// Map, filter, reduce, scan and sort from WGSL expressions.
#pragma once

#include "chain_parts.hpp"

namespace emc {

/// The `std::uint32_t` values from 0 up to `count`, as an array that takes no memory.
struct indices {
    std::uint32_t count;
};

/// An array that a chain reads. It is not copied, so a temporary container is refused.
template <class T>
class chain_input : public detail::chain_array {
public:
    template <class Host, detail::require<detail::holds<Host, T> && detail::lasts<Host>> = 0>
    chain_input(Host &&host) : chain_input(std::size(host), 0) {
        raw.data = std::data(host);
    }

    template <class U, detail::require<std::is_same_v<U, T>> = 0>
    chain_input(const range<U> &part) : chain_input(part.size(), part.offset_bytes()) {
        raw.buffer = part.handle();
    }

    template <class U>
    chain_input(buffer<U> &&) = delete;

    template <class U = T, detail::require<std::is_same_v<U, std::uint32_t>> = 0>
    chain_input(indices all) : chain_input(all.count, 0) {
        raw.indices = true;
    }

    /// A tensor in any layout. Its elements are taken in C order.
    template <class U, detail::require<std::is_same_v<U, T>> = 0>
    chain_input(const tensor<U> &elements) : chain_input(elements.size(), 0) {
        options.tensor = elements.handle();
    }

    template <class U>
    chain_input(const tensor<U> &&) = delete;

private:
    chain_input(std::size_t count, std::uint64_t offset) {
        options.dtype = detail::chain_dtype<T>();
        raw.count = count;
        raw.offset = offset;
    }
};

template <class Host, detail::require<detail::is_container<Host>> = 0>
chain_input(Host &&) -> chain_input<detail::bare<detail::element_of<Host>>>;
template <class T>
chain_input(const range<T> &) -> chain_input<T>;
template <class T>
chain_input(const tensor<T> &) -> chain_input<T>;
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

    /// The same for a buffer or a part of one, which may be one of the inputs. It may return before the device is done.
    template <class U, detail::require<std::is_same_v<U, T>> = 0>
    std::size_t write(const range<U> &target) const {
        auto output = detail::host_output<T>(nullptr, target.size());
        output.target = target.handle();
        output.target_offset = target.offset_bytes();
        parts_.run(output);
        return output.count;
    }

    /// The same for a tensor's elements in C order.
    template <class U, detail::require<std::is_same_v<U, T>> = 0>
    std::size_t write(const tensor<U> &target) const {
        auto output = detail::sized<emc_chain_output>();
        output.target_tensor = target.handle();
        parts_.run(output);
        return output.count;
    }

    /// The results in a new tensor.
    auto to_tensor() const {
        auto output = detail::sized<emc_chain_output>();
        output.dtype = detail::chain_dtype<detail::number_in<T>>();
        emc_tensor made{};
        output.new_tensor = &made;
        parts_.run(output);
        return tensor<detail::held_as<detail::number_in<T>>>(made);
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
    explicit chain(const chain_input<T> &source) : chain_results<T>({}) { this->parts_.source = source; }

    /// The default is the device of the chain's buffers, or else the default one.
    chain on(const device &chosen) const {
        return with([&](auto &parts) { parts.device = chosen.handle(); });
    }

    /// Names another array of the same length. In a step the name stands for its element at `i`.
    template <class Array, class Input = decltype(chain_input(std::declval<Array>()))>
    chain array(std::string name, Array &&elements) const {
        return named(name, Input(std::forward<Array>(elements)), EMC_CHAIN_USAGE_ELEMENTS);
    }

    /// Names an array of any length, which steps and helpers index, as in `name[x]`. An index past its end gives
    /// zero or another of its elements.
    template <class Array, class Input = decltype(chain_input(std::declval<Array>()))>
    chain table(std::string name, Array &&elements) const {
        return named(name, Input(std::forward<Array>(elements)), EMC_CHAIN_USAGE_TABLE);
    }

    /// Names the one element of a buffer or a tensor as a number, or its two to four as a vector. They stay on the
    /// device, so a reduction's result can be used with no wait.
    template <class Array, class Input = decltype(chain_input(std::declval<Array>()))>
    chain scalar_from(std::string name, Array &&elements) const {
        return named(name, Input(std::forward<Array>(elements)), EMC_CHAIN_USAGE_SCALAR);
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

    /// Replaces `x`. Name the new type if it changes; that of the last map is checked against the WGSL. Results
    /// wrap if it is a narrow integer. For a reduction it may be a `std::array` or a struct with the WGSL's layout.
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
    template <class Total = detail::widened<T>>
    Total sum() const {
        static_assert(std::is_same_v<Total, detail::widened<T>> || (std::is_integral_v<T> && std::is_integral_v<Total> &&
                                                   sizeof(Total) == 8 && std::is_signed_v<Total> == std::is_signed_v<T>),
                      "a sum has the elements' type, or is the 64-bit integer with their signedness");
        const auto how = sizeof(Total) > sizeof(detail::widened<T>) ? EMC_CHAIN_OPERATION_WIDE_SUM : operation::sum;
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

    chain named(const std::string &name, detail::chain_array input, emc_chain_usage usage) const {
        input.options.usage = usage;
        return with([&](auto &parts) { parts.arrays.emplace_back(detail::chain_text(name), input); });
    }

    chain_results<T> combine(emc_chain_ending ending, const operation &how, const std::optional<T> &initial) const {
        return with<chain_results<T>>([&](auto &parts) {
            parts.ending = ending;
            parts.operation = how.kind_;
            parts.expression = how.expression_;
            const auto *bytes = reinterpret_cast<const unsigned char *>(initial ? &*initial : nullptr);
            if (bytes) parts.initial.assign(bytes, bytes + sizeof(T));
        });
    }
};

template <class Host, detail::require<detail::is_container<Host>> = 0>
chain(Host &&) -> chain<detail::bare<detail::element_of<Host>>>;
template <class T>
chain(const range<T> &) -> chain<T>;
template <class T>
chain(const tensor<T> &) -> chain<T>;
chain(indices) -> chain<std::uint32_t>;

}  // namespace emc
