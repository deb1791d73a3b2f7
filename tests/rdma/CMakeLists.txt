parley_test_binary(rdma)
add_dependencies(rdma_tests test_programs job_tests)

if(TARGET parley_verbs)
  add_library(ibverbs_stand_in MODULE stand_in/ibverbs.cpp)
  set_target_properties(ibverbs_stand_in PROPERTIES PREFIX ""
                        LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  # It is preloaded into shells too, which have no sanitizer's runtime.
  target_compile_options(ibverbs_stand_in PRIVATE -fno-sanitize=all)
  target_link_options(ibverbs_stand_in PRIVATE -fno-sanitize=all LINKER:--no-as-needed)
  target_link_libraries(ibverbs_stand_in PRIVATE deps::verbs ${CMAKE_DL_LIBS})
  add_dependencies(test_programs parley_verbs ibverbs_stand_in)
endif()

# One test, so that the guest boots once. The test bed does the isolating.
add_test(NAME rdma/all COMMAND ${PROJECT_SOURCE_DIR}/tools/rdma-testbed --build ${PROJECT_BINARY_DIR}
                               --timeout 900 $<TARGET_FILE:rdma_tests>)
set_tests_properties(rdma/all PROPERTIES LABELS rdma SKIP_RETURN_CODE 77 TIMEOUT 1000 RUN_SERIAL ON)
