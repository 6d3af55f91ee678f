# The C++ toolchain and libraries. `make` creates this environment under .env/. Each is held to the
# series that it was tested with.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=14
  # The oldest glibc that the program runs on, whatever the build machine has.
  - sysroot_linux-64=2.34
  - cmake=4
  - ninja=1
  - ccache=4
  - pkg-config=0.29
  - libtorch=2.10.0=cpu_mkl*
  - onnxruntime-cpp=1.24.*=*cpu
  - libhwy=1.4
  - libopencv=4.13.*=headless*
  - ffmpeg=8.*=lgpl*
  - libjpeg-turbo=3
  - openjpeg=2.5
  - libgrpc=1.80
  - libprotobuf=6.33
  - libxgboost=3.4.*=cpu*
  - libsvm=337
  - eigen=5.0
  - libboost-headers=1.91
  - nlohmann_json=3.12
  - tomlplusplus=3
  - minizip=4
  - icu=78
  - pugixml=1.15
  - cli11=2.7
  - spdlog=1.17
  - indicators=2.3
  - gtest=1.17
  - gmock=1.17
  - libpng=1.6
  - libtiff=4.7
  - libdeflate=1
  - openssl=3
  - zlib=1.3
  - libcurl=8
  - libsqlite=3
  - dcmtk=3.7
  - libmicrohttpd>=1.0.10,<1.1
  - gnutls=3.8
  - prometheus-cpp=1.3
