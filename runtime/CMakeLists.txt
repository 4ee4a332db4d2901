cudapy_add_layer(runtime cudapy_frontend cudapy_codegen)
file(GLOB cuda_sources CONFIGURE_DEPENDS cuda/*.cpp)
set_source_files_properties(${cuda_sources} PROPERTIES COMPILE_OPTIONS "-isystem${CUDAPY_CUDA_INCLUDE_DIR}")
