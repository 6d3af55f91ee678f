#include "cli/options/options.h"

#include "core/error.h"
#include "core/machine.h"
#include "core/text.h"
#include "service/starter_models.h"

namespace oculax {
namespace {

template <typename T>
CLI::Option* AddParsed(CLI::App& app, const std::string& flag, std::optional<T>& target,
                       std::optional<T> (*parse)(std::string_view), const std::string& expected,
                       const std::string& help) {
  const auto set = [=, &target](const std::string& text) {
    target = parse(text);
    if (!target) throw CLI::ValidationError(flag, Quoted(text) + " is not " + expected);
  };
  return app.add_option_function<std::string>(flag, set, help)->type_name(expected);
}

}  // namespace

CLI::Option* AddNumber(CLI::App& app, const std::string& flag, std::optional<double>& target,
                       const std::string& help) {
  return AddParsed(app, flag, target, ParseNumber, "a number", help)->type_name("NUMBER");
}

std::vector<CLI::Option*> AddPatientOptions(CLI::App& app, Patient& patient) {
  return {AddNumber(app, "--age", patient.age_years, "Age in years"),
          AddParsed(app, "--sex", patient.sex, ParseSex, "F|M", "Sex")};
}

CLI::Option* AddEyeOption(CLI::App& app, std::optional<Eye>& eye) {
  return AddParsed(app, "--eye", eye, ParseEye, "OD|OS", "Right or left eye");
}

CLI::Option* AddDeviceOption(CLI::App& app, DeviceChoice& device) {
  return AddChoice(app, "--device", device, {"auto", "cpu", "cuda"},
                   "auto takes CUDA when it works, and otherwise the CPU");
}

void AddTableOptions(CLI::App& app, TableOptions& options) {
  const auto map_columns = [&options](const std::vector<std::string>& pairs) {
    for (const std::string& pair : pairs) {
      const std::size_t equals = pair.find('=');
      if (equals == std::string::npos)
        throw CLI::ValidationError("--column", "expected NAME=HEADING");
      options.columns[pair.substr(0, equals)] = pair.substr(equals + 1);
    }
  };
  for (CLI::Option* option :
       {app.add_option_function<std::vector<std::string>>(
               "--column", map_columns, "Read a column from another heading; repeatable")
            ->type_name("NAME=HEADING")
            ->allow_extra_args(false),
        AddChoice<std::optional<DateOrder>, DateOrder>(app, "--date-order", options.date_order,
                                                       kDateOrders.All(), "How to read 01/02/2024"),
        app.add_option("--male-code", options.male_code,
                       "The number that means male, where sex is a number")
            ->check(CLI::Range(0, 2)),
        app.add_option("--sheet", options.sheet,
                       "The workbook's sheet, where several could be meant")}) {
    option->group("Table options");
  }
}

void AddAcuityOption(CLI::App& app, std::optional<AcuityNotation>& notation) {
  AddChoice<std::optional<AcuityNotation>, AcuityNotation>(
      app, "--acuity", notation, kAcuityNotations.All(), "The notation of visual acuities");
}

CLI::Option* AddPopulationOption(CLI::App& app, std::optional<Population>& population) {
  return AddChoice<std::optional<Population>, Population>(
      app, "--population", population, kPopulations.All(),
      "Where the children grow up, unless their own records say");
}

std::filesystem::path FundusModelOptions::FileOrStarter() const {
  return ModelOrStarter(file, "starter-fundus.pt");
}

FundusModel FundusModelOptions::Load() const {
  RetainFreedMemory(kRetainedForPhotos);
  return LoadFundusModel(ModelFile::Open(FileOrStarter()), engine);
}

std::vector<CLI::Option*> AddEngineOptions(CLI::App& app, EngineOptions& engine) {
  const auto set_engine = [&engine](const std::string& name) {
    engine.torchscript = name == "torchscript";
    engine.cuda_engine = name == "cuda";
  };
  const auto set_precision = [&engine](const std::string& name) {
    engine.full_precision = name == "full";
    engine.uncompressed = name == "uncompressed";
  };
  return {AddDeviceOption(app, engine.device),
          app.add_option_function<std::string>("--precision", set_precision,
                                               "auto takes compression, int8 and reduced JPEG "
                                               "decoding where the card shows them harmless")
              ->transform(CLI::IsMember({"auto", "uncompressed", "full"}, CLI::ignore_case)),
          app.add_option_function<std::string>(
                 "--engine", set_engine,
                 "auto takes the tuned engine on a CPU, TorchScript on a GPU; cuda is experimental")
              ->transform(CLI::IsMember({"auto", "torchscript", "cuda"}, CLI::ignore_case)),
          AddChoice(app, "--max-isa", engine.instruction_set, {"avx2", "avx512", "avx512-vnni"},
                    "The newest instructions that the CPU engine may use")};
}

std::vector<CLI::Option*> AddFundusModelOptions(CLI::App& app, FundusModelOptions& options) {
  std::vector<CLI::Option*> added{
      app.add_option("--model", options.file, "Fundus model; the starter by default")
          ->type_name("FILE")};
  std::ranges::copy(AddEngineOptions(app, options.engine), std::back_inserter(added));
  return added;
}

}  // namespace oculax
