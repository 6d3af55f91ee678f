oculax_library(oculax_preprocessing
  SOURCES appearance.cc decode.cc ellipse_fit.cc field.cc header.cc jpeg.cc overlay.cc photo.cc png.cc
          reduced_jpeg.cc screening.cc shrink.cc tiff.cc
  PUBLIC oculax_core
  PRIVATE JPEG::JPEG TIFF::TIFF libdeflate::libdeflate_shared
          opencv_core opencv_imgcodecs opencv_imgproc)
target_compile_options(oculax_preprocessing PRIVATE -O3)
