// Tensors in C++: that each function passes its arguments as C expects them.
#include "support.hpp"

#include <algorithm>
#include <numeric>
#include <sstream>

using emc::whole;
using emc::slice;
using emc::tensor;
using ints = std::vector<int>;
using shape = std::vector<std::size_t>;
using complex = std::complex<float>;

// The tensor has these elements.
#define HOLDS(tensor, ...) CHECK(holds(tensor, {__VA_ARGS__}))

template <class T>
static bool is_near(const std::vector<T> &got, const std::vector<T> &wanted) {
    return std::equal(got.begin(), got.end(), wanted.begin(), wanted.end(), [](T a, T b) {
        if constexpr (std::is_integral_v<T>) return a == b;
        else return std::abs(a - b) < 1e-4f;
    });
}

template <class T>
static bool holds(const tensor<T> &got, const std::vector<T> &wanted) {
    return is_near(got.to_vector(), wanted);
}

static tensor<int> matrix() { return tensor<int>({0, 1, 2, 3, 4, 5}, {2, 3}); }

static std::uint64_t launches() {
    emc_kernel_counts counts{};
    OK(emc_device_get_kernel_counts({}, &counts));
    return counts.launched;
}

static void tensors_are_made_from_containers_and_numbers() {
    const emc::device device = emc::device::open();
    const int rows = 3;
    const tensor x(device, ints{1, 2, 3, 4, 5, 6}, {rows, 2u});
    CHECK(x.shape() == shape{3, 2} && x.shape(-1) == 2 && x.ndim() == 2 && x.size() == 6);
    int six[6];
    x.read(six);
    EQUAL(six[5], 6);
    HOLDS(tensor<bool>({true, false}), true, false);
    HOLDS(emc::full<int>(2, -7), -7, -7);
    EQUAL(emc::ones<int>({}).item(), 1);
    HOLDS(emc::arange<int>(7, 0, -3), 7, 4, 1);
    HOLDS(emc::arange<float>(0, 1, 0.4), 0, 0.4f, 0.8f);
    CHECK(emc::arange<int>(-2).to_vector().empty() && emc::zeros<int>(device, {0, 4}).shape() == shape{0, 4});
    HOLDS(tensor<complex>({{1, 2}, {3, 4}}) * complex(0, 1), {-2, 1}, {-4, 3});
#ifdef __FLT16_MAX__
    CHECK((tensor<float>({1.5f}).astype<emc::float16>() * emc::float16(2)).item() == 3);
#endif
}

static void tensors_share_memory_with_buffers() {
    struct body {
        int id, position[2];
    };
    emc::buffer bodies(std::vector<body>{{1, {2, 3}}, {4, {5, 6}}, {7, {8, 9}}});
    tensor positions(bodies.slice(1), &body::position);
    const tensor ids(bodies, &body::id);
    CHECK(positions.shape() == shape{2, 2} && positions.strides() == std::vector<std::ptrdiff_t>{3, 1});
    positions += ids(slice(1, {}), emc::newaxis);
    CHECK(bodies.get(0).position[0] == 2 && bodies.get(1).position[0] == 9 && bodies.get(2).position[1] == 16);
    EQUAL(tensor(bodies.slice(3), &body::position).size(), 0);

    const tensor whole(emc::buffer(ints{1, 2, 3}));
    whole.to_buffer().set(1, 9);
    HOLDS(whole, 1, 9, 3);
}

static void views_are_numpys() {
    const tensor<int> m = matrix();
    HOLDS(m[-1], 3, 4, 5);
    HOLDS(m(emc::ellipsis, slice({}, {}, -2)), 2, 0, 5, 3);
    HOLDS(m.transpose(), 0, 3, 1, 4, 2, 5);
    HOLDS(m.diagonal(1), 1, 5);
    HOLDS(m(0).windows(2), 0, 1, 1, 2);
    const auto cube = m.broadcast_to({4, 2, 3});
    CHECK(cube.transpose({1, 0, 2}).shape() == shape{2, 4, 3} && cube.moveaxis(0, -1).shape() == shape{2, 3, 4});
    CHECK(m.reshape({-1, 2}).shape() == shape{3, 2} && m.view<std::uint8_t>().shape() == shape{2, 12});
    CHECK(m().shares_memory(m) && !m.copy().shares_memory(m) && !m.transpose().is_contiguous());
    const tensor<complex> z({complex(1, 2)});
    CHECK(z.real().item() == 1 && z.imag().item() == 2);
}

