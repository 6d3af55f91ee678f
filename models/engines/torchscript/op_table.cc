#include "models/engines/torchscript/op_table.h"

#include <ATen/ops/batch_norm.h>
#include <ATen/ops/conv2d.h>
#include <ATen/ops/from_blob.h>
#include <ATen/ops/max_pool2d.h>

#include <algorithm>
#include <array>
#include <format>

#include "models/engines/torchscript/torch_engines.h"
#include "models/network/head_script.h"

namespace oculax {
namespace {

// The op's input values, then its weights.
using Operands = std::vector<at::Tensor>;

// Whether nothing else holds the tensor, neither a later op nor autograd, so that it may be reused.
bool IsSpare(const at::Tensor& tensor) { return tensor.use_count() == 1; }

using Attributes = OnnxWriter::Attributes;

Attributes Window(const Op& op, Attributes others = {}) {
  others.insert({{"kernel_shape", Shape(2, op.kernel)},
                 {"strides", Shape(2, op.stride)},
                 {"pads", Shape(4, op.padding)}});
  return others;
}

struct OpMeaning {
  at::Tensor (*run)(const Op& op, const Operands& in, bool training);
  // {0} operands, {1} kernel, {2} stride, {3} padding, {4} groups, {5} epsilon.
  std::string_view script;
  const char* onnx;
  Attributes (*attributes)(const Op& op) = [](const Op&) { return Attributes(); };
};

// In the order of OpKind.
constexpr auto kOpTable = std::to_array<OpMeaning>({
    {.run =
         [](const Op& op, const Operands& in, bool) {
           return at::conv2d(in[0], in[1].to(in[0].scalar_type()), {}, op.stride, op.padding, 1,
                             op.groups);
         },
     .script = "torch.conv2d({0}, None, [{2}, {2}], [{3}, {3}], [1, 1], {4})",
     .onnx = "Conv",
     .attributes = [](const Op& op) { return Window(op, {{"group", op.groups}}); }},
    {.run =
         [](const Op&, const Operands& in, bool training) {
           return at::batch_norm(in[0], in[1], in[2], in[3], in[4], training, kBatchNormMomentum,
                                 kBatchNormEpsilon, true);
         },
     .script = "torch.batch_norm({0}, False, 0.0, {5}, True)",
     .onnx = "BatchNormalization",
     .attributes =
         [](const Op&) { return Attributes{{"epsilon", static_cast<float>(kBatchNormEpsilon)}}; }},
    {.run = [](const Op&, const Operands& in,
               bool) { return IsSpare(in[0]) ? in[0].relu_() : in[0].relu(); },
     .script = "torch.relu({0})",
     .onnx = "Relu"},
    {.run = [](const Op& op, const Operands& in,
               bool) { return at::max_pool2d(in[0], op.kernel, op.stride, op.padding); },
     .script = "torch.max_pool2d({0}, [{1}, {1}], [{2}, {2}], [{3}, {3}])",
     .onnx = "MaxPool",
     .attributes = [](const Op& op) { return Window(op); }},
    {.run = [](const Op&, const Operands& in,
               bool) { return IsSpare(in[0]) ? in[0].add_(in[1]) : in[0].add(in[1]); },
     .script = "torch.add({0})",
     .onnx = "Add"},
    // Features leave in fp32 whatever the backbone ran in.
    {.run = [](const Op&, const Operands& in, bool) { return in[0].to(at::kFloat).mean({2, 3}); },
     .script = "torch.mean({0}.float(), [2, 3])",
     .onnx = "ReduceMean",
     .attributes = [](const Op&) { return Attributes{{"axes", Shape{2, 3}}, {"keepdims", 0}}; }},
});

const OpMeaning& MeaningOf(const Op& op) { return kOpTable.at(static_cast<std::size_t>(op.kind)); }

std::vector<ValueId> InputsOf(const Op& op) {
  return op.kind == OpKind::kAdd ? std::vector{op.input, op.other} : std::vector{op.input};
}

}  // namespace

TorchWeights ToTorch(const Weights& weights, at::Device device) {
  TorchWeights tensors;
  for (const auto& [name, tensor] : weights) {
    tensors[name] = at::from_blob(const_cast<float*>(tensor.values.data()), tensor.shape)
                        .to(device, at::kFloat, /*non_blocking=*/false, /*copy=*/true);
  }
  return tensors;
}

Weights FromTorch(const TorchWeights& weights) {
  Weights tensors;
  for (const auto& [name, tensor] : weights) {
    tensors[name] = {.shape = tensor.sizes().vec(), .values = ToVector(tensor)};
  }
  return tensors;
}

std::vector<at::Tensor> Interpret(const Graph& graph, const TorchWeights& weights,
                                  const at::Tensor& image, bool training,
                                  const std::vector<ValueId>& wanted) {
  std::vector<int> uses_left(graph.ops.size() + 1);
  for (const ValueId value : wanted) ++uses_left[value];
  for (const Op& op : graph.ops) {
    for (const ValueId value : InputsOf(op)) ++uses_left[value];
  }
  std::vector<at::Tensor> values{image};
  for (const Op& op : graph.ops) {
    Operands operands;
    for (const ValueId value : InputsOf(op)) {
      operands.push_back(values[value]);
      if (--uses_left[value] == 0) values[value].reset();
    }
    for (const std::string& name : WeightNames(op)) operands.push_back(weights.at(name));
    values.push_back(MeaningOf(op).run(op, operands, training));
  }
  std::vector<at::Tensor> results(wanted.size());
  std::ranges::transform(wanted, results.begin(), [&](ValueId value) { return values[value]; });
  return results;
}

std::vector<float> ToVector(const at::Tensor& tensor) {
  const at::Tensor dense = tensor.detach().to(at::kCPU, at::kFloat).contiguous();
  const auto* first = static_cast<const float*>(dense.const_data_ptr());
  return {first, first + dense.numel()};
}

std::string FeaturesScript(const Graph& graph) {
  std::string script = "def features(self, v0: Tensor) -> Tensor:\n";
  ValueId made = 0;
  for (const Op& op : graph.ops) {
    std::string operands;
    for (const ValueId value : InputsOf(op)) operands += std::format(", v{}", value);
    for (const std::string& name : WeightNames(op)) operands += ", self." + AttributeName(name);
    operands.erase(0, 2);
    script +=
        std::format("    v{} = {}\n", ++made,
                    std::vformat(MeaningOf(op).script,
                                 std::make_format_args(operands, op.kernel, op.stride, op.padding,
                                                       op.groups, kBatchNormEpsilon)));
  }
  return script + std::format("    return v{}\n", made);
}

OnnxWriter::Value WriteOnnxFeatures(const Graph& graph, const Weights& weights,
                                    const OnnxWriter::Value& image, OnnxWriter& writer) {
  std::vector values{image};
  for (const Op& op : graph.ops) {
    std::vector<OnnxWriter::Value> operands;
    for (const ValueId value : InputsOf(op)) operands.push_back(values[value]);
    for (const std::string& name : WeightNames(op))
      operands.push_back(writer.Constant(name, weights.at(name)));
    values.push_back(writer.Node(MeaningOf(op).onnx, operands, MeaningOf(op).attributes(op)));
  }
  return values.back();
}

}  // namespace oculax
