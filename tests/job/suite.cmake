# Under a sanitizer many ranks are slow at collectives, which have a test of their own below.
set(crowded "")
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(crowded "~[collectives]~[.]")
endif()

# The conformance suite over messaging/native, with each transport and progress component.
parley_job_test(self 1 FILTER "~[two-ranks]~[.]")
parley_job_test(shm 2)
parley_job_test(shm-crowded 5 FILTER ${crowded})
parley_job_test(shm-rings-only 3 transport.shm.cross_memory=false)
parley_job_test(shm-little-credit 3 messaging.native.credit=8KiB)
parley_job_test(shm-never-spinning 2 progress.adaptive.spin=0s)
parley_job_test(shm-manual 2 progress=manual FILTER "~[background]~[.]")
parley_job_test(tcp 2 transport=tcp)
parley_job_test(tcp-crowded 4 transport=tcp FILTER ${crowded})
parley_job_test(tcp-manual 2 transport=tcp progress=manual FILTER "~[background]~[.]")
parley_job_test(shm-spin 2 progress=spin progress.batch=8)
parley_job_test(shm-event 3 progress=event progress.actors=1)
parley_job_test(tcp-spin 2 transport=tcp progress=spin progress.actors=2)
parley_job_test(tcp-event 2 transport=tcp progress=event)
parley_job_test(most-lanes 2 FILTER "[most-lanes]")

# Has the tests take a group with a lane of its own for the world.
function(parley_on_own_lane)
  set_property(TEST ${ARGN} APPEND PROPERTY ENVIRONMENT PARLEY_TEST_OWN_LANE=1)
endfunction()
parley_job_test(shm-own-lane 3)
parley_job_test(tcp-manual-own-lane 2 transport=tcp progress=manual FILTER "~[background]~[.]")
parley_on_own_lane(job/shm-own-lane job/tcp-manual-own-lane)

# Groups of every size up to 17, the comparison of calls, and as many groups as a rank can have.
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  parley_job_test(collectives-7 7 FILTER "[collectives]")
else()
  parley_job_test(collectives-17 17 FILTER "[collectives]")
endif()
parley_job_test(collectives-checked 4 check=true FILTER "[collectives],[checked]")
parley_job_test(collectives-shared 3 collective.shared_memory=always FILTER "[collectives]")
parley_job_test(most-groups 2 FILTER "[most-groups]")
add_dependencies(cluster_tests job_tests)

# For tests/command/mismatches.cpp.
target_link_libraries(program_mismatch_job PRIVATE Parley::mpi)

# Ranks whose collectives differ, and ranks that send much before they receive.
function(parley_stall_test name ranks)
  parley_job_test(stalls-${name} ${ranks} ${ARGN} FILTER "[disagreeing],[floods]")
endfunction()
parley_stall_test(shm 2)
parley_stall_test(tcp-manual 3 transport=tcp progress=manual)
if(TARGET parley_ucx)
  parley_stall_test(ucx 2 messaging=ucx)
endif()
parley_job_test(disagreeing-9 9 FILTER "[disagreeing]~[many]")

# Twelve of the ranks are killed, one after the other.
function(parley_loss_test name)
  list(TRANSFORM ARGN PREPEND "--set=" OUTPUT_VARIABLE settings)
  parley_test(job losses-${name} ${launcher} run -n 15 --keep-going --tag-output ${settings}
              $<TARGET_FILE:job_tests> [losses])
  set_tests_properties(job/losses-${name} PROPERTIES FAIL_REGULAR_EXPRESSION "warning: ranks? [0-2][ ,-]")
endfunction()
parley_loss_test(shm)
parley_loss_test(tcp transport=tcp progress=manual)
parley_loss_test(own-lane)
parley_loss_test(shared collective.shared_memory=always)
parley_job_test(leaver 3 FILTER "[leaver]")
parley_job_test(leaver-shared 3 collective.shared_memory=always FILTER "[leaver]")
parley_job_test(leaver-spin-own-lane 3 progress=spin FILTER "[leaver]")
parley_on_own_lane(job/losses-own-lane job/leaver-spin-own-lane)

