find_package(GTest CONFIG REQUIRED)

# These know only cuda_engine.h, so a build without CUDA can make them for a GPU host.
target_sources(unit_tests PRIVATE engine_test.cc jpeg_offload_test.cc)
target_link_libraries(unit_tests PRIVATE libjpeg-turbo::turbojpeg ${CMAKE_DL_LIBS})

add_executable(time_cuda_engine EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/bench/time_cuda_engine.cc)
target_link_libraries(time_cuda_engine PRIVATE oculax_service)

if(NOT OCULAX_SANITIZE)
  add_subdirectory(emulated)
endif()

if(TARGET oculax_cuda_present)
  add_executable(kernel_tests EXCLUDE_FROM_ALL kernel_test.cc)
  target_compile_options(kernel_tests PRIVATE -Wno-sign-compare)
  target_link_libraries(kernel_tests PRIVATE
    oculax_cuda_present CUDA::cublasLt CUDA::cudart GTest::gtest_main)
endif()
