#pragma once

#include "records/biometry.h"

namespace oculax {

// From Ophthalmic Axial, Keratometry or Autorefraction Measurements. Refuses any other class, an
// impossible value, and an object that names no patient, date or result.
Biometry ReadBiometry(const dicom::File& file);

}  // namespace oculax
