#include "server/dicom/messages.h"

#include <algorithm>
#include <span>

#include "preprocessing/dicom/file.h"
#include "preprocessing/dicom/kind.h"
#include "preprocessing/dicom/toolkit.h"
#include "preprocessing/photo.h"

namespace oculax::dicom {
namespace {

constexpr std::size_t kLongestErrorComment = 64;
// Objects that are only read to be dropped, such as OCT volumes, can be far larger than a photo.
constexpr std::size_t kMaxObjectBytes = 8192 * kMiB;

// A PACS that forwards everything stalls on what is turned down, so every storage class is taken,
// private ones included.
bool IsServed(const char* sop_class) {
  const std::string_view uid = sop_class;
  return uid == UID_VerificationSOPClass || dcmIsaStorageSOPClassUID(sop_class, ESSC_All) ||
         !uid.starts_with("1.2.840.10008.");
}

}  // namespace

bool IsRead(std::string_view sop_class) {
  return IsPhotoClass(sop_class) || IsLengthClass(sop_class) || IsReportClass(sop_class);
}

void AcceptStorage(Association& association) {
  T_ASC_Parameters* parameters = association.get()->params;
  for (int i = 0; i < ASC_countPresentationContexts(parameters); ++i) {
    T_ASC_PresentationContext context{};
    association.Check(ASC_getPresentationContext(parameters, i, &context));
    const auto proposed =
        std::span(context.proposedTransferSyntaxes).first(context.transferSyntaxCount);
    const auto chosen = std::ranges::find_if(proposed, [&](const char* syntax) {
      return !IsRead(context.abstractSyntax) || IsReadableSyntax(syntax);
    });
    const bool served = IsServed(context.abstractSyntax);
    association.Check(
        served && chosen != proposed.end()
            ? ASC_acceptPresentationContext(parameters, context.presentationContextID, *chosen)
            : ASC_refusePresentationContext(
                  parameters, context.presentationContextID,
                  served ? ASC_P_TRANSFERSYNTAXESNOTSUPPORTED : ASC_P_ABSTRACTSYNTAXNOTSUPPORTED));
  }
  association.Check(ASC_acknowledgeAssociation(association.get()));
}

std::optional<Command> NextCommand(Association& association, const std::stop_token& interruption) {
  association.channel().Allow(association.timeout(), kMaxCommandBytes);
  if (interruption.stop_possible() && !association.channel().AwaitData(interruption))
    return std::nullopt;
  Command command;
  DcmDataset* detail = nullptr;
  const OFCondition received = DIMSE_receiveCommand(association.get(), DIMSE_BLOCKING, 0,
                                                    &command.context, &command.message, &detail);
  delete detail;  // Its comment may quote the patient.
  if (received == DUL_PEERREQUESTEDRELEASE) {
    association.Check(ASC_acknowledgeRelease(association.get()));
    return std::nullopt;
  }
  association.Check(received);
  return command;
}

std::string ReceiveData(Association& association, const Command& command, std::string_view sender) {
  T_ASC_PresentationContext accepted{};
  association.Check(
      ASC_findAcceptedPresentationContext(association.get()->params, command.context, &accepted));
  const bool stores = command.message.CommandField == DIMSE_C_STORE_RQ;
  const T_DIMSE_C_StoreRQ& request = command.message.msg.CStoreRQ;
  std::string file = FileHeading({.sop_class = stores ? request.AffectedSOPClassUID : "",
                                  .sop_instance = stores ? request.AffectedSOPInstanceUID : "",
                                  .transfer_syntax = accepted.acceptedTransferSyntax,
                                  .sender = sender});
  StringSink sink(file, !stores || IsRead(request.AffectedSOPClassUID) ? kMaxPhotoBytes : 0);
  association.channel().Allow(kTimeoutsPerTransfer * association.timeout(), kMaxObjectBytes);
  T_ASC_PresentationContextID context = 0;
  association.Check(DIMSE_receiveDataSetInFile(association.get(), DIMSE_BLOCKING, 0, &context,
                                               &sink.stream(), nullptr, nullptr));
  if (context != command.context)
    throw Error(Code::kUnavailable, "The data came in another context than its command.");
  return file;
}

void AnswerStore(Association& association, const Command& command, std::string_view sender,
                 const Store& store) {
  const T_DIMSE_C_StoreRQ& request = command.message.msg.CStoreRQ;
  const StoreVerdict verdict = store(request, ReceiveData(association, command, sender));
  T_DIMSE_C_StoreRSP response{.DataSetType = DIMSE_DATASET_NULL, .DimseStatus = verdict.status};
  DcmDataset detail;
  if (!verdict.comment.empty())
    Put(detail, DCM_ErrorComment, verdict.comment.substr(0, kLongestErrorComment));
  association.channel().Allow(association.timeout(), 0);
  association.Check(DIMSE_sendStoreResponse(association.get(), command.context, &request, &response,
                                            detail.isEmpty() ? nullptr : &detail));
}

void ServeStorage(Association& association, std::string_view sender,
                  const std::stop_token& interruption, const Store& store) {
  while (const std::optional<Command> command = NextCommand(association, interruption)) {
    if (command->message.CommandField == DIMSE_C_STORE_RQ) {
      AnswerStore(association, *command, sender, store);
    } else if (command->message.CommandField == DIMSE_C_ECHO_RQ) {
      association.Check(DIMSE_sendEchoResponse(association.get(), command->context,
                                               &command->message.msg.CEchoRQ, STATUS_Success,
                                               nullptr));
    } else {
      throw Error(Code::kUnavailable, "The command is neither C-ECHO nor C-STORE.");
    }
  }
}

}  // namespace oculax::dicom
