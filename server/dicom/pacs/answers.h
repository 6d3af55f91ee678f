#pragma once

// What DIMSE and DICOMweb have in common.

#include "preprocessing/dicom/dataset.h"
#include "server/dicom/pacs/pacs.h"

namespace oculax::dicom {

// What a query at this depth asks for. The first is the UID of what it finds.
std::vector<DcmTagKey> ReturnKeys(int depth);

// From an attribute's values, joined by backslashes. Nothing if it has no usable UID.
std::optional<Match> MatchFrom(const Place& within,
                               const std::function<std::string(const DcmTagKey&)>& text);

// "20200101-20201231"
std::string DateRange(const Query& query);

// Throws unless a C-STORE status, or STOW-RS's reason, means that the object is there.
void RequireStored(unsigned status);

}  // namespace oculax::dicom
