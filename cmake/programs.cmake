# The examples and tests: each source file is one program and one CTest test.
#
#   c_examples/NAME.c, .cpp   examples/NAME    tests example_NAME and example_NAME_checked
#   tests/c/NAME.c            tests/c_NAME     test c_NAME
#   tests/cpp/NAME.cpp        tests/cpp_NAME   test cpp_NAME
#
# A test whose name starts with windows_ is built only there.

find_package(Threads REQUIRED)

# The examples check themselves on the CPU, which is slow without optimisation. Unlike a release build
# type, this leaves assert() on.
if(MSVC)
  set(program_flags /W4 /utf-8 /bigobj /D_CRT_SECURE_NO_WARNINGS /D_CRT_NONSTDC_NO_WARNINGS
                    "$<$<COMPILE_LANG_AND_ID:C,MSVC>:/experimental:c11atomics>")
else()
  set(program_flags -Wall -Wextra "$<$<CONFIG:>:-O2>" "$<$<BOOL:${EMCOMPUTE_WERROR}>:-Werror>")
endif()

# emcompute_run_as_test(NAME TARGET LABEL [VARIABLE=VALUE...])
function(emcompute_run_as_test name target label)
  set(environment ${ARGN})
  if(EMCOMPUTE_ASAN)
    # GPU drivers map memory in the range that the sanitizer would otherwise reserve. GCC's sanitizer can
    # misjudge where a loaded library's thread-local data lies, and then crashes in its leak check.
    list(APPEND environment ASAN_OPTIONS=protect_shadow_gap=0:intercept_tls_get_addr=0
         "LSAN_OPTIONS=print_suppressions=0:suppressions='${PROJECT_SOURCE_DIR}/tests/driver_leaks.txt'")
  endif()
  add_test(NAME ${name} COMMAND ${target})
  set_tests_properties(${name} PROPERTIES TIMEOUT 600 LABELS ${label} ENVIRONMENT "${environment}")
endfunction()

function(emcompute_add_program target source output_dir)
  add_executable(${target} "${source}")
  # The expression keeps a configuration's name out of the path.
  set_target_properties(${target} PROPERTIES C_STANDARD 11 CXX_STANDARD 17 CXX_STANDARD_REQUIRED ON
                        RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/${output_dir}>")
  target_compile_options(${target} PRIVATE ${program_flags})
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS} $<$<BOOL:${UNIX}>:m>)
  emcompute_run_as_test(${target} ${target} ${output_dir})
  if(EMCOMPUTE_ASAN)
    # GCC gives false warnings on instrumented code. The plain build keeps them as errors.
    target_compile_options(${target} PRIVATE -fsanitize=address -fno-omit-frame-pointer -g1 -Wno-error)
    target_link_options(${target} PRIVATE -fsanitize=address)
  endif()
  if(WIN32)
    add_dependencies(${target} emcompute_library_beside_${output_dir})
  endif()
endfunction()

# Windows finds a library beside the program.
if(WIN32)
  foreach(output_dir examples tests)
    file(MAKE_DIRECTORY "${PROJECT_BINARY_DIR}/${output_dir}")
    add_custom_target(emcompute_library_beside_${output_dir} VERBATIM COMMAND "${CMAKE_COMMAND}" -E copy_if_different
                      "${library_dir}/${shared_file}" "${PROJECT_BINARY_DIR}/${output_dir}/${shared_file}")
    add_dependencies(emcompute_library_beside_${output_dir} emcompute_library)
  endforeach()
endif()

function(emcompute_add_example source)
  get_filename_component(name "${source}" NAME_WE)
  emcompute_add_program(example_${name} "${source}" examples)
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE emcompute::emcompute)
  emcompute_run_as_test(example_${name}_checked example_${name} examples EMCOMPUTE_CHECK=1)
  # Both runs write the same files.
  set_tests_properties(example_${name}_checked PROPERTIES DEPENDS example_${name})
endfunction()

function(emcompute_add_test language source)
  get_filename_component(name "${source}" NAME_WE)
  set(target ${language}_${name})
  emcompute_add_program(${target} "${source}" tests)
  target_link_libraries(${target} PRIVATE test_platform)
  set_tests_properties(${target} PROPERTIES WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}")
  target_compile_definitions(${target} PRIVATE "EMCOMPUTE_LIBRARY_PATH=\"${library_dir}/${shared_file}\"")
  if(name MATCHES "^dlopen_")
    target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/include")
    add_dependencies(${target} emcompute_library)
  else()
    target_link_libraries(${target} PRIVATE emcompute::emcompute)
  endif()
endfunction()

