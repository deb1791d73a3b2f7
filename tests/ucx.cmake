# Adds the conformance suite over UCX's shared memory and over its TCP, as job/NAME-shm and so on.
function(parley_ucx_job_tests name)
  parley_job_test(${name}-shm 2 messaging=ucx ${ARGN})
  parley_job_test(${name}-tcp 3 messaging=ucx ${ARGN})
  parley_job_test(${name}-little-credit 3 messaging=ucx messaging.ucx.credit=16KiB ${ARGN})
  parley_job_test(${name}-window-shm 3 window=ucx ${ARGN} FILTER "[windows]")
  parley_job_test(${name}-window-tcp 2 window=ucx messaging=ucx ${ARGN} FILTER "[windows]")
  parley_loss_test(${name} messaging=ucx ${ARGN})
  set_property(TEST job/${name}-tcp job/${name}-window-tcp APPEND PROPERTY ENVIRONMENT UCX_TLS=tcp)
endfunction()

if(TARGET parley_ucx)
  add_dependencies(test_programs parley_ucx)
  add_dependencies(job_tests parley_ucx)
  add_dependencies(cluster_tests job_tests)
  parley_ucx_job_tests(ucx)
  parley_loss_test(ucx-window messaging=ucx window=ucx)
  parley_job_test(ucx-leaver 3 messaging=ucx FILTER "[leaver]")
  parley_job_test(ucx-never-spinning 2 messaging=ucx progress.adaptive.spin=0s)
  parley_job_test(ucx-manual 2 messaging=ucx progress=manual FILTER "~[background]~[.]")
  parley_job_test(ucx-spin 2 messaging=ucx progress=spin)
  parley_job_test(ucx-event-own-lane 2 messaging=ucx progress=event)
  parley_on_own_lane(job/ucx-event-own-lane)
  if(TEST job/shm-huge)
    parley_job_test(ucx-huge 2 messaging=ucx FILTER "[huge]")
  endif()
endif()

# The same tests again, or in the slow virtual machine the conformance suite,
# with the module that was built for PARLEY_OTHER_UCX.
if(TARGET parley_other_ucx)
  add_dependencies(test_programs parley_other_ucx)
  add_dependencies(job_tests parley_other_ucx)
  get_target_property(folder parley_other_ucx LIBRARY_OUTPUT_DIRECTORY)
  file(MAKE_DIRECTORY ${folder})
  file(CREATE_LINK ../parley/verbs.so ${folder}/verbs.so SYMBOLIC)

  parley_ucx_job_tests(other-ucx module_folder=${folder})
  foreach(kind IN ITEMS command cluster)
    parley_test(${kind} other-ucx $<TARGET_FILE:${kind}_tests> --filenames-as-tags "[#ucx]")
  endforeach()
  add_test(NAME rdma/other-ucx
           COMMAND ${PROJECT_SOURCE_DIR}/tools/rdma-testbed --build ${PROJECT_BINARY_DIR}
                   --share ${PARLEY_OTHER_UCX} --timeout 900 $<TARGET_FILE:rdma_tests>
                   [ucx][conformance])
  set_tests_properties(rdma/other-ucx PROPERTIES
                       LABELS rdma SKIP_RETURN_CODE 77 TIMEOUT 1000 RUN_SERIAL ON)
  set_property(TEST command/other-ucx cluster/other-ucx rdma/other-ucx
               APPEND PROPERTY ENVIRONMENT PARLEY_MODULE_FOLDER=${folder})
endif()
