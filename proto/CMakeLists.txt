set(protos oculax/v1/common.proto oculax/v1/fundus.proto oculax/v1/models.proto
           oculax/v1/myopia.proto grpc/health/v1/health.proto inference/inference.proto)
list(TRANSFORM protos REPLACE "\\.proto$" "" OUTPUT_VARIABLE stems)
foreach(suffix IN ITEMS .pb.cc .pb.h .grpc.pb.cc .grpc.pb.h)
  list(TRANSFORM stems APPEND ${suffix} OUTPUT_VARIABLE files)
  list(APPEND generated ${files})
endforeach()
list(FILTER generated EXCLUDE REGEX "health\\.grpc|common\\.grpc")  # Neither needs stubs.
list(TRANSFORM generated PREPEND ${CMAKE_CURRENT_BINARY_DIR}/)

add_custom_command(OUTPUT ${generated}
  COMMAND protobuf::protoc -I . --cpp_out=${CMAKE_CURRENT_BINARY_DIR}
          --grpc_out=${CMAKE_CURRENT_BINARY_DIR}
          --plugin=protoc-gen-grpc=$<TARGET_FILE:gRPC::grpc_cpp_plugin> ${protos}
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS ${protos})

oculax_messages(oculax_proto ${CMAKE_CURRENT_BINARY_DIR} ${generated})
target_link_libraries(oculax_proto PUBLIC gRPC::grpc++)
