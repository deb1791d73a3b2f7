target_link_libraries(parley PRIVATE deps::asio)
