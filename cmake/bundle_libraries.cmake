# Runs at install time: copies the environment's libraries that oculax loads, and points it at them.

cmake_policy(VERSION 3.25)

# Debugging symbols are a quarter of a serving-only install.
function(strip_if_serving file)
  if(CMAKE_INSTALL_COMPONENT STREQUAL serving)
    execute_process(COMMAND ${STRIP} --strip-unneeded ${file} COMMAND_ERROR_IS_FATAL ANY)
  endif()
endfunction()

set(root $ENV{DESTDIR}${CMAKE_INSTALL_PREFIX})
file(GLOB ours ${root}/lib/liboculax*.so)
cmake_path(GET BUILT_PROGRAM FILENAME program)
foreach(binary IN LISTS ours ITEMS ${root}/bin/${program})
  file(RPATH_SET FILE ${binary} NEW_RPATH "$ORIGIN/../lib")
  strip_if_serving(${binary})
endforeach()

# These are opened by name at run time, or ldd may find them in the CUDA compiler's environment.
file(GLOB opened_later ${ENVIRONMENT_LIBRARIES}/libonnxruntime.so.1
  ${ENVIRONMENT_LIBRARIES}/libmkl_def.so.* ${ENVIRONMENT_LIBRARIES}/libmkl_avx*.so.*
  ${ENVIRONMENT_LIBRARIES}/libmkl_mc3.so.* ${ENVIRONMENT_LIBRARIES}/libmkl_vml_*.so.*
  ${ENVIRONMENT_LIBRARIES}/libmkl_core.so.* ${ENVIRONMENT_LIBRARIES}/libmkl_intel_lp64.so.*
  ${ENVIRONMENT_LIBRARIES}/libmkl_intel_thread.so.*
  ${ENVIRONMENT_LIBRARIES}/libcudnn*.so.? ${ENVIRONMENT_LIBRARIES}/libnvrtc*.so.*
  ${ENVIRONMENT_LIBRARIES}/libcublas*.so.* ${ENVIRONMENT_LIBRARIES}/libcudart.so.*
  ${ENVIRONMENT_LIBRARIES}/libnvjpeg.so.* ${ENVIRONMENT_LIBRARIES}/libcaffe2_nvrtc.so)
if(PART STREQUAL serving)
  set(opened_later "")
endif()
set(needed "")

execute_process(COMMAND ldd ${BUILT_PROGRAM} OUTPUT_VARIABLE listing COMMAND_ERROR_IS_FATAL ANY)
string(REGEX MATCHALL "/[^ ]+\\.so[^ ]*" loaded "${listing}")
foreach(path IN LISTS loaded opened_later)
  file(REAL_PATH ${path} library)
  list(APPEND needed ${library})
endforeach()

# Names that share a file must go on sharing it, or a process would get two OpenMP runtimes.
file(GLOB names ${ENVIRONMENT_LIBRARIES}/*.so*)
foreach(path IN LISTS names)
  file(REAL_PATH ${path} library)
  if(NOT library IN_LIST needed)
    continue()
  endif()
  cmake_path(GET path FILENAME name)
  cmake_path(GET library FILENAME real_name)
  file(COPY_FILE ${library} ${root}/lib/${real_name} ONLY_IF_DIFFERENT)
  strip_if_serving(${root}/lib/${real_name})
  if(NOT name STREQUAL real_name)
    file(CREATE_LINK ${real_name} ${root}/lib/${name} SYMBOLIC)
  endif()
endforeach()

file(GLOB packages ${ENVIRONMENT_LIBRARIES}/../conda-meta/*.json)
set(notice "The conda-forge packages that oculax was built with, and their licences. lib/ holds files of some.\n\n")
foreach(package IN LISTS packages)
  file(STRINGS ${package} licence REGEX "\"license\":" LIMIT_COUNT 1)
  string(REGEX REPLACE ".*\"license\": *\"([^\"]*)\".*" "\\1" licence "${licence}")
  cmake_path(GET package STEM LAST_ONLY name)
  string(APPEND notice "${name}: ${licence}\n")
endforeach()
file(WRITE ${root}/share/oculax/third-party.txt "${notice}")
