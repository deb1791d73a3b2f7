file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(parley_actors OBJECT ${sources})
target_link_libraries(parley_actors PRIVATE parley_internals deps::caf)
target_link_libraries(parley PRIVATE parley_actors)

# CAF's templates are most of what there is to compile, so that is done once, and lightly
# optimised: no payload passes through an actor.
set_target_properties(parley_actors PROPERTIES POSITION_INDEPENDENT_CODE ON
                      VISIBILITY_INLINES_HIDDEN ON)
set(level -Og)
if(CMAKE_CXX_FLAGS MATCHES "-fsanitize")
  set(level -O0)
endif()
target_compile_options(parley_actors PRIVATE ${level} -fno-semantic-interposition)
