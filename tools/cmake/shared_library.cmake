# Gives one of Parley's libraries its version, and exports what the version script EXPORTS lists.
function(parley_shared_library target exports)
  # Inline code knows the layout of classes, so a minor release asks for recompiling.
  set_target_properties(${target} PROPERTIES VERSION ${PROJECT_VERSION}
                        SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
                        VISIBILITY_INLINES_HIDDEN ON INSTALL_RPATH $ORIGIN LINK_DEPENDS ${exports})
  # Calls inside the library are direct, and may be inlined.
  target_compile_options(${target} PRIVATE -fno-semantic-interposition)
  # Threads' caches outlive a `dlclose`.
  target_link_options(${target} PRIVATE LINKER:-Bsymbolic-functions LINKER:-z,nodelete
                                        LINKER:--version-script=${exports})
endfunction()
