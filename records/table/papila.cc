#include "records/table/papila.h"

#include <algorithm>
#include <array>
#include <map>

#include "core/error.h"
#include "core/files.h"
#include "core/log.h"
#include "core/table/grid.h"
#include "core/text.h"

namespace oculax {
namespace {

namespace fs = std::filesystem;

// The sheets spread their headings over three rows, and the identifier's stands alone in the last.
std::size_t ColumnHeaded(const Grid& grid, std::string_view heading, const fs::path& sheet) {
  for (std::size_t line = 0; line < std::min<std::size_t>(3, grid.size()); ++line) {
    const std::vector<std::string> cells = grid[line].Cells();
    const auto found = std::ranges::find(cells, Folded(heading), Folded);
    if (found != cells.end()) return found - cells.begin();
  }
  throw Error(Code::kInvalidInput, "{} has no column {}, so it is not PAPILA's.", sheet.string(),
              heading);
}

struct EyeRecord {
  std::string id;
  std::string age;
  std::string sex;
  std::string length;
};

std::vector<EyeRecord> ReadSheet(const fs::path& path) {
  const std::vector<Sheet> sheets = ParseXlsx(ReadFile(path, 16 * kMiB));
  if (sheets.empty()) throw Error(Code::kInvalidInput, "{} has no sheet.", path.string());
  const Grid& grid = sheets.front().grid;
  const auto column = [&](std::string_view heading) { return ColumnHeaded(grid, heading, path); };
  const std::array columns{column("ID"), column("Age"), column("Gender"), column("Axial_Length")};
  std::vector<EyeRecord> records;
  for (std::size_t line = 0; line < grid.size(); ++line) {
    const auto cell = [&](std::size_t i) { return std::string(grid[line][columns.at(i)]); };
    if (!cell(0).starts_with('#')) continue;
    const std::optional<double> gender = ParseNumber(cell(2));
    const std::optional<double> length = ParseNumber(cell(3));
    records.push_back({.id = cell(0).substr(1),
                       .age = cell(1),
                       .sex = gender ? (*gender == 0 ? "M" : "F") : "",
                       .length = length ? std::format("{}", *length) : ""});
  }
  return records;
}

}  // namespace

std::string PapilaCohort(const fs::path& folder, const fs::path& table) {
  if (!is_directory(folder))
    throw Error(Code::kFailed, "{} is no folder. Unpack the download first.", folder.string());
  std::map<std::string, fs::path> files;  // The shallowest of each name.
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator(folder)) {
    fs::path& known = files[entry.path().filename()];
    if (known.empty() || std::ranges::distance(entry.path()) < std::ranges::distance(known))
      known = entry.path();
  }
  std::map<std::string, std::string> lines;  // By photo.
  std::size_t without_photo = 0;
  for (const auto& [eye, sheet] :
       {std::pair("OD", "patient_data_od.xlsx"), std::pair("OS", "patient_data_os.xlsx")}) {
    if (!files.contains(sheet))
      throw Error(Code::kMissingInput, "{} holds no {}.", folder.string(), sheet);
    for (const auto& [id, age, sex, length] : ReadSheet(files.at(sheet))) {
      const auto photo = files.find(std::format("RET{}{}.jpg", id, eye));
      if (photo == files.end()) {
        ++without_photo;
        continue;
      }
      lines[photo->first] = CsvLine({proximate(photo->second, absolute(table).parent_path()), id,
                                     eye, age, sex, length, "PAPILA"});
    }
  }
  if (lines.empty())
    throw Error(Code::kMissingInput, "{} holds no photo such as RET002OD.jpg.", folder.string());
  if (without_photo > 0) LogWarning("{} eyes have no photo, and are left out.", without_photo);
  std::string csv =
      CsvLine({"image", "patient_id", "eye", "age", "sex", "axial_length_mm", "camera"});
  for (const auto& [photo, line] : lines) csv += line;
  return csv;
}

}  // namespace oculax
