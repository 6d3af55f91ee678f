#pragma once

// The fundus use cases. Every transport, and any program that embeds oculax, comes through here,
// and so gets the same crop, checks and limits.
//
//   FundusService service(LoadFundusModel(ModelFile::Open(path), {}), {});
//   service.Estimate({.photo = bytes, .patient = {.age_years = 54, .sex = Sex::kFemale}}, {},
//                    [](Outcome<FundusAnswer> outcome) { ... });

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "models/attribution/heat.h"
#include "preprocessing/dicom/subject.h"
#include "service/fundus/model_runner.h"
#include "service/runtime/admission.h"

namespace oculax {

constexpr Range kPlausibleLengthMm{.low = 18, .high = 38};
constexpr double kAgeMarginYears = 5;

struct HeatmapRequest {
  Baseline baseline = Baseline::kBlack;
  IntegrationRule rule = IntegrationRule::kGaussLegendre;
  std::optional<int> steps;
  bool full_size_overlay = false;  // Even if the reply then passes gRPC's default limit of 4 MiB.
  bool overlay_png = true;         // False for a caller who wants only a preview or DICOM.
  bool optional = false;           // A model without gradients then answers without it.
};

struct DicomResultsRequest {
  bool research = false;  // Lets the numbers of a model that is not validated into them.
};

struct FundusRequest {
  // Then a photo that contradicts its label is refused, since no warning would follow the number.
  bool IsForRecords() const { return dicom_results || other_record; }

  std::string_view photo;  // Must stay alive until the answer comes.
  Patient patient;         // A DICOM photo's tags fill the gaps in this and in the eye.
  std::optional<Eye> eye;
  bool allow_extrapolation = false;
  std::optional<double> measured_length_mm;  // To compare with; never an input of the model.
  std::optional<HeatmapRequest> heatmap;
  std::optional<DicomResultsRequest> dicom_results;
  bool preview = false;                             // Pictures of what the model saw.
  bool wait_for_room = false;                       // For a stream, which heeds WantsMore().
  std::optional<DicomResultsRequest> other_record;  // The same checks, for the caller's own record.
};

struct Heatmap {
  Attribution attribution;
  std::string overlay_png;
  std::string crop_overlay_png;
  std::optional<RegionShares> regions;
};

// A biometer's length against the photo's interval.
enum class Discordance : std::uint8_t {
  kAgrees,
  kMeasuredLonger,
  kMeasuredShorter,
  kNeedsValidatedModel
};

// DICOM files in the photo's study. Each is empty unless it was asked for.
struct DicomResults {
  std::string report;
  std::string heatmap;
};

struct FundusAnswer {
  Subject subject;  // As used.
  LengthEstimate estimate;
  std::optional<Discordance> discordance;
  Box crop;
  std::optional<Anatomy> anatomy;
  std::string crop_jpeg;
  Device device = Device::kCpu;
  std::vector<std::string> warnings;
  std::optional<Heatmap> heatmap;
  DicomResults dicom;
};

struct QueueLimits {
  std::size_t max_requests = 256;
  std::size_t max_heatmaps = 16;
  std::size_t max_bytes = 2048 * kMiB;  // Photos as sent plus as decoded.
  bool warm_up = true;                  // A command that answers once gains nothing by it.
};

// Thread-safe, and warm once constructed. The destructor waits for the requests in progress.
class FundusService {
 public:
  FundusService(FundusModel model, const QueueLimits& limits,
                std::shared_ptr<Monitor> monitor = std::make_shared<Monitor>());
  FundusService(const FundusService&) = delete;
  FundusService& operator=(const FundusService&) = delete;
  ~FundusService();

  // Returns at once; the work runs on the service's threads.
  void Estimate(const FundusRequest& request, const Call& call, Done<FundusAnswer> done);

  // Refuses unless this model's numbers may enter a patient's record.
  void RequireFitForRecords(const DicomResultsRequest& request) const;

  // A DICOM report of why Estimate refused `photo`, or nothing if that is no colour fundus photo.
  // It may decode the photo, on the calling thread.
  std::optional<std::string> ReportRefusal(std::string_view photo, const Error& refusal) const;

  // Whether a stream with `in_progress` unanswered photos should send another now.
  bool WantsMore(std::size_t in_progress) const;

  std::size_t InProgress() const { return requests_.InProgress(); }
  // Whether a CUDA fault has moved it to the CPU since it was loaded.
  bool HasFallenBack() const { return engine().device != first_device_; }

  const Card& card() const { return model_.card; }
  ModelIdentity identity() const {
    return {.name = card().name,
            .sha256 = model_.sha256,
            .evidence = card().evidence,
            .validated = card().IsValidated()};
  }
  Engine::Traits engine() const { return model_.engine->traits(); }

 private:
  struct Job;
  using JobPtr = std::shared_ptr<Job>;

  void CheckRequest(Job& job) const;
  void Prepare(const JobPtr& job);
  void OnEstimate(const JobPtr& job, const LengthEstimate& estimate);
  void Render(const JobPtr& job, const Attribution* attribution) const;

  FundusModel model_;
  Device first_device_ = engine().device;
  std::shared_ptr<Monitor> monitor_;
  Admission requests_;
  Admission heatmaps_;
  ModelRunner runner_;
  WorkerPool photo_workers_;
};

}  // namespace oculax
