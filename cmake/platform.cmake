# What the library's files are called on each platform, and what it needs from the system.
#
#   shared_built, static_file   as cargo names them
#   shared_file                 what programs load
#   shared_link                 what linkers look for: a symbolic link, or Windows' import library
#   shared_soname               what a linked program records
#   system_libraries            for the static library, as `rustc --print native-static-libs` lists them. Windows has bare
#                               names, which CMake puts in each linker's own form. The others keep -l, as CMake would
#                               take a bare `util` for a user's target of that name.

set(static_file "${CMAKE_STATIC_LIBRARY_PREFIX}emcompute${CMAKE_STATIC_LIBRARY_SUFFIX}")
if(WIN32)
  set(shared_built emcompute.dll)
  set(shared_file emcompute.dll)
  set(shared_soname "")
  set(system_libraries opengl32 kernel32 ntdll userenv ws2_32 dbghelp)
  if(MSVC)
    set(shared_link emcompute.dll.lib)
    list(APPEND system_libraries legacy_stdio_definitions)
  else()
    set(shared_link libemcompute.dll.a)
  endif()
  set(rustc_flags "")
elseif(APPLE)
  set(shared_built libemcompute.dylib)
  set(shared_file "libemcompute.${PROJECT_VERSION_MAJOR}.dylib")
  set(shared_soname "@rpath/${shared_file}")
  set(shared_link "${shared_built}")
  set(rustc_flags "-Clink-arg=-Wl,-install_name,${shared_soname}")
  set(system_libraries -lobjc -liconv "-framework CoreFoundation" "-framework CoreGraphics" "-framework Foundation"
                       "-framework Metal" "-framework QuartzCore")
else()
  set(shared_built libemcompute.so)
  set(shared_file "libemcompute.so.${PROJECT_VERSION_MAJOR}")
  set(shared_soname "${shared_file}")
  set(shared_link "${shared_built}")
  set(rustc_flags "-Clink-arg=-Wl,-soname,${shared_soname}")
  set(system_libraries -lpthread -ldl -lm -lrt -lutil)
endif()
