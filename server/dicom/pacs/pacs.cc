#include "server/dicom/pacs/pacs.h"

#include <csignal>
#include <ranges>

#include <dcmtk/dcmnet/dimse.h>
#include "core/error.h"
#include "core/text.h"
#include "preprocessing/dicom/origin.h"
#include "preprocessing/dicom/toolkit.h"
#include "server/dicom/pacs/answers.h"

namespace oculax::dicom {

Pacs OpenPacs(const PacsSettings& settings, const std::stop_token& stop) {
  SetUpToolkit();
  std::signal(SIGPIPE, SIG_IGN);  // OpenSSL writes to sockets that the peer may have closed.
  if (settings.IsWeb() && !settings.move_to.empty())
    throw Error(Code::kUsage, "C-MOVE needs AE@HOST:PORT for {}, not a URL.", settings.flag);
  if (!settings.IsWeb() && !settings.authorization.empty())
    throw Error(Code::kUsage, "An authorization file needs a DICOMweb URL for {}.", settings.flag);
  return settings.IsWeb() ? OpenWebPacs(settings, stop) : OpenDimsePacs(settings, stop);
}

std::vector<DcmTagKey> ReturnKeys(int depth) {
  if (depth == 0) {
    return {DCM_StudyInstanceUID, DCM_PatientID, DCM_StudyDate, DCM_ModalitiesInStudy,
            DCM_NumberOfStudyRelatedInstances};
  }
  if (depth == 1) return {DCM_SeriesInstanceUID, DCM_Modality, DCM_NumberOfSeriesRelatedInstances};
  return {DCM_SOPInstanceUID, DCM_SOPClassUID};
}

std::optional<Match> MatchFrom(const Place& within,
                               const std::function<std::string(const DcmTagKey&)>& text) {
  const int depth = within.depth();
  const std::string uid = text(ReturnKeys(depth).front());
  // An empty one, a list or a wildcard would retrieve other patients' objects too.
  if (uid.empty() || uid.size() > 64 || uid.front() == '.' ||
      std::ranges::any_of(uid, [](char c) { return c < ' ' || c > '~'; }) ||
      uid.find_first_of("\\*?") != std::string::npos)
    return std::nullopt;
  Match match{.place = within,
              .patient_id = Spelt(text(DCM_PatientID), text(DCM_SpecificCharacterSet)),
              .date = DicomDate(text(DCM_StudyDate)),
              .sop_class = text(DCM_SOPClassUID)};
  (depth == 0 ? match.place.study : depth == 1 ? match.place.series : match.place.instance) = uid;
  if (depth == 2) return match;
  const std::string modalities = text(depth == 0 ? DCM_ModalitiesInStudy : DCM_Modality);
  for (const auto name : std::views::split(modalities, '\\'))
    match.modalities.emplace_back(Trimmed({name.begin(), name.end()}));
  if (const auto count = ParseNumber(text(ReturnKeys(depth).back())))
    match.instances = static_cast<int>(std::clamp(*count, 0.0, 1e9));
  return match;
}

std::string DateRange(const Query& query) {
  return std::format("{:%Y%m%d}-{:%Y%m%d}", query.from, query.to);
}

// Some archives answer 0111 to an instance that they hold already, as after a lost acknowledgement.
void RequireStored(unsigned status) {
  if (status == STATUS_STORE_Success || DICOM_WARNING_STATUS(status) ||
      status == STATUS_N_DuplicateSOPInstance)
    return;
  const bool out_of_resources = (status & 0xFF00) == STATUS_STORE_Refused_OutOfResources;
  throw Error(out_of_resources ? Code::kOverloaded : Code::kInvalidInput,
              "The PACS answered with status {:04X}.", status);
}

}  // namespace oculax::dicom
