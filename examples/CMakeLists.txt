set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/examples)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(example_${name} ${source})
  set_target_properties(example_${name} PROPERTIES OUTPUT_NAME ${name})
  target_link_libraries(example_${name} PRIVATE Parley::parley)
endforeach()

parley_require(nettle HEADER nettle/sha1.h LIBRARIES nettle PACKAGE nettle-dev)
# Asio 1.22 does not know that clang has coroutines with g++'s library.
target_compile_definitions(example_calls PRIVATE ASIO_HAS_CO_AWAIT=1 ASIO_HAS_STD_COROUTINE=1)
target_link_libraries(example_uts PRIVATE deps::nettle)
target_link_libraries(example_supervisor PRIVATE Parley::caf)
# These are not timed, and optimising the templates of Asio and CAF is slow.
target_compile_options(example_calls PRIVATE -O0)
target_compile_options(example_supervisor PRIVATE -O0)
