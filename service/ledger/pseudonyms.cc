#include "service/ledger/pseudonyms.h"

#include <openssl/hmac.h>
#include <openssl/rand.h>
#include <unistd.h>
#include <array>
#include <cstdlib>
#include <span>

#include "core/error.h"
#include "core/files.h"
#include "core/text.h"

namespace oculax {
namespace {

constexpr std::size_t kKeyBytes = 32;
constexpr std::size_t kPseudonymBytes = 12;

std::string Hex(std::span<const unsigned char> bytes) {
  std::string hex;
  for (const unsigned char byte : bytes) hex += std::format("{:02x}", byte);
  return hex;
}

// By a link, which fails if another process has made its key meanwhile. Both then use that one.
void MakeKey(const std::filesystem::path& file) {
  std::array<unsigned char, kKeyBytes> key{};
  if (RAND_bytes(key.data(), key.size()) != 1) throw Error(Code::kFailed, "No key can be drawn.");
  const std::string fresh = std::format("{}.{}", file.string(), getpid());
  WriteFile(fresh, Hex(key) + '\n');
  if (link(fresh.c_str(), file.c_str()) != 0 && errno != EEXIST)
    std::filesystem::rename(fresh, file);
  std::filesystem::remove(fresh);
}

}  // namespace

std::filesystem::path DefaultKeyFile() {
  for (const auto& [variable, within] :
       {std::pair("XDG_STATE_HOME", ""), {"HOME", ".local/state"}}) {
    const char* folder = secure_getenv(variable);
    if (folder != nullptr && *folder != '\0')
      return std::filesystem::path(folder) / within / "oculax/hash.key";
  }
  throw Error(Code::kUsage, "There is no home folder for the hash key. Give --hash-key FILE.");
}

Pseudonyms::Pseudonyms(std::filesystem::path key_file) {
  if (key_file.empty()) key_file = DefaultKeyFile();
  if (!exists(key_file)) MakeKey(key_file);
  key_ = Trimmed(ReadFile(key_file, kMiB));
  if (key_.size() < kKeyBytes) {
    throw Error(Code::kUsage, "The hash key in {} is under {} characters, and could be guessed.",
                key_file.string(), kKeyBytes);
  }
}

std::string Pseudonyms::Of(std::string_view role, std::string_view name) const {
  if (key_.empty() || name.empty()) return std::string(name);
  const std::string message = std::format("{} {}", role, name);
  std::array<unsigned char, EVP_MAX_MD_SIZE> digest{};
  if (HMAC(EVP_sha256(), key_.data(), static_cast<int>(key_.size()),
           reinterpret_cast<const unsigned char*>(message.data()), message.size(), digest.data(),
           nullptr) == nullptr) {
    throw Error(Code::kFailed, "A name cannot be hashed.");
  }
  return Hex(std::span(digest).first(kPseudonymBytes));
}

int Pseudonyms::DayOf(Date date, std::string_view patient_id) const {
  const int origin = std::stoi(Sha256(Of("origin", patient_id)).substr(0, 7), nullptr, 16);
  return static_cast<int>(date.time_since_epoch().count()) + origin;
}

}  // namespace oculax
