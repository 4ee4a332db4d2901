cudapy_add_layer(codegen cudapy_ir)
target_link_libraries(cudapy_codegen PRIVATE cudapy_llvm)
cudapy_precompile(cudapy_codegen <llvm/IR/IRBuilder.h> <llvm/IR/Module.h>)
set_source_files_properties(nvptx/libdevice.cpp PROPERTIES
  COMPILE_DEFINITIONS CUDAPY_LIBDEVICE="${CUDAPY_LIBDEVICE}"
  OBJECT_DEPENDS ${CUDAPY_LIBDEVICE})
