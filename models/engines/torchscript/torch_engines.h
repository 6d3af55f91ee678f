#pragma once

// What the torch library offers the rest of oculax. No LibTorch type shows here.

#include <memory>
#include <string>

#include "models/engines/engine.h"
#include "models/network/card.h"
#include "models/network/weights.h"

namespace oculax {

// The graph op by op in fp32 on the CPU: what every other engine is checked against.
std::unique_ptr<Engine> MakeReferenceEngine(const Card& card, const Weights& weights);

// The archive's own code, frozen and channels-last: in fp16 on CUDA, through oneDNN on the CPU.
// A foreign module stays in fp32, since its head is inside it.
std::unique_ptr<Engine> MakeTorchScriptEngine(const std::string& archive, const Card& card,
                                              Device device);

// A TorchScript archive of the card's graph and head. The n-th of `weights` is its entry data/n.
std::string ScriptArchive(const Card& card, const Weights& weights);

// Someone else's archive, in evaluation mode on the CPU, with the card added.
std::string ArchiveWithCard(const std::string& archive, const Card& card);

}  // namespace oculax
