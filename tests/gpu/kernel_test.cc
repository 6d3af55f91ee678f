// Each CUDA kernel against a plain twin. The inputs are small whole numbers, whose sums fp16 holds
// exactly, so every value must be equal.

#include <cuda_fp16.h>
#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <deque>
#include <numeric>
#include <random>

#include "models/engines/cuda/blas.h"
#include "models/engines/cuda/cuda_engine.h"
#include "models/engines/cuda/jpeg_kernels.h"
#include "models/engines/cuda/packing.h"
#include "tests/gpu/machine.h"

namespace oculax::cuda {
namespace {

using Values = std::vector<float>;
using Bytes = std::vector<std::uint8_t>;

constexpr int kItems = 3;
constexpr float kUnwritten = 4096;

Window WindowOf(int side, int pitch, int kernel, int stride, int padding) {
  const int output_side = ((side + (2 * padding) - kernel) / stride) + 1;
  return {kItems, side, pitch, output_side, kernel, stride, padding};
}
int InputSize(const Window& w) { return w.items * w.input_side * w.input_side * w.pitch; }
int OutputPixels(const Window& w) { return w.items * w.output_side * w.output_side; }
int DepthOf(const Window& w) {
  return ((w.kernel * w.kernel * w.pitch) + kChannelAlignment - 1) & -kChannelAlignment;
}
std::string Name(const Window& w) {
  return std::format("side {}, pitch {}, kernel {}, stride {}, padding {}", w.input_side, w.pitch,
                     w.kernel, w.stride, w.padding);
}

// Calls `visit(output pixel, tap, channel, index in the input)` for all that lies in the map.
template <typename Visit>
void ForTaps(const Window& w, const Visit& visit) {
  for (int pixel = 0; pixel < OutputPixels(w); ++pixel) {
    const int item = pixel / w.output_side / w.output_side;
    for (int tap = 0; tap < w.kernel * w.kernel; ++tap) {
      const int y =
          (pixel / w.output_side % w.output_side * w.stride) - w.padding + (tap / w.kernel);
      const int x = (pixel % w.output_side * w.stride) - w.padding + (tap % w.kernel);
      if (std::min(y, x) < 0 || std::max(y, x) >= w.input_side) continue;
      const int first = ((((item * w.input_side) + y) * w.input_side) + x) * w.pitch;
      for (int c = 0; c < w.pitch; ++c) visit(pixel, tap, c, first + c);
    }
  }
}

Values Rectified(Values values, bool relu) {
  for (float& value : values) value = relu ? std::max(value, 0.F) : value;
  return values;
}

Values PlainPatches(const Window& w, const Values& input) {
  const int depth = DepthOf(w);
  Values patches(std::size_t{1} * OutputPixels(w) * depth);
  ForTaps(w, [&](int pixel, int tap, int c, int index) {
    patches[(pixel * depth) + (tap * w.pitch) + c] = input[index];
  });
  return patches;
}

Values PlainSpread(const Window& w, const Values& patches) {
  const int depth = DepthOf(w);
  Values map(InputSize(w));
  ForTaps(w, [&](int pixel, int tap, int c, int index) {
    map[index] += patches[(pixel * depth) + (tap * w.pitch) + c];
  });
  return map;
}

Values PlainDepthwise(const Window& w, const Values& input, const Values& taps) {
  Values map(input.size());
  ForTaps(w, [&](int pixel, int tap, int c, int index) {
    map[(pixel * w.pitch) + c] += input[index] * taps[(tap * w.pitch) + c];
  });
  return map;
}

// `matrix` is [bias, depth].
Values PlainProduct(const Values& rows, const Values& matrix, const Values& bias) {
  const std::size_t depth = matrix.size() / bias.size();
  Values result;
  for (const float* row = rows.data(); row != rows.data() + rows.size(); row += depth) {
    for (std::size_t n = 0; n < bias.size(); ++n)
      result.push_back(std::inner_product(row, row + depth, &matrix[n * depth], bias[n]));
  }
  return result;
}

Values Transposed(const Values& matrix, std::size_t columns) {
  Values result(matrix.size());
  for (std::size_t i = 0; i < matrix.size(); ++i)
    result[(i % columns * (matrix.size() / columns)) + (i / columns)] = matrix[i];
  return result;
}

Bytes PlainSigns(const Values& map) {
  Bytes signs(map.size() / 8);
  for (std::size_t i = 0; i < map.size(); ++i)
    signs[i / 8] |= static_cast<int>(map[i] > 0) << ((i % 8 / 2) + (i % 2 * 4));
  return signs;
}

class Kernel : public testing::Test {
 protected:
  void SetUp() override {
    if (!MachineHasGpu() && !IsEmulated()) GTEST_SKIP() << "this machine has no GPU";
    ASSERT_EQ(CudaEngineProblem().value_or(""), "");
    stream_.emplace();
  }

