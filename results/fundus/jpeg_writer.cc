#include "results/fundus/jpeg_writer.h"

#include <turbojpeg.h>
#include <memory>

#include "core/error.h"

namespace oculax {
namespace {

constexpr int kQuality = 95;

}  // namespace

std::string ToJpeg(const Picture& picture) {
  const std::unique_ptr<void, decltype(&tj3Destroy)> writer(tj3Init(TJINIT_COMPRESS), tj3Destroy);
  tj3Set(writer.get(), TJPARAM_QUALITY, kQuality);
  tj3Set(writer.get(), TJPARAM_SUBSAMP, TJSAMP_444);
  tj3Set(writer.get(), TJPARAM_NOREALLOC, 1);
  std::size_t size = tj3JPEGBufSize(picture.width, picture.height, TJSAMP_444);
  const auto room = std::make_unique_for_overwrite<unsigned char[]>(size);
  unsigned char* bytes = room.get();
  if (tj3Compress8(writer.get(), picture.rgb.data(), picture.width, 0, picture.height, TJPF_RGB,
                   &bytes, &size) != 0) {
    throw Error(Code::kFailed, "A JPEG cannot be written: {}.", tj3GetErrorStr(writer.get()));
  }
  return {reinterpret_cast<const char*>(bytes), size};
}

}  // namespace oculax
