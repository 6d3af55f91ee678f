oculax_library(oculax_service
  SOURCES admission.cc fundus_service.cc model_runner.cc starter_models.cc worker_pool.cc
  PUBLIC oculax_models)
