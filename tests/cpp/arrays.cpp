// Arrays, regions and samplers.
#include "support.hpp"

#include <array>
#include <cmath>

static const emc::format WORD{EMC_CHANNEL_U32};

static_assert(!std::is_constructible_v<emc::call_arg, const char *, emc::region &>, "only whole arrays bind");
static_assert(!std::is_constructible_v<emc::arg, const char *, emc::sampler>, "a stored argument takes no temporary");

static void regions_nest_and_copy() {
    emc::array image(EMC_ARRAY_SHAPE_IMAGE, {4, 3}, WORD);
    CHECK(image.width() == 4 && image.height() == 3 && image.size() == 12 && image.info().channels == 1);
    image.write(ramp(12));
    const emc::region lower = image.slice({0, 1}, {4, 2});
    lower.slice({1, 1}, {2}).fill(50u);
    image.slice({}, {4, 2}).copy_from(lower);
    CHECK(image.read<std::uint32_t>() == words{4, 5, 6, 7, 8, 50, 50, 11, 8, 50, 50, 11});
    words pitched(5, 99);
    image.slice({}, {2, 2}).read(pitched, 12);
    CHECK(pitched == words{4, 5, 99, 8, 50});
    THROWS(OUT_OF_RANGE, "4 by 2 by 1", lower.slice({0, 1}, {4, 2}));
}

static void buffers_and_events() {
    emc::array volume(EMC_ARRAY_SHAPE_VOLUME, {3, 5, 7}, WORD);
    const emc::buffer data(ramp(110));
    volume.copy_from(data.slice(5));
    volume.copy_to(data.slice(0, 105));
    words host = data.slice(0, 105).read();
    CHECK(host == ramp(105, 5));
    const words doubled = ramp(105, 0, 2);
    const emc::event written = volume.write_async(doubled);
    volume.read_async(host).wait();
    CHECK(host == doubled);
}

static void a_kernel_samples_three_channels_as_four() {
    emc::array table(EMC_ARRAY_SHAPE_IMAGE, {2}, {EMC_CHANNEL_U8, 3, true});
    table.write(std::vector<std::array<std::uint8_t, 3>>{{0, 0, 255}, {255, 0, 255}});
    const emc::kernel look_up(R"(
        @group(0) @binding(0) var table: texture_2d<f32>;
        @group(0) @binding(1) var how: sampler;
        @group(0) @binding(2) var<storage, read_write> seen: vec4f;
        @compute @workgroup_size(1) fn main() { seen = textureSampleLevel(table, how, vec2(1.375, 0.5), 0); })");
    std::array<float, 4> seen{};
    look_up(1, {{"table", table}, {"how", emc::sampler::nearest()}, {"seen", seen}});
    CHECK(seen == std::array<float, 4>{1, 0, 1, 1});
    look_up(1, {{"table", table}, {"how", emc::sampler::linear(EMC_ADDRESS_REPEAT)}, {"seen", seen}});
    CHECK(std::fabs(seen[0] - 0.25f) < 0.01f);
}

static void misuse_throws() {
    emc::array floats(EMC_ARRAY_SHAPE_CUBE, {2, 2}, {EMC_CHANNEL_F32});
    THROWS(LAYOUT, "float", floats.fill(1));
    emc::array pairs(EMC_ARRAY_SHAPE_IMAGE, {2}, {EMC_CHANNEL_F32, 2});
    THROWS(LAYOUT, "float", pairs.fill(std::array<int, 2>{1, 2}));
    pairs.fill(std::array<float, 2>{1, 2});
    CHECK(pairs.read<float>() == std::vector<float>{1, 2, 1, 2});
    THROWS(LAYOUT, "96", floats.write(std::vector<float>(23)));
    THROWS(INVALID_ARGUMENT, "square", emc::array(EMC_ARRAY_SHAPE_CUBE, {2, 3}, WORD));
    emc::region face = floats.slice({0, 0, 5}, {2, 2});
    emc::array moved = std::move(floats);
    face.fill(1.0f);
    THROWS(INVALID_HANDLE, "array", floats.fill(1.0f));
    moved = emc::array();
    THROWS(INVALID_HANDLE, "array", face.fill(1.0f));
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(regions_nest_and_copy),
        TEST(buffers_and_events),
        TEST(a_kernel_samples_three_channels_as_four),
        TEST(misuse_throws),
    };
    return RUN_TOGETHER(tests);
}
