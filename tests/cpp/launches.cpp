// Arguments, grids, constants, reflection and sequences.
#include "support.hpp"

static std::uint32_t tally(const emc::grid &grid) {
    std::uint32_t counter = 0;
    emc::kernel(TALLY)(grid, {{"counter", counter}});
    return counter;
}

static void any_contiguous_container_is_an_argument() {
    const emc::kernel add(ADD);
    const std::array<std::uint32_t, 3> left{1, 2, 3};
    std::uint32_t total[3];
    add(3, {{"left", left}, {emc::slot{0, 1}, words{10, 20, 30}}, {"total", total}});
    CHECK(words(total, total + 3) == words{11, 22, 33});
    add(2, {{"left", left}, {"right", left}, {"total", emc::span(total + 1, 2)}});
    CHECK(words(total, total + 3) == words{11, 2, 4});
}

static void numbers_and_structs_are_single_elements() {
    struct {
        std::uint32_t scale, shift;
    } line{2, 5};
    words data = ramp(10);
    emc::kernel(SHIFT)(10, {{"data", data}, {"amount", 7u}});
    emc::kernel("struct Line { scale: u32, shift: u32 } @group(0) @binding(1) var<uniform> line: Line;" DATA MAIN
                "{ data[id.x] = data[id.x] * line.scale + line.shift; }")(10, {{"data", data}, {"line", line}});
    CHECK(data == ramp(10, 19, 2));
}

static void element_sizes_are_checked_unless_they_are_bytes() {
    const emc::kernel shift(SHIFT);
    words data = ramp(4);
    std::vector<std::uint64_t> wide(4);
    THROWS(LAYOUT, "amount", shift(4, {{"data", data}, {"amount", std::uint64_t{1}}}));
    THROWS(LAYOUT, "8 bytes", shift(4, {{"data", wide}, {"amount", 1u}}));
    THROWS(LAYOUT, "8 bytes", shift(4, {{"data", emc::output(wide)}, {"amount", 1u}}));
    THROWS(LAYOUT, "8 bytes", shift(4, {{"data", emc::buffer(wide)}, {"amount", 1u}}));
    std::string bytes = "abcde";
    shift(2, {{"data", bytes}, {"amount", 0x01010101u}});
    CHECK(bytes == "bcdef");
}

static void types_of_number_are_checked() {
    const emc::kernel shift(SHIFT);
    std::vector<float> reals(4);
    const emc::buffer data(ramp(4));
    emc::sequence steps;
    steps.add(shift, 4, {{"data", data}, {"amount", 1u}});
    THROWS(LAYOUT, "f32", shift(4, {{"data", data}, {"amount", 1.0f}}));
    THROWS(LAYOUT, "f32", shift(4, {{"data", emc::output(reals)}, {"amount", 1u}}));
    THROWS(LAYOUT, "f32", shift(4, {{"data", emc::buffer(reals)}, {"amount", 1u}}));
    THROWS(LAYOUT, "f32", steps.set({"amount", 1.0f}));
    CHECK(data.read() == ramp(4));
}

static void a_result_is_never_stored_in_const_or_temporary_memory() {
    const emc::kernel triple(TRIPLE);
    const words constant = ramp(4);
    THROWS(INVALID_ARGUMENT, "read-only", triple(4, {{"data", constant}}));
    THROWS(INVALID_ARGUMENT, "read-only", triple(4, {{"data", ramp(4)}}));
    triple(4, {{"data", emc::input(constant)}});
    CHECK(constant == ramp(4));
}

static void output_and_scratch_start_at_zero() {
    words data = ramp(5, 9);
    emc::kernel(TRIPLE)(4, {{"data", emc::output(data)}});
    CHECK(data == words{1, 1, 1, 1, 0});
    emc::kernel(ADD)(5, {{"left", emc::scratch<std::uint32_t>(5)}, {"right", ramp(5)}, {"total", data}});
    CHECK(data == ramp(5));
}

static void a_list_can_be_made_at_run_time() {
    std::string source = TRIPLE;
    std::vector<words> arrays(20, ramp(3));
    std::vector<emc::arg> args;
    for (std::uint32_t i = 0; i < arrays.size(); i++) {
        const std::string number = std::to_string(i);
        if (i > 0) source += "@group(0) @binding(" + number + ") var<storage> unused" + number + ": array<u32>;";
        args.insert(args.begin(), {emc::slot{0, i}, arrays[i]});
    }
    const emc::kernel triple(source);
    triple(3, args);
    triple.async(3, args).wait();
    CHECK(arrays[0] == ramp(3, 4, 9));
}

struct first_two {
    const emc::buffer<std::uint32_t> &of;
    void bind_to(emc_arg &raw) const { of.slice(0, 2).bind_to(raw); }
};

static void a_type_can_bind_itself() {
    const emc::buffer data(ramp(3));
    emc::kernel(TRIPLE)(3, {{"data", first_two{data}}});
    CHECK(data.read() == words{1, 4, 2});
}

