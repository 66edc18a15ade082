// The table of typed data that every language runs.
#include "support.hpp"

#include <map>

#include "../c/element_types.h"

template <class T>
static void launch(const emc::kernel &kernel) {
    std::vector<T> data(96 / sizeof(T));
    kernel(0, {{"data", data}});
}

template <class T>
static void launch_in_groups(const emc::kernel &kernel, unsigned count) {
    void (*const launches[])(const emc::kernel &) = {launch<T>, launch<std::array<T, 2>>, launch<std::array<T, 3>>,
                                                     launch<std::array<T[2], 2>>};
    launches[count - 1](kernel);
}

static bool is_taken(const type_case *row) {
    const std::map<std::string, void (*)(const emc::kernel &, unsigned)> launches = {
        {"bytes", launch_in_groups<char>},        {"f32", launch_in_groups<float>},
        {"f64", launch_in_groups<double>},        {"i16", launch_in_groups<std::int16_t>},
        {"u16", launch_in_groups<std::uint16_t>}, {"i32", launch_in_groups<std::int32_t>},
        {"u32", launch_in_groups<std::uint32_t>}, {"i64", launch_in_groups<std::int64_t>},
        {"u64", launch_in_groups<std::uint64_t>},
#ifdef __FLT16_MAX__
        {"f16", launch_in_groups<_Float16>},
#endif
    };
#ifndef __FLT16_MAX__
    // This compiler has no such data to give.
    if (row->number == std::string("f16")) return row->taken == std::string("yes");
#endif
    try {
        launches.at(row->number)(emc::kernel(row->source), row->count);
        return true;
    } catch (const emc::error &error) {
        EQUAL(error.status(), EMC_STATUS_LAYOUT);
        return false;
    }
}

static void typed_data_is_taken_as_the_table_says() { run_type_cases(is_taken); }

int main(int argc, char **argv) {
    const test tests[] = {TEST(typed_data_is_taken_as_the_table_says)};
    return RUN_TOGETHER(tests);
}
