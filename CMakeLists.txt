cmake_minimum_required(VERSION 3.24)
project(cudapy VERSION 0.1.0 LANGUAGES C CXX ASM)

option(CUDAPY_PYTHON "Build the Python module" ON)
option(CUDAPY_TESTS "Build the C++ tests" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(ir)
add_subdirectory(frontend)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(bindings)

if(CUDAPY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
