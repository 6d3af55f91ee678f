#pragma once

#include <atomic>

#include "server/dicom/counters.h"
#include "server/dicom/listener.h"
#include "server/dicom/settings.h"
#include "server/dicom/shutdown.h"
#include "server/dicom/spool.h"
#include "server/dicom/tls_context.h"
#include "service/runtime/monitor.h"

namespace oculax::dicom {

// Answers C-ECHO and C-STORE, and puts photos in the spool and lengths in the ledger. Its arguments
// must outlive it.
class Intake {
 public:
  Intake(const DicomSettings& settings, Spool& spool, Ledger* ledger, DicomCounters& counters,
         Monitor& monitor, Shutdown shutdown);

  // Serves one caller after another until the node drains. Any number of threads may run it.
  void Serve(const Listener& listener);

 private:
  class Session;

  const DicomSettings* settings_;
  Spool* spool_;
  Ledger* ledger_;  // May be null.
  DicomCounters* counters_;
  Monitor* monitor_;
  Shutdown shutdown_;
  TlsContext tls_;
  std::atomic<int> associations_ = 0;
};

}  // namespace oculax::dicom
