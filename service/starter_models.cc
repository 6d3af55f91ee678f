#include "service/starter_models.h"

namespace oculax {

std::filesystem::path ModelOrStarter(const std::filesystem::path& given,
                                     std::string_view starter_name) {
  if (!given.empty()) return given;
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "share/oculax" /
         starter_name;
}

}  // namespace oculax
