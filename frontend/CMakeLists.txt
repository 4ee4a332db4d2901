cudapy_add_layer(frontend cudapy_ir)

set(unicode_tables ${CMAKE_CURRENT_BINARY_DIR}/unicode_tables.inc)
add_custom_command(OUTPUT ${unicode_tables}
  COMMAND Python::Interpreter ${CMAKE_CURRENT_SOURCE_DIR}/syntax/unicode_tables.py ${unicode_tables}
  DEPENDS syntax/unicode_tables.py
  COMMENT "Writing the Unicode tables")
target_sources(cudapy_frontend PRIVATE ${unicode_tables})
set_source_files_properties(syntax/unicode.cpp PROPERTIES INCLUDE_DIRECTORIES ${CMAKE_CURRENT_BINARY_DIR})
