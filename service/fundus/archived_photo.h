#pragma once

#include "service/fundus_service.h"

namespace oculax {

class Ledger;

struct ArchivedPhotoOptions {
  bool research = false;  // See DicomResultsRequest.
  bool heatmap = false;
  bool shadow = false;       // Any model will do, and no file is written.
  Ledger* ledger = nullptr;  // Gets the estimate or the refusal.
};

struct ArchivedPhoto {
  Outcome<FundusAnswer> outcome;  // An error is a refusal.
  bool is_fundus = false;         // If not, it gets no result at all.
  DicomResults files;             // For a refusal, a report of it.
};

// What the node and `backfill` make of a DICOM photo. It blocks, and throws only what is no
// refusal, in words that quote no tag.
ArchivedPhoto EstimateArchived(FundusService& service, std::string_view photo,
                               const ArchivedPhotoOptions& options, const Call& call);

}  // namespace oculax
