# The suite of buffers on a GPU. As job/gpu-NAME it runs on a stand-in for the driver, and as gpu/NAME,
# which only `tools/dev test gpu` asks for, on the machine's own.
set(stand_in ${CMAKE_CURRENT_BINARY_DIR}/stand_in)
add_library(cuda_stand_in SHARED stand_in/driver.cpp)
set_target_properties(cuda_stand_in PROPERTIES OUTPUT_NAME cuda SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${stand_in})
target_link_libraries(cuda_stand_in PRIVATE parley_internals)
target_compile_options(cuda_stand_in PRIVATE -O2)  # it does a GPU's work
# As with the real driver, callers do not know the types behind its pointers.
target_compile_options(cuda_stand_in PRIVATE $<$<CXX_COMPILER_ID:Clang>:-fno-sanitize=function>)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(gpu_tests ${sources} ../job/main.cpp)
target_link_libraries(gpu_tests PRIVATE test_support parley ${CMAKE_DL_LIBS})
target_link_libraries(program_mpi_device_job PRIVATE Parley::mpi ${CMAKE_DL_LIBS})
foreach(target IN ITEMS gpu_tests program_mpi_device_job)
  target_compile_options(${target} PRIVATE -iquote${PROJECT_SOURCE_DIR}/tools/bench)
  add_dependencies(${target} parley_cuda cuda_stand_in)
endforeach()
add_dependencies(gpu_tests program_mpi_device_job)
add_dependencies(job_tests gpu_tests)

# `parley run` gets what follows RUN. ONLY is `stand-in` or `real`.
function(parley_gpu_test name)
  cmake_parse_arguments(arg "" "ONLY" "RUN;ENVIRONMENT;UNDER" ${ARGN})
  set(run ${launcher} run --tag-output ${arg_RUN})
  if(NOT arg_ONLY STREQUAL real)
    parley_test(job gpu-${name} ${arg_UNDER} env LD_LIBRARY_PATH=${stand_in} ${arg_ENVIRONMENT} ${run})
  endif()
  if(NOT arg_ONLY STREQUAL stand-in)
    parley_test(gpu ${name} env PARLEY_TEST_REAL_GPU=1 ${arg_ENVIRONMENT} ${run})
  endif()
endfunction()

set(suite $<TARGET_FILE:gpu_tests>)
set(mpi_job $<TARGET_FILE:program_mpi_device_job>)
set(unmapped PARLEY_TEST_NO_MAPPING=1)
parley_gpu_test(self RUN -n 1 ${suite} "~[two-ranks]~[.]")
parley_gpu_test(shm RUN -n 2 ${suite})
parley_gpu_test(three RUN -n 3 ${suite})
parley_gpu_test(tcp-unshared ENVIRONMENT ${unmapped} PARLEY_TEST_OWN_LANE=1
                RUN -n 2 --set=transport=tcp --set=memory.sharing=nothing --set=memory.staging=1MiB ${suite})
parley_gpu_test(own-gpus ONLY stand-in ENVIRONMENT STAND_IN_GPUS=own
                RUN -n 2 --set=progress=manual ${suite} "~[background]~[.]")
parley_gpu_test(gpus-apart ONLY stand-in ENVIRONMENT STAND_IN_GPUS=apart ${unmapped}
                RUN -n 2 --set=collective.shared_memory=always ${suite})
parley_gpu_test(refusals ONLY stand-in RUN -n 2 ${suite} [stand-in])
parley_gpu_test(deadlock ONLY stand-in RUN -n 1 --set=memory.cuda.stall_timeout=200ms ${suite} [deadlock])
set_tests_properties(job/gpu-deadlock PROPERTIES PASS_REGULAR_EXPRESSION "cuda.deadlock")
parley_gpu_test(due-code ONLY stand-in RUN -n 2 --timeout=3 ${suite} [due-code])
set_tests_properties(job/gpu-due-code PROPERTIES PASS_REGULAR_EXPRESSION "reduction of yours, for a thread")
parley_gpu_test(reset RUN -n 2 ${suite} [reset])
parley_gpu_test(losses RUN -n 3 --keep-going ${suite} [losses])
parley_gpu_test(full ONLY real RUN -n 2 ${suite} [real])
parley_gpu_test(mpi RUN -n 3 ${mpi_job})
parley_gpu_test(mpi-refused RUN -n 2 --set=memory=host ${mpi_job} refused)
parley_gpu_test(mpi-late UNDER ${CMAKE_CURRENT_SOURCE_DIR}/stand_in/with-kernel-driver
                RUN -n 2 ${mpi_job} late)
parley_gpu_test(python ONLY real RUN -n 2 python3 ${CMAKE_CURRENT_SOURCE_DIR}/arrays.py)
parley_gpu_test(python-vmm ONLY real ENVIRONMENT PYTORCH_CUDA_ALLOC_CONF=expandable_segments:True
                RUN -n 2 python3 ${CMAKE_CURRENT_SOURCE_DIR}/arrays.py)
if(TARGET parley_ucx)
  parley_gpu_test(ucx ENVIRONMENT ${unmapped}
                  RUN -n 2 --set=messaging=ucx --set=memory.sharing=nothing --set=memory.through_ucx=false ${suite})
endif()
if(TARGET cuda_heat)
  parley_gpu_test(heat ONLY real RUN -n 2 ${PROJECT_BINARY_DIR}/examples/cuda-heat 512 200)
endif()
