// Both engines for a GPU as the service uses them, on real photos and in real trouble.

#include <future>

#include "models/engines/cuda/cuda_engine.h"
#include "models/export.h"
#include "models/shortcuts.h"
#include "service/fundus_service.h"
#include "tests/gpu/driver.h"
#include "tests/gpu/machine.h"
#include "tests/gpu/photos.h"
#include "tests/unit/helpers.h"

namespace oculax {
namespace {

constexpr double kAgreementMm = 0.02;
constexpr int kSteps = 5;

double RelativeDistance(const std::vector<float>& actual, const std::vector<float>& expected) {
  double distance = 0;
  double length = 0;
  for (std::size_t i = 0; i < expected.size(); ++i) {
    distance = std::hypot(distance, actual.at(i) - expected[i]);
    length = std::hypot(length, expected[i]);
  }
  return distance / length;
}

// The emulated device takes two seconds for a photo of the starter's own size.
const ModelFile& Subject() {
  static const ModelFile subject = [] {
    ModelFile starter = Starter();
    if (!IsEmulated()) return starter;
    Card card = starter.card();
    card.input.size = 67;
    return ExportModel(card, starter.ReadWeights());
  }();
  return subject;
}

// What the CPU answers in fp32.
struct Reference {
  Reference() {
    const FundusModel model =
        LoadFundusModel(Subject(), {.device = DeviceChoice::kCpu, .full_precision = true});
    for (const std::string& photo : photos) {
      inputs.push_back(InputOf(model, model.Prepare(photo)));
      features.push_back(model.Features({&inputs.back()})[0]);
      lengths_mm.push_back(model.Estimate({&inputs.back()})[0].axial_length_mm);
    }
    heatmap = IntegratedGradients(model, inputs[0], {.steps = kSteps}, [] {});
  }

