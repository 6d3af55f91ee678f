#include "core/zip_archive.h"

#include <minizip/mz.h>
#include <minizip/mz_strm.h>
#include <minizip/mz_zip.h>
#include <minizip/mz_zip_rw.h>

#include <limits>
#include <utility>

#include "core/error.h"
#include "core/files.h"

namespace oculax {
namespace {

void Check(bool succeeded) {
  if (!succeeded) throw Error(Code::kCorrupt, "The file is a damaged or incomplete zip archive.");
}

const mz_zip_file& CurrentEntry(void* reader) {
  mz_zip_file* entry = nullptr;
  Check(mz_zip_reader_entry_get_info(reader, &entry) == MZ_OK);
  return *entry;
}

}  // namespace

ZipArchive::ZipArchive(std::string_view bytes)
    : reader_(mz_zip_reader_create(), [](void* reader) { mz_zip_reader_delete(&reader); }) {
  Check(bytes.size() <= std::numeric_limits<std::int32_t>::max());
  auto* data = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));  // Only read.
  mz_zip_reader_set_recover(reader_.get(), 0);
  Check(mz_zip_reader_open_buffer(reader_.get(), data, static_cast<std::int32_t>(bytes.size()),
                                  /*copy=*/0) == MZ_OK);
}

std::string ZipArchive::FirstName() const {
  Check(mz_zip_reader_goto_first_entry(reader_.get()) == MZ_OK);
  return CurrentEntry(reader_.get()).filename;
}

std::optional<std::string> ZipArchive::Read(const std::string& name, std::size_t max_bytes) const {
  if (mz_zip_reader_locate_entry(reader_.get(), name.c_str(), /*ignore_case=*/0) != MZ_OK) {
    return std::nullopt;
  }
  const std::int64_t size = CurrentEntry(reader_.get()).uncompressed_size;
  if (size < 0 || std::cmp_greater(size, max_bytes)) {
    throw Error(Code::kTooLarge, "The archive unpacks to more than {} MiB.", max_bytes / kMiB);
  }
  std::string content(static_cast<std::size_t>(size), '\0');
  Check(size == 0 || mz_zip_reader_entry_save_buffer(reader_.get(), content.data(),
                                                     static_cast<std::int32_t>(size)) == MZ_OK);
  return content;
}

}  // namespace oculax
