// Kernels from SPIR-V, which glslangValidator compiles.
#include "support.hpp"

#include <filesystem>
#include <fstream>
#include <iterator>

static const char *const ADDS = R"(#version 450
    layout(constant_id = 0) const uint BY = 1;
    layout(binding = 0) buffer X { uint x[]; };
    void main() { x[gl_GlobalInvocationID.x ^ 1] += BY; })";

static void a_module_comes_from_a_file_or_from_memory() {
    const std::string name = "emcompute-" + std::to_string(process_id());
    const std::string stem = (std::filesystem::temp_directory_path() / name).string();
    std::ofstream(stem + ".comp") << ADDS;
    CHECK(std::system(("glslangValidator --quiet -V " + stem + ".comp -o " + stem + ".spv").c_str()) == 0);
    std::ifstream file(stem + ".spv", std::ios::binary);
    const std::string bytes(std::istreambuf_iterator<char>(file), {});
    file.close();
    const emc::spirv module(bytes.data(), bytes.size());

    words x = ramp(4);
    emc::kernel(emc::spirv::file(stem + ".spv"))(4, {{"x", x}});
    emc::kernel(emc::device::open(), module, {{"BY", 10}}, "main")(4, {{"x", x}});
    CHECK(x == ramp(4, 11));
    THROWS(KERNEL_FAULT, "`x`: index 5, length 4", emc::kernel::checked(module)(5, {{"x", x}}));
    THROWS(SHADER, "cut short", emc::kernel(emc::spirv(bytes.data(), bytes.size() - 4)));
    THROWS(SHADER, "glslangValidator", emc::kernel(ADDS));
    for (const char *ending : {".comp", ".spv"}) std::filesystem::remove(stem + ending);
}

int main(int argc, char **argv) {
    const test tests[] = {TEST(a_module_comes_from_a_file_or_from_memory)};
    return RUN_TOGETHER(tests);
}
