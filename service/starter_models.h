#pragma once

#include <filesystem>
#include <string_view>

namespace oculax {

// `given`, or if that is empty the named file that ships with oculax, in share/oculax beside the
// program's bin folder.
std::filesystem::path ModelOrStarter(const std::filesystem::path& given,
                                     std::string_view starter_name);

}  // namespace oculax
