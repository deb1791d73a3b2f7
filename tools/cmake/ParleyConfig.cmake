# Gives the targets Parley::parley, ::mpi, ::caf and ::component, and the function parley_add_component.
include(CMakeFindDependencyMacro)
find_dependency(cereal)
find_dependency(fmt)
include(${CMAKE_CURRENT_LIST_DIR}/ParleyTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/add_component.cmake)
