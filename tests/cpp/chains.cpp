// Chains in C++, against the standard library's algorithms.
#include "support.hpp"

#include <algorithm>
#include <numeric>

static_assert(!std::is_constructible_v<emc::chain_input<float>, std::vector<float>>, "it would dangle");
static_assert(!std::is_constructible_v<emc::chain_input<float>, emc::buffer<float>>, "it would dangle");
static_assert(!std::is_constructible_v<emc::chain_input<float>, emc::tensor<float>>, "it would dangle");
static_assert(!std::is_constructible_v<emc::chain_input<float>, emc::tensor<int> &>, "the types differ");
static_assert(!std::is_constructible_v<emc::chain_input<float>, std::vector<int> &>, "the types differ");

static void steps_take_containers_ranges_and_scalars() {
    const std::vector<float> x{1, -2, 3};
    const emc::buffer y(std::array<float, 4>{0, 10, 1, 30});
    const auto base = emc::chain(x).array("y", y.slice(1)).scalar("v", 2.0f, 0.0f).map("v.x * x + y");
    const auto positive = base.filter("x > v.y");
    CHECK(base.to_vector() == std::vector<float>{12, -3, 36});
    CHECK(positive.to_buffer().read() == std::vector<float>{12, 36});
    CHECK(positive.sum() == 48 && positive.count() == 2);
    const auto twice = positive.helpers("fn twice(n: i32) -> i32 { return 2 * n; }").map<int>("twice(i32(x))");
    int two[2];
    EQUAL(twice.write(two), 2);
    CHECK(two[0] == 24 && two[1] == 72);
}

static void endings_agree_with_the_standard_library() {
    const words x = ramp(5001, 7, 2654435761u);
    const emc::device device = emc::device::open();
    const emc::buffer resident(device, x);
    const emc::chain chain(resident);
    words expected(x.size());
    std::exclusive_scan(x.begin(), x.end(), expected.begin(), 9u, std::bit_xor<>());
    CHECK(chain.exclusive_scan("a ^ b", 9).to_vector() == expected);
    EQUAL(chain.sum<std::uint64_t>(), std::accumulate(x.begin(), x.end(), std::uint64_t{0}));
    EQUAL(chain.map<int>("-2000000000").sum<std::int64_t>(), -2000000000ll * 5001);
    EQUAL(chain.max(), *std::max_element(x.begin(), x.end()));
    EQUAL(chain.reduction(emc::operation::sum).to_buffer().get(0), std::accumulate(x.begin(), x.end(), 0u));
    CHECK(emc::chain(emc::indices{4}).on(device).scan().to_vector() == words{0, 1, 3, 6});

    const auto [keys, order] = chain.argsort().to_vectors();
    expected = x;
    std::sort(expected.begin(), expected.end());
    CHECK(keys == expected && chain.sort().to_vector() == expected);
    for (std::size_t i = 0; i < x.size(); i++) EQUAL(x[order[i]], keys[i]);
    const auto [sorted, values] = chain.array("y", x).sort_values<std::uint32_t>("y").to_buffers();
    CHECK(sorted.read() == expected && values.read() == expected);
}

static void narrow_types_tables_and_existing_buffers() {
    const std::vector<std::uint8_t> pixels{3, 0, 250, 1, 2};
    const std::vector<float> table{0.5f, 1.5f, 2.5f};
    const emc::chain bytes(pixels);
    CHECK(bytes.map("x + 10u").to_vector() == std::vector<std::uint8_t>{13, 10, 4, 11, 12});
    CHECK(bytes.map<bool>("x > 1u").to_vector() == std::vector<bool>{true, false, true, false, true});
    CHECK(bytes.sum() == 256 && bytes.max() == 250 && bytes.map<bool>("x > 1u").sum() == 3);
    emc::buffer<float> values(5);
    EQUAL(bytes.table("t", table).map<float>("t[x % 3u]").write(values), 5);
    const emc::buffer<float> top = emc::chain(values).reduction(emc::operation::max).to_buffer();
    emc::chain(values).scalar_from("top", top).map("top - x").write(values);
    CHECK(values.read() == std::vector<float>{2, 2, 1, 1, 0});
    const emc::tensor<std::uint8_t> sorted = bytes.sort().to_tensor();
    emc::chain(sorted).map("x / 2u").write(sorted(emc::slice({}, {}, -1)));
    CHECK(sorted.to_vector() == std::vector<std::uint8_t>{125, 1, 1, 0, 0});
    const auto highest = sorted.max();
    const auto gaps = emc::chain(sorted).scalar_from("top", highest).map<int>("i32(x) - i32(top)").to_tensor();
    EQUAL(gaps.sum().item(), 127 - 5 * 125);
}

static void vectors_and_structs_are_reduced() {
    struct best {
        float value;
        std::uint32_t index;
    };
    const std::vector<float> x{1, -2, 3, -2};
    CHECK(emc::chain(x).map<std::array<float, 2>>("vec2(x, x * x)").sum() == std::array<float, 2>{0, 18});
    const auto pairs = emc::chain(x).helpers("struct Best { value: f32, index: u32 }\n"
                                             "fn lower(a: Best, b: Best) -> Best { if b.value < a.value { return b; } return a; }");
    const best lowest = pairs.map<best>("Best(x, i)").reduce("lower(a, b)", best{0, 9});
    CHECK(lowest.value == -2 && lowest.index == 1);
}

static void a_filter_takes_memory_only_for_what_it_keeps() {
    const auto few = emc::chain(emc::indices{1 << 25}).filter("x < 3u");
    std::uint32_t kept[3];
    EQUAL(few.write(kept), 3);
    const std::size_t before = peak_resident_bytes();
    CHECK(few.to_vector() == ramp(3));
    CHECK(peak_resident_bytes() - before < 96 << 20);
}

static void a_chain_keeps_its_steps_when_moved_from() {
    auto doubled = emc::chain(emc::indices{4}).map("2u * x");
    const auto moved = std::move(doubled);
    CHECK(moved.sum() == 12 && doubled.sum() == 12);
    const auto [keys, order] = moved.filter("x > 2u").argsort().to_vectors();
    CHECK(keys == words{4, 6} && order == words{2, 3});
}

static void mistakes_throw() {
    const words x = ramp(3), nothing;
    THROWS(LAYOUT, "gives f32", emc::chain(x).map("f32(x)").sum());
    THROWS(SHADER, "step 1 (filter):1:5", emc::chain(x).filter("x > y").count());
    THROWS(INVALID_ARGUMENT, "NUL", emc::chain(x).map(std::string("x\0 + 1u", 7)));
    THROWS(OUT_OF_RANGE, "no elements", emc::chain(nothing).min());
    CHECK(emc::chain(nothing).sort().to_vector().empty());
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(steps_take_containers_ranges_and_scalars),
        TEST(endings_agree_with_the_standard_library),
        TEST(narrow_types_tables_and_existing_buffers),
        TEST(vectors_and_structs_are_reduced),
        TEST(a_filter_takes_memory_only_for_what_it_keeps),
        TEST(a_chain_keeps_its_steps_when_moved_from),
        TEST(mistakes_throw),
    };
    return RUN_TOGETHER(tests);
}
