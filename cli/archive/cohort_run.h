#pragma once

// `cohort dicom` and `cohort pacs`.

#include "cli/options/archive_options.h"
#include "cli/output/outputs.h"
#include "service/ledger/cohort_builder.h"

namespace oculax {

struct ArchiveCohortOptions {
  std::filesystem::path out;
  LedgerSettings ledger;
  LengthTableOptions lengths;
  bool no_screen = false;
  bool overwrite = false;
};

void AddArchiveCohortOptions(CLI::App& command, ArchiveCohortOptions& options);

void CohortFromFolder(const std::filesystem::path& folder, const ArchiveCohortOptions& options);
void CohortFromPacs(const PacsOptions& pacs, const ArchiveCohortOptions& options);

}  // namespace oculax
