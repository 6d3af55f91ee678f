#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmdata/dcfilefo.h>
#include <dcmtk/dcmdata/dcistrmb.h>
#include <dcmtk/ofstd/ofstd.h>
#include "core/text.h"
#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/toolkit.h"
#include "server/dicom/messages.h"
#include "server/dicom/pacs/answers.h"
#include "server/dicom/pacs/move_receiver.h"

namespace oculax::dicom {
namespace {

T_DIMSE_Message Blank(T_DIMSE_Command command) {
  // NOLINTNEXTLINE(bugprone-invalid-enum-default-initialization): Address() sets that enum.
  return {.CommandField = command};
}

constexpr const char* kFind = UID_FINDStudyRootQueryRetrieveInformationModel;
constexpr const char* kGet = UID_GETStudyRootQueryRetrieveInformationModel;
constexpr const char* kMove = UID_MOVEStudyRootQueryRetrieveInformationModel;

Peer ParsePeer(std::string_view flag, std::string_view text) {
  const std::size_t at = text.rfind('@');
  if (at == std::string_view::npos)
    throw Error(Code::kUsage, "{} needs AE@HOST:PORT or an http(s) URL, but has {}.", flag,
                Quoted(text));
  RequireAeTitle(flag, text.substr(0, at));
  return {.ae_title = std::string(text.substr(0, at)),
          .address = ParseAddress(std::string(text.substr(at + 1)))};
}

// A context takes one syntax, so each has its own, and the PACS need not transcode.
std::vector<Proposal> ProposalsForGet() {
  std::vector<Proposal> proposals{{kFind}, {kGet}};
  for (const char* photo :
       {UID_OphthalmicPhotography8BitImageStorage, UID_OphthalmicPhotography16BitImageStorage,
        UID_VLPhotographicImageStorage, UID_SecondaryCaptureImageStorage,
        UID_MultiframeTrueColorSecondaryCaptureImageStorage}) {
    for (const char* syntax : ReadableSyntaxes()) proposals.push_back({photo, {syntax}, true});
  }
  // All but the first two are dropped. They share series with what is wanted, and would count as
  // failures.
  for (const char* other : {UID_OphthalmicAxialMeasurementsStorage, UID_ComprehensiveSRStorage,
                            UID_KeratometryMeasurementsStorage,
                            UID_IntraocularLensCalculationsStorage, UID_EncapsulatedPDFStorage,
                            UID_RawDataStorage, UID_BasicTextSRStorage, UID_EnhancedSRStorage}) {
    for (const char* syntax :
         {UID_LittleEndianExplicitTransferSyntax, UID_LittleEndianImplicitTransferSyntax})
      proposals.push_back({other, {syntax}, true});
  }
  return proposals;
}

template <std::size_t Size>
void Copy(char (&field)[Size], std::string_view text) {
  OFStandard::strlcpy(field, std::string(text).c_str(), Size);
}

void PutPlace(DcmDataset& keys, const Place& place, int level) {
  Put(keys, DCM_QueryRetrieveLevel, std::array{"STUDY", "SERIES", "IMAGE"}.at(level));
  if (place.depth() > 0) Put(keys, DCM_StudyInstanceUID, place.study);
  if (place.depth() > 1) Put(keys, DCM_SeriesInstanceUID, place.series);
  if (place.depth() > 2) Put(keys, DCM_SOPInstanceUID, place.instance);
}

struct Shared {
  PacsSettings settings;
  std::stop_token stop;
  Peer peer;
  TlsContext tls;
  std::unique_ptr<MoveReceiver> receiver;
};

// An association that is opened on first use, and dropped by any failure amid an exchange.
class Line {
 public:
  Line(const Shared& shared, std::vector<Proposal> proposals)
      : shared_(&shared), proposals_(std::move(proposals)) {}
  Line(const Line&) = delete;
  Line& operator=(const Line&) = delete;
  ~Line() {
    if (!open_) return;
    open_->channel().Allow(open_->timeout(), kMaxCommandBytes);
    ASC_releaseAssociation(open_->get());
  }

  Association& Open() {
    if (open_) return *open_;
    const PacsSettings& settings = shared_->settings;
    auto fresh = std::make_unique<Association>(
        shared_->tls, std::chrono::seconds(settings.timeout_seconds), shared_->stop);
    fresh->Request(settings.own_title, shared_->peer, proposals_);
    return *(open_ = std::move(fresh));
  }

