// The types of tensors' elements, and of the results of operations on them.
//
// They follow NumPy's rules, with one exception. A C++ type cannot depend on the device, and many devices have no
// 64-bit types. So where NumPy picks its default integer or float, the result has 32 bits unless an operand has 64.
#pragma once

#include <complex>
#include <initializer_list>
#include <tuple>

#include "../host.hpp"

namespace emc {

#ifdef __FLT16_MAX__
using float16 = _Float16;
#else
/// This compiler has no such type, so the host sees only the bits. Convert with `astype` to read the numbers.
struct float16 {
    std::uint16_t bits;
};
#endif

template <class T>
class tensor;

namespace detail {

/// In the order of `emc_dtype`, which starts at 1.
using element_types =
    std::tuple<bool, std::int8_t, std::uint8_t, std::int16_t, std::uint16_t, std::int32_t, std::uint32_t, std::int64_t,
               std::uint64_t, float16, float, double, std::complex<float>, std::complex<double>>;

template <emc_dtype Type>
using type_of = std::tuple_element_t<Type - 1, element_types>;

enum class kind { boolean, unsigned_integer, signed_integer, floating, complex };

struct dtype_facts {
    const char *name;
    kind family;
    /// The bytes of a number, or of each part of a complex one.
    std::size_t size;
};

inline constexpr dtype_facts all_dtypes[] = {
    {"bool", kind::boolean, 1},
    {"int8", kind::signed_integer, 1},
    {"uint8", kind::unsigned_integer, 1},
    {"int16", kind::signed_integer, 2},
    {"uint16", kind::unsigned_integer, 2},
    {"int32", kind::signed_integer, 4},
    {"uint32", kind::unsigned_integer, 4},
    {"int64", kind::signed_integer, 8},
    {"uint64", kind::unsigned_integer, 8},
    {"float16", kind::floating, 2},
    {"float32", kind::floating, 4},
    {"float64", kind::floating, 8},
    {"complex64", kind::complex, 4},
    {"complex128", kind::complex, 8},
};

constexpr dtype_facts facts(emc_dtype type) { return all_dtypes[type - 1]; }

/// Zero if there is none.
constexpr emc_dtype find_dtype(kind family, std::size_t size) {
    for (std::size_t at = 0; at < std::size(all_dtypes); at++) {
        if (all_dtypes[at].family == family && all_dtypes[at].size == size) return static_cast<emc_dtype>(at + 1);
    }
    return emc_dtype{};
}

template <class T>
constexpr emc_dtype find_dtype() {
    if constexpr (std::is_same_v<T, bool>) return EMC_DTYPE_BOOL;
    else if constexpr (std::is_same_v<T, float16>) return EMC_DTYPE_F16;
    else if constexpr (std::is_same_v<T, std::complex<float>>) return EMC_DTYPE_C64;
    else if constexpr (std::is_same_v<T, std::complex<double>>) return EMC_DTYPE_C128;
    else if constexpr (std::is_same_v<T, float>) return EMC_DTYPE_F32;
    else if constexpr (std::is_same_v<T, double>) return EMC_DTYPE_F64;
    else if constexpr (!std::is_integral_v<T>) return emc_dtype{};
    else return find_dtype(std::is_signed_v<T> ? kind::signed_integer : kind::unsigned_integer, sizeof(T));
}

}  // namespace detail

/// The `emc_dtype` of a C++ type, or zero if tensors cannot hold it.
template <class T>
inline constexpr emc_dtype dtype_of = detail::find_dtype<std::remove_cv_t<T>>();

namespace detail {

template <class A>
struct operand_traits {
    static constexpr bool is_tensor = false;
    using element = A;
};

template <class T>
struct operand_traits<tensor<T>> {
    static constexpr bool is_tensor = true;
    using element = T;
};

// Below, `A` is a tensor or a plain number, or a reference to one.

template <class A>
using value_of = typename operand_traits<bare<A>>::element;

template <class A>
inline constexpr bool is_tensor = operand_traits<bare<A>>::is_tensor;

template <class A>
inline constexpr bool is_number =
    dtype_of<bare<A>> != emc_dtype{} && !(std::is_same_v<bare<A>, float16> && std::is_class_v<float16>);

template <class A>
inline constexpr bool is_operand = is_tensor<A> || is_number<A>;

template <class... A>
using require_tensors = require<(is_tensor<A> && ...)>;

/// Tensors and numbers, with at least one tensor.
template <class... A>
using require_operands = require<(is_operand<A> && ...) && (is_tensor<A> || ...)>;

constexpr bool casts_safely(dtype_facts from, dtype_facts to) {
    if (from.family > to.family) return false;
    if (from.family == kind::boolean) return true;
    if (from.family == to.family || from.family >= kind::floating) return from.size <= to.size;
    return from.size < to.size || (to.family >= kind::floating && to.size == 8);
}

constexpr emc_dtype promote(emc_dtype a, emc_dtype b) {
    std::size_t at = 0;
    while (!casts_safely(facts(a), all_dtypes[at]) || !casts_safely(facts(b), all_dtypes[at])) at++;
    return static_cast<emc_dtype>(at + 1);
}

/// The type itself if it is of that kind or a higher one, and otherwise that kind's default for operands of a size.
constexpr emc_dtype at_least(kind family, emc_dtype type, std::size_t size) {
    return facts(type).family >= family ? type : find_dtype(family, size == 8 ? 8 : 4);
}

constexpr emc_dtype at_least(kind family, emc_dtype type) { return at_least(family, type, facts(type).size); }

constexpr emc_dtype real_part(emc_dtype type) {
    return facts(type).family == kind::complex ? find_dtype(kind::floating, facts(type).size) : type;
}

constexpr emc_dtype total(emc_dtype type) {
    const dtype_facts own = facts(type);
    if (own.family == kind::boolean) return EMC_DTYPE_I32;
    return own.family < kind::floating && own.size < 4 ? find_dtype(own.family, 4) : type;
}

/// How the type of an operation's result follows from the common type of its operands.
enum class rule {
    same,
    /// Bools become `int8_t`.
    numeric,
    /// Integers become the narrowest float that suits them.
    inexact,
    /// Integers become the default float.
    quotient,
    /// The type of its parts.
    part,
    /// The complex type with such parts.
    pair,
    boolean,
};

struct typed {
    emc_dtype type;
    bool is_tensor;
};

/// The bytes in the widest of the tensors that are not of bools, or zero.
constexpr std::size_t widest(std::initializer_list<typed> operands) {
    std::size_t size = 0;
    for (const typed one : operands) {
        if (one.is_tensor && one.type != EMC_DTYPE_BOOL && facts(one.type).size > size) size = facts(one.type).size;
    }
    return size;
}

constexpr emc_dtype common(std::initializer_list<typed> operands) {
    // Promotion is not associative, and NumPy starts from the highest kind.
    emc_dtype type = EMC_DTYPE_BOOL;
    kind numbers = kind::boolean;
    for (const typed one : operands) {
        const kind family = facts(one.type).family;
        if (one.is_tensor && family > facts(type).family) type = one.type;
        if (!one.is_tensor && family > numbers) numbers = family;
    }
    for (const typed one : operands) type = one.is_tensor ? promote(type, one.type) : type;
    if (numbers >= kind::floating) {
        return at_least(numbers, type, facts(type).family < kind::floating ? widest(operands) : facts(type).size);
    }
    return type == EMC_DTYPE_BOOL && numbers != kind::boolean ? EMC_DTYPE_I32 : type;
}

constexpr emc_dtype inexact(std::initializer_list<typed> operands) {
    const emc_dtype type = common(operands);
    if (facts(type).family >= kind::floating) return type;
    const std::size_t size = widest(operands) > 0 ? widest(operands) : facts(type).size;
    return size == 1 ? EMC_DTYPE_F16 : at_least(kind::floating, type, size);
}

constexpr emc_dtype result_dtype(rule how, std::initializer_list<typed> operands) {
    const emc_dtype type = common(operands);
    switch (how) {
    case rule::same: return type;
    case rule::numeric: return type == EMC_DTYPE_BOOL ? EMC_DTYPE_I8 : type;
    case rule::inexact: return inexact(operands);
    case rule::quotient: return at_least(kind::floating, type, widest(operands));
    case rule::part: return real_part(type);
    case rule::pair: return at_least(kind::complex, inexact(operands));
    default: return EMC_DTYPE_BOOL;
    }
}

template <rule How, class... A>
using result_of = type_of<result_dtype(How, {typed{dtype_of<value_of<A>>, is_tensor<A>}...})>;

template <class... A>
using common_of = result_of<rule::same, A...>;

template <class A>
using total_of = type_of<total(dtype_of<value_of<A>>)>;

template <class A>
using float_of = type_of<at_least(kind::floating, dtype_of<value_of<A>>)>;

template <class A>
using complex_of = type_of<at_least(kind::complex, dtype_of<value_of<A>>)>;

template <class A>
using real_of = type_of<real_part(dtype_of<value_of<A>>)>;

/// `Chosen`, unless that is void.
template <class Chosen, class Default>
using or_else = std::conditional_t<std::is_void_v<Chosen>, Default, Chosen>;

}  // namespace detail
}  // namespace emc
