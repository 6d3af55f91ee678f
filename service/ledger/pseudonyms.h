#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "core/date.h"

namespace oculax {

// Stands in for whatever names a patient, by HMAC-SHA-256 under a site's secret key. Thread-safe.
class Pseudonyms {
 public:
  // Without a key, names stay as they are.
  Pseudonyms() = default;
  // Makes the key on first use. An empty path means DefaultKeyFile().
  explicit Pseudonyms(std::filesystem::path key_file);

  // The same name gets another stand-in in each `role`. An empty name stays empty.
  std::string Of(std::string_view role, std::string_view name) const;
  // The date as a count of days, from an origin that is the patient's own.
  int DayOf(Date date, std::string_view patient_id) const;

 private:
  std::string key_;
};

// oculax/hash.key in $XDG_STATE_HOME, or else in ~/.local/state.
std::filesystem::path DefaultKeyFile();

}  // namespace oculax