  // Sends the request, and passes on each command that comes back until `reply` returns false.
  void Exchange(const char* sop_class, T_DIMSE_Message request, DcmDataset& data,
                const std::function<bool(Association&, const Command&)>& reply) {
    const T_ASC_PresentationContextID context =
        ASC_findAcceptedPresentationContextID(Open().get(), sop_class);
    if (context == 0) {
      throw Error(Code::kUnsupportedFormat, "The PACS does not accept {}.{}",
                  dcmFindNameOfUID(sop_class, "this class"),
                  sop_class == std::string_view(kGet) ? " Try --move-to." : "");
    }
    std::unique_ptr<Association> busy = std::move(open_);
    busy->channel().Allow(kTimeoutsPerTransfer * busy->timeout(), 0);
    busy->Check(DIMSE_sendMessageUsingMemoryData(busy->get(), context, &request, nullptr, &data,
                                                 nullptr, nullptr));
    for (bool more = true; more;) {
      const std::optional<Command> command = NextCommand(*busy);
      if (!command) throw Error(Code::kUnavailable, "The PACS ended the association.");
      more = reply(*busy, *command);
    }
    open_ = std::move(busy);
  }

  void Drop() { open_.reset(); }

  // The fields that every request has.
  template <typename Request>
  void Address(Request& request, std::string_view sop_class) {
    request.MessageID = Open().get()->nextMsgID++;
    Copy(request.AffectedSOPClassUID, sop_class);
    request.Priority = DIMSE_PRIORITY_MEDIUM;
    request.DataSetType = DIMSE_DATASET_PRESENT;
  }

 private:
  const Shared* shared_;
  std::vector<Proposal> proposals_;
  std::unique_ptr<Association> open_;
};

void RequireReply(const Command& command, T_DIMSE_Command expected) {
  if (command.message.CommandField != expected)
    throw Error(Code::kUnavailable, "The PACS answered with another kind of message.");
}

// Whether a C-GET's or C-MOVE's response is the last. Any list of failures is read and dropped.
template <typename Response>
bool IsFinal(Association& association, const Command& command, const Response& response,
             Uint16& status) {
  if (response.DataSetType != DIMSE_DATASET_NULL) ReceiveData(association, command, "");
  status = response.DimseStatus;
  return !DICOM_PENDING_STATUS(status);
}

class DimseLink final : public Link {
 public:
  explicit DimseLink(const Shared& shared)
      : shared_(&shared),
        reading_(shared,
                 shared.receiver ? std::vector<Proposal>{{kFind}, {kMove}} : ProposalsForGet()),
        writing_(shared, {{UID_ComprehensiveSRStorage}, {UID_SecondaryCaptureImageStorage}}) {}

  Matches Find(const Query& query) override {
    DcmDataset keys;
    for (const DcmTagKey& key : ReturnKeys(query.within.depth())) Put(keys, key, "");
    PutPlace(keys, query.within, query.within.depth());
    if (query.within.depth() == 0) {
      Put(keys, DCM_ModalitiesInStudy, query.modality);
      Put(keys, DCM_StudyDate, DateRange(query));
    }
    T_DIMSE_Message request = Blank(DIMSE_C_FIND_RQ);
    reading_.Address(request.msg.CFindRQ, kFind);
    Matches matches;
    Uint16 status = 0;
    std::size_t answers = 0;
    reading_.Exchange(kFind, request, keys, [&](Association& association, const Command& command) {
      RequireReply(command, DIMSE_C_FIND_RSP);
      status = command.message.msg.CFindRSP.DimseStatus;
      if (command.message.msg.CFindRSP.DataSetType != DIMSE_DATASET_NULL)
        AddMatch(query.within, ReceiveData(association, command, ""), matches);
      return DICOM_PENDING_STATUS(status) && ++answers <= kMostMatches;
    });
    if (DICOM_PENDING_STATUS(status)) reading_.Drop();
    matches.cut = status != STATUS_FIND_Success;
    // Some archives refuse a query with too many matches for lack of resources.
    if (matches.cut && answers == 0 &&
        (status != STATUS_FIND_Refused_OutOfResources || query.from == query.to))
      throw Error(Code::kUnavailable, "The PACS answered a query with status {:04X}.", status);
    return matches;
  }

