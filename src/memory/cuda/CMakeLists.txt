# The module finds the driver's functions as it runs, so it needs no toolkit and is always built.
file(GLOB sources CONFIGURE_DEPENDS module/*.cpp)
parley_add_module(parley_cuda NAME cuda FOLDER ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/parley
                  SOURCES ${sources})
target_link_libraries(parley_cuda PRIVATE ${CMAKE_DL_LIBS})
