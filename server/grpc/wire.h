#pragma once

// Conversions that every service shares, between oculax's types and the wire's.

#include <grpcpp/support/status.h>

#include <optional>

#include "core/patient.h"
#include "oculax/v1/common.pb.h"
#include "service/call.h"

namespace oculax {

constexpr const char* kReasonMetadataKey = "oculax-reason";

// The one place where an Error becomes a gRPC status, and its inverse for clients.
grpc::Status ToStatus(const Error& error);
Error FromStatus(const grpc::Status& status);

v1::Refusal ToWire(const Error& error);
v1::Model ToWire(const ModelIdentity& model);
v1::Sex ToWire(std::optional<Sex> sex);
v1::Eye ToWire(std::optional<Eye> eye);

std::optional<Sex> FromWire(v1::Sex sex);
std::optional<Eye> FromWire(v1::Eye eye);

// A proto3 `optional` field.
template <typename T>
std::optional<T> IfSet(bool is_set, T value) {
  return is_set ? std::optional(value) : std::nullopt;
}

// An open enum's value as the oculax enum that lists the same values in the same order.
template <typename Enum>
Enum CheckedEnum(std::string_view field, int value, int highest) {
  if (value < 0 || value > highest)
    throw Error(Code::kInvalidInput, "{} has the unknown value {}.", field, value);
  return static_cast<Enum>(value);
}

}  // namespace oculax
