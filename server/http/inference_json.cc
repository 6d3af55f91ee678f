#include "server/http/inference_json.h"

#include <absl/strings/escaping.h>

#include <cmath>
#include <nlohmann/json.hpp>

#include "core/text.h"
#include "server/http/abridged_json.h"
#include "server/http/page_routes.h"
#include "server/wire/inference/signature.h"

namespace oculax {
namespace {

using Parameters = google::protobuf::Map<std::string, inference::InferParameter>;

// Each takes ten times its bytes once parsed, so they are counted first.
constexpr std::ptrdiff_t kMaxValues = 20'000;

const Json& Member(const Json& object, const char* key) {
  static const Json absent;
  return object.contains(key) ? object.at(key) : absent;
}

// The parser is shown an object in place of each long string, which only a photo's reader takes.
struct Abridged : AbridgedJson {
  explicit Abridged(std::string_view whole)
      : AbridgedJson(Abridge(whole, [](std::size_t n) { return Json{{"long", n}}.dump(); })) {}

  std::string_view TextOf(const Json& value) const {
    if (value.is_object() && value.at("long").get<std::size_t>() < long_texts.size())
      return long_texts[value.at("long")];
    return value.get_ref<const std::string&>();
  }
};

// Only switches mean anything here.
void ReadParameters(const Json& owner, Parameters& parameters) {
  for (const auto& [name, value] : Member(owner, "parameters").items()) {
    inference::InferParameter& parameter = parameters[name];
    if (value.is_boolean()) parameter.set_bool_param(value);
  }
}

// JSON cannot hold a file's bytes, so there a photo is in base64.
void ReadData(const Abridged& text, const Json& data, inference::InferTensor& tensor) {
  inference::InferTensorContents& contents = *tensor.mutable_contents();
  if (data.is_array()) {
    for (const Json& element : data) ReadData(text, element, tensor);
  } else if (tensor.datatype() != kBytesType) {
    contents.add_fp32_contents(data.is_null() ? NAN : data.get<float>());
  } else if (tensor.name() != "photo") {
    contents.add_bytes_contents(data.is_null() ? "" : data.get<std::string>());
  } else if (!absl::Base64Unescape(text.TextOf(data), contents.add_bytes_contents())) {
    throw Error(Code::kUsage, "In JSON, a photo is its file in base64.");
  }
}

void ReadInput(const Abridged& text, const Json& input, std::string_view& binary,
               inference::InferTensor& tensor) {
  tensor.set_name(input.at("name").get<std::string>());
  tensor.set_datatype(input.at("datatype").get<std::string>());
  for (const Json& size : input.at("shape")) tensor.add_shape(size);
  RequireKnownInput(tensor);
  const Json& size = Member(Member(input, "parameters"), "binary_data_size");
  if (size.is_null()) {
    ReadData(text, input.at("data"), tensor);
    return;
  }
  if (!size.is_number_unsigned() || size > binary.size())
    throw Error(Code::kUsage, "The body ends before the binary data of {} does.",
                Quoted(tensor.name()));
  ReadRaw(binary.substr(0, size), tensor);
  binary.remove_prefix(size);
}

std::size_t JsonLength(const HttpRequest& http) {
  const std::string_view header = http.Header("inference-header-content-length");
  const double length =
      header.empty() ? static_cast<double>(http.body.size()) : ParseNumber(header).value_or(-1);
  if (length < 0 || length > static_cast<double>(http.body.size()))
    throw Error(Code::kUsage, "Inference-Header-Content-Length does not fit the body.");
  return static_cast<std::size_t>(length);
}

bool WantsBinary(const inference::ModelInferRequest& request, int output) {
  const auto flag = [](const Parameters& parameters, const char* name, bool otherwise) {
    return parameters.contains(name) ? parameters.at(name).bool_param() : otherwise;
  };
  const bool all = flag(request.parameters(), "binary_data_output", false);
  return request.outputs().empty() ? all
                                   : flag(request.outputs(output).parameters(), "binary_data", all);
}

// Many parsers read null as 0, and none reads "NaN" so.
Json DataOf(const inference::InferTensorContents& contents) {
  Json data = Json::array();
  for (const float value : contents.fp32_contents())
    data.push_back(std::isnan(value) ? Json("NaN") : Json(value));
  for (const std::string& text : contents.bytes_contents()) data.push_back(text);
  return data;
}

}  // namespace

inference::ModelInferRequest ReadInference(const HttpRequest& http) try {
  if (!IsOneOf(http.Header("content-encoding"), {"", "identity"}))
    throw Error(Code::kUsage, "Send the body uncompressed.");
  const std::string_view json = std::string_view(http.body).substr(0, JsonLength(http));
  std::string_view binary = std::string_view(http.body).substr(json.size());
  const Abridged text(json);
  if (std::ranges::count(text.json, ',') > kMaxValues)
    throw Error(
        Code::kTooLarge,
        "The request is over the limit of {} values. Send each photo as its file, in BYTES.",
        kMaxValues);
  inference::ModelInferRequest request;
  ReadJson(text.json, "The request", [&](const Json& root) {
    if (!Member(root, "id").is_null()) request.set_id(root.at("id").get<std::string>());
    ReadParameters(root, *request.mutable_parameters());
    for (const Json& input : root.at("inputs"))
      ReadInput(text, input, binary, *request.add_inputs());
    for (const Json& output : Member(root, "outputs")) {
      auto& asked = *request.add_outputs();
      asked.set_name(output.at("name").get<std::string>());
      ReadParameters(output, *asked.mutable_parameters());
    }
  });
  if (!binary.empty())
    throw Error(Code::kUsage, "The body has more binary data than its inputs claim.");
  return request;
} catch (const Error& error) {
  throw Error(error.code() == Code::kFailed ? Code::kUsage : error.code(), "{}", error.what());
}

HttpResponse WriteInference(const inference::ModelInferRequest& request,
                            const inference::ModelInferResponse& reply) {
  Json root{{"model_name", reply.model_name()}, {"model_version", reply.model_version()}};
  if (!reply.id().empty()) root["id"] = reply.id();
  for (const auto& [name, value] : reply.parameters())
    root["parameters"][name] =
        value.has_bool_param() ? Json(value.bool_param()) : Json(value.string_param());
  std::string binary;
  for (int i = 0; const inference::InferTensor& tensor : reply.outputs()) {
    Json& output = root["outputs"].emplace_back(
        Json{{"name", tensor.name()}, {"datatype", tensor.datatype()}, {"shape", tensor.shape()}});
    if (WantsBinary(request, i++)) {
      const std::string raw = RawOf(tensor.contents());
      output["parameters"]["binary_data_size"] = raw.size();
      binary += raw;
    } else {
      output["data"] = DataOf(tensor.contents());
    }
  }
  HttpResponse response{.body = Line(root)};
  if (binary.empty()) return response;
  response.type = "application/octet-stream";
  response.headers["Inference-Header-Content-Length"] = std::to_string(response.body.size());
  response.body += binary;
  return response;
}

}  // namespace oculax
