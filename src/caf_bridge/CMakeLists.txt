file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_library(parley_caf SHARED ${sources})
add_library(Parley::caf ALIAS parley_caf)
target_link_libraries(parley_caf PUBLIC parley $<BUILD_INTERFACE:deps::caf> $<INSTALL_INTERFACE:Parley::caf_core>
                                 PRIVATE parley_internals)
# CAF's templates are most of what there is to compile, so that is done once.
set_target_properties(parley_caf PROPERTIES EXPORT_NAME caf)
parley_shared_library(parley_caf ${PROJECT_SOURCE_DIR}/tools/cmake/exports.map)
