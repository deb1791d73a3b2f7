parley_sources(.)
target_link_libraries(parley PRIVATE deps::caf)