# Compiles a file that holds nothing but one #include, in the strict form of a language standard.
function(emcompute_check_header header extension)
  get_filename_component(name "${header}" NAME)
  string(MAKE_C_IDENTIFIER "alone_${name}_as_${extension}" target)
  file(GENERATE OUTPUT "${target}.${extension}" CONTENT "#include <${name}>\n")
  add_library(${target} OBJECT "${PROJECT_BINARY_DIR}/${target}.${extension}")
  set_target_properties(${target} PROPERTIES C_STANDARD 99 C_EXTENSIONS OFF CXX_STANDARD 17 CXX_EXTENSIONS OFF)
  target_include_directories(${target} PRIVATE "${PROJECT_SOURCE_DIR}/include")
  target_compile_options(${target} PRIVATE ${program_flags} $<$<NOT:$<BOOL:${MSVC}>>:-pedantic>)
endfunction()

# Warnings in our own headers must show.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)

if(EMCOMPUTE_BUILD_EXAMPLES)
  file(GLOB sources CONFIGURE_DEPENDS c_examples/*.c c_examples/*.cpp)
  find_path(EMCOMPUTE_STB_DIR stb/stb_image.h HINTS ENV CPATH)
  if(NOT EMCOMPUTE_STB_DIR)
    message(STATUS "Leaving out the blur example, which needs stb/stb_image.h (libstb-dev on Debian and Ubuntu)")
    list(FILTER sources EXCLUDE REGEX "/blur\\.c$")
  endif()
  foreach(source IN LISTS sources)
    emcompute_add_example("${source}")
  endforeach()

  if(TARGET example_blur)
    target_include_directories(example_blur SYSTEM PRIVATE "${EMCOMPUTE_STB_DIR}")
  endif()

  find_program(EMCOMPUTE_PYTHON NAMES python3 python)
  if(EMCOMPUTE_PYTHON AND NOT CMAKE_CROSSCOMPILING)
    add_test(NAME example_plain_ctypes
      COMMAND "${EMCOMPUTE_PYTHON}" "${PROJECT_SOURCE_DIR}/c_examples/plain_ctypes.py" "${library_dir}/${shared_file}")
    set_tests_properties(example_plain_ctypes PROPERTIES LABELS examples)
  endif()
endif()

if(EMCOMPUTE_BUILD_TESTS)
  if(WIN32)
    add_library(test_platform OBJECT tests/c/platform/windows.c)
  else()
    add_library(test_platform OBJECT tests/c/platform/posix.c)
  endif()
  set_target_properties(test_platform PROPERTIES C_STANDARD 11)
  target_compile_options(test_platform PRIVATE ${program_flags})

  set(left_out "")
  if(NOT WIN32)
    list(APPEND left_out "windows_.*")
  endif()
  find_program(EMCOMPUTE_GLSLANG glslangValidator)
  if(NOT EMCOMPUTE_GLSLANG OR (WIN32 AND CMAKE_CROSSCOMPILING))
    message(STATUS "Leaving out the test of SPIR-V, which runs glslangValidator (glslang-tools on Debian and Ubuntu)")
    list(APPEND left_out spirv)
  endif()
  if(NOT CMAKE_SYSTEM_NAME STREQUAL Linux)
    # These need EGL and /proc.
    list(APPEND left_out egl_context leaks)
  endif()
  if(CMAKE_VERSION VERSION_LESS 3.21 OR (CMAKE_CROSSCOMPILING AND NOT EMCOMPUTE_HEADER))
    message(STATUS "Leaving out the tests of emcompute_embed, which needs CMake 3.21 and a program that runs here")
    list(APPEND left_out sources)
  endif()
  list(JOIN left_out "|" left_out)

  foreach(language c cpp)
    file(GLOB sources CONFIGURE_DEPENDS tests/${language}/*.${language})
    list(FILTER sources EXCLUDE REGEX "/tests/${language}/(${left_out})\\.${language}$")
    foreach(source IN LISTS sources)
      emcompute_add_test(${language} "${source}")
    endforeach()
  endforeach()
  if(WIN32)
    add_library(test_plugin MODULE tests/c/windows/plugin.c)
    set_target_properties(test_plugin PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}/tests>")
    target_compile_options(test_plugin PRIVATE ${program_flags})
    add_dependencies(c_windows_exit test_plugin)
    target_compile_definitions(c_windows_paths PRIVATE "EMCOMPUTE_HEADER_PATH=\"$<TARGET_FILE:emcompute_header>\"")
    add_dependencies(c_windows_paths emcompute_header)
  endif()
  if(TARGET c_sources)
    emcompute_embed(c_sources STRUCTS tests/c/layouts.wgsl)
    emcompute_embed(cpp_sources STRUCTS tests/c/layouts.wgsl tests/consumers/embedding/kernels/parts/particle.wgsl)
  endif()
  target_compile_options(emcompute_header PRIVATE ${program_flags})

  emcompute_check_header(emcompute.h c)
  file(GLOB headers CONFIGURE_DEPENDS include/*.h include/*.hpp)
  foreach(header IN LISTS headers)
    emcompute_check_header("${header}" cpp)
  endforeach()
endif()
