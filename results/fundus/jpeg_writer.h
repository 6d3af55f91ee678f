#pragma once

#include <string>

#include "preprocessing/photo.h"

namespace oculax {

std::string ToJpeg(const Picture& picture);

// What a cohort keeps of a photo: FieldAlone(), as a JPEG without metadata.
inline std::string CohortCopy(const PhotoFile& file, const Screen* screen) {
  return ToJpeg(FieldAlone(file, screen));
}

}  // namespace oculax
