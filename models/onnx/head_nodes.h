#pragma once

#include "models/network/card.h"
#include "models/onnx/onnx_writer.h"

namespace oculax {

// From the pooled features to the length, as Head computes it. It adds the input `covariates`,
// unless the card lists none.
void WriteHead(const Card& card, const Weights& weights, OnnxWriter::Value features,
               OnnxWriter& writer);

}  // namespace oculax