  std::vector<std::string> photos = RealPhotos();
  std::vector<ModelInput> inputs;
  std::vector<std::vector<float>> features;
  std::vector<double> lengths_mm;
  Attribution heatmap;
};

const Reference& OnCpu() {
  static const Reference reference;
  return reference;
}

// The photos take turns in no fixed period, so an answer in the wrong place shows.
void ExpectABatchToAgree(const FundusModel& model, std::size_t count) {
  const auto photo_at = [](std::size_t i) { return (i + (i / 5)) % OnCpu().inputs.size(); };
  std::vector<const ModelInput*> batch(count);
  for (std::size_t i = 0; i < count; ++i) batch[i] = &OnCpu().inputs[photo_at(i)];
  const std::vector<std::vector<float>> features = model.Features(batch);
  ASSERT_EQ(features.size(), count);
  for (std::size_t i = 0; i < count; ++i) {
    SCOPED_TRACE(std::format("item {} of {}", i, count));
    EXPECT_LT(RelativeDistance(features[i], OnCpu().features[photo_at(i)]), 0.02);
    EXPECT_NEAR(model.head.Estimate(features[i], batch[i]->covariates).axial_length_mm,
                OnCpu().lengths_mm[photo_at(i)], kAgreementMm);
  }
}

// The bound is the conformance suite's for one rounded gradient.
void ExpectAHeatmapToAgree(const FundusModel& model, const std::function<void()>& pause = [] {}) {
  const Attribution heatmap =
      IntegratedGradients(model, OnCpu().inputs[0], {.steps = kSteps}, pause);
  EXPECT_LT(RelativeDistance(heatmap.pixels, OnCpu().heatmap.pixels), 0.25);
  EXPECT_NEAR(heatmap.baseline_length_mm, OnCpu().heatmap.baseline_length_mm, kAgreementMm);
}

FundusModel OnGpu(bool cuda_engine, bool full_precision = true) {
  return LoadFundusModel(Subject(), {.device = DeviceChoice::kCuda,
                                     .full_precision = full_precision,
                                     .cuda_engine = cuda_engine});
}

class Gpu : public testing::TestWithParam<bool> {
 protected:
  void SetUp() override {
    if (!IsCudaBuildOnGpu() && !IsEmulated()) GTEST_SKIP() << "this is no CUDA build on a GPU";
    if (RealPhotos().empty()) GTEST_SKIP() << "OCULAX_DATA is not set";
  }
};

TEST_P(Gpu, AgreesWithTheCpuInEveryBatch) {
  const FundusModel model = OnGpu(GetParam());
  for (const std::size_t count : {1, 1, 2, 3, 70}) ExpectABatchToAgree(model, count);
  EXPECT_EQ(model.engine->traits().name, GetParam() ? "cuda fp16" : "torchscript fp16");
}

TEST_P(Gpu, RunsTheCompressedNetworkAsTheCpuDoes) {
  if (IsEmulated()) GTEST_SKIP() << "the small subject has no compressed network";
  const FundusModel model = OnGpu(GetParam(), /*full_precision=*/false);
  const FundusModel exact = OnCpuEngine(
      CompressedRegressor(Subject().card(), Subject().ReadCompressed()), Precision::kFull);
  ASSERT_EQ(model.card.graph.ops, exact.card.graph.ops);
  for (const ModelInput& input : OnCpu().inputs) {
    EXPECT_NEAR(model.Estimate({&input})[0].axial_length_mm,
                exact.Estimate({&input})[0].axial_length_mm, kAgreementMm);
  }
  const auto heat = [](const FundusModel& of) {
    return IntegratedGradients(of, OnCpu().inputs[0], {.steps = kSteps}, [] {}).pixels;
  };
  EXPECT_LT(RelativeDistance(heat(model), heat(exact)), 0.25);
  EXPECT_EQ(model.engine->traits().device, Device::kCuda);
}

TEST_P(Gpu, ServesNewBatchSizesDuringAHeatmap) {
  const FundusModel model = OnGpu(GetParam());
  int pauses = 0;
  std::size_t count = 0;
  ExpectAHeatmapToAgree(model, [&] {
    if (pauses++ % 64 == 1) ExpectABatchToAgree(model, ++count);
  });
  EXPECT_GT(count, 0);
  EXPECT_EQ(model.engine->traits().device, Device::kCuda);
}

TEST_P(Gpu, AnAbandonedHeatmapLeavesNothingBehind) {
  const FundusModel model = OnGpu(GetParam());
  int pauses = 0;
  const auto give_up = [&] {
    if (++pauses == 2) throw Error(Code::kCancelled, "Enough.");
  };
  EXPECT_EQ(ErrorOf([&] { IntegratedGradients(model, OnCpu().inputs[1], {.steps = 7}, give_up); }),
            "CANCELLED: Enough.");
  ExpectAHeatmapToAgree(model);
}

TEST_P(Gpu, KeepsServingWhileAnotherThreadCapturesGraphs) {
  const FundusModel model = OnGpu(GetParam());
  auto other = std::async(std::launch::async, [] { return OnGpu(/*cuda_engine=*/true); });
  std::size_t round = 0;
  do {
    ExpectABatchToAgree(model, 1 + (round++ % 5));
  } while (other.wait_for(std::chrono::milliseconds(1)) != std::future_status::ready);
  ExpectABatchToAgree(other.get(), 1);
  EXPECT_EQ(model.engine->traits().device, Device::kCuda);
}

// Sends every photo at once, so that some go to nvJPEG.
bool AllAnswersComeFrom(Device device, FundusService& service) {
  const std::vector<std::string> photos = RealPhotos();
  std::vector<std::future<bool>> answers;
  for (const std::string& photo : photos) {
    const auto right = std::make_shared<std::promise<bool>>();
    answers.push_back(right->get_future());
    service.Estimate({.photo = photo, .patient = {.age_years = 60, .sex = Sex::kFemale}}, {},
                     [right, device](const Outcome<FundusAnswer>& outcome) {
                       const auto* answer = std::get_if<FundusAnswer>(&outcome);
                       right->set_value(answer != nullptr && answer->device == device);
                     });
  }
  return std::ranges::count(answers, false, &std::future<bool>::get) == 0;
}

TEST_P(Gpu, TheServiceMovesToTheCpuAfterARealFaultAndSaysSo) {
  GTEST_FLAG_SET(death_test_style, "threadsafe");  // A fresh process, since the fault is for life.
  const auto serve = [] {
    bool right = false;
    {
      FundusService service(OnGpu(GetParam(), /*full_precision=*/false), {});
      right = AllAnswersComeFrom(Device::kCuda, service);
      BreakThisProcessesContext();
      right = right && AllAnswersComeFrom(Device::kCpu, service);
    }
    std::_Exit(right ? 0 : 1);
  };
  EXPECT_EXIT(serve(), testing::ExitedWithCode(0), "the work moves to the CPU");
}

INSTANTIATE_TEST_SUITE_P(Engines, Gpu, testing::Bool(),
                         [](const auto& test) { return test.param ? "cuda" : "torchscript"; });

using GpuShelf = Gpu;

TEST_F(GpuShelf, StagedPhotosAreReadWhereTheyLieAndTheirPlacesComeBack) {
  const FundusModel model = OnGpu(/*cuda_engine=*/true);
  ModelInput staged = OnCpu().inputs[0];
  staged.staged = model.engine->Stage(staged.rgb);
  std::ranges::fill(staged.rgb, 0);
  const auto features = model.Features({&OnCpu().inputs[1], &staged, &OnCpu().inputs[1]});
  for (const int i : {0, 1, 2})
    EXPECT_LT(RelativeDistance(features[i], OnCpu().features[i == 1 ? 0 : 1]), 0.02) << i;

  std::vector<StagedPhoto> held;
  while (StagedPhoto photo = model.engine->Stage(staged.rgb)) held.push_back(std::move(photo));
  held.pop_back();
  EXPECT_NE(model.engine->Stage(staged.rgb), nullptr);
}

using GpuRange = Gpu;

TEST_F(GpuRange, AnOverflowIsAFaultAndNoAnswer) {
  const ModelFile& file = Subject();
  Weights weights = file.ReadWeights();
  std::ranges::fill(weights.at("block4.rep.2.bias").values, 1e6F);
  const std::vector<float> pixels(file.card().PixelCount());
  EXPECT_THAT(ErrorOf([&] {
                MakeCudaEngine(file.card(), weights)->Features({.count = 1, .pixels = pixels});
              }),
              testing::HasSubstr("overflows fp16"));
}

using GpuMemory = Gpu;

TEST_F(GpuMemory, AShortageShrinksThePieces) {
  OnGpu(/*cuda_engine=*/true);  // Loads the kernels, which take memory too.
  const MemoryHog hog((IsEmulated() ? 150 : 900) * kMiB);
  testing::internal::CaptureStderr();
  const FundusModel model = OnGpu(/*cuda_engine=*/true);
  EXPECT_THAT(testing::internal::GetCapturedStderr(), testing::HasSubstr("GPU memory is short"));
  ExpectABatchToAgree(model, 19);
  EXPECT_EQ(model.engine->traits().device, Device::kCuda);
}

TEST_F(GpuMemory, AHeatmapShrinksOrBorrowsTheCpu) {
  for (const std::size_t spared : {400 * kMiB, std::size_t{0}}) {
    const FundusModel model = OnGpu(/*cuda_engine=*/true);
    const auto heatmap_takes_cpu = [&] {
      testing::internal::CaptureStderr();
      ExpectAHeatmapToAgree(model);
      return testing::internal::GetCapturedStderr().find("CPU") != std::string::npos;
    };
    ExpectABatchToAgree(model, 1);  // As the service warms up.
    {
      const MemoryHog hog(spared);
      EXPECT_EQ(heatmap_takes_cpu(), spared == 0);
      ExpectABatchToAgree(model, 2);
      EXPECT_EQ(model.engine->traits().device, Device::kCuda) << "predictions allocate nothing";
    }
    EXPECT_FALSE(heatmap_takes_cpu());
  }
}

TEST_F(GpuMemory, AFullDeviceIsAFaultAtTheStart) {
  const ModelFile& file = Subject();
  const MemoryHog hog(0);
  EXPECT_THAT(ErrorOf([&] { MakeCudaEngine(file.card(), file.ReadWeights()); }),
              testing::StartsWith("DEVICE_FAULT"));
}

}  // namespace
}  // namespace oculax
