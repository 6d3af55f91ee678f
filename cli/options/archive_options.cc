#include "cli/options/archive_options.h"

#include <iostream>

#include "records/table/length_table.h"
#include "server/dicom/association.h"

namespace oculax {
namespace {

using std::chrono::days;

void AddDate(CLI::App& command, const std::string& flag, std::optional<Date>& target,
             const char* help) {
  const auto set = [flag, &target](const std::string& text) {
    target = ParseDate(text, DateOrder::kDayFirst);
    const std::optional<Date> swapped = ParseDate(text, DateOrder::kMonthFirst);
    if (target && swapped && target != swapped)
      throw CLI::ValidationError(flag, "it is ambiguous; write YYYY-MM-DD");
    if (!target) target = swapped;
    if (!target) throw CLI::ValidationError(flag, Quoted(text) + " is not a date");
  };
  command.add_option_function<std::string>(flag, set, help)->type_name("DATE");
}

}  // namespace

dicom::StudyRange PacsOptions::Photos() const {
  // A day ahead, for any time zone.
  const Date tomorrow = std::chrono::ceil<days>(std::chrono::system_clock::now());
  const dicom::StudyRange range{modalities, from.value_or(std::chrono::year{1990} / 1 / 1),
                                to.value_or(tomorrow)};
  if (range.from > range.to) throw Error(Code::kUsage, "--from is after --to.");
  return range;
}

dicom::StudyRange PacsOptions::Lengths(const Windows& windows) const {
  const days reach(std::max(windows.adult_days, windows.child_days));
  return {{"OAM"}, Photos().from - reach, Photos().to + (to ? reach : days(0))};
}

void AddPacsOptions(CLI::App& command, PacsOptions& options) {
  dicom::PacsSettings& pacs = options.pacs;
  command.add_option("--pacs", pacs.address, "AE@HOST:PORT, or the URL of its DICOMweb service")
      ->type_name("PACS")
      ->required();
  AddDate(command, "--from", options.from, "The photos' first study date; 1990 by default");
  AddDate(command, "--to", options.to, "Their last; today by default");
  const auto option = [&](const char* flag, auto& target, const char* type, const char* help) {
    return command.add_option(flag, target, help)->type_name(type)->group("Reaching the PACS");
  };
  const auto number = [&](const char* flag, int& target, int least, int most, const char* help) {
    option(flag, target, "N", help)->capture_default_str()->check(CLI::Range(least, most));
  };
  option("--modalities", options.modalities, "NAME,...", "Of the photos; OP,XC by default")
      ->delimiter(',')
      ->transform([](std::string name) {
        std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::toupper(c); });
        return name;
      });
  option("--ae-title", pacs.own_title, "AE", "This program's own title")
      ->capture_default_str()
      ->each([](const std::string& title) { dicom::RequireAeTitle("--ae-title", title); });
  option("--move-to", pacs.move_to, "ADDR",
         "Use C-MOVE in place of C-GET, and listen on this HOST:PORT");
  option("--pacs-authorization", pacs.authorization, "FILE",
         "Holds USER:PASSWORD, or a header's value such as Bearer TOKEN");
  const auto over_tls = [&pacs](const std::string& /*value*/) { pacs.tls = true; };
  command.add_flag("--pacs-tls", pacs.tls, "Use TLS, and trust the system's authorities")
      ->group("Reaching the PACS");
  option("--pacs-ca", pacs.authority, "PEM", "Use TLS, and trust this authority")->each(over_tls);
  CLI::Option* key =
      option("--pacs-key", pacs.identity.key, "PEM", "The certificate's private key");
  key->needs(option("--pacs-certificate", pacs.identity.certificate, "PEM", "Show this certificate")
                 ->needs(key)
                 ->each(over_tls));
  number("--connections", options.sweep.connections, 1, 8, "Studies in progress at once");
  number("--studies-per-minute", options.sweep.studies_per_minute, 0, 1'000'000,
         "Most studies to fetch; 0 sets no limit");
  number("--timeout-seconds", pacs.timeout_seconds, 1, 3600, "Longest silence from the PACS");
  number("--retries", options.sweep.retries, 0, 1000,
         "Further tries, after 1, 2, 4... up to 64 seconds");
}

std::vector<CLI::Option*> AddPairingOptions(CLI::App& command, LedgerSettings& settings) {
  const auto window = [&](const char* flag, int& target, const char* help) {
    return command.add_option(flag, target, help)
        ->capture_default_str()
        ->check(CLI::Range(0, 3650));
  };
  const std::vector options{
      command
          .add_option("--hash-key", settings.key,
                      "Made on first use; ~/.local/state/oculax/hash.key by default")
          ->type_name("FILE"),
      command.add_option("--issuer", settings.issuer, "The issuer of patient IDs that name none")
          ->type_name("NAME"),
      window("--child-days", settings.windows.child_days,
             "Most days between a photo and a length, under 18"),
      window("--adult-days", settings.windows.adult_days, "The same from 18")};
  for (CLI::Option* option : options) option->group("Pairing");
  return options;
}

CLI::Option* AddLedgerOptions(CLI::App& command, LedgerSettings& settings) {
  CLI::Option* ledger = command
                            .add_option("--ledger", settings.file,
                                        "Pair estimates with measured lengths in this SQLite file")
                            ->type_name("FILE")
                            ->group("Pairing");
  command.add_option("--ledger-days", settings.keep_days, "How long the ledger keeps an entry")
      ->capture_default_str()
      ->check(CLI::Range(1, 36500))
      ->needs(ledger)
      ->group("Pairing");
  for (CLI::Option* option : AddPairingOptions(command, settings)) option->needs(ledger);
  return ledger;
}

std::size_t LengthTableOptions::ReadInto(Ledger& ledger, const std::string& study) const {
  if (file.empty()) return 0;
  std::size_t entered = 0;
  std::size_t skipped = 0;
  ledger.With([&](Database& rows) {
    rows.Transaction([&] {
      skipped = ReadLengthTable(file, table, skip_bad_rows, [&](const Biometry& one) {
        ledger.Add(one, study);
        entered += std::ranges::any_of(one.eyes, &EyeExam::HasBiometry) ? 1 : 0;
      });
    });
  });
  if (skipped > 0)
    std::cerr << std::format("Bad rows skipped in {}: {}.\n", file.string(), skipped);
  return entered;
}

void AddLengthTableOptions(CLI::App& command, LengthTableOptions& options,
                           const std::string& name) {
  command
      .add_option(name, options.file,
                  "A biometer's export: patient_id, date, eye and axial_length_mm")
      ->type_name("TABLE");
  command.add_flag("--skip-bad-rows", options.skip_bad_rows, "Leave out that table's bad rows");
  AddTableOptions(command, options.table);
}

}  // namespace oculax
