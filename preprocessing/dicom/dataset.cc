#include "preprocessing/dicom/dataset.h"

#include <algorithm>
#include <bit>

#include "core/error.h"
#include "core/text.h"
#include "preprocessing/decode/header.h"

namespace oculax::dicom {
namespace {

using namespace std::string_view_literals;

constexpr int kMaxNesting = 32;  // Sequences within sequences.
constexpr int kMaxElements = 500'000;
constexpr std::uint32_t kUndefinedLength = 0xFFFFFFFF;
constexpr std::uint32_t kPixelData = 0x7FE00010;
constexpr std::uint32_t kItem = 0xFFFEE000;
constexpr std::uint32_t kItemEnd = 0xFFFEE00D;
constexpr std::uint32_t kSequenceEnd = 0xFFFEE0DD;

bool HasShortLength(std::string_view vr) {
  return IsOneOf(vr, {"AE", "AS", "AT", "CS", "DA", "DS", "DT", "FD", "FL", "IS", "LO",
                      "LT", "PN", "SH", "SL", "SS", "ST", "TM", "UI", "UL", "US"});
}

// What a sender did not know the VR of stays in the implicit encoding (PS3.5 6.2.2).
Encoding EncodingWithin(const Element& element, Encoding outer) {
  return element.vr == "UN" ? Encoding{.explicit_vr = false} : outer;
}

class Reader {
 public:
  // Takes one element off the front of `bytes`, and checks everything nested in it. Each sequence
  // and each item adds one to `depth`.
  Element Take(std::string_view& bytes, Encoding encoding, int depth = 0, bool fragment = false) {
    if (depth > 2 * kMaxNesting)
      throw Error(Code::kTooLarge, "The DICOM file is nested more than {} deep.", kMaxNesting);
    if (++count_ > kMaxElements)
      throw Error(Code::kTooLarge, "The DICOM file has more than {} elements.", kMaxElements);
    Element element;
    const std::uint32_t length = TakeHeading(bytes, encoding, element);
    const Encoding inner = EncodingWithin(element, encoding);
    if (length != 0 && (element.tag == kItemEnd || element.tag == kSequenceEnd))
      ThrowDamaged("a closing delimiter has a length other than zero");
    if (length == kUndefinedLength) {
      TakeDelimitedValue(bytes, inner, depth, element);
      return element;
    }
    if (length > bytes.size() && (element.tag != kPixelData || depth > 0)) ThrowTruncated();
    element.value = bytes.substr(0, length);
    bytes.remove_prefix(element.value.size());
    if (!fragment && HoldsElements(element)) {
      for (std::string_view rest = element.value; !rest.empty();) Take(rest, inner, depth + 1);
    }
    return element;
  }

 private:
  static bool HoldsElements(const Element& element) {
    if (element.tag == kItem || element.vr == "SQ") return true;
    return element.vr.empty() && element.tag != kPixelData &&
           element.value.starts_with("\xfe\xff\x00\xe0"sv);
  }

  // Fills in the tag and VR, and returns the length.
  static std::uint32_t TakeHeading(std::string_view& bytes, Encoding encoding, Element& element) {
    const auto take = [&](std::size_t offset, std::size_t length) {
      const std::uint32_t number = NumberAt(bytes, offset, length, encoding.big_endian);
      bytes.remove_prefix(offset + length);
      return number;
    };
    const std::uint32_t group = take(0, 2);
    element.tag = (group << 16) | take(0, 2);
    if (!encoding.explicit_vr || group == 0xFFFE) return take(0, 4);
    element.vr = bytes.substr(0, 2);
    if (!std::ranges::all_of(element.vr, [](char c) { return c >= 'A' && c <= 'Z'; }))
      ThrowDamaged("an element has no value representation");
    return HasShortLength(element.vr) ? take(2, 2) : take(4, 4);
  }

  void TakeDelimitedValue(std::string_view& bytes, Encoding encoding, int depth, Element& element) {
    const std::string_view start = bytes;
    const std::uint32_t end = element.tag == kItem ? kItemEnd : kSequenceEnd;
    element.delimited = true;
    const bool pixels = element.tag == kPixelData;
    for (std::uint32_t tag = 0; tag != end;) {
      element.value = start.substr(0, start.size() - bytes.size());
      if (pixels) RequireItemOrDelimiter(bytes, element.value.empty());
      tag = Take(bytes, encoding, depth + 1, pixels).tag;
      if (tag == kSequenceEnd && end == kItemEnd)
        ThrowDamaged("a sequence ends before its last item is closed");
    }
  }

  static void RequireItemOrDelimiter(std::string_view bytes, bool first) {
    if (bytes.empty() && !first) {
      throw Error(Code::kTruncated,
                  "The DICOM file ends without the delimiter that closes its pixel data, so it may "
                  "be cut short. Export or send it again.");
    }
    if (bytes.size() >= 2 && !bytes.starts_with("\xfe\xff"))
      ThrowDamaged("its pixel data is not closed by a delimiter");
  }

