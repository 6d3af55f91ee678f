#pragma once

// A lane takes one piece of a batch at a time from the host, through the network, and back.

#include <map>
#include <span>

#include "models/engines/cuda/cuda_engine.h"
#include "models/engines/cuda/network.h"
#include "models/engines/cuda/photo_shelf.h"

namespace oculax::cuda {

// The items from `first` of a batch.
struct Piece {
  std::size_t first = 0;
  std::size_t count = 0;
};

// What both kinds of lane share: a workspace, and the ways of filling its image map.
class Lane {
 public:
  void Stage(const Batch& batch, const Piece& piece);
  void Stage(const PhotoBatch& batch, const Piece& piece);
  void Stage(const LineBatch& batch, const Piece& piece);

 protected:
  Lane(Network& network, const PhotoShelf& shelf, int items, const StreamOptions& options);

  Network& network() const { return *network_; }
  const Workspace& workspace() const { return workspace_; }
  const Stream& stream() const { return workspace_.stream; }
  const Piece& piece() const { return piece_; }

  // Of the piece's item, once the stream has been waited for.
  std::span<const float> FeaturesOf(std::size_t item) const;

 private:
  void Begin(const Piece& piece);
  void StagePhotos(std::span<const Rgb> photos, const PixelScaling& scaling,
                   const float* positions);

  Network* network_;
  const PhotoShelf* shelf_;
  Workspace workspace_;
  StagedArray<std::uint8_t> photos_;
  StagedArray<float> positions_;
  Piece piece_;
};

// Every size of pass is warmed up and recorded at the start. So no request waits for that, and
// nothing is captured while requests run.
class FeatureLane : public Lane {
 public:
  // `items` is a power of two. One lane tunes the network for all.
  FeatureLane(Network& network, const PhotoShelf& shelf, int items, const CudaTuning& tuning,
              bool tune);

  void Launch();
  // Waits, and writes the piece's part of the batch's features.
  void Collect(std::span<float> features) const;

 private:
  std::map<int, Recording> recordings_;  // By items: a piece takes the smallest that holds it.
};

// It needs no graphs: its passes take the device several times as long as the host.
class GradientLane : public Lane {
 public:
  GradientLane(Network& network, const PhotoShelf& shelf, int items, const CudaTuning& tuning);

  void LaunchForward(const GradientHooks& hooks);
  // Waits for the features. Given the batch's `weights`, the result is the weighted sum of the
  // piece's gradients.
  void LaunchBackward(const GradientHooks& hooks, std::span<const float> weights);
  // Waits, and adds the result to the batch's gradients, or to their one sum.
  void Collect(std::span<float> gradients) const;

 private:
  Pass PassWith(const GradientHooks& hooks) const;

  Tape tape_;
  StagedArray<Half> seeds_;
  StagedArray<float> factors_;
  StagedArray<float> gradients_;
  Piece results_;
};

}  // namespace oculax::cuda