static void arrays_and_masks_select_elements() {
    const tensor<int> m = matrix(), picks({2, 0});
    HOLDS(m(whole, picks), 2, 0, 5, 3);
    HOLDS(m(ints{1, 0}, picks), 5, 0);
    HOLDS(m[m > 3], 4, 5);
    HOLDS(take_along_axis(m, picks(whole, emc::newaxis)), 2, 3);
    const auto places = nonzero(m > 3), unravelled = unravel_index(flatnonzero(m > 3), m.shape());
    for (const auto *found : {&places, &unravelled}) {
        HOLDS(found->at(0), 1, 1);
        HOLDS(found->at(1), 1, 2);
    }
}

static void at_writes_and_assignment_rebinds() {
    tensor<int> m = matrix(), row = m(0);
    const tensor<int> before = m + 0, twice({1, 1});
    row += 10;
    row = row * 0;
    HOLDS(m, 10, 11, 12, 3, 4, 5);
    m.at(1) = row;
    m.at(m > 11) = -1;
    m.at(whole, 0) += 2;
    HOLDS(m, 12, 11, -1, 2, 0, 0);
    m.at(1, twice) += tensor<int>({3, 4});
    m.at(0, twice) *= 2;
    m.at(twice, 2).maximum(tensor<int>({8, 6}));
    HOLDS(m, 12, 22, -1, 2, 7, 8);
    m.at() = before;
    put_along_axis(m, twice(whole, emc::newaxis), 9);
    HOLDS(m, 0, 9, 2, 3, 9, 5);
}

static void expressions_match_the_cpu() {
    const std::vector<float> a{-1.5f, 0.25f, 2};
    const tensor x(a);
    std::vector<float> wanted;
    for (float v : a) wanted.push_back((v > 0 && v != 2 ? std::exp(-v) : 1 - v / 4) + std::clamp(v, 0.0f, 1.0f));
    CHECK(holds(where((x > 0) & !(2 == x), exp(-x), 1 - x / 4) + clip(x, 0, 1), wanted));
    const tensor<int> n({-7, 7});
    HOLDS((n % 3 << 4) + floor_divide(n, 2), 32 - 4, 16 + 3);
    HOLDS(n / 2, -3.5f, 3.5f);
}

static void temporaries_are_fused_and_not_stored() {
    const tensor x(std::vector<float>(4096, 2));
    const std::uint64_t before = launches();
    CHECK((sqrt(x * 8).reshape({64, 64})(slice(0, 2)) + 1).astype<int>().sum().item() == 5 * 128);
    EQUAL(launches() - before, 1);

    tensor<float> step = x + 1;
    const emc_tensor handle = step.handle();
    const tensor<float> squared = std::move(step) * step;
    REFUSED(emc_tensor_evaluate(&handle, 1), INVALID_HANDLE, "");
    evaluate(squared, x);
    EQUAL(launches() - before, 2);
    CHECK(squared(0).item() == 9);
}

static void reductions_and_scans_take_axes() {
    const tensor<int> m = matrix();
    HOLDS(m.sum(0), 3, 5, 7);
    HOLDS(m.prod(-1), 0, 60);
    HOLDS(m.mean(1) + m.stddev(1, emc::dims::drop, 1), 2, 5);
    EQUAL((m.max() - amin(m, {0, 1})).item(), 5);
    HOLDS(m.argmax(0) * 10 + m.argmin(0), 10, 10, 10);
    HOLDS((m > 1).any(1) & !(m > 1).all(1), true, false);
    CHECK(m.var(1, emc::keep_dims).shape() == shape{2, 1} && amax(m, ints{}).shape() == m.shape());
    HOLDS(cumsum(m), 0, 1, 3, 6, 10, 15);
    HOLDS(emc::cumprod<float>(m, 0), 0, 1, 2, 0, 4, 10);
}

