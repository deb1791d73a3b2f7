# A report holds its plotting library, so that it opens anywhere.
include(embed)
find_path(VEGA_FOLDER vega-view.min.js PATHS /usr/share/javascript PATH_SUFFIXES vega
          DOC "The folder of Vega 5's modules")
if(NOT VEGA_FOLDER)
  message(FATAL_ERROR "Parley needs Vega 5: install the package libjs-vega (`tools/dev build` does "
                      "so on Debian), or set VEGA_FOLDER to the folder of its vega-*.min.js files.")
endif()

function(parley_append_script variable file)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  string(REGEX REPLACE "//# sourceMappingURL=[^\n]*" "" text "${text}")
  set(${variable} "${${variable}}${text}\n" PARENT_SCOPE)
endfunction()

# Writes the source OUTPUT, which defines what tools/parley/sweep/page.hpp declares.
function(parley_embed_report_scripts output)
  set(own ${PROJECT_SOURCE_DIR}/tools/parley/sweep/plots)
  parley_append_script(script ${own}/vega.js)
  # Its licence asks that copies carry it, and the modules' files do not.
  set(licence /usr/share/doc/libjs-vega/copyright)
  if(EXISTS ${licence})
    file(READ ${licence} notice)
    string(REPLACE "\n" "\n// " notice "${notice}")
    string(APPEND script "// ${notice}\n")
  endif()
  # Each comes after those that it needs.
  foreach(module IN ITEMS util canvas time format loader dataflow scale scenegraph statistics
                          expression selection functions event-selector parser runtime view
                          transforms view-transforms encode interpreter)
    string(REGEX REPLACE "^selection$" selections name ${module})
    string(APPEND script "defineVegaModule('${name}', function(exports, module, require) {\n")
    parley_append_script(script ${VEGA_FOLDER}/vega-${module}.min.js)
    string(APPEND script "});\n")
  endforeach()
  foreach(part IN ITEMS units statistics grid baseline scales layouts plots drawing)
    parley_append_script(script ${own}/${part}.js)
  endforeach()
  file(CONFIGURE OUTPUT ${output}.js CONTENT "@script@" @ONLY)
  parley_embed(${output} page_markup=${own}/page.html plots_script=${output}.js
               page_script=${own}/page.js files_script=${own}/files.js)
endfunction()
