// The tensor itself: its data, its views and its reductions.
#pragma once

#include <numeric>
#include <vector>

#include "../buffer.hpp"
#include "index.hpp"

namespace emc {
namespace detail {

/// The type of a tensor that holds these, as `long long` is not always `std::int64_t`.
template <class T>
using held_as = type_of<dtype_of<T>>;

template <class Host, class T>
inline constexpr bool holds_alike = is_container<Host> && dtype_of<element_of<Host>> == dtype_of<T>;

template <class Host, class T>
inline constexpr bool fills = holds_alike<Host, T> && !std::is_const_v<element_of<Host>>;

}  // namespace detail

/// A strided view of memory on a device, or an expression that will fill some. Results are NumPy's.
///
/// Work runs, fused, when its values are needed. `=` gives a variable another tensor, and never writes elements.
/// at() and the compound operators do.
template <class T>
class tensor {
    static_assert(dtype_of<T> != emc_dtype{} && std::is_same_v<T, detail::held_as<T>>,
                  "a tensor holds bool, the integers of <cstdint>, emc::float16, float, double or std::complex");

public:
    using value_type = T;

    /// Holds nothing until another is moved into it.
    tensor() noexcept {}

    /// A copy of a container, along one axis or with a shape.
    template <class Host = std::initializer_list<T>, detail::require<detail::holds_alike<const Host &, T>> = 0>
    explicit tensor(const Host &host) : tensor(device(), host) {}

    template <class Host = std::initializer_list<T>, detail::require<detail::holds_alike<const Host &, T>> = 0>
    tensor(const Host &host, const sizes &shape) : tensor(device(), host, shape) {}

    template <class Host = std::initializer_list<T>, detail::require<detail::holds_alike<const Host &, T>> = 0>
    tensor(const device &on, const Host &host) : tensor(on, host, std::size(host)) {}

    template <class Host = std::initializer_list<T>, detail::require<detail::holds_alike<const Host &, T>> = 0>
    tensor(const device &on, const Host &host, const sizes &shape)
        : tensor(detail::make<T>(emc_tensor_create, on.handle(), dtype_of<T>, shape.data(), shape.size(),
                                 std::data(host), std::size(host) * sizeof(T))) {}

    /// Shares a buffer's memory, and keeps it alive.
    template <class U, detail::require<dtype_of<U> == dtype_of<T>> = 0>
    explicit tensor(const range<U> &part) : tensor(share(part, part.size(), nullptr, 0)) {}

    /// Shares one member of each struct: `tensor(bodies, &Body::mass)`. A member that is an array adds an axis.
    template <class Struct, class Member, detail::require<dtype_of<detail::number_in<Member>> == dtype_of<T>> = 0>
    tensor(const range<Struct> &part, Member Struct::*member) {
        const Struct sample{};
        const auto offset = reinterpret_cast<const char *>(&(sample.*member)) - reinterpret_cast<const char *>(&sample);
        const std::intptr_t strides[] = {sizeof(Struct), sizeof(T)};
        std::vector<std::size_t> shape{part.size()};
        if (dtype_of<Member> != dtype_of<T>) shape.push_back(sizeof(Member) / sizeof(T));
        *this = share(part, shape, strides, static_cast<std::uint64_t>(offset));
    }

    /// Takes over a handle of the C API. If its type is not `T`, this destroys it and throws.
    explicit tensor(emc_tensor handle) : handle_(handle) {
        if (const emc_dtype given = info().dtype; given != dtype_of<T>) {
            throw error(EMC_STATUS_LAYOUT, std::string("the tensor holds ") + detail::facts(given).name + ", not " +
                                               detail::facts(dtype_of<T>).name + "; convert it with emc_tensor_astype");
        }
    }

    tensor(tensor &&) noexcept = default;
    tensor(const tensor &) = delete;  // Use x.copy() for new elements, or x() for a view of the same ones.
    tensor &operator=(tensor &&) & noexcept = default;
    tensor &operator=(const tensor &) & = delete;  // Use `y.at() = x` to write elements, or `y = x.copy()`.

    template <class A>
    void operator=(A &&) && = delete;  // To write elements, use `x.at(index) = value`.

    /// Elements to write to, with an index as for reading: `x.at(x < 0) = 0`, `x.at(bins) += 1`, `x.at() = y`.
    template <class... Items>
    selection<T, sizeof...(Items)> at(const Items &...items) {
        return selection<T, sizeof...(Items)>(handle(), items...);
    }

    std::size_t ndim() const { return info().ndim; }
    std::size_t size() const { return info().size; }
    bool is_contiguous() const { return info().contiguous; }

    std::vector<std::size_t> shape() const {
        const emc_tensor_info own = info();
        return std::vector<std::size_t>(own.shape, own.shape + own.ndim);
    }

