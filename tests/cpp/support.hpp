// Checks for the C++ tests. Include it first.
#pragma once

#include "../c/runner.h"
#include "../c/wgsl.h"

#include <emcompute.hpp>

using words = std::vector<std::uint32_t>;

// The expression throws emc::error with EMC_STATUS_`wanted`, and `word` in its message.
#define THROWS(wanted, word, ...)                                                                                 \
    try {                                                                                                         \
        (void)(__VA_ARGS__);                                                                                      \
        FAIL("%s did not throw", #__VA_ARGS__);                                                                   \
    } catch (const emc::error &error_) {                                                                          \
        if (error_.status() != EMC_STATUS_##wanted || !strstr(error_.what(), word)) {                             \
            FAIL("%s should throw %s and \"%s\", but threw %d: %s", #__VA_ARGS__, #wanted, word, error_.status(), \
                 error_.what());                                                                                  \
        }                                                                                                         \
    }

// first, first + step, and so on.
inline words ramp(std::size_t count, std::uint32_t first = 0, std::uint32_t step = 1) {
    words values(count);
    for (std::size_t i = 0; i < count; i++) values[i] = first + static_cast<std::uint32_t>(i) * step;
    return values;
}
