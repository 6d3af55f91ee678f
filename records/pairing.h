#pragma once

// Finds the measured length of a photo's eye, or says why there is none. It never guesses.

#include <optional>
#include <span>
#include <string>
#include <variant>

#include "core/names.h"
#include "records/biometry.h"

namespace oculax {

// Why a photo has no length, in the order in which the causes are looked for. Ledgers store the
// names.
enum class Exclusion : std::uint8_t {
  kNotFundus,
  kUnreadable,
  kIncompleteTags,
  kListedElsewhere,  // The PACS files it under another patient than its own tags name.
  kMixedPatient,     // One ID with several birth dates or sexes.
  kOtherIssuer,
  kNoLength,
  kOutsideWindow,
  kReadingsDisagree,
  kRefused,
  kOtherEye,
  kSharedPhoto,  // The same pixels under another patient or eye.
};
constexpr Names<Exclusion, 12> kExclusions{
    .field = "exclusion",
    .names = {"not_fundus", "unreadable", "incomplete_tags", "listed_elsewhere", "mixed_patient",
              "other_issuer", "no_length", "outside_window", "readings_disagree", "refused",
              "other_eye", "shared_photo"}};

// Whether the archive contradicts itself, so that someone should look.
bool IsConflict(Exclusion exclusion);

// What an object says of its patient, beside the ID. The strings are only compared, so hashes
// serve.
struct Claim {
  std::string issuer;
  std::string birth;  // Empty if it is not known.
  std::optional<Sex> sex;
  int day = 0;  // From any origin that the patient's objects share.
};

struct DatedLength {
  Claim claim;
  Eye eye = Eye::kRight;
  double mm = 0;
  LengthSource source = LengthSource::kOptical;
  LensStatus lens = LensStatus::kUnknown;
};

struct DatedPhoto {
  Claim claim;
  Eye eye = Eye::kRight;
  std::optional<double> age_years;
};

// The most days between a photo and its length.
struct Windows {
  // An unknown age counts as a child's, and a child under three gets a quarter of that.
  int DaysAt(std::optional<double> age_years) const;

  int child_days = 60;  // In which an eye that grows 0.6 mm a year grows 0.1 mm.
  int adult_days = 365;
};

// `claims` and `lengths` are all that share the photo's patient ID, under any issuer.
std::variant<Exclusion, DatedLength> PairPhoto(const DatedPhoto& photo,
                                               std::span<const Claim> claims,
                                               std::span<const DatedLength> lengths,
                                               const Windows& windows);

}  // namespace oculax
