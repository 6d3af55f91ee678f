#include "server/http/exchange.h"

#include <poll.h>
#include <sys/socket.h>

#include <array>

namespace oculax {
namespace {

// Most clients read no response until they have sent their whole body, and closing on unread bytes
// resets the connection. So the body of a refused request is read and dropped, for this long.
constexpr std::chrono::seconds kLongestDiscard{30};

constexpr auto kOwnHeaders = std::to_array<std::pair<const char*, const char*>>(
    {{"Cache-Control", "no-store"},
     {"Content-Security-Policy",
      "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
      "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"},
     {"Cross-Origin-Resource-Policy", "same-origin"},
     {"Referrer-Policy", "same-origin"},
     {"X-Content-Type-Options", "nosniff"}});

bool Awaits(int socket, short event, int milliseconds) {
  pollfd watched{.fd = socket, .events = event, .revents = 0};
  return poll(&watched, 1, milliseconds) > 0;
}

}  // namespace

Exchange::Exchange(HttpSite& site, MHD_Connection& connection, HttpRequest request)
    : site_(&site),
      connection_(&connection),
      socket_(MHD_get_connection_info(&connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd),
      request_(std::move(request)) {
  request_.abandoned = [this] {
    return ended_ || site_->OutOfTime() || Awaits(socket_, POLLRDHUP, 0);
  };
  ++site_->exchanges;
}

Exchange::~Exchange() {
  ended_ = true;
  producer_ = {};
  --site_->exchanges;
  if (body_unread_) Linger();
}

bool Exchange::OnHeaders() {
  try {
    turned_away_ = site_->handlers.screen(request_);
    if (!turned_away_) body_.emplace(*connection_, request_, site_->bodies);
  } catch (...) {
    turned_away_ = ErrorResponse(request_, CurrentError());
  }
  discard_until_ = HttpSite::Clock::now() + kLongestDiscard;
  // A response at this point closes the connection, so without a body it waits for the end.
  const std::string_view length = request_.Header("content-length");
  body_unread_ = turned_away_ && ((!length.empty() && length != "0") ||
                                  !request_.Header("transfer-encoding").empty());
  return !body_unread_ || Send(std::move(*turned_away_));
}

bool Exchange::OnBody(std::string_view bytes) {
  if (site_->OutOfTime()) return false;
  if (turned_away_) return HttpSite::Clock::now() < discard_until_;
  try {
    body_->Append(bytes);
  } catch (...) {
    turned_away_ = ErrorResponse(request_, CurrentError());
    discard_until_ = HttpSite::Clock::now() + kLongestDiscard;
    body_.reset();
    std::string().swap(request_.body);
    request_.form.reset();
  }
  return true;
}

bool Exchange::OnEnd() {
  if (turned_away_) return Send(std::move(*turned_away_));
  try {
    body_->Finish();
    return Send(site_->handlers.answer(request_));
  } catch (...) {
    return Send(ErrorResponse(request_, CurrentError()));
  }
}

bool Exchange::Send(HttpResponse response) {
  const std::unique_ptr<MHD_Response, decltype(&MHD_destroy_response)> made(
      response.stream
          ? Streamed(std::move(response.stream))
          : MHD_create_response_from_buffer_copy(response.body.size(), response.body.data()),
      MHD_destroy_response);
  if (!made) return false;
  response.headers.insert(kOwnHeaders.begin(), kOwnHeaders.end());
  response.headers["Content-Type"] = response.type;
  if (!request_.call.request_id.empty())
    response.headers["X-Request-Id"] = request_.call.request_id;
  if (site_->give_up_at.load() != HttpSite::kNever) response.headers["Connection"] = "close";
  for (const auto& [name, value] : response.headers)
    MHD_add_response_header(made.get(), name.c_str(), value.c_str());
  return MHD_queue_response(connection_, response.status, made.get()) == MHD_YES;
}

// The library pulls a body, and a handler pushes one.
MHD_Response* Exchange::Streamed(std::function<void(const HttpResponse::Write&)> produce) {
  producer_ = std::jthread([this, produce = std::move(produce)] {
    const auto write = [this](std::string_view text, bool last) {
      const std::scoped_lock lock(mutex_);
      unsent_ += text;
      stream_done_ = last;
      produced_.notify_one();
    };
    produce([&](std::string_view text) { write(text, false); });
    write("", true);
  });
  const auto read = [](void* self, std::uint64_t, char* buffer, std::size_t size) {
    return static_cast<Exchange*>(self)->ReadStream({buffer, size});
  };
  return MHD_create_response_from_callback(MHD_SIZE_UNKNOWN, 65536, read, this, nullptr);
}

ssize_t Exchange::ReadStream(std::span<char> buffer) {
  std::unique_lock lock(mutex_);
  produced_.wait(lock, [&] { return !unsent_.empty() || stream_done_; });
  if (unsent_.empty()) return MHD_CONTENT_READER_END_OF_STREAM;
  const std::size_t count = unsent_.copy(buffer.data(), buffer.size());
  unsent_.erase(0, count);
  return static_cast<ssize_t>(count);
}

void Exchange::Linger() const {
  constexpr int kLongestSilenceMs = 2000;
  std::vector<char> dropped(65536);
  while (HttpSite::Clock::now() < discard_until_ && !site_->OutOfTime() &&
         Awaits(socket_, POLLIN, kLongestSilenceMs) &&
         recv(socket_, dropped.data(), dropped.size(), MSG_DONTWAIT) > 0)
    continue;
}

}  // namespace oculax
