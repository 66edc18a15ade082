# Installs the libraries, emcompute-header, the headers, the package config and the pkg-config file.
# The prefix can be moved afterwards.

include(CMakePackageConfigHelpers)

if(WIN32)
  set(runtime_dir "${CMAKE_INSTALL_BINDIR}")
else()
  set(runtime_dir "${CMAKE_INSTALL_LIBDIR}")
endif()
install(PROGRAMS "${library_dir}/${shared_file}" DESTINATION "${runtime_dir}")
install(FILES "${library_dir}/${shared_link}" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
if(has_static)
  install(FILES "${library_dir}/${static_file}" DESTINATION "${CMAKE_INSTALL_LIBDIR}")
endif()
install(TARGETS emcompute_header RUNTIME DESTINATION "${CMAKE_INSTALL_BINDIR}")
install(DIRECTORY "${PROJECT_SOURCE_DIR}/include/" DESTINATION "${CMAKE_INSTALL_INCLUDEDIR}")
install(FILES "${PROJECT_SOURCE_DIR}/LICENSE" DESTINATION "${CMAKE_INSTALL_DATAROOTDIR}/doc/emcompute")

set(package_dir "${CMAKE_INSTALL_LIBDIR}/cmake/emcompute")
configure_package_config_file("${CMAKE_CURRENT_LIST_DIR}/emcompute-config.cmake.in" emcompute-config.cmake
  INSTALL_DESTINATION "${package_dir}" NO_SET_AND_CHECK_MACRO
  PATH_VARS CMAKE_INSTALL_BINDIR CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR runtime_dir)
write_basic_package_version_file(emcompute-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES "${PROJECT_BINARY_DIR}/emcompute-config.cmake" "${PROJECT_BINARY_DIR}/emcompute-config-version.cmake"
              "${PROJECT_BINARY_DIR}/emcompute-targets.cmake" "${CMAKE_CURRENT_LIST_DIR}/emcompute-embed.cmake"
        DESTINATION "${package_dir}")

file(RELATIVE_PATH include_from_lib "${CMAKE_INSTALL_FULL_LIBDIR}" "${CMAKE_INSTALL_FULL_INCLUDEDIR}")
list(TRANSFORM system_libraries PREPEND -l REGEX "^[^-]" OUTPUT_VARIABLE private_libraries)
list(JOIN private_libraries " " private_libraries)
configure_file("${CMAKE_CURRENT_LIST_DIR}/emcompute.pc.in" emcompute.pc @ONLY)
install(FILES "${PROJECT_BINARY_DIR}/emcompute.pc" DESTINATION "${CMAKE_INSTALL_LIBDIR}/pkgconfig")
