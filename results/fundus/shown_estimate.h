#pragma once

#include <optional>
#include <string>

#include "oculax/v1/fundus.pb.h"
#include "preprocessing/dicom/origin.h"

namespace oculax {

// A reply, with what else is shown beside it.
struct ShownEstimate {
  v1::Estimate reply;
  Origin origin;
  std::optional<double> measured_mm;
};

// A refusal does not repeat what was asked, so that is filled in.
template <typename Request>
ShownEstimate Shown(const Request& asked, v1::Estimate reply, Origin origin) {
  if (reply.has_refusal()) {
    if (asked.has_age_years()) reply.set_age_years(asked.age_years());
    reply.set_sex(asked.sex());
    reply.set_eye(asked.eye());
  }
  ShownEstimate shown{.reply = std::move(reply), .origin = std::move(origin)};
  if (asked.has_measured_length_mm()) shown.measured_mm = asked.measured_length_mm();
  return shown;
}

}  // namespace oculax
