#include "server/dicom/pacs/multipart.h"

#include <cstring>
#include <regex>
#include <utility>

#include "core/error.h"

namespace oculax::dicom {
namespace {

constexpr std::size_t kMostHeaderBytes = 65536;

}  // namespace

MultipartReader::MultipartReader(std::string_view content_type, std::size_t max_bytes,
                                 std::function<void(std::string_view)> take)
    : max_bytes_(max_bytes + kMostHeaderBytes), take_(std::move(take)) {
  static const std::regex parameter(R"re(boundary="([^"]+)"|boundary=([^;\s]+))re",
                                    std::regex::icase);
  const std::string type(content_type.substr(0, 1024));
  std::smatch found;
  if (!std::regex_search(type, found, parameter))
    throw Error(Code::kFailed, "The PACS answered a retrieval with no multipart body.");
  delimiter_ = "\r\n--" + found.str(1) + found.str(2);
}

void MultipartReader::Feed(std::string_view bytes) {
  if (!closed_) held_ += bytes;
  while (!closed_) {
    if (in_part_ && held_.starts_with("--")) {
      closed_ = true;
      return;
    }
    const void* found = memmem(held_.data() + searched_, held_.size() - searched_,
                               delimiter_.data(), delimiter_.size());
    if (found == nullptr) {
      const std::size_t tail = held_.size() - std::min(held_.size(), delimiter_.size());
      searched_ = std::min(tail, max_bytes_);
      held_.erase(searched_, tail - searched_);
      return;
    }
    const std::string_view part(held_.data(), static_cast<const char*>(found));
    if (std::exchange(in_part_, true)) {
      const std::size_t headers = part.find("\r\n\r\n");
      if (headers == std::string_view::npos)
        throw Error(Code::kUnavailable, "The PACS's multipart body is damaged.");
      take_(part.substr(headers + 4));
    }
    held_.erase(0, part.size() + delimiter_.size());
    searched_ = 0;
  }
}

}  // namespace oculax::dicom
