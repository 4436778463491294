cmake_minimum_required(VERSION 3.19)
project(outside CXX)

find_package(sideband ${WANTED} REQUIRED COMPONENTS static)

add_executable(shared outside.cpp)
target_link_libraries(shared sideband::sideband)

add_executable(static outside.cpp)
target_link_libraries(static sideband::static)
