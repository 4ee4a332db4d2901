cmake_minimum_required(VERSION 3.25)

file(STRINGS pyproject.toml version_line REGEX "^version =")
string(REGEX MATCH "[0-9.]+" version "${version_line}")
project(cudapy VERSION ${version} LANGUAGES CXX)

option(CUDAPY_PYTHON "Build the Python module" ON)
option(CUDAPY_TESTS "Build the C++ tests" ON)
option(CUDAPY_PRECOMPILE "Precompile the libraries' headers, which halves the time of a full build" OFF)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "The kind of build" FORCE)
endif()
# The hot code is what the library generates, so -O3 would only lengthen the build.
string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_BUILD_RPATH_USE_ORIGIN ON)

include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)

add_subdirectory(ir)
add_subdirectory(frontend)
add_subdirectory(codegen)
add_subdirectory(runtime)
add_subdirectory(bindings)
include(cmake/Install.cmake)

if(CUDAPY_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
