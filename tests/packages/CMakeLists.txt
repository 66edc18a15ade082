# A user's project, on any platform: the device check, linked to each library of an unpacked archive.
cmake_minimum_required(VERSION 3.16...3.31)
project(user C)

find_package(emcompute 7 REQUIRED)

# Windows finds a library beside the program. The expression keeps a configuration's name out of the path.
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "$<1:${PROJECT_BINARY_DIR}>")
if(WIN32)
  get_target_property(library emcompute::emcompute IMPORTED_LOCATION)
  file(COPY "${library}" DESTINATION "${PROJECT_BINARY_DIR}")
endif()

foreach(library emcompute static)
  add_executable(check_${library} ../../c_examples/check.c)
  target_compile_features(check_${library} PRIVATE c_std_11)
  target_link_libraries(check_${library} PRIVATE emcompute::${library} $<$<BOOL:${UNIX}>:m>)
endforeach()
