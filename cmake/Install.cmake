# Two installations: the C++ package, by default, and the native files of the wheel, as the component `wheel`.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/cudapy)
install(TARGETS cudapy EXPORT cudapy INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
foreach(folder ${CUDAPY_PUBLIC_INCLUDE_DIRS})
  install(DIRECTORY ${folder}/cudapy TYPE INCLUDE)
endforeach()
install(DIRECTORY licenses TYPE DOC)
install(EXPORT cudapy NAMESPACE cudapy:: FILE cudapyConfig.cmake DESTINATION ${package_folder})
write_basic_package_version_file(cudapyConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${PROJECT_BINARY_DIR}/cudapyConfigVersion.cmake DESTINATION ${package_folder})

if(CUDAPY_PYTHON)
  set_target_properties(_native PROPERTIES INSTALL_RPATH $ORIGIN)
  install(TARGETS cudapy _native DESTINATION cudapy COMPONENT wheel EXCLUDE_FROM_ALL)
endif()
