# The dictionary is compiled in, so that the program needs no data file of DCMTK's.
find_file(DICOM_DICTIONARY dicom.dic REQUIRED
  PATH_SUFFIXES share/dcmtk-${DCMTK_VERSION} share/dcmtk)
file(READ ${DICOM_DICTIONARY} DICTIONARY_TEXT)
configure_file(dicom/dictionary.cc.in dicom_dictionary.cc @ONLY)

oculax_library(oculax_preprocessing
  SOURCES photo.cc decode/bmp.cc decode/decode.cc decode/header.cc decode/jpeg.cc
          decode/jpeg_scan.cc decode/orientation.cc decode/png.cc decode/reduced_jpeg.cc
          decode/tiff.cc dicom/dataset.cc dicom/file.cc dicom/frame.cc dicom/jpeg_2000.cc
          dicom/jpeg_frame.cc dicom/jpeg_ls.cc dicom/kind.cc dicom/origin.cc dicom/pixels.cc
          dicom/rle.cc dicom/subject.cc dicom/toolkit.cc field/colour_rules.cc field/ellipse_fit.cc
          field/field.cc field/shrink.cc
  PUBLIC oculax_core
  PRIVATE JPEG::JPEG PNG::PNG TIFF::TIFF libdeflate::libdeflate_shared
          opencv_core opencv_imgproc
          DCMTK::dcmdata DCMTK::dcmjpls libjpeg-turbo::turbojpeg openjp2 ZLIB::ZLIB)
target_compile_options(oculax_preprocessing PRIVATE -O3)
target_sources(oculax_preprocessing PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/dicom_dictionary.cc)

if(OCULAX_SANITIZE)
  # Clang's clones lose the templates that they use, and are chosen before a sanitizer has started.
  set_source_files_properties(decode/png.cc decode/reduced_jpeg.cc field/shrink.cc PROPERTIES
    COMPILE_OPTIONS "-Dtarget_clones(...)=noinline")
endif()
