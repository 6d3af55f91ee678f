oculax_library(oculax_records
  SOURCES acuity.cc calendar.cc child.cc eye_exam.cc lens_power.cc pairing.cc queries.cc
          refraction.cc timeline.cc treatment.cc visit_merging.cc dicom/measurements.cc
          dicom/visits.cc table/children_table.cc table/entry_reader.cc table/length_table.cc
          table/papila.cc
  PUBLIC oculax_preprocessing)
