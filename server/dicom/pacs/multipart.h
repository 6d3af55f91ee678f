#pragma once

#include <functional>
#include <string>
#include <string_view>

namespace oculax::dicom {

// Splits a multipart body as it arrives, and holds one part at a time.
class MultipartReader {
 public:
  // A part over `max_bytes` is passed on cut short, but still over it.
  MultipartReader(std::string_view content_type, std::size_t max_bytes,
                  std::function<void(std::string_view)> take);

  void Feed(std::string_view bytes);
  // Whether the closing delimiter has come.
  bool closed() const { return closed_; }

 private:
  std::string delimiter_;
  std::size_t max_bytes_;
  std::function<void(std::string_view)> take_;
  std::string held_ = "\r\n";  // The first delimiter needs no line before it.
  std::size_t searched_ = 0;
  bool in_part_ = false;
  bool closed_ = false;
};

}  // namespace oculax::dicom
