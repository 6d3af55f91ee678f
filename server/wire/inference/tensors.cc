#include "server/wire/inference/tensors.h"

#include <bit>
#include <cstring>

#include "core/error.h"
#include "core/text.h"

namespace oculax {
namespace {

template <typename T>
void Append(T value, std::string& raw) {
  raw.append(reinterpret_cast<const char*>(&value), sizeof(T));
}

}  // namespace

int RowsOf(const inference::InferTensor& tensor) {
  const auto& shape = tensor.shape();
  if (shape.empty() || shape[0] < 1 || shape.size() > 2 || (shape.size() == 2 && shape[1] != 1)) {
    throw Error(Code::kInvalidInput,
                "The input {} must have the shape [N], with an element for each photo's file.",
                Quoted(tensor.name()));
  }
  if (shape[0] > kMaxPhotosInRequest)
    throw Error(Code::kTooLarge, "A request may hold at most {} photos.", kMaxPhotosInRequest);
  return static_cast<int>(shape[0]);
}

void ReadRaw(std::string_view raw, inference::InferTensor& tensor) {
  const auto require = [&](bool fits) {
    if (fits) return;
    throw Error(Code::kInvalidInput,
                "The raw data of {} does not fit its shape. Each element of BYTES must follow its "
                "length, in four bytes.",
                Quoted(tensor.name()));
  };
  const auto take = [&](std::size_t count) {
    require(count <= raw.size());
    return std::exchange(raw, raw.substr(count)).substr(0, count);
  };
  inference::InferTensorContents& contents = *tensor.mutable_contents();
  for (int left = RowsOf(tensor); left > 0; --left) {
    std::uint32_t word = 0;
    std::memcpy(&word, take(sizeof(word)).data(), sizeof(word));
    if (tensor.datatype() == kBytesType) {
      contents.add_bytes_contents(take(word));
    } else {
      contents.add_fp32_contents(std::bit_cast<float>(word));
    }
  }
  require(raw.empty());
}

std::string RawOf(const inference::InferTensorContents& contents) {
  std::string raw;
  for (const float value : contents.fp32_contents()) Append(value, raw);
  for (const std::string& bytes : contents.bytes_contents()) {
    Append(static_cast<std::uint32_t>(bytes.size()), raw);
    raw += bytes;
  }
  return raw;
}

}  // namespace oculax
