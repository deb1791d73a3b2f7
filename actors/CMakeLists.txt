parley_sources(.)
target_link_libraries(parley PRIVATE deps::caf)

# No payload passes through an actor, and optimising CAF's templates fully takes long.
file(GLOB actors CONFIGURE_DEPENDS *.cpp)
set_source_files_properties(${actors} TARGET_DIRECTORY parley PROPERTIES COMPILE_OPTIONS -Og)
