#include "server/dicom/intake.h"

#include <algorithm>

#include "core/log.h"
#include "core/text.h"
#include "preprocessing/decode/header.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"
#include "results/dicom/results.h"
#include "server/dicom/messages.h"
#include "server/dicom/request_id.h"
#include "service/ledger/measurements.h"

namespace oculax::dicom {
namespace {

// Why a photo-class object is of no interest, or nothing. Throws for a photo that cannot be used.
std::optional<std::string_view> ReasonToSkip(std::string_view file) {
  PhotoHeader header;
  try {
    header = ReadPhotoHeader(file);
  } catch (const Error& error) {
    const Code code = error.code();
    if (code == Code::kNotFundus || code == Code::kNotColour)
      return IsOwnResult(File(file).tags()) ? "OWN_RESULT" : CodeName(code);
    if (code == Code::kTooSmall) return CodeName(code);  // A thumbnail.
    throw;
  }
  RequireDicomSource(header.dicom.get());
  return std::nullopt;
}

}  // namespace

// One caller's association.
class Intake::Session {
 public:
  explicit Session(Intake& intake)
      : intake_(&intake),
        association_(intake.tls_, std::chrono::seconds(intake.settings_->timeout_seconds),
                     intake.shutdown_.stopping) {}
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() {
    if (counted_) --intake_->associations_;
  }

  void Run(Descriptor socket) {
    peer_ = PeerOf(socket);
    try {
      association_.Receive(std::move(socket));
      if (!Negotiate()) return;
      ServeStorage(association_, caller_, intake_->shutdown_.draining,
                   std::bind_front(&Session::Keep, this));
    } catch (...) {
      // A port check says nothing, and is no news.
      LogFields(caller_.empty() && !intake_->tls_ ? LogLevel::kDebug : LogLevel::kWarning,
                "DICOM association lost.", {{"peer", peer_}, {"cause", CurrentError().what()}});
      if (caller_.empty() && intake_->tls_) Audit("Dicom.Associate", "", Code::kUnauthenticated);
    }
  }

 private:
  bool Negotiate() {
    const DicomSettings& settings = *intake_->settings_;
    const DUL_ASSOCIATESERVICEPARAMETERS& request = association_.get()->params->DULparams;
    caller_ = Trimmed(request.callingAPTitle);
    if (std::string_view(request.applicationContextName) != UID_StandardApplicationContext)
      return Reject(ASC_REASON_SU_APPCONTEXTNAMENOTSUPPORTED, "it is not a DICOM request");
    if (std::ranges::count(settings.allowed_callers, caller_) == 0)
      return Reject(ASC_REASON_SU_CALLINGAETITLENOTRECOGNIZED, "the caller is not allowed");
    if (Trimmed(request.calledAPTitle) != settings.ae_title)
      return Reject(ASC_REASON_SU_CALLEDAETITLENOTRECOGNIZED, "it called another AE title");
    counted_ = true;
    if (++intake_->associations_ > settings.max_associations)
      return Reject(ASC_REASON_SP_PRES_LOCALLIMITEXCEEDED, "too many are open");
    AcceptStorage(association_);
    return true;
  }

  bool Reject(T_ASC_RejectParametersReason reason, std::string_view cause) {
    LogFields(LogLevel::kWarning, "DICOM association rejected.",
              {{"caller", QuotedAscii(caller_)}, {"peer", peer_}, {"cause", cause}});
    const bool busy = reason == ASC_REASON_SP_PRES_LOCALLIMITEXCEEDED;
    Audit("Dicom.Associate", "", busy ? Code::kOverloaded : Code::kUnauthenticated);
    const T_ASC_RejectParameters rejection{
        .result = busy ? ASC_RESULT_REJECTEDTRANSIENT : ASC_RESULT_REJECTEDPERMANENT,
        .source = busy ? ASC_SOURCE_SERVICEPROVIDER_PRESENTATION_RELATED : ASC_SOURCE_SERVICEUSER,
        .reason = reason};
    association_.Check(ASC_rejectAssociation(association_.get(), &rejection));
    return false;
  }

  StoreVerdict Keep(const T_DIMSE_C_StoreRQ& request, const std::string& file) {
    const std::string id = RequestId(request.AffectedSOPInstanceUID);
    try {
      if (intake_->ledger_ != nullptr && IsLengthClass(request.AffectedSOPClassUID)) {
        Record(file, id);
      } else {
        SpoolOrSkip(file, request.AffectedSOPClassUID, id);
      }
      return {};
    } catch (...) {
      const Error error = CurrentError();
      const bool its_fault = IsRefusal(error.code());
      ++intake_->counters_->refused;
      Audit("Dicom.Store", id, error.code());
      LogObject(LogLevel::kWarning, "DICOM object refused.", id,
                its_fault ? CodeName(error.code()) : error.what());
      if (its_fault) return {STATUS_STORE_Error_CannotUnderstand, error.what()};
      return {STATUS_STORE_Refused_OutOfResources,
              "The object cannot be kept now. Send it again later."};
    }
  }

  // One without a length is acknowledged too, or a PACS would stall on each failed measurement.
  void Record(std::string_view file, const std::string& id) {
    const std::optional<Code> unusable = RecordMeasurement(*intake_->ledger_, file);
    if (unusable) ++intake_->counters_->skipped;
    LogObject(LogLevel::kInfo, unusable ? "DICOM object skipped." : "DICOM biometry recorded.", id,
              unusable ? CodeName(*unusable) : "OK");
  }

  void SpoolOrSkip(std::string_view file, std::string_view sop_class, const std::string& id) {
    const std::optional<std::string_view> reason =
        IsPhotoClass(sop_class) ? ReasonToSkip(file) : "OTHER_CLASS";
    if (reason) {
      ++intake_->counters_->skipped;
      Audit("Dicom.Store", id, CodeNamed(*reason).value_or(Code::kNotFundus));
      LogObject(LogLevel::kInfo, "DICOM object skipped.", id, *reason);
      return;
    }
    intake_->spool_->Add(SpoolKey(id, file), file);
    LogFields(LogLevel::kInfo, "DICOM photo spooled.", {{"request_id", id}, {"caller", caller_}});
  }

  // Of a caller or an object that goes no further. The service audits the rest.
  void Audit(std::string_view method, const std::string& id, Code outcome) const {
    const Error error(outcome, "Turned away.");
    intake_->monitor_->Record(
        {.transport = "dicom", .caller = caller_.empty() ? peer_ : caller_, .request_id = id},
        {.method = method}, &error);
  }

  void LogObject(LogLevel level, std::string_view message, std::string_view id,
                 std::string_view reason) const {
    LogFields(level, message, {{"request_id", id}, {"caller", caller_}, {"reason", reason}});
  }

  Intake* intake_;
  Association association_;
  std::string peer_;
  std::string caller_;
  bool counted_ = false;
};

Intake::Intake(const DicomSettings& settings, Spool& spool, Ledger* ledger, DicomCounters& counters,
               Monitor& monitor, Shutdown shutdown)
    : settings_(&settings),
      spool_(&spool),
      ledger_(ledger),
      counters_(&counters),
      monitor_(&monitor),
      shutdown_(std::move(shutdown)),
      tls_(settings.tls.certificate.empty() ? nullptr : ServerTls(settings.tls)) {}

void Intake::Serve(const Listener& listener) {
  while (Descriptor socket = listener.Accept(shutdown_.draining))
    Session(*this).Run(std::move(socket));
}

}  // namespace oculax::dicom
