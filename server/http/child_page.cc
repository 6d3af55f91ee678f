#include <nlohmann/json.hpp>
#include <ranges>

#include "preprocessing/dicom/recognise.h"
#include "records/dicom/visits.h"
#include "results/children/child_sheet.h"
#include "results/children/visit_grid.h"
#include "server/http/page_routes.h"
#include "server/http/waiting.h"
#include "server/wire/assessment_wire.h"

namespace oculax {
namespace {

using Form = std::map<std::string, std::string>;

constexpr std::size_t kMaxBytes = 8 * kMiB;
constexpr std::size_t kMaxRows = 100'000;
constexpr std::size_t kMaxRowsOfAChild = 400;

constexpr Names<int, 3> kMaleCodes{.field = "male_code", .names = {"0", "1", "2"}};

class ChildPage {
 public:
  ChildPage(const ChildModels& models, Form& form, const Call& call)
      : models_(&models),
        call_(&call),
        options_{.allow_extrapolation = form["allow_extrapolation"] == "true"},
        population_(kPopulations.ParseOptional(form["population"])),
        columns_{.acuity = kAcuityNotations.ParseOptional(form["acuity"])} {
    std::ranges::copy(models.ExtraInputs(), std::back_inserter(columns_.extra_inputs));
  }

  Json Answer(std::string_view bytes, const TableOptions& options) const {
    const ChildrenTable children(bytes, "The table", options, columns_);
    if (children.size() > kMaxMyopiaBatch || children.table().rows().size() > kMaxRows)
      throw Error(Code::kTooLarge,
                  "The page takes {} children and {} rows. `oculax child` takes more.",
                  kMaxMyopiaBatch, kMaxRows);
    const VisitGrid grid(children, columns_);
    const auto named = [&](std::size_t child) { return !children.IdOf(child).empty(); };
    Json answer =
        children.size() > 1 &&
                std::ranges::any_of(std::views::iota(std::size_t{0}, children.size()), named)
            ? Clinic(children, grid)
            : Sheet(children, grid);
    answer["unread"] = children.table().unread();
    return answer;
  }

 private:
  Child ChildIn(const ChildrenTable& children, std::size_t index) const {
    History history = children.HistoryOf(index);
    if (!history.population) history.population = population_;
    return Child::From(std::move(history));
  }

  Json Sheet(const ChildrenTable& children, const VisitGrid& grid) const {
    const std::size_t count = children.table().rows().size();
    if (count > kMaxRowsOfAChild)
      throw Error(Code::kTooLarge, "The page takes at most {} rows for one child.",
                  kMaxRowsOfAChild);
    // Rows are joined by their id, so a child without one gets one.
    const std::string id = children.IdOf(0).empty() ? "unnamed" : children.IdOf(0);
    Json answer{{"rows", Json::array({grid.Headings()})}};
    std::string csv = CsvLine(grid.Headings());
    for (std::size_t row = 0; row < count; ++row) {
      answer["rows"].push_back(grid.Cells(row, id));
      csv += CsvLine(grid.Cells(row, id));
    }
    answer["csv"] = csv;
    try {
      const Child child = ChildIn(ChildrenTable(csv, "The table", {}, columns_), 0);
      v1::Assessment reply;
      reply.set_id(id);
      AnswerWhole(*models_, child, options_, reply);
      NameModels(*models_, child.population, reply);
      pugi::xml_document fragment;
      DrawChildSheet(reply, models_->references, fragment);
      answer["html"] = ToHtml(fragment);
    } catch (const Error& error) {
      answer["problem"] = error.what();  // The visits still show, so that the cell can be mended.
    }
    return answer;
  }

