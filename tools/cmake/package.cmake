# `cpack` in the build folder makes a package for Debian 12.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME parley)
set(CPACK_PACKAGE_CONTACT "The Parley project" CACHE STRING "The Debian package's maintainer")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)

# dpkg-shlibdeps would make the modules' libraries mandatory. A test holds these against the files.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libc6 (>= 2.36), libgcc-s1, libstdc++6 (>= 12), \
libcaf-core0.17, libcaf-io0.17, libfmt9, libhwloc15, libtomlplusplus3, libcereal-dev, libfmt-dev")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "g++, libucx0, libibverbs1, ibverbs-providers, libpmix2")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "libcaf-dev, libasio-dev, libtbb12")
include(CPack)
