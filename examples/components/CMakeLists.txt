cmake_minimum_required(VERSION 3.22)
project(Components LANGUAGES CXX)

if(NOT TARGET Parley::component)
  find_package(Parley REQUIRED)
endif()
parley_add_component(progress backoff backoff.cpp)
parley_add_component(transport slow slow.cpp)
parley_add_component(balancer greedy greedy.cpp)
