# emcompute_embed(TARGET [STRUCTS] FILE.wgsl...)
#
# For each file, such as kernels/step.wgsl, the target can include "step.wgsl.h". That defines the string step_wgsl:
# the WGSL, with all that it includes. With STRUCTS it also declares the WGSL's structs.

# A function keeps the policies under which it was defined. This one lets Ninja read a depfile's absolute paths.
cmake_policy(PUSH)
if(POLICY CMP0116)
  cmake_policy(SET CMP0116 NEW)
endif()

function(emcompute_embed target)
  if(CMAKE_VERSION VERSION_LESS 3.21)
    message(FATAL_ERROR "emcompute_embed needs CMake 3.21 or later to follow includes, and this is ${CMAKE_VERSION}.")
  endif()
  cmake_parse_arguments(PARSE_ARGV 1 given STRUCTS "" "")
  if(NOT given_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "emcompute_embed(${target}) names no WGSL file.")
  endif()
  set(program emcompute::header)
  if(CMAKE_CROSSCOMPILING)
    find_program(EMCOMPUTE_HEADER emcompute-header NO_CMAKE_FIND_ROOT_PATH NO_CMAKE_PATH
                 DOC "An emcompute-header that runs on the build machine" REQUIRED)
    set(program "${EMCOMPUTE_HEADER}")
  endif()
  set(options "")
  if(given_STRUCTS)
    set(options --structs)
  endif()

  set(directory "${CMAKE_CURRENT_BINARY_DIR}/${target}.wgsl")
  file(MAKE_DIRECTORY "${directory}")
  target_include_directories(${target} PRIVATE "${directory}")
  foreach(file IN LISTS given_UNPARSED_ARGUMENTS)
    get_filename_component(path "${file}" ABSOLUTE)
    get_filename_component(name "${file}" NAME)
    string(MAKE_C_IDENTIFIER "${name}" symbol)
    if(TARGET ${target}.${symbol})
      message(FATAL_ERROR "${target} embeds two files as ${symbol}; rename ${file}.")
    endif()
    set(header "${directory}/${name}.h")
    # The program gets the path as it was given, so that a relative one keeps the build machine's out of messages.
    add_custom_command(OUTPUT "${header}"
      COMMAND "${program}" ${options} --embed ${symbol} --depfile "${header}.d" "${file}" "${header}"
      DEPENDS "${path}" "${program}" DEPFILE "${header}.d"
      WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}" COMMENT "Embedding ${file}" VERBATIM)
    # A target of its own lets this function be called from another directory than the one that made ${target}.
    add_custom_target(${target}.${symbol} DEPENDS "${header}")
    add_dependencies(${target} ${target}.${symbol})
  endforeach()
endfunction()

cmake_policy(POP)
