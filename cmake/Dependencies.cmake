find_package(Threads REQUIRED)
find_package(Python 3.10 REQUIRED COMPONENTS Interpreter)
find_package(fmt REQUIRED)
find_package(LLVM 22.1 CONFIG REQUIRED HINTS /usr/lib/llvm-22/lib/cmake/llvm)

find_path(CUDAPY_CUDA_INCLUDE_DIR cuda.h HINTS /usr/local/cuda/include REQUIRED)
find_file(CUDAPY_LIBDEVICE libdevice.10.bc HINTS /usr/local/cuda/nvvm/libdevice REQUIRED)

# LLVM's imported targets would drag in z3 and xml2, which nothing here calls, so link the archives by name.
execute_process(
  COMMAND ${LLVM_TOOLS_BINARY_DIR}/llvm-config --link-static --libfiles nvptx native orcjit passes linker irreader
  OUTPUT_VARIABLE llvm_archives OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
separate_arguments(llvm_archives)
add_library(cudapy_llvm INTERFACE)
target_include_directories(cudapy_llvm SYSTEM INTERFACE ${LLVM_INCLUDE_DIRS})
target_link_libraries(cudapy_llvm INTERFACE ${llvm_archives} z zstd)

if(fmt_VERSION MATCHES "^9\\.")
  add_library(cudapy_fmt STATIC ${CMAKE_CURRENT_LIST_DIR}/fmt_instances.cpp)
  target_include_directories(cudapy_fmt SYSTEM PUBLIC
    $<TARGET_PROPERTY:fmt::fmt-header-only,INTERFACE_INCLUDE_DIRECTORIES>)
else()
  add_library(cudapy_fmt INTERFACE)
  target_link_libraries(cudapy_fmt INTERFACE fmt::fmt-header-only)
endif()
