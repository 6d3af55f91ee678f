#pragma once

#include "cli/batch/photo_files.h"
#include "cli/batch/photo_list.h"
#include "cli/batch/resumable_output.h"
#include "cli/output/progress.h"
#include "results/fundus/shown_estimate.h"

namespace oculax {

struct PrintOptions {
  bool json = false;
  bool fhir = false;                                          // The lines of JSON are Observations.
  Output out{.flag = "--out", .kind = "table of estimates"};  // CSV, unless `json`.
  Output report{.flag = "--report", .kind = "report"};        // Needs replies with a preview.
};

// Gives `predict`'s replies, in order, to the terminal or a file, and to the printable page.
class EstimatePrinter {
 public:
  // `fingerprint` is ResumableOutput's.
  EstimatePrinter(PrintOptions options, const PhotoList& photos, const std::string& fingerprint);

  // By an earlier run too.
  std::size_t printed() const { return printed_; }
  void Print(const PhotoItem& item, v1::Estimate& reply, const PhotoFiles& files = {});
  // Ends the command if any photo got no answer.
  void Finish();

 private:
  void RequirePhotosInReach(const PhotoItem& item);

  PrintOptions options_;
  std::size_t count_;
  std::size_t printed_ = 0;
  std::optional<ResumableOutput> file_;
  std::vector<ShownEstimate> cards_;
  std::string model_;
  std::filesystem::path last_read_;
  Progress progress_;
  Tally tally_;
};

}  // namespace oculax
