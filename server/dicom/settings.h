#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <vector>

#include "server/tls_files.h"
#include "service/ledger/ledger.h"

namespace oculax {

// docs/dicom.md describes each, as an option of `oculax serve`.
struct DicomSettings {
  std::string listen;  // HOST:PORT. Port 0 takes a free one.
  std::string ae_title = "OCULAX";
  std::vector<std::string> allowed_callers;  // AE titles.
  TlsFiles tls;

  std::string pacs;  // AE@HOST:PORT, or DICOMweb's URL.
  std::filesystem::path pacs_authorization;
  // The PACS is called over TLS if `tls` or this is set. Its certificate must be signed by this,
  // else by tls.client_ca, else by one of the system's authorities.
  std::filesystem::path pacs_ca;
  bool pacs_plaintext = false;  // Even though `tls` is set.

  std::filesystem::path spool;
  std::size_t spool_mib = 4096;

  bool research = false;  // See DicomResultsRequest.
  bool heatmaps = true;
  bool shadow = false;    // Estimates with any model, and sends nothing.
  LedgerSettings ledger;  // Without a file, none is kept.

  int max_associations = 8;
  int timeout_seconds = 30;
  int retry_seconds = 60;  // The longest wait between attempts.

  bool CallsPacsOverTls() const {
    return !pacs_plaintext && (!tls.certificate.empty() || !pacs_ca.empty());
  }
};

}  // namespace oculax