static void grids_count_threads_or_groups() {
    EQUAL(tally(70), 70);
    EQUAL(tally({std::size_t{70}, 3, 2u}), 420);
    EQUAL(tally({70, 0}), 0);
    EQUAL(tally(emc::groups(2, 3)), 384);
    EQUAL(tally(emc::groups(2, 1, 0)), 0);
    const emc::buffer counts(ramp(4));
    EQUAL(tally(emc::indirect(counts.slice(1))), 384);
    THROWS(OUT_OF_RANGE, "-1", tally(-1));
    THROWS(OUT_OF_RANGE, "4294967296", tally({1, 1ull << 32}));
    THROWS(OUT_OF_RANGE, "3 elements", emc::indirect(counts.slice(0, 2)));
}

static void nothing_is_cut_short_or_taken_for_another_type() {
    const char *source = R"(
        @group(0) @binding(0) var<storage, read_write> points: array<vec2f>;
        @compute @workgroup_size(1) fn main() { points[0] += 1.0; })";
    const emc::kernel shift(source);
    std::vector<std::array<int, 2>> integers{{1, 2}};
    THROWS(LAYOUT, "i32", shift(1, {{"points", integers}}));
    std::vector<std::array<float, 2>> floats{{1, 2}};
    shift(1, {{"points", floats}});
    CHECK(floats[0] == std::array<float, 2>{2, 3});

    THROWS(INVALID_ARGUMENT, "NUL", emc::kernel(source, {}, std::string("main\0b", 6)));
    constexpr std::int64_t exact = std::int64_t{1} << 53;
    CHECK(emc::constant("N", -exact).value == -0x1p53 && emc::constant("N", std::size_t{7}).value == 7);
    THROWS(INVALID_ARGUMENT, "9007199254740993", emc::constant("N", std::uint64_t{exact + 1}));
    THROWS(INVALID_ARGUMENT, "-9007199254740993", emc::constant("N", -exact - 1));
}

static void constants_and_reflection() {
    const emc::kernel kernel(
        "struct Item { age: u32, at: vec2f } override WIDTH: u32; override ON = false;"
        "@group(0) @binding(3) var<storage, read_write> item: Item;"
        "@compute @workgroup_size(WIDTH, 2) fn mark() { item.age = u32(ON); }"
        "@compute @workgroup_size(1) fn other() {}",
        {{"WIDTH", std::size_t{4}}, {"ON", true}}, "mark");
    CHECK(kernel.entry_point() == "mark" && kernel.workgroup_size() == std::array<std::uint32_t, 3>{4, 2, 1});
    const emc_binding_info binding = kernel.bindings().at(0);
    const emc_member_info at = kernel.members(binding.type_index).at(1);
    CHECK(binding.binding == 3 && at.name == std::string("at") && at.offset == 8);
    CHECK(kernel.type(at.type_index).count == 2 && kernel.members(at.type_index).empty());
    struct {
        std::uint32_t age, padding;
        float at[2];
    } item{};
    kernel(1, {{"item", item}});
    EQUAL(item.age, 1);
}

static void bad_source_throws() {
    THROWS(SHADER, ":1:", emc::kernel("fn ("));
    THROWS(SHADER, "NUL", emc::kernel(std::string(TRIPLE) + '\0' + "more"));
}

static void a_sequence_replays_with_new_parameters() {
    emc::buffer data(ramp(6));
    emc::buffer<std::uint32_t> tail(2);
    emc::sequence steps;
    steps.add(emc::kernel(SHIFT), 6, {{"data", data}, {"amount", 1u}});
    EQUAL(steps.add_copy(tail, data.slice(4)), 1);
    const std::size_t last = steps.add(emc::kernel(SHIFT), 6, {{"data", data}, {"amount", 10u}});
    steps.run(3);
    steps.set(last, {"amount", 100u});
    steps.run();
    steps.set({"amount", 1000u});
    steps.run();
    CHECK(data.read() == ramp(6, 2134) && tail.read() == ramp(2, 1138));
    THROWS(OUT_OF_RANGE, "6 elements", steps.add_copy(tail, data));
    THROWS(OUT_OF_RANGE, "step", steps.set(SIZE_MAX, {"amount", 0u}));
}

static void a_sequence_records_fills_and_chains() {
    emc::buffer data(ramp(6));
    emc::buffer<std::uint32_t> tail(2);
    emc::sequence steps;
    THROWS(INVALID_ARGUMENT, "recording", steps.record([&] {
        data.fill(1);
        data.read();
    }));
    EQUAL(steps.record([&] { data.copy_from(emc::chain(data).map("x + 10u").to_buffer()); }), 0);
    EQUAL(steps.add_fill(tail, 7), 1);
    steps.run(3);
    CHECK(data.read() == ramp(6, 30) && tail.read() == words{7, 7});
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(any_contiguous_container_is_an_argument),
        TEST(numbers_and_structs_are_single_elements),
        TEST(element_sizes_are_checked_unless_they_are_bytes),
        TEST(types_of_number_are_checked),
        TEST(a_result_is_never_stored_in_const_or_temporary_memory),
        TEST(output_and_scratch_start_at_zero),
        TEST(a_list_can_be_made_at_run_time),
        TEST(a_type_can_bind_itself),
        TEST(grids_count_threads_or_groups),
        TEST(nothing_is_cut_short_or_taken_for_another_type),
        TEST(constants_and_reflection),
        TEST(bad_source_throws),
        TEST(a_sequence_replays_with_new_parameters),
        TEST(a_sequence_records_fills_and_chains),
    };
    return RUN_TOGETHER(tests);
}
