// What may be offered to a JPEG offload, which needs no GPU; then nvJPEG against the CPU's decoder.

#include <turbojpeg.h>

#include <future>
#include <opencv2/imgproc.hpp>
#include <random>

#include "models/engines/cuda/cuda_engine.h"
#include "models/screen/learned_screen.h"
#include "preprocessing/decode/jpeg.h"
#include "tests/gpu/driver.h"
#include "tests/gpu/machine.h"
#include "tests/gpu/photos.h"
#include "tests/unit/helpers.h"

namespace oculax {
namespace {

// Counts what it is offered, and passes that to `inner` if there is one.
struct Spy final : JpegOffload {
  explicit Spy(JpegOffload* wrapped = nullptr) : inner(wrapped) {}

  int capacity() const override { return 1; }
  bool HasRoom() const override { return true; }
  bool Decode(const JpegJob& job) override {
    ++offered;
    const bool done = inner != nullptr && inner->Decode(job);
    decoded += static_cast<int>(done);
    return done;
  }

  JpegOffload* inner;
  std::atomic<int> offered = 0;
  std::atomic<int> decoded = 0;
};

// A colour ramp under grey noise. At quality 100 most blocks are full, and so have no end code.
std::string NoisyJpeg(int quality, std::pair<int, int> option = {TJPARAM_OPTIMIZE, 0}) {
  cv::Mat3b picture(301, 413);
  cv::RNG random(1);
  for (auto pixel = picture.begin(); pixel != picture.end(); ++pixel) {
    *pixel =
        cv::Vec3b(pixel.pos().x / 3, pixel.pos().y / 2, 90) + cv::Vec3b::all(random.uniform(0, 90));
  }
  const std::unique_ptr<void, decltype(&tj3Destroy)> writer(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  for (const auto& [name, value] : {option, {TJPARAM_QUALITY, quality}, {TJPARAM_NOREALLOC, 1}})
    tj3Set(writer.get(), name, value);
  if (option.first != TJPARAM_SUBSAMP) tj3Set(writer.get(), TJPARAM_SUBSAMP, TJSAMP_420);
  std::size_t size = tj3JPEGBufSize(picture.cols, picture.rows, TJSAMP_444);
  std::string jpeg(size, 0);
  auto* bytes = reinterpret_cast<unsigned char*>(jpeg.data());
  EXPECT_EQ(tj3Compress8(writer.get(), picture.data, picture.cols, 0, picture.rows, TJPF_BGR,
                         &bytes, &size),
            0);
  return jpeg.substr(0, size);
}

std::vector<std::string> OrdinaryJpegs() {
  std::vector<std::string> jpegs;
  for (const int quality : {30, 90, 100}) {
    for (const int sampling : {TJSAMP_444, TJSAMP_422, TJSAMP_420})
      jpegs.push_back(NoisyJpeg(quality, {TJPARAM_SUBSAMP, sampling}));
    jpegs.push_back(NoisyJpeg(quality, {TJPARAM_OPTIMIZE, 1}));
    jpegs.push_back(NoisyJpeg(quality, {TJPARAM_RESTARTBLOCKS, 7}));
  }
  return jpegs;
}

bool IsOffered(std::string_view jpeg, int reduction = 2) {
  Spy spy;
  ErrorOf([&] { DecodeJpeg(jpeg, reduction, &spy); });
  return spy.offered > 0;
}

TEST(JpegOffload, IsOfferedOnlyOrdinaryFilesThatAreToBeReduced) {
  for (const std::string& jpeg : OrdinaryJpegs()) EXPECT_TRUE(IsOffered(jpeg));
  EXPECT_FALSE(IsOffered(NoisyJpeg(90).substr(0, 20'000)));
  EXPECT_FALSE(IsOffered(NoisyJpeg(90), /*reduction=*/1));
  EXPECT_FALSE(IsOffered(NoisyJpeg(90, {TJPARAM_PROGRESSIVE, 1})));
}

TEST(JpegOffload, FollowsTheCardAndLeavesToTheCpuWhatItDeclines) {
  const std::vector<std::string> photos = RealPhotos();
  if (photos.empty()) GTEST_SKIP() << "OCULAX_DATA is not set";
  for (const bool allowed : {false, true}) {
    Spy spy;
    const InputSpec spec{.reduced_decoding = allowed};
    EXPECT_EQ(PreparePhoto(photos[0], spec, BuiltInScreen(), &spy).rgb,
              PrepareUnscreened(photos[0], spec).rgb);
    EXPECT_EQ(spy.offered > 0, allowed);
  }
}

class Nvjpeg : public testing::Test {
 protected:
  void SetUp() override {
    if (!MachineHasGpu() && !IsEmulated()) GTEST_SKIP() << "this machine has no GPU";
    ASSERT_EQ(CudaEngineProblem().value_or(""), "");
    if (photos.empty()) GTEST_SKIP() << "OCULAX_DATA is not set";
    decoder = MakeCudaJpegDecoder();
    if (!decoder) GTEST_SKIP() << "this GPU has no JPEG decoder";
    spy.inner = decoder.get();
  }

  // Decoders round and upsample colour differently, by about a level.
  void ExpectTheCpusPixels(const std::string& jpeg, int reduction) {
    const cv::Mat ours = DecodeJpeg(jpeg, reduction).rgb;
    const cv::Mat theirs = DecodeJpeg(jpeg, reduction, &spy).rgb;
    ASSERT_EQ(theirs.size(), ours.size());
    EXPECT_LT(cv::norm(theirs, ours, cv::NORM_L1) / 3 / static_cast<double>(ours.total()), 1.5);
  }

  std::vector<std::string> photos = RealPhotos();
  std::unique_ptr<JpegOffload> decoder;
  Spy spy;
};

TEST_F(Nvjpeg, GivesTheCpusPixelsAtEachSamplingAndReduction) {
  for (const std::string& jpeg : OrdinaryJpegs()) ExpectTheCpusPixels(jpeg, 2);
  for (const int reduction : {8, 4, 2}) ExpectTheCpusPixels(photos[0], reduction);
  EXPECT_EQ(spy.decoded, spy.offered);
}

TEST_F(Nvjpeg, DecodesNoFileThatTheCpuRefuses) {
  std::mt19937 random(1);
  std::vector<std::string> jpegs = OrdinaryJpegs();
  jpegs.push_back(photos[0]);
  for (const std::string& whole : jpegs) {
    for (int trial = 0; trial < 10; ++trial) {
      const std::size_t at = 700 + (random() % (whole.size() - 800));
      std::string flipped = whole;
      flipped[at] = static_cast<char>(flipped[at] ^ 0x10);
      for (const std::string& jpeg : {whole.substr(0, at) + "\xff\xd9",
                                      whole.substr(0, at) + whole.substr(at + 50), flipped}) {
        EXPECT_EQ(ErrorOf([&] { DecodeJpeg(jpeg, 2, &spy); }),
                  ErrorOf([&] { DecodeJpeg(jpeg, 2); }))
            << "at byte " << at;
      }
    }
  }
  EXPECT_GT(spy.offered - spy.decoded, 200);
}

TEST_F(Nvjpeg, GivesEachOfManyCallersItsOwnPhoto) {
  photos.push_back(NoisyJpeg(90));
  std::vector<std::future<void>> callers(std::size_t{2} * decoder->capacity());
  for (std::size_t i = 0; i < callers.size(); ++i) {
    callers[i] = std::async(std::launch::async,
                            [&, i] { ExpectTheCpusPixels(photos[i % photos.size()], 4); });
  }
  for (auto& caller : callers) caller.get();
  EXPECT_GE(spy.decoded, decoder->capacity());
}

TEST_F(Nvjpeg, LeavesTheEstimateAsItWas) {
  const FundusModel model =
      LoadFundusModel(Starter(), {.device = DeviceChoice::kCpu, .full_precision = true});
  for (const std::string& photo : photos) {
    const ModelInput exact = InputOf(model, model.Prepare(photo));
    const ModelInput offloaded =
        InputOf(model, PreparePhoto(photo, {.reduced_decoding = true}, BuiltInScreen(), &spy));
    const std::vector<LengthEstimate> estimates = model.Estimate({&exact, &offloaded});
    EXPECT_NEAR(estimates[1].axial_length_mm, estimates[0].axial_length_mm, 0.1);
  }
  EXPECT_GE(spy.decoded, photos.size());
}

TEST_F(Nvjpeg, LeavesThePhotoToTheCpuWhileMemoryIsShort) {
  {
    const MemoryHog hog(0);
    ExpectTheCpusPixels(photos[0], 4);
    EXPECT_EQ(spy.decoded, 0);
  }
  ExpectTheCpusPixels(photos[0], 4);
  EXPECT_EQ(spy.decoded, 1);
}

}  // namespace
}  // namespace oculax
