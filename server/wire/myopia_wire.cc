#include "server/wire/api.h"
#include "server/wire/assessment_wire.h"
#include "server/wire/history_wire.h"

namespace oculax {
namespace {

using View = v1::AssessChildRequest;

// Runs `answer`, and then names the models in `reply` and puts any refusal there.
std::optional<Code> Fill(const ChildModels& models, const std::optional<Population>& population,
                         auto& reply, const auto& answer) {
  std::optional<Code> refusal;
  try {
    answer();
  } catch (const Error& error) {
    *reply.mutable_refusal() = ToWire(error);
    refusal = error.code();
  }
  NameModels(models, population, reply);
  return refusal;
}

// `population` starts as the request's, and ends as the child's.
Child ChildFrom(const auto& item, std::optional<Population>& population,
                const AssessOptions& options) {
  if (const auto own = FromWire(item.population())) population = own;
  History history = FromWire(item);
  history.population = population;
  return Child::From(std::move(history), options.measurement_sd_mm);
}

AssessOptions OptionsIn(const auto& wire) {
  return {.allow_extrapolation = wire.allow_extrapolation(),
          .measurement_sd_mm = IfSet(wire.has_measurement_sd_mm(), wire.measurement_sd_mm()),
          .vertex_distance_mm = IfSet(wire.has_vertex_distance_mm(), wire.vertex_distance_mm())};
}

std::size_t VisitOf(const Child& child, int entry) {
  return Required("A refraction, with its age or date,", child.visit_of[entry]);
}

void AnswerElongations(const ChildModels& models, const Child& child, const v1::History& history,
                       const AssessOptions& options, v1::Assessment& reply) {
  const auto add = [&](std::size_t eye, std::optional<int> entry) {
    v1::Elongation& added = *reply.add_elongations();
    added.set_eye(ToWire(child.NameOf(eye)));
    Fill(models, child.population, added, [&] {
      AnswerElongation(models, child, eye,
                       entry ? std::optional(VisitOf(child, *entry)) : std::nullopt, options,
                       added);
    });
  };
  for (int i = 0; i < history.visits_size(); ++i) {
    const v1::History::Visit& visit = history.visits(i);
    if (visit.marked() && (visit.has_od() || !visit.has_os())) add(0, i);
    if (visit.marked() && visit.has_os()) add(child.eyes_named ? 1 : 0, i);
  }
  if (!reply.elongations().empty()) return;
  if (child.eyes[0].examined || !child.eyes[1].examined) add(0, std::nullopt);
  if (child.eyes[1].examined) add(1, std::nullopt);
}

using oculax::AnswerItem;

std::optional<Code> AnswerItem(const ChildModels& models, const v1::AssessRiskRequest& request,
                               const v1::Child& item, v1::Risk& reply) {
  const AssessOptions options{.allow_extrapolation = item.allow_extrapolation()};
  std::optional<Population> population;
  return Fill(models, population, reply, [&] {
    AnswerRisk(models, ChildFrom(item, population = FromWire(request.population()), options), 0,
               options, reply);
  });
}

std::optional<Code> AnswerItem(const ChildModels& models,
                               const v1::EstimateElongationRequest& request,
                               const v1::GrowingEye& item, v1::Elongation& reply) {
  const AssessOptions options = OptionsIn(item);
  std::optional<Population> population;
  reply.set_eye(item.eye());
  return Fill(models, population, reply, [&] {
    AnswerElongation(models, ChildFrom(item, population = FromWire(request.population()), options),
                     0, std::nullopt, options, reply);
  });
}

void AnswerBatch(ModelRegistry& models, MyopiaService::Batch batch, const auto& request,
                 const auto& items, const Call& call, auto& replies, const Replied& done) {
  const std::shared_ptr<MyopiaService> service = models.Myopia();
  batch.count = items.size();
  // The service refuses a longer batch.
  for (std::size_t i = 0; i < batch.count && batch.count <= kMaxMyopiaBatch; ++i) replies.Add();
  batch.input_sha256 = [&request] { return Sha256(request.SerializeAsString()); };
  batch.answer_item = [service, &request, &items, &replies](std::size_t i) {
    const auto& item = items[static_cast<int>(i)];
    auto& reply = replies[static_cast<int>(i)];
    reply.set_id(item.id());
    return AnswerItem(service->models(), request, item, reply);
  };
  service->RunBatch(std::move(batch), call, [done](const Outcome<std::monostate>& outcome) {
    done(std::get_if<Error>(&outcome));
  });
}

// Each has a reply of its own, so they count towards a batch's limit.
void RequireFewMarked(const v1::AssessChildRequest& request) {
  std::size_t marked = 0;
  for (const v1::History& history : request.children())
    marked += std::ranges::count(history.visits(), true, &v1::History::Visit::marked);
  if (marked > kMaxMyopiaBatch)
    throw Error(Code::kTooLarge, "A batch may mark at most {} visits.", kMaxMyopiaBatch);
}

}  // namespace

std::optional<Code> AnswerItem(const ChildModels& models, const v1::AssessChildRequest& request,
                               const v1::History& history, v1::Assessment& reply) {
  const AssessOptions options = OptionsIn(request);
  std::optional<Population> population;
  const auto build = [&] {
    return ChildFrom(history, population = FromWire(request.population()), options);
  };
  if (request.view() != View::VIEW_RISK && request.view() != View::VIEW_ELONGATION)
    return Fill(models, population, reply, [&] { AnswerWhole(models, build(), options, reply); });
  const Outcome<Child> built = Attempt(build);
  const Error* error = std::get_if<Error>(&built);
  const auto child = [&]() -> const Child& {
    return error != nullptr ? throw Error(*error) : std::get<Child>(built);
  };
  if (request.view() == View::VIEW_RISK) {
    for (int i = 0; i < history.visits_size(); ++i) {
      if (!history.visits(i).marked()) continue;
      v1::Risk& risk = *reply.add_risks();
      Fill(models, population, risk,
           [&] { AnswerRisk(models, child(), VisitOf(child(), i), options, risk); });
    }
  } else if (error != nullptr) {
    Fill(models, population, *reply.add_elongations(), child);
  } else {
    AnswerElongations(models, child(), history, options, reply);
  }
  const auto first_refusal = [](const auto& replies) -> std::optional<Code> {
    for (const auto& one : replies) {
      if (one.has_refusal()) return CodeNamed(v1::Refusal::Reason_Name(one.refusal().reason()));
    }
    return std::nullopt;
  };
  return reply.risks().empty() ? first_refusal(reply.elongations()) : first_refusal(reply.risks());
}

MyopiaService::Work WorkOf(View::View view) {
  if (view == View::VIEW_RISK) return MyopiaService::kRisk;
  return view == View::VIEW_ELONGATION ? MyopiaService::kElongation : MyopiaService::kChild;
}

void Answer(ModelRegistry& models, const v1::AssessChildRequest& request, const Call& call,
            v1::AssessChildResponse& reply, const Replied& done) {
  RequireFewMarked(request);
  AnswerBatch(models, {.work = WorkOf(request.view())}, request, request.children(), call,
              *reply.mutable_children(), done);
}

void Answer(ModelRegistry& models, const v1::AssessRiskRequest& request, const Call& call,
            v1::AssessRiskResponse& reply, const Replied& done) {
  AnswerBatch(models, {.work = MyopiaService::kRisk}, request, request.children(), call,
              *reply.mutable_children(), done);
}

void Answer(ModelRegistry& models, const v1::EstimateElongationRequest& request, const Call& call,
            v1::EstimateElongationResponse& reply, const Replied& done) {
  AnswerBatch(models, {.work = MyopiaService::kElongation}, request, request.eyes(), call,
              *reply.mutable_eyes(), done);
}

}  // namespace oculax