  const Stream& stream() const { return *stream_; }

  Values Random(int size, int largest = 2) {
    Values values(size);
    for (float& value : values)
      value = static_cast<float>(std::uniform_int_distribution(-largest, largest)(random_));
    return values;
  }

  Bytes RandomBytes(int size) {
    Bytes bytes(size);
    for (std::uint8_t& byte : bytes) byte = static_cast<std::uint8_t>(random_());
    return bytes;
  }

  // Of exactly its size, so that compute-sanitizer sees any step outside.
  template <typename T>
  T* OnDevice(const std::vector<T>& values) {
    const std::span bytes = std::as_bytes(std::span(values));
    return reinterpret_cast<T*>(memory_.emplace_back(bytes, stream()).data());
  }
  Half* Halves(const Values& values) { return OnDevice(ToHalves(values)); }
  Half* Unwritten(std::size_t size) { return Halves(Values(size, kUnwritten)); }

  TiledMatrix TiledOf(const Values& matrix, const Values& bias) {
    const auto depth = static_cast<int>(matrix.size() / bias.size());
    return {OnDevice(Tiled(matrix, depth)), Halves(bias), static_cast<int>(bias.size()), depth};
  }

  template <typename T, typename Expected>
  void Expect(const T* device, const std::vector<Expected>& expected, double tolerance = 0) {
    std::vector<T> actual(expected.size());
    stream().Wait();
    Check(cudaMemcpy(actual.data(), device, sizeof(T) * actual.size(), cudaMemcpyDeviceToHost),
          "reading a result");
    int wrong = 0;
    for (std::size_t i = 0; i < actual.size(); ++i) {
      double value = actual[i];
      if constexpr (std::is_same_v<T, Half>) value = __half2float(__half_raw{actual[i]});
      if (std::abs(value - expected[i]) <= tolerance || ++wrong > 3) continue;
      ADD_FAILURE() << "value " << i << " is " << value << ", not " << +expected[i];
    }
    EXPECT_EQ(wrong, 0) << "of " << actual.size();
  }

  // `launch` must give `results` to a bare sink, a forward pass's and a backward pass's.
  void ExpectInSinks(const Values& results, const std::function<void(const Sink&)>& launch) {
    const Values addend = Random(static_cast<int>(results.size()));
    const Values gate = Random(static_cast<int>(results.size()));
    Values forward(results.size());
    Values backward(results.size());
    for (std::size_t i = 0; i < results.size(); ++i) {
      forward[i] = std::max(results[i] + addend[i], 0.F);
      backward[i] = (gate[i] > 0 ? results[i] : 0) + addend[i];
    }
    const auto check = [&](const char* kind, const Sink& sink, const Values& expected) {
      SCOPED_TRACE(kind);
      launch(sink);
      Expect(sink.map, expected);
    };
    check("bare", {.map = Unwritten(results.size())}, results);
    check("residual and ReLU",
          {.map = Unwritten(results.size()), .addend = Halves(addend), .relu = true}, forward);
    Half* const sum = Halves(addend);
    check("gated and accumulated", {sum, OnDevice(PlainSigns(gate)), sum}, backward);
  }

