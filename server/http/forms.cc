#include "server/http/forms.h"

#include <absl/strings/escaping.h>

#include <nlohmann/json.hpp>

#include "core/base64.h"
#include "core/text.h"
#include "preprocessing/decode/header.h"
#include "server/http/abridged_json.h"
#include "server/wire/common.h"

namespace oculax {
namespace {

using google::protobuf::FieldDescriptor;

// The JSON of a field's typed value. Protobuf's parser checks the rest.
nlohmann::json ValueOf(const FieldDescriptor& field, std::string_view text) {
  const auto or_refuse = [&](auto value, const char* expected) {
    if (!value)
      throw Error(Code::kInvalidInput, "{} must be {}, but is {}.", field.name(), expected,
                  Quoted(text));
    return value;
  };
  if (field.name() == "sex" && !text.starts_with("SEX_"))
    return static_cast<int>(ToWire(or_refuse(ParseSex(text), "F or M")));
  if (field.name() == "eye" && !text.starts_with("EYE_"))
    return static_cast<int>(ToWire(or_refuse(ParseEye(text), "OD or OS")));
  if (field.type() == FieldDescriptor::TYPE_DOUBLE)
    return *or_refuse(ParseNumber(text), "a number");
  if (field.type() == FieldDescriptor::TYPE_BOOL && IsOneOf(text, {"true", "false"}))
    return text == "true";
  return text;
}

// False unless the body's one long string is its photo, in standard base64.
bool ParseAroundPhoto(std::string_view body, google::protobuf::Message& message) {
  static constexpr const char* kMark = "the long string";
  const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName("photo");
  if (field == nullptr) return false;
  const AbridgedJson text = Abridge(body, [](std::size_t) { return '"' + Base64(kMark) + '"'; });
  std::string photo;
  if (text.long_texts.size() != 1 || !absl::Base64Unescape(text.long_texts[0], &photo))
    return false;
  ParseJson(text.json, message);
  if (message.GetReflection()->GetString(message, field) != kMark) {
    message.Clear();
    return false;
  }
  message.GetReflection()->SetString(&message, field, std::move(photo));
  return true;
}

}  // namespace

void ReadMessage(HttpRequest& request, google::protobuf::Message& message) {
  if (!request.form) {
    if (request.method == "GET") return;
    if (StartsAsPhoto(request.body)) {
      throw Error(Code::kUsage,
                  "The body is a bare photo. Send it as the field photo of a multipart form.");
    }
    if (!ParseAroundPhoto(request.body, message)) ParseJson(request.body, message);
    return;
  }
  const char* file =
      message.GetDescriptor()->FindFieldByName("table") != nullptr ? "table" : "photo";
  nlohmann::json fields = nlohmann::json::object();
  for (const auto& [name, value] : *request.form) {
    const FieldDescriptor* field = message.GetDescriptor()->FindFieldByName(name);
    if (field == nullptr)
      throw Error(Code::kUsage, "The form has the unknown field {}.", Quoted(name));
    if (name != file && !Trimmed(value).empty()) fields[name] = ValueOf(*field, Trimmed(value));
  }
  ParseJson(fields.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace), message);
  if (auto bytes = request.form->extract(file))
    message.GetReflection()->SetString(&message, message.GetDescriptor()->FindFieldByName(file),
                                       std::move(bytes.mapped()));
}

}  // namespace oculax
