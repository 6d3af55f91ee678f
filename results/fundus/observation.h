#pragma once

#include <string>

#include "results/fundus/shown_estimate.h"

namespace oculax {

// A FHIR R4 Observation, as one line of JSON without its end. A refusal's has no value, and says
// why.
//
// An estimate must never pass as biometry, so its code is private, as in the DICOM report.
std::string FhirObservation(const ShownEstimate& shown);

}  // namespace oculax
