#include "preprocessing/dicom/file.h"

#include <dcmtk/dcmdata/dcuid.h>

#define ZLIB_CONST
#include <zlib.h>

#include <algorithm>
#include <array>
#include <memory>

#include "core/error.h"
#include "core/text.h"
#include "preprocessing/decode/header.h"
#include "preprocessing/dicom/recognise.h"
#include "preprocessing/photo.h"

namespace oculax::dicom {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kMagic = "DICM";
constexpr std::size_t kPreambleBytes = kDicomSignatureBytes - kMagic.size();

struct Syntax {
  std::string_view uid;
  Compression compression = Compression::kNone;
  Encoding encoding;
};

constexpr auto kSyntaxes = std::to_array<Syntax>({
    {.uid = UID_LittleEndianImplicitTransferSyntax, .encoding = {.explicit_vr = false}},
    {.uid = UID_LittleEndianExplicitTransferSyntax},
    {.uid = UID_BigEndianExplicitTransferSyntax, .encoding = {.big_endian = true}},
    {.uid = UID_DeflatedExplicitVRLittleEndianTransferSyntax, .compression = Compression::kDeflate},
    {.uid = UID_RLELosslessTransferSyntax, .compression = Compression::kRle},
    {.uid = UID_JPEGProcess1TransferSyntax, .compression = Compression::kJpeg},
    {.uid = UID_JPEGProcess2_4TransferSyntax, .compression = Compression::kJpeg},
    {.uid = UID_JPEGProcess14TransferSyntax, .compression = Compression::kLosslessJpeg},
    {.uid = UID_JPEGProcess14SV1TransferSyntax, .compression = Compression::kLosslessJpeg},
    {.uid = UID_JPEGLSLosslessTransferSyntax, .compression = Compression::kJpegLs},
    {.uid = UID_JPEGLSLossyTransferSyntax, .compression = Compression::kJpegLs},
    {.uid = UID_JPEG2000LosslessOnlyTransferSyntax, .compression = Compression::kJpeg2000},
    {.uid = UID_JPEG2000TransferSyntax, .compression = Compression::kJpeg2000},
});

bool HasPreamble(std::string_view bytes) {
  return bytes.size() >= kDicomSignatureBytes && bytes.substr(kPreambleBytes).starts_with(kMagic);
}

// Where the meta group starts. Some writers leave out the preamble, or its magic too.
std::optional<std::size_t> MetaGroupAt(std::string_view bytes) {
  if (HasPreamble(bytes)) return kDicomSignatureBytes;
  const std::size_t at = bytes.starts_with(kMagic) ? kMagic.size() : 0;
  const std::string_view start = bytes.substr(at, 6);
  if (IsOneOf(start, {"\x02\x00\x00\x00UL"sv, "\x02\x00\x01\x00OB"sv})) return at;
  return std::nullopt;
}

// Older exports are a bare little-endian data set, which opens with an early tag of group 8.
std::optional<Encoding> BareEncoding(std::string_view bytes) {
  if (bytes.size() < 8 || !bytes.starts_with("\x08\x00"sv) || NumberAt(bytes, 2, 2, false) > 0x16)
    return std::nullopt;
  if (IsOneOf(bytes.substr(4, 2), {"UL", "CS", "DA", "UI"})) return Encoding{};
  if (NumberAt(bytes, 4, 4, false) < 256) return Encoding{.explicit_vr = false};
  return std::nullopt;
}

// The first `limit` bytes that `deflated` stands for, or all of them if there are fewer.
std::string Inflate(std::string_view deflated, std::size_t limit) {
  z_stream stream{.next_in = reinterpret_cast<const Bytef*>(deflated.data()),
                  .avail_in = static_cast<uInt>(deflated.size())};
  if (inflateInit2(&stream, -MAX_WBITS) != Z_OK) throw std::bad_alloc();
  const std::unique_ptr<z_stream, int (*)(z_stream*)> ender(&stream, inflateEnd);
  std::string bytes;
  for (int status = Z_OK; status != Z_STREAM_END && bytes.size() < limit;) {
    const std::size_t start = bytes.size();
    bytes.resize(std::min(start + kMiB, limit));
    stream.next_out = reinterpret_cast<Bytef*>(&bytes[start]);
    stream.avail_out = static_cast<uInt>(bytes.size() - start);
    status = inflate(&stream, Z_NO_FLUSH);
    if (status == Z_BUF_ERROR) ThrowTruncated();
    if (status != Z_OK && status != Z_STREAM_END) ThrowDamaged("it cannot be inflated");
    bytes.resize(bytes.size() - stream.avail_out);
  }
  return bytes;
}

std::string LittleEndian(std::size_t number, int length) {
  std::string bytes;
  for (int i = 0; i < length; ++i) bytes += static_cast<char>(number >> (8 * i));
  return bytes;
}

std::string MetaElement(const DcmTagKey& tag, std::string_view vr, std::string_view value) {
  std::string padded(value);
  if (padded.size() % 2 == 1) padded += vr == "UI" ? '\0' : ' ';
  return LittleEndian(tag.getGroup(), 2) + LittleEndian(tag.getElement(), 2) + std::string(vr) +
         (vr == "OB" ? LittleEndian(0, 2) + LittleEndian(padded.size(), 4)
                     : LittleEndian(padded.size(), 2)) +
         padded;
}

}  // namespace

