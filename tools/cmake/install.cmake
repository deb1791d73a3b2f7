include(CMakePackageConfigHelpers)

set(modules ${CMAKE_INSTALL_LIBDIR}/parley)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(from_programs "$ORIGIN/${to_libraries};$ORIGIN/${to_libraries}/parley")

install(TARGETS parley parley_component EXPORT Parley)
install(DIRECTORY include/ TYPE INCLUDE)
set_target_properties(parley_caf PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(parley_command PROPERTIES INSTALL_RPATH "${from_programs}")
install(TARGETS parley_caf parley_command)
foreach(module IN ITEMS parley_hwloc parley_pmix parley_ucx parley_verbs bench_actors bench_tbb)
  if(TARGET ${module})
    set_target_properties(${module} PROPERTIES INSTALL_RPATH $ORIGIN/..)
    install(TARGETS ${module} DESTINATION ${modules})
  endif()
endforeach()

# The conformance suite, for users' own components.
if(TARGET job_tests)
  set_target_properties(job_tests PROPERTIES BUILD_RPATH_USE_ORIGIN ON BUILD_RPATH "${from_programs}")
  install(PROGRAMS $<TARGET_FILE:job_tests> TYPE BIN RENAME parley-conformance OPTIONAL)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Parley)
write_basic_package_version_file(ParleyConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT Parley NAMESPACE Parley:: FILE ParleyTargets.cmake DESTINATION ${package})
install(FILES ${CMAKE_CURRENT_LIST_DIR}/ParleyConfig.cmake ${CMAKE_CURRENT_LIST_DIR}/add_component.cmake
              ${PROJECT_BINARY_DIR}/ParleyConfigVersion.cmake DESTINATION ${package})
