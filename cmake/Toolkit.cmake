# Finds the two files of NVIDIA's that the build reads: cuda.h and libdevice. NVIDIA's wheels come before an
# installed toolkit, since their version is the tested one.

set(toolkits ${CUDAPY_PYTHON_PATH})
list(TRANSFORM toolkits APPEND /nvidia/cu13)
list(APPEND toolkits $ENV{CUDA_HOME} /usr/local/cuda)

# An isolated build's wheels are gone by the next build, though the cache still names them.
if(NOT EXISTS "${CUDAPY_CUDA_INCLUDE_DIR}/cuda.h" OR NOT EXISTS "${CUDAPY_LIBDEVICE}")
  unset(CUDAPY_CUDA_INCLUDE_DIR CACHE)
  unset(CUDAPY_LIBDEVICE CACHE)
endif()
find_path(CUDAPY_CUDA_INCLUDE_DIR cuda.h HINTS ${toolkits} PATH_SUFFIXES include)
find_file(CUDAPY_LIBDEVICE libdevice.10.bc HINTS ${toolkits} PATH_SUFFIXES nvvm/libdevice)

if(NOT CUDAPY_CUDA_INCLUDE_DIR OR NOT CUDAPY_LIBDEVICE)
  message(FATAL_ERROR
    "cudapy needs cuda.h and libdevice.10.bc to build. Set CUDA_HOME to a CUDA 13 toolkit, or run\n"
    "  ${Python_EXECUTABLE} -m pip install 'nvidia-cuda-runtime==13.0.*' 'nvidia-nvvm==13.0.*'")
endif()
