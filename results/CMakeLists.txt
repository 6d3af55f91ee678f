file(READ html/sheet.css SHEET_STYLE)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS html/sheet.css)
configure_file(html/sheet_style.cc.in sheet_style.cc @ONLY)

oculax_library(oculax_html
  SOURCES html/html.cc html/plot.cc html/report.cc ${CMAKE_CURRENT_BINARY_DIR}/sheet_style.cc
  PUBLIC oculax_core pugixml::pugixml)

oculax_library(oculax_pictures
  SOURCES dicom/capture.cc dicom/report.cc dicom/result_object.cc fundus/jpeg_writer.cc fundus/overlay.cc
  PUBLIC oculax_models
  PRIVATE DCMTK::dcmdata libjpeg-turbo::turbojpeg opencv_core PNG::PNG opencv_imgproc)
set_source_files_properties(fundus/overlay.cc PROPERTIES COMPILE_OPTIONS -O3)

# Drawn from the wire's messages, so that a remote server's replies read as local ones do.
oculax_library(oculax_replies
  SOURCES reply_words.cc archive/accuracy_report.cc archive/cohort_tables.cc
          children/child_answers.cc children/child_charts.cc children/child_risk.cc
          children/child_rows.cc children/child_sheet.cc children/elongation_rows.cc
          children/finding_words.cc children/risk_rows.cc children/visit_grid.cc
          fundus/estimate_csv.cc fundus/eye_card.cc fundus/observation.cc
  PUBLIC oculax_html oculax_proto oculax_service)