 private:
  std::optional<Stream> stream_;
  std::deque<DeviceArray<std::byte>> memory_;
  std::mt19937 random_{1};
};

TEST_F(Kernel, Signs) {
  const Values map = Random(8 * 301);
  std::uint8_t* const signs = OnDevice(RandomBytes(301));
  Signs({Halves(map), 301, signs}, stream());
  Expect(signs, PlainSigns(map));
}

TEST_F(Kernel, Convolve) {
  for (const auto& [window, outputs] :
       {std::pair(WindowOf(23, 3, 3, 2, 0), 32), std::pair(WindowOf(21, 3, 7, 2, 3), 64),
        std::pair(WindowOf(13, 32, 3, 1, 0), 64), std::pair(WindowOf(9, 64, 3, 2, 1), 96),
        std::pair(WindowOf(2, 64, 3, 1, 1), 32), std::pair(WindowOf(7, 736, 1, 2, 0), 160)}) {
    SCOPED_TRACE(Name(window));
    const bool relu = window.input_side == 9;
    const Values input = Random(InputSize(window));
    const Values matrix = Random(outputs * DepthOf(window), 1);
    const Values bias = Random(outputs);
    ExpectInSinks(PlainProduct(PlainPatches(window, Rectified(input, relu)), matrix, bias),
                  [&](const Sink& sink) {
                    Convolve({window, Halves(input), relu, TiledOf(matrix, bias), sink}, stream());
                  });
  }
}

TEST_F(Kernel, ConvolveWithTheReversedMatrixIsTheGradient) {
  const Window window = WindowOf(11, 32, 3, 1, 0);
  const Values matrix = Random(64 * DepthOf(window), 1);
  const Values source = Random(OutputPixels(window) * 64);
  const Values patches =
      PlainProduct(source, Transposed(matrix, DepthOf(window)), Values(DepthOf(window)));
  TiledMatrix reversed = TiledOf(ReversedMatrix(matrix, 9, 32), Values(32));
  reversed.bias = nullptr;
  ExpectInSinks(PlainSpread(window, patches), [&](const Sink& sink) {
    Convolve({WindowOf(9, 64, 3, 1, 2), Halves(source), false, reversed, sink}, stream());
  });
}

TEST_F(Kernel, Depthwise) {
  for (const auto& [side, pitch] : {std::pair(1, 32), {10, 64}, {19, 736}}) {
    for (const bool taped : {false, true}) {
      const Window window = WindowOf(side, pitch, 3, 1, 1);
      SCOPED_TRACE(Name(window) + (taped ? ", with ReLU and signs" : ""));
      const Values input = Random(InputSize(window));
      const Values taps = Random(9 * pitch);
      std::uint8_t* const signs = taped ? OnDevice(RandomBytes(InputSize(window) / 8)) : nullptr;
      ExpectInSinks(PlainDepthwise(window, Rectified(input, taped), taps), [&](const Sink& sink) {
        Depthwise({window, Halves(input), taped, Halves(taps), signs, sink}, stream());
      });
      if (taped) Expect(signs, PlainSigns(input));
    }
  }
}

TEST_F(Kernel, Separable) {
  for (const auto& [side, pitch, outputs] :
       {std::tuple(8, 64, 128), {19, 96, 32}, {9, kMaxSeparableDepth, 736}}) {
    for (const bool taped : {false, true}) {
      const Window window = WindowOf(side, pitch, 3, 1, 1);
      SCOPED_TRACE(Name(window) + (taped ? ", with ReLU and signs" : ""));
      const Values input = Random(InputSize(window));
      const Values taps = Random(9 * pitch, 1);
      const Values matrix = Random(outputs * pitch, 1);
      const Values bias = Random(outputs);
      std::uint8_t* const signs = taped ? OnDevice(RandomBytes(InputSize(window) / 8)) : nullptr;
      const Values filtered = PlainDepthwise(window, Rectified(input, taped), taps);
      ExpectInSinks(PlainProduct(filtered, matrix, bias), [&](const Sink& sink) {
        Separable(
            {{window, Halves(input), taped, Halves(taps), signs, sink}, TiledOf(matrix, bias)},
            stream());
      });
      if (taped) Expect(signs, PlainSigns(input));
    }
  }
}

TEST_F(Kernel, SeparableBeginsThePoolingThatFinishPoolingEnds) {
  for (const auto& [side, pitch, outputs] :
       {std::tuple(7, 32, 32), {16, 64, 128}, {17, 32, 64}, {18, kMaxSeparableDepth, 256}}) {
    const Window window = WindowOf(side, pitch, 3, 1, 1);
    SCOPED_TRACE(Name(window));
    const Values input = Random(InputSize(window));
    const Values taps = Random(9 * pitch, 1);
    const Values matrix = Random(outputs * pitch, 1);
    const Values bias = Random(outputs, 40);  // So that some maxima are negative.
    const Values map = PlainProduct(PlainDepthwise(window, input, taps), matrix, bias);
    Window pooling = WindowOf(side, outputs, 3, 2, 1);
    Values maxima(std::size_t{1} * OutputPixels(pooling) * outputs, -INFINITY);
    ForTaps(pooling, [&](int pixel, int /*tap*/, int c, int index) {
      maxima[(pixel * outputs) + c] = std::max(maxima[(pixel * outputs) + c], map[index]);
    });
    pooling.input_side = PartialMapSide(side);
    Half* const partial = Unwritten(InputSize(pooling));
    Half* const output = Unwritten(maxima.size());
    Separable({{window, Halves(input), false, Halves(taps), nullptr, {.map = partial}},
               TiledOf(matrix, bias),
               /*begins_pooling=*/true},
              stream());
    FinishPooling({pooling, partial, output}, stream());
    Expect(output, maxima);
  }
}

TEST_F(Kernel, MaxPoolAndItsGradient) {
  for (const Window& window : {WindowOf(13, 96, 3, 2, 1), WindowOf(8, 736, 3, 2, 1)}) {
    SCOPED_TRACE(Name(window));
    const Values input = Random(InputSize(window), 5);
    Values maxima(std::size_t{1} * OutputPixels(window) * window.pitch, -INFINITY);
    Bytes taps(maxima.size());
    ForTaps(window, [&](int pixel, int tap, int c, int index) {
      const int at = (pixel * window.pitch) + c;
      if (input[index] > maxima[at]) std::tie(maxima[at], taps[at]) = std::pair(input[index], tap);
    });
    std::uint8_t* const choices = OnDevice(Bytes(taps.size(), 99));
    for (std::uint8_t* const wanted : {choices, static_cast<std::uint8_t*>(nullptr)}) {
      Half* const output = Unwritten(maxima.size());
      MaxPool({window, Halves(input), output, wanted}, stream());
      Expect(output, maxima);
    }
    Expect(choices, taps);

    const Values source = Random(static_cast<int>(maxima.size()));
    Values gradient(input.size());
    ForTaps(window, [&](int pixel, int tap, int c, int index) {
      const int at = (pixel * window.pitch) + c;
      if (taps[at] == tap) gradient[index] += source[at];
    });
    ExpectInSinks(gradient, [&](const Sink& sink) {
      Spread({window, Halves(source), OnDevice(taps), sink}, stream());
    });
  }
}

TEST_F(Kernel, Spread) {
  for (const Window& window :
       {WindowOf(5, 64, 1, 1, 0), WindowOf(10, 736, 1, 2, 0), WindowOf(9, 32, 3, 2, 1)}) {
    SCOPED_TRACE(Name(window));
    const Values patches = Random(OutputPixels(window) * DepthOf(window));
    ExpectInSinks(PlainSpread(window, patches), [&](const Sink& sink) {
      Spread({window, Halves(patches), nullptr, sink}, stream());
    });
  }
}

TEST_F(Kernel, ImageGradientAndSumItems) {
  for (const Window& window : {WindowOf(132, 3, 3, 2, 0), WindowOf(21, 3, 7, 2, 3)}) {
    SCOPED_TRACE(Name(window));
    const Values patches = Random(OutputPixels(window) * DepthOf(window));
    const Values factors{0.5, -2, 3};
    Values each = PlainSpread(window, patches);
    Values sum(each.size() / kItems);
    for (std::size_t i = 0; i < each.size(); ++i)
      sum[i % sum.size()] += each[i] *= factors[i / sum.size()];
    float* const gradients = OnDevice(Values(each.size(), kUnwritten));
    ImageGradient({window, Halves(patches), DepthOf(window), OnDevice(factors), gradients},
                  stream());
    Expect(gradients, each);
    SumItems({kItems, static_cast<int>(sum.size()), gradients}, stream());
    Expect(gradients, sum);
  }
}

TEST_F(Kernel, Scale) {
  constexpr int kPixels = 131;
  constexpr int kSize = 3 * kPixels;
  const Bytes rgb = RandomBytes(kItems * kSize);
  const Values positions{0, 0.25, 1};
  for (const bool line : {false, true}) {
    const ScaleTask task{
        kItems,     kPixels,      OnDevice(rgb),        line ? OnDevice(positions) : nullptr,
        {1, 2, -1}, {-128, 0, 7}, Unwritten(rgb.size())};
    Values expected(rgb.size());
    for (int i = 0; i < kItems * kSize; ++i) {
      const double between =
          std::lerp(rgb[i % kSize], rgb[kSize + (i % kSize)], positions[i / kSize]);
      expected[i] =
          (static_cast<float>(line ? between : rgb[i]) * task.gain[i % 3]) + task.offset[i % 3];
    }
    Scale(task, stream());
    Expect(task.image, expected);
  }
}

TEST_F(Kernel, MeanAndBroadcast) {
  constexpr int kPixels = 36;
  constexpr int kPitch = 160;
  const Values map = Random(kItems * kPixels * kPitch);
  const Values values = Random(kItems * kPitch);
  Values means(values.size());
  Values rectified_means(values.size());
  Values everywhere(map.size());
  for (std::size_t i = 0; i < map.size(); ++i) {
    const std::size_t at = (i / kPitch / kPixels * kPitch) + (i % kPitch);
    means[at] += map[i] / kPixels;
    rectified_means[at] += std::max(map[i], 0.0F) / kPixels;
    everywhere[i] = values[at];
  }
  float* const output = OnDevice(Values(means.size(), kUnwritten));
  Mean({kItems, kPixels, kPitch, Halves(map), output}, stream());
  Expect(output, means, 1e-6);
  Mean({kItems, kPixels, kPitch, Halves(map), output, /*relu_before=*/true}, stream());
  Expect(output, rectified_means, 1e-5);
  ExpectInSinks(everywhere, [&](const Sink& sink) {
    Broadcast({kItems, kPixels, kPitch, Halves(values), sink}, stream());
  });
}

TEST_F(Kernel, Reduce) {
  constexpr int kWidth = 203;
  constexpr int kHeight = 21;
  constexpr int kRowBytes = 640;
  const Bytes rgb = RandomBytes(kHeight * kRowBytes);
  for (const int factor : {2, 4, 8}) {
    const int samples = 3 * ((kWidth / factor) + 1);
    Values means(std::size_t{1} * samples * ((kHeight / factor) + 1));
    Values counts(means.size());
    for (int y = 0; y < kHeight; ++y) {
      for (int i = 0; i < 3 * kWidth; ++i) {
        const int at = (y / factor * samples) + (i / 3 / factor * 3) + (i % 3);
        means[at] += static_cast<float>(rgb[(y * kRowBytes) + i]);
        ++counts[at];
      }
    }
    for (std::size_t i = 0; i < means.size(); ++i) means[i] = std::round(means[i] / counts[i]);
    std::uint8_t* const reduced = OnDevice(Bytes(means.size()));
    Reduce({OnDevice(rgb), kWidth, kHeight, kRowBytes, factor, reduced}, stream());
    Expect(reduced, means);
  }
}

// A toy code: 0 and a value is a coefficient, 10 ends a block, and 11 is bad. As in a real file,
// the components' tables differ, which is what brings a wrong start into step.
struct ToyScan {
  static constexpr int kMcus = 4000;
  static int ValueBits(int component) { return 4 - component; }

