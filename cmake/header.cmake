# Builds emcompute-header, and defines emcompute_embed(), which runs it.

add_executable(emcompute_header "${CMAKE_CURRENT_LIST_DIR}/emcompute-header.c")
add_executable(emcompute::header ALIAS emcompute_header)
target_link_libraries(emcompute_header PRIVATE emcompute::emcompute)

file(RELATIVE_PATH lib_from_bin "${CMAKE_INSTALL_FULL_BINDIR}" "${CMAKE_INSTALL_FULL_LIBDIR}")
if(APPLE)
  set(program_dir @loader_path)
else()
  set(program_dir $ORIGIN)
endif()
# Windows finds a library beside the program. The expression keeps a configuration's name out of the path.
set_target_properties(emcompute_header PROPERTIES OUTPUT_NAME emcompute-header C_STANDARD 11
                      RUNTIME_OUTPUT_DIRECTORY "$<1:${library_dir}>" INSTALL_RPATH "${program_dir}/${lib_from_bin}")

include("${CMAKE_CURRENT_LIST_DIR}/emcompute-embed.cmake")
