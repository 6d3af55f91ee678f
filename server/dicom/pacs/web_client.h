#pragma once

#include "server/dicom/pacs/pacs.h"

namespace oculax::dicom {

struct WebRequest {
  std::string path;  // After the service's URL.
  std::vector<std::string> headers;
  std::string_view body;  // It is posted, unless it is empty.
  // Gets a successful reply's body as it arrives, in place of WebReply.
  std::function<void(std::string_view content_type, std::string_view bytes)> stream;
};

struct WebReply {
  long status = 0;
  std::string body;
};

// HTTP to one service, over a kept connection. It follows no redirection and uses no proxy.
class WebClient {
 public:
  WebClient(const PacsSettings& settings, std::stop_token stop);

  // Throws for a failed transfer, a redirection, a refused login, and a busy or absent server.
  WebReply Send(const WebRequest& request);
  std::string Escaped(const std::string& text) const;

 private:
  const PacsSettings* settings_;
  std::stop_token stop_;
  std::shared_ptr<void> curl_;
};

}  // namespace oculax::dicom
