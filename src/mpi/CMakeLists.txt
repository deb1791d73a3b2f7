# What `parley cc` points at: LIBDIR/parley/mpi, with the same shape in the build and when installed.
set(home ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/parley/mpi)
file(MAKE_DIRECTORY ${home}/bin ${home}/include/parley_mpi)
file(CREATE_LINK ${PROJECT_SOURCE_DIR}/include/parley ${home}/include/parley SYMBOLIC)
set(parley_mpi_tools mpicc mpicc_abi mpicc_mpich mpicxx mpicxx_abi mpicxx_mpich mpifort mpif90 mpif77
    mpiexec mpirun CACHE INTERNAL "The names of the links to the command")
foreach(name IN ITEMS ${parley_mpi_tools})
  file(CREATE_LINK ../../../../bin/parley ${home}/bin/${name} SYMBOLIC)
endforeach()

# Each function has a second name, for profilers that replace the first, and a third for translations.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} include/*.h)
set(prototypes "/* The names that profilers call. */\n#pragma once\n\n")
set(aliases "parley_MPIX_Query_cuda_support = MPIX_Query_cuda_support;\n")
foreach(header IN LISTS headers)
  configure_file(${header} ${home}/${header} COPYONLY)
  file(READ ${header} text)
  string(REGEX MATCHALL "\n[A-Za-z_]+ MPI_[A-Za-z0-9_]+\\([^)]*\\)" functions "${text}")
  foreach(function IN LISTS functions)
    string(REGEX MATCH "([A-Za-z_]+) (MPI_[A-Za-z0-9_]+)(.*)" unused "${function}")
    string(APPEND prototypes "${CMAKE_MATCH_1} P${CMAKE_MATCH_2}${CMAKE_MATCH_3};\n")
    string(APPEND aliases "P${CMAKE_MATCH_2} = ${CMAKE_MATCH_2};\n")
    string(APPEND aliases "parley_${CMAKE_MATCH_2} = ${CMAKE_MATCH_2};\n")
  endforeach()
  list(APPEND all_functions ${functions})
endforeach()
file(CONFIGURE OUTPUT ${home}/include/parley_mpi/profiling.h CONTENT "@prototypes@" @ONLY)
file(CONFIGURE OUTPUT aliases.ld CONTENT "@aliases@" @ONLY)

file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
list(FILTER sources EXCLUDE REGEX "/mpi/(replacement|translation)/[^/]*(/[^/]*)?$")
add_library(parley_mpi_objects OBJECT ${sources})
set_target_properties(parley_mpi_objects PROPERTIES POSITION_INDEPENDENT_CODE ON
                      VISIBILITY_INLINES_HIDDEN ON)
target_include_directories(parley_mpi_objects PRIVATE ${PROJECT_SOURCE_DIR}/src ${home}/include)
target_compile_definitions(parley_mpi_objects PRIVATE PARLEY_VERSION="${PROJECT_VERSION}")
target_compile_options(parley_mpi_objects PRIVATE -fno-plt -fno-semantic-interposition)
target_link_libraries(parley_mpi_objects PRIVATE parley deps::fmt)

foreach(library IN ITEMS parley_mpi parley_mpi_abi)
  add_library(${library} SHARED $<TARGET_OBJECTS:parley_mpi_objects>)
  target_link_libraries(${library} PUBLIC parley PRIVATE deps::fmt ${CMAKE_DL_LIBS})
  target_link_options(${library} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/aliases.ld)
  parley_shared_library(${library} ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
endforeach()
add_library(Parley::mpi ALIAS parley_mpi)
set_target_properties(parley_mpi PROPERTIES EXPORT_NAME mpi)
target_include_directories(parley_mpi PUBLIC
  $<BUILD_INTERFACE:${home}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_LIBDIR}/parley/mpi/include>)

# The name that the standard ABI asks for. As a filter it passes every call on to the other library,
# so that a process which loads both has one MPI.
set_target_properties(parley_mpi_abi PROPERTIES OUTPUT_NAME mpi_abi VERSION 1 SOVERSION 1
                      LIBRARY_OUTPUT_DIRECTORY ${home}/lib INSTALL_RPATH $ORIGIN/../../..)
target_link_options(parley_mpi_abi PRIVATE LINKER:--filter=$<TARGET_SONAME_FILE_NAME:parley_mpi>)
add_dependencies(parley_mpi_abi parley_mpi)

add_subdirectory(translation)

# It is loaded into programs that were built without a sanitizer, and needs no C++ runtime.
add_library(parley_auditor MODULE replacement/auditor.cpp)
set_target_properties(parley_auditor PROPERTIES PREFIX "" OUTPUT_NAME replace
                      LIBRARY_OUTPUT_DIRECTORY ${home})
target_compile_options(parley_auditor PRIVATE -fno-exceptions -fno-sanitize=all)
target_link_options(parley_auditor PRIVATE -fno-sanitize=all LINKER:--as-needed)
target_link_libraries(parley_auditor PRIVATE ${CMAKE_DL_LIBS})
