set(onnx_messages ${CMAKE_CURRENT_BINARY_DIR}/onnx/model.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/onnx/model.pb.h)
add_custom_command(OUTPUT ${onnx_messages}
  COMMAND protobuf::protoc -I . --cpp_out=${PROJECT_BINARY_DIR} models/onnx/model.proto
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  DEPENDS onnx/model.proto)
oculax_messages(oculax_onnx_messages ${PROJECT_BINARY_DIR} ${onnx_messages})

oculax_library(oculax_network SHARED
  SOURCES network/backbone.cc network/card.cc network/graph.cc network/head.cc
          network/head_json.cc network/head_script.cc network/length_distribution.cc
          network/model_file.cc network/narrowing.cc network/resnet.cc network/weights.cc network/xception.cc
          engines/engine.cc engines/lowering.cc screen/screen_network.cc
          onnx/head_nodes.cc onnx/onnx_file.cc onnx/onnx_writer.cc
  PUBLIC oculax_core
  PRIVATE oculax_onnx_messages)
set_source_files_properties(network/backbone.cc network/weights.cc engines/engine.cc engines/lowering.cc
  PROPERTIES COMPILE_OPTIONS -O3)

# All LibTorch code, behind headers that show none of its types. Only the trainers link it.
oculax_library(oculax_torch SHARED
  SOURCES engines/torchscript/aten_engine.cc engines/torchscript/device.cc
          engines/torchscript/library.cc engines/torchscript/op_table.cc
          engines/torchscript/torchscript.cc engines/torchscript/pruning/distillation.cc
          engines/torchscript/pruning/pruner.cc engines/torchscript/pruning/ranking.cc
          engines/torchscript/pruning/readers.cc engines/torchscript/pruning/views.cc
  PUBLIC oculax_network
  PRIVATE libtorch)

# All ONNX Runtime code. Nothing links it.
oculax_library(oculax_onnx SHARED
  SOURCES engines/onnx_runtime/onnx_engine.cc
  PUBLIC oculax_network
  PRIVATE ${ONNXRUNTIME_LIBRARY})

oculax_library(oculax_cpu
  SOURCES engines/cpu/cpu_engine.cc engines/cpu/kernels.cc engines/cpu/packing.cc
  PUBLIC oculax_network
  PRIVATE hwy::hwy OpenMP::OpenMP_CXX)
target_compile_options(oculax_cpu PRIVATE -O3)

add_subdirectory(engines/cuda)

oculax_library(oculax_models
  SOURCES attribution/heat.cc attribution/integrated_gradients.cc compression.cc
          engines/failover_engine.cc engines/known_answer.cc engines/on_demand.cc export.cc
          fundus_model.cc screen/built_in_screen.cc screen/learned_screen.cc shortcuts.cc
  PUBLIC oculax_cpu oculax_cuda oculax_preprocessing
  PRIVATE opencv_core opencv_imgproc ${CMAKE_DL_LIBS})
set(screen_weights ${CMAKE_CURRENT_SOURCE_DIR}/screen/weights.safetensors)
set_source_files_properties(screen/built_in_screen.cc PROPERTIES
  COMPILE_DEFINITIONS OCULAX_SCREEN_WEIGHTS="${screen_weights}" OBJECT_DEPENDS ${screen_weights})

oculax_library(oculax_myopia
  SOURCES myopia/assessment.cc myopia/eye_growth.cc myopia/forecast/forecast.cc
          myopia/forecast/forecast_model.cc myopia/forecast/response.cc myopia/forecast/tracker.cc
          myopia/forecast/treatment_effect.cc myopia/growth/elongation_model.cc
          myopia/growth/fitted_growth.cc myopia/growth/growth_references.cc myopia/growth/periods.cc
          myopia/growth/physiological.cc myopia/growth/polynomial.cc myopia/risk/risk_answer.cc
          myopia/risk/risk_inputs.cc myopia/risk/risk_model.cc myopia/tabular_file.cc
  PUBLIC oculax_records
  PRIVATE Eigen3::Eigen)
