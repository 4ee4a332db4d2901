set(CUDAPY_PUBLIC_INCLUDE_DIRS ir frontend runtime bindings/cpp)
list(TRANSFORM CUDAPY_PUBLIC_INCLUDE_DIRS REPLACE "(.+)" "${PROJECT_SOURCE_DIR}/\\1/include")

add_library(cudapy_warnings INTERFACE)
target_compile_options(cudapy_warnings INTERFACE -Wall -Wextra -Wno-missing-field-initializers)
# Clang flags the insides of libstdc++ 12's std::stable_sort.
target_compile_options(cudapy_warnings INTERFACE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)

# Precompiles the library headers that most files use, and any others given.
function(cudapy_precompile target)
  if(CUDAPY_PRECOMPILE)
    target_precompile_headers(${target} PRIVATE ${ARGN}
      <algorithm> <array> <atomic> <chrono> <complex> <deque> <functional> <map> <memory> <mutex> <optional>
      <ranges> <set> <span> <string> <unordered_map> <variant> <vector>)
  endif()
endfunction()

# Makes the object library cudapy_<name> from every source below the current folder. Its public headers are
# in include/, and it sees only the layers listed after its name.
function(cudapy_add_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(cudapy_${name} OBJECT ${sources})
  target_include_directories(cudapy_${name} PUBLIC ${PROJECT_SOURCE_DIR} ${CMAKE_CURRENT_SOURCE_DIR}/include)
  target_compile_options(cudapy_${name} PRIVATE -ffp-contract=off -ffunction-sections -fdata-sections)
  target_link_libraries(cudapy_${name} PUBLIC cudapy_fmt cudapy_warnings ${ARGN})
  cudapy_precompile(cudapy_${name} <fmt/format.h>)
endfunction()
