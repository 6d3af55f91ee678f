set(share ${PROJECT_BINARY_DIR}/share/oculax)
foreach(name IN ITEMS elongation forecast-east-asia forecast-western risk-east-asia risk-western)
  configure_file(myopia/${name}.json ${share}/starter-${name}.json COPYONLY)
endforeach()
configure_file(myopia/growth_references.json ${share}/growth_references.json COPYONLY)

add_custom_command(OUTPUT ${share}/starter-fundus.pt
  COMMAND oculax model import --weights fundus/weights.safetensors --card fundus/card.json
          --compressed fundus/compressed.safetensors --deflate --out ${share}/starter-fundus.pt --overwrite
  WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR}
  DEPENDS oculax oculax_torch fundus/weights.safetensors fundus/compressed.safetensors fundus/card.json
  COMMENT "Exporting the starter model")
add_custom_target(starter ALL DEPENDS ${share}/starter-fundus.pt)
add_dependencies(starter oculax_onnx)  # So that this target alone can serve any model.
