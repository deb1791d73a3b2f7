# `cpack` in the build folder makes a package for this release of Debian, and `cpack -G TGZ` a tarball.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME parley)
set(CPACK_PACKAGE_CONTACT "The Parley project" CACHE STRING "The Debian package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

# dpkg-shlibdeps would make the modules' libraries mandatory. A test holds these against the files.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libgcc-s1, libstdc++6 (>= 12), \
libcaf-core0.17, libcaf-io0.17, libfmt9, libhwloc15, libtomlplusplus3, libcereal-dev, libfmt-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libucx0, libibverbs1, ibverbs-providers, libfabric1, libpmix2")
cmake_host_system_information(RESULT release QUERY DISTRIB_VERSION_CODENAME)
if(release STREQUAL trixie)
  set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.41), libgcc-s1, libstdc++6 (>= 14), \
libcaf-core0.17t64, libcaf-io0.17t64, libfmt10, libhwloc15, libtomlplusplus3t64, libcereal-dev, libfmt-dev")
  string(APPEND CPACK_DEBIAN_PACKAGE_RECOMMENDS t64)
endif()
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcaf-dev, libasio-dev, libtbb12, nodejs")

# The tarball adds the component `carried`: what clusters lack, with its headers and its licence.
set(carried COMPONENT carried EXCLUDE_FROM_ALL)
foreach(library IN ITEMS caf_core caf_io fmt hwloc tomlplusplus)
  if(${library}_LIBRARY MATCHES "\\.so$")
    file(GLOB names ${${library}_LIBRARY}*)
    install(FILES ${names} TYPE LIB ${carried})
  endif()
endforeach()
foreach(name IN ITEMS caf cereal fmt)
  install(DIRECTORY ${${name}_INCLUDE_DIR}/${name} TYPE INCLUDE ${carried})
endforeach()
foreach(package IN ITEMS libasio-dev libcaf-dev libcereal-dev libcli11-dev libfmt-dev libhwloc-dev
                         libjs-vega libtomlplusplus-dev nlohmann-json3-dev)
  install(FILES /usr/share/doc/${package}/copyright DESTINATION ${CMAKE_INSTALL_DOCDIR}/licences
          RENAME ${package} OPTIONAL ${carried})
endforeach()
file(CONFIGURE OUTPUT tarball.cmake @ONLY CONTENT [[
if(CPACK_GENERATOR STREQUAL TGZ)
  list(APPEND CPACK_INSTALL_CMAKE_PROJECTS "@PROJECT_BINARY_DIR@;Parley;carried;/")
endif()
]])
set(CPACK_PROJECT_CONFIG_FILE ${PROJECT_BINARY_DIR}/tarball.cmake)
set(CPACK_PACKAGE_FILE_NAME parley-${PROJECT_VERSION}-linux-${CMAKE_SYSTEM_PROCESSOR})
include(CPack)
