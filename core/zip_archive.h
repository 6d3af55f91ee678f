#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

namespace oculax {

// Reads entries of a zip file in memory: a workbook or a TorchScript archive.
// `bytes` must outlive the object. Not thread-safe.
class ZipArchive {
 public:
  static bool IsZip(std::string_view bytes) { return bytes.starts_with("PK\3\4"); }

  explicit ZipArchive(std::string_view bytes);

  std::string FirstName() const;

  // The entry's content, checked against its CRC, or nothing if there is no such entry.
  std::optional<std::string> Read(const std::string& name, std::size_t max_bytes) const;

  // A copy in which the entries within `folder` are deflated, and the others stored plainly.
  std::string Deflating(std::string_view folder, std::size_t max_bytes) const;

 private:
  std::unique_ptr<void, void (*)(void*)> reader_;
};

}  // namespace oculax
