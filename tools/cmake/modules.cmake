include(CheckCXXSourceCompiles)

# A module shares the layout of classes with the library, so any change to their headers makes it stale.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/include/*.hpp)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${headers})
set(digests "")
foreach(header IN LISTS headers)
  file(SHA1 ${header} digest)
  string(APPEND digests ${digest})
endforeach()
string(SHA1 digest ${digests})
string(SUBSTRING ${digest} 0 8 digest)
set(parley_module_version PARLEY_MODULE_VERSION="${PROJECT_VERSION}+${digest}")
set_property(SOURCE ${PROJECT_SOURCE_DIR}/src/config/module.cpp
             APPEND PROPERTY COMPILE_DEFINITIONS ${parley_module_version})

# Builds SOURCES as the target TARGET, into the file FOLDER/NAME.so that `loadable_module` opens.
function(parley_add_module target)
  cmake_parse_arguments(arg "" "NAME;FOLDER" "SOURCES" ${ARGN})
  add_library(${target} MODULE ${arg_SOURCES})
  set_target_properties(${target} PROPERTIES PREFIX "" OUTPUT_NAME ${arg_NAME}
                        LIBRARY_OUTPUT_DIRECTORY ${arg_FOLDER})
  target_compile_definitions(${target} PRIVATE ${parley_module_version})
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  target_link_libraries(${target} PRIVATE parley parley_internals)
endfunction()

# For a component's own CMakeLists.txt. Declares the option PARLEY_WITH_<NAME>, which is on by
# default if HEADER and LIBRARIES are found. If it is on, builds SOURCES, or else module/*.cpp, as
# the target parley_<name>, into lib/parley/<name>.so. The constant expression CHECK holds from the
# release OLDEST on; with an earlier one the module is left out.
function(parley_module name)
  cmake_parse_arguments(arg "" "HEADER;PACKAGE;OLDEST;CHECK" "LIBRARIES;SOURCES" ${ARGN})
  list(GET arg_LIBRARIES 0 library)
  find_path(${name}_INCLUDE_DIR ${arg_HEADER})
  find_library(${library}_LIBRARY ${library})
  set(found OFF)
  if(${name}_INCLUDE_DIR AND ${library}_LIBRARY)
    set(found ON)
  endif()
  string(TOUPPER PARLEY_WITH_${name} wanted)
  option(${wanted} "Build the ${name} module (needs ${arg_PACKAGE})" ${found})

  set(folder ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/parley)
  if(${wanted} AND found)
    unset(is_recent CACHE)
    set(CMAKE_REQUIRED_INCLUDES ${${name}_INCLUDE_DIR})
    set(CMAKE_REQUIRED_QUIET ON)
    check_cxx_source_compiles("#include <${arg_HEADER}>\nstatic_assert(${arg_CHECK});\nint main() {}" is_recent)
    if(NOT is_recent)
      message(WARNING "The ${name} module is left out: it needs ${arg_OLDEST} or later, and "
                      "${${name}_INCLUDE_DIR}/${arg_HEADER} is older.")
      set(${wanted} OFF)
    endif()
  endif()
  if(NOT ${wanted})
    # One from before the option was turned off would still be loaded.
    file(REMOVE ${folder}/${name}.so)
    return()
  endif()

  parley_require(${name} HEADER ${arg_HEADER} LIBRARIES ${arg_LIBRARIES} PACKAGE ${arg_PACKAGE})
  if(NOT arg_SOURCES)
    file(GLOB arg_SOURCES CONFIGURE_DEPENDS module/*.cpp)
  endif()
  parley_add_module(parley_${name} NAME ${name} FOLDER ${folder} SOURCES ${arg_SOURCES})
  target_link_libraries(parley_${name} PRIVATE deps::${name})
endfunction()