  explicit ToyScan(int per_run) {
    for (int i = 0; i < JpegScan::kCodes; ++i) {
      const int entry = i % (2 * JpegScan::kHalfTable);
      if (entry < 768) codes[i] = {2, JpegCode::kEndOfBlock};
      if (entry < 512)
        codes[i] = {static_cast<std::uint8_t>(1 + ValueBits(3 * i / JpegScan::kCodes)), 1};
    }
    std::mt19937 random(1);
    std::vector<bool> bits;
    for (int block = 1; block <= 3 * kMcus; ++block) {
      const int coefficients = std::min(64, std::uniform_int_distribution(1, 70)(random));
      const int length = 1 + ValueBits((block - 1) % 3);
      for (int i = 0; i < coefficients * length; ++i)
        bits.push_back(i % length != 0 && random() % 2 == 1);
      if (coefficients < 64) bits.insert(bits.end(), {true, false});
      if (block % (3 * per_run) != 0 && block != 3 * kMcus) continue;
      while (bits.size() % 8 != 0) bits.push_back(true);
      ends.push_back(static_cast<int>(bits.size() / 8));
    }
    bytes.resize((ends.back() & ~3) + 4096);
    for (std::size_t i = 0; i < bits.size(); ++i)
      bytes[i / 8] |= static_cast<int>(bits[i]) << (7 - (i % 8));
  }

