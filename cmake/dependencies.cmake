find_package(JPEG REQUIRED)
find_package(TIFF REQUIRED)
find_package(libdeflate REQUIRED)
find_package(OpenCV REQUIRED COMPONENTS core imgproc imgcodecs)
find_package(OpenSSL REQUIRED)
find_package(Threads REQUIRED)
find_package(minizip REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(pugixml REQUIRED)
find_package(spdlog REQUIRED)
find_package(Protobuf CONFIG REQUIRED)
find_package(gRPC CONFIG REQUIRED)
find_package(CLI11 REQUIRED)
find_package(Eigen3 REQUIRED)
find_package(indicators REQUIRED)
find_package(hwy REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_library(SVM_LIBRARY svm REQUIRED)
find_library(XGBOOST_LIBRARY xgboost REQUIRED)

# Torch's own CMake package needs the whole CUDA toolkit merely to link, so name its libraries here.
find_path(TORCH_INCLUDE_DIR ATen/ATen.h REQUIRED)
add_library(libtorch INTERFACE)
target_include_directories(libtorch SYSTEM INTERFACE
  ${TORCH_INCLUDE_DIR} ${TORCH_INCLUDE_DIR}/torch/csrc/api/include)
foreach(part IN ITEMS torch_cpu c10)
  find_library(${part}_LIBRARY ${part} REQUIRED)
  target_link_libraries(libtorch INTERFACE ${${part}_LIBRARY})
endforeach()
if(OCULAX_CUDA)
  # Nothing refers to it by symbol: it registers its kernels as it loads.
  find_library(torch_cuda_LIBRARY torch_cuda REQUIRED)
  target_link_libraries(libtorch INTERFACE
    "-Wl,--push-state,--no-as-needed,${torch_cuda_LIBRARY},--pop-state")
endif()

# Conda's linker looks for a shared library's own dependencies only under its sysroot.
cmake_path(GET c10_LIBRARY PARENT_PATH OCULAX_LIBRARY_DIR)
add_link_options(LINKER:-rpath-link,${OCULAX_LIBRARY_DIR})
