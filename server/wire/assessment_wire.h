#pragma once

#include "models/myopia/assessment.h"
#include "oculax/v1/myopia.pb.h"
#include "service/myopia_service.h"

namespace oculax {

// Each fills its reply, or throws the refusal.
void AnswerWhole(const ChildModels& models, const Child& child, const AssessOptions& options,
                 v1::Assessment& wire);
void AnswerRisk(const ChildModels& models, const Child& child, std::size_t visit,
                const AssessOptions& options, v1::Risk& wire);
void AnswerElongation(const ChildModels& models, const Child& child, std::size_t eye,
                      std::optional<std::size_t> visit, const AssessOptions& options,
                      v1::Elongation& wire);

// One child of a request, in its view. A refusal goes into `reply`, and its code is returned.
std::optional<Code> AnswerItem(const ChildModels& models, const v1::AssessChildRequest& request,
                               const v1::History& history, v1::Assessment& reply);
// A view is audited and counted as the method that it stands for.
MyopiaService::Work WorkOf(v1::AssessChildRequest::View view);

// Every reply names its models, even if it is a refusal.
void NameModels(const ChildModels& models, std::optional<Population> population,
                v1::Assessment& wire);
void NameModels(const ChildModels& models, std::optional<Population> population, v1::Risk& wire);
void NameModels(const ChildModels& models, std::optional<Population> population,
                v1::Elongation& wire);

}  // namespace oculax
