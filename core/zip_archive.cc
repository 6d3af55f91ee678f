#include "core/zip_archive.h"

#include <minizip/mz.h>
#include <minizip/mz_strm.h>
#include <minizip/mz_strm_mem.h>
#include <minizip/mz_zip.h>
#include <minizip/mz_zip_rw.h>

#include <limits>
#include <utility>
#include <vector>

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

std::string ZipArchive::Deflating(std::string_view folder, std::size_t max_bytes) const {
  using Owned = std::unique_ptr<void, void (*)(void*)>;
  const Owned memory(mz_stream_mem_create(), [](void* stream) { mz_stream_mem_delete(&stream); });
  const Owned writer(mz_zip_writer_create(), [](void* handle) { mz_zip_writer_delete(&handle); });
  mz_stream_mem_set_grow_size(memory.get(), 32 * kMiB);
  Check(mz_stream_open(memory.get(), nullptr, MZ_OPEN_MODE_CREATE) == MZ_OK &&
        mz_zip_writer_open(writer.get(), memory.get(), 0) == MZ_OK);
  mz_zip_writer_set_compress_level(writer.get(), MZ_COMPRESS_LEVEL_FAST);
  std::vector<std::string> names{FirstName()};
  while (mz_zip_reader_goto_next_entry(reader_.get()) == MZ_OK)
    names.emplace_back(CurrentEntry(reader_.get()).filename);
  for (const std::string& name : names) {
    std::string content = *Read(name, max_bytes);
    mz_zip_file entry{.compression_method = MZ_COMPRESS_METHOD_STORE, .filename = name.c_str()};
    if (name.starts_with(folder)) entry.compression_method = MZ_COMPRESS_METHOD_DEFLATE;
    entry.uncompressed_size = std::ssize(content);
    Check(mz_zip_writer_add_buffer(writer.get(), content.data(),
                                   static_cast<std::int32_t>(content.size()), &entry) == MZ_OK);
  }
  Check(mz_zip_writer_close(writer.get()) == MZ_OK);
  const void* bytes = nullptr;
  std::int32_t length = 0;
  mz_stream_mem_get_buffer(memory.get(), &bytes);
  mz_stream_mem_get_buffer_length(memory.get(), &length);
  return {static_cast<const char*>(bytes), static_cast<std::size_t>(length)};
}

}  // namespace oculax
