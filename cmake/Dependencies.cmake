find_package(Threads REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import sys; print(*filter(None, sys.path), sep=';', end='')"
  OUTPUT_VARIABLE CUDAPY_PYTHON_PATH COMMAND_ERROR_IS_FATAL ANY)

function(cudapy_missing what)
  message(FATAL_ERROR
    "cudapy needs ${what}, which was not found. Install its build dependencies with one of\n"
    "  sudo apt install llvm-22-dev libfmt-dev zlib1g-dev libzstd-dev    (see https://apt.llvm.org if apt lacks it)\n"
    "  conda install -c conda-forge llvmdev=22.1 cxx-compiler fmt zlib zstd\n"
    "or run ./dev build in a clone, which does that for you. For an LLVM in another place, set the environment "
    "variable LLVM_CONFIG to its llvm-config.")
endfunction()

include(${CMAKE_CURRENT_LIST_DIR}/Llvm.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/Toolkit.cmake)

find_package(fmt CONFIG QUIET HINTS ${CUDAPY_LLVM_PREFIX})
if(NOT fmt_FOUND OR fmt_VERSION VERSION_LESS 9)
  cudapy_missing("fmt 9 or later")
elseif(fmt_VERSION VERSION_LESS 10)
  add_library(cudapy_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_instances.cpp)
  target_include_directories(cudapy_fmt SYSTEM PUBLIC
    $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  add_library(cudapy_fmt INTERFACE)
  target_link_libraries(cudapy_fmt INTERFACE fmt::fmt-header-only)
endif()
