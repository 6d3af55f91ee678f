#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "models/network/weights.h"

namespace oculax {

namespace onnx {
class Model;
}

// Builds an ONNX model of fp32 tensors, in operator set 17. Values are passed around by name.
class OnnxWriter {
 public:
  using Value = std::string;
  using Attributes = std::map<std::string, std::variant<std::int64_t, float, Shape>>;

  OnnxWriter();
  ~OnnxWriter();

  // Inputs and the output have a free first dimension, and then `shape`.
  Value Input(const std::string& name, const Shape& shape);
  Value Constant(const std::string& name, const Tensor& tensor);
  Value Node(const std::string& op, const std::vector<Value>& inputs,
             const Attributes& attributes = {});
  // The file, whose output is the last node's. `note` goes into its metadata.
  std::string Finish(const std::string& output, const std::pair<std::string, std::string>& note);

 private:
  std::unique_ptr<onnx::Model> model_;
};

}  // namespace oculax