bool IsReadableSyntax(std::string_view transfer_syntax_uid) {
  return std::ranges::count(kSyntaxes, transfer_syntax_uid, &Syntax::uid) > 0;
}

std::vector<const char*> ReadableSyntaxes() {
  std::vector<const char*> uids(kSyntaxes.size());
  std::ranges::transform(kSyntaxes, uids.begin(), [](const Syntax& one) { return one.uid.data(); });
  return uids;
}

File::File(std::string_view bytes, Need need) {
  const std::optional<std::size_t> meta_at = MetaGroupAt(bytes);
  if (!meta_at) {
    tags_ = Dataset(bytes, BareEncoding(bytes).value_or(Encoding{}));
    return;
  }
  bytes.remove_prefix(*meta_at);
  meta_ = Dataset::TakeMetaGroup(bytes);
  if (bytes.size() < 2) ThrowTruncated();
  const std::string_view uid = meta_.Text(DCM_TransferSyntaxUID);
  const auto* syntax = std::ranges::find(kSyntaxes, uid, &Syntax::uid);
  if (syntax == kSyntaxes.end()) {
    throw Error(Code::kUnsupportedFormat,
                "The DICOM transfer syntax {} is not supported. Export the photo uncompressed, or "
                "as JPEG, JPEG-LS or JPEG 2000.",
                QuotedAscii(uid));
  }
  compression_ = syntax->compression;
  if (compression_ != Compression::kDeflate &&
      bytes.starts_with("\x00\x00\x00\x00\x04\x00\x00\x00"sv) && syntax->encoding.explicit_vr)
    ThrowDamaged("network command elements (group 0000) were left before its data set");
  if (compression_ == Compression::kDeflate) {
    ReadDeflated(bytes, need);
  } else {
    tags_ = Dataset(bytes, syntax->encoding);
  }
}

void File::ReadDeflated(std::string_view bytes, Need need) {
  for (std::size_t limit = need == Need::kTags ? kMaxPhotoBytes >> 10 : kMaxPhotoBytes;
       limit <= kMaxPhotoBytes; limit <<= 5) {
    inflated_ = Inflate(bytes, limit);
    const bool whole = inflated_.size() < limit;
    try {
      tags_ = Dataset(inflated_, {});
      if (whole || (need == Need::kTags && tags_.Find(DCM_PixelData) != nullptr)) return;
    } catch (const Error& error) {
      if (whole || error.code() != Code::kTruncated) throw;
    }
  }
  throw Error(Code::kTooLarge, "The DICOM file inflates to over the limit of {} MiB.",
              kMaxPhotoBytes / kMiB);
}

std::string FileHeading(const FileMeta& meta) {
  std::string group = MetaElement(DCM_FileMetaInformationVersion, "OB", "\0\1"sv) +
                      MetaElement(DCM_MediaStorageSOPClassUID, "UI", meta.sop_class) +
                      MetaElement(DCM_MediaStorageSOPInstanceUID, "UI", meta.sop_instance) +
                      MetaElement(DCM_TransferSyntaxUID, "UI", meta.transfer_syntax) +
                      MetaElement(DCM_ImplementationClassUID, "UI", kImplementationUid) +
                      MetaElement(DCM_ImplementationVersionName, "SH", kImplementationName);
  if (!meta.sender.empty())
    group += MetaElement(DCM_SourceApplicationEntityTitle, "AE", meta.sender);
  return std::string(kPreambleBytes, '\0').append(kMagic) +
         MetaElement(DCM_FileMetaInformationGroupLength, "UL", LittleEndian(group.size(), 4)) +
         group;
}

}  // namespace oculax::dicom

namespace oculax {

bool IsDicom(std::string_view bytes) {
  return dicom::MetaGroupAt(bytes).has_value() || dicom::BareEncoding(bytes).has_value();
}

}  // namespace oculax
