#include "cli/batch/photo_list.h"

#include <sys/stat.h>

#include <algorithm>

#include "core/table/columns.h"
#include "core/table/table_parts.h"

namespace oculax {

namespace fs = std::filesystem;

namespace {

PhotoItem ItemIn(const Table& table, const Row& row) {
  PhotoItem item{.origin = {.patient_id = row.Label("patient_id")}};
  try {
    item.path = table.FileNamed(Required("image", row.Text("image")));
    item.patient = {.age_years = row.Number("age"), .sex = row.SexIn("sex")};
    item.eye = row.EyeIn("eye");
  } catch (const Error& error) {
    item.problem = Error(error.code(), "Row {}: {}", row.number(), error.what());
    return item;
  }
  try {  // The estimate does not need it.
    const std::optional<double> measured = row.Number("axial_length_mm");
    if (measured) RequireWithin("axial_length_mm", *measured, kMeasurableLengthMm, "mm");
    item.measured_length_mm = measured;
  } catch (const Error& error) {
    item.warning = std::format("The measured length was not compared: {}", error.what());
  }
  return item;
}

}  // namespace

CLI::Option* AddPhotoOptions(CLI::App& command, PhotoSources& sources) {
  std::vector<CLI::Option*> by_hand = AddPatientOptions(command, sources.by_hand.patient);
  by_hand.push_back(
      command.add_option("photos", sources.paths, "Photos, or folders of them")->type_name("PATH"));
  by_hand.push_back(AddEyeOption(command, sources.by_hand.eye));
  CLI::Option* cohort =
      command
          .add_option("--cohort", sources.cohort,
                      "A table with each photo's image, age, sex, eye and measured length")
          ->type_name("TABLE");
  for (CLI::Option* option : by_hand) cohort->excludes(option);
  command.add_flag("--extrapolate", sources.extrapolate,
                   "Answer even if the age is far outside the model's range");
  command.add_option("--model-name", sources.model_name,
                     "One of a server's fundus models; its first by default");
  AddTableOptions(command, sources.table);
  return cohort;
}

PhotoList::PhotoList(const PhotoSources& sources) : sources_(&sources) {
  const bool keep = !is_regular_file(sources.cohort);
  const auto take = [&](PhotoItem item) {
    ++size_;
    fingerprint_ +=
        std::format("{} {} {} {} {} {}\n", item.path.string(), item.origin.patient_id,
                    item.patient.age_years.value_or(-1), static_cast<int>(ToWire(item.patient.sex)),
                    static_cast<int>(ToWire(item.eye)), item.measured_length_mm.value_or(0));
    if (fingerprint_.size() > 16384) fingerprint_ = Sha256(fingerprint_);
    if (struct stat file = {}; !item.problem) {
      ++(stat(item.path.c_str(), &file) == 0 ? found_ : missing_);
      versions_ +=
          std::format("{} {} {}\n", file.st_size, file.st_mtim.tv_sec, file.st_mtim.tv_nsec);
      if (versions_.size() > 16384) versions_ = Sha256(versions_);
    }
    if (keep) kept_.push_back(std::move(item));
  };
  if (!sources.cohort.empty()) ReadTable(take, /*log_unread=*/true);
  for (fs::path& path : FindPhotos(sources.paths)) {
    PhotoItem item = sources.by_hand;
    item.path = std::move(path);
    take(std::move(item));
  }
  if (size_ == 0) throw Error(Code::kUsage, "Give photos, a folder, or --cohort TABLE.");
}

void PhotoList::ReadTable(const std::function<void(PhotoItem)>& use, bool log_unread) const {
  ForEachPart(sources_->cohort,
              {ImageColumn(Column::kRequired), PatientColumn(Column::kOptional),
               AgeColumn(Column::kOptional), SexColumn(Column::kOptional),
               EyeColumn(Column::kOptional), AxialLengthColumn(Column::kOptional)},
              sources_->table, [&](const Table& table) {
                if (std::exchange(log_unread, false)) table.LogUnread();
                for (const Row& row : table.rows()) use(ItemIn(table, row));
              });
}

void PhotoList::ForEach(const std::function<void(PhotoItem)>& use) const {
  if (kept_.empty()) ReadTable(use, /*log_unread=*/false);
  std::ranges::for_each(kept_, use);
}

}  // namespace oculax
