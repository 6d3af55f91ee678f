#include "core/log.h"

#include <spdlog/logger.h>
#include <spdlog/sinks/stdout_color_sinks.h>

#include <array>

namespace oculax {
namespace {

spdlog::logger& Logger() {
  static spdlog::logger logger("oculax", std::make_shared<spdlog::sinks::stderr_color_sink_mt>());
  return logger;
}

spdlog::level::level_enum ToSpdlog(LogLevel level) {
  constexpr std::array kLevels{spdlog::level::debug, spdlog::level::info, spdlog::level::warn,
                               spdlog::level::off};
  return kLevels.at(static_cast<std::size_t>(level));
}

}  // namespace

void SetLogLevel(LogLevel level) { Logger().set_level(ToSpdlog(level)); }

void Log(LogLevel level, std::string_view message, std::format_args args) {
  if (Logger().should_log(ToSpdlog(level)))
    Logger().log(ToSpdlog(level), std::vformat(message, args));
}

}  // namespace oculax
