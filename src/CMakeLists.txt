parley_sources(core)
target_link_libraries(parley PRIVATE deps::toml)
parley_sources(group)
parley_sources(bootstrap)
parley_sources(messaging)
parley_sources(transport)


parley_component(transport verbs)
parley_component(messaging ucx)

parley_component(bootstrap single)
parley_component(bootstrap pmi)
parley_write_registry()
