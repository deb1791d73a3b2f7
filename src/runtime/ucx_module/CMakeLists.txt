# One module serves the `ucx` component of every framework.
file(GLOB sources CONFIGURE_DEPENDS *.cpp ${PROJECT_SOURCE_DIR}/src/*/ucx/module/*.cpp)
parley_module(ucx HEADER ucp/api/ucp.h LIBRARIES ucp uct ucs PACKAGE libucx-dev SOURCES ${sources}
              OLDEST "UCX 1.13" CHECK "UCP_API_VERSION >= UCP_VERSION(1, 13)")

set(PARLEY_OTHER_UCX "" CACHE PATH
    "Prefix of a second UCX, for which the module is built into lib/parley-other-ucx and tested")
if(TARGET parley_ucx AND PARLEY_OTHER_UCX)
  if(NOT EXISTS ${PARLEY_OTHER_UCX}/include/ucp/api/ucp.h)
    message(FATAL_ERROR "PARLEY_OTHER_UCX: ${PARLEY_OTHER_UCX} has no include/ucp/api/ucp.h")
  endif()
  parley_add_module(parley_other_ucx NAME ucx SOURCES ${sources}
                    FOLDER ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/parley-other-ucx)

  # Only UCX's own headers are taken from the prefix, which may hold another fmt too.
  set(headers ${CMAKE_CURRENT_BINARY_DIR}/other-ucx)
  file(MAKE_DIRECTORY ${headers})
  foreach(part ucm ucp ucs uct)
    file(CREATE_LINK ${PARLEY_OTHER_UCX}/include/${part} ${headers}/${part} SYMBOLIC)
  endforeach()
  target_include_directories(parley_other_ucx SYSTEM PRIVATE ${headers})
  target_link_libraries(parley_other_ucx PRIVATE
                        ${PARLEY_OTHER_UCX}/lib/libucp.so ${PARLEY_OTHER_UCX}/lib/libuct.so
                        ${PARLEY_OTHER_UCX}/lib/libucs.so)
  # The same sources need not be linted twice.
  set_target_properties(parley_other_ucx PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
endif()
