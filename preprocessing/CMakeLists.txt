oculax_library(oculax_preprocessing
  SOURCES appearance.cc decode.cc ellipse_fit.cc field.cc header.cc jpeg.cc overlay.cc photo.cc screening.cc
  PUBLIC oculax_core
  PRIVATE JPEG::JPEG TIFF::TIFF opencv_core opencv_imgcodecs opencv_imgproc)
