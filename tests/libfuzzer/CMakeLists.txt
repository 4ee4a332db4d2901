# Each NAME.cpp here makes NAME_fuzzer. They are built only on request, by ./dev fuzz.
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  cmake_path(GET source STEM name)
  add_executable(${name}_fuzzer EXCLUDE_FROM_ALL ${source})
  target_link_libraries(${name}_fuzzer PRIVATE cudapy_ir cudapy_frontend)
  target_link_options(${name}_fuzzer PRIVATE -fsanitize=fuzzer LINKER:--gc-sections)
endforeach()
target_link_libraries(cache_entry_fuzzer PRIVATE cudapy_codegen cudapy_runtime cudapy_llvm)
