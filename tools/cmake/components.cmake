# Compiles every source file of a folder into the library.
function(parley_sources folder)
  file(GLOB sources CONFIGURE_DEPENDS ${folder}/*.cpp)
  target_sources(parley PRIVATE ${sources})
endfunction()

# Builds src/FRAMEWORK/NAME into the library, which must define
# `const component<FRAMEWORK> parley::detail::FRAMEWORK_NAME`. A CMakeLists.txt in the folder is
# read too: that is where a component finds its outside library and builds its module.
# `INTERFACE CLASS` names the class in parley/component/FRAMEWORK.hpp, if that is not FRAMEWORK.
function(parley_component framework name)
  cmake_parse_arguments(PARSE_ARGV 2 given "" INTERFACE "")
  set_property(GLOBAL PROPERTY parley_interface_${framework} ${given_INTERFACE})
  set(folder ${PROJECT_SOURCE_DIR}/src/${framework}/${name})
  parley_sources(${folder})
  if(EXISTS ${folder}/CMakeLists.txt)
    add_subdirectory(${folder})
  endif()
  set_property(GLOBAL APPEND PROPERTY parley_components ${framework}/${name})
endfunction()

# Defines `known_components()` from the `parley_component` calls so far.
function(parley_write_registry)
  get_property(components GLOBAL PROPERTY parley_components)
  foreach(component IN LISTS components)
    cmake_path(GET component PARENT_PATH framework)
    string(REPLACE "/" "_" symbol ${component})
    set(interface ${framework}/${framework}.hpp)
    if(EXISTS ${PROJECT_SOURCE_DIR}/include/parley/component/${framework}.hpp)
      set(interface parley/component/${framework}.hpp)
    endif()
    get_property(class GLOBAL PROPERTY parley_interface_${framework})
    if(NOT class)
      set(class ${framework})
    endif()
    string(APPEND includes "#include \"${interface}\"\n")
    string(APPEND declarations "extern const component<${class}> ${symbol};\n")
    string(APPEND entries "      erase_type(${symbol}),\n")
  endforeach()
  configure_file(${CMAKE_CURRENT_FUNCTION_LIST_DIR}/registry.cpp.in registry.cpp @ONLY)
  target_sources(parley PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/registry.cpp)
endfunction()
