#pragma once

// The DIMSE messages that the node and the PACS's client both receive.

#include <dcmtk/config/osconfig.h>
#include <dcmtk/dcmnet/dimse.h>
#include "server/dicom/association.h"

namespace oculax::dicom {

struct Command {
  T_ASC_PresentationContextID context = 0;
  T_DIMSE_Message message;  // DCMTK clears and fills it.
};

// Whether oculax ever reads objects of this class.
bool IsRead(std::string_view sop_class);

// Takes Verification and every storage class, each in the caller's first choice that will do.
void AcceptStorage(Association& association);

// Nothing if the peer releases the association, or if `interruption` comes first.
std::optional<Command> NextCommand(Association& association,
                                   const std::stop_token& interruption = {});

// The data set that follows a command, as a file. Of a class that oculax never reads, only the
// heading is kept.
std::string ReceiveData(Association& association, const Command& command, std::string_view sender);

// Answers echoes, and passes each C-STORE's object to `store`, until the caller is done.
struct StoreVerdict {
  Uint16 status = STATUS_STORE_Success;
  std::string comment;
};
using Store =
    std::function<StoreVerdict(const T_DIMSE_C_StoreRQ& request, const std::string& file)>;
void AnswerStore(Association& association, const Command& command, std::string_view sender,
                 const Store& store);
void ServeStorage(Association& association, std::string_view sender,
                  const std::stop_token& interruption, const Store& store);

}  // namespace oculax::dicom
