file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(parley_caf SHARED ${sources})
add_library(Parley::caf ALIAS parley_caf)
target_link_libraries(parley_caf PUBLIC parley deps::caf PRIVATE parley_internals)
# CAF's templates are most of what there is to compile, so that is done once.
set_target_properties(parley_caf PROPERTIES UNITY_BUILD ON)
target_compile_options(parley_caf PRIVATE -fno-semantic-interposition)
