#include "service/fundus_service.h"

#include <algorithm>
#include <limits>

#include "preprocessing/decode/header.h"
#include "preprocessing/dicom/recognise.h"
#include "results/dicom/results.h"
#include "results/fundus/jpeg_writer.h"
#include "results/fundus/overlay.h"
#include "service/fundus/dicom_results.h"

namespace oculax {
namespace {

// gRPC's default limit on a reply, less room for the other fields.
constexpr std::size_t kDefaultReplyBytes = (4 * kMiB) - 16384;

void RequireFromTagsOrCaller(const Card& card, const Patient& patient) {
  for (const Covariate covariate : card.covariates.order) {
    if (covariate == Covariate::kAge && !patient.age_years) {
      throw Error(Code::kMissingInput,
                  "age_years is required: the DICOM file has no usable birth date or PatientAge.");
    }
    if (covariate == Covariate::kSex && !patient.sex)
      throw Error(Code::kMissingInput, "sex is required: the DICOM PatientSex is not F or M.");
  }
}

// Refuses an age far outside the model's range, and returns a warning for one just outside it.
std::optional<std::string> CheckAge(const Card& card, double age, bool allow_extrapolation) {
  RequireWithin("age_years", age, kHumanAgeYears, "years");
  const auto [youngest, oldest] = card.age_range_years;
  if (card.age_range_years.Contains(age)) return {};
  // A young eye grows by millimetres within the margin that suits adults.
  if (!allow_extrapolation && age < std::min(youngest, kAdultYears)) {
    throw Error(Code::kAgeOutOfRange,
                "The model's range is {} to {} years, and a younger child's eye is shorter than it "
                "would say. Ask to extrapolate if you want an estimate all the same.",
                youngest, oldest);
  }
  if (!allow_extrapolation &&
      (age < youngest - kAgeMarginYears || age > oldest + kAgeMarginYears)) {
    throw Error(Code::kAgeOutOfRange,
                "The age is more than {} years outside the model's range of {} to {}. Ask to "
                "extrapolate if you want an estimate all the same.",
                kAgeMarginYears, youngest, oldest);
  }
  return {std::format(
      "The age is outside the model's range of {} to {} years, so the estimate is extrapolated.",
      youngest, oldest)};
}

// A result in a patient's record is filed under the stated eye, where no warning would follow it.
void CheckAnatomy(const FundusRequest& request, FundusAnswer& answer) {
  if (!answer.anatomy) {
    answer.warnings.emplace_back(
        "This model's card turns the screen off, so the photo was not checked to be a retina.");
    return;
  }
  const std::optional<Eye>& seen = answer.anatomy->eye;
  if (!seen) {
    answer.warnings.emplace_back(
        "The fovea seems to lie above or below the disc. If the photo is on its side, turn it "
        "upright: that changes the estimate.");
    return;
  }
  const std::optional<Eye>& stated = answer.subject.eye;
  if (!stated || !answer.anatomy->eye_is_certain || stated == seen) return;
  const std::string finding = std::format(
      "The photo shows a {} eye, but is labelled {}. Check the label, and that the photo is not "
      "mirrored or upside down.",
      EyeName(*seen), EyeName(*stated));
  if (request.IsForRecords()) throw Error(Code::kWrongEye, "{}", finding);
  answer.warnings.push_back(finding);
}

FundusModel OfLengths(FundusModel model) {
  if (!model.card.EstimatesLength()) {
    throw Error(Code::kFailed,
                "The model {} estimates {}, and is never served as an axial length. `oculax "
                "validate` can score it.",
                model.card.name, model.card.target);
  }
  return model;
}

Discordance Compare(const Card& card, const LengthEstimate& estimate, double measured_mm) {
  if (!card.IsValidated()) return Discordance::kNeedsValidatedModel;
  if (estimate.interval_mm.Contains(measured_mm)) return Discordance::kAgrees;
  return measured_mm > estimate.axial_length_mm ? Discordance::kMeasuredLonger
                                                : Discordance::kMeasuredShorter;
}

}  // namespace

struct FundusService::Job {
  // Runs one stage of the work, and ends the job if that throws.
  template <typename Stage>
  void Run(const Stage& stage) {
    try {
      call.ThrowIfAbandoned();
      stage();
    } catch (...) {
      Finish(CurrentError());
    }
  }

  // The same for a stage that follows the model's thread.
  template <typename T, typename Stage>
  void Continue(const Outcome<T>& outcome, const Stage& stage) {
    Run([&] {
      if (const Error* error = std::get_if<Error>(&outcome)) throw Error(*error);
      stage(std::get<T>(outcome));
    });
  }

  void HashInput() {
    if (monitor->audits() && record.input_sha256.empty())
      record.input_sha256 = Sha256(request.photo);
  }

