#include "server/dicom/association.h"

#include <dcmtk/dcmdata/dcuid.h>
#include <dcmtk/dcmnet/dcmtrans.h>
#include <dcmtk/ofstd/ofstd.h>

#include <algorithm>

#include "core/files.h"
#include "core/text.h"
#include "preprocessing/dicom/file.h"

namespace oculax::dicom {
namespace {

// DCMTK connects by itself, and cannot be stopped meanwhile.
constexpr int kLongestConnectSeconds = 5;

// DCMTK takes an accepted socket only through a global variable.
std::mutex handover_mutex;

T_ASC_ImplementationIdentification Implementation() {
  T_ASC_ImplementationIdentification ours;
  OFStandard::strlcpy(ours.ourImplementationClassUID, kImplementationUid,
                      sizeof(ours.ourImplementationClassUID));
  OFStandard::strlcpy(ours.ourImplementationVersionName, kImplementationName,
                      sizeof(ours.ourImplementationVersionName));
  return ours;
}

}  // namespace

void RequireAeTitle(std::string_view flag, std::string_view title) {
  const auto allowed = [](char c) { return c >= ' ' && c <= '~' && c != '\\'; };
  if (title.empty() || title.size() > 16 || Trimmed(title) != title ||
      !std::ranges::all_of(title, allowed)) {
    throw Error(Code::kUsage, "{} needs an AE title of 1 to 16 ASCII characters, but has {}.", flag,
                Quoted(title));
  }
}

// DCMTK owns this, and the association owns the channel.
class Association::Connection final : public DcmTransportConnection {
 public:
  explicit Connection(Association& owner)
      : DcmTransportConnection(owner.channel().socket()), owner_(&owner) {}

  OFCondition serverSideHandshake() override { return EC_Normal; }
  OFCondition clientSideHandshake() override {
    const bool ready = !owner_->tls_ || owner_->Guarded([this] {
      owner_->channel().ConnectTls(owner_->tls_, owner_->called_host_);
    });
    return ready ? EC_Normal : EC_IllegalCall;
  }
  ssize_t read(void* buffer, size_t length) override {
    ssize_t count = -1;
    owner_->Guarded([&] {
      count = static_cast<ssize_t>(owner_->channel().Read({static_cast<char*>(buffer), length}));
    });
    return count;
  }
  ssize_t write(void* buffer, size_t length) override {
    const auto send = [&] { owner_->channel().Write({static_cast<const char*>(buffer), length}); };
    return owner_->Guarded(send) ? static_cast<ssize_t>(length) : -1;
  }
  // The read that follows does the waiting.
  OFBool networkDataAvailable(int /*timeout*/) override { return OFTrue; }

  OFCondition renegotiate(const char* /*suite*/) override { return EC_IllegalCall; }
  void close() override {}
  void closeTransportConnection() override {}
  unsigned long getPeerCertificateLength() override { return 0; }
  unsigned long getPeerCertificate(void* /*buffer*/, unsigned long /*length*/) override {
    return 0;
  }
  OFBool isTransparentConnection() override { return OFFalse; }
  OFString& dumpConnectionParameters(OFString& text) override { return text; }

 private:
  Association* owner_;
};

Association::Association(TlsContext tls, std::chrono::seconds timeout, std::stop_token stop)
    : tls_(std::move(tls)), timeout_(timeout), stop_(std::move(stop)) {}

Association::~Association() {
  if (association_ != nullptr) {
    ASC_destroyAssociation(&association_);
  } else if (unowned_parameters_ != nullptr) {
    ASC_destroyAssociationParameters(&unowned_parameters_);
  }
  if (network_ != nullptr) ASC_dropNetwork(&network_);
}

void Association::OpenNetwork(T_ASC_NetworkRole role) {
  Check(ASC_initializeNetwork(role, 0, static_cast<int>(timeout_.count()), &network_));
  Check(ASC_setTransportLayer(network_, this, 0));
}

void Association::Receive(Descriptor socket) {
  channel_.emplace(std::move(socket), timeout_, stop_);
  channel_->Allow(timeout_, kMiB);
  if (tls_) channel_->AcceptTls(tls_);
  channel_->AwaitData();
  // While the variable is set, DCMTK opens no listening socket of its own.
  handover_ = std::unique_lock(handover_mutex);
  dcmDisableGethostbyaddr.set(OFTrue);
  dcmExternalSocketHandle.set(channel_->socket());
  OpenNetwork(NET_ACCEPTOR);
  const OFCondition received =
      ASC_receiveAssociation(network_, &association_, kMaxPduBytes, nullptr, nullptr, OFFalse,
                             DUL_BLOCK, 0, Implementation());
  handover_ = {};
  Check(channel_failure_ ? EC_IllegalCall : received);  // DCMTK takes a hang-up for a request.
}

void Association::Request(const std::string& own_title, const Peer& peer,
                          const std::vector<Proposal>& proposals) {
  called_host_ = peer.address.host;
  OpenNetwork(NET_REQUESTOR);
  Check(ASC_createAssociationParameters(&unowned_parameters_, kMaxPduBytes, kLongestConnectSeconds,
                                        Implementation()));
  T_ASC_Parameters* parameters = unowned_parameters_;
  const std::string address = peer.address.host + ':' + std::to_string(peer.address.port);
  Check(ASC_setProtocolFamily(parameters, ASC_AF_UNSPEC));
  Check(ASC_setAPTitles(parameters, own_title.c_str(), peer.ae_title.c_str(), nullptr));
  Check(ASC_setPresentationAddresses(parameters, "", address.c_str()));
  for (int id = 1; const auto& [sop_class, wanted, receives] : proposals) {
    std::vector<const char*> syntaxes = wanted;
    if (wanted.empty())
      syntaxes = {UID_LittleEndianExplicitTransferSyntax, UID_LittleEndianImplicitTransferSyntax};
    Check(ASC_addPresentationContext(parameters, id, sop_class, syntaxes.data(),
                                     static_cast<int>(syntaxes.size()),
                                     receives ? ASC_SC_ROLE_SCP : ASC_SC_ROLE_DEFAULT));
    id += 2;
  }
  const OFCondition requested = ASC_requestAssociation(network_, parameters, &association_);
  // DCMTK's own account of a refused connection is "Operation now in progress".
  if (!channel_) throw Error(Code::kUnavailable, "No connection could be made to {}.", address);
  if (requested == DUL_ASSOCIATIONREJECTED) {
    throw Error(Code::kUnavailable,
                "The PACS rejected the association. Is it called {}, and does it know {}?",
                peer.ae_title, own_title);
  }
  Check(requested);
}

DcmTransportConnection* Association::createConnection(DcmNativeSocketType socket,
                                                      OFBool /*secure*/) {
  handover_ = {};  // DCMTK has read the variable, and goes on to wait for the peer.
  if (!channel_) {
    channel_.emplace(Descriptor(socket), timeout_, stop_);
    channel_->Allow(timeout_, kMiB);
  }
  return new Connection(*this);
}

bool Association::Guarded(const std::function<void()>& work) {
  try {
    if (!channel_failure_) work();
  } catch (...) {
    channel_failure_ = CurrentError();
  }
  errno = channel_failure_ ? EIO : 0;  // DCMTK would try again on EINTR.
  return !channel_failure_;
}

void Association::Check(const OFCondition& condition) const {
  if (condition.good()) return;
  if (channel_failure_) throw Error(*channel_failure_);
  std::string text = condition.text();
  std::ranges::replace_if(text, [](char c) { return c < ' '; }, ' ');
  throw Error(Code::kUnavailable, "{}.", text);
}

}  // namespace oculax::dicom
