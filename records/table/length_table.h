#pragma once

#include <filesystem>
#include <functional>

#include "core/table/table.h"
#include "records/biometry.h"

namespace oculax {

// Reads a biometer's export: a patient, a date and lengths in each row. Bad rows are reported
// together, unless they are to be skipped. Returns how many were skipped.
std::size_t ReadLengthTable(const std::filesystem::path& path, const TableOptions& options,
                            bool skip_bad_rows, const std::function<void(const Biometry&)>& use);

}  // namespace oculax