static void sorts_and_counts_agree_with_the_standard_library() {
    const ints values{3, 1, 3, 0, 2};
    ints sorted = values;
    std::sort(sorted.begin(), sorted.end());
    const tensor x(values);
    CHECK(holds(sort(x), sorted));
    HOLDS(argsort(x, 0, emc::order::descending), 0, 2, 4, 1, 3);
    const auto [highest, places] = top_k(x, 3);
    CHECK(holds(highest, {3, 3, 2}) && holds(places, {0, 2, 4}));
    const auto found = unique_all(x);
    CHECK(holds(unique(x), {0, 1, 2, 3}) && holds(found.values, {0, 1, 2, 3}) && holds(found.indices, {3, 1, 4, 0}));
    CHECK(holds(found.inverse, {3, 1, 3, 0, 2}) && holds(found.counts, {1, 1, 1, 2}));
    HOLDS(searchsorted(tensor(sorted), x, emc::side::right), 5, 2, 5, 1, 3);
    HOLDS(bincount(x, 5), 1, 1, 1, 2, 0);
    HOLDS(bincount(x, x), 0, 1, 2, 6);
    HOLDS(histogram(x, {0, 2, 3}), 2, 3);
    HOLDS(histogram(x, {0, 2, 3}, x), 1, 8);
}

static void tensors_are_joined() {
    const tensor<int> a({1, 2});
    HOLDS(concatenate(0, a, tensor<std::uint8_t>({3})), 1, 2, 3);
    std::vector<tensor<int>> parts;
    parts.push_back(a.copy());
    parts.push_back(-a);
    HOLDS(stack(1, parts), 1, -1, 2, -2);
    HOLDS(roll(matrix(), 2, 1), 1, 2, 0, 4, 5, 3);
    HOLDS(pad(a, {{1, 2}}, EMC_PADDING_CONSTANT, 7), 7, 1, 2, 7, 7);
    HOLDS(tile(a, 2), 1, 2, 1, 2);
    HOLDS(repeat(a, 2, 0), 1, 1, 2, 2);
}

static void a_generator_goes_by_its_seed() {
    emc::generator random(7), again(7);
    const auto first = random.uniform(1000).to_vector();
    CHECK(first == again.uniform(1000).to_vector() && first != random.uniform(1000).to_vector());
    CHECK(std::abs(std::accumulate(first.begin(), first.end(), 0.0) - 500) < 50);
    const auto normal = random.normal(1000).to_vector();
    CHECK(std::abs(std::inner_product(normal.begin(), normal.end(), normal.begin(), 0.0) - 1000) < 200);
    const ints dice = random.integers(1, 7, 1000).to_vector();
    CHECK(*std::min_element(dice.begin(), dice.end()) == 1 && *std::max_element(dice.begin(), dice.end()) == 6);
    const words shuffled = random.permutation(50).to_vector();
    CHECK(shuffled != ramp(50) && std::is_permutation(shuffled.begin(), shuffled.end(), ramp(50).begin()));
}

static void kernels_take_tensors() {
    const emc::kernel triple(TRIPLE);
    const tensor x(ramp(4));
    triple(2, {{emc::slot{0, 0}, x(slice({}, {}, -2))}});
    HOLDS(x, 0, 4, 2, 10);
    THROWS(LAYOUT, "u32", triple(1, {{emc::slot{0, 0}, tensor<float>({1})}}));
}

static void products_match_the_cpu() {
    const std::vector<float> a{1, 2, 3, 4, 5, 6}, gram{14, 32, 32, 77};
    const tensor m(a, {2, 3});
    CHECK(holds(matmul(m, m.transpose()), gram) && holds(einsum("ik,jk", m, m), gram));
    CHECK(holds(tensordot(m, m.transpose(), 1, 0), gram));
    HOLDS(vecdot(m, m), 14, 77);
    HOLDS(norm(m, 1, 0), 5, 7, 9);
    std::vector<float> result(4);
    const emc::matrices rows(a, 2, 3);
    matmul(rows, rows.transpose(), result);
    CHECK(result == gram);
    matmul(emc::matrices(a, 1, 3), rows.transpose(), result);
    CHECK(result == gram);
    THROWS(INVALID_ARGUMENT, "2 x 2", emc::matrices(a, 2, 2));
    THROWS(INVALID_ARGUMENT, "", matmul(rows, rows, result));
}