  void Lap(std::string_view stage) { monitor->metrics().TimeStage(stage, stopwatch.Lap()); }

  void Finish(Outcome<FundusAnswer> outcome) {
    const Error* error = std::get_if<Error>(&outcome);
    if (error != nullptr && IsRefusal(error->code())) HashInput();  // Overload must stay cheap.
    if (std::optional<Error> unaudited = monitor->Record(call, record, error)) outcome = *unaudited;
    tickets.clear();  // First, so that a caller who sends again on being answered finds room.
    std::exchange(done, nullptr)(std::move(outcome));
  }

  FundusRequest request;
  Call call;
  Done<FundusAnswer> done;
  Monitor* monitor;
  CallRecord record;
  Stopwatch stopwatch;
  std::vector<Admission::Ticket> tickets;
  std::optional<PhotoFile> file;
  ModelInput input;
  FundusAnswer answer;
};

FundusService::FundusService(FundusModel model, const QueueLimits& limits,
                             std::shared_ptr<Monitor> monitor)
    : model_(OfLengths(std::move(model))),
      monitor_(std::move(monitor)),
      requests_(limits.max_requests, limits.max_bytes),
      heatmaps_(limits.max_heatmaps, limits.max_bytes),
      runner_(model_, monitor_->metrics(), limits.warm_up),
      photo_workers_(model_.PreparingThreads()) {}

FundusService::~FundusService() { requests_.WaitUntilEmpty(); }

bool FundusService::WantsMore(std::size_t in_progress) const {
  // One batch runs while the next is decoded.
  return in_progress == 0 || (in_progress < 3 * engine().best_batch && !requests_.Crowded());
}

void FundusService::Estimate(const FundusRequest& request, const Call& call,
                             Done<FundusAnswer> done) {
  const auto job = std::make_shared<Job>(
      Job{.request = request,
          .call = call,
          .done = std::move(done),
          .monitor = monitor_.get(),
          .record = {.method = request.heatmap ? "Fundus.Explain" : "Fundus.Predict",
                     .model_name = card().name,
                     .model_sha256 = model_.sha256}});
  job->Run([&] {
    CheckRequest(*job);
    if (!job->file) job->file.emplace(request.photo);
    if (job->request.heatmap) job->tickets.push_back(heatmaps_.Admit(0));
    // An overlay is drawn at full size, beside the decoded photo.
    const std::size_t bytes =
        request.photo.size() + (job->file->DecodedBytes() * (job->request.heatmap ? 2 : 1));
    const auto start = [this, job](Admission::Ticket ticket) {
      job->tickets.push_back(std::move(ticket));
      photo_workers_.Post([this, job] { job->Run([&] { Prepare(job); }); });
    };
    if (request.wait_for_room) {
      requests_.AdmitInTurn(bytes, request.photo.size(), start);
    } else {
      start(requests_.Admit(bytes));
    }
  });
}

void FundusService::CheckRequest(Job& job) const {
  const FundusRequest& request = job.request;
  if (request.heatmap && !engine().has_gradients) {
    constexpr std::string_view kWhy =
        "This model gives no heatmaps: they need gradients, which ONNX Runtime does not compute.";
    if (!request.heatmap->optional) throw Error(Code::kInvalidInput, "{}", kWhy);
    if (request.preview) job.answer.warnings.emplace_back(kWhy);
    job.request.heatmap.reset();
  }
  Subject& subject = job.answer.subject;
  subject = {.patient = request.patient, .eye = request.eye};
  for (const auto& record : {request.dicom_results, request.other_record}) {
    if (record) RequireFitForRecords(*record);
  }
  if (IsDicom(request.photo)) {
    job.file.emplace(request.photo);  // What is no fundus photo should not be refused for its age.
    subject = CompleteFromDicom(subject, *job.file->header.dicom, job.answer.warnings,
                                request.IsForRecords() ? OnConflict::kRefuse : OnConflict::kWarn);
    RequireFromTagsOrCaller(card(), subject.patient);
  }
  if (request.dicom_results) RequireDicomSource(job.file ? job.file->header.dicom.get() : nullptr);
  if (const auto& age = subject.patient.age_years) {
    if (const auto warning = CheckAge(card(), *age, request.allow_extrapolation))
      job.answer.warnings.push_back(*warning);
  }
  job.input.covariates = card().covariates.Encode(subject.patient);
  if (request.measured_length_mm)
    RequireWithin("measured_length_mm", *request.measured_length_mm, kMeasurableLengthMm, "mm");
  if (request.heatmap) {
    RequireWithin("steps", request.heatmap->steps.value_or(1),
                  {.low = 1, .high = kMaxAttributionSteps}, "steps");
  }
}

void FundusService::Prepare(const JobPtr& job) {
  job->Lap("wait_for_decoder");
  job->HashInput();
  PreparedPhoto photo = model_.Prepare(*job->file);
  const int size = card().input.size;
  if (job->request.preview) job->answer.crop_jpeg = ToJpeg({size, size, photo.rgb});
  job->Lap("decode");
  job->input.rgb = std::move(photo.rgb);
  job->input.staged = model_.engine->Stage(job->input.rgb);
  job->answer.crop = photo.crop;
  job->answer.anatomy = photo.anatomy;
  CheckAnatomy(job->request, job->answer);
  runner_.Estimate(job->input, job->call, [this, job](const Outcome<LengthEstimate>& outcome) {
    job->Continue(outcome, [&](const LengthEstimate& estimate) { OnEstimate(job, estimate); });
  });
}

void FundusService::OnEstimate(const JobPtr& job, const LengthEstimate& estimate) {
  if (!kPlausibleLengthMm.Contains(estimate.axial_length_mm)) {
    throw Error(Code::kImplausibleEstimate,
                "The estimate is outside {} to {} mm and is withheld: the photo is unlike those "
                "that the model knows.",
                kPlausibleLengthMm.low, kPlausibleLengthMm.high);
  }
  job->input.staged = nullptr;
  job->stopwatch.Lap();  // The runner has timed its own stages.
  job->answer.estimate = estimate;
  job->answer.device = engine().device;
  if (const auto& measured = job->request.measured_length_mm)
    job->answer.discordance = Compare(card(), estimate, *measured);
  if (!job->request.heatmap) {
    if (job->request.dicom_results) {
      photo_workers_.Post([this, job] { job->Run([&] { Render(job, nullptr); }); });
    } else {
      job->Finish(std::move(job->answer));
    }
    return;
  }
  AttributionOptions options{.baseline = job->request.heatmap->baseline,
                             .rule = job->request.heatmap->rule,
                             .on_progress = job->call.on_progress};
  options.steps = job->request.heatmap->steps.value_or(options.steps);
  runner_.Attribute(job->input, options, job->call, [this, job](Outcome<Attribution> outcome) {
    photo_workers_.Post([this, job, outcome = std::move(outcome)] {
      job->Continue(outcome, [&](const Attribution& attribution) { Render(job, &attribution); });
    });
  });
}

void FundusService::Render(const JobPtr& job, const Attribution* attribution) const {
  const FundusRequest& request = job->request;
  FundusAnswer& answer = job->answer;
  if (attribution != nullptr) job->Lap("heatmap");
  if (request.dicom_results) answer.dicom = WriteDicomResults(*this, request, answer, attribution);
  if (attribution != nullptr) {
    answer.heatmap = {.attribution = *attribution};
    const int size = card().input.size;
    if (answer.anatomy) {
      answer.heatmap->regions =
          ShareByRegion(Heat(attribution->pixels, size), size, answer.crop, *answer.anatomy);
    }
    if (request.preview)
      answer.heatmap->crop_overlay_png = CropOverlayPng(job->input.rgb, attribution->pixels, size);
    const std::size_t taken =
        std::min(kDefaultReplyBytes, (attribution->pixels.size() * sizeof(float)) +
                                         answer.dicom.report.size() + answer.dicom.heatmap.size());
    if (request.heatmap->overlay_png) {
      answer.heatmap->overlay_png =
          OverlayPng(request.photo, answer.crop, attribution->pixels, size,
                     request.heatmap->full_size_overlay ? std::numeric_limits<std::size_t>::max()
                                                        : kDefaultReplyBytes - taken);
    }
  }
  job->Lap("render");
  job->Finish(std::move(answer));
}

void FundusService::RequireFitForRecords(const DicomResultsRequest& request) const {
  if (request.research || card().IsValidated()) return;
  throw Error(Code::kInvalidInput,
              "The model {} has not been validated on measured eyes, so its numbers stay out of "
              "DICOM objects and FHIR resources. `oculax calibrate` can validate it; for research, "
              "set dicom_research "
              "(--dicom-research) or fhir_research (--fhir-research).",
              card().name);
}

std::optional<std::string> FundusService::ReportRefusal(std::string_view photo,
                                                        const Error& refusal) const {
  // Age and sex are checked first, so the refusal may say nothing about the pixels.
  const auto prepared = Attempt([&] { return model_.Prepare(photo); });
  const Error* unusable = std::get_if<Error>(&prepared);
  if (unusable != nullptr && !IsRefusal(unusable->code())) throw Error(*unusable);
  if (unusable != nullptr && !IsFailedFundusPhoto(photo, unusable->code())) return std::nullopt;
  return WriteRefusalReport(identity(), photo, unusable != nullptr ? *unusable : refusal);
}

}  // namespace oculax
