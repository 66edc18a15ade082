// The header after <windows.h>, whose macros include min, max, near, far, small, interface, ERROR, IN and OUT.
#include <windows.h>

// MinGW's C++ library turns off the first two, and its headers lack the third.
#ifndef min
#define min(a, b) (((a) < (b)) ? (a) : (b))
#define max(a, b) (((a) > (b)) ? (a) : (b))
#endif
#ifndef small
#define small char
#endif

#include "support.hpp"

static void the_macros_outlast_the_header() { CHECK(min(1, 2) == 1 && max(1, 2) == 2); }

static void extremes_can_still_be_taken() {
    const words x = ramp(5, 3);
    CHECK((emc::chain(x).min)() == 3 && emc::chain(x).reduce(emc::operation::max) == 7);
    const emc::tensor<std::uint32_t> numbers(x);
    CHECK(emc::amin(numbers).item() == 3 && (numbers.max)().item() == 7);
}

int main(int argc, char **argv) {
    const test tests[] = {TEST(the_macros_outlast_the_header), TEST(extremes_can_still_be_taken)};
    return RUN_TOGETHER(tests);
}