static void transforms_match_their_definition() {
    const std::vector<float> signal{1, -2, 4, 0.5f, 3, 0};
    std::vector<complex> spectrum(6), half(4);
    for (int k = 0; k < 6; k++) {
        for (int t = 0; t < 6; t++) spectrum[k] += signal[t] * std::polar(1.0f, -std::acos(-1.0f) * float(k * t) / 3);
    }
    const tensor x(signal);
    CHECK(holds(fft(x(slice(0, 5)), 0, 6), spectrum) && holds(irfft(rfft(x)), signal));
    emc::rfft(signal, half, signal.size());
    CHECK(is_near(half, {spectrum.begin(), spectrum.begin() + 4}));
    emc::ifft(spectrum, spectrum, 6, -1, {}, EMC_FFT_NORM_FORWARD);
    CHECK(is_near(spectrum, {6, -12, 24, 3, 18, 0}));
    THROWS(INVALID_ARGUMENT, "2 lengths", fft(x, 0, {4, 4}));
    const tensor<int> a({1, 2, 3}), b({1, 10});
    HOLDS(convolve(a, b), 1, 12, 23, 30);
    HOLDS(correlate(a, b), 21, 32);
}

static void mistakes_throw_and_change_nothing() {
    tensor<int> m = matrix();
    THROWS(INVALID_ARGUMENT, "(2, 3)", m + m.transpose());
    THROWS(INVALID_ARGUMENT, "", tensor(ints{1, 2, 3}, {2, 2}));
    THROWS(INVALID_ARGUMENT, "int32", m /= 2);
    THROWS(INVALID_ARGUMENT, "not 6", m.item());
    THROWS(INVALID_ARGUMENT, "zero", slice(0, 2, 0));
    THROWS(INVALID_ARGUMENT, "steps of 0", emc::arange<int>(0, 3, 0));
    THROWS(INVALID_ARGUMENT, "2 shifts and 1 axes", roll(m, {1, 2}, 0));
    THROWS(OUT_OF_RANGE, "-1", emc::zeros<int>({2, -1}));
    THROWS(OUT_OF_RANGE, "", m(SIZE_MAX));
    THROWS(OUT_OF_RANGE, "", m.at(2) = 0);
    THROWS(OUT_OF_RANGE, "axis -3", m.shape(-3));
    THROWS(INVALID_HANDLE, "", m + tensor<int>());
    HOLDS(m, 0, 1, 2, 3, 4, 5);
}

template <class T>
static std::string printed(const tensor<T> &x) {
    std::ostringstream out;
    out << x;
    return out.str();
}

static void tensors_print_in_brackets() {
    CHECK(printed(matrix().transpose() * 2) == "[[0, 6],\n [2, 8],\n [4, 10]]");
    CHECK(printed(matrix().mean()) == "2.5");
    CHECK(printed((matrix()(1) << 4).astype<std::uint8_t>()) == "[48, 64, 80]");
    CHECK(printed(matrix()(0) > 1) == "[0, 0, 1]");
    CHECK(printed(matrix()(slice(2, {}))) == "[]");
    CHECK(printed(emc::arange<int>(0, 2000).reshape({2, -1})) ==
          "[[0, 1, 2, ..., 997, 998, 999],\n [1000, 1001, 1002, ..., 1997, 1998, 1999]]");
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(tensors_are_made_from_containers_and_numbers),
        TEST(tensors_share_memory_with_buffers),
        TEST(views_are_numpys),
        TEST(arrays_and_masks_select_elements),
        TEST(at_writes_and_assignment_rebinds),
        TEST(expressions_match_the_cpu),
        TEST(temporaries_are_fused_and_not_stored),
        TEST(reductions_and_scans_take_axes),
        TEST(sorts_and_counts_agree_with_the_standard_library),
        TEST(tensors_are_joined),
        TEST(a_generator_goes_by_its_seed),
        TEST(kernels_take_tensors),
        TEST(products_match_the_cpu),
        TEST(transforms_match_their_definition),
        TEST(tensors_print_in_brackets),
        TEST(mistakes_throw_and_change_nothing),
    };
    return RUN_TOGETHER(tests);
}
