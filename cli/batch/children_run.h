#pragma once

// What `child`, `risk` and `elongation` share, which is all but their view of the assessment.

#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "cli/options/connection.h"
#include "cli/output/tally.h"
#include "oculax/v1/myopia.pb.h"
#include "records/table/children_table.h"

namespace oculax {

struct ChildrenOptions {
  std::vector<std::filesystem::path> inputs;  // A table, or DICOM files and folders.
  TableOptions table_options;
  ChildColumnOptions columns;
  std::filesystem::path out;
  std::filesystem::path report;
  bool overwrite = false;
  std::string command;
  std::string typed;  // The child, if options give it in place of a table.
  bool json = false;
  AssessOptions assess;
  RemoteServer server;
  MyopiaModelFiles models;
};

// The table, which excludes the options `by_hand`, and the options for output and for the models.
// --model stands for `main_model`, unless that is null.
void AddChildrenOptions(CLI::App& command, ChildrenOptions& options,
                        const std::filesystem::path* main_model,
                        const std::vector<CLI::Option*>& by_hand);

// The whole command, on the table or else on `by_hand`: each child's printable page if --report was
// given, then the answers. Ends with their exit code.
void AnswerChildren(ChildrenOptions options, v1::AssessChildRequest::View view,
                    const History& by_hand = {});

}  // namespace oculax
