#pragma once

// A loaded fundus model: its card, its head, and an engine that has passed the known-answer check.
//
//   FundusModel model = LoadFundusModel(ModelFile::Open(path), {});
//   const ModelInput input{model.Prepare(bytes).rgb, model.card.covariates.Encode(patient)};
//   const double mm = model.Estimate({&input}).front().axial_length_mm;
//
// Like its engine, it serves one thread at a time.

#include <memory>
#include <string>
#include <vector>

#include "models/engines/cpu/cpu_engine.h"
#include "models/engines/engine.h"
#include "models/network/head.h"
#include "models/network/model_file.h"
#include "preprocessing/decode/jpeg_offload.h"

namespace oculax {

struct ModelInput {
  std::vector<std::uint8_t> rgb;  // A prepared photo.
  std::vector<float> covariates;  // Encoded by the card.
  StagedPhoto staged = nullptr;   // The engine's copy of the photo, if it has made one.
};

struct FundusModel {
  // The photo as this model takes it. Unlike the rest, this is thread-safe.
  PreparedPhoto Prepare(const PhotoFile& photo) const;
  // How many threads calling Prepare keep the machine busy.
  int PreparingThreads() const;

  // One vector for each input.
  std::vector<std::vector<float>> Features(const std::vector<const ModelInput*>& inputs) const;
  std::vector<LengthEstimate> Estimate(const std::vector<const ModelInput*>& inputs) const;

  Card card;
  std::string sha256;  // Of the file.
  Head head;
  std::unique_ptr<Engine> engine;
  std::unique_ptr<JpegOffload> jpeg_offload = nullptr;
};

struct EngineOptions {
  DeviceChoice device = DeviceChoice::kAuto;
  bool full_precision = false;  // Even if the card allows the shortcuts of models/shortcuts.h.
  bool uncompressed = false;    // Takes the other shortcuts.
  bool torchscript = false;     // Even where a tuned engine could run the model.
  bool cuda_engine = false;     // On a GPU, the tuned engine and nvJPEG in place of TorchScript.
  InstructionSet instruction_set =
      InstructionSet::kAvx512Vnni;  // The most that the CPU engine may use.
};

// Logs which device it took, and why.
FundusModel LoadFundusModel(ModelFile file, const EngineOptions& options);

}  // namespace oculax
