// The format is ITU-T T.81: annex C for the Huffman tables, F.2.2 for decoding, A.3.3 for the DCT.

#include "preprocessing/reduced_jpeg.h"

// clang-format off
#include <cstdio>  // jpeglib.h needs FILE declared first.
#include <jpeglib.h>
// clang-format on

#include <algorithm>
#include <array>
#include <boost/endian/conversion.hpp>
#include <cmath>
#include <numbers>
#include <opencv2/imgproc.hpp>
#include <string>
#include <vector>

namespace oculax {
namespace {

constexpr int kCoefficients = 64;
constexpr int kQuickBits = 10;
constexpr int kMaxSide = 4;  // Of a decoded block.
// A step far past a block's end, so that one comparison finds the end and a bad code alike.
constexpr int kEndOfBlock = 128;
constexpr int kBadCode = 255;
// More than the longest MCU: ten blocks of 64 codes, each of 31 bits.
constexpr std::size_t kPaddingBytes = 4096;

using Quad = float __attribute__((vector_size(16)));

struct Symbol {
  std::uint8_t total_bits = 0;  // Of the code and the value after it.
  std::uint8_t value_bits = 0;
  std::uint8_t step = kBadCode;  // To the next coefficient.
  std::uint8_t code_bits = 0;
};

class HuffmanTable {
 public:
  HuffmanTable(const JHUFF_TBL& table, bool dc) {
    unsigned code = 0;
    int index = 0;
    for (int length = 1; length <= 16; ++length, code <<= 1) {
      for (int i = 0; i < table.bits[length]; ++i, ++code) {
        const int run = table.huffval[index] >> 4;
        const int size = table.huffval[index++] & 15;
        const int step = size == 0 && run != 15 && !dc ? kEndOfBlock : run + 1;
        const Symbol symbol{.total_bits = static_cast<std::uint8_t>(length + size),
                            .value_bits = static_cast<std::uint8_t>(size),
                            .step = static_cast<std::uint8_t>(step),
                            .code_bits = static_cast<std::uint8_t>(length)};
        if (length <= kQuickBits) {
          std::fill_n(&quick_.at(code << (kQuickBits - length)), 1 << (kQuickBits - length),
                      symbol);
        } else {
          long_codes_.emplace_back((code + 1) << (16 - length), symbol);
        }
      }
    }
  }

  Symbol Find(std::uint64_t bits) const {
    const Symbol quick = quick_[bits >> (64 - kQuickBits)];
    if (quick.total_bits != 0) [[likely]]
      return quick;
    for (const auto& [end, symbol] : long_codes_) {
      if (bits >> 48 < end) return symbol;
    }
    return {};
  }

 private:
  std::array<Symbol, 1 << kQuickBits> quick_{};
  std::vector<std::pair<unsigned, Symbol>>
      long_codes_;  // Each with the first 16 bits that are past it.
};

struct BitReader {
  // The caller keeps `next` within the padding.
  Symbol Read(const HuffmanTable& table, int& value) {
    const Symbol symbol = table.Find(bits);
    Refill();
    const std::uint64_t rest = bits << symbol.code_bits;
    const auto magnitude = static_cast<int>((rest >> 1) >> (63 - symbol.value_bits));
    value = magnitude - (static_cast<int>(~static_cast<std::int64_t>(rest) >> 63) &
                         ((1 << symbol.value_bits) - 1));
    bits <<= symbol.total_bits;
    count -= symbol.total_bits;
    return symbol;
  }

  // Leaves at least 56 bits. A symbol takes at most 31, so the next lookup need not wait for this.
  void Refill() {
    bits |= boost::endian::load_big_u64(next) >> count;
    next += (63 - count) >> 3;
    count |= 56;
  }

  const unsigned char* FirstUnreadByte() const { return next - (count / 8); }

