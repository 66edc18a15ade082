cmake_minimum_required(VERSION 3.16...3.31)

file(STRINGS "${CMAKE_CURRENT_SOURCE_DIR}/Cargo.toml" version_line REGEX "^version = " LIMIT_COUNT 1)
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" crate_version "${version_line}")
project(emcompute VERSION "${crate_version}" LANGUAGES C
        DESCRIPTION "Runs WGSL kernels on any GPU over the caller's own memory")

string(COMPARE EQUAL "${CMAKE_SOURCE_DIR}" "${PROJECT_SOURCE_DIR}" is_top_level)
option(EMCOMPUTE_BUILD_EXAMPLES "Build c_examples/" ${is_top_level})
option(EMCOMPUTE_BUILD_TESTS "Build the C and C++ tests" ${is_top_level})
option(EMCOMPUTE_ASAN "Build the examples and tests with AddressSanitizer" OFF)
set(EMCOMPUTE_CARGO_PROFILE dist CACHE STRING "The cargo profile: dist, release or dev")
set(EMCOMPUTE_CARGO_TARGET_DIR "${PROJECT_BINARY_DIR}/cargo" CACHE PATH "Where cargo builds")
set(EMCOMPUTE_CARGO_TARGET "$ENV{CARGO_BUILD_TARGET}" CACHE STRING "The Rust target triple, when cross-compiling")
set(EMCOMPUTE_PREBUILT_LIBRARY "" CACHE FILEPATH "A libemcompute.so to use in place of running cargo")

include(GNUInstallDirs)
include(cmake/library.cmake)
include(cmake/install.cmake)
if(EMCOMPUTE_BUILD_EXAMPLES OR EMCOMPUTE_BUILD_TESTS)
  enable_language(CXX)
  enable_testing()
  include(cmake/programs.cmake)
endif()
