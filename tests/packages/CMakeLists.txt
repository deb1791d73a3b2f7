set(PARLEY_CONDA_PACKAGES "" CACHE PATH
    "A conda environment with MPICH's mpi4py, h5py and petsc4py, and with gfortran")

parley_test_binary(packages)
add_dependencies(packages_tests test_programs)
parley_test_each_file(packages)
get_property(tests DIRECTORY PROPERTY TESTS)
set_property(TEST ${tests} PROPERTY ENVIRONMENT PARLEY_TEST_CONDA_PACKAGES=${PARLEY_CONDA_PACKAGES})

if(TARGET PkgConfig::mpich)
  add_executable(program_mpich_job programs/mpich_job.cpp)
  set_target_properties(program_mpich_job PROPERTIES OUTPUT_NAME mpich_job
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests/programs)
  target_include_directories(program_mpich_job PRIVATE ..)
  target_link_libraries(program_mpich_job PRIVATE PkgConfig::mpich mpichcxx)
  add_dependencies(packages_tests program_mpich_job)
endif()
