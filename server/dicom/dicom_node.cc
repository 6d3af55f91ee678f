#include "server/dicom/dicom_node.h"

#include <csignal>
#include <future>
#include <vector>

#include "core/log.h"
#include "preprocessing/dicom/toolkit.h"
#include "server/dicom/association.h"
#include "server/dicom/courier.h"
#include "server/dicom/intake.h"
#include "service/fundus_service.h"

namespace oculax {
namespace {

// The service runs photos in batches, so two couriers would wait for the disk and the PACS at the
// same time. More than four gain nothing.
constexpr int kCouriers = 4;

void CheckSettings(const DicomSettings& settings, const FundusService& fundus) {
  const auto require = [](bool holds, std::string_view rule) {
    if (!holds) throw Error(Code::kUsage, "{}", rule);
  };
  require(!settings.allowed_callers.empty(),
          "--dicom needs --dicom-allow, with the AE titles that may send photos.");
  require(!settings.pacs.empty() || settings.shadow,
          "--dicom needs --dicom-pacs AE@HOST:PORT, where results go; or --dicom-shadow.");
  require(!settings.shadow || !settings.ledger.file.empty(),
          "--dicom-shadow sends nothing, so it needs --ledger to keep its estimates.");
  require(!settings.spool.empty(),
          "--dicom needs --dicom-spool, a folder that outlasts restarts, where photos wait.");
  require(settings.tls.certificate.empty() == settings.tls.key.empty(),
          "DICOM over TLS needs both a certificate and its key.");
  require(settings.tls.client_ca.empty() || !settings.tls.certificate.empty(),
          "A DICOM client CA needs a certificate and key for the node too.");
  require(settings.pacs_ca.empty() || !settings.pacs_plaintext,
          "--dicom-pacs-ca and --dicom-pacs-plaintext contradict each other.");
  dicom::RequireAeTitle("--dicom-ae-title", settings.ae_title);
  for (const std::string& title : settings.allowed_callers)
    dicom::RequireAeTitle("--dicom-allow", title);
  try {
    fundus.RequireFitForRecords({.research = settings.research || settings.shadow});
  } catch (const Error& error) {
    require(false, error.what());
  }
}

dicom::Pacs PacsOf(const DicomSettings& settings, const std::stop_token& stop) {
  if (settings.shadow) return nullptr;
  return dicom::OpenPacs(
      {.address = settings.pacs,
       .flag = "--dicom-pacs",
       .own_title = settings.ae_title,
       .tls = settings.CallsPacsOverTls(),
       .identity = settings.tls,
       .authority = settings.pacs_ca.empty() ? settings.tls.client_ca : settings.pacs_ca,
       .authorization = settings.pacs_authorization,
       .timeout_seconds = settings.timeout_seconds},
      stop);
}

void PurgeHourly(Ledger& ledger, const std::stop_token& stop) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  while (!stop.stop_requested()) {
    try {
      ledger.Purge();
    } catch (const Error& error) {
      LogWarning("The ledger keeps its old entries for now. {}", error.what());
    }
    std::condition_variable_any().wait_for(lock, stop, std::chrono::hours(1), [] { return false; });
  }
}

}  // namespace

struct DicomNode::Parts {
  Parts(DicomSettings checked, Monitor& monitor)
      : settings(std::move(checked)),
        pacs(PacsOf(settings, stopping.get_token())),
        ledger(settings.ledger.file.empty() ? nullptr : std::make_unique<Ledger>(settings.ledger)),
        listener(settings.listen),
        spool(settings.spool, settings.spool_mib * kMiB, dicom::ResultBytes(settings), counters),
        intake(settings, spool, ledger.get(), counters, monitor, shutdown()) {}

  // The futures, which go first, wait for their threads.
  ~Parts() {
    draining.request_stop();
    stopping.request_stop();
  }

  dicom::Shutdown shutdown() const {
    return {.draining = draining.get_token(), .stopping = stopping.get_token()};
  }

  DicomSettings settings;
  DicomCounters counters;
  std::stop_source draining;
  std::stop_source stopping;
  std::chrono::steady_clock::time_point end_of_grace;
  dicom::Pacs pacs;
  std::unique_ptr<Ledger> ledger;
  dicom::Listener listener;
  dicom::Spool spool;
  dicom::Intake intake;
  std::vector<std::future<void>> threads;
};

DicomNode::DicomNode(const DicomSettings& settings, const CurrentFundusService& fundus,
                     Monitor& monitor) {
  CheckSettings(settings, *fundus());
  dicom::SetUpToolkit();
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes to sockets that the peer may have closed.
  parts_ = std::make_unique<Parts>(settings, monitor);
  const auto start = [this](const auto& work) {
    parts_->threads.push_back(std::async(std::launch::async, work, parts_.get()));
  };
  for (int i = 0; i < kCouriers; ++i) {
    start([fundus, &monitor](Parts* parts) {
      dicom::Courier(parts->settings, fundus, parts->spool, parts->pacs, parts->ledger.get(),
                     parts->counters, monitor, parts->shutdown())
          .Run();
    });
  }
  start([](Parts* parts) { parts->spool.WatchForResends(parts->draining.get_token()); });
  if (parts_->ledger)
    start([](Parts* parts) { PurgeHourly(*parts->ledger, parts->draining.get_token()); });
  // The spare threads tell callers over the limit to come back later.
  for (int i = 0; i < settings.max_associations + 4; ++i)
    start([](Parts* parts) { parts->intake.Serve(parts->listener); });
}

DicomNode::~DicomNode() {
  for (const std::future<void>& thread : parts_->threads) thread.wait_until(parts_->end_of_grace);
}

const std::string& DicomNode::address() const { return parts_->listener.address(); }

const DicomCounters& DicomNode::counters() const { return parts_->counters; }

Ledger* DicomNode::ledger() const { return parts_->ledger.get(); }

void DicomNode::StartDraining(std::chrono::seconds grace) {
  parts_->end_of_grace = std::chrono::steady_clock::now() + grace;
  parts_->draining.request_stop();
  parts_->listener.Close();
}

}  // namespace oculax
