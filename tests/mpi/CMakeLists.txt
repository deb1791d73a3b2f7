set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)

add_executable(mpi_suite ${sources})
target_link_libraries(mpi_suite PRIVATE Parley::mpi Threads::Threads)
add_dependencies(test_programs mpi_suite)
add_dependencies(job_tests mpi_suite)

# The same on each MPI that pkg-config knows.
foreach(mpi IN ITEMS mpich ompi)
  if(TARGET PkgConfig::${mpi} AND NOT CMAKE_BUILD_TYPE STREQUAL None)
    add_executable(mpi_suite_${mpi} ${sources})
    target_compile_definitions(mpi_suite_${mpi} PRIVATE MPICH_SKIP_MPICXX OMPI_SKIP_MPICXX)
    target_link_libraries(mpi_suite_${mpi} PRIVATE PkgConfig::${mpi} Threads::Threads)
    add_dependencies(test_programs mpi_suite_${mpi})
  endif()
endforeach()
