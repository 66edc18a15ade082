// Includes, and the headers that emcompute_embed() writes.
#include "support.hpp"

#include "layouts.wgsl.h"
#include "particle.wgsl.h"

static void a_file_is_read_with_what_it_includes() {
    const emc::kernel momentum(emc::expand_file("tests/consumers/embedding/kernels/momentum.wgsl"));
    std::vector<float> result(1);
    momentum(1, {{"particle", Particle{3, {5, 7, 11}}}, {"result", result}});
    CHECK(result[0] == 42);
    THROWS(INVALID_ARGUMENT, "absent.wgsl", emc::expand_file("absent.wgsl"));
}

static void named_sources_keep_their_names() {
    const auto with_step = [](const char *step) {
        return emc::expand_source("#include \"step.wgsl\"", {{"step.wgsl", step}}, "helpers.wgsl");
    };
    const words x = ramp(3);
    CHECK(emc::chain(x).helpers(with_step("const STEP = 5u;")).map("x + STEP").to_vector() == ramp(3, 5));
    THROWS(SHADER, "step.wgsl:1:14:", emc::kernel(with_step("const STEP = five;")));
    THROWS(SHADER, "helpers.wgsl:1:1:", emc::expand_source("#include \"step.wgsl\"", {}, "helpers.wgsl"));
}

int main(int argc, char **argv) {
    const test tests[] = {
        TEST(a_file_is_read_with_what_it_includes),
        TEST(named_sources_keep_their_names),
    };
    return RUN_TOGETHER(tests);
}
