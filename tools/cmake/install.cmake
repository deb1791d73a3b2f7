include(CMakePackageConfigHelpers)

set(modules ${CMAKE_INSTALL_LIBDIR}/parley)
file(RELATIVE_PATH to_libraries ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set(from_programs "$ORIGIN/${to_libraries};$ORIGIN/${to_libraries}/parley")

install(TARGETS parley parley_caf parley_component parley_mpi EXPORT Parley)
install(DIRECTORY include/ TYPE INCLUDE)
set_target_properties(parley_command PROPERTIES INSTALL_RPATH "${from_programs}")
install(TARGETS parley_command)
install(FILES docs/parley.1 DESTINATION ${CMAKE_INSTALL_MANDIR}/man1)
install(FILES tools/completion.bash RENAME parley
        DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
install(FILES CHANGELOG.md TYPE DOC)
install(DIRECTORY docs/ TYPE DOC PATTERN parley.1 EXCLUDE PATTERN Doxyfile EXCLUDE)
foreach(module IN ITEMS parley_cuda parley_hwloc parley_libfabric parley_pmix parley_ucx parley_verbs bench_actors bench_objects bench_tbb)
  if(TARGET ${module})
    set_target_properties(${module} PROPERTIES INSTALL_RPATH $ORIGIN/..)
    install(TARGETS ${module} DESTINATION ${modules})
  endif()
endforeach()

# The folder of `parley cc`, whose links are relative so that the tree can move.
set(mpi ${CMAKE_INSTALL_FULL_LIBDIR}/parley/mpi)
set(links ${PROJECT_BINARY_DIR}/mpi_links)
file(MAKE_DIRECTORY ${links}/bin ${links}/include)
file(RELATIVE_PATH command ${mpi}/bin ${CMAKE_INSTALL_FULL_BINDIR}/parley)
file(RELATIVE_PATH headers ${mpi}/include ${CMAKE_INSTALL_FULL_INCLUDEDIR}/parley)
file(CREATE_LINK ${headers} ${links}/include/parley SYMBOLIC)
foreach(name IN ITEMS ${parley_mpi_tools})
  file(CREATE_LINK ${command} ${links}/bin/${name} SYMBOLIC)
endforeach()
install(TARGETS parley_mpi_abi DESTINATION ${modules}/mpi/lib)
install(TARGETS parley_mpich_abi parley_mpich_abi_debian DESTINATION ${modules}/mpi/mpich)
install(TARGETS parley_auditor DESTINATION ${modules}/mpi)
install(DIRECTORY ${links}/ DESTINATION ${modules}/mpi)
install(DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/parley/mpi/include DESTINATION ${modules}/mpi
        REGEX "/include/parley$" EXCLUDE)

# The conformance suite, for users' own components.
if(TARGET job_tests)
  set_target_properties(job_tests PROPERTIES BUILD_RPATH_USE_ORIGIN ON BUILD_RPATH "${from_programs}")
  install(PROGRAMS $<TARGET_FILE:job_tests> TYPE BIN RENAME parley-conformance OPTIONAL)
endif()

set(package ${CMAKE_INSTALL_LIBDIR}/cmake/Parley)
write_basic_package_version_file(ParleyConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(EXPORT Parley NAMESPACE Parley:: FILE ParleyTargets.cmake DESTINATION ${package})
configure_package_config_file(${CMAKE_CURRENT_LIST_DIR}/ParleyConfig.cmake.in ParleyConfig.cmake
                              INSTALL_DESTINATION ${package} NO_SET_AND_CHECK_MACRO NO_CHECK_REQUIRED_COMPONENTS_MACRO
                              PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
install(FILES ${PROJECT_BINARY_DIR}/ParleyConfig.cmake ${CMAKE_CURRENT_LIST_DIR}/add_component.cmake
              ${PROJECT_BINARY_DIR}/ParleyConfigVersion.cmake DESTINATION ${package})

file(RELATIVE_PATH to_headers ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
if(NOT cereal_INCLUDE_DIR IN_LIST CMAKE_CXX_IMPLICIT_INCLUDE_DIRECTORIES)
  set(other_headers " -I${cereal_INCLUDE_DIR}")
endif()
configure_file(${CMAKE_CURRENT_LIST_DIR}/parley.pc.in parley.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/parley.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