  int count_ = 0;
};

std::string_view Unpadded(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \0"sv) + 1);
  return text.substr(std::min(text.find_first_not_of(' '), text.size()));
}

}  // namespace

std::uint32_t NumberAt(std::string_view bytes, std::size_t offset, std::size_t length,
                       bool big_endian) {
  if (offset + length > bytes.size()) ThrowTruncated();
  std::uint32_t number = 0;
  for (std::size_t i = 0; i < length; ++i) {
    number = (number << 8) |
             static_cast<unsigned char>(bytes[offset + (big_endian ? i : length - 1 - i)]);
  }
  return number;
}

std::string QuotedAscii(std::string_view value) {
  std::string quoted = Quoted(value);
  std::ranges::replace_if(quoted, [](unsigned char byte) { return byte > '~'; }, '?');
  return quoted;
}

void ThrowDamaged(std::string_view what) {
  throw Error(Code::kCorrupt, "The DICOM file is damaged: {}.", what);
}

Dataset::Dataset(std::string_view bytes, Encoding encoding) : encoding_(encoding) {
  Reader reader;
  while (!bytes.empty() && (elements_.empty() || elements_.back().tag != kPixelData))
    elements_.push_back(reader.Take(bytes, encoding));
}

Dataset Dataset::TakeMetaGroup(std::string_view& bytes) {
  Dataset meta;
  Reader reader;
  // The group's stated length, where there is one, says where a deflated stream starts: that may
  // begin with any bytes.
  std::size_t after_group = 0;
  while (bytes.size() > after_group && bytes.starts_with("\x02\x00"sv)) {
    const Element& element = meta.elements_.emplace_back(reader.Take(bytes, meta.encoding_));
    if (element.tag == 0x00020000 && meta.elements_.size() == 1) {
      after_group =
          bytes.size() - std::min<std::size_t>(NumberAt(element.value, 0, 4, false), bytes.size());
    }
  }
  return meta;
}

const Element* Dataset::Find(const DcmTagKey& tag) const {
  const std::uint32_t number = (std::uint32_t{tag.getGroup()} << 16) | tag.getElement();
  const auto found = std::ranges::find(elements_, number, &Element::tag);
  return found == elements_.end() ? nullptr : &*found;
}

std::string_view Dataset::Text(const DcmTagKey& tag) const {
  const Element* element = Find(tag);
  return element == nullptr ? "" : Unpadded(element->value);
}

std::string_view Dataset::Text(const DcmTagKey& tag, int position) const {
  std::string_view text = Text(tag);
  for (; position > 1; --position) {
    const std::size_t separator = text.find('\\');
    if (separator == std::string_view::npos) return "";
    text.remove_prefix(separator + 1);
  }
  return Unpadded(text.substr(0, text.find('\\')));
}

std::vector<std::uint16_t> Dataset::Words(const DcmTagKey& tag) const {
  const Element* element = Find(tag);
  if (element == nullptr) return {};
  const bool big_endian = EncodingWithin(*element, encoding_).big_endian;
  std::vector<std::uint16_t> words(element->value.size() / 2);
  for (std::size_t i = 0; i < words.size(); ++i)
    words[i] = static_cast<std::uint16_t>(NumberAt(element->value, 2 * i, 2, big_endian));
  return words;
}

std::optional<int> Dataset::Word(const DcmTagKey& tag) const {
  const Element* element = Find(tag);
  if (element == nullptr || element->value.size() != 2) return std::nullopt;
  return Words(tag).front();
}

std::optional<double> Dataset::Float(const DcmTagKey& tag) const {
  const Element* element = Find(tag);
  if (element == nullptr || element->vr == "DS") return std::nullopt;
  const bool big_endian = EncodingWithin(*element, encoding_).big_endian;
  const auto word = [&](std::size_t at) { return NumberAt(element->value, at, 4, big_endian); };
  if (element->value.size() == 4) return std::bit_cast<float>(word(0));
  if (element->value.size() != 8) return std::nullopt;
  return std::bit_cast<double>((std::uint64_t{word(big_endian ? 0 : 4)} << 32) |
                               word(big_endian ? 4 : 0));
}

std::vector<std::string_view> Dataset::RawItems(const DcmTagKey& tag) const {
  const Element* element = Find(tag);
  if (element == nullptr) return {};
  std::vector<std::string_view> items;
  Reader reader;
  for (std::string_view rest = element->value; !rest.empty();) {
    const Element item = reader.Take(rest, EncodingWithin(*element, encoding_), 1, true);
    if (item.tag != kItem) ThrowDamaged("a sequence holds something other than items");
    items.push_back(item.value);
  }
  return items;
}

std::vector<Dataset> Dataset::Items(const DcmTagKey& tag) const {
  std::vector<Dataset> items;
  for (const std::string_view item : RawItems(tag))
    items.emplace_back(item, EncodingWithin(*Find(tag), encoding_));
  return items;
}

std::string_view Dataset::CodeIn(const DcmTagKey& sequence) const {
  const std::optional<Dataset> item = FirstItem(sequence);
  return item ? item->Text(DCM_CodeValue) : "";
}

std::optional<Dataset> Dataset::FirstItem(const DcmTagKey& tag) const {
  const std::vector<std::string_view> items = RawItems(tag);
  if (items.empty()) return std::nullopt;
  return Dataset(items.front(), EncodingWithin(*Find(tag), encoding_));
}

}  // namespace oculax::dicom
