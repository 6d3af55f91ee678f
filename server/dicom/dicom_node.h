#pragma once

// A DICOM node that takes photos by C-STORE and sends their results to a PACS.
//
//   intake threads -> spool on disk -> courier threads -> FundusService, then the PACS

#include <chrono>
#include <functional>
#include <memory>
#include <string>

#include "server/dicom/counters.h"
#include "server/dicom/settings.h"

namespace oculax {

class FundusService;
class Monitor;

// The model that serves now. It is called from any thread, and never returns null.
using CurrentFundusService = std::function<std::shared_ptr<FundusService>()>;

// Serves from construction, starting with whatever an earlier run left in the spool.
class DicomNode {
 public:
  // Bad settings, and a model that is not fit for patients' records, are a wrong call.
  DicomNode(const DicomSettings& settings, const CurrentFundusService& fundus, Monitor& monitor);
  DicomNode(const DicomNode&) = delete;
  DicomNode& operator=(const DicomNode&) = delete;
  ~DicomNode();

  // With the port that was chosen, where 0 was asked for.
  const std::string& address() const;
  const DicomCounters& counters() const;
  Ledger* ledger() const;  // Null if none is kept.

  // Stops listening, and returns at once. The transfers and the results under way get `grace` to
  // finish, for which the destructor waits. The rest stays in the spool.
  void StartDraining(std::chrono::seconds grace);

 private:
  struct Parts;
  std::unique_ptr<Parts> parts_;
};

}  // namespace oculax
