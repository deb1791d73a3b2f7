cmake_minimum_required(VERSION 3.22)
project(Parley VERSION 0.2.0 LANGUAGES CXX
        DESCRIPTION "An actor-based communication runtime for HPC")

option(PARLEY_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(PARLEY_BUILD_EXAMPLES "Build the examples" ${PROJECT_IS_TOP_LEVEL})
option(PARLEY_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)

list(APPEND CMAKE_MODULE_PATH ${PROJECT_SOURCE_DIR}/tools/cmake)
set(CMAKE_INSTALL_DOCDIR share/doc/parley CACHE PATH "Where the manual is installed")
include(GNUInstallDirs)
include(build_settings)
include(dependencies)
include(add_component)
include(components)
include(modules)
include(shared_library)
include(unity)

add_library(parley SHARED)
add_library(Parley::parley ALIAS parley)
target_compile_features(parley PUBLIC cxx_std_20)
target_include_directories(parley PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                         $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
target_link_libraries(parley PUBLIC $<BUILD_INTERFACE:deps::cereal> $<INSTALL_INTERFACE:Parley::cereal>
                      PRIVATE parley_internals ${CMAKE_DL_LIBS})
parley_shared_library(parley ${PROJECT_SOURCE_DIR}/tools/cmake/exports.map)

# What a component that is built outside the library links.
add_library(parley_component INTERFACE)
add_library(Parley::component ALIAS parley_component)
set_target_properties(parley_component PROPERTIES EXPORT_NAME component)
target_compile_definitions(parley_component INTERFACE ${parley_module_version})
target_link_libraries(parley_component INTERFACE parley $<BUILD_INTERFACE:deps::fmt>
                                                 $<INSTALL_INTERFACE:Parley::fmt>)

add_subdirectory(src)
add_subdirectory(actors)
add_subdirectory(tools)
if(PARLEY_BUILD_EXAMPLES)
  add_subdirectory(examples)
endif()
if(PARLEY_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(install)
if(PROJECT_IS_TOP_LEVEL)
  include(package)
endif()
parley_unite_folders(${PROJECT_SOURCE_DIR})
