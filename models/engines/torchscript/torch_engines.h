#pragma once

// What the torch library offers the rest of oculax. No LibTorch type shows here.

#include <memory>
#include <string>

#include "models/engines/engine.h"
#include "models/engines/torchscript/pruning/pruner.h"
#include "models/onnx/onnx_writer.h"

namespace oculax {

// The graph op by op in fp32 on the CPU: what every other engine is checked against.
std::unique_ptr<Engine> MakeReferenceEngine(const Card& card, const Weights& weights);

// The archive's own code, frozen and channels-last: in fp16 on CUDA, through oneDNN on the CPU.
// A foreign module stays in fp32, since its head is inside it.
std::unique_ptr<Engine> MakeTorchScriptEngine(const std::string& archive, const Card& card,
                                              Device device);

// A TorchScript archive of the card's graph and head. The n-th of `weights` is its entry data/n.
// `compressed` is stored beside it, unless it is empty.
std::string ScriptArchive(const Card& card, const Weights& weights, const std::string& compressed);

// Someone else's archive, in evaluation mode on the CPU, with the card added.
std::string ArchiveWithCard(const std::string& archive, const Card& card);

// The graph's ops as ONNX nodes, from `image` to the features.
OnnxWriter::Value WriteOnnxFeatures(const Graph& graph, const Weights& weights,
                                    const OnnxWriter::Value& image, OnnxWriter& writer);

// Why CUDA cannot be used, or nothing if a kernel has just run on it.
std::optional<std::string> TorchCudaProblem();

// Serving on a CPU needs none of this, and LibTorch takes longer to load than all else together. So
// only the trainers link it, and other code calls these.
struct TorchLibrary {
  decltype(&MakeReferenceEngine) make_reference_engine;
  decltype(&MakeTorchScriptEngine) make_torchscript_engine;
  decltype(&ScriptArchive) script_archive;
  decltype(&ArchiveWithCard) archive_with_card;
  decltype(&TorchCudaProblem) cuda_problem;
  decltype(&MakePruner) make_pruner;
  decltype(&WriteOnnxFeatures) write_onnx_features;
};
// Loads it on the first call. Fails in a serving-only install.
const TorchLibrary& Torch();

}  // namespace oculax
