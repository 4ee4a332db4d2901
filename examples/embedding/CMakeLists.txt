# A project of its own. After `./dev install PREFIX`:
#   cmake -S examples/embedding -B build-example -DCMAKE_PREFIX_PATH=PREFIX
#   cmake --build build-example && build-example/heat examples/embedding/heat.py
cmake_minimum_required(VERSION 3.20)
project(heat LANGUAGES CXX)

find_package(cudapy 0.1 REQUIRED)

add_executable(heat heat.cpp)
target_link_libraries(heat PRIVATE cudapy::cudapy)