  bool Retrieve(const Place& place, const TakeObject& take) override {
    DcmDataset keys;
    PutPlace(keys, place, place.depth() - 1);
    Uint16 status = 0;
    if (shared_->receiver) {
      shared_->receiver->Expect(place.study, take, [&] { status = Move(keys); });
    } else {
      status = Get(keys, take);
    }
    return status == STATUS_GET_Success;
  }

  void PrepareToStore() override { writing_.Open(); }

  void Store(std::string_view file) override {
    DcmInputBufferStream stream;
    stream.setBuffer(file.data(), static_cast<offile_off_t>(file.size()));
    stream.setEos();
    DcmFileFormat result;
    result.transferInit();
    if (result.read(stream).bad()) ThrowDamaged("it cannot be read for sending");
    result.transferEnd();
    const File parsed(file);
    const std::string sop_class(parsed.tags().Text(DCM_SOPClassUID));
    T_DIMSE_Message request = Blank(DIMSE_C_STORE_RQ);
    writing_.Address(request.msg.CStoreRQ, sop_class);
    Copy(request.msg.CStoreRQ.AffectedSOPInstanceUID, parsed.tags().Text(DCM_SOPInstanceUID));
    Uint16 status = 0;
    writing_.Exchange(sop_class.c_str(), request, *result.getDataset(),
                      [&](Association&, const Command& command) {
                        RequireReply(command, DIMSE_C_STORE_RSP);
                        status = command.message.msg.CStoreRSP.DimseStatus;
                        return false;
                      });
    RequireStored(status);
  }

 private:
  static void AddMatch(const Place& within, const std::string& answer, Matches& matches) try {
    const File file(answer);
    if (auto match = MatchFrom(
            within, [&](const DcmTagKey& tag) { return std::string(file.tags().Text(tag)); }))
      matches.found.push_back(std::move(*match));
  } catch (const Error&) {
    throw Error(Code::kUnavailable, "The PACS's answer to a query is damaged.");
  }

  Uint16 Get(DcmDataset& keys, const TakeObject& take) {
    T_DIMSE_Message request = Blank(DIMSE_C_GET_RQ);
    reading_.Address(request.msg.CGetRQ, kGet);
    Uint16 status = 0;
    reading_.Exchange(kGet, request, keys, [&](Association& association, const Command& command) {
      if (command.message.CommandField != DIMSE_C_STORE_RQ) {
        RequireReply(command, DIMSE_C_GET_RSP);
        return !IsFinal(association, command, command.message.msg.CGetRSP, status);
      }
      // Acknowledged first, so that the PACS reads its next object while this one is worked on.
      std::string object;
      AnswerStore(association, command, "",
                  [&](const T_DIMSE_C_StoreRQ& stored, const std::string& file) {
                    if (IsRead(stored.AffectedSOPClassUID)) object = file;
                    return StoreVerdict{};
                  });
      if (!object.empty()) take(object);
      return true;
    });
    return status;
  }

  Uint16 Move(DcmDataset& keys) {
    const std::string& title = shared_->settings.own_title;
    T_DIMSE_Message request = Blank(DIMSE_C_MOVE_RQ);
    reading_.Address(request.msg.CMoveRQ, kMove);
    Copy(request.msg.CMoveRQ.MoveDestination, title);
    Uint16 status = 0;
    reading_.Exchange(kMove, request, keys, [&](Association& association, const Command& command) {
      RequireReply(command, DIMSE_C_MOVE_RSP);
      return !IsFinal(association, command, command.message.msg.CMoveRSP, status);
    });
    if (status == STATUS_MOVE_Refused_MoveDestinationUnknown)
      throw Error(
          Code::kFailed,
          "The PACS knows no destination {}. Register it there, with the address of --move-to.",
          title);
    return status;
  }

  const Shared* shared_;
  Line reading_;
  Line writing_;
};

}  // namespace

Pacs OpenDimsePacs(const PacsSettings& settings, const std::stop_token& stop) {
  const auto shared =
      std::make_shared<Shared>(settings, stop, ParsePeer(settings.flag, settings.address));
  if (settings.tls) shared->tls = ClientTls(settings.identity, settings.authority);
  if (!settings.move_to.empty()) shared->receiver = std::make_unique<MoveReceiver>(settings);
  return [shared] { return std::make_unique<DimseLink>(*shared); };
}

}  // namespace oculax::dicom
