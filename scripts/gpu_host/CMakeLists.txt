# Builds, beside the unpacked programs, the two libraries that depend on the host: LibTorch's side
# against its PyTorch, and the CUDA engine for its GPU.

cmake_minimum_required(VERSION 3.25)
project(oculax_gpu_host LANGUAGES CXX)

cmake_path(SET root NORMALIZE ${PROJECT_SOURCE_DIR}/../..)
set(unpacked ${root}/build)
set(CMAKE_BUILD_TYPE Release)
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${unpacked}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${unpacked}/lib)
# PyTorch's cuBLAS works only with its own cuBLASLt, so that must be the one that loads.
file(GLOB CMAKE_BUILD_RPATH ${TORCH_FOLDER}/../nvidia/*/lib)
add_link_options(LINKER:--disable-new-dtags)  # Or LD_LIBRARY_PATH would come first.

add_library(oculax_network INTERFACE)
target_include_directories(oculax_network INTERFACE ${root} ${unpacked}/include)
target_link_libraries(oculax_network INTERFACE
  ${unpacked}/lib/liboculax_network.so ${unpacked}/lib/liboculax_core.so)
# The packed libraries need the packed libstdc++, which may be newer than the host's.
add_link_options(LINKER:--allow-shlib-undefined)

file(STRINGS ${unpacked}/torch-sources.txt torch_sources)
list(TRANSFORM torch_sources PREPEND ${root}/)
file(GLOB torch_libraries ${TORCH_FOLDER}/lib/libtorch_cpu.so ${TORCH_FOLDER}/lib/libtorch_cuda.so
     ${TORCH_FOLDER}/lib/libc10.so)
add_library(oculax_torch SHARED ${torch_sources})
target_compile_options(oculax_torch PRIVATE -O1)
target_include_directories(oculax_torch SYSTEM PRIVATE
  ${TORCH_FOLDER}/include ${TORCH_FOLDER}/include/torch/csrc/api/include)
target_link_libraries(oculax_torch PRIVATE oculax_network -Wl,--no-as-needed ${torch_libraries})

find_program(OCULAX_NVCC nvcc PATHS /usr/local/cuda/bin REQUIRED)
set(OCULAX_CUDA ON)
if(NOT DEFINED ENV{CUDAARCHS})
  set(CMAKE_CUDA_ARCHITECTURES native)
endif()
add_subdirectory(${root}/models/engines/cuda engine)

add_executable(kernel_tests ${root}/tests/gpu/kernel_test.cc)
target_link_libraries(kernel_tests PRIVATE
  oculax_cuda CUDA::cublasLt CUDA::cudart
  ${unpacked}/lib/libgtest.so ${unpacked}/lib/libgtest_main.so)

set(starter ${root}/models/starter/fundus)
add_custom_command(OUTPUT ${unpacked}/share/oculax/starter-fundus.pt
  COMMAND ${unpacked}/bin/oculax model import --weights ${starter}/weights.safetensors
          --compressed ${starter}/compressed.safetensors --card ${starter}/card.json
          --out ${unpacked}/share/oculax/starter-fundus.pt
  DEPENDS oculax_torch oculax_cuda)
add_custom_target(starter ALL DEPENDS ${unpacked}/share/oculax/starter-fundus.pt)
