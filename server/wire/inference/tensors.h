#pragma once

#include <string>
#include <string_view>

#include "inference/inference.pb.h"

namespace oculax {

constexpr const char* kFloatType = "FP32";
constexpr const char* kBytesType = "BYTES";
constexpr int kMaxPhotosInRequest = 256;

// The N of a shape [N] or [N, 1]. Refuses any other shape, and an N over the limit.
int RowsOf(const inference::InferTensor& tensor);

// The protocol's raw form: little-endian floats, or each string after its length in four bytes.
void ReadRaw(std::string_view raw, inference::InferTensor& tensor);
std::string RawOf(const inference::InferTensorContents& contents);

}  // namespace oculax
