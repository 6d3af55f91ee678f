#pragma once

#include <chrono>
#include <string>

#include "server/dicom/dicom_node.h"
#include "server/dicom/pacs/pacs.h"
#include "server/dicom/shutdown.h"
#include "server/dicom/spool.h"
#include "service/runtime/monitor.h"

namespace oculax::dicom {

// The most that one photo's results take.
std::size_t ResultBytes(const DicomSettings& settings);

// Turns each spooled photo into results, and delivers them. What can never succeed is set
// aside, and nothing is deleted. Its arguments must outlive it.
class Courier {
 public:
  Courier(const DicomSettings& settings, CurrentFundusService fundus, Spool& spool,
          const Pacs& pacs, Ledger* ledger, DicomCounters& counters, Monitor& monitor,
          Shutdown shutdown);

  // Until the node drains.
  void Run();

 private:
  // Whether the photo has results now; if not, it is no fundus photo or the node is a shadow.
  bool MakeResults(const std::string& key);
  void Process(const std::string& key);
  void SetAside(const std::string& key, Part part, const Error& cause);
  void Deliver(const std::string& key);
  void CountFailure(const std::string& key, const Error& error);
  void WaitOutOutage();

  const DicomSettings* settings_;
  CurrentFundusService fundus_;
  Spool* spool_;
  const Pacs* pacs_;
  Ledger* ledger_;  // May be null.
  DicomCounters* counters_;
  Monitor* monitor_;
  Shutdown shutdown_;
  std::chrono::seconds outage_delay_{0};
};

}  // namespace oculax::dicom
