#pragma once

#include "service/ledger/ledger.h"

namespace oculax {

// Whether the PACS lists an object under another patient than its tags name, as after a merge that
// left the files alone. Only ASCII is compared, since a PACS may drop other letters from its lists.
bool IsListedElsewhere(const Origin& origin, std::string_view listed_id);

// Enters a DICOM object's lengths, or counts it as unusable and returns why.
std::optional<Code> RecordMeasurement(Ledger& ledger, std::string_view bytes,
                                      const std::string& study = "",
                                      std::string_view listed_id = "");

}  // namespace oculax
