#include "server/http/page_routes.h"

#include <nlohmann/json.hpp>

#include "core/json.h"
#include "preprocessing/dicom/subject.h"
#include "results/fundus/estimate_csv.h"
#include "results/fundus/eye_card.h"
#include "server/http/forms.h"
#include "server/http/waiting.h"

namespace oculax {
namespace {

std::string CardLine(const ShownEstimate& shown) {
  pugi::xml_document fragment;
  DrawEyeCard(shown, fragment);
  return Line({{"html", ToHtml(fragment)},
               {"answered", !shown.reply.has_refusal()},
               {"eye", EyeCell(shown.reply.eye())},
               {"whose", WhoseEye(shown)},
               {"csv_heading", EstimateCsvHeading()},
               {"csv", EstimateCsvLine(shown)}});
}

// A form that cannot be read gets a card too, which says why.
template <typename Request>
std::string CardFor(ModelRegistry& models, HttpRequest& request,
                    const std::function<void()>& meanwhile) {
  Request message;
  v1::Estimate reply;
  try {
    ReadMessage(request, message);
    message.set_preview(true);
    if constexpr (std::is_same_v<Request, v1::ExplainRequest>) message.set_heatmap_optional(true);
    Wait(
        request,
        [&](const Call& call, const Replied& done) { Answer(models, message, call, reply, done); },
        meanwhile);
  } catch (const Error& error) {
    if (!IsRefusal(error.code())) throw;
    if (request.form) reply.set_id((*request.form)["id"]);
    *reply.mutable_refusal() = ToWire(error);
  }
  return CardLine(Shown(message, std::move(reply), OriginOf(message.photo())));
}

}  // namespace

std::string Line(const Json& object) {
  return object.dump(-1, ' ', false, Json::error_handler_t::replace) + '\n';
}

HttpResponse EstimateForPage(ModelRegistry& models, HttpRequest& request) {
  return {.body = CardFor<v1::PredictRequest>(models, request, [] {})};
}

HttpResponse HeatmapForPage(ModelRegistry& models, HttpRequest& request) {
  return {.type = "application/x-ndjson",
          .stream = [&models, &request](const HttpResponse::Write& write) {
            const auto share = std::make_shared<std::atomic<double>>(0);
            request.call.on_progress = [share](double done) { *share = done; };
            try {
              write(CardFor<v1::ExplainRequest>(
                  models, request, [&] { write(Line({{"progress", share->load()}})); }));
            } catch (...) {
              write(ErrorResponse(request, CurrentError()).body);
            }
          }};
}

}  // namespace oculax
