#pragma once

#include <filesystem>
#include <string>

#include "models/network/card.h"
#include "models/network/weights.h"

namespace oculax {

constexpr const char* kCardFileName =
    "card.json";  // Among the archive's extra files, as is the next.
constexpr const char* kCompressedFileName = "compressed.safetensors";

// Of all that an estimate depends on, so that a card reused for other weights cannot vouch for
// them.
std::string ModelFingerprint(const Card& card, const Weights& weights);

// Any model that is not a TorchScript archive is taken for ONNX.
bool IsTorchScript(std::string_view model);

// Someone else's model, as one string of bytes even if ONNX has spread it over several files.
std::string ReadForeignModel(const std::filesystem::path& path);

// A fundus model: one TorchScript archive, or one wrapped ONNX file, with its card inside. Reading
// it this way runs none of its code, and needs neither LibTorch nor ONNX Runtime.
class ModelFile {
 public:
  static ModelFile Open(const std::filesystem::path& path);
  explicit ModelFile(std::string bytes);

  const std::string& bytes() const { return bytes_; }
  const Card& card() const { return card_; }

  // The same file with its tensors deflated. That halves weights which were once rounded to 8 bits.
  std::string Deflated() const;

  // Empty for a foreign module.
  Weights ReadWeights() const;
  // The safetensors of its compressed network, or nothing if it has none.
  std::string ReadCompressed() const;

 private:
  std::string bytes_;
  std::string folder_;  // TorchScript puts every entry in one folder, of any name.
  Card card_;
};

}  // namespace oculax
