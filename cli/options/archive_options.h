#pragma once

// Options of the commands that read an archive or a ledger.

#include "cli/options/options.h"
#include "server/dicom/pacs/sweep.h"
#include "service/ledger/ledger.h"

namespace oculax {

struct PacsOptions {
  // The photos' studies.
  dicom::StudyRange Photos() const;
  // The biometers', as far to either side as a pair may reach.
  dicom::StudyRange Lengths(const Windows& windows) const;

  dicom::PacsSettings pacs;
  dicom::SweepOptions sweep;
  std::optional<Date> from;
  std::optional<Date> to;
  std::vector<std::string> modalities{"OP", "XC"};
};
void AddPacsOptions(CLI::App& command, PacsOptions& options);

// --hash-key, --issuer and the windows.
std::vector<CLI::Option*> AddPairingOptions(CLI::App& command, LedgerSettings& settings);
// Those, with --ledger and --ledger-days. Returns --ledger.
CLI::Option* AddLedgerOptions(CLI::App& command, LedgerSettings& settings);

struct LengthTableOptions {
  // Enters the table's lengths, if there is one, and returns how many rows had any.
  std::size_t ReadInto(Ledger& ledger, const std::string& study) const;

  std::filesystem::path file;
  TableOptions table;
  bool skip_bad_rows = false;
};
void AddLengthTableOptions(CLI::App& command, LengthTableOptions& options, const std::string& name);

}  // namespace oculax
