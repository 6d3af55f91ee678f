#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "core/patient.h"
#include "preprocessing/decode/header.h"

namespace oculax {

// Whose eye a photo shows.
struct Subject {
  Patient patient;
  std::optional<Eye> eye;
};

// What to do where the caller and the tags disagree.
enum class OnConflict : std::uint8_t { kWarn, kRefuse };

// `given`, with its gaps filled from a DICOM file's tags. Adds a sentence to `warnings` wherever
// the two disagree, or the tags disagree among themselves.
Subject CompleteFromDicom(const Subject& given, const dicom::File& file,
                          std::vector<std::string>& warnings,
                          OnConflict on_conflict = OnConflict::kWarn);

inline std::string_view SexName(Sex sex) { return sex == Sex::kMale ? "male" : "female"; }
inline std::string_view EyeName(Eye eye) { return eye == Eye::kLeft ? "left" : "right"; }

// "left eye, age 54.2, female", without what is unknown.
std::string Describe(const Subject& subject);

}  // namespace oculax
