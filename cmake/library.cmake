# Puts the libraries in `library_dir`, from cargo or a prebuilt file, and defines their targets.

include("${CMAKE_CURRENT_LIST_DIR}/platform.cmake")

set(library_dir "${PROJECT_BINARY_DIR}/lib")
file(MAKE_DIRECTORY "${library_dir}")
set(commands "")
set(byproducts "")

# Cargo's own copies are replaced by any other build that shares its target directory.
macro(emcompute_take_file from name)
  list(APPEND commands COMMAND "${CMAKE_COMMAND}" -E copy_if_different "${from}" "${library_dir}/${name}")
  list(APPEND byproducts "${library_dir}/${name}")
endmacro()

if(EMCOMPUTE_PREBUILT_LIBRARY)
  get_filename_component(shared_source "${EMCOMPUTE_PREBUILT_LIBRARY}" ABSOLUTE)
  if(NOT EXISTS "${shared_source}")
    message(FATAL_ERROR "EMCOMPUTE_PREBUILT_LIBRARY names ${shared_source}, which does not exist.")
  endif()
  get_filename_component(built_dir "${shared_source}" DIRECTORY)
  set(has_static FALSE)
  # A plain cargo build has none, and linking it by path would fix that path in every program.
  set(may_lack_soname TRUE)
else()
  find_program(EMCOMPUTE_CARGO cargo HINTS "$ENV{CARGO_HOME}/bin" "$ENV{HOME}/.cargo/bin")
  if(NOT EMCOMPUTE_CARGO)
    message(FATAL_ERROR "emcompute needs Rust's cargo. Install it from https://rustup.rs, or set EMCOMPUTE_PREBUILT_LIBRARY.")
  endif()
  if(CMAKE_CROSSCOMPILING AND NOT EMCOMPUTE_CARGO_TARGET)
    message(FATAL_ERROR "To cross-compile emcompute, set EMCOMPUTE_CARGO_TARGET to the Rust target triple.")
  endif()
  set(cargo_flags --profile "${EMCOMPUTE_CARGO_PROFILE}" --target-dir "${EMCOMPUTE_CARGO_TARGET_DIR}")
  if(EMCOMPUTE_CARGO_TARGET)
    list(APPEND cargo_flags --target "${EMCOMPUTE_CARGO_TARGET}")
  endif()
  string(REGEX REPLACE "^dev$" debug profile_dir "${EMCOMPUTE_CARGO_PROFILE}")
  get_filename_component(built_dir "${EMCOMPUTE_CARGO_TARGET_DIR}/${EMCOMPUTE_CARGO_TARGET}/${profile_dir}" ABSOLUTE)
  set(shared_source "${built_dir}/${shared_built}")
  set(has_static TRUE)
  set(may_lack_soname FALSE)

  if(EMCOMPUTE_MATURIN_COMMAND)
    # maturin asks cargo for the shared library alone, so cargo leaves the static one where rustc wrote it.
    set(build ${EMCOMPUTE_MATURIN_COMMAND})
    list(APPEND rustc_flags --crate-type=staticlib)
    set(static_source "${built_dir}/deps/${static_file}")
  else()
    # Naming the crate types leaves out the rlib, which would turn LTO off.
    set(build "${EMCOMPUTE_CARGO}" rustc --lib --crate-type cdylib,staticlib)
    set(static_source "${built_dir}/${static_file}")
  endif()
  # Make does not let cargo into its job server, so MAKEFLAGS would only earn a warning.
  list(APPEND commands COMMAND "${CMAKE_COMMAND}" -E env --unset=MAKEFLAGS --unset=MFLAGS
       ${build} --locked ${cargo_flags} -- ${rustc_flags})
  emcompute_take_file("${static_source}" "${static_file}")
endif()

emcompute_take_file("${shared_source}" "${shared_file}")
if(WIN32)
  emcompute_take_file("${built_dir}/${shared_link}" "${shared_link}")
else()
  file(CREATE_LINK "${shared_file}" "${library_dir}/${shared_link}" SYMBOLIC)
endif()

# Runs on every build: cargo knows best what is out of date.
add_custom_target(emcompute_library ALL ${commands} BYPRODUCTS ${byproducts}
                  WORKING_DIRECTORY "${PROJECT_SOURCE_DIR}" USES_TERMINAL VERBATIM)

configure_file("${CMAKE_CURRENT_LIST_DIR}/emcompute-targets.cmake.in" emcompute-targets.cmake @ONLY)
include("${PROJECT_BINARY_DIR}/emcompute-targets.cmake")
_emcompute_add_targets("${PROJECT_SOURCE_DIR}/include" "${library_dir}" "${library_dir}" GLOBAL)
add_dependencies(emcompute::emcompute emcompute_library)
if(has_static)
  add_dependencies(emcompute::static emcompute_library)
endif()
