# The harness needs only the standard library, so that any MPI's wrapper can link it.
file(GLOB sources CONFIGURE_DEPENDS harness/*.cpp)
add_library(bench_harness STATIC ${sources})
target_include_directories(bench_harness PUBLIC ${PROJECT_SOURCE_DIR}/include)
# Only for quoted names, or the script `compare` would stand in for the standard header.
target_compile_options(bench_harness PUBLIC -iquote${CMAKE_CURRENT_SOURCE_DIR})
set_target_properties(bench_harness PROPERTIES POSITION_INDEPENDENT_CODE ON)

# Nothing in the report or the comparison is timed, so optimising them would only slow the build.
file(GLOB sources CONFIGURE_DEPENDS report/*.cpp process/*.cpp)
add_library(bench_report STATIC ${sources})
target_link_libraries(bench_report PUBLIC bench_harness deps::fmt PRIVATE deps::json)
target_compile_options(bench_report PRIVATE -O0)

add_library(bench_tasks STATIC ranks/parley_overlap.cpp ranks/parley_tasks.cpp)
target_link_libraries(bench_tasks PUBLIC bench_harness Parley::parley PRIVATE ${CMAKE_DL_LIBS})

# Its rival is caf::io, whose interface has changed since.
find_library(caf_io_LIBRARY caf_io)
if(caf_io_LIBRARY AND parley_caf_major EQUAL 0)
  add_library(bench_actors MODULE ranks/actors.cpp)
  target_link_libraries(bench_actors PRIVATE bench_harness Parley::caf ${caf_io_LIBRARY})
  add_dependencies(parley_command bench_actors)
endif()

add_library(bench_objects MODULE ranks/objects.cpp)
target_link_libraries(bench_objects PRIVATE bench_harness Parley::parley)
add_dependencies(parley_command bench_objects)

find_package(TBB QUIET)
if(TBB_FOUND)
  add_library(bench_tbb MODULE ranks/tbb.cpp)
  target_link_libraries(bench_tbb PRIVATE bench_harness Parley::parley TBB::tbb)
  add_dependencies(parley_command bench_tbb)
endif()

add_executable(bench_parley ranks/parley.cpp)
target_link_libraries(bench_parley PRIVATE bench_tasks)
add_executable(bench_scaling ranks/scaling.cpp)
target_link_libraries(bench_scaling PRIVATE Parley::parley)
add_executable(bench_late_rank ranks/late_rank.cpp)
target_link_libraries(bench_late_rank PRIVATE Parley::parley)
add_executable(bench_instructions ranks/instructions.cpp)
target_link_libraries(bench_instructions PRIVATE Parley::mpi)
add_executable(bench_mpi ranks/mpi.cpp)
target_link_libraries(bench_mpi PRIVATE bench_harness Parley::mpi)
add_executable(bench_patterns ranks/patterns.cpp)
target_link_libraries(bench_patterns PRIVATE bench_harness Parley::mpi)
add_executable(bench_devices ranks/devices.cpp)
target_link_libraries(bench_devices PRIVATE bench_harness Parley::mpi ${CMAKE_DL_LIBS})
target_link_libraries(parley_command PRIVATE bench_report bench_tasks)

file(GLOB sources CONFIGURE_DEPENDS comparison/*.cpp)
add_executable(bench_compare ${sources})
target_link_libraries(bench_compare PRIVATE bench_report parley parley_internals)
target_compile_options(bench_compare PRIVATE -O0)
set(folders
  PARLEY_SOURCE_DIR="${PROJECT_SOURCE_DIR}" PARLEY_BINARY_DIR="${PROJECT_BINARY_DIR}"
  PARLEY_HARNESS="$<TARGET_FILE:bench_harness>" PARLEY_COMPILER="${CMAKE_CXX_COMPILER}")
set_source_files_properties(comparison/installations.cpp PROPERTIES COMPILE_DEFINITIONS "${folders}")
add_dependencies(bench_compare bench_parley bench_mpi bench_patterns parley_command)
if(PARLEY_BUILD_EXAMPLES)
  add_dependencies(bench_compare example_uts)
endif()
set_target_properties(bench_parley bench_mpi bench_patterns bench_scaling bench_instructions bench_devices
                      bench_late_rank bench_compare
                      PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bench)

# The comparison compiles these itself, once for each peer. The targets show them to clang-tidy.
add_library(bench_python OBJECT EXCLUDE_FROM_ALL ranks/python.cpp)
target_link_libraries(bench_python PRIVATE bench_harness Parley::mpi)
find_path(ucx_INCLUDE_DIR ucp/api/ucp.h)
if(ucx_INCLUDE_DIR)
  add_library(bench_ucp OBJECT EXCLUDE_FROM_ALL ranks/ucp.cpp)
  target_include_directories(bench_ucp SYSTEM PRIVATE ${ucx_INCLUDE_DIR})
  target_link_libraries(bench_ucp PRIVATE bench_harness)
endif()
