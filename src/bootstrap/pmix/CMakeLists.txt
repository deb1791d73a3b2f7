# Debian keeps the headers in a folder of their own.
list(APPEND CMAKE_PREFIX_PATH /usr/lib/${CMAKE_LIBRARY_ARCHITECTURE}/pmix2)
parley_module(pmix HEADER pmix.h LIBRARIES pmix PACKAGE libpmix-dev
              OLDEST "PMIx 4.0" CHECK "PMIX_VERSION_MAJOR >= 4")
