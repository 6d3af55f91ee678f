#pragma once

#include <cstdint>
#include <string_view>

namespace oculax {

enum class Device : std::uint8_t { kCpu, kCuda };
enum class DeviceChoice : std::uint8_t { kAuto, kCpu, kCuda };

constexpr std::string_view DeviceName(Device device) {
  return device == Device::kCuda ? "cuda" : "cpu";
}

// Fails, giving the reason, if CUDA was demanded and cannot be used.
Device ChooseDevice(DeviceChoice choice);

}  // namespace oculax