parley_job_test(chains 1 FILTER "[chains]")
parley_job_test(slow-rounds 2 FILTER "[slow-rounds]")

# Collections, containers, task graphs and checkpoints.
parley_job_test(objects-self 1 FILTER "[objects]~[two-ranks]")
parley_job_test(objects-shm 3 FILTER "[objects]")
parley_job_test(objects-tcp 2 transport=tcp function.budget=1KiB FILTER "[objects]")
parley_job_test(objects-manual-own-lane 2 progress=manual FILTER "[objects]")
parley_on_own_lane(job/objects-manual-own-lane)
parley_job_test(objects-rotated 3 balancer=rotate FILTER "[any-balancer]")

# Generated programs. `tools/dev test generated` runs an hour of them.
parley_job_test(generated-shm 3 FILTER "[generated]")
parley_job_test(generated-tcp 2 transport=tcp function.budget=1KiB FILTER "[generated]")
parley_test(job generated-killing ${launcher} run -n 5 --keep-going --tag-output
            $<TARGET_FILE:job_tests> [killing])

# Batches of 256 bytes, of which four are a target's credit.
parley_job_test(tasks-little-credit 3 function.budget=1KiB FILTER "[tasks]")

# Allocated windows on one host take window/shared in the tests above, and others window/native.
parley_job_test(window-native 3 window=native FILTER "[windows]")
parley_test(job window-losses ${launcher} run -n 4 --keep-going --tag-output --set=progress=manual
            $<TARGET_FILE:job_tests> [window-losses])
set_tests_properties(job/window-losses PROPERTIES FAIL_REGULAR_EXPRESSION "warning: ranks? [01][ ,-]")

add_dependencies(job_tests program_without_cross_memory)
foreach(call IN ITEMS read write)
  parley_test(job shm-${call}-refused $<TARGET_FILE:program_without_cross_memory> ${call}
              ${launcher} run -n 2 --tag-output $<TARGET_FILE:job_tests>)
endforeach()

# CAF's templates are slow to compile, and the thread sanitizer cannot see into its library.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize=thread")
  add_executable(actor_tests actors/network.cpp job/main.cpp)
  target_link_libraries(actor_tests PRIVATE test_support parley_caf)
  target_compile_options(actor_tests PRIVATE -fno-sanitize=undefined)
  add_dependencies(job_tests actor_tests)
  function(parley_actor_test name ranks)
    parley_test(job actors-${name} ${launcher} run -n ${ranks} --tag-output ${ARGN}
                $<TARGET_FILE:actor_tests>)
  endfunction()
  parley_test(job actors-self ${launcher} run -n 1 $<TARGET_FILE:actor_tests> "~[two-ranks]~[.]")
  parley_actor_test(shm 2)
  parley_actor_test(tcp 3 --set=transport=tcp)
  parley_test(job actors-losses ${launcher} run -n 3 --keep-going $<TARGET_FILE:actor_tests> [losses])
  set_tests_properties(job/actors-losses PROPERTIES FAIL_REGULAR_EXPRESSION "warning: rank [01] ")
  if(TARGET parley_ucx)
    parley_actor_test(ucx 3 --set=messaging=ucx)
  endif()
endif()

# A sanitizer's shadow of such a message would not fit most machines.
if(NOT CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  parley_job_test(shm-huge 2 FILTER "[huge]")
  parley_job_test(tcp-huge 2 transport=tcp FILTER "[huge]")
endif()

# Algorithms from outside, and a job whose arrivals and accesses are delayed.
parley_job_test(collectives-outside 3 ${own_components} FILTER "[collectives]")
parley_job_test(generated-shuffled 3 shuffle=1 shuffle_delay=50us FILTER "[generated]")
parley_job_test(windows-shuffled 3 shuffle=2 shuffle_delay=50us FILTER "[windows]")
