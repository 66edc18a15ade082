// The types that C++ gives the results of tensors, against those of the library. No kernel runs.
#include "../c/runner.h"

// The headers must compile under these macros of <windows.h>, and leave them as they were.
#define min(a, b) "min"
#define max(a, b) "max"
#include "support.hpp"
static_assert(sizeof max(1, 2) == 4 && sizeof min(1, 2) == 4);
#undef min
#undef max

using emc::tensor;
using emc::detail::facts;
using emc::detail::rule;
using emc::detail::typed;
using floats = tensor<float>;

template <class Target, class Value, class = void>
constexpr bool adds_to = false;
template <class Target, class Value>
constexpr bool adds_to<Target, Value, std::void_t<decltype(std::declval<Target>() += std::declval<Value>())>> = true;

static_assert(std::is_assignable_v<floats &, floats> && std::is_nothrow_move_constructible_v<floats>);
static_assert(!std::is_assignable_v<floats &, floats &> && !std::is_assignable_v<floats &, float>, "it is ambiguous");
static_assert(!std::is_assignable_v<floats, floats> && !std::is_assignable_v<floats, float>, "it would be lost");
static_assert(adds_to<floats &, float> && !adds_to<floats, float>, "a temporary may be a copy");
static_assert(!std::is_constructible_v<floats, std::vector<double>> && !std::is_constructible_v<floats, tensor<int>>);
static_assert(!std::is_constructible_v<bool, tensor<bool>>, "a comparison has many answers");
static_assert(!std::is_constructible_v<emc::matrices<float>, std::vector<float>, int, int>, "it would dangle");
static_assert(!std::is_constructible_v<emc::generator, emc::device, int>, "it would dangle");
static_assert(std::is_same_v<decltype(tensor(std::vector<long long>())), tensor<std::int64_t>>);

#define GIVES(T, ...) static_assert(std::is_same_v<decltype(__VA_ARGS__), tensor<T>>)
GIVES(float, floats() * 2.0);
GIVES(float, tensor<int>() / 2);
GIVES(double, tensor<std::int64_t>() * 0.5f);
GIVES(double, floats() + tensor<int>());
GIVES(std::uint8_t, 1 + tensor<std::uint8_t>());
GIVES(std::uint32_t, tensor<std::uint8_t>().sum());
GIVES(std::int64_t, tensor<int>().sum<std::int64_t>());
GIVES(int, cumsum(floats() > 0));
GIVES(float, tensor<int>().mean());
GIVES(float, tensor<std::complex<float>>().var());
GIVES(double, abs(tensor<std::complex<double>>()));
GIVES(std::complex<float>, floats() * std::complex<double>());
GIVES(emc::float16, sqrt(tensor<std::int8_t>()));
GIVES(float, irfft(rfft(tensor<int>())));

struct operand {
    typed type;
    emc_operand raw;
};

// A tensor of each type that the device has, and a number of each kind.
static std::vector<operand> operands() {
    std::vector<operand> all;
    const auto add = [&](auto number) {
        all.push_back({{emc::dtype_of<decltype(number)>, false}, emc::detail::operand_of(number)});
    };
    add(true), add(3), add(3u), add(3.5), add(std::complex<float>(1, 2));
    for (int code = EMC_DTYPE_BOOL; code <= EMC_DTYPE_C128; code++) {
        operand one{{static_cast<emc_dtype>(code), true}, {}};
        const std::uintptr_t length = 4;
        const emc_status status = emc_tensor_full({}, one.type.type, &length, 1, &one.raw.number, &one.raw.tensor);
        CHECK(status == EMC_STATUS_OK || facts(one.type.type).size == 8);
        if (status == EMC_STATUS_OK) all.push_back(one);
    }
    return all;
}

// They differ only where the library picks a default of 64 bits for operands that have fewer.
static bool compare(const char *name, emc_status status, emc_tensor made, emc_dtype ours, typed a, typed b) {
    if (status != EMC_STATUS_OK) return false;
    const auto own = facts(ours), theirs = facts(emc::detail::info_of(made).dtype);
    // C++ converts the result to its own type, and so throws on a device that has `i64` but no `f64`.
    emc_tensor converted{};
    const emc_status conversion = emc_tensor_astype(made, ours, &converted);
    if (conversion == EMC_STATUS_OK) OK(emc_tensor_destroy(converted));
    OK(emc_tensor_destroy(made));
    if (conversion == EMC_STATUS_UNSUPPORTED) return true;
    const auto is_wide = [](typed one) { return one.is_tensor && facts(one.type).size == 8; };
    const auto is_exact = [](typed one) { return !one.is_tensor || one.type < EMC_DTYPE_F16; };
    const bool may_narrow = !is_wide(a) && !is_wide(b) && is_exact(a) && is_exact(b) && theirs.size == 8;
    if (own.family != theirs.family || (own.size != theirs.size && !(may_narrow && own.size == 4))) {
        FAIL("%s of %s and %s is %s, not %s", name, facts(a.type).name, facts(b.type).name, theirs.name, own.name);
    }
    return true;
}

