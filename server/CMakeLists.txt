add_subdirectory(dicom)
add_subdirectory(http/page)

oculax_library(oculax_wire
  SOURCES gatekeeper.cc wire/assessment_wire.cc wire/children_batch.cc wire/common.cc
          wire/fundus_wire.cc wire/growth_wire.cc wire/history_wire.cc wire/inference/infer.cc
          wire/inference/metadata.cc wire/inference/signature.cc wire/inference/tensors.cc
          wire/json_line.cc wire/models_wire.cc wire/myopia_wire.cc wire/table_wire.cc
  PUBLIC oculax_replies)

oculax_library(oculax_grpc
  SOURCES grpc/client.cc grpc/fundus_rpc.cc grpc/grpc_server.cc grpc/inference_rpc.cc
          grpc/rpc_services.cc grpc/status.cc
  PUBLIC oculax_wire
  PRIVATE gRPC::grpc++_reflection)

oculax_library(oculax_http
  SOURCES http/abridged_json.cc
          http/assets.cc http/child_page.cc http/exchange.cc http/forms.cc http/http_api.cc
          http/http_listener.cc http/http_message.cc http/inference_json.cc http/inference_routes.cc
          http/page_routes.cc http/request_body.cc
  PUBLIC oculax_replies oculax_wire
  PRIVATE ${MICROHTTPD_LIBRARY} ${GNUTLS_LIBRARY})
target_include_directories(oculax_http SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/http/page)

oculax_library(oculax_server
  SOURCES server.cc
  PUBLIC oculax_dicom_node oculax_grpc oculax_http)

if(OCULAX_SANITIZE)
  # Prebuilt gRPC is not instrumented, and misfires when its inline code is.
  target_compile_options(oculax_grpc PRIVATE -fno-sanitize=all)
endif()
