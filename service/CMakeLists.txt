oculax_library(oculax_service
  SOURCES fundus_service.cc myopia_service.cc starter_models.cc fundus/archived_photo.cc
          fundus/dicom_results.cc fundus/model_runner.cc ledger/accuracy.cc ledger/cohort_builder.cc
          ledger/database.cc ledger/ledger.cc ledger/measurements.cc ledger/pseudonyms.cc
          runtime/admission.cc runtime/audit_log.cc runtime/metrics.cc runtime/model_registry.cc
          runtime/monitor.cc runtime/tokens.cc runtime/worker_pool.cc
  PUBLIC oculax_models oculax_myopia oculax_pictures
  PRIVATE prometheus-cpp::core OpenSSL::Crypto SQLite3::SQLite3 ${CMAKE_DL_LIBS})
