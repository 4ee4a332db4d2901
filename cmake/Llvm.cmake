# Defines cudapy_llvm: LLVM 22's headers and static libraries. It asks llvm-config, because LLVM's own CMake
# targets would drag in z3 and xml2, which nothing here calls.

function(cudapy_is_llvm_22 result program)
  execute_process(COMMAND ${program} --version OUTPUT_VARIABLE version ERROR_QUIET)
  if(NOT version MATCHES "^22\\.")
    set(${result} FALSE PARENT_SCOPE)
  endif()
endfunction()

function(cudapy_ask_llvm result)
  execute_process(COMMAND ${CUDAPY_LLVM_CONFIG} ${ARGN}
    OUTPUT_VARIABLE answer OUTPUT_STRIP_TRAILING_WHITESPACE RESULT_VARIABLE failed)
  if(failed)
    cudapy_missing("LLVM 22's static libraries")
  endif()
  set(${result} "${answer}" PARENT_SCOPE)
endfunction()

if(DEFINED ENV{LLVM_CONFIG})
  set(CUDAPY_LLVM_CONFIG $ENV{LLVM_CONFIG} CACHE FILEPATH "LLVM 22's llvm-config" FORCE)
endif()
find_program(CUDAPY_LLVM_CONFIG NAMES llvm-config-22 llvm-config
  PATHS /usr/lib/llvm-22/bin /usr/lib64/llvm22/bin VALIDATOR cudapy_is_llvm_22)
set(usable TRUE)
cudapy_is_llvm_22(usable ${CUDAPY_LLVM_CONFIG})
if(NOT usable)
  cudapy_missing("LLVM 22")
endif()

cudapy_ask_llvm(CUDAPY_LLVM_PREFIX --prefix)
cudapy_ask_llvm(llvm_headers --includedir)
cudapy_ask_llvm(llvm_folder --libdir)
cudapy_ask_llvm(llvm_archives --link-static --libnames nvptx native orcjit passes linker irreader)
separate_arguments(llvm_archives)
list(TRANSFORM llvm_archives PREPEND "${llvm_folder}/")

# Every Linux has libz. Not all have libzstd, so a wheel carries it if there is an archive.
find_library(CUDAPY_ZLIB NAMES z libz.so.1 NAMES_PER_DIR HINTS ${llvm_folder})
find_library(CUDAPY_ZSTD NAMES libzstd.a zstd libzstd.so.1 NAMES_PER_DIR HINTS ${llvm_folder})
if(NOT CUDAPY_ZLIB OR NOT CUDAPY_ZSTD)
  cudapy_missing("zlib and zstd")
endif()

add_library(cudapy_llvm INTERFACE)
target_include_directories(cudapy_llvm SYSTEM INTERFACE ${llvm_headers})
target_link_libraries(cudapy_llvm INTERFACE ${llvm_archives} ${CUDAPY_ZLIB} ${CUDAPY_ZSTD})
