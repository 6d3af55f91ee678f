#pragma once

// Logging through spdlog, to standard error. Never pass patient data, or the message of an Error
// that a request caused.

#include <cstdint>
#include <format>
#include <string_view>

namespace oculax {

enum class LogLevel : std::uint8_t { kDebug, kInfo, kWarning, kOff };

void SetLogLevel(LogLevel level);
void Log(LogLevel level, std::string_view message, std::format_args args);

template <typename... Args>
void LogDebug(std::format_string<const Args&...> message, const Args&... args) {
  Log(LogLevel::kDebug, message.get(), std::make_format_args(args...));
}
template <typename... Args>
void LogInfo(std::format_string<const Args&...> message, const Args&... args) {
  Log(LogLevel::kInfo, message.get(), std::make_format_args(args...));
}
template <typename... Args>
void LogWarning(std::format_string<const Args&...> message, const Args&... args) {
  Log(LogLevel::kWarning, message.get(), std::make_format_args(args...));
}

}  // namespace oculax
