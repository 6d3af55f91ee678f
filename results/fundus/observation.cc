#include "results/fundus/observation.h"

#include <nlohmann/json.hpp>

#include "core/files.h"
#include "core/json.h"
#include "preprocessing/dicom/file.h"

namespace oculax {
namespace {

constexpr const char* kSnomed = "http://snomed.info/sct";

Json One(Json item) { return Json::array({std::move(item)}); }

Json Coding(const std::string& system, const char* code, const char* display) {
  return {{"system", system}, {"code", code}, {"display", display}};
}

Json Concept(const std::string& system, const char* code, const char* display) {
  return {{"coding", One(Coding(system, code, display))}, {"text", display}};
}

std::string OwnSystem() { return std::string("urn:oid:") + dicom::kImplementationUid; }

Json Quantity(double value, const char* unit) {
  return {{"value", Rounded(value, 2)},
          {"unit", unit},
          {"system", "http://unitsofmeasure.org"},
          {"code", unit}};
}

Json UidReference(const char* type, const std::string& uid) {
  Json reference{{"identifier", {{"system", "urn:dicom:uid"}, {"value", "urn:oid:" + uid}}}};
  reference["type"] = type;
  return reference;
}

void AddOrigin(const ShownEstimate& shown, Json& observation) {
  const Origin& origin = shown.origin;
  if (!origin.instance_uid.empty()) {
    // The same photo, inputs and model give the same value, so that a server can store it once.
    const v1::Estimate& reply = shown.reply;
    const std::string seed = std::format(
        "{} {} {} {} {} {}", origin.instance_uid, origin.QualifiedId(), reply.model().sha256(),
        reply.age_years(), static_cast<int>(reply.sex()), static_cast<int>(reply.eye()));
    observation["identifier"] =
        One({{"system", OwnSystem()}, {"value", Sha256(seed).substr(0, 32)}});
  }
  if (!origin.patient_id.empty()) {
    observation["subject"] = {{"type", "Patient"}, {"identifier", {{"value", origin.patient_id}}}};
    if (!origin.issuer.empty())
      observation["subject"]["identifier"]["assigner"]["display"] = origin.issuer;
  }
  if (origin.date) observation["effectiveDateTime"] = IsoDate(*origin.date);
  if (!origin.study_uid.empty())
    observation["derivedFrom"] = One(UidReference("ImagingStudy", origin.study_uid));
}

void AddResult(const v1::Estimate& reply, Json& observation) {
  observation["valueQuantity"] = Quantity(reply.axial_length_mm(), "mm");
  const auto component = [&](const char* code, const char* display, double value,
                             const char* unit) {
    observation["component"].push_back(
        {{"code", Concept(OwnSystem(), code, display)}, {"valueQuantity", Quantity(value, unit)}});
  };
  component("AI-AL-LOW", "Lower end of the estimate's 95% interval", reply.interval_low_mm(), "mm");
  component("AI-AL-HIGH", "Upper end of the estimate's 95% interval", reply.interval_high_mm(),
            "mm");
  component("AI-AL-LONG", "Chance of 26 mm or more", 100 * reply.long_eye_probability(), "%");
}

}  // namespace

std::string FhirObservation(const ShownEstimate& shown) {
  const v1::Estimate& reply = shown.reply;
  const v1::Model& model = reply.model();
  Json observation{
      {"resourceType", "Observation"},
      {"status", reply.has_refusal() ? "cancelled" : "preliminary"},
      {"category", One(Concept("http://terminology.hl7.org/CodeSystem/observation-category",
                               "imaging", "Imaging"))},
      {"code", Concept(OwnSystem(), "AI-AL", "AI-estimated axial length")},
      {"method", Concept(kSnomed, "414135002", "Estimated")},
      {"device",
       {{"type", "Device"},
        {"display", std::format("oculax, model {} ({})", model.name(), model.sha256())}}}};
  AddOrigin(shown, observation);
  if (reply.eye() == v1::EYE_OD)
    observation["bodySite"] = Concept(kSnomed, "18944008", "Right eye structure");
  if (reply.eye() == v1::EYE_OS)
    observation["bodySite"] = Concept(kSnomed, "8966001", "Left eye structure");
  std::vector<std::string> notes{
      "An estimate from a photo, not a measurement. Never use it for lens implant calculation."};
  if (!model.validated()) {
    observation["meta"]["tag"] =
        One(Coding(OwnSystem(), "RESEARCH", "From a model that is not validated"));
    observation["code"]["text"] = "RESEARCH AI-estimated axial length";
  }
  if (reply.has_refusal()) {
    observation["dataAbsentReason"] =
        Concept("http://terminology.hl7.org/CodeSystem/data-absent-reason", "error", "Error");
    observation["dataAbsentReason"]["text"] = std::format(
        "{}: {}", v1::Refusal::Reason_Name(reply.refusal().reason()), reply.refusal().message());
  } else {
    AddResult(reply, observation);
  }
  notes.insert(notes.end(), reply.warnings().begin(), reply.warnings().end());
  notes.push_back(model.evidence());
  for (const std::string& note : notes) {
    if (!note.empty()) observation["note"].push_back({{"text", note}});
  }
  return observation.dump(-1, ' ', false, Json::error_handler_t::replace);
}

}  // namespace oculax
