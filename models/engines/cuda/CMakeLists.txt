# Two libraries with one interface, cuda_engine.h. The build links one of them as liboculax_cuda.so.
# scripts/gpu_host also reads this file, without the rest of the project.

add_library(oculax_cuda_absent SHARED EXCLUDE_FROM_ALL absent.cc)
target_link_libraries(oculax_cuda_absent PUBLIC oculax_network)
set(chosen oculax_cuda_absent)
set(host_sources blas.cc cuda_engine.cc jpeg_decoder.cc lanes.cc network.cc packing.cc
                 photo_shelf.cc stream.cc)

# Wherever there is a toolkit the engine can be compiled and linted, even if it is not linked.
if(OCULAX_CUDA OR (EXISTS "${OCULAX_NVCC}" AND NOT OCULAX_SANITIZE))
  set(CMAKE_CUDA_COMPILER ${OCULAX_NVCC})
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
  set(CMAKE_CUDA_STANDARD 20)
  set(CMAKE_CUDA_RUNTIME_LIBRARY Shared)
  enable_language(CUDA)
  # Ahead of the toolkit's own stubs, and of any other toolkit on the machine.
  set(CMAKE_LIBRARY_PATH
    ${CMAKE_CUDA_COMPILER_TOOLKIT_LIBRARY_ROOT}/lib64 ${CMAKE_CUDA_COMPILER_TOOLKIT_LIBRARY_ROOT}/lib)
  find_package(CUDAToolkit 13.0 REQUIRED GLOBAL)

  add_library(oculax_cuda_present SHARED EXCLUDE_FROM_ALL
    ${host_sources} ends.cu jpeg_kernels.cu products.cu windows.cu)
  target_link_libraries(oculax_cuda_present
    PUBLIC oculax_network PRIVATE CUDA::cublasLt CUDA::cudart CUDA::nvjpeg)
  set_property(TARGET oculax_cuda_present APPEND PROPERTY BUILD_RPATH ${CUDAToolkit_LIBRARY_DIR})
  # Conda's linker must be told where a shared library's own dependencies are.
  target_link_options(oculax_cuda_present INTERFACE LINKER:-rpath-link,${CUDAToolkit_LIBRARY_DIR})
  # The project's warning flags are the host compiler's.
  set_target_properties(oculax_cuda_present PROPERTIES COMPILE_OPTIONS "")
  target_compile_options(oculax_cuda_present PRIVATE -O3
    $<$<COMPILE_LANGUAGE:CXX>:-Wall -Wextra -Wno-missing-field-initializers>
    $<$<COMPILE_LANGUAGE:CUDA>:-lineinfo>)
  if(NOT OCULAX_CUDA)  # Only as a check: a spill must not stop a build for a newer GPU.
    target_compile_options(oculax_cuda_present PRIVATE
      $<$<COMPILE_LANGUAGE:CUDA>:-Xptxas=--warn-on-local-memory-usage,--warn-on-spills>)
  endif()
  if(OCULAX_CUDA)
    set(chosen oculax_cuda_present)
  endif()
endif()

set_target_properties(${chosen} PROPERTIES OUTPUT_NAME oculax_cuda EXCLUDE_FROM_ALL OFF)
set_property(GLOBAL APPEND PROPERTY OCULAX_SHARED_LIBRARIES ${chosen})
add_library(oculax_cuda ALIAS ${chosen})