static void check_operation(const std::vector<operand> &all, const char *name, emc_op op, rule how, std::size_t arity) {
    int compared = 0;
    for (const operand &a : all) {
        for (const operand &b : all) {
            if (arity == 1 && &a != &b) continue;
            const emc_operand raw[] = {a.raw, b.raw};
            emc_tensor made{};
            const emc_status status = emc_tensor_apply(op, raw, arity, &made);
            compared += compare(name, status, made, emc::detail::result_dtype(how, {a.type, b.type}), a.type, b.type);
        }
    }
    if (compared < 4) FAIL("%s takes only %d of the operands", name, compared);
}

static void elementwise_types_are_the_librarys() {
    const std::vector<operand> all = operands();
#define UNARY(name, op, how) check_operation(all, #name, EMC_OP_##op, rule::how, 1);
#define BINARY(name, op, how) check_operation(all, #name, EMC_OP_##op, rule::how, 2);
    EMC_UNARY_FUNCTIONS(UNARY)
    EMC_BINARY_FUNCTIONS(BINARY)
}

static void every_operation_has_a_function() {
#define ONE(name, op, how) +1
    // The others are where, clip, real and imag.
    const int count = 4 EMC_UNARY_FUNCTIONS(ONE) EMC_BINARY_FUNCTIONS(ONE);
    emc_tensor made{};
    REFUSED(emc_tensor_apply(static_cast<emc_op>(count + 1), nullptr, 0, &made), INVALID_ARGUMENT, "no value");
    EQUAL(count, EMC_OP_LCM);
}

static void tensors_combine_in_the_librarys_type() {
    const std::vector<operand> all = operands();
    for (const operand &a : all) {
        for (const operand &b : all) {
            if (!a.type.is_tensor || !b.type.is_tensor) continue;
            const emc_operand raw[] = {a.raw, b.raw};
            const emc_dtype ours = emc::detail::common({a.type, b.type});
            emc_dtype theirs{};
            const emc_status status = emc_device_get_result_type({}, raw, 2, &theirs);
            CHECK(status == EMC_STATUS_OK ? ours == theirs : facts(ours).size == 8);
        }
    }
}

static void reductions_have_the_librarys_types() {
    using namespace emc::detail;
    for (const auto &[type, raw] : operands()) {
        if (!type.is_tensor) continue;
        const emc_dtype inexact = at_least(kind::floating, type.type);
        const std::pair<emc_reduction, emc_dtype> reductions[] = {{EMC_REDUCTION_SUM, total(type.type)},
                                                                  {EMC_REDUCTION_MEAN, inexact},
                                                                  {EMC_REDUCTION_VAR, real_part(inexact)}};
        for (const auto &[how, ours] : reductions) {
            emc_tensor made{};
            const emc_status status = emc_tensor_reduce(raw.tensor, how, nullptr, &made);
            CHECK(compare("a reduction", status, made, ours, type, type));
        }
    }
}

template <class T>
static void check_dtype(const tensor<T> &made) {
    EQUAL(emc::detail::info_of(made.handle()).dtype, emc::dtype_of<T>);
}

static void a_tensor_always_holds_its_own_type() {
    const auto counts = emc::arange<int>(5);
    check_dtype(counts / 2);
    check_dtype(counts.argmax());
    check_dtype(where(counts > 2, 1, 0));
    check_dtype(norm(counts));
    emc_tensor copy{};
    OK(emc_tensor_copy(counts.handle(), &copy));
    THROWS(LAYOUT, "holds int32, not float32", floats(copy));
    REFUSED(emc_tensor_destroy(copy), INVALID_HANDLE, "");
    OK(emc_tensor_copy(counts.handle(), &copy));
    EQUAL(tensor<int>(copy).size(), 5);
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(elementwise_types_are_the_librarys),   TEST(every_operation_has_a_function),
        TEST(tensors_combine_in_the_librarys_type), TEST(reductions_have_the_librarys_types),
        TEST(a_tensor_always_holds_its_own_type),
    };
    return RUN_TOGETHER(tests);
}