  Json Summary(const Child& child) const {
    const Assessment assessment = Assess(*models_, child, options_);
    const Visit& last = child.visits.back();
    const auto queried = [](const ChildEye& eye) {
      return std::ranges::any_of(eye.findings, &Finding::IsQuery);
    };
    Json summary{
        {"age_years", last.age_years},
        {"treatment",
         NameOf(child.eyes.at(assessment.eyes.front().eye).treatments.From(last.age_years))},
        {"progressing", assessment.progressing},
        {"queried", std::ranges::any_of(child.eyes, queried)}};
    if (const auto* risk = std::get_if<RiskAnswer>(&assessment.risk))
      summary["ser_d"] = risk->ser_d;
    if (last.date) summary["last_visit"] = IsoDate(*last.date);
    if (const auto due = child.calendar.DateAt(assessment.next_visit_age_years))
      summary["next_visit"] = IsoDate(*due);
    return summary;
  }

  Json Clinic(const ChildrenTable& children, const VisitGrid& grid) const {
    Json list = Json::array();
    for (std::size_t child = 0; child < children.size(); ++child) {
      call_->ThrowIfAbandoned();
      const Outcome<Json> summary = Attempt([&] { return Summary(ChildIn(children, child)); });
      const Error* error = std::get_if<Error>(&summary);
      if (error != nullptr && error->code() == Code::kUsage) throw Error(*error);
      Json& entry = list.emplace_back(error != nullptr ? Json{{"problem", error->what()}}
                                                       : std::get<Json>(summary));
      entry["id"] = children.IdOf(child);
      for (const std::uint32_t row : children.RowsOf(child))
        entry["rows"].push_back(grid.Cells(row, children.IdOf(child)));
    }
    return {{"headings", grid.Headings()}, {"children", std::move(list)}};
  }

  const ChildModels* models_;
  const Call* call_;
  AssessOptions options_;
  std::optional<Population> population_;
  ChildColumnOptions columns_;
};

Json AnswerForm(const ChildModels& models, Form& form, const Call& call) {
  std::string table = form["table"];
  // Several files come as table, table1, table2...
  DicomVisits visits;
  if (IsDicom(table) || form.contains("table1")) {
    visits.Add(table, "File 1");
    for (int i = 1; form.contains(std::format("table{}", i)); ++i)
      visits.Add(form[std::format("table{}", i)], std::format("File {}", i + 1));
    table = visits.Csv();
  }
  if (form.contains("grid")) {
    ReadJson(form["grid"], "The grid", [&](const Json& rows) {
      for (const Json& row : rows) table += CsvLine(row);
    });
  }
  Json answer = ChildPage(models, form, call)
                    .Answer(table, {.date_order = kDateOrders.ParseOptional(form["date_order"]),
                                    .male_code = kMaleCodes.ParseOptional(form["male_code"])});
  answer["notes"] = visits.notes();
  return answer;
}

}  // namespace

HttpResponse ChildForPage(ModelRegistry& models, HttpRequest& request) {
  if (!request.form) throw Error(Code::kUsage, "This path takes a multipart form.");
  Form& form = *request.form;
  std::string input;
  for (const auto& [name, value] : form)
    input += name.starts_with("table") || name == "grid" ? value : "";
  if (input.size() > kMaxBytes)
    throw Error(Code::kTooLarge,
                "The file is over the page's limit of {} MiB. `oculax child` takes more.",
                kMaxBytes / kMiB);
  const std::shared_ptr<MyopiaService> service = models.Myopia();
  Json answer;
  const auto error = Wait(request, [&](const Call& call, const Replied& done) {
    service->RunBatch({.work = MyopiaService::kChild,
                       .count = 1,
                       .input_sha256 = [&] { return Sha256(input); },
                       .answer_item =
                           [&, call](std::size_t) {
                             answer = AnswerForm(service->models(), form, call);
                             return std::nullopt;
                           }},
                      call, [done](const Outcome<std::monostate>& outcome) {
                        done(std::get_if<Error>(&outcome));
                      });
  });
  return error ? ErrorResponse(request, *error) : HttpResponse{.body = Line(answer)};
}

}  // namespace oculax
