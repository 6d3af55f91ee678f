#pragma once

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmnet/assoc.h>
#include <dcmtk/dcmnet/dcmlayer.h>

#include <functional>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "core/address.h"
#include "core/error.h"
#include "server/dicom/channel.h"
#include "server/dicom/listener.h"

namespace oculax::dicom {

constexpr int kMaxPduBytes = 32768;
// A command is a few hundred bytes, but may share a PDU with data. DCMTK parses it by recursion.
constexpr std::size_t kMaxCommandBytes = kMaxPduBytes + 4096;
// A whole object may take this many times the timeout.
constexpr int kTimeoutsPerTransfer = 20;

// A wrong call, naming `flag`, unless `title` is 1 to 16 of the characters that PS3.5 allows.
void RequireAeTitle(std::string_view flag, std::string_view title);

struct Peer {
  std::string ae_title;
  HostAndPort address;
};

struct Proposal {
  const char* sop_class = nullptr;
  std::vector<const char*> syntaxes;  // If empty, the two uncompressed little-endian ones.
  bool receives = false;              // The peer is to send such objects, as in a C-GET.
};

// DCMTK's upper layer on a Channel. Failures throw kUnavailable. The destructor only closes the
// connection, which the peer takes as an abort unless a release or rejection came first.
class Association : private DcmTransportLayer {
 public:
  // `tls` may be null.
  Association(TlsContext tls, std::chrono::seconds timeout, std::stop_token stop);
  ~Association() override;

  // Reads a caller's request, which is then to be acknowledged or rejected.
  void Receive(Descriptor socket);
  void Request(const std::string& own_title, const Peer& peer,
               const std::vector<Proposal>& proposals);

  // Throws if DCMTK failed, with the channel's reason if it has one.
  void Check(const OFCondition& condition) const;

  T_ASC_Association* get() const { return association_; }
  std::chrono::seconds timeout() const { return timeout_; }
  Channel& channel() { return *channel_; }

 private:
  class Connection;

  void OpenNetwork(T_ASC_NetworkRole role);
  DcmTransportConnection* createConnection(DcmNativeSocketType socket, OFBool secure) override;
  // Whether `work` finished. Exceptions must not pass through DCMTK.
  bool Guarded(const std::function<void()>& work);

  TlsContext tls_;
  std::chrono::seconds timeout_;
  std::stop_token stop_;
  std::string called_host_;
  std::optional<Channel> channel_;
  std::optional<Error> channel_failure_;
  std::unique_lock<std::mutex> handover_;
  T_ASC_Network* network_ = nullptr;
  T_ASC_Parameters* unowned_parameters_ = nullptr;
  T_ASC_Association* association_ = nullptr;
};

}  // namespace oculax::dicom
