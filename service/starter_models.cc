#include "service/starter_models.h"

namespace oculax {

std::filesystem::path StarterModelPath(std::string_view file_name) {
  return std::filesystem::canonical("/proc/self/exe").parent_path().parent_path() / "share/oculax" /
         file_name;
}

}  // namespace oculax