  const unsigned char* next = nullptr;
  std::uint64_t bits = 0;
  unsigned count = 0;
};

// The mean of a DCT basis function over each of `side` equal parts of a block.
float BasisMean(int frequency, int part, int side) {
  double sum = 0;
  for (int x = part * 8 / side; x < (part + 1) * 8 / side; ++x)
    sum += std::cos(((2 * x) + 1) * frequency * std::numbers::pi / 16);
  return static_cast<float>(sum * side / 16 * (frequency == 0 ? 1 / std::numbers::sqrt2 : 1));
}

struct Component {
  Component(const jpeg_decompress_struct& info, const jpeg_component_info& part, int reduction,
            cv::Size mcus)
      : dc(*info.dc_huff_tbl_ptrs[part.dc_tbl_no], true),
        ac(*info.ac_huff_tbl_ptrs[part.ac_tbl_no], false),
        blocks(part.h_samp_factor, part.v_samp_factor),
        side(std::min(kMaxSide, 8 / reduction *
                                    std::min(info.max_h_samp_factor / blocks.width,
                                             info.max_v_samp_factor / blocks.height))),
        plane(mcus.height * blocks.height * side, mcus.width * blocks.width * side) {
    std::array<std::array<float, kMaxSide>, 8> means{};
    for (int i = 0; i < 8 * side; ++i)
      means.at(i / side).at(i % side) = BasisMean(i / side, i % side, side);
    int zigzag = 0;
    for (int diagonal = 0; diagonal < 15; ++diagonal) {
      for (int i = std::max(0, diagonal - 7); i <= std::min(diagonal, 7); ++i, ++zigzag) {
        const int v = diagonal % 2 == 1 ? i : diagonal - i;
        const int u = diagonal - v;
        const float step = info.quant_tbl_ptrs[part.quant_tbl_no]->quantval[(8 * v) + u];
        for (int p = 0; p < side * side; ++p)
          basis.at(zigzag).at(p / 4)[p % 4] =
              step * means.at(v).at(p / side) * means.at(u).at(p % side);
      }
    }
  }

  // False at a bad code.
  template <int Side>
  [[gnu::always_inline]] bool DecodeBlock(BitReader& reader, int block_x, int block_y) {
    constexpr int kQuads = Side == kMaxSide ? 4 : 1;
    int value = 0;
    if (reader.Read(dc, value).step != 1) return false;
    predictor += static_cast<float>(value);
    std::array<Quad, kQuads> pixels{};
    for (int q = 0; q < kQuads; ++q) pixels[q] = 128.5F + (predictor * basis[0][q]);
    int last = 0;
    while (last < kCoefficients - 1) {
      last += reader.Read(ac, value).step;
      if (last >= kCoefficients) break;
      for (int q = 0; q < kQuads; ++q) pixels[q] += static_cast<float>(value) * basis[last][q];
    }
    for (Quad& quad : pixels) {
      quad = quad > 0 ? quad : 0;
      quad = quad < 255 ? quad : 255;
    }
    for (int y = 0; y < Side; ++y) {
      uchar* row = &plane((block_y * Side) + y, block_x * Side);
      for (int x = 0; x < Side; ++x)
        row[x] = static_cast<uchar>(pixels[((y * Side) + x) / 4][((y * Side) + x) % 4]);
    }
    return last < kCoefficients || (last >= kEndOfBlock && last < kBadCode);
  }

