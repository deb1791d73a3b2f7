file(GLOB sources CONFIGURE_DEPENDS parley/*.cpp parley/check/*.cpp parley/hosts/*.cpp parley/run/*.cpp
                                   parley/trace/*.cpp)
add_executable(parley_command ${sources})
set_target_properties(parley_command PROPERTIES OUTPUT_NAME parley)
target_include_directories(parley_command PRIVATE parley)
target_compile_definitions(parley_command PRIVATE PARLEY_VERSION="${PROJECT_VERSION}"
                           PARLEY_LIBRARY_ARCHITECTURE="${CMAKE_LIBRARY_ARCHITECTURE}")
target_link_libraries(parley_command PRIVATE parley parley_internals deps::cli11 deps::hwloc
                                             deps::asio deps::json deps::toml)

# Optimising the command-line parser would take longer than all its runs together. Such code is in
# archives, which are linked last, or its copies of templates would replace the optimised ones.
file(GLOB sources CONFIGURE_DEPENDS parley/cli/*.cpp)
add_library(parley_cli STATIC ${sources})
target_include_directories(parley_cli PRIVATE parley)
target_compile_definitions(parley_cli PRIVATE PARLEY_VERSION="${PROJECT_VERSION}")
target_compile_options(parley_cli PRIVATE -O0)
target_link_libraries(parley_cli PRIVATE bench_report parley_internals deps::cli11)
target_link_libraries(parley_command PRIVATE parley_cli)

include(report_scripts)
parley_embed_report_scripts(${CMAKE_CURRENT_BINARY_DIR}/page.cpp)

# Nothing in a sweep's own code is timed.
file(GLOB sources CONFIGURE_DEPENDS parley/sweep/*.cpp)
add_library(parley_sweeps STATIC ${sources} ${CMAKE_CURRENT_BINARY_DIR}/page.cpp)
target_include_directories(parley_sweeps PRIVATE parley)
target_compile_definitions(parley_sweeps PRIVATE PARLEY_VERSION="${PROJECT_VERSION}")
target_compile_options(parley_sweeps PRIVATE -O0)
target_link_libraries(parley_sweeps PRIVATE bench_report parley_internals deps::json deps::toml)
target_link_libraries(parley_command PRIVATE parley_sweeps)

# A job loads the modules, so whoever builds the command wants them too.
add_dependencies(parley_command parley_hwloc parley_mpi parley_mpi_abi parley_mpich_abi_debian
                 parley_auditor)
get_property(components GLOBAL PROPERTY parley_components)
foreach(component IN LISTS components)
  cmake_path(GET component FILENAME name)
  if(TARGET parley_${name})
    add_dependencies(parley_command parley_${name})
  endif()
endforeach()
add_subdirectory(bench)
