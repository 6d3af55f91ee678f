#pragma once

#include "results/html/html.h"

namespace oculax {

// In aligned columns, on standard output.
void PrintTable(const TextTable& table);

}  // namespace oculax
