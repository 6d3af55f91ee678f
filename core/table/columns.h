#pragma once

// The columns that several commands read, with their usual other headings.

#include <string>
#include <vector>

#include "core/table/table.h"

namespace oculax {

Column PatientColumn(Column::Need need);
Column AgeColumn(Column::Need need);
Column SexColumn(Column::Need need);
Column EyeColumn(Column::Need need);
Column ImageColumn(Column::Need need);
Column DateColumn(Column::Need need);
Column AxialLengthColumn(Column::Need need);
Column BirthDateColumn();
Column LengthSourceColumn();
// For EyeMeasureColumn.
std::vector<std::string> LengthHeadings();

// The optional column names[0] + suffix, where the suffix is "", "_od" or "_os". It also answers
// to the other names, with the eye spelt either way on either side, and with or without `unit`.
Column EyeMeasureColumn(const std::vector<std::string>& names, const std::string& suffix,
                        const std::string& unit);

std::vector<Column> Joined(const std::vector<std::vector<Column>>& lists);

}  // namespace oculax
