parley_test_binary(rdma)
add_dependencies(rdma_tests test_programs job_tests)

# Builds stand_in/NAME.cpp as NAME.so, if MODULE is built, with the libraries that follow.
function(parley_stand_in name module)
  if(NOT TARGET parley_${module})
    return()
  endif()
  add_library(${name} MODULE stand_in/${name}.cpp)
  set_target_properties(${name} PROPERTIES PREFIX "" LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  target_include_directories(${name} SYSTEM PRIVATE ${${module}_INCLUDE_DIR})
  # It is preloaded into shells too, which have no sanitizer's runtime.
  target_compile_options(${name} PRIVATE -fno-sanitize=all)
  target_link_options(${name} PRIVATE -fno-sanitize=all LINKER:--no-as-needed)
  target_link_libraries(${name} PRIVATE ${ARGN} ${CMAKE_DL_LIBS})
  add_dependencies(test_programs parley_${module} ${name})
endfunction()
parley_stand_in(scripted_verbs verbs deps::verbs)
parley_stand_in(strict_verbs verbs deps::verbs)
parley_stand_in(strict_fabric libfabric)
parley_stand_in(strict_ucx ucx)

if(PARLEY_OTHER_LIBFABRIC)
  set(other_libfabric --share ${PARLEY_OTHER_LIBFABRIC})
endif()

# One test, so that the guest boots once. The test bed does the isolating.
add_test(NAME rdma/all COMMAND ${PROJECT_SOURCE_DIR}/tools/rdma-testbed --build ${PROJECT_BINARY_DIR}
                               ${other_libfabric} --timeout 1500 $<TARGET_FILE:rdma_tests>)
set_tests_properties(rdma/all PROPERTIES LABELS rdma SKIP_RETURN_CODE 77 TIMEOUT 1600 RUN_SERIAL ON)
set_property(TEST rdma/all APPEND PROPERTY ENVIRONMENT TEST_OTHER_LIBFABRIC=${PARLEY_OTHER_LIBFABRIC})
