// Protobuf's own printer goes a letter at a time, and took longer than assessing the child. Its
// parser is the test of this one.

#include <charconv>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/base64.h"
#include "core/machine.h"
#include "server/wire/common.h"

namespace oculax {
namespace {

using google::protobuf::FieldDescriptor;
using google::protobuf::Message;
using google::protobuf::Reflection;

void Append(const Message& message, std::string& json);

void AppendText(const std::string& text, std::string& json) {
  const auto plain = [](char letter) {
    return letter >= ' ' && letter <= '~' && letter != '"' && letter != '\\';
  };
  if (std::ranges::all_of(text, plain)) {
    json.append("\"").append(text).append("\"");
  } else {
    json += nlohmann::json(text).dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
  }
}

void AppendNumber(auto number, std::string& json) {
  if (std::isfinite(number)) {
    std::array<char, 32> digits{};
    json +=
        std::string_view(digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr);
  } else if (std::isnan(number)) {
    json += R"("NaN")";
  } else {
    json += number > 0 ? R"("Infinity")" : R"("-Infinity")";
  }
}

// `index` counts only in a repeated field.
void AppendValue(const Message& message, const FieldDescriptor* field, int index,
                 std::string& json) {
  const Reflection& reflection = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) {
    return field->is_repeated() ? (reflection.*repeated)(message, field, index)
                                : (reflection.*single)(message, field);
  };
  switch (field->cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      AppendNumber(get(&Reflection::GetDouble, &Reflection::GetRepeatedDouble), json);
      break;
    case FieldDescriptor::CPPTYPE_FLOAT:
      AppendNumber(get(&Reflection::GetFloat, &Reflection::GetRepeatedFloat), json);
      break;
    case FieldDescriptor::CPPTYPE_INT32:
      AppendNumber(get(&Reflection::GetInt32, &Reflection::GetRepeatedInt32), json);
      break;
    case FieldDescriptor::CPPTYPE_INT64:  // Only tensors' shapes, which that protocol leaves
                                          // unquoted.
      AppendNumber(get(&Reflection::GetInt64, &Reflection::GetRepeatedInt64), json);
      break;
    case FieldDescriptor::CPPTYPE_UINT32:
      AppendNumber(get(&Reflection::GetUInt32, &Reflection::GetRepeatedUInt32), json);
      break;
    case FieldDescriptor::CPPTYPE_BOOL:
      json += get(&Reflection::GetBool, &Reflection::GetRepeatedBool) ? "true" : "false";
      break;
    case FieldDescriptor::CPPTYPE_ENUM: {
      const int number = get(&Reflection::GetEnumValue, &Reflection::GetRepeatedEnumValue);
      const auto* named = field->enum_type()->FindValueByNumber(number);
      if (named != nullptr) json.append("\"").append(named->name()).append("\"");
      if (named == nullptr) AppendNumber(number, json);
      break;
    }
    case FieldDescriptor::CPPTYPE_STRING: {
      std::string unused;
      const std::string& text =
          field->is_repeated()
              ? reflection.GetRepeatedStringReference(message, field, index, &unused)
              : reflection.GetStringReference(message, field, &unused);
      field->type() == FieldDescriptor::TYPE_BYTES ? AppendText(Base64(text), json)
                                                   : AppendText(text, json);
      break;
    }
    default:
      if (field->message_type() == nullptr || field->is_map())
        throw Error(Code::kFailed, "The field {} has a type that no reply had.", field->name());
      Append(field->is_repeated() ? reflection.GetRepeatedMessage(message, field, index)
                                  : reflection.GetMessage(message, field),
             json);
  }
}

// A long batch's items go side by side.
void AppendList(const Message& message, const FieldDescriptor* field, int count,
                std::string& json) {
  constexpr int kItemsInAPart = 250;
  const auto append_part = [&](int part, std::string& text) {
    for (int i = part * kItemsInAPart; i < std::min(count, (part + 1) * kItemsInAPart); ++i) {
      text += i == 0 ? '[' : ',';
      AppendValue(message, field, i, text);
    }
  };
  const int parts = (count + kItemsInAPart - 1) / kItemsInAPart;
  if (parts == 1 || field->message_type() == nullptr) {
    for (int part = 0; part < parts; ++part) append_part(part, json);
  } else {
    std::vector<std::string> texts(parts);
    ParallelFor(parts, [&](std::size_t part) { append_part(static_cast<int>(part), texts[part]); });
    json.reserve(std::transform_reduce(texts.begin(), texts.end(), json.size() + 3, std::plus{},
                                       [](const std::string& text) { return text.size(); }));
    for (std::string& text : texts) json += std::exchange(text, {});
  }
  json += ']';
}

void Append(const Message& message, std::string& json) {
  const Reflection& reflection = *message.GetReflection();
  const google::protobuf::Descriptor& type = *message.GetDescriptor();
  json += '{';
  for (int i = 0; i < type.field_count(); ++i) {
    const FieldDescriptor* field = type.field(i);
    if (field->is_repeated() ? reflection.FieldSize(message, field) == 0
                             : !reflection.HasField(message, field))
      continue;
    json.append(json.back() == '{' ? "\"" : ",\"").append(field->name()).append("\":");
    if (field->is_repeated()) {
      AppendList(message, field, reflection.FieldSize(message, field), json);
    } else {
      AppendValue(message, field, 0, json);
    }
  }
  json += '}';
}

}  // namespace

std::string JsonLine(const Message& message) {
  std::string json;
  Append(message, json);
  json += '\n';
  return json;
}

}  // namespace oculax
