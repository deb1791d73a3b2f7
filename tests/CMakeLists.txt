find_package(Catch2 QUIET)
if(NOT Catch2_FOUND)
  message(FATAL_ERROR "Parley's tests need Catch2: install the package catch2 (`tools/dev build` "
                      "does so on Debian), or configure with -DPARLEY_BUILD_TESTS=OFF.")
endif()

# Tests spend their time in the library, so optimising them would only slow the build.
add_compile_options(-O0)

set(isolate ${PROJECT_SOURCE_DIR}/tools/isolate)

set(PARLEY_TEST_LAUNCHER "" CACHE FILEPATH
    "Another build's `parley`, which starts the job tests so that this build need not make one")
set(launcher $<TARGET_FILE:parley_command>)
if(PARLEY_TEST_LAUNCHER)
  set(launcher ${PARLEY_TEST_LAUNCHER})
endif()

file(GLOB sources CONFIGURE_DEPENDS support/*.cpp)
list(FILTER sources EXCLUDE REGEX "/main\\.cpp$")
add_library(test_support STATIC ${sources})
target_include_directories(test_support PUBLIC ${CMAKE_CURRENT_SOURCE_DIR})
target_link_libraries(test_support PUBLIC parley_internals Catch2::Catch2 deps::json)
set_source_files_properties(support/process.cpp PROPERTIES COMPILE_DEFINITIONS
  "PARLEY_SOURCE_DIR=\"${PROJECT_SOURCE_DIR}\";PARLEY_BINARY_DIR=\"${PROJECT_BINARY_DIR}\"")
# It must be the first to include Catch2, whose own code is not under test.
set_source_files_properties(support/catch.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON
                            COMPILE_OPTIONS -fno-sanitize=undefined)
add_library(test_main OBJECT support/main.cpp)
target_link_libraries(test_main PRIVATE test_support)

# Everything that the tests start: the command, the examples and tests/programs.
add_custom_target(test_programs)
add_dependencies(test_programs parley_command)
if(PARLEY_BUILD_EXAMPLES)
  get_directory_property(examples DIRECTORY ../examples BUILDSYSTEM_TARGETS)
  add_dependencies(test_programs ${examples} balancer-greedy collective-chain progress-backoff
                   progress-bursts transport-slow)
endif()
file(GLOB sources CONFIGURE_DEPENDS programs/*.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(program_${name} ${source})
  set_target_properties(program_${name} PROPERTIES OUTPUT_NAME ${name}
                        RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/programs)
  target_link_libraries(program_${name} PRIVATE parley parley_internals)
  add_dependencies(test_programs program_${name})
endforeach()
foreach(name IN ITEMS mpi_job mpi_bindings_job mpi_file_job mpi_process_job mpi_request_job
                      mpi_tool_job mpi_type_job process_life)
  target_link_libraries(program_${name} PRIVATE Parley::mpi)
endforeach()

add_custom_target(parameter_docs COMMENT "Renewing the tables of docs/parameters.md" VERBATIM
  COMMAND program_parameter_reference ${PROJECT_SOURCE_DIR}/docs/parameters.md --write)

# Builds tests/KIND/*.cpp into KIND_tests. A folder without a main.cpp gets support's.
function(parley_test_binary kind)
  file(GLOB sources CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/tests/${kind}/*.cpp)
  if(NOT EXISTS ${PROJECT_SOURCE_DIR}/tests/${kind}/main.cpp)
    list(APPEND sources $<TARGET_OBJECTS:test_main>)
  endif()
  add_executable(${kind}_tests ${sources})
  target_link_libraries(${kind}_tests PRIVATE test_support parley)
endfunction()

# Adds the CTest test KIND/NAME, with the label KIND, which runs a command in isolation.
function(parley_test kind name)
  add_test(NAME ${kind}/${name} COMMAND ${isolate} ${ARGN})
  set_tests_properties(${kind}/${name} PROPERTIES LABELS ${kind} SKIP_RETURN_CODE 77 TIMEOUT 300)
endfunction()

# Adds one CTest test for each file of KIND_tests that has test cases.
function(parley_test_each_file kind)
  file(GLOB sources ${PROJECT_SOURCE_DIR}/tests/${kind}/*.cpp)
  foreach(source IN LISTS sources)
    file(STRINGS ${source} cases REGEX "TEST_CASE" LIMIT_COUNT 1)
    cmake_path(GET source STEM name)
    if(cases)
      parley_test(${kind} ${name} $<TARGET_FILE:${kind}_tests> --filenames-as-tags "[#${name}]~[.]")
    endif()
  endforeach()
endfunction()

# Adds the CTest test job/NAME: job_tests on RANKS ranks, with the settings (NAME=VALUE) that
# follow. What follows FILTER goes to Catch2.
function(parley_job_test name ranks)
  cmake_parse_arguments(arg "" "" "FILTER" ${ARGN})
  list(TRANSFORM arg_UNPARSED_ARGUMENTS PREPEND "--set=" OUTPUT_VARIABLE settings)
  parley_test(job ${name} ${launcher} run -n ${ranks} --tag-output ${settings}
              $<TARGET_FILE:job_tests> ${arg_FILTER})
endfunction()

foreach(kind IN ITEMS unit job command cluster)
  parley_test_binary(${kind})
endforeach()
file(GLOB sources CONFIGURE_DEPENDS job/tasks/*.cpp job/objects/*.cpp job/generated/*.cpp)
target_sources(job_tests PRIVATE ${sources})
foreach(kind IN ITEMS unit command cluster)
  parley_test_each_file(${kind})
endforeach()

target_include_directories(unit_tests PRIVATE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/actors)
target_link_libraries(unit_tests PRIVATE bench_report deps::caf)
add_dependencies(unit_tests parley_hwloc)
# The checks of undefined behaviour double the time that CAF's templates take to compile.
target_compile_options(unit_tests PRIVATE -fno-sanitize=undefined)
if(NOT PARLEY_TEST_LAUNCHER)
  add_dependencies(job_tests parley_command)
endif()
add_dependencies(command_tests bench_compare job_tests test_programs)
add_dependencies(cluster_tests test_programs)

set(PARLEY_OTHER_OPEN_MPI "" CACHE PATH "Prefix of a second Open MPI, whose mpirun is tested too")
if(PARLEY_OTHER_OPEN_MPI)
  set_property(TEST cluster/launchers APPEND PROPERTY ENVIRONMENT
               PARLEY_TEST_OTHER_OPEN_MPI=${PARLEY_OTHER_OPEN_MPI})
endif()

set(PARLEY_OTHER_LIBFABRIC "" CACHE PATH "Prefix of a second libfabric, on which the module is tested too")

parley_add_component(collective linear components/linear.cpp)
set_target_properties(collective-linear PROPERTIES
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/components)
add_dependencies(job_tests collective-linear)
set(own_components component_path=${CMAKE_CURRENT_BINARY_DIR}/components)

include(job/suite.cmake)
add_subdirectory(mpi)
parley_test(job mpi ${launcher} run -n 3 $<TARGET_FILE:mpi_suite>)
parley_test(job mpi-messages ${launcher} run -n 4 --set=collective.shared_memory=never
            $<TARGET_FILE:mpi_suite>)
parley_test(job mpi-shuffled-outside ${launcher} run -n 3 --set=shuffle=1 --set=shuffle_delay=50us
            --set=${own_components} $<TARGET_FILE:mpi_suite>)
add_subdirectory(packages)
add_subdirectory(gpu)
add_subdirectory(fuzz)
add_subdirectory(rdma)
include(ucx.cmake)
include(libfabric.cmake)

parley_test(command missing_package ${CMAKE_COMMAND} -G ${CMAKE_GENERATOR}
            -S ${PROJECT_SOURCE_DIR} -B ${CMAKE_CURRENT_BINARY_DIR}/missing_package
            -DCMAKE_CXX_COMPILER=${CMAKE_CXX_COMPILER}
            -DCMAKE_FIND_ROOT_PATH=/nowhere -DCMAKE_FIND_ROOT_PATH_MODE_INCLUDE=ONLY)
set_tests_properties(command/missing_package PROPERTIES
                     PASS_REGULAR_EXPRESSION "CMake Error.*install the package libcaf-dev")
