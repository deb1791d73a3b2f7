# The conformance suite over transport/libfabric. Its threads are not the thread sanitizer's to judge.
if(NOT TARGET parley_libfabric OR CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  return()
endif()
add_dependencies(job_tests parley_libfabric strict_fabric)

# Adds job/libfabric-NAME, with the variable or variables of ENVIRONMENT and the settings that follow.
function(parley_libfabric_test name ranks environment)
  parley_job_test(libfabric-${name} ${ranks} transport=libfabric ${ARGN})
  set_property(TEST job/libfabric-${name} APPEND PROPERTY ENVIRONMENT ${environment})
endfunction()

set(on_tcp transport.libfabric.providers=tcp)
parley_libfabric_test(tcp 2 "" ${on_tcp})
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  return()
endif()
parley_libfabric_test(tcp-own-lane 3 "PARLEY_TEST_OWN_LANE=1;PARLEY_TEST_SMALL=1" ${on_tcp} progress=event)
parley_loss_test(libfabric transport=libfabric ${on_tcp})
foreach(profile IN ITEMS cxi efa opx psm3)
  parley_libfabric_test(${profile} 2
    "LD_PRELOAD=${CMAKE_CURRENT_BINARY_DIR}/rdma/strict_fabric.so;STRICT_DEVICE=${profile};PARLEY_TEST_SMALL=1")
endforeach()

if(PARLEY_OTHER_LIBFABRIC)
  parley_libfabric_test(other-tcp 2 LD_PRELOAD=${PARLEY_OTHER_LIBFABRIC}/lib/libfabric.so.1 ${on_tcp})
endif()
