#include "cli/options/dicom_options.h"

#include "cli/options/archive_options.h"

namespace oculax {

void AddDicomOptions(CLI::App& command, DicomSettings& settings) {
  const std::string group = "DICOM node";
  CLI::Option* node =
      command.add_option("--dicom", settings.listen, "Also be a DICOM node on this HOST:PORT")
          ->type_name("ADDR")
          ->group(group);
  const auto option = [&](const char* flag, auto& target, const char* type, const char* help) {
    return command.add_option(flag, target, help)->type_name(type)->group(group)->needs(node);
  };
  const auto number = [&](const char* flag, auto& target, int most, const char* help) {
    option(flag, target, "N", help)->capture_default_str()->check(CLI::Range(1, most));
  };
  const auto flag = [&](const char* name, bool& target, const char* help) {
    command.add_flag(name, target, help)->group(group)->needs(node);
  };
  option("--dicom-allow", settings.allowed_callers, "AE,...", "The AE titles that may call")
      ->delimiter(',');
  option("--dicom-pacs", settings.pacs, "PACS",
         "Where results go: AE@HOST:PORT, or a DICOMweb URL");
  option("--dicom-pacs-authorization", settings.pacs_authorization, "FILE",
         "The login for that URL");
  option("--dicom-spool", settings.spool, "DIR", "Where photos wait; it must outlast restarts");
  option("--dicom-ae-title", settings.ae_title, "AE", "The node's own title")
      ->capture_default_str();
  flag("--dicom-research", settings.research,
       "Send the numbers of a model that is not validated, marked as research");
  flag("--dicom-heatmap,!--dicom-no-heatmap", settings.heatmaps,
       "Send a heatmap with each report, as by default");
  flag("--dicom-shadow", settings.shadow,
       "Estimate with any model for the ledger, and send nothing");
  option("--dicom-tls-certificate", settings.tls.certificate, "PEM",
         "Use TLS with callers and with the PACS");
  option("--dicom-tls-key", settings.tls.key, "PEM", "The certificate's private key");
  option("--dicom-tls-client-ca", settings.tls.client_ca, "PEM",
         "Require callers to have a certificate from this authority");
  option("--dicom-pacs-ca", settings.pacs_ca, "PEM",
         "The authority of the PACS's certificate; the client CA by default");
  flag("--dicom-pacs-plaintext", settings.pacs_plaintext,
       "Call the PACS without TLS, though callers use it");
  number("--dicom-spool-mib", settings.spool_mib, 100'000'000, "Most that the spool holds");
  number("--dicom-associations", settings.max_associations, 256, "Most callers at once");
  number("--dicom-timeout-seconds", settings.timeout_seconds, 3600, "Longest silence from a peer");
  number("--dicom-retry-seconds", settings.retry_seconds, 86400, "Longest wait between attempts");
  AddLedgerOptions(command, settings.ledger)->needs(node);
}

}  // namespace oculax
