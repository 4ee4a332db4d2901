add_test(NAME package.example_builds_against_the_installed_package
  COMMAND ${CMAKE_COMMAND} -Dbuild=${PROJECT_BINARY_DIR} -Dexample=${PROJECT_SOURCE_DIR}/examples/embedding
    -Dcompiler=${CMAKE_CXX_COMPILER} -Dgenerator=${CMAKE_GENERATOR} -Dscratch=${CMAKE_CURRENT_BINARY_DIR}/scratch
    -P ${CMAKE_CURRENT_SOURCE_DIR}/use_package.cmake)
set_tests_properties(package.example_builds_against_the_installed_package PROPERTIES LABELS package)

# Only so that clang-tidy knows the example's flags.
add_library(embedding_example OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/embedding/heat.cpp)
target_link_libraries(embedding_example PRIVATE cudapy::cudapy cudapy_warnings)
