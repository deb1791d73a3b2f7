file(GLOB_RECURSE sources CONFIGURE_DEPENDS parley/*.cpp)
add_executable(parley_command ${sources})
set_target_properties(parley_command PROPERTIES OUTPUT_NAME parley)
target_include_directories(parley_command PRIVATE parley)
target_compile_definitions(parley_command PRIVATE PARLEY_VERSION="${PROJECT_VERSION}")
target_link_libraries(parley_command PRIVATE parley parley_internals deps::cli11 deps::hwloc
                                             deps::asio deps::json)
# Optimising the command-line parser would take longer than all its runs together.
set_source_files_properties(parley/main.cpp PROPERTIES COMPILE_OPTIONS -O0)

# A job loads the modules, so whoever builds the command wants them too.
add_dependencies(parley_command parley_hwloc)
get_property(components GLOBAL PROPERTY parley_components)
foreach(component IN LISTS components)
  cmake_path(GET component FILENAME name)
  if(TARGET parley_${name})
    add_dependencies(parley_command parley_${name})
  endif()
endforeach()
add_subdirectory(bench)
