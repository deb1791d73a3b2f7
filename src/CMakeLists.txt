# The layers, lowest first. Each includes only those before it, which tools/check-layers enforces.
set(layers base config reactor platform selection bootstrap transport progress memory messaging
           group device collective window rpc task balancer object runtime)
foreach(folder IN LISTS layers ITEMS object/checkpoints object/graph base/trace platform/libfabric platform/tcp platform/ucx runtime/explanation)
  parley_sources(${folder})
endforeach()
target_link_libraries(parley PRIVATE deps::asio deps::json deps::toml)

add_subdirectory(caf_bridge)
add_subdirectory(mpi)

parley_add_module(parley_hwloc NAME hwloc FOLDER ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/parley
                  SOURCES platform/module/topology.cpp)
target_link_libraries(parley_hwloc PRIVATE deps::hwloc)

add_subdirectory(runtime/ucx_module)

parley_component(bootstrap single)
parley_component(bootstrap pmi)
parley_component(bootstrap pmix)
parley_component(bootstrap custom)
parley_component(progress adaptive)
parley_component(progress event)
parley_component(progress spin)
parley_component(progress manual)
parley_component(messaging native)
parley_component(messaging ucx)
parley_component(window shared)
parley_component(window native)
parley_component(window ucx)
parley_component(transport self)
parley_component(transport shm)
parley_component(transport tcp)
parley_component(transport verbs)
parley_component(transport libfabric)
parley_component(memory host)
parley_component(memory cuda)
parley_component(collective builtin INTERFACE collective_algorithm)
parley_component(balancer refine)
parley_component(balancer rotate)
parley_write_registry()

# No library or module destroys its statics at exit; the source says why.
add_library(parley_lifetimes OBJECT base/lifetimes/lifetimes.cpp)
set_target_properties(parley_lifetimes PROPERTIES POSITION_INDEPENDENT_CODE ON)
target_link_options(parley_lifetimes INTERFACE LINKER:--wrap=__cxa_atexit
                                               LINKER:--wrap=__cxa_thread_atexit)
foreach(name IN ITEMS "" _mpi _mpi_abi _caf _cuda _hwloc _libfabric _pmix _ucx _other_ucx _verbs)
  if(TARGET parley${name})
    target_link_libraries(parley${name} PRIVATE parley_lifetimes)
  endif()
endforeach()
