#include "server/dicom/pacs/move_receiver.h"

#include "core/log.h"
#include "core/text.h"
#include "preprocessing/dicom/origin.h"
#include "server/dicom/messages.h"

namespace oculax::dicom {
namespace {

// A PACS may keep each retrieval's association open for a while after it.
constexpr int kThreads = 16;

}  // namespace

MoveReceiver::MoveReceiver(const PacsSettings& settings)
    : settings_(settings), listener_(settings.move_to) {
  if (settings.tls) {
    if (settings.identity.certificate.empty())
      throw Error(Code::kUsage, "C-MOVE over TLS needs --pacs-certificate and --pacs-key.");
    tls_ = ServerTls({settings.identity.certificate, settings.identity.key, settings.authority});
  }
  for (int i = 0; i < kThreads; ++i) {
    threads_.emplace_back([this](const std::stop_token& stop) {
      while (Descriptor socket = listener_.Accept(stop)) Serve(std::move(socket), stop);
    });
  }
}

MoveReceiver::~MoveReceiver() {
  for (std::jthread& thread : threads_)
    thread.request_stop();  // So that they all wind down at once.
}

void MoveReceiver::Serve(Descriptor socket, const std::stop_token& stop) try {
  Association association(tls_, std::chrono::seconds(settings_.timeout_seconds), stop);
  association.Receive(std::move(socket));
  if (Trimmed(association.get()->params->DULparams.calledAPTitle) != settings_.own_title) return;
  AcceptStorage(association);
  ServeStorage(
      association, "", stop, [this](const T_DIMSE_C_StoreRQ& request, const std::string& file) {
        return !IsRead(request.AffectedSOPClassUID) || Deliver(file)
                   ? StoreVerdict{}
                   : StoreVerdict{STATUS_STORE_Error_CannotUnderstand, "It was not asked for."};
      });
} catch (...) {
  LogDebug("An association for C-MOVE was lost. {}",
           CurrentError().what());  // The C-MOVE then fails.
}

bool MoveReceiver::Deliver(const std::string& file) {
  std::shared_ptr<Expected> expected;
  {
    const std::scoped_lock lock(mutex_);
    const auto found = expected_.find(OriginOf(file).study_uid);
    if (found == expected_.end()) return false;
    expected = found->second;
  }
  const std::scoped_lock lock(expected->in_use);
  try {
    if (expected->take != nullptr && !expected->failure) (*expected->take)(file);
  } catch (...) {
    expected->failure = std::current_exception();
  }
  return expected->take != nullptr && !expected->failure;
}

void MoveReceiver::Expect(const std::string& study, const TakeObject& take,
                          const std::function<void()>& retrieve) {
  const auto expected = std::make_shared<Expected>();
  expected->take = &take;
  {
    const std::scoped_lock lock(mutex_);
    expected_[study] = expected;
  }
  std::exception_ptr failure;
  try {
    retrieve();
  } catch (...) {
    failure = std::current_exception();
  }
  const std::scoped_lock lock(mutex_, expected->in_use);
  expected_.erase(study);
  expected->take = nullptr;
  if (expected->failure || failure)
    std::rethrow_exception(expected->failure ? expected->failure : failure);
}

}  // namespace oculax::dicom
