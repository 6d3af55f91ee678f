#include "server/dicom/channel.h"

#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <openssl/err.h>
#include <openssl/ssl.h>
#include <poll.h>
#include <sys/socket.h>

#include <algorithm>

#include "core/error.h"

namespace oculax::dicom {
namespace {

constexpr int kStopCheckMilliseconds = 50;
constexpr std::size_t kLongestTlsRecord = 16384;

[[noreturn]] void Fail(std::string_view cause) {
  throw Error(Code::kUnavailable, "The connection failed: {}.", cause);
}

}  // namespace

Channel::Channel(Descriptor socket, std::chrono::seconds patience, std::stop_token stop)
    : socket_(std::move(socket)),
      patience_(patience),
      stop_(std::move(stop)),
      deadline_(Clock::now() + patience) {
  const int yes = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_NODELAY, &yes, sizeof(yes));
  fcntl(socket_.get(), F_SETFL, fcntl(socket_.get(), F_GETFL) | O_NONBLOCK);
}

Channel::~Channel() {
  if (tls_ && SSL_is_init_finished(tls_.get()) == 1) SSL_shutdown(tls_.get());
  ERR_clear_error();
}

void Channel::NewTls(const TlsContext& context) {
  tls_.reset(SSL_new(context.get()), SSL_free);
  if (!tls_ || SSL_set_fd(tls_.get(), socket_.get()) != 1) Fail(LastTlsError());
}

void Channel::AcceptTls(const TlsContext& context) {
  NewTls(context);
  RetryTls([this] { return SSL_accept(tls_.get()); });
}

void Channel::ConnectTls(const TlsContext& context, const std::string& host) {
  NewTls(context);
  X509_VERIFY_PARAM* expected = SSL_get0_param(tls_.get());
  if (X509_VERIFY_PARAM_set1_ip_asc(expected, host.c_str()) != 1 &&
      (X509_VERIFY_PARAM_set1_host(expected, host.c_str(), host.size()) != 1 ||
       SSL_set_tlsext_host_name(tls_.get(), host.c_str()) != 1)) {
    Fail(LastTlsError());
  }
  RetryTls([this] { return SSL_connect(tls_.get()); });
}

void Channel::Allow(std::chrono::seconds time, std::size_t bytes_in) {
  deadline_ = Clock::now() + time;
  bytes_left_ = bytes_in;
}

bool Channel::Await(short events, const std::stop_token& interruption) {
  const Clock::time_point limit = std::min(deadline_, Clock::now() + patience_);
  // A peer that keeps Nagle's algorithm on holds each message's end until its start is
  // acknowledged, which would otherwise take 40 ms.
  const int yes = 1;
  setsockopt(socket_.get(), IPPROTO_TCP, TCP_QUICKACK, &yes, sizeof(yes));
  while (!interruption.stop_requested()) {
    if (stop_.stop_requested()) Fail("the node is stopping");
    if (Clock::now() >= limit) Fail("the peer took too long");
    pollfd waiting{.fd = socket_.get(), .events = events};
    if (poll(&waiting, 1, kStopCheckMilliseconds) > 0) return true;
  }
  return false;
}

bool Channel::AwaitData(const std::stop_token& interruption) {
  if (interruption.stop_requested()) return false;
  return (tls_ && SSL_pending(tls_.get()) > 0) || Await(POLLIN, interruption);
}

std::size_t Channel::RetryTls(const std::function<int()>& step) {
  for (;;) {
    ERR_clear_error();
    const int result = step();
    if (result > 0) return result;
    const int problem = SSL_get_error(tls_.get(), result);
    if (problem != SSL_ERROR_WANT_READ && problem != SSL_ERROR_WANT_WRITE) {
      const auto verdict = SSL_get_verify_result(tls_.get());
      SSL_set_quiet_shutdown(tls_.get(), 1);
      Fail("TLS: " +
           (verdict == X509_V_OK ? LastTlsError() : X509_verify_cert_error_string(verdict)));
    }
    Await(problem == SSL_ERROR_WANT_READ ? POLLIN : POLLOUT);
  }
}

std::size_t Channel::RetryPlain(short events, const std::function<ssize_t()>& step) {
  for (;;) {
    const ssize_t result = step();
    if (result > 0) return result;
    if (result == 0) Fail("the peer closed it");
    if (errno != EAGAIN && errno != EINTR) Fail(LastSystemError());
    Await(events);
  }
}

std::size_t Channel::Read(std::span<char> buffer) {
  if (stop_.stop_requested()) Fail("the node is stopping");
  if (bytes_left_ == 0) Fail("the peer sent too much");
  const std::size_t most = std::min(buffer.size(), bytes_left_);
  const auto most_tls = static_cast<int>(std::min(most, kLongestTlsRecord));
  const std::size_t count =
      tls_ ? RetryTls([&] { return SSL_read(tls_.get(), buffer.data(), most_tls); })
           : RetryPlain(POLLIN, [&] { return recv(socket_.get(), buffer.data(), most, 0); });
  bytes_left_ -= count;
  return count;
}

void Channel::Write(std::string_view bytes) {
  const auto send_tls = [&] {
    return SSL_write(tls_.get(), bytes.data(),
                     static_cast<int>(std::min(bytes.size(), kLongestTlsRecord)));
  };
  const auto send_plain = [&] {
    return send(socket_.get(), bytes.data(), bytes.size(), MSG_NOSIGNAL);
  };
  while (!bytes.empty())
    bytes.remove_prefix(tls_ ? RetryTls(send_tls) : RetryPlain(POLLOUT, send_plain));
}

}  // namespace oculax::dicom