  HuffmanTable dc;
  HuffmanTable ac;
  cv::Size blocks;  // In an MCU.
  int side;
  cv::Mat1b plane;
  std::array<std::array<Quad, 4>, kCoefficients>
      basis{};  // What one step of each coefficient adds to the pixels.
  float predictor = 0;
};

struct Scan {
  std::vector<unsigned char> bytes;  // Without stuffing and markers, then padded.
  std::vector<std::size_t>
      ends;  // Of each run between restart markers. Empty unless the image's end follows.
};

Scan Unstuff(std::string_view data) {
  Scan scan;
  scan.bytes.reserve(data.size() + kPaddingBytes);
  for (std::size_t mark = data.find('\xff');
       mark != std::string_view::npos && mark + 1 < data.size(); mark = data.find('\xff')) {
    const auto marker = static_cast<unsigned char>(data[mark + 1]);
    scan.bytes.insert(scan.bytes.end(), data.begin(), data.begin() + mark + (marker == 0 ? 1 : 0));
    data.remove_prefix(mark + 2);
    if (marker == 0) continue;
    if (marker != JPEG_EOI && marker != JPEG_RST0 + (scan.ends.size() % 8)) break;
    scan.ends.push_back(scan.bytes.size());
    if (marker == JPEG_EOI) {
      scan.bytes.resize(scan.bytes.size() + kPaddingBytes);
      return scan;
    }
  }
  return {};
}

// MCUs `first` to `end`, which must use exactly the bytes up to `stop`. Variable shifts are a
// third of the work, and take one instruction from Haswell on.
[[gnu::target_clones("arch=x86-64-v3", "default")]] bool DecodeRun(
    std::vector<Component>& components, BitReader reader, const unsigned char* stop, int first,
    int end, int mcus_across) {
  for (Component& component : components) component.predictor = 0;
  reader.Refill();
  for (int mcu = first; mcu < end; ++mcu) {
    const int across = mcu % mcus_across;
    const int down = mcu / mcus_across;
    for (Component& part : components) {
      for (int y = down * part.blocks.height; y < (down + 1) * part.blocks.height; ++y) {
        for (int x = across * part.blocks.width; x < (across + 1) * part.blocks.width; ++x) {
          if (part.side == 1 && !part.DecodeBlock<1>(reader, x, y)) return false;
          if (part.side == 2 && !part.DecodeBlock<2>(reader, x, y)) return false;
          if (part.side == 4 && !part.DecodeBlock<4>(reader, x, y)) return false;
        }
      }
    }
    if (reader.FirstUnreadByte() > stop) return false;
  }
  return reader.FirstUnreadByte() == stop;
}

// The codes must fit their lengths without using all ones, and a DC symbol is a bit count.
bool IsSound(const JHUFF_TBL* table, bool dc) {
  if (table == nullptr) return false;
  int symbols = 0;
  int space = 0;
  for (int length = 1; length <= 16; ++length) {
    symbols += table->bits[length];
    space += table->bits[length] << (16 - length);
  }
  return symbols <= 256 && space < 1 << 16 &&
         (!dc || std::all_of(
                     table->huffval, table->huffval + symbols, [](int size) { return size < 16; }));
}

bool IsOrdinary(const jpeg_decompress_struct& info) {
  if (info.progressive_mode != 0 || info.arith_code != 0 || info.data_precision != 8 ||
      info.jpeg_color_space != JCS_YCbCr || info.num_components != 3 || info.comps_in_scan != 3 ||
      info.Ss != 0 || info.Se != 63 || info.Al != 0) {
    return false;
  }
  for (int i = 0; i < 3; ++i) {
    const jpeg_component_info& part = info.comp_info[i];
    const int most = i == 0 ? 2 : 1;
    if (info.cur_comp_info[i] != &part || part.h_samp_factor > most || part.v_samp_factor > most ||
        std::max({part.dc_tbl_no, part.ac_tbl_no, part.quant_tbl_no}) > 3 ||
        !IsSound(info.dc_huff_tbl_ptrs[part.dc_tbl_no], true) ||
        !IsSound(info.ac_huff_tbl_ptrs[part.ac_tbl_no], false) ||
        info.quant_tbl_ptrs[part.quant_tbl_no] == nullptr) {
      return false;
    }
  }
  return true;
}

}  // namespace

cv::Mat DecodeReducedJpeg(const jpeg_decompress_struct& info, int reduction) {
  if (reduction == 1 || !IsOrdinary(info)) return {};
  const auto parts_of = [](unsigned pixels, int part) {
    return (static_cast<int>(pixels) + part - 1) / part;
  };
  const cv::Size mcus(parts_of(info.image_width, 8 * info.max_h_samp_factor),
                      parts_of(info.image_height, 8 * info.max_v_samp_factor));
  const int run = info.restart_interval > 0 ? static_cast<int>(info.restart_interval) : mcus.area();
  const Scan scan = Unstuff(
      {reinterpret_cast<const char*>(info.src->next_input_byte), info.src->bytes_in_buffer});
  if (std::ssize(scan.ends) != parts_of(mcus.area(), run)) return {};

  std::vector<Component> components;
  components.reserve(3);
  while (components.size() < 3)
    components.emplace_back(info, info.comp_info[components.size()], reduction, mcus);
  std::size_t start = 0;
  int first = 0;
  for (const std::size_t end : scan.ends) {
    if (!DecodeRun(components, {.next = &scan.bytes[start]}, &scan.bytes[end], first,
                   std::min(first + run, mcus.area()), mcus.width))
      return {};
    start = end;
    first += run;
  }

  const cv::Rect shown(0, 0, parts_of(info.image_width, reduction),
                       parts_of(info.image_height, reduction));
  std::vector<cv::Mat> planes;
  for (const int i : {0, 2, 1}) {  // OpenCV's order.
    cv::Mat plane = components[i].plane;
    if (plane.size() != components[0].plane.size())
      cv::resize(plane, plane, components[0].plane.size());
    planes.push_back(plane(shown));
  }
  cv::Mat merged;
  cv::Mat rgb;
  cv::merge(planes, merged);
  cv::cvtColor(merged, rgb, cv::COLOR_YCrCb2RGB);
  return rgb;
}

}  // namespace oculax