  std::vector<JpegCode> codes = std::vector<JpegCode>(JpegScan::kCodes);
  Bytes bytes;
  std::vector<int> ends;
};

TEST_F(Kernel, CheckScans) {
  for (const int per_run : {ToyScan::kMcus, 3}) {
    ToyScan toy(per_run);
    const ScanCheck whole{OnDevice(toy.bytes),
                          OnDevice(toy.ends),
                          OnDevice(toy.codes),
                          static_cast<int>(toy.ends.size()),
                          1,
                          ToyScan::kMcus,
                          per_run};
    std::vector scans(4, whole);
    --scans[1].mcus;
    --toy.ends.back();
    scans[2].ends = OnDevice(toy.ends);
    toy.bytes[toy.bytes.size() / 2] = 0xFF;
    scans[3].bytes = OnDevice(toy.bytes);
    ScanCheck* const checked = OnDevice(scans);
    CheckScans(checked, 4, stream());
    for (int i = 0; i < 4; ++i) {
      SCOPED_TRACE(std::format("scan {} in runs of {}", i, per_run));
      Expect(reinterpret_cast<const std::uint8_t*>(&checked[i].whole), Bytes(1, i == 0));
    }
  }
}

TEST_F(Kernel, BlasInBothDirectionsBeforeAndAfterTuning) {
  constexpr int kPixels = 361;
  constexpr int kDepth = 736;
  constexpr int kOutputs = 96;
  const Values input = Random(kPixels * kDepth);
  const Values matrix = Random(kOutputs * kDepth, 1);
  const Values addend = Random(kPixels * kOutputs);
  const DeviceArray<std::byte> scratch(Blas::kScratchBytes, stream());
  Blas blas;
  const auto check = [&](ProductTask task, const Values& expected) {
    for (const bool tuned : {false, true}) {
      task.output = Unwritten(expected.size());
      if (tuned) blas.Tune(task, scratch.data(), stream());
      task.output = Unwritten(expected.size());
      blas.Multiply(task, scratch.data(), stream());
      Expect(task.output, expected);
    }
  };
  ProductTask task{kPixels, kDepth, kOutputs, Halves(input), Halves(matrix)};
  for (const bool residual : {false, false, true}) {  // The second shares the first's recipe.
    const Values bias = Random(kOutputs);
    Values expected = PlainProduct(input, matrix, bias);
    if (residual) std::ranges::transform(expected, addend, expected.begin(), std::plus{});
    task.bias = Halves(bias);
    task.addend = residual ? Halves(addend) : nullptr;
    check(task, expected);
  }
  check({kPixels, kOutputs, kDepth, Halves(addend), Halves(matrix), /*backward=*/true},
        PlainProduct(addend, Transposed(matrix, kDepth), Values(kDepth)));
}

TEST_F(Kernel, EarlyLaunchesKeepTheirOrderInAGraphAndOutOfOne) {
  constexpr int kPixels = 100'000;
  constexpr int kLaunches = 50;
  Half* const sums = Halves(Values(std::size_t{8} * kPixels));
  const BroadcastTask add_one{1, kPixels, 8, Halves(Values(8, 1)), {.map = sums, .addend = sums}};
  const Stream early({.early_launch = true});
  const auto launch = [&] {
    for (int i = 0; i < kLaunches; ++i) Broadcast(add_one, early);
  };
  launch();
  const Recording recording(early, launch);
  recording.Replay(early);
  early.Wait();
  Expect(sums, Values(std::size_t{8} * kPixels, 2 * kLaunches));
}

}  // namespace
}  // namespace oculax::cuda
