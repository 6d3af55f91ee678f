#include "server/dicom/pacs/web_client.h"

#include <curl/curl.h>
#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace oculax::dicom {
namespace {

constexpr std::size_t kMaxReplyBytes = 64 * kMiB;

struct Transfer {
  void Take(std::string_view bytes) {
    const char* type = nullptr;
    curl_easy_getinfo(curl, CURLINFO_RESPONSE_CODE, &reply.status);
    curl_easy_getinfo(curl, CURLINFO_CONTENT_TYPE, &type);
    if (request->stream && reply.status / 100 == 2) {
      request->stream(type != nullptr ? type : "", bytes);
    } else if (reply.body.append(bytes).size() > kMaxReplyBytes) {
      throw Error(Code::kFailed, "The PACS's answer is over {} MiB.", kMaxReplyBytes / kMiB);
    }
    heard = std::chrono::steady_clock::now();
  }

  CURL* curl;
  const WebRequest* request;
  const std::stop_token* stop;
  std::chrono::seconds patience;
  std::chrono::steady_clock::time_point heard = std::chrono::steady_clock::now();
  curl_off_t sent = 0;
  WebReply reply;
  std::exception_ptr failure;
};

std::size_t OnBytes(const char* data, std::size_t /*one*/, std::size_t count,
                    Transfer* transfer) try {
  transfer->Take({data, count});
  return count;
} catch (...) {
  transfer->failure = std::current_exception();
  return CURL_WRITEFUNC_ERROR;
}

// libcurl's own limit on speed would count the time that is spent on an object as the PACS's.
int OnProgress(Transfer* transfer, curl_off_t, curl_off_t, curl_off_t, curl_off_t sent) {
  const auto now = std::chrono::steady_clock::now();
  if (std::exchange(transfer->sent, sent) != sent) transfer->heard = now;
  return static_cast<int>(transfer->stop->stop_requested() ||
                          now - transfer->heard > transfer->patience);
}

void RequireService(long status) {
  if (status / 100 == 3)
    throw Error(Code::kFailed,
                "The PACS redirects (HTTP {}), which is never followed. Give its final URL.",
                status);
  if (status == 401 || status == 403)
    throw Error(Code::kUnauthenticated,
                "The PACS refuses the login (HTTP {}). Check the authorization file.", status);
  if (status == 408 || status == 429 || (status >= 502 && status <= 504) || status == 507)
    throw Error(Code::kUnavailable, "The PACS is busy (HTTP {}).", status);
}

}  // namespace

WebClient::WebClient(const PacsSettings& settings, std::stop_token stop)
    : settings_(&settings), stop_(std::move(stop)), curl_(curl_easy_init(), curl_easy_cleanup) {}

std::string WebClient::Escaped(const std::string& text) const {
  return std::unique_ptr<char, void (*)(void*)>(curl_easy_escape(curl_.get(), text.c_str(), 0),
                                                curl_free)
      .get();
}

WebReply WebClient::Send(const WebRequest& request) {
  const auto set = [&](CURLoption option, auto value) {
    curl_easy_setopt(curl_.get(), option, value);
  };
  curl_easy_reset(curl_.get());
  std::unique_ptr<curl_slist, void (*)(curl_slist*)> headers(curl_slist_append(nullptr, "Expect:"),
                                                             curl_slist_free_all);
  for (const std::string& header : request.headers)
    curl_slist_append(headers.get(), header.c_str());
  // It is read for each request, so that a token can be renewed during a run.
  if (!settings_->authorization.empty()) {
    const std::string secret(Trimmed(ReadFile(settings_->authorization, kMiB)));
    if (secret.find_first_of("\r\n") != std::string::npos)
      throw Error(Code::kUsage, "{} must hold one line.", settings_->authorization.string());
    if (secret.find(':') < secret.find(' ')) {
      set(CURLOPT_USERPWD, secret.c_str());
    } else {
      curl_slist_append(headers.get(), ("Authorization: " + secret).c_str());
    }
  }
  const std::string& url = settings_->address;
  Transfer transfer{curl_.get(), &request, &stop_,
                    std::chrono::seconds(settings_->timeout_seconds)};
  set(CURLOPT_URL, (url.substr(0, url.find_last_not_of('/') + 1) + request.path).c_str());
  set(CURLOPT_PROXY, "");
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_BUFFERSIZE, 262144L);
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_WRITEFUNCTION, OnBytes);
  set(CURLOPT_WRITEDATA, &transfer);
  set(CURLOPT_NOPROGRESS, 0L);
  set(CURLOPT_XFERINFOFUNCTION, OnProgress);
  set(CURLOPT_XFERINFODATA, &transfer);
  if (!request.body.empty()) {
    set(CURLOPT_POSTFIELDSIZE_LARGE, static_cast<curl_off_t>(request.body.size()));
    set(CURLOPT_POSTFIELDS, request.body.data());
  }
  if (url.starts_with("https:")) {
    set(CURLOPT_CAINFO,
        (settings_->authority.empty() ? SystemAuthorities() : settings_->authority).c_str());
    if (!settings_->identity.certificate.empty()) {
      set(CURLOPT_SSLCERT, settings_->identity.certificate.c_str());
      set(CURLOPT_SSLKEY, settings_->identity.key.c_str());
    }
  }
  const CURLcode result = curl_easy_perform(curl_.get());
  if (transfer.failure) std::rethrow_exception(transfer.failure);
  if (result != CURLE_OK) {
    throw Error(Code::kUnavailable, "The connection failed: {}.",
                result == CURLE_ABORTED_BY_CALLBACK ? "the peer took too long"
                                                    : curl_easy_strerror(result));
  }
  curl_easy_getinfo(curl_.get(), CURLINFO_RESPONSE_CODE, &transfer.reply.status);
  RequireService(transfer.reply.status);
  return std::move(transfer.reply);
}

}  // namespace oculax::dicom
