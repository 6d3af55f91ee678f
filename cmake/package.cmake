# `cmake --install` makes one self-contained folder, which may be moved anywhere.

# All that a program needs in order to embed the service.
set(embedded_parts oculax_service oculax_models oculax_myopia oculax_records oculax_pictures oculax_preprocessing)
list(TRANSFORM embedded_parts REPLACE ".+" "$<TARGET_OBJECTS:\\0>" OUTPUT_VARIABLE objects)
add_library(oculax_embedded SHARED ${objects})
set_target_properties(oculax_embedded PROPERTIES OUTPUT_NAME oculax)
target_link_libraries(oculax_embedded PRIVATE ${embedded_parts})
target_link_options(oculax_embedded PRIVATE LINKER:--no-undefined)

# Copies the libraries that `program` loads. As plain files: install(TARGETS) would pad the built
# program's library path with an empty entry, which the loader reads as the current folder.
function(install_program program component)
  install(PROGRAMS $<TARGET_FILE:${program}> DESTINATION bin COMPONENT ${component})
  foreach(library IN LISTS ARGN)
    install(PROGRAMS $<TARGET_FILE:${library}> DESTINATION lib COMPONENT ${component})
  endforeach()
  install(CODE "
    set(ENVIRONMENT_LIBRARIES \"${OCULAX_LIBRARY_DIR}\")
    set(BUILT_PROGRAM \"$<TARGET_FILE:${program}>\")
    set(STRIP \"${CMAKE_STRIP}\")
    set(PART ${component})
    include(\"${PROJECT_SOURCE_DIR}/cmake/bundle_libraries.cmake\")" COMPONENT ${component})
endfunction()

# `--component serving` installs these alone.
install(DIRECTORY ${PROJECT_BINARY_DIR}/share/ DESTINATION share COMPONENT serving)
install(DIRECTORY proto docs DESTINATION share/oculax COMPONENT serving PATTERN proto/CMakeLists.txt EXCLUDE)
install(FILES README.md CHANGELOG.md DESTINATION share/oculax COMPONENT serving)
get_property(shared_libraries GLOBAL PROPERTY OCULAX_SHARED_LIBRARIES)
list(REMOVE_ITEM shared_libraries oculax_onnx oculax_torch)
install_program(oculax serving ${shared_libraries})

install_program(oculax-train training oculax_onnx oculax_torch oculax_embedded)
install(DIRECTORY examples DESTINATION share/oculax)
install(DIRECTORY core models preprocessing records results service DESTINATION include/oculax
  FILES_MATCHING PATTERN *.h PATTERN *-inl.h EXCLUDE PATTERN starter EXCLUDE)
install(DIRECTORY ${OCULAX_LIBRARY_DIR}/../include/nlohmann DESTINATION include/oculax)

include(CMakePackageConfigHelpers)
write_basic_package_version_file(oculaxConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES cmake/oculaxConfig.cmake ${PROJECT_BINARY_DIR}/oculaxConfigVersion.cmake
  DESTINATION lib/cmake/oculax)