    std::size_t shape(std::intptr_t axis) const {
        const emc_tensor_info own = info();
        const std::uintptr_t at = static_cast<std::uintptr_t>(axis) + (axis < 0 ? own.ndim : 0);
        if (at < own.ndim) return own.shape[at];
        throw error(EMC_STATUS_OUT_OF_RANGE,
                    "axis " + std::to_string(axis) + " is out of bounds for " + std::to_string(own.ndim) + " axes");
    }

    /// The steps along the axes, in elements.
    std::vector<std::ptrdiff_t> strides() const {
        const emc_tensor_info own = info();
        return std::vector<std::ptrdiff_t>(own.strides, own.strides + own.ndim);
    }

    template <class U>
    bool shares_memory(const tensor<U> &other) const {
        bool shares = false;
        check(emc_tensor_shares_memory(handle(), other.handle(), &shares));
        return shares;
    }

    /// Waits for the elements, and copies them in C order to a container of exactly size().
    template <class Host, detail::require<detail::fills<Host, T>> = 0>
    void read(Host &&host) const {
        check(emc_tensor_read(handle(), std::data(host), std::size(host) * sizeof(T)));
    }

    std::vector<T> to_vector() const {
        if constexpr (std::is_same_v<T, bool>) {
            const std::vector<std::uint8_t> bytes = view<std::uint8_t>().to_vector();
            return std::vector<bool>(bytes.begin(), bytes.end());
        } else {
            std::vector<T> host(size());
            read(host);
            return host;
        }
    }

    /// Waits for its only element.
    T item() const {
        if (const std::size_t count = size(); count != 1) {
            throw error(EMC_STATUS_INVALID_ARGUMENT, "item() needs one element, not " + std::to_string(count));
        }
        T value{};
        read(span<T>(&value, 1));
        return value;
    }

    /// A buffer that shares its memory, which must be contiguous.
    buffer<T> to_buffer() const {
        emc_buffer shared{};
        check(emc_tensor_to_buffer(handle(), &shared));
        return buffer<T>(shared);
    }

// Defines a method that returns an expression of `self`. On a temporary it frees the handle, as detail::release does.
#define EMC_METHOD(head, name, parameters, ...) \
    head name parameters const & {              \
        const tensor &self = *this;             \
        return __VA_ARGS__;                     \
    }                                           \
    head name parameters && {                   \
        const tensor self = std::move(*this);   \
        return __VA_ARGS__;                     \
    }

    /// NumPy's `x[items]`. Integers, emc::slice, emc::whole, emc::newaxis and emc::ellipsis give a view. Masks, and
    /// tensors or containers of integers, give a copy.
    EMC_METHOD(template <class... Items> tensor, operator(), (Items &&...items),
               self.indexed(std::forward<Items>(items)...))
    EMC_METHOD(template <class Item> tensor, operator[], (Item &&item), self.indexed(std::forward<Item>(item)))

    EMC_METHOD(tensor, copy, (), detail::make<T>(emc_tensor_copy, self))
    EMC_METHOD(template <class U> tensor<U>, astype, (), detail::make<U>(emc_tensor_astype, self, dtype_of<U>))

    /// One size may be -1 for what is left. The result is a view where the strides allow that, and otherwise a copy.
    EMC_METHOD(tensor, reshape, (const detail::integers<std::intptr_t> &shape),
               detail::make<T>(emc_tensor_reshape, self, shape.data(), shape.size()))

    // Views, as in NumPy. With no order, transpose() reverses the axes.
    EMC_METHOD(tensor, transpose, (const axes &order = {}), self.permuted(order.data() ? order : self.reversed_axes()))
    EMC_METHOD(tensor, moveaxis, (std::intptr_t source, std::intptr_t destination),
               detail::make<T>(emc_tensor_move_axis, self, source, destination))
    EMC_METHOD(tensor, broadcast_to, (const sizes &shape),
               detail::make<T>(emc_tensor_broadcast_to, self, shape.data(), shape.size()))
    EMC_METHOD(tensor, diagonal, (std::intptr_t offset = 0, std::intptr_t axis1 = 0, std::intptr_t axis2 = 1),
               detail::make<T>(emc_tensor_diagonal, self, offset, axis1, axis2))
    EMC_METHOD(template <class U> tensor<U>, view, (), detail::make<U>(emc_tensor_view, self, dtype_of<U>))
    EMC_METHOD(tensor<detail::real_of<T>>, real, (), detail::make<detail::real_of<T>>(emc_tensor_real, self))
    EMC_METHOD(tensor<detail::real_of<T>>, imag, (), detail::make<detail::real_of<T>>(emc_tensor_imag, self))

