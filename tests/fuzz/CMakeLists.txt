# The parsers are compiled again, with the counters that guide the fuzzer.
set(parsers
  src/bootstrap/pmi/client.cpp src/bootstrap/pmi/connection.cpp src/bootstrap/pmi/wire.cpp
  src/bootstrap/pmi/other_jobs.cpp tools/parley/run/plan.cpp
  src/bootstrap/stored_bootstrap.cpp src/selection/rank_values.cpp src/base/hash.cpp src/base/watch_set.cpp
  src/base/packing.cpp src/base/long_copy.cpp src/transport/link.cpp
  src/transport/tcp/connection.cpp src/platform/tcp/greeting.cpp tools/parley/run/agreements.cpp
  tools/parley/run/channel.cpp tools/parley/run/pmi_server.cpp tools/parley/run/waiter.cpp)
list(TRANSFORM parsers REPLACE ".+" "#include \"${PROJECT_SOURCE_DIR}/\\0\"\n")
list(JOIN parsers "" parsers)
file(CONFIGURE OUTPUT parsers_under_test.cpp CONTENT "${parsers}")

add_library(fuzz_targets OBJECT parsers.cpp)
target_include_directories(fuzz_targets PUBLIC .. ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tools/parley)
target_link_libraries(fuzz_targets PUBLIC parley_internals)
set_target_properties(fuzz_targets PROPERTIES EXCLUDE_FROM_ALL ON)

if(CMAKE_CXX_COMPILER_ID STREQUAL "Clang" AND CMAKE_CXX_FLAGS MATCHES "-fsanitize=address")
  add_executable(fuzzer ${CMAKE_CURRENT_BINARY_DIR}/parsers_under_test.cpp)
  target_link_libraries(fuzzer PRIVATE fuzz_targets)
  target_compile_options(fuzz_targets PUBLIC -fsanitize=fuzzer)
  target_link_options(fuzzer PRIVATE -fsanitize=fuzzer)
  parley_test(fuzz parsers $<TARGET_FILE:fuzzer> -seed=1 -runs=100000 -max_len=2000
              -dict=${CMAKE_CURRENT_SOURCE_DIR}/words.dict)
endif()
