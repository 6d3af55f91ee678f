#pragma once

// An archive that is searched, read and written to, over DIMSE or DICOMweb.

#include <filesystem>
#include <functional>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <vector>

#include "core/date.h"
#include "server/tls_files.h"

namespace oculax::dicom {

struct PacsSettings {
  bool IsWeb() const { return address.starts_with("http://") || address.starts_with("https://"); }

  std::string address;               // AE@HOST:PORT, or DICOMweb's URL.
  std::string_view flag = "--pacs";  // For messages.
  std::string own_title = "OCULAX";
  bool tls = false;                     // A URL says so itself.
  TlsFiles identity;                    // Shown to the PACS, if set.
  std::filesystem::path authority;      // Of its certificate. Empty for the system's.
  std::filesystem::path authorization;  // Holds an HTTP header's value, or USER:PASSWORD.
  std::string move_to;                  // HOST:PORT at which to take a C-MOVE. Empty for C-GET.
  int timeout_seconds = 60;
};

// A study, a series in it, or an instance in that.
struct Place {
  int depth() const { return study.empty() ? 0 : series.empty() ? 1 : instance.empty() ? 2 : 3; }

  std::string study;
  std::string series;
  std::string instance;
};

// Asks for what lies directly within a place, or with none for studies.
struct Query {
  Place within;
  std::string modality;  // This and the dates are for studies.
  Date from;
  Date to;
};

// A PACS may leave all but the place empty.
struct Match {
  Place place;
  std::string patient_id;  // As Spelt() gives it.
  std::optional<Date> date;
  std::vector<std::string> modalities;
  std::optional<int> instances;
  std::string sop_class;
};

constexpr std::size_t kMostMatches = 20'000;

struct Matches {
  std::vector<Match> found;
  bool cut = false;  // The PACS says that it has more, or there are over kMostMatches.
};

using TakeObject = std::function<void(std::string_view file)>;

// One thread's way to the PACS. It connects when it must, and again after a failure. What may pass
// is thrown as kUnavailable or kOverloaded, and no message holds patient data.
class Link {
 public:
  virtual ~Link() = default;

  virtual Matches Find(const Query& query) = 0;
  // Returns false if the PACS says that some objects were not sent. `take` may call Store().
  virtual bool Retrieve(const Place& place, const TakeObject& take) = 0;
  // Throws if the PACS cannot be reached, as far as that shows before anything is sent.
  virtual void PrepareToStore() {}
  // Returns once the PACS has said that it holds the file. Throws a refusal if it will not.
  virtual void Store(std::string_view file) = 0;
};

// Makes links, from any thread. They must not outlive it.
using Pacs = std::function<std::unique_ptr<Link>()>;

// No other host than the settings' is ever contacted.
Pacs OpenPacs(const PacsSettings& settings, const std::stop_token& stop = {});
Pacs OpenDimsePacs(const PacsSettings& settings, const std::stop_token& stop);
Pacs OpenWebPacs(const PacsSettings& settings, const std::stop_token& stop);

}  // namespace oculax::dicom
