# Sets parley_caf_major, or refuses the CAF that was found.
file(GLOB headers ${caf_INCLUDE_DIR}/caf/config.hpp ${caf_INCLUDE_DIR}/caf/detail/build_config.hpp)
foreach(header IN LISTS headers)
  file(READ ${header} text)
  # The CAF_VERSION of 1.x leaves out the major number.
  if(text MATCHES "#define CAF_VERSION_STR \"([0-9]+)\\.([0-9]+)")
    set(parley_caf_major ${CMAKE_MATCH_1})
    set(minor ${CMAKE_MATCH_2})
  elseif(text MATCHES "#define CAF_VERSION ([0-9]+)")
    set(parley_caf_major 0)
    math(EXPR minor "${CMAKE_MATCH_1} / 100")
  endif()
endforeach()
if(NOT (parley_caf_major EQUAL 0 AND minor EQUAL 17) AND NOT (parley_caf_major EQUAL 1 AND minor GREATER 0))
  message(FATAL_ERROR "Parley needs CAF 0.17, or a 1.x from 1.1 on, but ${caf_INCLUDE_DIR} has "
                      "${parley_caf_major}.${minor}. Put another on CMAKE_PREFIX_PATH, in a new build folder.")
endif()

# 1.x deprecates the calls that both have.
if(parley_caf_major EQUAL 1)
  target_compile_options(deps::caf INTERFACE -Wno-deprecated-declarations)
endif()
