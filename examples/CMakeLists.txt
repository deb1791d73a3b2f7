set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE Parley::parley)
endforeach()

set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples/components)
add_subdirectory(components)

parley_require(nettle HEADER nettle/sha1.h LIBRARIES nettle PACKAGE nettle-dev)
# Asio 1.22 does not know that clang has coroutines with g++'s library.
target_compile_definitions(example_calls PRIVATE ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)
target_link_libraries(example_uts PRIVATE deps::nettle)
target_link_libraries(example_supervisor PRIVATE Parley::caf)
target_link_libraries(example_actor_shutdown PRIVATE Parley::caf)
# These are not timed, and optimising the templates of Asio and CAF is slow.
target_compile_options(example_accounts PRIVATE -O0)
target_compile_options(example_resilient PRIVATE -O0)
target_compile_options(example_calls PRIVATE -O0)
target_compile_options(example_supervisor PRIVATE -O0)
target_compile_options(example_actor_shutdown PRIVATE -O0)

# Only on request, and with CUDA's toolkit.
add_custom_target(gpu_examples)
find_program(PARLEY_NVCC nvcc HINTS /usr/local/cuda/bin)
if(PARLEY_NVCC)
  set(program ${CMAKE_RUNTIME_OUTPUT_DIRECTORY}/cuda-heat)
  add_custom_command(OUTPUT ${program} DEPENDS cuda/heat.cu parley VERBATIM
    COMMAND ${PARLEY_NVCC} -std=c++20 -O2 -I${PROJECT_SOURCE_DIR}/include -o ${program}
            ${CMAKE_CURRENT_SOURCE_DIR}/cuda/heat.cu -L$<TARGET_FILE_DIR:parley> -lparley
            -Xlinker -rpath=$<TARGET_FILE_DIR:parley>)
  add_custom_target(cuda_heat DEPENDS ${program})
  add_dependencies(gpu_examples cuda_heat)
endif()

# One program for each MPI that pkg-config knows.
find_package(PkgConfig QUIET)
foreach(mpi IN ITEMS mpich ompi)
  if(PKG_CONFIG_FOUND)
    pkg_check_modules(${mpi} QUIET IMPORTED_TARGET GLOBAL ${mpi})
  endif()
  if(${mpi}_FOUND)
    add_executable(example_mixed_${mpi} mpi/mixed.cpp)
    set_target_properties(example_mixed_${mpi} PROPERTIES OUTPUT_NAME mixed-${mpi})
    target_compile_definitions(example_mixed_${mpi} PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
    target_compile_options(example_mixed_${mpi} PRIVATE -O0)
    target_link_libraries(example_mixed_${mpi} PRIVATE Parley::parley PkgConfig::${mpi})
  endif()
endforeach()