    /// A view of every run of `length` elements along an axis. A new last axis goes along each run.
    EMC_METHOD(tensor, windows, (std::size_t length, std::intptr_t axis = -1),
               detail::make<T>(emc_tensor_windows, self, axis, length))

#define EMC_REDUCTION(head, name, Result, reduction, computed_as)                            \
    EMC_METHOD(head tensor<Result>, name, (const axes &along = {}, dims kept = dims::drop), \
               self.template reduce<Result>(EMC_REDUCTION_##reduction, along, kept, computed_as))

    // Reductions, over all axes unless some are given. `sum<U>()` and its like compute in `U`. Integers wrap.
    EMC_REDUCTION(template <class U = detail::total_of<T>>, sum, U, SUM, dtype_of<U>)
    EMC_REDUCTION(template <class U = detail::total_of<T>>, prod, U, PRODUCT, dtype_of<U>)
    EMC_REDUCTION(template <class U = detail::float_of<T>>, mean, U, MEAN, dtype_of<U>)
    EMC_REDUCTION(, min, T, MIN, {})
    EMC_REDUCTION(, max, T, MAX, {})
    EMC_REDUCTION(, any, bool, ANY, {})
    EMC_REDUCTION(, all, bool, ALL, {})
    EMC_REDUCTION(, argmin, std::uint32_t, ARG_MIN, {})
    EMC_REDUCTION(, argmax, std::uint32_t, ARG_MAX, {})

    /// The type of a variance or a norm.
    using magnitude_type = detail::real_of<detail::float_of<T>>;

    // `correction` is taken from the count before it divides: 1 for a sample.
    EMC_METHOD(tensor<magnitude_type>, var, (const axes &along = {}, dims kept = dims::drop, double correction = 0),
               self.template reduce<magnitude_type>(EMC_REDUCTION_VAR, along, kept, {}, correction))
    EMC_METHOD(tensor<magnitude_type>, stddev, (const axes &along = {}, dims kept = dims::drop, double correction = 0),
               detail::apply<magnitude_type>(EMC_OP_SQRT, self.var(along, kept, correction)))
#undef EMC_REDUCTION
#undef EMC_METHOD

    /// A kernel sees the elements in C order, whatever the strides, and may write to them.
    void bind_to(emc_arg &raw) const noexcept { raw.buffer = emc_tensor_as_argument(handle()); }

    emc_tensor handle() const noexcept { return handle_.get(); }

private:
    friend tensor detail::adopt<T>(detail::tensor_owner);

    explicit tensor(detail::tensor_owner made) noexcept : handle_(std::move(made)) {}

    emc_tensor_info info() const { return detail::info_of(handle()); }

    template <class U>
    static tensor share(const range<U> &part, const sizes &shape, const std::intptr_t *strides, std::uint64_t offset) {
        return detail::make<T>(emc_tensor_from_buffer, part.handle(), dtype_of<T>, shape.data(), shape.size(), strides,
                               part.offset_bytes() + (part.empty() ? 0 : offset));
    }

    template <class... Items>
    tensor indexed(Items &&...items) const {
        tensor result = selection<T, sizeof...(Items)>(handle(), items...).read();
        (detail::release(std::forward<Items>(items)), ...);
        return result;
    }

    axes reversed_axes() const {
        std::vector<int> order(ndim());
        std::iota(order.rbegin(), order.rend(), 0);
        return order;
    }

    tensor permuted(const axes &order) const {
        return detail::make<T>(emc_tensor_permute, *this, order.data(), order.size());
    }

    template <class U>
    tensor<U> reduce(emc_reduction how, const axes &along, dims kept, emc_dtype type, double correction = 0) const {
        const emc_reduce_desc desc{sizeof desc, along.data(), along.size(), kept == dims::keep, type, correction};
        return detail::make<U>(emc_tensor_reduce, *this, how, &desc);
    }

    detail::tensor_owner handle_;
};

template <class Host, detail::require<detail::is_container<const Host &>> = 0>
tensor(const Host &, const sizes & = {}) -> tensor<detail::held_as<detail::element_of<const Host &>>>;
template <class Host, detail::require<detail::is_container<const Host &>> = 0>
tensor(const device &, const Host &, const sizes & = {}) -> tensor<detail::held_as<detail::element_of<const Host &>>>;
template <class U>
tensor(const range<U> &) -> tensor<detail::held_as<U>>;
template <class Struct, class Member>
tensor(const range<Struct> &, Member Struct::*) -> tensor<detail::held_as<detail::number_in<Member>>>;

/// Starts the work that some tensors still need, and does not wait. No result depends on it.
template <class... T>
void evaluate(const tensor<T> &...tensors) {
    const std::array<emc_tensor, sizeof...(T)> raw{tensors.handle()...};
    check(emc_tensor_evaluate(raw.data(), raw.size()));
}

// Other names for the methods min() and max(), for programs in which those are macros.

template <class A, detail::require_tensors<A> = 0>
auto amin(A &&x, const axes &along = {}, dims kept = dims::drop) {
    return std::forward<A>(x).min(along, kept);
}

template <class A, detail::require_tensors<A> = 0>
auto amax(A &&x, const axes &along = {}, dims kept = dims::drop) {
    return std::forward<A>(x).max(along, kept);
}

}  // namespace emc
