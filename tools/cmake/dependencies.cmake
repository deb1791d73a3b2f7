# Makes the target `deps::NAME` from a header and libraries, or names the package that has them.
function(parley_require name)
  cmake_parse_arguments(arg "" "HEADER;PACKAGE" "LIBRARIES" ${ARGN})
  find_path(${name}_INCLUDE_DIR ${arg_HEADER})
  set(found ${${name}_INCLUDE_DIR})
  set(libraries "")
  foreach(library IN LISTS arg_LIBRARIES)
    find_library(${library}_LIBRARY ${library})
    list(APPEND libraries ${${library}_LIBRARY})
  endforeach()
  if("${found};${libraries}" MATCHES "NOTFOUND")
    message(FATAL_ERROR "Parley needs ${name}: install the package ${arg_PACKAGE} "
                        "(`tools/dev build` does so on Debian).")
  endif()
  add_library(deps::${name} INTERFACE IMPORTED GLOBAL)
  target_include_directories(deps::${name} INTERFACE ${found})
  target_link_libraries(deps::${name} INTERFACE ${libraries})
endfunction()

find_package(Threads REQUIRED)
parley_require(caf HEADER caf/actor_system.hpp LIBRARIES caf_core PACKAGE libcaf-dev)
include(caf_version)
parley_require(fmt HEADER fmt/format.h LIBRARIES fmt PACKAGE libfmt-dev)
parley_require(asio HEADER asio.hpp PACKAGE libasio-dev)
parley_require(cereal HEADER cereal/cereal.hpp PACKAGE libcereal-dev)
parley_require(hwloc HEADER hwloc.h LIBRARIES hwloc PACKAGE libhwloc-dev)
parley_require(cli11 HEADER CLI/CLI.hpp PACKAGE libcli11-dev)

# Most distributions of toml++ have only its headers. Debian's library saves time in the build.
parley_require(toml HEADER toml++/toml.h PACKAGE libtomlplusplus-dev)
find_library(tomlplusplus_LIBRARY tomlplusplus PATHS ${toml_INCLUDE_DIR}/.. NO_DEFAULT_PATH
             PATH_SUFFIXES lib lib64 lib/${CMAKE_LIBRARY_ARCHITECTURE})
if(tomlplusplus_LIBRARY)
  target_link_libraries(deps::toml INTERFACE ${tomlplusplus_LIBRARY})
  target_compile_definitions(deps::toml INTERFACE TOML_HEADER_ONLY=0 TOML_SHARED_LIB=1)
endif()

parley_require(json HEADER nlohmann/json.hpp PACKAGE nlohmann-json3-dev)

# What code inside the project needs in order to include the headers under src/.
add_library(parley_internals INTERFACE)
target_include_directories(parley_internals INTERFACE ${PROJECT_SOURCE_DIR}/src
                           ${PROJECT_SOURCE_DIR}/include)
target_link_libraries(parley_internals INTERFACE deps::cereal deps::fmt Threads::Threads)
