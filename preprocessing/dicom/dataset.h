#pragma once

// A view of encoded DICOM elements. DCMTK's parser is not used on what callers send: it recurses
// without a limit, allocates whatever length an element claims, and copies the pixels.
//
// For folders named dicom only, as it shows DCMTK's tag names.

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcdeftag.h>

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace oculax::dicom {

struct Encoding {
  bool explicit_vr = true;
  bool big_endian = false;
};

struct Element {
  std::uint32_t tag = 0;
  std::string_view vr;  // Empty in the implicit encoding.
  std::string_view value;
  bool delimited = false;  // Of undefined length.
};

// The bytes must outlive it. A tag that is absent reads as empty.
class Dataset {
 public:
  Dataset() = default;
  // Reads as far as the pixel data, which may be cut short unless it is in fragments.
  Dataset(std::string_view bytes, Encoding encoding);
  // Takes the file meta group off the front of `bytes`.
  static Dataset TakeMetaGroup(std::string_view& bytes);

  const Element* Find(const DcmTagKey& tag) const;
  // Without padding, in the file's own character set.
  std::string_view Text(const DcmTagKey& tag) const;
  // One of several values, counted from 1 as the standard does.
  std::string_view Text(const DcmTagKey& tag, int position) const;
  std::vector<std::uint16_t> Words(const DcmTagKey& tag) const;
  std::optional<int> Word(const DcmTagKey& tag) const;
  // Of single or double precision.
  std::optional<double> Float(const DcmTagKey& tag) const;
  // The items of a sequence, or the fragments of pixel data, still encoded.
  std::vector<std::string_view> RawItems(const DcmTagKey& tag) const;
  std::vector<Dataset> Items(const DcmTagKey& tag) const;
  std::optional<Dataset> FirstItem(const DcmTagKey& tag) const;
  // The code value in a code sequence.
  std::string_view CodeIn(const DcmTagKey& sequence) const;

  bool big_endian() const { return encoding_.big_endian; }

 private:
  Encoding encoding_;
  std::vector<Element> elements_;
};

// The unsigned number of `length` bytes at `offset`. Refuses `bytes` as truncated if it ends first.
std::uint32_t NumberAt(std::string_view bytes, std::size_t offset, std::size_t length,
                       bool big_endian);

// Quoted for a message, with "?" for all but plain ASCII: a damaged value need not be UTF-8.
std::string QuotedAscii(std::string_view value);

[[noreturn]] void ThrowDamaged(std::string_view what);

}  // namespace oculax::dicom
