# A user's project. It finds an installed emcompute, or fetches one if GIT_URL is set.
cmake_minimum_required(VERSION 3.16...3.31)
project(consumer C CXX)

if(GIT_URL)
  include(FetchContent)
  FetchContent_Declare(emcompute GIT_REPOSITORY "${GIT_URL}" GIT_TAG main)
  FetchContent_MakeAvailable(emcompute)
  if(TARGET example_vector_add OR EMCOMPUTE_BUILD_TESTS)
    message(FATAL_ERROR "emcompute builds its examples or tests as a subproject.")
  endif()
else()
  find_package(emcompute 7 REQUIRED)
endif()

set(program ../../c_examples/vector_add.c)
add_executable(shared ${program})
target_link_libraries(shared PRIVATE emcompute::emcompute)
add_executable(static ${program})
target_link_libraries(static PRIVATE emcompute::static)

file(GENERATE OUTPUT cpp_header.cpp CONTENT "#include <emcompute.hpp>\nint main() { return !*emc_version(); }\n")
add_executable(cpp_header "${PROJECT_BINARY_DIR}/cpp_header.cpp")
target_compile_features(cpp_header PRIVATE cxx_std_17)
target_link_libraries(cpp_header PRIVATE emcompute::emcompute)

# The test edits a kernel, so it works on a copy.
file(COPY embedding/kernels DESTINATION "${PROJECT_BINARY_DIR}/the copy")
add_executable(embedding embedding/main.c)
target_link_libraries(embedding PRIVATE emcompute::emcompute)
emcompute_embed(embedding STRUCTS "${PROJECT_BINARY_DIR}/the copy/kernels/momentum.wgsl" embedding/kernels/parts/particle.wgsl)
