# The build tree holds an importable package: links to the Python sources, beside the native files.
set(CUDAPY_PACKAGE_DIR ${PROJECT_BINARY_DIR}/python/cudapy)

add_subdirectory(cpp)
add_subdirectory(dump)
if(CUDAPY_PYTHON)
  add_subdirectory(python)
endif()
