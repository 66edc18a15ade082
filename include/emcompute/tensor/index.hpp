// The items of an index, and writes to what they select.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "calls.hpp"
#include "shape.hpp"

namespace emc {

/// Python's `start:stop:step`, with `{}` for a bound that is left out: `slice(1, -1)`, `slice({}, {}, -1)`.
class slice {
public:
    constexpr slice(std::optional<std::intptr_t> start, std::optional<std::intptr_t> stop, std::intptr_t step = 1)
        : raw{EMC_INDEX_KIND_SLICE,
              start.value_or(step < 0 ? INTPTR_MAX : 0),
              stop.value_or(step < 0 ? INTPTR_MIN : INTPTR_MAX),
              step,
              {},
              nullptr,
              nullptr,
              0} {
        if (step == 0) throw error(EMC_STATUS_INVALID_ARGUMENT, "the step of a slice cannot be zero");
    }

    emc_index raw;
};

/// Python's `:`, `None` and `...` in an index.
inline constexpr emc_index_kind whole = EMC_INDEX_KIND_ALL, newaxis = EMC_INDEX_KIND_NEW_AXIS,
                                ellipsis = EMC_INDEX_KIND_ELLIPSIS;

namespace detail {

/// One item of an index. It does not own a tensor.
class index_item {
public:
    index_item(emc_index_kind plain) { raw_.kind = plain; }
    index_item(const slice &part) : raw_(part.raw) {}

    template <class Integer, require<is_integer<Integer>> = 0>
    index_item(Integer position) : index_item(EMC_INDEX_KIND_AT) {
        raw_.start = exactly<std::intptr_t>(position);
    }

    template <class T, require<std::is_integral_v<T>> = 0>
    index_item(const tensor<T> &positions_or_mask) : index_item(EMC_INDEX_KIND_TENSOR) {
        raw_.tensor = positions_or_mask.handle();
    }

    template <class Host, require<holds_integers<Host>> = 0>
    index_item(const Host &positions) : positions_(positions), count_(positions_.size()) {
        raw_.kind = EMC_INDEX_KIND_INTEGERS;
    }

    /// Whether it makes the result a copy.
    bool is_array() const noexcept {
        return raw_.kind == EMC_INDEX_KIND_TENSOR || raw_.kind == EMC_INDEX_KIND_INTEGERS;
    }

    /// It points into this item.
    emc_index raw() const noexcept {
        emc_index item = raw_;
        item.integers = positions_.data();
        item.shape = &count_;
        item.ndim = 1;
        return item;
    }

private:
    emc_index raw_{};
    integers<std::int64_t> positions_;
    std::uintptr_t count_ = 0;
};

}  // namespace detail

/// What `tensor::at` gives: elements to write to, within the same statement.
template <class T, std::size_t Count>
class [[nodiscard]] selection {
public:
    selection(const selection &) = delete;
    selection &operator=(const selection &) = delete;

    /// The value is broadcast and converted. Where a position is repeated, its last value stays.
    template <class A, detail::require<detail::is_operand<A>> = 0>
    void operator=(A &&value) && {
        const emc_operand operand = detail::operand_of(value);
        check(Count == 0 ? emc_tensor_assign(target_, &operand)
                         : emc_tensor_set(target_, key_.data(), Count, &operand));
        detail::release(std::forward<A>(value));
    }

#define EMC_UPDATE(name, how, op)                                  \
    template <class A, detail::require<detail::is_operand<A>> = 0> \
    void name(A &&value) && {                                      \
        how(EMC_OP_##op, std::forward<A>(value));                  \
    }

    // Every value of a repeated position counts, as in NumPy's `add.at`.
    EMC_UPDATE(operator+=, scatter, ADD)
    EMC_UPDATE(operator-=, scatter, SUBTRACT)
    EMC_UPDATE(maximum, scatter, MAXIMUM)
    EMC_UPDATE(minimum, scatter, MINIMUM)

    // Only the last one does, as in NumPy's `x[index] *= value`.
    EMC_UPDATE(operator*=, update, MULTIPLY)
    EMC_UPDATE(operator/=, update, DIVIDE)
    EMC_UPDATE(operator%=, update, REMAINDER)
    EMC_UPDATE(operator&=, update, BITWISE_AND)
    EMC_UPDATE(operator|=, update, BITWISE_OR)
    EMC_UPDATE(operator^=, update, BITWISE_XOR)
    EMC_UPDATE(operator<<=, update, BITWISE_LEFT_SHIFT)
    EMC_UPDATE(operator>>=, update, BITWISE_RIGHT_SHIFT)
#undef EMC_UPDATE

private:
    friend class tensor<T>;

    template <class... Items>
    explicit selection(emc_tensor target, const Items &...items) : target_(target), items_{{items...}} {
        for (std::size_t at = 0; at != Count; at++) {
            key_[at] = items_[at].raw();
            is_view_ = is_view_ && !items_[at].is_array();
        }
    }

    tensor<T> read() const { return detail::make<T>(emc_tensor_index, target_, key_.data(), Count); }

    template <class A>
    void update(emc_op op, A &&value) {
        const tensor<T> part = read();
        detail::update(part, op, std::forward<A>(value));
        if (!is_view_) std::move(*this) = part;
    }

    template <class A>
    void scatter(emc_op op, A &&value) {
        if (is_view_) return update(op, std::forward<A>(value));
        const emc_operand operand = detail::operand_of(value);
        check(emc_tensor_scatter(target_, key_.data(), Count, op, &operand));
        detail::release(std::forward<A>(value));
    }

    emc_tensor target_;
    std::array<detail::index_item, Count> items_;
    std::array<emc_index, Count> key_{};
    bool is_view_ = true;
};

}  // namespace emc
