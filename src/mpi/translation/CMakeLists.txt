include(generate.cmake)
parley_generate_translation("${all_functions}" ${CMAKE_CURRENT_BINARY_DIR})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS meanings.cmake)

# Each ABI is a folder with a rules.hpp. Its libraries get a folder that no loader searches.
file(GLOB sources CONFIGURE_DEPENDS *.cpp mpich/*.cpp)
add_library(parley_mpich_abi SHARED ${sources})
target_include_directories(parley_mpich_abi PRIVATE mpich ${CMAKE_CURRENT_BINARY_DIR}
                           ${PROJECT_SOURCE_DIR}/src)
target_compile_options(parley_mpich_abi PRIVATE -fno-plt)
target_link_libraries(parley_mpich_abi PRIVATE parley_mpi deps::fmt)
parley_shared_library(parley_mpich_abi ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
set_target_properties(parley_mpich_abi PROPERTIES OUTPUT_NAME mpi INSTALL_RPATH $ORIGIN/../../..)

# Debian's name for it. This one is empty, and needs the other.
file(CONFIGURE OUTPUT empty.cpp CONTENT "")
add_library(parley_mpich_abi_debian SHARED ${CMAKE_CURRENT_BINARY_DIR}/empty.cpp)
target_link_options(parley_mpich_abi_debian PRIVATE LINKER:--no-as-needed)
target_link_libraries(parley_mpich_abi_debian PRIVATE parley_mpich_abi)
set_target_properties(parley_mpich_abi_debian PROPERTIES OUTPUT_NAME mpich INSTALL_RPATH $ORIGIN)

set_target_properties(parley_mpich_abi parley_mpich_abi_debian PROPERTIES VERSION 12 SOVERSION 12
                      LIBRARY_OUTPUT_DIRECTORY ${home}/mpich)
