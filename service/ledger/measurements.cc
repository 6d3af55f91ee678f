#include "service/ledger/measurements.h"

#include "preprocessing/dicom/file.h"
#include "records/dicom/measurements.h"

namespace oculax {

bool IsListedElsewhere(const Origin& origin, std::string_view listed_id) {
  const auto plain = [](std::string id) {
    std::erase_if(id, [](unsigned char byte) { return byte > '~' || byte == '?'; });
    return std::string(Trimmed(id));
  };
  return !listed_id.empty() && plain(std::string(listed_id)) != plain(origin.patient_id);
}

std::optional<Code> RecordMeasurement(Ledger& ledger, std::string_view bytes,
                                      const std::string& study, std::string_view listed_id) try {
  const Biometry biometry = ReadBiometry(dicom::File(bytes));
  if (IsListedElsewhere(biometry.origin, listed_id))
    throw Error(Code::kInvalidInput, "The PACS lists it under another patient.");
  ledger.Add(biometry, study);
  return std::nullopt;
} catch (const Error& error) {
  if (!IsRefusal(error.code())) throw;
  ledger.AddUnusable(bytes, study);
  return error.code();
}

}  // namespace oculax
