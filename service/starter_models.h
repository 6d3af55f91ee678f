#pragma once

#include <filesystem>
#include <string_view>

namespace oculax {

// A model that ships with oculax, in share/oculax beside the program's bin folder.
std::filesystem::path StarterModelPath(std::string_view file_name);

constexpr std::string_view kStarterFundus = "starter-fundus.pt";

}  // namespace oculax
