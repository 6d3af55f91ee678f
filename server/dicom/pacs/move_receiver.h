#pragma once

#include <map>
#include <mutex>
#include <thread>

#include "server/dicom/association.h"
#include "server/dicom/pacs/pacs.h"

namespace oculax::dicom {

// Listens for what a PACS sends in answer to C-MOVE. It takes only objects of the studies that are
// being retrieved. Thread-safe.
class MoveReceiver {
 public:
  explicit MoveReceiver(const PacsSettings& settings);
  ~MoveReceiver();

  // Passes the study's objects to `take` while `retrieve` runs. Throws what either throws.
  void Expect(const std::string& study, const TakeObject& take,
              const std::function<void()>& retrieve);

 private:
  struct Expected {
    const TakeObject* take = nullptr;
    std::mutex in_use;
    std::exception_ptr failure;
  };

  void Serve(Descriptor socket, const std::stop_token& stop);
  bool Deliver(const std::string& file);

  PacsSettings settings_;
  TlsContext tls_;
  Listener listener_;
  std::mutex mutex_;
  std::map<std::string, std::shared_ptr<Expected>> expected_;
  std::vector<std::jthread> threads_;
};

}  // namespace oculax::dicom
