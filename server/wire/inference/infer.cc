#include <atomic>
#include <cmath>
#include <set>

#include "core/text.h"
#include "server/wire/inference/inference_api.h"
#include "server/wire/inference/signature.h"

namespace oculax {
namespace {

using Request = inference::ModelInferRequest;

struct Photo {
  v1::PredictRequest request;
  v1::Estimate reply;
  std::optional<Error> error;
};

bool Flag(const Request& request, const char* name) {
  const auto found = request.parameters().find(name);
  if (found == request.parameters().end()) return false;
  if (found->second.has_bool_param()) return found->second.bool_param();
  throw Error(Code::kInvalidInput, "The parameter {} must be true or false.", name);
}

// Leaves each input's elements in its `contents`, and returns how many photos there are.
int CheckInputs(Request& request) {
  const auto& raw = request.raw_input_contents();
  if (!raw.empty() && raw.size() != request.inputs_size())
    throw Error(Code::kInvalidInput, "raw_input_contents must have one entry for each input.");
  std::set<std::string> seen;
  for (inference::InferTensor& input : *request.mutable_inputs()) {
    RequireKnownInput(input);
    if (seen.contains(input.name()))
      throw Error(Code::kInvalidInput, "The input {} is repeated.", input.name());
    if (!raw.empty()) ReadRaw(raw[static_cast<int>(seen.size())], input);
    seen.insert(input.name());
    const int count = input.datatype() == kBytesType ? input.contents().bytes_contents_size()
                                                     : input.contents().fp32_contents_size();
    if (count != RowsOf(input) || count != RowsOf(request.inputs(0))) {
      throw Error(
          Code::kInvalidInput,
          "The input {} has {} elements. Each input needs one for each photo, as its shape says.",
          input.name(), count);
    }
  }
  if (!seen.contains("photo")) throw Error(Code::kMissingInput, "The input photo is required.");
  return RowsOf(request.inputs(0));
}

void SetSex(std::string_view text, Photo& photo) {
  if (text.starts_with("SEX_")) text.remove_prefix(4);
  const std::optional<Sex> sex = ParseSex(text);
  if (!sex && !Trimmed(text).empty())
    photo.error = Error(Code::kInvalidInput, "sex must be F or M, but is {}.", Quoted(text));
  photo.request.set_sex(ToWire(sex));
}

// NaN and an empty string stand for a missing value, which a DICOM photo's tags can then give.
std::vector<Photo> PhotosIn(Request& request) {
  std::vector<Photo> photos(CheckInputs(request));
  for (int i = 0; Photo& photo : photos) {
    photo.request.set_model(request.model_name());
    photo.request.set_allow_extrapolation(Flag(request, "allow_extrapolation"));
    for (inference::InferTensor& input : *request.mutable_inputs()) {
      inference::InferTensorContents& contents = *input.mutable_contents();
      if (input.name() == "photo") {
        photo.request.set_photo(std::move(*contents.mutable_bytes_contents(i)));
      } else if (input.name() == "sex") {
        SetSex(contents.bytes_contents(i), photo);
      } else if (!std::isnan(contents.fp32_contents(i))) {
        photo.request.set_age_years(contents.fp32_contents(i));
      }
    }
    ++i;
  }
  return photos;
}

std::vector<OutputTensor> OutputsAskedFor(const Request& request, const Card& card) {
  std::vector<OutputTensor> left = OutputTensorsOf(card);
  if (request.outputs().empty()) return left;
  std::vector<OutputTensor> asked;
  for (const auto& output : request.outputs()) {
    const auto found = std::ranges::find(left, output.name(), &OutputTensor::name);
    if (found == left.end())
      throw Error(Code::kInvalidInput, "The output {} is unknown, or repeated.",
                  Quoted(output.name()));
    asked.push_back(*found);
    left.erase(found);
  }
  return asked;
}

struct Inference {
  // A tensor has no way to leave a number out, so by default one refusal fails the whole request.
  void RequireAnswers() const {
    for (std::size_t i = 0; i < photos.size(); ++i) {
      const std::optional<Error>& error = photos[i].error;
      if (error && (!IsRefusal(error->code()) || (!allow_refusals && photos.size() == 1)))
        throw Error(*error);
      if (error && !allow_refusals) {
        throw Error(error->code(),
                    "photo[{}]: {} Set the parameter allow_refusals to get the others.", i,
                    error->what());
      }
      if (photos[i].reply.model().sha256() != photos[0].reply.model().sha256())
        throw Error(Code::kUnavailable,
                    "The model was reloaded meanwhile. Send the request again.");
    }
  }

  void Encode() const {
    const v1::Model& model = photos[0].reply.model();
    auto& parameters = *reply->mutable_parameters();
    parameters["model"].set_string_param(model.name());
    parameters["model_sha256"].set_string_param(model.sha256());
    parameters["evidence"].set_string_param(model.evidence());
    parameters["validated"].set_bool_param(model.validated());
    for (const OutputTensor& output : outputs) {
      inference::InferTensor& tensor = *reply->add_outputs();
      tensor.set_name(output.name);
      tensor.set_datatype(output.datatype());
      tensor.add_shape(std::ssize(photos));
      inference::InferTensorContents& contents = *tensor.mutable_contents();
      for (const Photo& photo : photos) {
        if (output.text != nullptr) {
          contents.add_bytes_contents(output.text(photo.reply));
        } else {
          contents.add_fp32_contents(
              photo.error ? NAN : static_cast<float>((photo.reply.*output.number)()));
        }
      }
      if (!raw) continue;
      reply->add_raw_output_contents(RawOf(contents));
      tensor.clear_contents();
    }
  }

  void Release() {
    if (--holders > 0) return;
    const auto outcome = Attempt([&] {
      RequireAnswers();
      Encode();
      return true;
    });
    done(std::get_if<Error>(&outcome));
  }

  std::vector<Photo> photos;
  std::vector<OutputTensor> outputs;
  bool allow_refusals = false;
  bool raw = false;
  inference::ModelInferResponse* reply = nullptr;
  Replied done;
  std::atomic<int> holders = 1;  // Whoever starts the photos, and each one in progress.
  std::atomic<bool> failed = false;
};

}  // namespace

void Answer(ModelRegistry& models, Request& request, const Call& call,
            inference::ModelInferResponse& reply, const Replied& done) {
  const auto service = ServiceNamed(models, request.model_name(), request.model_version());
  const auto all = std::make_shared<Inference>(
      PhotosIn(request), OutputsAskedFor(request, service->card()), Flag(request, "allow_refusals"),
      !request.raw_input_contents().empty(), &reply, done);
  reply.set_model_name(request.model_name());
  reply.set_model_version(kInferenceVersion);
  reply.set_id(request.id());
  for (Photo& photo : all->photos) {
    if (all->failed) break;
    ++all->holders;
    const Replied answered = [all, &photo](const Error* error) {
      if (error != nullptr) photo.error = *error;
      if (error != nullptr && !IsRefusal(error->code())) all->failed = true;
      all->Release();
    };
    if (photo.error) {
      *photo.reply.mutable_model() = ToWire(service->identity());
      RefuseUnread(models, "Fundus.Predict", call, *photo.error, photo.reply, answered);
      continue;
    }
    // A full queue turns the first photo away. The others wait their turn, as a stream's do.
    Answer(models, photo.request, call, photo.reply, answered,
           &photo == all->photos.data() ? Delivery::kUnary : Delivery::kStream);
  }
  all->Release();
}

}  // namespace oculax
