#include "models/onnx/onnx_writer.h"

#include <format>

#include "models/onnx/model.pb.h"

namespace oculax {
namespace {

// ONNX's numbers for a tensor's element, and for an attribute's kind.
constexpr int kFloat = 1;
constexpr int kInt = 2;
constexpr int kInts = 7;

void Describe(const std::string& name, const Shape& shape, onnx::Port& port) {
  port.set_name(name);
  onnx::Port::TensorType& type = *port.mutable_type()->mutable_tensor_type();
  type.set_elem_type(kFloat);
  type.mutable_shape()->add_dim()->set_dim_param("N");
  for (const std::int64_t size : shape) type.mutable_shape()->add_dim()->set_dim_value(size);
}

}  // namespace

OnnxWriter::OnnxWriter() : model_(std::make_unique<onnx::Model>()) {
  model_->set_ir_version(8);
  model_->add_opset_import()->set_version(17);
  model_->set_producer_name("oculax");
  model_->mutable_graph()->set_name("fundus");
}

OnnxWriter::~OnnxWriter() = default;

OnnxWriter::Value OnnxWriter::Input(const std::string& name, const Shape& shape) {
  Describe(name, shape, *model_->mutable_graph()->add_input());
  return name;
}

OnnxWriter::Value OnnxWriter::Constant(const std::string& name, const Tensor& tensor) {
  onnx::Tensor& added = *model_->mutable_graph()->add_initializer();
  added.set_name(name);
  added.set_data_type(kFloat);
  added.mutable_dims()->Assign(tensor.shape.begin(), tensor.shape.end());
  added.set_raw_data(tensor.values.data(), tensor.values.size() * sizeof(float));
  return name;
}

OnnxWriter::Value OnnxWriter::Node(const std::string& op, const std::vector<Value>& inputs,
                                   const Attributes& attributes) {
  onnx::Node& node = *model_->mutable_graph()->add_node();
  node.set_op_type(op);
  node.mutable_input()->Assign(inputs.begin(), inputs.end());
  node.add_output(std::format("v{}", model_->graph().node_size()));
  for (const auto& [name, value] : attributes) {
    onnx::Attribute& attribute = *node.add_attribute();
    attribute.set_name(name);
    if (const auto* list = std::get_if<Shape>(&value)) {
      attribute.set_type(kInts);
      attribute.mutable_ints()->Assign(list->begin(), list->end());
    } else if (const auto* number = std::get_if<float>(&value)) {
      attribute.set_type(kFloat);
      attribute.set_f(*number);
    } else {
      attribute.set_type(kInt);
      attribute.set_i(std::get<std::int64_t>(value));
    }
  }
  return node.output(0);
}

std::string OnnxWriter::Finish(const std::string& output,
                               const std::pair<std::string, std::string>& note) {
  model_->mutable_graph()->mutable_node()->rbegin()->set_output(0, output);
  Describe(output, {}, *model_->mutable_graph()->add_output());
  onnx::Entry& entry = *model_->add_metadata_props();
  entry.set_key(note.first);
  entry.set_value(note.second);
  return model_->SerializeAsString();
}

}  // namespace oculax
