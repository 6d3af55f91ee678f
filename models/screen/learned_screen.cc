#include "models/screen/learned_screen.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "models/engines/cpu/cpu_engine.h"
#include "models/engines/torchscript/torch_engines.h"

namespace oculax {
namespace {

// The chances that a verdict against the photo needs, chosen on the calibration patients.
constexpr double kSureEnoughToRefuse = 0.7;
constexpr double kSureOfNoDisc = 0.9;
constexpr double kSureOfEye = 0.99;

[[noreturn]] void RefuseAs(ViewKind kind) {
  if (kind == ViewKind::kSeveralFields) {
    throw Error(Code::kSeveralFields,
                "The picture shows more than one fundus. Send each photo on its own.");
  }
  if (kind == ViewKind::kObscured) {
    throw Error(
        Code::kNoRetina,
        "No retinal vessels are visible. Check focus, pupil and media, and take the photo again.");
  }
  throw Error(Code::kNotFundus, "The picture is round, but it does not show a retina.");
}

}  // namespace

LearnedScreen::LearnedScreen(Weights weights)
    : weights_(SelectWeights(std::move(weights), ScreenWeightShapes())) {
  idle_engines_.push_back(TakeEngine());
}

std::unique_ptr<Engine> LearnedScreen::TakeEngine() const {
  if (const std::scoped_lock lock(mutex_); !idle_engines_.empty()) {
    std::unique_ptr<Engine> engine = std::move(idle_engines_.back());
    idle_engines_.pop_back();
    return engine;
  }
  const Card network{.input = {.size = kScreenSize}, .graph = ScreenGraph()};
  if (!CpuEngineRunsHere()) return Torch().make_reference_engine(network, weights_);
  return MakeCpuEngine(network, weights_, Precision::kReduced, InstructionSet::kAvx512Vnni,
                       /*threads=*/1);
}

Sighting LearnedScreen::Look(Rgb view) const {
  std::unique_ptr<Engine> engine = TakeEngine();
  const Sighting sighting = ReadSighting(weights_, engine->PhotoFeatures({.photos = {&view, 1}}));
  const std::scoped_lock lock(mutex_);
  idle_engines_.push_back(std::move(engine));
  return sighting;
}

Anatomy LearnedScreen::Examine(Rgb field_view) const {
  const Sighting seen = Look(field_view);
  const auto& chances = seen.kind_chances;
  if (1 - seen.ChanceOf(ViewKind::kRetina) > kSureEnoughToRefuse) {
    RefuseAs(static_cast<ViewKind>(std::max_element(chances.begin() + 1, chances.end()) -
                                   chances.begin()));
  }
  if (1 - seen.disc_in_view_chance > kSureOfNoDisc) {
    throw Error(Code::kNoDisc,
                "The optic disc is not visible. Take the photo again, centred on the macula or "
                "the disc.");
  }
  if (std::abs(seen.disc.y - seen.fovea.y) > std::abs(seen.disc.x - seen.fovea.x))
    return {.disc = seen.disc, .fovea = seen.fovea};
  const double right = seen.right_eye_chance;
  return {.disc = seen.disc,
          .fovea = seen.fovea,
          .eye = right > 0.5 ? Eye::kRight : Eye::kLeft,
          .eye_is_certain = std::max(right, 1 - right) > kSureOfEye};
}

void LearnedScreen::RequireOneField(Rgb picture_view) const {
  if (Look(picture_view).ChanceOf(ViewKind::kSeveralFields) > 0.5)
    RefuseAs(ViewKind::kSeveralFields);
}

}  // namespace oculax
