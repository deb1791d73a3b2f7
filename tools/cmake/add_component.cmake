# Builds a component from SOURCES into the module FRAMEWORK-NAME.so, which is also its target's name.
function(parley_add_component framework name)
  add_library(${framework}-${name} MODULE ${ARGN})
  set_target_properties(${framework}-${name} PROPERTIES PREFIX "" CXX_VISIBILITY_PRESET hidden)
  target_link_libraries(${framework}-${name} PRIVATE Parley::component)
endfunction()
